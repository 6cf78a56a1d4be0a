// Package manifest reads Kubernetes objects from the files that people have at
// hand: manifests, Helm output and kubectl dumps, as YAML or JSON. It decodes
// them with apimachinery, as kubectl does.
//
// It keeps the kinds that a plan reads, and the Ledger. Sluice's own kinds are
// read strictly, since a mistyped field would silently give another plan. Others
// may have fields from a newer Kubernetes.
package manifest

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/kube"
)

// Read returns the objects in files, directories (at any depth) and, for the
// path "-", stdin. A later object replaces an earlier one of its kind and name.
func Read(paths []string, stdin io.Reader) ([]kube.Object, error) {
	r := newReader()
	for _, path := range paths {
		var err error
		if path == "-" {
			err = r.readStream("standard input", stdin)
		} else {
			err = r.readPath(path)
		}
		if err != nil {
			return nil, err
		}
	}
	return r.objects, nil
}

type identity struct {
	kind            *kube.Kind
	namespace, name string
}

type reader struct {
	bytesLeft int64
	objects   []kube.Object
	index     map[identity]int
}

func newReader() *reader { return &reader{bytesLeft: MaxBytes, index: map[identity]int{}} }

func (r *reader) keep(kind *kube.Kind, obj kube.Object) {
	id := identity{kind, obj.GetNamespace(), obj.GetName()}
	if i, seen := r.index[id]; seen {
		r.objects[i] = obj
		return
	}
	r.index[id] = len(r.objects)
	r.objects = append(r.objects, obj)
}

func (r *reader) readPath(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return r.readFile(path)
	}
	files, err := manifestsUnder(path)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return fmt.Errorf("%s holds no .yaml, .yml or .json file", path)
	}
	for _, file := range files {
		if err := r.readFile(file); err != nil {
			return err
		}
	}
	return nil
}

// manifestsUnder lists a directory's YAML and JSON files in order of name, without the hidden ones.
func manifestsUnder(dir string) ([]string, error) {
	var files []string
	// The separator makes the walk enter a root that is a symbolic link.
	root := dir + string(filepath.Separator)
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == root {
			return err
		}
		hidden := strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return filepath.SkipDir
		}
		extension := strings.ToLower(filepath.Ext(name))
		if !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
			files = append(files, name)
		}
		return nil
	})
	return files, err
}

func (r *reader) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() > r.bytesLeft {
		return fmt.Errorf("%s: %w", path, errTooLarge)
	}
	return r.readStream(path, file)
}

func (r *reader) readStream(name string, in io.Reader) error {
	text, err := r.readText(in)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := r.addDocuments(text); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
