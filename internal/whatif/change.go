package whatif

import (
	"fmt"
	"iter"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/manifest"
)

// Kinds are those that [NewChange] looks at.
var Kinds = []*kube.Kind{
	kube.Deployments, kube.StatefulSets, kube.DaemonSets, kube.ReplicaSets, kube.Jobs, kube.HPAs, kube.PDBs, kube.PVCs,
}

// Change is what applying some manifests would do to a cluster's workloads.
type Change struct {
	// Replaced names the workloads that exist already, and Notes say what was assumed.
	Replaced, Notes []string

	workloads []*workload
	// outcomes holds what the manifests become, and rescaled the workloads that only their HPA changes.
	outcomes map[objectKey]kube.Object
	rescaled []kube.Object
	jobs     map[objectKey]bool
	pdbs     []*policyv1.PodDisruptionBudget
}

type objectKey struct{ kind, namespace, name string }

func keyOf(obj kube.Object) objectKey {
	return objectKey{kube.KindOf(obj).Name, obj.GetNamespace(), obj.GetName()}
}

// NewChange compares manifests with the objects that exist. Both need hold only [Kinds]. It may edit the manifests.
func NewChange(manifests, existing iter.Seq[kube.Object]) (*Change, error) {
	c := &Change{outcomes: map[objectKey]kube.Object{}, jobs: map[objectKey]bool{}}
	applied, before := slices.Collect(manifests), slices.Collect(existing)
	earlier := map[objectKey]kube.Object{}
	for _, obj := range before {
		earlier[keyOf(obj)] = obj
	}
	for _, obj := range applied {
		c.outcomes[keyOf(obj)] = obj
	}
	untouched := slices.DeleteFunc(before, func(obj kube.Object) bool { return c.outcomes[keyOf(obj)] != nil })
	scalers := map[objectKey]*autoscalingv1.HorizontalPodAutoscaler{}
	for _, obj := range slices.Concat(untouched, applied) {
		switch o := obj.(type) {
		case *autoscalingv1.HorizontalPodAutoscaler:
			scalers[targetOf(o)] = o
		case *policyv1.PodDisruptionBudget:
			c.pdbs = append(c.pdbs, o)
		}
	}

	for _, obj := range applied {
		key := keyOf(obj)
		old := earlier[key]
		switch kind := kube.KindOf(obj); {
		case old != nil && (kind == kube.PVCs || kind == kube.Jobs):
			c.outcomes[key] = old // the claim stays bound, and the Job does not run again
		case kind == kube.Jobs:
			c.jobs[key] = true
		case kind == kube.HPAs:
			c.followScaler(obj.(*autoscalingv1.HorizontalPodAutoscaler), earlier)
		case old != nil && manifest.IsPatch(obj) && !manifest.IsPatch(old):
			return nil, manifest.PatchError(obj)
		default:
			c.addWorkload(obj, old, scalers[key])
		}
	}
	return c, nil
}

func targetOf(hpa *autoscalingv1.HorizontalPodAutoscaler) objectKey {
	return objectKey{hpa.Spec.ScaleTargetRef.Kind, hpa.Namespace, hpa.Spec.ScaleTargetRef.Name}
}

// followScaler makes the target of an HPA part of the change, if no manifest does.
func (c *Change) followScaler(hpa *autoscalingv1.HorizontalPodAutoscaler, earlier map[objectKey]kube.Object) {
	key := targetOf(hpa)
	old := earlier[key]
	switch {
	case c.outcomes[key] != nil:
	case old == nil || replicasOf(old) == nil:
		c.notef("%s scales %.100s %.300s, which was not found, so its pods are not counted", manifest.Name(hpa), key.kind, key.name)
	default:
		target := old.DeepCopyObject().(kube.Object)
		target.SetGeneration(target.GetGeneration() + 1)
		c.outcomes[key] = target
		c.rescaled = append(c.rescaled, target)
		c.addWorkload(target, old, hpa)
	}
}

// addWorkload passes over an object of any other kind. old and hpa may be nil.
func (c *Change) addWorkload(obj, old kube.Object, hpa *autoscalingv1.HorizontalPodAutoscaler) {
	if replicas := replicasOf(obj); replicas != nil {
		*replicas = new(c.replicasAfter(obj, old, hpa))
	}
	w := workloadOf(obj)
	if w == nil {
		return
	}
	if earlier := workloadOf(old); earlier != nil {
		w.earlier = earlier.template
		c.Replaced = append(c.Replaced, manifest.Name(obj))
	} else if manifest.IsPatch(obj) {
		c.notef("%s lacks a selector, containers or an image: if it is a patch, its pods are not counted rightly", manifest.Name(obj))
	}
	c.workloads = append(c.workloads, w)
}

// replicasAfter keeps the present number where a manifest states none. Under an HPA it does
// so in any case, within the HPA's bounds: the load that brought it there has not changed.
func (c *Change) replicasAfter(obj, old kube.Object, hpa *autoscalingv1.HorizontalPodAutoscaler) int32 {
	present := int32(0)
	if old != nil {
		present = ptr.Deref(*replicasOf(old), 1)
	}
	replicas := present
	if stated := *replicasOf(obj); stated != nil || old == nil {
		replicas = max(0, ptr.Deref(stated, 1))
	}
	if hpa == nil || replicas == 0 { // zero turns an HPA off
		return replicas
	}
	if present > 0 {
		replicas = present
	}
	least, most := ptr.Deref(hpa.Spec.MinReplicas, 1), hpa.Spec.MaxReplicas
	replicas = max(min(replicas, most), least)
	c.notef("%s counts with %d replicas; its HPA may choose from %d to %d", manifest.Name(obj), replicas, least, most)
	return replicas
}

func (c *Change) notef(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

// Overlay yields objects as they would be a moment after they were applied, and then those that their HPAs change.
func (c *Change) Overlay(objects iter.Seq[kube.Object]) iter.Seq[kube.Object] {
	return func(yield func(kube.Object) bool) {
		for obj := range objects {
			if outcome := c.outcomes[keyOf(obj)]; outcome != nil {
				obj = outcome
			}
			if !yield(obj) {
				return
			}
		}
		for _, obj := range c.rescaled {
			if !yield(obj) {
				return
			}
		}
	}
}
