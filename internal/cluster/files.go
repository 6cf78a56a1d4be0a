package cluster

import (
	"cmp"
	"iter"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// Overlay adds objects from files. Manifests leave out what the cluster would
// fill in, so each is completed as if it had been applied a moment ago.
func (s *Store) Overlay(objects iter.Seq[kube.Object]) {
	var withoutStatus []*policyv1.PodDisruptionBudget
	for original := range objects {
		watched := watchedKindOf(original)
		if watched == nil {
			continue
		}
		obj := original.DeepCopyObject().(kube.Object)
		// Such a status depends on the pods, so it is computed last.
		if pdb, ok := obj.(*policyv1.PodDisruptionBudget); ok && pdb.Status.ObservedGeneration == NoPDBStatus {
			withoutStatus = append(withoutStatus, pdb)
			continue
		}
		watched.complete(obj)
		s.Put(obj)
	}
	s.putWithComputedStatus(withoutStatus)
}

func completeNode(node *corev1.Node) {
	node.UID = cmp.Or(node.UID, types.UID(node.Name))
	status := &node.Status
	if status.Allocatable == nil {
		status.Allocatable = status.Capacity
	}
	if _, ok := status.Allocatable[corev1.ResourcePods]; !ok && status.Allocatable != nil {
		status.Allocatable[corev1.ResourcePods] = *resource.NewQuantity(snapshot.DefaultPodSlots, resource.DecimalSI)
	}
	if len(status.Conditions) == 0 {
		status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	}
}

// completePod makes a pod without a node unschedulable, since no scheduler will look at it.
func completePod(pod *corev1.Pod) {
	if pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0 {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
		})
	}
}

func completePVC(pvc *corev1.PersistentVolumeClaim) {
	if pvc.UID == "" && pvc.Spec.VolumeName != "" {
		metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, snapshot.BindCompleted, "yes")
	}
}

func completeVolume(volume *corev1.PersistentVolume) {
	volume.Status.Phase = cmp.Or(volume.Status.Phase, corev1.VolumeAvailable)
}

func completePDB(pdb *policyv1.PodDisruptionBudget) {
	pdb.Status.ObservedGeneration = cmp.Or(pdb.Status.ObservedGeneration, pdb.Generation)
}
