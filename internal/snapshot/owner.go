package snapshot

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// KindDaemonSet is the kind of controller whose pods go with their nodes.
const KindDaemonSet = "DaemonSet"

// Owner is the controller of a pod.
type Owner struct {
	Kind, Name string
}

// OwnerKey identifies the controller of a pod in the whole cluster.
type OwnerKey struct {
	Namespace string
	Owner
}

// OwnerKey returns the key of the pod's controller.
func (p *Pod) OwnerKey() OwnerKey { return OwnerKey{p.Namespace, p.Owner} }

// ownerGroups are the API groups of the kinds whose ways Sluice knows.
var ownerGroups = map[string][]string{
	KindDeployment:            {appsv1.GroupName},
	KindReplicaSet:            {appsv1.GroupName},
	KindStatefulSet:           {appsv1.GroupName},
	KindJob:                   {batchv1.GroupName},
	KindReplicationController: {corev1.GroupName},
	// OpenKruise's also keeps one pod on each node.
	KindDaemonSet: {appsv1.GroupName, "apps.kruise.io"},
}

// ownerOf returns an object's controller, or zero. One that only shares the name of a known
// kind is told apart by its group, as in "StatefulSet.apps.kruise.io". Files may leave the group out.
func ownerOf(object metav1.Object) Owner {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil {
		return Owner{}
	}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	groups, known := ownerGroups[ref.Kind]
	if known && ref.APIVersion != "" && !slices.Contains(groups, kind.Group) {
		return Owner{Kind: kind.String(), Name: ref.Name}
	}
	return Owner{Kind: ref.Kind, Name: ref.Name}
}

// ForeseenKind reports whether the pods of such a controller are demand before they exist.
func ForeseenKind(kind string) bool {
	return kind == KindReplicaSet || kind == KindStatefulSet || kind == KindJob
}

// NewDemand reports whether a pod is demand from its creation, of which nothing has told before.
func NewDemand(p *corev1.Pod) bool {
	kind := ownerOf(p).Kind
	return p.Spec.NodeName == "" && len(p.Spec.SchedulingGates) == 0 && !ForeseenKind(kind) && kind != KindDaemonSet &&
		(p.Spec.SchedulerName == "" || p.Spec.SchedulerName == corev1.DefaultSchedulerName)
}
