package controlplane

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// EnvVar names the directory that holds the control plane's binaries.
const EnvVar = "SLUICE_TEST_CONTROL_PLANE"

const (
	etcdBinary              = "etcd"
	apiServerBinary         = "kube-apiserver"
	schedulerBinary         = "kube-scheduler"
	controllerManagerBinary = "kube-controller-manager"
)

var binaries = []string{etcdBinary, apiServerBinary, schedulerBinary, controllerManagerBinary}

// ErrNotConfigured means that nobody has said where the binaries are.
var ErrNotConfigured = errors.New(EnvVar + " is not set: `make test` installs a control plane with micromamba, mamba or conda, " +
	"or set the variable to a directory that holds " + strings.Join(binaries, ", "))

// Locate returns the directory of the binaries: the one in [EnvVar], or its bin/.
func Locate() (string, error) {
	root := os.Getenv(EnvVar)
	if root == "" {
		return "", ErrNotConfigured
	}
	dir, err := findBinaries(root)
	if err != nil {
		return "", fmt.Errorf("%s: %w", EnvVar, err)
	}
	return dir, nil
}

func resolveBinDir(dir string) (string, error) {
	if dir == "" {
		return Locate()
	}
	return findBinaries(dir)
}

func findBinaries(root string) (string, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return "", err
	}
	fewestMissing := binaries
	for _, dir := range []string{root, filepath.Join(root, "bin")} {
		var missing []string
		for _, name := range binaries {
			if _, err := exec.LookPath(filepath.Join(dir, name)); err != nil {
				missing = append(missing, name)
			}
		}
		if len(missing) == 0 {
			return dir, nil
		}
		if len(missing) < len(fewestMissing) {
			fewestMissing = missing
		}
	}
	return "", fmt.Errorf("no executable %s in %q or its bin/", strings.Join(fewestMissing, ", "), root)
}
