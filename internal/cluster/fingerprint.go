package cluster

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

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// jsonFingerprint hashes an object's identity, and the exported fields of a value made from it.
func jsonFingerprint[T any](obj kube.Object, value T) uint64 {
	d := digestOf(obj)
	d.versionIfFailed(json.NewEncoder(d).Encode(value))
	return d.Sum64()
}

func podFingerprint(pod *corev1.Pod) uint64 {
	if snapshot.Finished(pod) {
		return maphash.String(seed, string(pod.UID))
	}
	if pod.Spec.NodeName == "" && !waitsForNode(pod) {
		return 0 // the scheduler has not tried it yet
	}
	d := digestOf(pod)
	d.flag(snapshot.Unschedulable(pod))
	d.message(&pod.Spec)
	d.text(pod.Status.NominatedNodeName)
	for _, owner := range pod.OwnerReferences {
		d.text(string(owner.UID))
	}
	// Network plugins and operators rewrite other annotations all the time.
	for _, key := range slices.Sorted(maps.Keys(pod.Annotations)) {
		domain, _, _ := strings.Cut(key, "/")
		if slices.Contains(autoscalerDomains, domain) {
			d.text(key, pod.Annotations[key])
			d.flag(pod.Status.StartTime != nil) // a protection may be timed from the start
		}
	}
	// A PDB may let an unready pod go, and a drain waits for successors to be Ready.
	d.flag(pod.Status.Phase == corev1.PodPending)
	d.flag(slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue
	}))
	return d.Sum64()
}

// autoscalerDomains are those of the pod annotations that an autoscaler reads.
var autoscalerDomains = []string{
	"sluice.dev", "cluster-autoscaler.kubernetes.io", "karpenter.sh", "autoscaling.x-k8s.io", "scheduling.k8s.io", "scheduling.volcano.sh",
}

// nodeFingerprint leaves out what a kubelet refreshes: heartbeats, images and volumes in use.
// Only a drain reads the last, and it asks for its own ticks.
func nodeFingerprint(node *corev1.Node) uint64 {
	d := digestOf(node)
	d.pairs(node.Annotations)
	d.message(&node.Spec)
	d.message(&corev1.NodeStatus{Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable})
	conditions := map[string]string{}
	for _, c := range node.Status.Conditions {
		conditions[string(c.Type)] = string(c.Status)
	}
	d.pairs(conditions)
	return d.Sum64()
}

// deploymentFingerprint reads the spec itself, because a Deployment's generation also
// counts changes to its annotations.
func deploymentFingerprint(deployment *appsv1.Deployment) uint64 {
	d := digestOf(deployment)
	d.message(&deployment.Spec)
	d.text(deployment.Annotations[api.IgnoreAnnotation])
	converted := snapshot.DeploymentOf(deployment)
	if converted.Autoscaler {
		d.number(int64(deployment.Status.Replicas)) // it runs for as long as it has pods
	}
	if surging := converted.Surging; surging != nil {
		d.text(surging.Owner)
		d.flag(surging.Rolling)
	}
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			d.text(string(c.Type))
		}
	}
	return d.Sum64()
}

func pdbFingerprint(pdb *policyv1.PodDisruptionBudget) uint64 {
	d := digestOf(pdb)
	d.message(&pdb.Spec)
	// A PDB allows nothing until its status has caught up with its spec.
	d.number(pdb.Status.ObservedGeneration)
	d.number(int64(pdb.Status.DisruptionsAllowed))
	d.flag(snapshot.PDBOf(pdb).UnreadyMayGo)
	return d.Sum64()
}

// specFingerprint serves any kind. It takes all that is neither metadata nor status,
// since some kinds have no generation and some have no field named spec.
func specFingerprint[O kube.Object](obj O) uint64 {
	d := digestOf(obj)
	d.number(obj.GetGeneration())
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err == nil {
		for _, name := range []string{"apiVersion", "kind", "metadata", "status"} {
			delete(fields, name)
		}
		err = json.NewEncoder(d).Encode(fields)
	}
	d.versionIfFailed(err)
	return d.Sum64()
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
	d.versionIfFailed(err)
	d.number(int64(maphash.Bytes(seed, encoded)))
}

// versionIfFailed makes every version of an object count if part of it cannot be encoded.
func (d *digest) versionIfFailed(err error) {
	if err != nil {
		d.text(d.version)
	}
}
