// Package manifest reads Kubernetes objects from the files that people have at
// hand: manifests, Helm output and kubectl dumps, as YAML or JSON.
//
// It keeps the kinds that a plan reads, and the Ledger. Sluice's own kinds are
// read strictly, since a mistyped field would silently give another plan. Others
// may have fields from a newer Kubernetes.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"sluice.dev/sluice/internal/kube"
)

// MaxBytes is the most that all inputs together may hold.
const MaxBytes = 512 << 20

var errTooLarge = fmt.Errorf("the input is larger than the limit of %d MiB", MaxBytes>>20)

// Read returns the objects in files, directories (at any depth) and, for the
// path "-", stdin. A later object replaces an earlier one of its kind and name.
func Read(paths []string, stdin io.Reader) ([]kube.Object, error) {
	r := newReader()
	for _, path := range paths {
		var err error
		if path == "-" {
			err = r.stream("standard input", stdin, 0)
		} else {
			err = r.path(path)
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
	left    int64
	objects []kube.Object
	index   map[identity]int
}

func newReader() *reader { return &reader{left: MaxBytes, index: map[identity]int{}} }

func (r *reader) keep(kind *kube.Kind, obj kube.Object) {
	id := identity{kind, obj.GetNamespace(), obj.GetName()}
	if i, seen := r.index[id]; seen {
		r.objects[i] = obj
		return
	}
	r.index[id] = len(r.objects)
	r.objects = append(r.objects, obj)
}

func (r *reader) path(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return r.file(path)
	}
	found := false
	// The separator makes the walk enter a root that is a symbolic link.
	root := path + string(filepath.Separator)
	err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == root {
			return err
		}
		hidden := strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return filepath.SkipDir
		}
		if hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) {
			return nil
		}
		found = true
		return r.file(name)
	})
	if err == nil && !found {
		return fmt.Errorf("%s holds no .yaml, .yml or .json file", path)
	}
	return err
}

func (r *reader) file(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return r.stream(path, file, info.Size())
}

// stream reads one input. Its size is zero if unknown.
func (r *reader) stream(name string, in io.Reader, size int64) error {
	text, err := r.text(in, size)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	number := 0
	for doc, err := range documents(text) {
		number++
		if err == nil {
			err = r.add(doc, nil)
		}
		if err != nil {
			return fmt.Errorf("%s: document %d: %w", name, number, err)
		}
	}
	return nil
}

// text returns an input as UTF-8. PowerShell's redirection writes UTF-16.
func (r *reader) text(in io.Reader, size int64) ([]byte, error) {
	if size > r.left {
		return nil, errTooLarge
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	n, err := buffer.ReadFrom(io.LimitReader(in, r.left+1))
	if err != nil {
		return nil, err
	}
	if r.left -= n; r.left < 0 {
		return nil, errTooLarge
	}
	text := buffer.Bytes()
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		if text, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(text); err != nil {
			return nil, fmt.Errorf("decode UTF-16: %w", err)
		}
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("not text: want UTF-8, or UTF-16 with a byte-order mark")
	}
	return text, nil
}
