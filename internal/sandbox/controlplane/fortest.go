package controlplane

import (
	"errors"
	"os"
	"testing"
)

// ForTest starts a control plane and stops it when the test ends. If none is
// configured the test is skipped, except under CI=true, where it fails. A
// directory that was named but lacks the binaries always fails.
func ForTest(t testing.TB, opts Options) *Plane {
	t.Helper()
	plane := StartForTest(t, opts)
	t.Cleanup(func() {
		if err := plane.Stop(); err != nil {
			t.Errorf("stop the control plane: %v", err)
		}
	})
	return plane
}

// StartForTest is ForTest, but leaves it to the caller to stop the control plane.
func StartForTest(t testing.TB, opts Options) *Plane {
	t.Helper()
	plane, err := Start(t.Context(), opts)
	if errors.Is(err, ErrNotConfigured) && os.Getenv("CI") != "true" {
		t.Skipf("skipped %s, which needs a real control plane. %v", t.Name(), err)
	}
	if err != nil {
		t.Fatalf("start the control plane: %v", err)
	}
	return plane
}
