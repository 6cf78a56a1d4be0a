package ovh

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"
)

// setEnv leaves a working set of variables, changed by the NAME=value pairs.
func setEnv(t *testing.T, pairs ...string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.Contains(name, "OVH_") {
			t.Setenv(name, "") // restores it afterwards
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, pair := range append([]string{
		"SLUICE_OVH_PROJECT=p", "SLUICE_OVH_CLUSTER=c", "OVH_ENDPOINT=http://127.0.0.1:1/1.0", "OVH_ACCESS_TOKEN=hidden",
	}, pairs...) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func TestWithoutProjectAndClusterNothingIsConfigured(t *testing.T) {
	setEnv(t, "SLUICE_OVH_PROJECT=", "SLUICE_OVH_CLUSTER=\n", "SLUICE_OVH_SETTLE=soon", "OVH_CLIENT_ID=stray")
	if _, configured, err := FromEnv(); configured || err != nil {
		t.Errorf("configured is %t, with error %v", configured, err)
	}
}

func TestValuesAreTrimmed(t *testing.T) {
	setEnv(t, "SLUICE_OVH_PROJECT= p\n", "SLUICE_OVH_SETTLE=2m\n",
		"SLUICE_OVH_TIMEOUT= 3s", "OVH_ENDPOINT=http://127.0.0.1:1/1.0/\n",
		"OVH_ACCESS_TOKEN=\n", "OVH_CLIENT_ID=id\r\n", "OVH_CLIENT_SECRET=hidden\n",
		"SLUICE_OVH_TOKEN_URL=http://127.0.0.1:1/t\n")
	want := Config{
		Project: "p", Cluster: "c", Settle: 2 * time.Minute, Timeout: 3 * time.Second,
		Endpoint: "http://127.0.0.1:1/1.0", TokenURL: "http://127.0.0.1:1/t", ClientID: "id", ClientSecret: "hidden",
	}
	type fields Config
	if got, configured, err := FromEnv(); got != want || !configured || err != nil {
		t.Errorf("got %+v, %t, %v", fields(got), configured, err)
	}
}

func TestTheDocumentedDefaultsAreThoseOfAnEmptyVariable(t *testing.T) {
	setEnv(t)
	if got, _, err := FromEnv(); err != nil || got.Settle != defaultSettle || got.Timeout != defaultTimeout {
		t.Errorf("got settle %s, timeout %s, error %v", got.Settle, got.Timeout, err)
	}
}

func TestBadSettingNamesItsVariableAndNoSecret(t *testing.T) {
	for pairs, want := range map[string]string{
		"SLUICE_OVH_PROJECT=":                   "SLUICE_OVH_PROJECT",
		"SLUICE_OVH_CLUSTER=..":                 "SLUICE_OVH_CLUSTER",
		"SLUICE_OVH_SETTLE=60":                  "SLUICE_OVH_SETTLE",
		"SLUICE_OVH_SETTLE=0s":                  "SLUICE_OVH_SETTLE",
		"SLUICE_OVH_TIMEOUT=-1s":                "SLUICE_OVH_TIMEOUT",
		"SLUICE_OVH_TOKEN_URL=hidden":           "SLUICE_OVH_TOKEN_URL",
		"OVH_ENDPOINT=":                         "OVH_ENDPOINT",
		"OVH_ENDPOINT=ovh-mars":                 "OVH_ENDPOINT",
		"OVH_ENDPOINT=http://u:hidden@[::1]/v1": "OVH_ENDPOINT",
		"OVH_ACCESS_TOKEN=":                     "no OVHcloud credentials",
		"OVH_ACCESS_TOKEN=hidden\nhidden":       "OVH_ACCESS_TOKEN holds",
		"OVH_CONSUMER_KEY=hidden":               "keep only OVH_CONSUMER_KEY, or only OVH_ACCESS_TOKEN",
		"OVH_ACCESS_TOKEN= OVH_CLIENT_ID=a":     "OVH_CLIENT_SECRET must be set",

		"OVH_ACCESS_TOKEN= OVH_APPLICATION_KEY=a OVH_APPLICATION_SECRET=hidden": "OVH_CONSUMER_KEY must be set",
		"OVH_ACCESS_TOKEN= OVH_CLIENT_ID=a OVH_CLIENT_SECRET=hidden":            "SLUICE_OVH_TOKEN_URL must be set",
	} {
		setEnv(t, strings.Split(pairs, " ")...)
		_, configured, err := FromEnv()
		if !configured || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q: got %t, %v; want %q", pairs, configured, err, want)
		}
	}
}

func TestNewTakesNoEndpointFromTheEnvironment(t *testing.T) {
	setEnv(t)
	if _, err := New(Config{Project: "p", Cluster: "c", AccessToken: "hidden"}); err == nil {
		t.Error("a Config without an endpoint was accepted")
	}
}

func TestOwnEndpointsNeedNoTokenURL(t *testing.T) {
	for _, region := range []string{"eu", "ca", "us"} {
		cfg := Config{Project: "p", Cluster: "c", Endpoint: "ovh-" + region, ClientID: "a", ClientSecret: "b"}
		if err := cfg.complete(); err != nil || !strings.Contains(cfg.tokenURL(), "auth."+region+".") {
			t.Errorf("%s: token URL %q, error %v", region, cfg.tokenURL(), err)
		}
	}
}

func TestConfigPrintsWithoutSecrets(t *testing.T) {
	cfg := Config{
		Cluster: "shown", ApplicationSecret: "hidden", ConsumerKey: "hidden", ClientSecret: "hidden", AccessToken: "hidden",
	}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v", cfg, &cfg, cfg)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("start", "ovh", cfg)
	if text := out.String(); strings.Contains(text, "hidden") || strings.Count(text, "shown") != 4 {
		t.Error(text)
	}
}
