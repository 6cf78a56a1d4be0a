package snapshot

import (
	"crypto/sha256"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// ID is a digest of a value.
type ID [16]byte

// Labels is a pod's labels. Replicas share one.
type Labels struct {
	// ID is equal for equal labels, in every process.
	ID  ID
	Set labels.Set
	// Traits has one entry for each label.
	Traits []Trait
}

// internLimit bounds each table. A full one starts over, which costs only some
// sharing: equality goes by ID, never by pointer.
const internLimit = 1 << 15

// Interner converts pods so that they share what they have in common. Its zero
// value is ready. It is not safe for concurrent use.
type Interner struct {
	texts  map[string]string
	labels map[ID]*Labels
	shapes map[ID]*Shape
	// last is the latest shape. Replicas mostly come one after another.
	last *Shape
	buf  []byte
	// names is the block that packs the latest names.
	names *strings.Builder
}

func intern[K comparable, V any](table *map[K]V, key K, build func() V) V {
	if v, ok := (*table)[key]; ok {
		return v
	}
	if *table == nil || len(*table) >= internLimit {
		*table = map[K]V{}
	}
	v := build()
	(*table)[key] = v
	return v
}

func idOf(data []byte) ID {
	sum := sha256.Sum256(data)
	return ID(sum[:len(ID{})])
}

func (in *Interner) text(s string) string {
	shared, known := in.texts[s]
	if !known {
		shared = in.packed(s)
		intern(&in.texts, shared, func() string { return shared })
	}
	return shared
}

// nameBlock is small, since one pod that lives on keeps a whole block.
const nameBlock = 512

// packed copies text that is one object's own. Left where it was decoded, amid garbage, it would keep ten times its size in use.
func (in *Interner) packed(s string) string {
	if in.names == nil || in.names.Len()+len(s) > nameBlock {
		in.names = &strings.Builder{}
		in.names.Grow(nameBlock)
	}
	in.names.WriteString(s)
	all := in.names.String()
	return all[len(all)-len(s):]
}

// Compact has a new node share its text with others.
func (in *Interner) Compact(n *Node) {
	n.Name, n.UID = in.text(n.Name), types.UID(in.packed(string(n.UID)))
	n.ProviderID, n.SystemUUID = in.packed(n.ProviderID), in.packed(n.SystemUUID)
	shared := make(map[string]string, len(n.Labels))
	for key, value := range n.Labels {
		shared[in.text(key)] = in.text(value)
	}
	n.Labels = shared
	for i := range n.Conditions {
		c := &n.Conditions[i]
		c.Type, c.Status = corev1.NodeConditionType(in.text(string(c.Type))), corev1.ConditionStatus(in.text(string(c.Status)))
	}
}

func (in *Interner) labelsOf(set map[string]string) *Labels {
	in.buf = in.buf[:0]
	for _, key := range slices.Sorted(maps.Keys(set)) {
		in.buf = append(append(in.buf, key...), 0)
		in.buf = append(append(in.buf, set[key]...), 0)
	}
	id := idOf(in.buf)
	return intern(&in.labels, id, func() *Labels {
		l := &Labels{ID: id, Set: set, Traits: make([]Trait, 0, len(set))}
		for key, value := range set {
			l.Traits = append(l.Traits, traitOf(key, value))
		}
		slices.Sort(l.Traits)
		return l
	})
}

var digestOptions = json.JoinOptions(json.Deterministic(true), json.OmitZeroStructFields(true), jsontext.AllowInvalidUTF8(true))

func digest(v any) ID {
	data, err := json.Marshal(v, digestOptions)
	utilruntime.Must(err)
	return idOf(data)
}

// shape leaves whatever follows from the rest until the shape has proved new.
func (in *Interner) shape(s *Shape) *Shape {
	if last := in.last; last != nil && s.Peers == nil { // compiling changes Peers
		s.ID, s.NodeRules = last.ID, last.NodeRules
		if reflect.DeepEqual(s, last) {
			return last
		}
	}
	s.ID = ID{}
	s.ID = digest(s)
	in.last = intern(&in.shapes, s.ID, func() *Shape {
		s.NodeRules = digest(Shape{NodeSelector: s.NodeSelector, Affinity: s.Affinity, Tolerations: s.Tolerations})
		s.Preferences.compile()
		if err := s.Peers.compile(); err != nil && s.Unsupported == "" {
			s.Unsupported = err.Error()
		}
		return s
	})
	return in.last
}
