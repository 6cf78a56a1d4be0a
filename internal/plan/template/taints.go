package template

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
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

// NotReady is the taint of a node that is not Ready.
var NotReady = corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}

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

// IsStateTaint reports whether a taint tells of a passing state of one node.
func IsStateTaint(t corev1.Taint) bool {
	state, _ := stateOf(t)
	return state
}

// HasTaint reports whether a list has a taint of that key and effect.
func HasTaint(taints []corev1.Taint, t corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&t) })
}

// union returns the taints of a, and those of b that a has no value for.
func union(a, b []corev1.Taint) []corev1.Taint {
	a = slices.Clone(a)
	for _, t := range b {
		if !HasTaint(a, t) {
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

func storedTaints(taints []corev1.Taint) []api.Taint {
	var out []api.Taint
	for _, t := range taints {
		out = append(out, api.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	return out
}
