package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"

	"sluice.dev/sluice/internal/kube"
)

// badField finds the path of a value that does not decode, by trying each
// branch alone. The errors for quantities and times do not name their field.
func badField(doc json.RawMessage, kind *kube.Kind) string {
	bad := branch{value: doc}
	for range maxNesting {
		children := bad.children(kind)
		i := slices.IndexFunc(children, func(child branch) bool { return !child.decodes(kind, string(child.value)) })
		if i < 0 {
			break
		}
		bad = children[i]
	}
	return strings.TrimPrefix(bad.path, ".")
}

// branch is a value within a document.
type branch struct {
	path  string
	value json.RawMessage
	// prefix and suffix make a document that holds nothing but this branch.
	prefix, suffix string
}

// decodes reports whether the kind takes a value in the branch's place.
func (b branch) decodes(kind *kube.Kind, value string) bool {
	return kjson.UnmarshalCaseSensitivePreserveInts([]byte(b.prefix+value+b.suffix), kind.New()) == nil
}

// children returns none for a scalar, and none where an object or a list is itself of the wrong type.
func (b branch) children(kind *kube.Kind) []branch {
	var children []branch
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(b.value, &fields); err == nil && b.decodes(kind, "{}") {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			quoted, _ := json.Marshal(name) // a string always encodes
			children = append(children, branch{
				path:   b.path + "." + name,
				value:  fields[name],
				prefix: b.prefix + "{" + string(quoted) + ":",
				suffix: "}" + b.suffix,
			})
		}
	}
	var items []json.RawMessage
	if err := json.Unmarshal(b.value, &items); err == nil && b.decodes(kind, "[]") {
		for i, item := range items {
			children = append(children, branch{
				path:   fmt.Sprintf("%s[%d]", b.path, i),
				value:  item,
				prefix: b.prefix + "[",
				suffix: "]" + b.suffix,
			})
		}
	}
	return children
}
