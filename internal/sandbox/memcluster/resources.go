package memcluster

import (
	"bytes"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// object is a typed built-in object, or a customObject.
type object interface {
	metav1.Object
	runtime.Object
}

type trait int

const (
	namespaced trait = 1 << iota
	// withStatus keeps status apart, behind the /status subresource.
	withStatus
	withGeneration
	custom

	workload = namespaced | withStatus | withGeneration
)

type resource struct {
	group, version, plural, kind string
	traits                       trait
}

var (
	namespaces   = &resource{"", "v1", "namespaces", "Namespace", withStatus}
	nodes        = &resource{"", "v1", "nodes", "Node", withStatus}
	pods         = &resource{"", "v1", "pods", "Pod", workload}
	deployments  = &resource{"apps", "v1", "deployments", "Deployment", workload}
	replicaSets  = &resource{"apps", "v1", "replicasets", "ReplicaSet", workload}
	statefulSets = &resource{"apps", "v1", "statefulsets", "StatefulSet", workload}
	budgets      = &resource{"policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget", workload}
)

var resources = []*resource{
	namespaces, nodes, pods, deployments, replicaSets, statefulSets, budgets,
	{"", "v1", "configmaps", "ConfigMap", namespaced},
	{"", "v1", "events", "Event", namespaced},
	{"", "v1", "limitranges", "LimitRange", namespaced},
	{"", "v1", "persistentvolumeclaims", "PersistentVolumeClaim", namespaced | withStatus},
	{"", "v1", "persistentvolumes", "PersistentVolume", withStatus},
	{"", "v1", "replicationcontrollers", "ReplicationController", workload},
	{"", "v1", "resourcequotas", "ResourceQuota", namespaced | withStatus},
	{"", "v1", "secrets", "Secret", namespaced},
	{"", "v1", "serviceaccounts", "ServiceAccount", namespaced},
	{"", "v1", "services", "Service", namespaced | withStatus},
	{"apps", "v1", "daemonsets", "DaemonSet", workload},
	{"batch", "v1", "cronjobs", "CronJob", workload},
	{"batch", "v1", "jobs", "Job", workload},
	{"coordination.k8s.io", "v1", "leases", "Lease", namespaced},
	{"node.k8s.io", "v1", "runtimeclasses", "RuntimeClass", 0},
	{"scheduling.k8s.io", "v1", "priorityclasses", "PriorityClass", 0},
	{"storage.k8s.io", "v1", "csidrivers", "CSIDriver", 0},
	{"storage.k8s.io", "v1", "csinodes", "CSINode", 0},
	{"storage.k8s.io", "v1", "csistoragecapacities", "CSIStorageCapacity", namespaced},
	{"storage.k8s.io", "v1", "storageclasses", "StorageClass", 0},
	{"storage.k8s.io", "v1", "volumeattachments", "VolumeAttachment", withStatus},
	{"sluice.dev", "v1alpha1", "ledgers", "Ledger", custom | withGeneration},
	{"sluice.dev", "v1alpha1", "poolgroups", "PoolGroup", custom | withGeneration | withStatus},
	{"sluice.dev", "v1alpha1", "histories", "History", custom | withGeneration},
	{"sluice.dev", "v1alpha1", "handovers", "Handover", custom | withGeneration},
	{"sluice.dev", "v1alpha1", "pools", "Pool", custom | withGeneration | withStatus},
}

func findResource(gv schema.GroupVersion, plural string) *resource {
	i := slices.IndexFunc(resources, func(r *resource) bool { return r.gvk().GroupVersion() == gv && r.plural == plural })
	if i < 0 {
		return nil
	}
	return resources[i]
}

func (r *resource) is(t trait) bool { return r.traits&t != 0 }

func (r *resource) gvk() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: r.group, Version: r.version, Kind: r.kind}
}

func (r *resource) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.group, Resource: r.plural}
}

func (r *resource) newObject() object {
	if r.is(custom) {
		return &customObject{}
	}
	typed, err := scheme.Scheme.New(r.gvk())
	utilruntime.Must(err)
	return typed.(object)
}

func clone(o object) object { return o.DeepCopyObject().(object) }

// copyStatus gives to the status of from, sharing its memory.
func copyStatus(to, from object) { part(to, "Status").Set(part(from, "Status")) }

func part(o object, name string) reflect.Value { return reflect.ValueOf(o).Elem().FieldByName(name) }

// sameSpec says whether an update leaves the generation alone. For a custom
// resource everything outside metadata counts.
func sameSpec(a, b object) bool {
	if a, ok := a.(*customObject); ok {
		b := b.(*customObject)
		return bytes.Equal(a.Spec, b.Spec) && bytes.Equal(a.Status, b.Status)
	}
	return apiequality.Semantic.DeepEqual(part(a, "Spec").Interface(), part(b, "Spec").Interface())
}

// selectableFields are the fields that a field selector may name.
func selectableFields(o object) fields.Set {
	set := fields.Set{"metadata.name": o.GetName(), "metadata.namespace": o.GetNamespace()}
	switch o := o.(type) {
	case *corev1.Pod:
		set["spec.nodeName"] = o.Spec.NodeName
		set["spec.schedulerName"] = o.Spec.SchedulerName
		set["status.phase"] = string(o.Status.Phase)
	case *corev1.Event:
		set["involvedObject.kind"] = o.InvolvedObject.Kind
		set["involvedObject.name"] = o.InvolvedObject.Name
		set["involvedObject.namespace"] = o.InvolvedObject.Namespace
		set["involvedObject.uid"] = string(o.InvolvedObject.UID)
		set["reason"] = o.Reason
		set["type"] = o.Type
	}
	return set
}
