package manifest

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice.dev/sluice/internal/api"
)

const (
	// maxAliasGrowth is how many bytes aliases may add to all inputs together.
	maxAliasGrowth = 8 << 20
	// valueBytes is what a value counts for beside its text.
	valueBytes = 32
)

// checkYAML refuses what the conversion would let through in silence, and its JSON no longer shows:
// aliases that blow a document up, a repeated key, and an object that follows another without a ---.
func (r *reader) checkYAML(root *yaml.Node) error {
	// The library's own guard counts nodes, and so misses long strings.
	e := expansion{anchorSizes: map[*yaml.Node]int{}, growth: r.aliasGrowth}
	e.measure(root)
	r.aliasGrowth = e.growth
	if e.growth > maxAliasGrowth {
		return fmt.Errorf("YAML aliases expand the input by more than %d MiB", maxAliasGrowth>>20)
	}
	if root.Kind == yaml.SequenceNode && len(root.Content) == 1 {
		root = root.Content[0] // an item of a long List
	}
	return checkObject(root, "")
}

// expansion adds up what a document's aliases would add to it.
type expansion struct {
	anchorSizes map[*yaml.Node]int
	growth      int
}

// measure returns the size of a node with its aliases written out. It stops once they add too much.
func (e *expansion) measure(node *yaml.Node) int {
	if e.growth > maxAliasGrowth {
		return 0
	}
	if node.Alias != nil {
		size, measured := e.anchorSizes[node.Alias]
		if !measured {
			size = maxAliasGrowth + 1 // it refers to a node that holds it
		}
		e.growth += size
		return size
	}
	size := len(node.Value) + valueBytes
	for _, child := range node.Content {
		size += e.measure(child)
	}
	if node.Anchor != "" {
		e.anchorSizes[node] = size
	}
	return size
}

// checkObject looks for repeated keys: at any depth in Sluice's own kinds, and at the top of
// the others, where two objects without a separator would be read as the second.
// An item of a typed list may leave out its apiVersion, which is then the list's.
func checkObject(object *yaml.Node, apiVersion string) error {
	if key := repeatedKey(object); key != nil {
		return fmt.Errorf("line %d: duplicate field %q: is a --- missing?", key.Line, key.Value)
	}
	if stated := field(object, "apiVersion"); stated != nil {
		apiVersion = stated.Value
	}
	kind, items := field(object, "kind"), field(object, "items")
	if kind != nil && items != nil && strings.HasSuffix(kind.Value, "List") {
		for i, item := range items.Content {
			if err := checkObject(item, apiVersion); err != nil {
				return fmt.Errorf("items[%d]: %w", i, err)
			}
		}
		return nil
	}
	if apiVersion == api.GroupVersion.String() {
		return checkKeys(object, "")
	}
	return nil
}

// checkKeys reports a key that any mapping under node repeats.
func checkKeys(node *yaml.Node, path string) error {
	if key := repeatedKey(node); key != nil {
		return fmt.Errorf("line %d: duplicate field %q", key.Line, strings.TrimPrefix(path+"."+key.Value, "."))
	}
	for i, child := range node.Content {
		childPath := fmt.Sprintf("%s[%d]", path, i)
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			childPath = path + "." + node.Content[i-1].Value
		}
		if err := checkKeys(child, childPath); err != nil {
			return err
		}
	}
	return nil
}

// repeatedKey returns the first key that a mapping has for the second time, or nil.
func repeatedKey(node *yaml.Node) *yaml.Node {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	seen := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		if seen[key.Value] {
			return key
		}
		seen[key.Value] = true
	}
	return nil
}

// field returns the value of a mapping's key, or nil.
func field(node *yaml.Node, key string) *yaml.Node {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}
