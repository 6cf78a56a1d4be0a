package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// passingTaints say what state a node is in, not what kind of node it is.
var passingTaints = map[string]bool{
	api.DrainTaint:                                   true,
	corev1.TaintNodeNotReady:                         true,
	corev1.TaintNodeUnreachable:                      true,
	corev1.TaintNodeUnschedulable:                    true,
	corev1.TaintNodeMemoryPressure:                   true,
	corev1.TaintNodeDiskPressure:                     true,
	corev1.TaintNodePIDPressure:                      true,
	corev1.TaintNodeNetworkUnavailable:               true,
	corev1.TaintNodeOutOfService:                     true,
	"node.cloudprovider.kubernetes.io/uninitialized": true,
	"node.cloudprovider.kubernetes.io/shutdown":      true,
	"ToBeDeletedByClusterAutoscaler":                 true,
	"DeletionCandidateOfClusterAutoscaler":           true,
	"karpenter.sh/disrupted":                         true,
}

func passing(t corev1.Taint) bool {
	return passingTaints[t.Key] || strings.Contains(t.Key, "-taint.cluster-autoscaler.kubernetes.io/")
}

// templateOf describes a pool's next node: its newest Ready one, else what the
// provider says, under the Pool's own overrides.
func (p *planner) templateOf(pl *pool) *snapshot.Node {
	facts := pl.group.Reading.Facts
	t := &snapshot.Node{
		Labels: map[string]string{}, Taints: taintsOf(facts.Template.Taints), Allocatable: snapshot.ResourcesOf(facts.Template.Allocatable),
		Ready: true, Unschedulable: facts.Unschedulable,
	}
	maps.Copy(t.Labels, pl.Spec.Provider.NodeLabels())
	maps.Copy(t.Labels, facts.Template.Labels)
	var sample *snapshot.Node
	for _, n := range pl.Nodes {
		if n.Ready && (sample == nil || n.Created.After(sample.Created)) {
			sample = n
		}
	}
	if sample != nil {
		maps.Copy(t.Labels, sample.Labels)
		t.Taints, t.Allocatable = slices.DeleteFunc(slices.Clone(sample.Taints), passing), sample.Allocatable
	}
	spec := pl.Spec.Template
	maps.Copy(t.Labels, spec.Labels)
	t.Taints = append(t.Taints, taintsOf(spec.Taints)...)
	t.Allocatable = t.Allocatable.With(spec.Allocatable)
	if t.Allocatable.CPU == 0 || t.Allocatable.Memory == 0 {
		return nil
	}
	if t.Allocatable.Pods == 0 {
		t.Allocatable.Pods = snapshot.DefaultPodSlots
	}
	return t
}

func taintsOf(taints []api.Taint) []corev1.Taint {
	var out []corev1.Taint
	for _, t := range taints {
		out = append(out, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	return out
}

// present returns a node as the scratch cluster should see it. One that is new
// and not Ready yet is seen as it is going to be.
func (p *planner) present(n *node) (as *snapshot.Node, starting bool) {
	until := n.Created.Add(p.Timing.ProvisionTimeout)
	if n.Ready || n.pool == nil || !p.Now.Before(until) {
		return unmarked(n.Node), false
	}
	p.wake(until)
	grown := *n.Node
	grown.Taints = slices.DeleteFunc(slices.Clone(n.Taints), passing)
	return &grown, true
}

// unmarked hides our own taint: a node that has it either leaves the scratch
// cluster or is about to get it lifted.
func unmarked(n *snapshot.Node) *snapshot.Node {
	if !n.Marked {
		return n
	}
	plain := *n
	plain.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool { return t.Key == api.DrainTaint })
	return &plain
}

// withDaemons returns a template with the DaemonSet pods that would land on it.
func (p *planner) withDaemons(t *snapshot.Node) *snapshot.Node {
	if t == nil {
		return nil
	}
	var pods []*snapshot.Pod
	for _, ds := range p.Survey.DaemonSets {
		pod, err := p.Survey.Admit(&snapshot.Interner{}, snapshot.Owner{Kind: "DaemonSet", Name: ds.Name}, ds.Namespace, ds.Template)
		if err == nil && p.sim.Probe(pod).Suits(t) {
			pods = append(pods, pod)
		}
	}
	return t.WithPods(pods)
}

// addNode puts one more node of a pool into the scratch cluster.
func (p *planner) addNode(pl *pool) *fit.Node {
	pl.added++
	n := *pl.template
	n.Name = pl.Name + "/new-" + strconv.Itoa(pl.added) // no real node has a slash in its name
	n.Labels = maps.Clone(n.Labels)
	n.Labels[corev1.LabelHostname] = n.Name
	return p.sim.Add(&n)
}
