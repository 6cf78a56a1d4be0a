package kube

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"sluice.dev/sluice/internal/api"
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
}

// The kinds that Sluice uses.
var (
	Nodes       = define("Node", corev1.SchemeGroupVersion, "nodes", false)
	Pods        = define("Pod", corev1.SchemeGroupVersion, "pods", true)
	Events      = define("Event", corev1.SchemeGroupVersion, "events", true)
	Deployments = define("Deployment", appsv1.SchemeGroupVersion, "deployments", true)
	DaemonSets  = define("DaemonSet", appsv1.SchemeGroupVersion, "daemonsets", true)
	PDBs        = define("PodDisruptionBudget", policyv1.SchemeGroupVersion, "poddisruptionbudgets", true)
	Quotas      = define("ResourceQuota", corev1.SchemeGroupVersion, "resourcequotas", true)
	LimitRanges = define("LimitRange", corev1.SchemeGroupVersion, "limitranges", true)
	Priorities  = define("PriorityClass", schedulingv1.SchemeGroupVersion, "priorityclasses", false)
	Pools       = define("Pool", api.GroupVersion, "pools", false)
	PoolGroups  = define("PoolGroup", api.GroupVersion, "poolgroups", false)
	Handovers   = define("Handover", api.GroupVersion, "handovers", false)
	Ledgers     = define("Ledger", api.GroupVersion, "ledgers", false)
	Histories   = define("History", api.GroupVersion, "histories", false)

	TokenReviews  = define("TokenReview", authenticationv1.SchemeGroupVersion, "tokenreviews", false)
	AccessReviews = define("SubjectAccessReview", authorizationv1.SchemeGroupVersion, "subjectaccessreviews", false)

	// Only the operator's commands use these.
	ConfigMaps        = define("ConfigMap", corev1.SchemeGroupVersion, "configmaps", true)
	ServiceAccounts   = define("ServiceAccount", corev1.SchemeGroupVersion, "serviceaccounts", true)
	SelfAccessReviews = define("SelfSubjectAccessReview", authorizationv1.SchemeGroupVersion, "selfsubjectaccessreviews", false)

	Namespaces     = define("Namespace", corev1.SchemeGroupVersion, "namespaces", false)
	PVCs           = define("PersistentVolumeClaim", corev1.SchemeGroupVersion, "persistentvolumeclaims", true)
	Volumes        = define("PersistentVolume", corev1.SchemeGroupVersion, "persistentvolumes", false)
	StorageClasses = define("StorageClass", storagev1.SchemeGroupVersion, "storageclasses", false)
	CSINodes       = define("CSINode", storagev1.SchemeGroupVersion, "csinodes", false)
	Attachments    = define("VolumeAttachment", storagev1.SchemeGroupVersion, "volumeattachments", false)
	Services       = define("Service", corev1.SchemeGroupVersion, "services", true)

	// Leases are read live, and never watched.
	Leases = define("Lease", coordinationv1.SchemeGroupVersion, "leases", true)

	ReplicaSets            = define("ReplicaSet", appsv1.SchemeGroupVersion, "replicasets", true)
	StatefulSets           = define("StatefulSet", appsv1.SchemeGroupVersion, "statefulsets", true)
	ReplicationControllers = define("ReplicationController", corev1.SchemeGroupVersion, "replicationcontrollers", true)
	Jobs                   = define("Job", batchv1.SchemeGroupVersion, "jobs", true)
)

// Observed lists the kinds that a plan reads.
var Observed = []*Kind{
	Pools, Nodes, Pods, Deployments, DaemonSets, PDBs, Quotas, LimitRanges, Priorities,
	Namespaces, PVCs, Volumes, StorageClasses, CSINodes, PoolGroups, Handovers,
	ReplicaSets, ReplicationControllers, StatefulSets, Jobs, Attachments, Services,
}

var kinds []*Kind

func define(name string, gv schema.GroupVersion, resource string, namespaced bool) *Kind {
	kind := &Kind{Name: name, GroupVersion: gv, Resource: resource, Namespaced: namespaced}
	kinds = append(kinds, kind)
	return kind
}

// ObservedKind returns the observed kind of that name, or nil.
func ObservedKind(name string) *Kind {
	for _, kind := range Observed {
		if kind.Name == name {
			return kind
		}
	}
	return nil
}

// Scheme knows every kind above.
var Scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, policyv1.AddToScheme, schedulingv1.AddToScheme, storagev1.AddToScheme,
		batchv1.AddToScheme, coordinationv1.AddToScheme, authenticationv1.AddToScheme, authorizationv1.AddToScheme, api.AddToScheme)
	utilruntime.Must(builder.AddToScheme(s))
	return s
}()

// New returns an empty object of the kind.
func (k *Kind) New() Object { return k.empty(k.Name).(Object) }

// NewList returns an empty list of the kind.
func (k *Kind) NewList() runtime.Object { return k.empty(k.Name + "List") }

func (k *Kind) empty(name string) runtime.Object {
	obj, err := Scheme.New(k.GroupVersion.WithKind(name))
	utilruntime.Must(err)
	return obj
}

// evictionOf is encoded here because an Eviction belongs to another API group
// than the pod it is posted to.
func evictionOf(namespace, name string, uid types.UID) []byte {
	body, err := json.Marshal(policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Namespace: namespace, Name: name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}},
	})
	utilruntime.Must(err)
	return body
}

// KindOf returns the kind of obj, or nil if Sluice does not use it.
func KindOf(obj Object) *Kind {
	gvks, _, err := Scheme.ObjectKinds(obj)
	if err != nil {
		return nil
	}
	for _, kind := range kinds {
		if gvks[0] == kind.GroupVersion.WithKind(kind.Name) {
			return kind
		}
	}
	return nil
}
