package snapshot

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
)

// Surging describes a Deployment of one replica whose rollout keeps the old pod until its successor is available.
type Surging struct {
	UID        types.UID
	Generation int64
	// RestartedFor is the value of [api.RestartAnnotation] on its template.
	RestartedFor string
	// Owner is the kind of the object that owns it, if any. The operator behind that would revert a restart.
	Owner  string
	Paused bool
	// Unobserved says that its controller has yet to see its spec, and Rolling that it has pods of an older template.
	Unobserved, Rolling bool
}

// surgingOf returns nil for any other Deployment. c has its replicas and maxUnavailable.
func surgingOf(d *appsv1.Deployment, c *Controller) *Surging {
	strategy := d.Spec.Strategy
	if c.Replicas != 1 || c.MaxUnavailable > 0 || strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return nil
	}
	if maxSurge(strategy.RollingUpdate, c.Replicas) < 1 {
		return nil // the controller then takes one pod down
	}
	s := &Surging{
		UID: d.UID, Generation: d.Generation, RestartedFor: d.Spec.Template.Annotations[api.RestartAnnotation],
		Paused:     d.Spec.Paused,
		Unobserved: d.Status.ObservedGeneration != 0 && d.Status.ObservedGeneration < d.Generation,
		Rolling:    d.Status.Replicas > d.Status.UpdatedReplicas,
	}
	if len(d.OwnerReferences) > 0 {
		s.Owner = d.OwnerReferences[0].Kind
	}
	return s
}

// Supersedes reports whether the Deployment has been restarted since it made a pod. A nil Surging has not.
func (s *Surging) Supersedes(pod *Pod) bool {
	return s != nil && s.RestartedFor != "" && s.RestartedFor != pod.RestartedFor
}

// ExclusiveClaim names a PVC of a pod that is not known to serve two nodes at once, or returns "".
func (s *Snapshot) ExclusiveClaim(pod *Pod) string {
	if pod.Mounts == nil {
		return ""
	}
	shared := func(mode corev1.PersistentVolumeAccessMode) bool {
		return mode == corev1.ReadWriteMany || mode == corev1.ReadOnlyMany
	}
	for _, name := range pod.Mounts.PVCs {
		if pvc := s.PVC(pod.Namespace, name); pvc == nil || !slices.ContainsFunc(pvc.Traits.Modes, shared) {
			return name
		}
	}
	return ""
}
