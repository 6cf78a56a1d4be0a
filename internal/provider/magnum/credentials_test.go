package magnum_test

import (
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/magnum"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
)

// fromEnv sees these variables, and none of the developer's own.
func fromEnv(t *testing.T, env ...string) (magnum.Config, bool, error) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "OS_") || strings.HasPrefix(name, "SLUICE_MAGNUM_") {
			t.Setenv(name, "")
		}
	}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	return magnum.FromEnv()
}

func writeFile(t *testing.T, format string, args ...any) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// fromEnv ends each value with a newline, as a Secret made from files does.
func (c *cloud) fromEnv(t *testing.T, env ...string) *magnum.Provider {
	t.Helper()
	env = slices.Concat(env, []string{"SLUICE_MAGNUM_CLUSTER=" + c.cluster.Name, "SLUICE_MAGNUM_TIMEOUT=1m"})
	for i := range env {
		env[i] += "\n"
	}
	cfg, _, err := fromEnv(t, env...)
	if err != nil {
		t.Fatal(err)
	}
	p, err := magnum.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestEveryAuthMethodWorks(t *testing.T) { everyAuthMethodWorks(t, newCloud(t, magnumsim.Config{})) }

func everyAuthMethodWorks(t *testing.T, c *cloud) {
	a, url := c.accounts, c.url+magnumsim.IdentityPath
	openrc := func(secret string, env ...string) func(string) []string {
		return func(value string) []string {
			return append(slices.Clone(env), "OS_AUTH_URL="+url, secret+"="+value)
		}
	}
	cloudsYAML := func(auth string) func(string) []string {
		return func(secret string) []string {
			return []string{
				"OS_CLOUD=shop", "OS_REGION_NAME=RegionOne", "OS_INTERFACE=public",
				"OS_CLIENT_CONFIG_FILE=" +
					writeFile(t, "clouds:\n  shop:\n    auth: {auth_url: %q, %s: %q}\n", url+"\n", auth, secret+"\n"),
			}
		}
	}
	cloudConfig := func(keys string) func(string) []string {
		return func(secret string) []string {
			return []string{
				"SLUICE_MAGNUM_CLOUD_CONFIG=" + writeFile(t,
					"[Global]\nauth-url=%s\n"+keys+"\nregion=RegionOne\n[LoadBalancer]\nuse-octavia=True\n", url, secret),
			}
		}
	}
	c.AddGroup(workers, 1, 0, 0)
	for _, method := range []struct {
		name, secret string
		env          func(secret string) []string
	}{
		{
			"openrc with names", a.Password,
			openrc("OS_PASSWORD", "OS_USERNAME=demo", "OS_PROJECT_NAME=demo",
				"OS_USER_DOMAIN_NAME=Default", "OS_PROJECT_DOMAIN_NAME=Default"),
		},
		{"openrc from Horizon", a.Password,
			openrc("OS_PASSWORD", "OS_USERNAME=demo", "OS_PROJECT_NAME=demo", "OS_PROJECT_ID="+a.ProjectID,
				"OS_USER_DOMAIN_NAME=Default", "OS_PROJECT_DOMAIN_ID=default",
				"OS_REGION_NAME=RegionOne", "OS_INTERFACE=public")},
		{
			"credential by ID", a.CredentialSecret,
			openrc("OS_APPLICATION_CREDENTIAL_SECRET", "OS_APPLICATION_CREDENTIAL_ID="+a.CredentialID, "OS_PROJECT_NAME=demo"),
		},
		{
			"credential by name", a.CredentialSecret,
			openrc("OS_APPLICATION_CREDENTIAL_SECRET", "OS_APPLICATION_CREDENTIAL_NAME=sluice",
				"OS_USERNAME=demo", "OS_USER_DOMAIN_ID=default"),
		},
		{
			"trust", a.TrusteePassword,
			openrc("OS_PASSWORD", "OS_USER_ID="+a.TrusteeID, "OS_USER_DOMAIN_NAME=magnum", "OS_TRUST_ID="+a.TrustID),
		},
		{
			"clouds.yaml with a password", a.Password,
			cloudsYAML("username: demo, project_name: demo, user_domain_name: Default, project_domain_name: Default, password"),
		},
		{
			"clouds.yaml with a credential", a.CredentialSecret,
			cloudsYAML("application_credential_id: '" + a.CredentialID + "', application_credential_secret"),
		},
		{
			"cloud-config with a trust", a.TrusteePassword,
			cloudConfig("user-id=" + a.TrusteeID + "\npassword=%s\ntrust-id=" + a.TrustID),
		},
		{
			"cloud-config with a credential", a.CredentialSecret,
			cloudConfig("application-credential-id=" + a.CredentialID + "\napplication-credential-secret=%q\ntls-insecure=false"),
		},
	} {
		wrong := rand.Text()
		_, err := c.fromEnv(t, method.env(wrong)...).Read(t.Context(), c.Ref(workers))
		if !errors.Is(err, provider.ErrUnauthorized) || strings.Contains(err.Error(), wrong) {
			t.Errorf("%s, with a wrong secret: got %v", method.name, err)
		}
		p, size := c.fromEnv(t, method.env(method.secret)...), c.Size(workers)
		if err := c.send(p, c.read(p, workers), size+1); err != nil {
			t.Fatalf("%s: %v", method.name, err)
		}
		c.Advance(time.Second)
		if c.Size(workers) != size+1 {
			t.Errorf("%s: the group did not grow", method.name)
		}
	}
}

func TestPrivateAuthorityIsTrustedOnlyWhenNamed(t *testing.T) {
	c := newCloud(t, magnumsim.Config{})
	c.AddGroup(workers, 1, 0, 9)
	server := httptest.NewUnstartedServer(c.Sim)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := writeFile(t, "%s", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	url, id, secret := server.URL+"/identity", c.accounts.CredentialID, c.accounts.CredentialSecret
	openrc := []string{"OS_AUTH_URL=" + url, "OS_APPLICATION_CREDENTIAL_ID=" + id, "OS_APPLICATION_CREDENTIAL_SECRET=" + secret}

	if _, err := c.fromEnv(t, openrc...).Read(t.Context(), c.Ref(workers)); err == nil ||
		!strings.Contains(err.Error(), "certificate") {
		t.Errorf("without the authority: got %v", err)
	}
	for name, env := range map[string][]string{
		"OS_CACERT": append(openrc, "OS_CACERT="+ca),
		"OS_CACERT with clouds.yaml": {"OS_CLOUD=a", "OS_CACERT=" + ca, "OS_CLIENT_CONFIG_FILE=" + writeFile(t,
			"clouds: {a: {auth: {auth_url: %q, application_credential_id: %q, application_credential_secret: %q}}}",
			url, id, secret)},
		"ca-file": {"SLUICE_MAGNUM_CLOUD_CONFIG=" + writeFile(t,
			"[Global]\nauth-url=%s\napplication-credential-id=%s\napplication-credential-secret=%s\nca-file=%s",
			url, id, secret, ca)},
		"cacert": {"OS_CLOUD=a", "OS_CLIENT_CONFIG_FILE=" + writeFile(t,
			"clouds: {a: {cacert: %q, auth: {auth_url: %q, application_credential_id: "+
				"%q, application_credential_secret: %q}}}", ca, url, id, secret)},
	} {
		if _, err := c.fromEnv(t, env...).Read(t.Context(), c.Ref(workers)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestBadSettingIsNamedAndNoSecretIsShown(t *testing.T) {
	const secret = "hunter2"
	good := []string{
		"SLUICE_MAGNUM_CLUSTER=shop", "OS_AUTH_URL=http://127.0.0.1:1/v3", "OS_USERNAME=demo", "OS_PASSWORD=" + secret,
		"OS_USER_DOMAIN_NAME=Default", "OS_PROJECT_NAME=demo",
		"OS_CLIENT_CONFIG_FILE=" + writeFile(t, "clouds: {broken: {auth: %s}}", secret),
	}
	cfg, configured, err := fromEnv(t, good...)
	if text := fmt.Sprintf("%v %+v %#v %+v", cfg, cfg, cfg, cfg.Credentials); err != nil ||
		!configured || strings.Contains(text, secret) {
		t.Fatalf("got %s, %v and %v", text, configured, err)
	}
	if _, configured, err := fromEnv(t, "OS_AUTH_URL=junk"); configured || err != nil {
		t.Errorf("without a cluster: got %v and %v", configured, err)
	}
	for _, bad := range []struct{ change, want string }{
		{change: "SLUICE_MAGNUM_CLUSTER=a/b"},
		{change: "SLUICE_MAGNUM_SETTLE=soon"},
		{change: "SLUICE_MAGNUM_TIMEOUT=-1s"},
		{change: "SLUICE_MAGNUM_GPUS=a100"},
		{change: "SLUICE_MAGNUM_CLOUD_CONFIG=[Global] password=" + secret},
		{change: "SLUICE_MAGNUM_CLOUD_CONFIG=" + writeFile(t, "[Global\npassword=%s", secret)},
		{
			"SLUICE_MAGNUM_CLOUD_CONFIG=" +
				writeFile(t, "[Global]\nauth-url=http://127.0.0.1:1\nuser-id=u\npassword=%s", secret), "trust-id",
		},
		{change: "OS_CLOUD=broken"},
		{change: "OS_AUTH_URL="},
		{change: "OS_AUTH_URL=http://demo:" + secret + "@127.0.0.1:1"},
		{change: "OS_PASSWORD="},
		{change: "OS_USERNAME="},
		{change: "OS_USER_DOMAIN_NAME="},
		{change: "OS_PROJECT_NAME="},
		{change: "OS_INTERFACE=private"},
		{change: "OS_INSECURE=maybe"},
		{change: "OS_CACERT=" + writeFile(t, "%s", secret)},
		{change: "OS_KEY=" + secret},
		{"OS_APPLICATION_CREDENTIAL_ID=id", "OS_APPLICATION_CREDENTIAL_SECRET"},
	} {
		if bad.want == "" {
			bad.want, _, _ = strings.Cut(bad.change, "=")
		}
		_, _, err := fromEnv(t, append(slices.Clone(good), bad.change)...)
		if err == nil || !strings.Contains(err.Error(), bad.want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v, want it to name %s", bad.change, err, bad.want)
		}
	}
}

func TestWrongRegionIsNamed(t *testing.T) {
	c := newCloud(t, magnumsim.Config{})
	_, err := c.with(func(cfg *magnum.Config) { cfg.Credentials.Region = "RegionTwo" }).Read(t.Context(), c.Ref(workers))
	if err == nil || !strings.Contains(err.Error(), "OS_REGION_NAME") {
		t.Errorf("got %v", err)
	}
}
