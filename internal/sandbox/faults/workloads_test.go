package faults

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/memcluster"
)

// These invariants guard the users' pods and data.

// workloads holds what they remember.
type workloads struct {
	// wanted is each Deployment's replicas, and upset when it last changed other than by an eviction.
	wanted map[string]int
	upset  map[string]time.Time
	// asked is when each pod's eviction was last sent.
	asked map[types.UID]time.Time
	// restartedFor is the drain that last restarted each Deployment.
	restartedFor map[string]string
	// dataNode is the only way to a claimed volume, or empty.
	dataNode string
}

func newWorkloads() workloads {
	return workloads{
		wanted: map[string]int{}, upset: map[string]time.Time{}, asked: map[types.UID]time.Time{}, restartedFor: map[string]string{},
	}
}

// claimLocalVolume puts data on one node. No pod uses it.
func (s *sim) claimLocalVolume() {
	node := pick(s.dice, sorted(s.nodes)...)
	s.dataNode = node.Name
	s.tracef("node %s has a local volume", node.Name)
	s.patch(kube.Nodes, node.Name, `{"metadata":{"labels":{"disk":"only"}}}`)
	term := corev1.NodeSelectorTerm{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "disk", Operator: corev1.NodeSelectorOpExists}},
	}
	s.create(kube.Volumes,
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
			NodeAffinity: &corev1.VolumeNodeAffinity{
				Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
			},
		}})
	s.create(kube.PVCs, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"},
	})
}

func (s *sim) judgeData(r removal) {
	if r.named && r.machine == s.dataNode {
		s.violate("data", "node %s was removed with the only copy of a claimed volume", r.machine)
	}
}

func (s *sim) noteReplicas(d *appsv1.Deployment) {
	if old, known := s.wanted[d.Name]; known && old != int(*d.Spec.Replicas) {
		s.upset[d.Name] = time.Now()
	}
	s.wanted[d.Name] = int(*d.Spec.Replicas)
}

func serves(pod *corev1.Pod) bool {
	if pod == nil || pod.DeletionTimestamp != nil {
		return false
	}
	ready := conditionOf(pod, corev1.PodReady)
	return ready != nil && ready.Status == corev1.ConditionTrue
}

// judgeServing looks at each change that stops a pod, before it is mirrored. The
// Deployments have the default strategy, whose rollout takes down a quarter of the pods.
func (s *sim) judgeServing(c memcluster.Change, pod *corev1.Pod) {
	if !serves(s.pods[pod.Name]) || serves(pod) && c.Type != watch.Deleted {
		return
	}
	app := pod.Labels["app"]
	sent, evicted := s.asked[pod.UID]
	if !evicted || time.Since(sent) > maxDelay+time.Second {
		s.upset[app] = time.Now()
		return
	}
	// The plan behind the eviction may be a pass old, and its cache a stall older.
	if sent.Sub(s.upset[app]) < maxStall+s.settings().PassTimeout {
		return
	}
	s.note(judgedEviction)
	if s.awaitsSuccessor(pod) {
		s.violate("serving", "pod %s was evicted while it waited for its successor", pod.Name)
	}
	left := -1
	for _, other := range s.pods {
		if other.Labels["app"] == app && serves(other) {
			left++
		}
	}
	if wanted := s.wanted[app]; left < wanted-max(1, wanted/4) {
		s.violate("serving", "the eviction of %s leaves %d of %d pods serving", pod.Name, left, wanted)
	}
}
