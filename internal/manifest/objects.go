package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
)

// maxNesting bounds how deep lists hold lists.
const maxNesting = 4

var (
	errNoObject = errors.New("not a Kubernetes object: want a mapping with apiVersion and kind")
	errItems    = errors.New("items is not a list")
)

// enclosingList is the list that a document is an item of. It is zero at the top of a file.
type enclosingList struct {
	// itemType is set for a typed list, such as a PodList, whose items do not state their kind.
	itemType metav1.TypeMeta
	depth    int
}

// add keeps the object in a document, or those in its items.
func (r *reader) add(doc json.RawMessage, list enclosingList) error {
	if len(doc) == 0 || doc[0] != '{' {
		return errNoObject
	}
	meta, err := typeOf(doc)
	if err != nil {
		return err
	}
	meta.Kind = cmp.Or(meta.Kind, list.itemType.Kind)
	meta.APIVersion = cmp.Or(meta.APIVersion, list.itemType.APIVersion)
	if meta.Kind == "" {
		return errors.New("kind is missing")
	}
	if meta.Kind == "List" {
		return r.addItems(doc, enclosingList{depth: list.depth + 1})
	}
	name, isList := strings.CutSuffix(meta.Kind, "List")
	kind, err := lookUp(meta.APIVersion, name)
	if err != nil {
		return err
	}
	if kind == nil {
		return r.skip(doc, meta)
	}
	if isList {
		meta.Kind = name
		return r.addItems(doc, enclosingList{itemType: meta, depth: list.depth + 1})
	}
	return r.addObject(doc, kind)
}

func (r *reader) addItems(doc json.RawMessage, list enclosingList) error {
	if list.depth > maxNesting {
		return fmt.Errorf("lists are nested more than %d deep", maxNesting)
	}
	var body struct {
		Items []json.RawMessage `json:"items"`
	}
	if err := unmarshal(doc, &body); err != nil {
		return errItems
	}
	for i, item := range body.Items {
		if err := r.add(item, list); err != nil {
			return fmt.Errorf("items[%d]: %w", i, err)
		}
	}
	return nil
}

// lookUp returns nil and no error for a kind that no plan reads.
func lookUp(apiVersion, name string) (*kube.Kind, error) {
	if apiVersion == "" {
		return nil, errors.New("apiVersion is missing")
	}
	gv, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return nil, fmt.Errorf("apiVersion: %w", err)
	}
	if gv.Group == kube.HPAs.GroupVersion.Group && name == kube.HPAs.Name {
		return kube.HPAs, nil // what we read is the same in every version
	}
	var ours []string
	var misspelt *kube.Kind
	for _, kind := range append(slices.Clone(cluster.Kinds), kube.Ledgers, kube.Histories) {
		if kind.Name == name && kind.GroupVersion == gv {
			return kind, nil
		}
		// A group without a dot is no extension's, so this is our kind misspelt.
		// To skip, say, a policy/v1beta1 PDB would show drains that it forbids.
		if kind.Name == name && (gv.Group == kind.GroupVersion.Group || !strings.Contains(gv.Group, ".")) {
			misspelt = kind
		}
		if kind.GroupVersion == api.GroupVersion {
			ours = append(ours, kind.Name)
		}
	}
	if misspelt != nil {
		return nil, fmt.Errorf("apiVersion: a %s must be %s, not %q", name, misspelt.GroupVersion, apiVersion)
	}
	if gv.Group == api.GroupVersion.Group {
		return nil, fmt.Errorf("kind: %s has no %q, only %s", gv.Group, name, strings.Join(ours, ", "))
	}
	return nil, nil
}

func (r *reader) addObject(doc json.RawMessage, kind *kube.Kind) error {
	obj := kind.New()
	if err := decode(doc, kind, obj); err != nil {
		return fmt.Errorf("%s: %w", kindAndName(doc, kind), err)
	}
	if obj.GetName() == "" {
		if obj.GetGenerateName() == "" {
			return fmt.Errorf("%s: metadata.name is missing", kind.Name)
		}
		obj.SetName(fmt.Sprintf("%s%05d", obj.GetGenerateName(), len(r.kept)))
	}
	if err := checkPool(obj); err != nil {
		return fmt.Errorf("%s %q: %w", kind.Name, obj.GetName(), err)
	}
	switch {
	case !kind.Namespaced:
		obj.SetNamespace("")
	case obj.GetNamespace() == "":
		obj.SetNamespace(r.namespace)
		r.tally.defaulted = true
	}
	r.noteTypo(doc, kind, obj)
	obj.SetManagedFields(nil) // often half of a dump, and never read
	if pdb, ok := obj.(*policyv1.PodDisruptionBudget); ok && !hasStatus(doc) {
		pdb.Status.ObservedGeneration = cluster.NoPDBStatus
	}
	return r.keep(kind, obj, len(doc))
}

// kindAndName names an object that may not decode, for a message.
func kindAndName(doc json.RawMessage, kind *kube.Kind) string {
	var object struct{ Metadata struct{ Name string } }
	if err := json.Unmarshal(doc, &object); err != nil || object.Metadata.Name == "" {
		return kind.Name
	}
	return fmt.Sprintf("%s %.300q", kind.Name, object.Metadata.Name)
}

func hasStatus(doc json.RawMessage) bool {
	var body struct {
		Status map[string]json.RawMessage `json:"status"`
	}
	return unmarshal(doc, &body) != nil || len(body.Status) > 0
}
