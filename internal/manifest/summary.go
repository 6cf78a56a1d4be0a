package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
)

// maxListed bounds each list of a Summary.
const maxListed = 100

// Summary says what was made of the files, so that nothing is passed over in silence.
type Summary struct {
	// Read counts the objects that a plan reads, and Skipped the others.
	Read    []KindCount `json:"read"`
	Skipped []KindCount `json:"skipped"`
	// Replaced names the first objects that took the place of another.
	Replaced []string `json:"replaced"`
	// Namespace was given to the objects that name none, if there were any.
	Namespace string `json:"namespace,omitempty"`
	// Warnings are about objects whose pods may be missing from the answer.
	Warnings []string `json:"warnings"`
}

// KindCount is a number of objects of one kind.
type KindCount struct {
	Kind    string `json:"kind"`
	Objects int    `json:"objects"`
}

// tally is a Summary under construction.
type tally struct {
	skipped            map[string]int
	replaced, warnings []string
	defaulted          bool
}

func (t *tally) replace(obj kube.Object) {
	if len(t.replaced) < maxListed && !slices.Contains(t.replaced, Name(obj)) {
		t.replaced = append(t.replaced, Name(obj))
	}
}

// isWorkloadGroup reports whether an API group is one of Kubernetes' own for controllers of pods.
func isWorkloadGroup(group string) bool {
	return group == kube.Deployments.GroupVersion.Group || group == kube.Jobs.GroupVersion.Group
}

// noteTypo warns of an unknown field in a workload's manifest. With replicas or requests misspelt, it would seem to cost nothing.
func (r *reader) noteTypo(doc json.RawMessage, kind *kube.Kind, obj kube.Object) {
	if obj.GetUID() != "" || !isWorkloadGroup(kind.GroupVersion.Group) || len(r.tally.warnings) >= maxListed {
		return
	}
	if err := unknownField(doc, kind); err != nil {
		name := nameOf(kind.Name, obj.GetNamespace(), obj.GetName())
		r.tally.warnings = append(r.tally.warnings, fmt.Sprintf("%s: %v, which is ignored", name, err))
	}
}

// customWorkload has the fields by which operators' kinds commonly ask for pods.
type customWorkload struct {
	Metadata struct{ Namespace, Name string }
	Spec     struct{ Replicas, Instances, Resources, Template, ScaleTargetRef, Chart, ChartRef json.RawMessage }
}

func (c *customWorkload) asksForPods() bool {
	s := &c.Spec
	return len(s.Replicas)+len(s.Instances)+len(s.Resources)+len(s.Template)+len(s.ScaleTargetRef)+len(s.Chart)+len(s.ChartRef) > 0
}

// skip notes an object of a kind that no plan reads.
func (r *reader) skip(doc json.RawMessage, meta metav1.TypeMeta) error {
	if meta.GroupVersionKind().Group == kustomizeGroup {
		return errors.New("this is a kustomization: pipe `kubectl kustomize DIR` into -f -")
	}
	t := &r.tally
	if t.skipped == nil {
		t.skipped = map[string]int{}
	}
	kind := fmt.Sprintf("%.100s", meta.Kind)
	if t.skipped[kind] == 0 && len(t.skipped) >= maxListed {
		kind = "other"
	}
	t.skipped[kind]++
	if len(t.warnings) >= maxListed {
		return nil
	}

	var object customWorkload
	_ = json.Unmarshal(doc, &object) // its fields may have any type
	name := nameOf(meta.Kind, object.Metadata.Namespace, object.Metadata.Name)
	misspelt := slices.IndexFunc(cluster.Kinds, func(k *kube.Kind) bool { return k.Name != kind && strings.EqualFold(k.Name, kind) })
	switch {
	case misspelt >= 0:
		t.warnings = append(t.warnings, fmt.Sprintf("%s was skipped: the kind is spelt %s", name, cluster.Kinds[misspelt].Name))
	case isWorkloadGroup(meta.GroupVersionKind().Group) && !strings.HasPrefix(kind, "ControllerRevision"):
		t.warnings = append(t.warnings, fmt.Sprintf("%s was skipped: %.100s has no such kind", name, meta.APIVersion))
	case object.asksForPods():
		t.warnings = append(t.warnings, name+" was skipped: pods that its operator would make or resize are not counted")
	}
	return nil
}

func (r *reader) summary() Summary {
	read := map[string]int{}
	for i := range r.kept {
		read[r.kept[i].kind.Name]++
	}
	s := Summary{
		Read: mostFirst(read), Skipped: mostFirst(r.tally.skipped),
		Replaced: append([]string{}, r.tally.replaced...), Warnings: append([]string{}, r.tally.warnings...),
	}
	if r.tally.defaulted {
		s.Namespace = r.namespace
	}
	return s
}

func mostFirst(counts map[string]int) []KindCount {
	list := []KindCount{}
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		list = append(list, KindCount{Kind: kind, Objects: counts[kind]})
	}
	slices.SortStableFunc(list, func(a, b KindCount) int { return cmp.Compare(b.Objects, a.Objects) })
	return list
}
