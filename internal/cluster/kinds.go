package cluster

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// WatchedKinds declares every kind that a plan reads. All else follows from a row: the watches of
// a replica and of the source, what a snapshot keeps, reading the kind from files, the event that
// a change causes, the chart's RBAC (run make generate) and doctor's check of it.
var WatchedKinds = slices.Concat(requiredKinds, optionalKinds)

// requiredKinds are the rows without which no pass runs.
var requiredKinds = []*WatchedKind{
	declare(row[*api.Pool, api.Pool]{
		kind:        kube.Pools,
		trim:        (*api.Pool).DeepCopy,
		list:        func(s *snapshot.Snapshot) *[]*api.Pool { return &s.Pools },
		equal:       equalPools,
		fingerprint: specFingerprint[*api.Pool],
	}),
	declare(row[*corev1.Node, snapshot.Node]{
		kind:        kube.Nodes,
		joined:      func(p *placement) index { return nodeIndex{p} },
		fingerprint: nodeFingerprint,
		event:       func(*corev1.Node, bool) string { return events.TypeNode },
		complete:    completeNode,
	}),
	declare(row[*corev1.Pod, snapshot.Pod]{
		kind:        kube.Pods,
		joined:      func(p *placement) index { return podIndex{p} },
		fingerprint: podFingerprint,
		event:       podEvent,
		complete:    completePod,
	}),
	declare(row[*appsv1.Deployment, snapshot.Deployment]{
		kind:        kube.Deployments,
		trim:        snapshot.DeploymentOf,
		list:        func(s *snapshot.Snapshot) *[]*snapshot.Deployment { return &s.Deployments },
		fingerprint: deploymentFingerprint,
		event:       func(*appsv1.Deployment, bool) string { return events.TypeDeploymentChange },
	}),
	declare(row[*appsv1.DaemonSet, snapshot.DaemonSet]{
		kind:        kube.DaemonSets,
		trim:        snapshot.DaemonSetOf,
		list:        func(s *snapshot.Snapshot) *[]*snapshot.DaemonSet { return &s.DaemonSets },
		fingerprint: specFingerprint[*appsv1.DaemonSet],
	}),
	declare(row[*policyv1.PodDisruptionBudget, snapshot.PDB]{
		kind:        kube.PDBs,
		trim:        snapshot.PDBOf,
		list:        func(s *snapshot.Snapshot) *[]*snapshot.PDB { return &s.PDBs },
		fingerprint: pdbFingerprint,
		complete:    completePDB,
	}),
	declare(row[*corev1.ResourceQuota, snapshot.Quota]{
		kind: kube.Namespaced(corev1.SchemeGroupVersion, "resourcequotas", &corev1.ResourceQuota{}, &corev1.ResourceQuotaList{}),
		trim: snapshot.QuotaOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.Quota { return &s.Quotas },
	}),
	declare(row[*corev1.LimitRange, snapshot.LimitRange]{
		kind:        kube.Namespaced(corev1.SchemeGroupVersion, "limitranges", &corev1.LimitRange{}, &corev1.LimitRangeList{}),
		trim:        snapshot.LimitRangeOf,
		list:        func(s *snapshot.Snapshot) *[]*snapshot.LimitRange { return &s.LimitRanges },
		fingerprint: specFingerprint[*corev1.LimitRange],
	}),
	declare(row[*schedulingv1.PriorityClass, snapshot.PriorityClass]{
		kind: kube.ClusterScoped(schedulingv1.SchemeGroupVersion, "priorityclasses",
			&schedulingv1.PriorityClass{}, &schedulingv1.PriorityClassList{}),
		trim:        snapshot.PriorityClassOf,
		list:        func(s *snapshot.Snapshot) *[]*snapshot.PriorityClass { return &s.Priorities },
		fingerprint: specFingerprint[*schedulingv1.PriorityClass],
	}),
	declare(row[*nodev1.RuntimeClass, snapshot.RuntimeClass]{
		kind: kube.ClusterScoped(nodev1.SchemeGroupVersion, "runtimeclasses", &nodev1.RuntimeClass{}, &nodev1.RuntimeClassList{}),
		trim: snapshot.RuntimeClassOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.RuntimeClass { return &s.Runtimes },
	}),
	declare(row[*corev1.Namespace, snapshot.Namespace]{
		kind: kube.Namespaces,
		trim: snapshot.NamespaceOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.Namespace { return &s.Namespaces },
	}),
	declare(row[*corev1.PersistentVolumeClaim, snapshot.PVC]{
		kind:     kube.PVCs,
		trim:     snapshot.PVCOf,
		list:     func(s *snapshot.Snapshot) *[]*snapshot.PVC { return &s.PVCs },
		complete: completePVC,
	}),
	declare(row[*corev1.PersistentVolume, snapshot.Volume]{
		kind:     kube.Volumes,
		trim:     snapshot.VolumeOf,
		list:     func(s *snapshot.Snapshot) *[]*snapshot.Volume { return &s.Volumes },
		complete: completeVolume,
	}),
	declare(row[*storagev1.StorageClass, snapshot.StorageClass]{
		kind: kube.ClusterScoped(storagev1.SchemeGroupVersion, "storageclasses",
			&storagev1.StorageClass{}, &storagev1.StorageClassList{}),
		trim: snapshot.StorageClassOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.StorageClass { return &s.StorageClasses },
	}),
	declare(row[*storagev1.CSINode, snapshot.Node]{
		kind:        kube.ClusterScoped(storagev1.SchemeGroupVersion, "csinodes", &storagev1.CSINode{}, &storagev1.CSINodeList{}),
		joined:      func(p *placement) index { return csiNodeIndex{p} },
		fingerprint: specFingerprint[*storagev1.CSINode],
	}),
	declare(row[*api.PoolGroup, api.PoolGroup]{
		kind:        kube.PoolGroups,
		trim:        withoutManagedFields[*api.PoolGroup],
		list:        func(s *snapshot.Snapshot) *[]*api.PoolGroup { return &s.PoolGroups },
		equal:       equalPoolGroups,
		fingerprint: specFingerprint[*api.PoolGroup],
	}),
	declare(row[*api.Handover, api.Handover]{
		kind:        kube.Handovers,
		trim:        withoutManagedFields[*api.Handover],
		list:        func(s *snapshot.Snapshot) *[]*api.Handover { return &s.Handovers },
		fingerprint: func(h *api.Handover) uint64 { return jsonFingerprint(h, h.Spec) },
	}),
	declare(row[*appsv1.ReplicaSet, snapshot.Controller]{
		kind: kube.ReplicaSets,
		trim: snapshot.ReplicaSetOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.Controller { return &s.ReplicaSets },
	}),
	declare(row[*corev1.ReplicationController, snapshot.Controller]{
		kind: kube.ReplicationControllers,
		trim: snapshot.ReplicationControllerOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.Controller { return &s.ReplicationControllers },
	}),
	declare(row[*appsv1.StatefulSet, snapshot.Controller]{
		kind: kube.StatefulSets,
		trim: snapshot.StatefulSetOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.Controller { return &s.StatefulSets },
	}),
	declare(row[*batchv1.Job, snapshot.Controller]{
		kind: kube.Jobs,
		trim: snapshot.JobOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.Controller { return &s.Jobs },
	}),
	declare(row[*storagev1.VolumeAttachment, snapshot.Attachment]{
		kind: kube.ClusterScoped(storagev1.SchemeGroupVersion, "volumeattachments",
			&storagev1.VolumeAttachment{}, &storagev1.VolumeAttachmentList{}),
		trim: snapshot.AttachmentOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.Attachment { return &s.Attachments },
	}),
	declare(row[*corev1.Service, snapshot.Service]{
		kind: kube.Services,
		trim: snapshot.ServiceOf,
		list: func(s *snapshot.Snapshot) *[]*snapshot.Service { return &s.Services },
	}),
}

// equalPools leaves out the status, which every pass may write.
func equalPools(a, b *api.Pool) bool {
	return a.UID == b.UID && reflect.DeepEqual(a.Spec, b.Spec) && a.DeletionTimestamp.Equal(b.DeletionTimestamp)
}

func equalPoolGroups(a, b *api.PoolGroup) bool {
	return a.UID == b.UID && reflect.DeepEqual(a.Spec, b.Spec)
}

func withoutManagedFields[O kube.Object](obj O) O {
	trimmed := obj.DeepCopyObject().(O)
	trimmed.SetManagedFields(nil)
	return trimmed
}

// podEvent sends a pod that waits for a node at once. Its other changes can wait for a tick.
func podEvent(pod *corev1.Pod, deleted bool) string {
	if deleted || pod.DeletionTimestamp != nil || snapshot.Finished(pod) || !waitsForNode(pod) {
		return events.TypeTick
	}
	return events.TypePodPending
}

func waitsForNode(pod *corev1.Pod) bool {
	return snapshot.Unschedulable(pod) || snapshot.NewDemand(pod)
}
