package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// nextPodName names the pod that stands for those yet to come. No real pod can have it.
const nextPodName = "any new pod"

// checkDestinations fails if a retirement would leave pods Pending. A retiring pool's nodes are closed at
// once, so it asks the planner what would become of their pods if each were made anew after the takeover.
func (d *Driver) checkDestinations(ctx context.Context, t *Takeover) error {
	retiring := t.newlyRetiring()
	if len(retiring) == 0 {
		return nil
	}
	pods, err := d.successors(ctx, t, retiring)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(retiring, t.takesAnyPod) {
		pods = append(pods, t.nextPod(d.now()))
	}
	overlay := slices.Clone(t.Overlay)
	// A plan counts on the nodes that a pool in mode Observe would add, and nothing will add them.
	resized := map[string]bool{}
	for _, p := range t.survey.Pools {
		resized[reason.Pool(p.Name)] = t.resizes(p)
		if !t.resizes(p) {
			idle := p.DeepCopy()
			idle.Spec.Mode, idle.Spec.Retire = api.ModeObserve, true
			overlay = append(overlay, idle)
		}
	}
	asked := map[string]bool{}
	for _, pod := range pods {
		overlay = append(overlay, pod)
		asked[pod.Namespace+"/"+pod.Name] = true
	}
	plan, err := d.WhatIf(ctx, t.Providers, overlay)
	if err != nil {
		return err
	}
	var stranded []events.Stuck
	for _, s := range plan.Stuck {
		// A pod that is stuck for a reason of its own, such as its priority, is no worse off for the retirement.
		s.Reasons = slices.DeleteFunc(slices.Clone(s.Reasons), func(r events.Reason) bool { return !resized[r.Object] })
		if asked[s.Pod] && len(s.Reasons) > 0 {
			stranded = append(stranded, s)
		}
	}
	if len(stranded) == 0 {
		return nil
	}
	return strandedError(stranded)
}

func strandedError(stranded []events.Stuck) error {
	var names []string
	for _, s := range stranded {
		names = append(names, strings.Replace(s.Pod, metav1.NamespaceDefault+"/"+nextPodName, nextPodName, 1))
	}
	var text lines
	text.add("the retirement would leave pods with nowhere to go: %s", shorten(names))
	for _, r := range stranded[0].Reasons {
		text.add("  %s: %s", names[0], display.Escape(r.Message))
	}
	text.add("give them a Pool, or take over without retiring and set spec.retire once they have one")
	return errors.New(strings.Join(text, "\n"))
}

// resizes reports whether Sluice will be in charge of a pool after the takeover.
func (t *Takeover) resizes(p *pool.Pool) bool {
	return t.groupOf(p.Name) != nil || !p.Observes()
}

// newlyRetiring leaves out what an earlier takeover has recorded: one that is half done must be able to end.
func (t *Takeover) newlyRetiring() []*pool.Pool {
	var pools []*pool.Pool
	for _, p := range t.survey.Pools {
		recorded := slices.ContainsFunc(t.record.Pools, func(h api.HandoverPool) bool { return h.Name == p.Name && h.Retire })
		if g := t.groupOf(p.Name); g != nil && g.pool.Retire && !recorded {
			pools = append(pools, p)
		}
	}
	return pools
}

// successors returns the pods of these pools that a controller would make anew, as waiting for a node.
func (d *Driver) successors(ctx context.Context, t *Takeover, pools []*pool.Pool) ([]*corev1.Pod, error) {
	moving := map[types.UID]bool{}
	for _, p := range pools {
		for _, n := range p.Nodes {
			for _, pod := range n.Pods {
				moving[pod.UID] = t.moves(pod)
			}
		}
	}
	var pods []*corev1.Pod
	_, err := d.Client.ListAll(ctx, kube.Pods, func(obj kube.Object) {
		if pod := obj.(*corev1.Pod); moving[pod.UID] && metav1.GetControllerOfNoCopy(pod) != nil {
			pods = append(pods, unschedulable(pod.DeepCopy(), d.now()))
		}
	})
	if err != nil {
		return nil, fmt.Errorf("list the pods of the pools to retire: %w", err)
	}
	return pods, nil
}

func unschedulable(pod *corev1.Pod, now time.Time) *corev1.Pod {
	pod.Spec.NodeName = ""
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
		LastTransitionTime: metav1.NewTime(now),
	}}}
	return pod
}

// takesAnyPod reports whether a pod without tolerations can run in a pool today.
func (t *Takeover) takesAnyPod(p *pool.Pool) bool {
	if len(p.Nodes) > 0 {
		return slices.ContainsFunc(p.Nodes, func(n *snapshot.Node) bool {
			return !slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return excludes(taint.Effect) })
		})
	}
	taints := slices.Concat(t.groupOf(p.Name).Template.Taints, p.Spec.Template.Taints)
	return !slices.ContainsFunc(taints, func(taint api.Taint) bool { return excludes(taint.Effect) })
}

func excludes(effect corev1.TaintEffect) bool { return effect != corev1.TaintEffectPreferNoSchedule }

// nextPod asks for nothing, but for a node of a Pool that Sluice will resize: any other fills up.
func (t *Takeover) nextPod(now time.Time) *corev1.Pod {
	resized := map[string]bool{}
	for _, p := range t.survey.Pools {
		for _, n := range p.Nodes {
			resized[n.Name] = t.resizes(p)
		}
	}
	var elsewhere corev1.NodeSelectorTerm
	for _, n := range t.survey.Nodes {
		if !resized[n.Name] {
			elsewhere.MatchFields = append(elsewhere.MatchFields, corev1.NodeSelectorRequirement{
				Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{n.Name},
			})
		}
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: nextPodName, CreationTimestamp: metav1.NewTime(now)},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}},
	}
	if len(elsewhere.MatchFields) > 0 {
		required := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{elsewhere}}
		pod.Spec.Affinity = &corev1.Affinity{
			NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required},
		}
	}
	return unschedulable(pod, now)
}
