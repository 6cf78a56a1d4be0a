package settings

import (
	"os"
	"testing"
)

// unset hides the developer's own values until the test ends.
func unset(t *testing.T, names ...string) {
	for _, name := range names {
		t.Setenv(name, "")
		os.Unsetenv(name)
	}
}

func TestTheAddressIsLoopbackUnlessSetOrUnderKnative(t *testing.T) {
	unset(t, "SLUICE_HOST", "SLUICE_AUTH_AUDIENCE", "SLUICE_AUTH_SUBJECTS")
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
	unset(t, "SLUICE_HOST", "SLUICE_AUTH_AUDIENCE", "SLUICE_AUTH_SUBJECTS")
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
		callers, err := Access(nil)
		if err != nil || (callers.Guard == nil) != c.trusted {
			t.Errorf("%+v: got the guard %v, %v", c, callers.Guard, err)
		}
	}
}
