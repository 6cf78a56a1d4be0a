// Package manifest reads Kubernetes objects from the files that people have at
// hand: manifests, Helm output and kubectl dumps, as YAML or JSON. It holds
// one object's text at a time, so that the dump of a large cluster takes little memory.
//
// It keeps the kinds that a plan reads, the Ledger and the History. Sluice's own kinds are
// read strictly, since a mistyped field would silently give another plan. Others
// may have fields from a newer Kubernetes.
package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

// Read returns the objects in files, directories (at any depth) and, for the
// path "-", stdin. A later object replaces an earlier one of its kind and name.
// One that names no namespace gets the given one, or else "default".
func Read(paths []string, stdin io.Reader, namespace string) (*Files, error) {
	// The collector would otherwise let the heap grow to twice what is kept. A lower GOMEMLIMIT stands.
	usual := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(min(usual, readingMemory))
	defer debug.SetMemoryLimit(usual)

	r := newReader()
	r.namespace = cmp.Or(namespace, r.namespace)
	for _, path := range paths {
		var err error
		before := r.documents
		if path == "-" {
			path = "standard input"
			err = r.readStream(path, stdin)
		} else {
			err = r.readPath(path)
		}
		if err != nil {
			return nil, err
		}
		// That is what a pipe from a command that failed looks like.
		if r.documents == before {
			return nil, fmt.Errorf("%s: %w", path, errEmpty)
		}
	}
	return &Files{Summary: r.summary(), kept: r.kept, dumpedPool: r.dumpedPool}, nil
}

type identity struct {
	kind            *kube.Kind
	namespace, name string
}

type reader struct {
	text        *bufio.Reader
	bytesLeft   int64
	aliasGrowth int
	// documents counts those that were not empty.
	documents          int
	kept               []packed
	keptBytes, keptOwn int
	index              map[identity]int
	// namespace is for the objects that name none.
	namespace string
	tally     tally
	// dumpedPool says that a Pool has come from a cluster.
	dumpedPool bool
}

func newReader() *reader {
	return &reader{text: newTextBuffer(), bytesLeft: maxBytes, index: map[identity]int{}, namespace: corev1.NamespaceDefault}
}

// protobuf is what Kubernetes' own kinds have. In that form a pod takes a fifth of the memory.
type protobuf interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// packed is an object until it is used: one of Sluice's as it is, any other as protobuf, or else as JSON.
type packed struct {
	kind   *kube.Kind
	object kube.Object
	data   []byte
	// first is the earliest object of its name, if it has replaced one.
	first *packed
	// unapplied says that it asks for pods, and that no cluster has seen it.
	unapplied bool
	// authored says that it has no UID, and is of a kind that people apply.
	authored bool
}

func (p *packed) unpack() kube.Object {
	obj := p.object
	if obj == nil {
		obj = p.kind.New()
		utilruntime.Must(unpack(p.data, obj)) // keep has written it
	}
	obj.GetObjectKind().SetGroupVersionKind(p.kind.GroupVersion.WithKind(p.kind.Name))
	return obj
}

func pack(obj kube.Object) ([]byte, error) {
	if compact, ok := obj.(protobuf); ok {
		return compact.Marshal()
	}
	return json.Marshal(obj)
}

func unpack(data []byte, into kube.Object) error {
	if compact, ok := into.(protobuf); ok {
		return compact.Unmarshal(data)
	}
	return json.Unmarshal(data, into)
}

// keep takes an object, and the length of its JSON.
func (r *reader) keep(kind *kube.Kind, obj kube.Object, length int) error {
	p := packed{kind: kind, object: obj}
	if kind.GroupVersion == api.GroupVersion {
		r.keptOwn++
		r.keptBytes += length
	} else {
		// These are most of a dumped object, and no plan reads them.
		obj.SetManagedFields(nil)
		delete(obj.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
		data, err := pack(obj)
		if err != nil {
			return err
		}
		p = packed{kind: kind, data: data, unapplied: isUnapplied(kind, obj)}
	}
	p.authored = obj.GetUID() == "" && kind != kube.Nodes && kind != kube.Ledgers && kind != kube.Histories
	r.dumpedPool = r.dumpedPool || kind == kube.Pools && obj.GetUID() != "" && obj.GetResourceVersion() != ""
	if r.keptOwn > maxOwnObjects {
		return errTooManyOwn
	}
	id := identity{kind, obj.GetNamespace(), obj.GetName()}
	r.keptBytes += len(p.data) + len(id.namespace) + len(id.name)
	if r.keptBytes > maxKeptBytes || len(r.kept) >= maxObjects {
		return errTooManyObjects
	}
	if i, seen := r.index[id]; seen {
		return r.replace(&r.kept[i], p, obj)
	}
	r.index[id] = len(r.kept)
	r.kept = append(r.kept, p)
	return nil
}

// replace puts an object in the place of an earlier one of its name.
func (r *reader) replace(earlier *packed, later packed, obj kube.Object) error {
	if later.object == nil && bytes.Equal(earlier.data, later.data) {
		return nil
	}
	if IsPatch(earlier.unpack()) != IsPatch(obj) {
		return PatchError(obj)
	}
	r.tally.replace(obj)
	later.first = cmp.Or(earlier.first, new(*earlier))
	*earlier = later
	return nil
}

func (r *reader) readPath(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		if err := refuseSources(path); err != nil {
			return err
		}
		return r.readFile(path)
	}
	files, err := manifestsUnder(path)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return fmt.Errorf("%s holds no .yaml, .yml or .json file", path)
	}
	if err := refuseSources(files...); err != nil {
		return err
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
	if err := r.addDocuments(in); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
