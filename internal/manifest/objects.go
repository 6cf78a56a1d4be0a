package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
)

// maxNesting bounds how deep lists hold lists, and how deep a bad field is sought.
const maxNesting = 16

// enclosure is the list that a document is an item of.
type enclosure struct {
	// kind is that of the items of a typed list, such as a PodList. They do not state it.
	kind  *kube.Kind
	depth int
}

// add keeps the object in a document, or those in its items.
func (r *reader) add(doc document, in *enclosure) error {
	if !bytes.HasPrefix(bytes.TrimSpace(doc.json), []byte("{")) {
		return errors.New("not a Kubernetes object: want a mapping with apiVersion and kind")
	}
	// Without this, two objects that lack a separator would be read as the second.
	if err := checkKeys(doc.node, "", 1); err != nil {
		return fmt.Errorf("%w: is a --- missing?", err)
	}
	var meta metav1.TypeMeta
	if err := kjson.UnmarshalCaseSensitivePreserveInts(doc.json, &meta); err != nil {
		return err
	}
	if in != nil && in.kind != nil {
		meta.Kind = cmp.Or(meta.Kind, in.kind.Name)
		meta.APIVersion = cmp.Or(meta.APIVersion, in.kind.GroupVersion.String())
	}
	if meta.Kind == "" {
		return errors.New("kind is missing")
	}
	list := enclosure{}
	if in != nil {
		list.depth = in.depth + 1
	}
	if meta.Kind == "List" {
		return r.addItems(doc, list)
	}
	name, isList := strings.CutSuffix(meta.Kind, "List")
	kind, err := lookUp(meta.APIVersion, name)
	if kind == nil {
		return err
	}
	if isList {
		list.kind = kind
		return r.addItems(doc, list)
	}
	return r.addObject(doc, kind)
}

func (r *reader) addItems(doc document, list enclosure) error {
	if list.depth >= maxNesting {
		return fmt.Errorf("lists are nested more than %d deep", maxNesting)
	}
	if doc.items == nil {
		var body struct {
			Items []json.RawMessage `json:"items"`
		}
		if err := kjson.UnmarshalCaseSensitivePreserveInts(doc.json, &body); err != nil {
			return errors.New("items is not a list")
		}
		doc.items = func(yield func(document, error) bool) {
			for i, item := range body.Items {
				if !yield(document{json: item, node: itemNode(doc.node, i)}, nil) {
					return
				}
			}
		}
	}
	i := 0
	for item, err := range doc.items {
		if err == nil {
			err = r.add(item, &list)
		}
		if err != nil {
			return fmt.Errorf("items[%d]: %w", i, err)
		}
		i++
	}
	return nil
}

// lookUp returns nil and no error for a kind that is none of our business.
func lookUp(apiVersion, name string) (*kube.Kind, error) {
	if apiVersion == "" {
		return nil, errors.New("apiVersion is missing")
	}
	gv, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return nil, fmt.Errorf("apiVersion: %w", err)
	}
	var ours []string
	var near *kube.Kind
	for _, kind := range append(slices.Clone(cluster.Kinds), kube.Ledgers) {
		if kind.Name == name && kind.GroupVersion == gv {
			return kind, nil
		}
		// A group without a dot is no extension's, so this is our kind misspelt.
		// To skip, say, a policy/v1beta1 budget would show drains that it forbids.
		if kind.Name == name && (gv.Group == kind.GroupVersion.Group || !strings.Contains(gv.Group, ".")) {
			near = kind
		}
		if kind.GroupVersion == api.GroupVersion {
			ours = append(ours, kind.Name)
		}
	}
	if near != nil {
		return nil, fmt.Errorf("apiVersion: a %s must be %s, not %q", name, near.GroupVersion, apiVersion)
	}
	if gv.Group == api.GroupVersion.Group && name != kube.Histories.Name {
		return nil, fmt.Errorf("kind: %s has no %q, only %s", gv.Group, name, strings.Join(ours, ", "))
	}
	return nil, nil
}

func (r *reader) addObject(doc document, kind *kube.Kind) error {
	obj := kind.New()
	if err := decode(doc, kind, obj); err != nil {
		var named struct{ Metadata struct{ Name string } }
		if json.Unmarshal(doc.json, &named) != nil || named.Metadata.Name == "" {
			return fmt.Errorf("%s: %w", kind.Name, err)
		}
		return fmt.Errorf("%s %q: %w", kind.Name, named.Metadata.Name, err)
	}
	obj.GetObjectKind().SetGroupVersionKind(kind.GroupVersion.WithKind(kind.Name))
	if obj.GetName() == "" {
		if obj.GetGenerateName() == "" {
			return fmt.Errorf("%s: metadata.name is missing", kind.Name)
		}
		obj.SetName(fmt.Sprintf("%s%05d", obj.GetGenerateName(), len(r.objects)))
	}
	if err := checkPool(obj); err != nil {
		return fmt.Errorf("%s %q: %w", kind.Name, obj.GetName(), err)
	}
	if kind.Namespaced {
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault))
	} else {
		obj.SetNamespace("")
	}
	obj.SetManagedFields(nil) // often half of a dump, and never read
	if budget, ok := obj.(*policyv1.PodDisruptionBudget); ok && !statesStatus(doc) {
		budget.Status.ObservedGeneration = cluster.NoPDBStatus
	}
	r.keep(kind, obj)
	return nil
}

func statesStatus(doc document) bool {
	var body struct {
		Status map[string]json.RawMessage `json:"status"`
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(doc.json, &body) != nil || len(body.Status) > 0
}

func decode(doc document, kind *kube.Kind, into kube.Object) error {
	var strict []error
	var err error
	if kind.GroupVersion == api.GroupVersion {
		if err := checkKeys(doc.node, "", math.MaxInt); err != nil {
			return err
		}
		strict, err = kjson.UnmarshalStrict(doc.json, into)
	} else {
		err = kjson.UnmarshalCaseSensitivePreserveInts(doc.json, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", badField(doc.json, kind), err)
	}
	if len(strict) > 0 {
		return strict[0]
	}
	return nil
}

// badField finds the path of a value that does not decode, by trying each
// branch alone. The errors for quantities and times do not name their field.
func badField(value json.RawMessage, kind *kube.Kind) string {
	var path, before, after string
	fails := func(value string) bool {
		return kjson.UnmarshalCaseSensitivePreserveInts([]byte(before+value+after), kind.New()) != nil
	}
	for range maxNesting {
		var fields map[string]json.RawMessage
		var items []json.RawMessage
		switch {
		case json.Unmarshal(value, &fields) == nil && !fails("{}"):
			names := slices.Sorted(maps.Keys(fields))
			opening := func(name string) string {
				quoted, _ := json.Marshal(name) // a string always encodes
				return "{" + string(quoted) + ":"
			}
			if i := slices.IndexFunc(names, func(n string) bool { return fails(opening(n) + string(fields[n]) + "}") }); i >= 0 {
				path, value = path+"."+names[i], fields[names[i]]
				before, after = before+opening(names[i]), "}"+after
				continue
			}
		case json.Unmarshal(value, &items) == nil && !fails("[]"):
			if i := slices.IndexFunc(items, func(item json.RawMessage) bool { return fails("[" + string(item) + "]") }); i >= 0 {
				path, value = fmt.Sprintf("%s[%d]", path, i), items[i]
				before, after = before+"[", "]"+after
				continue
			}
		}
		break
	}
	return strings.TrimPrefix(path, ".")
}
