package faults

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// outages plays the node lifecycle controller for nodes that go silent.
type outages struct {
	// silent nodes have no kubelet now, and wasSilent ones have lacked it at some time.
	silent, wasSilent map[string]bool
}

var unreachable = []corev1.Taint{
	{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute},
}

// silenceNode has one go silent, for a while or for good. A node with the only copy of data would rightly stay for ever.
func (s *sim) silenceNode() {
	nodes := slices.DeleteFunc(s.poolNodes(), func(n *corev1.Node) bool { return n.Name == s.dataNode || s.wasSilent[n.Name] })
	if len(nodes) == 0 || !s.strikes(silentNode, 0.5) {
		return
	}
	name := pick(s.dice, nodes...).Name
	s.tracef("node %s goes silent", name)
	s.silent[name], s.wasSilent[name] = true, true
	s.setReady(name, corev1.ConditionUnknown)
	s.editNode(name, func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, unreachable...) })
	s.after(s.within(time.Minute), func() { s.deletePodsOnSilent(name) })
	if s.flip() {
		s.after(s.within(2*time.Minute), func() { s.recoverNode(name) })
	}
}

func (s *sim) deletePodsOnSilent(node string) {
	if !s.silent[node] {
		return
	}
	for _, name := range s.podsOn(node) {
		s.must(s.typed.CoreV1().Pods(s.pods[name].Namespace).Delete(s.ctx, name, metav1.DeleteOptions{}))
	}
}

// recoverNode brings back the kubelet, and lifts every taint that says that the node is not usable.
func (s *sim) recoverNode(name string) {
	delete(s.silent, name)
	if s.nodes[name] == nil {
		return
	}
	s.tracef("node %s recovers", name)
	s.setReady(name, corev1.ConditionTrue)
	s.editNode(name, func(n *corev1.Node) {
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool {
			return t.Key == corev1.TaintNodeUnreachable || t.Key == corev1.TaintNodeNotReady || t.Key == startupTaint
		})
	})
}

func (s *sim) editNode(name string, edit func(*corev1.Node)) {
	node := s.nodes[name].DeepCopy()
	edit(node)
	_, err := s.typed.CoreV1().Nodes().Update(s.ctx, node, metav1.UpdateOptions{})
	s.must(err)
	s.follow()
}

// setReady sets the condition of a node, and of the pods that run on it.
func (s *sim) setReady(name string, status corev1.ConditionStatus) {
	node := s.nodes[name].DeepCopy()
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.Now()}}
	_, err := s.typed.CoreV1().Nodes().UpdateStatus(s.ctx, node, metav1.UpdateOptions{})
	s.must(err)
	if status != corev1.ConditionTrue {
		status = corev1.ConditionFalse
	}
	for _, podName := range s.podsOn(name) {
		pod := s.pods[podName].DeepCopy()
		if ready := conditionOf(pod, corev1.PodReady); ready != nil {
			ready.Status, ready.LastTransitionTime = status, metav1.Now()
			_, err := s.typed.CoreV1().Pods(pod.Namespace).UpdateStatus(s.ctx, pod, metav1.UpdateOptions{})
			s.must(err)
		}
	}
	s.follow()
}

// conditionOf returns nil if the pod has none of that type.
func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		return nil
	}
	return &pod.Status.Conditions[i]
}

// podsAtStake are those on a node, but for the ones that were deleted while no kubelet could end them.
func (s *sim) podsAtStake(node string) []string {
	return slices.DeleteFunc(s.podsOn(node), func(name string) bool {
		return s.wasSilent[node] && s.pods[name].DeletionTimestamp != nil
	})
}
