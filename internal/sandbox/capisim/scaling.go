package capisim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// scale stands in for the MachineDeployment and MachineSet reconcilers. It does
// not roll out: a MachineDeployment keeps its first MachineSet.
func (s *Sim) scale(ctx context.Context, lists map[string][]unstructured.Unstructured) (err error) {
	for _, deployment := range lists[MachineDeployment] {
		sets := ownedBy(&deployment, lists[MachineSet])
		if len(sets) == 0 {
			spec, _, _ := unstructured.NestedMap(deployment.Object, "spec")
			err = errors.Join(err, s.createChild(ctx, &deployment, MachineSet, spec))
		} else if replicas(&sets[0]) != replicas(&deployment) {
			err = errors.Join(err,
				s.Patch(ctx, MachineSet, sets[0].GetName(), fmt.Sprintf(`{spec: {replicas: %d}}`, replicas(&deployment))))
		}
	}
	for _, set := range lists[MachineSet] {
		err = errors.Join(err, s.reportConditions(ctx, &set))
		// Machines being deleted count, and are the first to be chosen.
		machines := ownedBy(&set, lists[Machine])
		spec, _, _ := unstructured.NestedMap(set.Object, "spec", "template", "spec")
		for range replicas(&set) - len(machines) {
			err = errors.Join(err, s.createChild(ctx, &set, Machine, spec))
		}
		slices.SortFunc(machines, func(a, b unstructured.Unstructured) int {
			newestFirst := b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time)
			return cmp.Or(s.rank(&a)-s.rank(&b), newestFirst, cmp.Compare(a.GetName(), b.GetName()))
		})
		for _, m := range machines[:max(0, len(machines)-replicas(&set))] {
			err = errors.Join(err, unlessOvertaken(s.Objects(Machine).Delete(ctx, m.GetName(), metav1.DeleteOptions{})))
		}
	}
	return err
}

// reportConditions gives a MachineSet the status that came with release 1.9.
func (s *Sim) reportConditions(ctx context.Context, set *unstructured.Unstructured) error {
	_, reported, _ := unstructured.NestedMap(set.Object, "status", "v1beta2")
	if reported || s.config.Before19 {
		return nil
	}
	const status = `{status: {v1beta2: {conditions: [
{type: Paused, status: "False", reason: NotPaused, message: "", lastTransitionTime: %q}]}}}`
	return unlessOvertaken(s.Patch(ctx, MachineSet, set.GetName(),
		fmt.Sprintf(status, time.Now().UTC().Format(time.RFC3339)), "status"))
}

// rank is lowest for the Machine that goes first.
func (s *Sim) rank(m *unstructured.Unstructured) int {
	_, annotated := m.GetAnnotations()[DeleteAnnotation]
	_, hasNode, _ := unstructured.NestedMap(m.Object, "status", "nodeRef")
	return slices.Index([]bool{
		m.GetDeletionTimestamp() != nil, annotated && !s.config.Before19, annotated || !hasNode, true,
	}, true)
}

func ownedBy(parent *unstructured.Unstructured, all []unstructured.Unstructured) []unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(all), func(child unstructured.Unstructured) bool {
		return owner(&child).UID != parent.GetUID()
	})
}

// createChild leaves it to the server to drop the fields of spec that the kind lacks.
func (s *Sim) createChild(ctx context.Context, parent *unstructured.Unstructured, kind string, spec map[string]any) error {
	child := &unstructured.Unstructured{Object: map[string]any{"spec": runtime.DeepCopyJSON(spec)}}
	child.SetGroupVersionKind(s.groupVersion(kind).WithKind(kind))
	child.SetGenerateName(parent.GetName() + "-")
	child.SetLabels(parent.GetLabels())
	child.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(parent, parent.GroupVersionKind())})
	if kind == Machine {
		child.SetFinalizers([]string{"machine." + group})
	}
	_, err := s.Objects(kind).Create(ctx, child, metav1.CreateOptions{FieldValidation: "Ignore"})
	return err
}
