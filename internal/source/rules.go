package source

import (
	"encoding/json"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// rule says what matters about the objects of a kind.
type rule struct {
	// judge returns a fingerprint of the parts that a plan can depend on, and
	// the type of the event that tells of a new one. An object that has yet to
	// matter has the fingerprint zero, like one that does not exist.
	judge func(obj kube.Object) (fingerprint uint64, eventType string)
	// deleted is the type of the event that tells of a deletion.
	deleted string
}

func ruleFor(kind *kube.Kind) rule {
	switch kind {
	case kube.Pods:
		return rule{judgePod, events.TypeTick}
	case kube.Nodes:
		return rule{judgeNode, events.TypeNode}
	case kube.Deployments:
		return rule{judgeDeployment, events.TypeDeploymentChange}
	case kube.PDBs:
		return rule{judgeBudget, events.TypeTick}
	case kube.Handovers:
		return rule{judgeAs(func(h *api.Handover) api.HandoverSpec { return h.Spec }), events.TypeTick}
	// Of these a plan also reads annotations or status.
	case kube.Namespaces:
		return rule{judgeAs(snapshot.NamespaceOf), events.TypeTick}
	case kube.Quotas:
		return rule{judgeAs(snapshot.QuotaOf), events.TypeTick}
	case kube.PVCs:
		return rule{judgeAs(snapshot.PVCOf), events.TypeTick}
	case kube.Volumes:
		return rule{judgeAs(snapshot.VolumeOf), events.TypeTick}
	case kube.StorageClasses:
		return rule{judgeAs(snapshot.StorageClassOf), events.TypeTick}
	case kube.Attachments:
		return rule{judgeAs(snapshot.AttachmentOf), events.TypeTick}
	case kube.Services:
		return rule{judgeAs(snapshot.ServiceOf), events.TypeTick}
	case kube.ReplicaSets:
		return rule{judgeAs(snapshot.ReplicaSetOf), events.TypeTick}
	case kube.ReplicationControllers:
		return rule{judgeAs(snapshot.ReplicationControllerOf), events.TypeTick}
	case kube.StatefulSets:
		return rule{judgeAs(snapshot.StatefulSetOf), events.TypeTick}
	case kube.Jobs:
		return rule{judgeAs(snapshot.JobOf), events.TypeTick}
	default:
		return rule{judgeSpec, events.TypeTick}
	}
}

// judgeAs takes what convert keeps of an object, which must all be exported.
func judgeAs[O kube.Object, T any](convert func(O) T) func(kube.Object) (uint64, string) {
	return func(obj kube.Object) (uint64, string) {
		d := digestOf(obj)
		d.unless(json.NewEncoder(d).Encode(convert(obj.(O))))
		return d.Sum64(), events.TypeTick
	}
}

func judgePod(obj kube.Object) (uint64, string) {
	pod := obj.(*corev1.Pod)
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return maphash.String(seed, string(pod.UID)), events.TypeTick
	}
	eventType := events.TypeTick
	if pod.Spec.NodeName == "" {
		if !slices.ContainsFunc(pod.Status.Conditions, saysUnschedulable) {
			return 0, eventType // the scheduler has yet to speak
		}
		if pod.DeletionTimestamp == nil {
			eventType = events.TypePodPending
		}
	}
	d := digestOf(pod)
	d.message(&pod.Spec)
	d.text(pod.Status.NominatedNodeName)
	for _, owner := range pod.OwnerReferences {
		d.text(string(owner.UID))
	}
	// Network plugins and operators rewrite other annotations all the time.
	for _, key := range slices.Sorted(maps.Keys(pod.Annotations)) {
		if domain, _, _ := strings.Cut(key, "/"); slices.Contains(autoscalerDomains, domain) {
			d.text(key, pod.Annotations[key])
			d.flag(pod.Status.StartTime != nil) // a protection may be timed from the start
		}
	}
	// A budget may let an unready pod go, and a drain waits for successors to be Ready.
	d.flag(pod.Status.Phase == corev1.PodPending)
	d.flag(slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue
	}))
	return d.Sum64(), eventType
}

// autoscalerDomains are those of the pod annotations that speak to an autoscaler.
var autoscalerDomains = []string{"sluice.dev", "cluster-autoscaler.kubernetes.io", "karpenter.sh"}

func saysUnschedulable(c corev1.PodCondition) bool {
	return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
}

// judgeNode leaves out what a kubelet refreshes: heartbeats, images and volumes in use.
// Only a drain reads the last, and it asks for its own ticks.
func judgeNode(obj kube.Object) (uint64, string) {
	node := obj.(*corev1.Node)
	d := digestOf(node)
	d.pairs(node.Annotations)
	d.message(&node.Spec)
	d.message(&corev1.NodeStatus{Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable})
	conditions := map[string]string{}
	for _, c := range node.Status.Conditions {
		conditions[string(c.Type)] = string(c.Status)
	}
	d.pairs(conditions)
	return d.Sum64(), events.TypeNode
}

// judgeDeployment reads the spec itself, because a Deployment's generation also
// counts changes to its annotations.
func judgeDeployment(obj kube.Object) (uint64, string) {
	deployment := obj.(*appsv1.Deployment)
	d := digestOf(deployment)
	d.message(&deployment.Spec)
	d.text(deployment.Annotations[api.IgnoreAnnotation])
	if snapshot.DeploymentOf(deployment).Autoscaler {
		d.number(int64(deployment.Status.Replicas)) // it runs for as long as it has pods
	}
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			d.text(string(c.Type))
		}
	}
	return d.Sum64(), events.TypeDeploymentChange
}

func judgeBudget(obj kube.Object) (uint64, string) {
	budget := obj.(*policyv1.PodDisruptionBudget)
	d := digestOf(budget)
	d.message(&budget.Spec)
	// A budget allows nothing until its status has caught up with its spec.
	d.number(budget.Status.ObservedGeneration)
	d.number(int64(budget.Status.DisruptionsAllowed))
	d.flag(snapshot.PDBOf(budget).UnreadyMayGo)
	return d.Sum64(), events.TypeTick
}

// judgeSpec serves any kind. It takes all that is neither metadata nor status,
// since some kinds have no generation and some have no field named spec.
func judgeSpec(obj kube.Object) (uint64, string) {
	d := digestOf(obj)
	d.number(obj.GetGeneration())
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err == nil {
		for _, name := range []string{"apiVersion", "kind", "metadata", "status"} {
			delete(fields, name)
		}
		err = json.NewEncoder(d).Encode(fields)
	}
	d.unless(err)
	return d.Sum64(), events.TypeTick
}

var seed = maphash.MakeSeed()

// digest builds a fingerprint.
type digest struct {
	maphash.Hash
	version string
}

// digestOf begins with what matters about every object: which one it is, its
// labels, and whether it is being deleted.
func digestOf(obj kube.Object) *digest {
	d := &digest{version: obj.GetResourceVersion()}
	d.SetSeed(seed)
	d.text(string(obj.GetUID()))
	d.pairs(obj.GetLabels())
	d.flag(obj.GetDeletionTimestamp() != nil)
	return d
}

func (d *digest) flag(is bool) { maphash.WriteComparable(&d.Hash, is) }

func (d *digest) number(n int64) { maphash.WriteComparable(&d.Hash, n) }

func (d *digest) text(parts ...string) {
	for _, part := range parts {
		d.number(int64(len(part)))
		_, _ = d.WriteString(part) // a hash takes every write
	}
}

func (d *digest) pairs(m map[string]string) {
	d.number(int64(len(m)))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		d.text(key, m[key])
	}
}

// message adds part of an API object. Its protobuf encoding sorts map keys.
func (d *digest) message(m interface{ Marshal() ([]byte, error) }) {
	encoded, err := m.Marshal()
	d.unless(err)
	d.number(int64(maphash.Bytes(seed, encoded)))
}

// unless makes every version of an object count if part of it cannot be encoded.
func (d *digest) unless(err error) {
	if err != nil {
		d.text(d.version)
	}
}
