package main

import (
	"os"
	"strings"
	"testing"

	"github.com/kelseyhightower/envconfig"
	"github.com/spf13/pflag"

	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/provider/ovh"
)

func TestABadSettingStopsTheStartAndIsNamed(t *testing.T) {
	for _, c := range []struct{ command, variable, value string }{
		{"serve", "PORT", "70000"},
		{"serve", "SLUICE_LOG_LEVEL", "loud"},
		{"serve", "SLUICE_LOG_FORMAT", "xml"},
		{"serve", "SLUICE_AUTH_SUBJECTS", "alice"},
		{"serve", "SLUICE_POLL", "5"},
		{"serve", "SLUICE_PASS_TIMEOUT", "-1s"},
		{"plan", "SLUICE_BACKOFF", "soon"},
		{"source", "K_SINK", ""},
		{"source", "SLUICE_RESYNC", "0s"},
		{"source", "SLUICE_HEALTH_PORT", "http"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			isolate(t)
			t.Setenv(c.variable, c.value)
			if _, err := run(t, "", c.command); err == nil || !strings.Contains(err.Error(), c.variable) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestTheAddressIsLoopbackUnlessSetOrUnderKnative(t *testing.T) {
	isolate(t)
	t.Setenv("HOST", "0.0.0.0") // some shells export it
	for _, c := range []struct{ host, service, want string }{
		{"", "", "127.0.0.1:80"},
		{"", "sluice", ":80"},
		{"0.0.0.0", "", "0.0.0.0:80"},
		{"::1", "sluice", "[::1]:80"},
	} {
		if c.host != "" {
			t.Setenv("SLUICE_HOST", c.host)
		}
		t.Setenv("K_SERVICE", c.service)
		if got, err := listenAddress(80); err != nil || got != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func TestCallersAreTrustedOnlyOnLoopbackOutsideKnative(t *testing.T) {
	isolate(t)
	for _, c := range []struct {
		host, service string
		trusted       bool
	}{
		{"", "", true}, {"127.0.0.1", "", true}, {"[::1]", "", true},
		{"0.0.0.0", "", false}, {"::", "", false}, {"192.0.2.1", "", false},
		{"", "sluice", false}, {"127.0.0.1", "sluice", false},
	} {
		t.Setenv("SLUICE_HOST", c.host)
		t.Setenv("K_SERVICE", c.service)
		options, err := access(nil)
		if err != nil || (options.Guard == nil) != c.trusted {
			t.Errorf("%+v: got the guard %v, %v", c, options.Guard, err)
		}
	}
}

func page(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestDocsGiveEveryVariableAndItsDefault(t *testing.T) {
	const format = "{{range .}}| `{{usage_key .}}` |{{with usage_default .}} `{{.}}` |{{end}}\n{{end}}"
	docs := page(t, "settings.md")
	for groupPrefix, groups := range map[string][]any{
		"":              {&platformSettings{}, &portSettings{}},
		prefix:          {&hostSettings{}, &logSettings{}, &sourceSettings{}, &authSettings{}, &senderSettings{}, &engine.Settings{}},
		prefix + "_OVH": {&ovh.Config{}},
	} {
		for _, group := range groups {
			var rows strings.Builder
			if err := envconfig.Usagef(groupPrefix, group, &rows, format); err != nil || rows.Len() == 0 {
				t.Fatalf("%T has no variables: %v", group, err)
			}
			for row := range strings.Lines(rows.String()) {
				if row = strings.TrimSpace(row); !strings.Contains(docs, row) {
					t.Errorf("docs/settings.md lacks %s", row)
				}
			}
		}
	}
}

func TestDocsNameEveryCommandAndFlag(t *testing.T) {
	docs := page(t, "commands.md")
	for _, cmd := range newCommand().Commands() {
		want := []string{cmd.CommandPath()}
		add := func(f *pflag.Flag) { want = append(want, "--"+f.Name) }
		cmd.LocalFlags().VisitAll(add)
		cmd.InheritedFlags().VisitAll(add)
		for _, text := range want {
			if !strings.Contains(docs, text) {
				t.Errorf("docs/commands.md lacks %s", text)
			}
		}
	}
}
