package manifest

import (
	"cmp"
	"iter"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/kube"
)

// Files are the objects that were read. Each list yields them in order, and only those of the given kinds if there are any.
type Files struct {
	Summary Summary
	kept    []packed
	// dumpedPool says that they hold a dump of a cluster that runs Sluice, so that whatever has no UID is yet to be applied.
	dumpedPool bool
}

// All yields the last object of each name.
func (f *Files) All(kinds ...*kube.Kind) iter.Seq[kube.Object] {
	return f.each(kinds, func(p *packed) *packed { return p })
}

// Existing yields what shows a cluster as it is, where files are all there is: the first
// object of each name, without those that have yet to be applied.
func (f *Files) Existing(kinds ...*kube.Kind) iter.Seq[kube.Object] {
	return f.each(kinds, func(p *packed) *packed {
		first := cmp.Or(p.first, p)
		if f.isNew(first) {
			return nil
		}
		return first
	})
}

// Changes yields what turns Existing into All.
func (f *Files) Changes(kinds ...*kube.Kind) iter.Seq[kube.Object] {
	return f.each(kinds, func(p *packed) *packed {
		// A budget's status may follow from the workloads.
		if f.isChange(p) || p.kind == kube.PDBs && p.unpack().GetUID() == "" {
			return p
		}
		return nil
	})
}

// HasChanges reports whether Existing differs from All.
func (f *Files) HasChanges() bool {
	return slices.ContainsFunc(f.kept, func(p packed) bool { return f.isChange(&p) })
}

func (f *Files) isChange(p *packed) bool { return p.first != nil || f.isNew(p) }

func (f *Files) isNew(p *packed) bool { return p.unapplied || f.dumpedPool && p.authored }

func (f *Files) each(kinds []*kube.Kind, choose func(*packed) *packed) iter.Seq[kube.Object] {
	return func(yield func(kube.Object) bool) {
		for i := range f.kept {
			if len(kinds) > 0 && !slices.Contains(kinds, f.kept[i].kind) {
				continue
			}
			p := choose(&f.kept[i])
			if p != nil && !yield(p.unpack()) {
				return
			}
		}
	}
}

// isUnapplied reports whether an object asks for pods, and has neither the UID nor the status that a cluster would give it.
func isUnapplied(kind *kube.Kind, obj kube.Object) bool {
	if obj.GetUID() != "" || len(obj.GetOwnerReferences()) > 0 {
		return false
	}
	switch o := obj.(type) {
	case *corev1.Pod:
		return o.Spec.NodeName == "" && o.Status.Phase == "" && len(o.Status.Conditions) == 0
	case *appsv1.Deployment:
		return o.Status.Replicas == 0
	case *appsv1.StatefulSet:
		return o.Status.Replicas == 0
	case *appsv1.ReplicaSet:
		return o.Status.Replicas == 0
	case *appsv1.DaemonSet:
		return o.Status.DesiredNumberScheduled == 0
	case *batchv1.Job:
		return o.Status.StartTime == nil && o.Status.Active == 0
	}
	return kind == kube.HPAs
}
