package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"sluice.dev/sluice/internal/sandbox/controlplane"
)

// binary is the path of the sluice under test.
var binary string

func TestMain(m *testing.M) {
	// Without a control plane each test skips or fails by itself.
	if _, err := controlplane.Locate(); err != nil {
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "sluice-e2e-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "sluice")
	if out, err := exec.Command("go", "build", "-tags", "grpcnotrace", "-o", binary, "../cmd/sluice").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "build sluice: %v\n%s", err, out)
		os.RemoveAll(dir)
		os.Exit(1)
	}
	defer stopIdlePlanes()
	m.Run()
}

// dependOnSources lists the binary's source directories. The test cache knows
// only of files that a test opens, and would otherwise outlive a change to them.
var dependOnSources = sync.OnceValue(func() error {
	for _, dir := range []string{"..", "../../deploy", "../../events", "../../internal"} {
		if err := filepath.WalkDir(dir, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return err
		}
	}
	return nil
})
