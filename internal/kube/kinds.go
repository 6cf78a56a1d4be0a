package kube

import (
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/extension"
)

// Object is any Kubernetes object.
type Object interface {
	runtime.Object
	metav1.Object
}

// Kind is a kind of object and where it is served.
type Kind struct {
	Name         string
	GroupVersion schema.GroupVersion
	Resource     string
	Namespaced   bool
	// Optional is set by [Optional].
	Optional bool
	// partial says that its Go type is Sluice's own, with only some fields and no protobuf.
	partial bool
}

var (
	coreV1  = corev1.SchemeGroupVersion
	appsV1  = appsv1.SchemeGroupVersion
	authzV1 = authorizationv1.SchemeGroupVersion
)

// The kinds that Sluice's code asks for by name. One that is only watched is
// defined in its row of the table in package cluster.
var (
	Pools      = ClusterScoped(api.GroupVersion, "pools", &api.Pool{}, &api.PoolList{})
	PoolGroups = ClusterScoped(api.GroupVersion, "poolgroups", &api.PoolGroup{}, &api.PoolGroupList{})
	Handovers  = ClusterScoped(api.GroupVersion, "handovers", &api.Handover{}, &api.HandoverList{})
	Ledgers    = ClusterScoped(api.GroupVersion, "ledgers", &api.Ledger{}, &api.LedgerList{})
	Histories  = ClusterScoped(api.GroupVersion, "histories", &api.History{}, &api.HistoryList{})

	Nodes      = ClusterScoped(coreV1, "nodes", &corev1.Node{}, &corev1.NodeList{})
	Namespaces = ClusterScoped(coreV1, "namespaces", &corev1.Namespace{}, &corev1.NamespaceList{})
	Volumes    = ClusterScoped(coreV1, "persistentvolumes", &corev1.PersistentVolume{}, &corev1.PersistentVolumeList{})

	Pods            = Namespaced(coreV1, "pods", &corev1.Pod{}, &corev1.PodList{})
	Events          = Namespaced(coreV1, "events", &corev1.Event{}, &corev1.EventList{})
	Services        = Namespaced(coreV1, "services", &corev1.Service{}, &corev1.ServiceList{})
	ConfigMaps      = Namespaced(coreV1, "configmaps", &corev1.ConfigMap{}, &corev1.ConfigMapList{})
	ServiceAccounts = Namespaced(coreV1, "serviceaccounts", &corev1.ServiceAccount{}, &corev1.ServiceAccountList{})

	PVCs = Namespaced(coreV1, "persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, &corev1.PersistentVolumeClaimList{})
	PDBs = Namespaced(policyv1.SchemeGroupVersion, "poddisruptionbudgets",
		&policyv1.PodDisruptionBudget{}, &policyv1.PodDisruptionBudgetList{})
	Leases = Namespaced(coordinationv1.SchemeGroupVersion, "leases", &coordinationv1.Lease{}, &coordinationv1.LeaseList{})

	Deployments            = Namespaced(appsV1, "deployments", &appsv1.Deployment{}, &appsv1.DeploymentList{})
	ReplicaSets            = Namespaced(appsV1, "replicasets", &appsv1.ReplicaSet{}, &appsv1.ReplicaSetList{})
	StatefulSets           = Namespaced(appsV1, "statefulsets", &appsv1.StatefulSet{}, &appsv1.StatefulSetList{})
	Jobs                   = Namespaced(batchv1.SchemeGroupVersion, "jobs", &batchv1.Job{}, &batchv1.JobList{})
	DaemonSets             = Namespaced(appsV1, "daemonsets", &appsv1.DaemonSet{}, &appsv1.DaemonSetList{})
	ReplicationControllers = Namespaced(coreV1, "replicationcontrollers",
		&corev1.ReplicationController{}, &corev1.ReplicationControllerList{})

	// HPAs are read only for a what-if. Version 1 has their target and their bounds.
	HPAs = Optional(Namespaced(autoscalingv1.SchemeGroupVersion, "horizontalpodautoscalers",
		&autoscalingv1.HorizontalPodAutoscaler{}, &autoscalingv1.HorizontalPodAutoscalerList{}))

	ProvisioningRequests = Extension(extension.Provisioning, "ProvisioningRequest", "provisioningrequests",
		&extension.ProvisioningRequest{}, &extension.ProvisioningRequestList{})
	CapacityBuffers = Extension(extension.Buffering, "CapacityBuffer", "capacitybuffers",
		&extension.CapacityBuffer{}, &extension.CapacityBufferList{})

	TokenReviews      = ClusterScoped(authenticationv1.SchemeGroupVersion, "tokenreviews", &authenticationv1.TokenReview{}, nil)
	AccessReviews     = ClusterScoped(authzV1, "subjectaccessreviews", &authorizationv1.SubjectAccessReview{}, nil)
	SelfAccessReviews = ClusterScoped(authzV1, "selfsubjectaccessreviews", &authorizationv1.SelfSubjectAccessReview{}, nil)
)

// Scheme knows every kind that has been defined.
var Scheme = runtime.NewScheme()

var kindsByType = map[reflect.Type]*Kind{}

// ClusterScoped defines a kind by its Go types. The list is nil if the kind has none.
// Call it only to initialize a package variable: a [Client] knows the kinds defined before it was made.
func ClusterScoped(version schema.GroupVersion, resource string, object Object, list runtime.Object) *Kind {
	return define(version, reflect.TypeOf(object).Elem().Name(), resource, object, list)
}

func define(version schema.GroupVersion, name, resource string, object Object, list runtime.Object) *Kind {
	if !Scheme.IsVersionRegistered(version) {
		metav1.AddToGroupVersion(Scheme, version)
	}
	Scheme.AddKnownTypeWithName(version.WithKind(name), object)
	if list != nil {
		Scheme.AddKnownTypeWithName(version.WithKind(name+"List"), list)
	}
	kind := &Kind{Name: name, GroupVersion: version, Resource: resource}
	kindsByType[reflect.TypeOf(object)] = kind
	return kind
}

// Namespaced is [ClusterScoped] for a kind whose objects are in namespaces.
func Namespaced(version schema.GroupVersion, resource string, object Object, list runtime.Object) *Kind {
	kind := ClusterScoped(version, resource, object, list)
	kind.Namespaced = true
	return kind
}

// KindOf returns the kind of obj, or nil if Sluice does not use it.
func KindOf(obj Object) *Kind { return kindsByType[reflect.TypeOf(obj)] }

// New returns an empty object of the kind.
func (k *Kind) New() Object { return k.empty(k.Name).(Object) }

// NewList returns an empty list of the kind.
func (k *Kind) NewList() runtime.Object { return k.empty(k.Name + "List") }

func (k *Kind) empty(name string) runtime.Object {
	obj, err := Scheme.New(k.GroupVersion.WithKind(name))
	utilruntime.Must(err)
	return obj
}
