package deploy_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Flux leaves symbolic links out of the artifact that it makes of a Git source.
func TestNothingToDeployIsASymbolicLink(t *testing.T) {
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type()&fs.ModeSymlink != 0 {
			t.Errorf("deploy/%s is a symbolic link", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheChartsCopiesAreCurrent(t *testing.T) {
	for original, copied := range map[string]string{"crds": "chart/crds", "monitoring": "chart/files"} {
		files := must(os.ReadDir(original))(t)
		if copies := must(os.ReadDir(copied))(t); len(copies) != len(files) {
			t.Errorf("deploy/%s has %d files, and deploy/%s has %d: run make generate", original, len(files), copied, len(copies))
		}
		for _, file := range files {
			want := must(os.ReadFile(filepath.Join(original, file.Name())))(t)
			if got := must(os.ReadFile(filepath.Join(copied, file.Name())))(t); !bytes.Equal(got, want) {
				t.Errorf("deploy/%s/%s is not current: run make generate", copied, file.Name())
			}
		}
	}
}
