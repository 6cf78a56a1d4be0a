package plan

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// stateTaints say what state a node is in, not what kind of node it is. The
// value is true for those that a node may carry while it starts.
var stateTaints = map[string]bool{
	corev1.TaintNodeNotReady:                         true,
	corev1.TaintNodeUnreachable:                      true,
	corev1.TaintNodeNetworkUnavailable:               true,
	"node.cloudprovider.kubernetes.io/uninitialized": true,
	"node.cluster.x-k8s.io/uninitialized":            true,
	"node.cilium.io/agent-not-ready":                 true,

	api.RetireTaint:                             false,
	api.UnneededTaint:                           false,
	api.DrainTaint:                              false,
	api.CondemnedTaint:                          false,
	corev1.TaintNodeUnschedulable:               false,
	corev1.TaintNodeMemoryPressure:              false,
	corev1.TaintNodeDiskPressure:                false,
	corev1.TaintNodePIDPressure:                 false,
	corev1.TaintNodeOutOfService:                false,
	"node.cloudprovider.kubernetes.io/shutdown": false,
	"node.cluster.x-k8s.io/outdated-revision":   false,
	"ToBeDeletedByClusterAutoscaler":            false,
	"DeletionCandidateOfClusterAutoscaler":      false,
	"karpenter.sh/disrupted":                    false,
}

// stateOf reports whether a taint tells of a state, and if so whether of starting.
func stateOf(t corev1.Taint) (state, startup bool) {
	switch prefix, _, _ := strings.Cut(t.Key, ".cluster-autoscaler.kubernetes.io/"); prefix {
	case t.Key:
	case "startup-taint", "ignore-taint":
		return true, true
	case "status-taint":
		return true, false
	}
	startup, state = stateTaints[t.Key]
	return state, startup
}

func passing(t corev1.Taint) bool {
	state, _ := stateOf(t)
	return state
}

func hasTaint(taints []corev1.Taint, t corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&t) })
}

// union returns the taints of a, and those of b that a has no value for.
func union(a, b []corev1.Taint) []corev1.Taint {
	a = slices.Clone(a)
	for _, t := range b {
		if !hasTaint(a, t) {
			a = append(a, t)
		}
	}
	return a
}

func taintsOf(taints []api.Taint) []corev1.Taint {
	var out []corev1.Taint
	for _, t := range taints {
		out = append(out, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	return out
}

// isFresh reports whether a node is young enough to be still starting.
func (p *planner) isFresh(n *snapshot.Node) bool { return p.Now.Before(p.startingUntil(n)) }

// startingUntil is how long a node may take to start: longer while the provider is still building it.
func (p *planner) startingUntil(n *snapshot.Node) time.Time {
	return latest(n.Created.Add(p.Timing.ProvisionTimeout), p.slowBuilds[n.Name])
}

// slowBuildsOf returns, by the name of its Node, how long each machine that is being built is waited for.
func slowBuildsOf(l *api.LedgerSpec) map[string]time.Time {
	until := map[string]time.Time{}
	for i := range l.Groups {
		for _, b := range l.Groups[i].Reading.SlowBuilds {
			until[b.Node] = b.Until.Time
		}
	}
	return until
}

// present returns a node as the scratch cluster should see it. A fresh one is
// seen as it is going to be: Ready, without the taints that its pool's nodes do
// not keep, and with their labels and devices. Nobody has to declare those.
func (p *planner) present(n *node) (as *snapshot.Node, starting bool) {
	fresh := n.pool != nil && p.isFresh(n.Node)
	if !fresh && !n.DrainTainted && !n.OwnTaints.Retiring {
		return n.Node, false
	}
	// A node with a taint of ours either takes no pod in the plan, or has it lifted.
	grown := *n.Node
	grown.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool { return t.Key == api.DrainTaint || t.Key == api.RetireTaint })
	if !fresh {
		return &grown, false
	}
	template := n.pool.template
	if template == nil {
		template = &snapshot.Node{Taints: taintsOf(n.pool.Spec.Template.Taints)}
	}
	taints := len(grown.Taints)
	grown.Taints = slices.DeleteFunc(grown.Taints, func(t corev1.Taint) bool {
		state, startup := stateOf(t)
		return startup || !state && t.Effect != corev1.TaintEffectPreferNoSchedule && !hasTaint(template.Taints, t)
	})
	grown.Allocatable = withDevices(n.Allocatable, &template.Allocatable)
	if n.Allocatable.CPU == 0 {
		grown.Allocatable = template.Allocatable
	}
	starting = !n.Ready || len(grown.Taints) < taints || len(grown.Allocatable.Extended) > len(n.Allocatable.Extended)

	unlabelled := false
	for key := range template.Labels {
		if _, ok := n.Labels[key]; !ok {
			unlabelled = true
		}
	}
	if unlabelled {
		grown.Labels = maps.Clone(template.Labels)
		maps.Copy(grown.Labels, n.Labels)
	}
	if grown.Planned = true; starting || unlabelled {
		p.wake(p.startingUntil(n.Node))
	}
	return &grown, starting
}
