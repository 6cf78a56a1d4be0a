package plan_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
)

func (w *world) agentOn(node string) *corev1.Pod {
	pod := ownedBy(w.running(node, "agent-"+node, "1"), "DaemonSet", "agent")
	pod.Namespace = "kube-system"
	return pod
}

func TestAStartingNodeKeepsRoomForTheDaemonSetPodsThatItLacks(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.daemonSet("agent", "1")
	w.pendingMany("web", 3, "1")
	w.plan().resizes("general 0>1")
	keepsStartupTaint(w.deliver("general", "n1"))
	w.plan().resizes()
	agent := w.agentOn("n1")
	w.plan().resizes()
	w.remove(agent)
	w.pending("web-more", "1")
	w.plan().waiting("web-more NextRound")
	w.after(5 * time.Minute).plan().resizes("general 1>2")
}

func TestNoPodIsEvictedIntoThePlaceOfADaemonSetPod(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	agent := w.daemonSet("agent", "1")
	w.loaded("general", "old", "1")
	w.agentOn("old")
	w.loaded("general", "fresh", "2500m").CreationTimestamp.Time = w.now.Add(-time.Minute)
	w.plan().keeps("old", events.CodeNoRoomElsewhere)

	agent.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "old"}
	w.plan().unneeded("old")
}

func TestAPlaceForADaemonSetPodKeepsNoNode(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.daemonSet("agent", "1")
	w.node("general", "fresh").CreationTimestamp.Time = w.now
	w.plan().unneeded("fresh")
}

func TestAStartingNodesMirrorPodCountsOnce(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	mirror := func(node string) {
		ownedBy(w.running(node, "proxy-"+node, "1"), "Node", node).Annotations[corev1.MirrorPodAnnotationKey] = "hash"
	}
	w.loaded("general", "old", "3")
	mirror("old")
	w.pendingMany("web", 3, "1")
	w.plan().resizes("general 1>2")
	keepsStartupTaint(w.deliver("general", "n1"))
	mirror("n1")
	w.plan().resizes()
}
