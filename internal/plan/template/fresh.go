package template

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// Forecast is a fresh node as it is going to be.
type Forecast struct {
	Node *snapshot.Node
	// Starting says that it takes no pods yet, or lacks its devices.
	Starting bool
	// Unlabelled says that it lacks some label of its pool's nodes.
	Unlabelled bool
}

// Foresee returns a fresh node of a Pool without the taints that the pool's nodes do not keep,
// and with their labels and devices. Nobody has to declare those.
func (t Template) Foresee(p *pool.Pool, n *snapshot.Node) Forecast {
	model := t.Node
	if model == nil {
		model = &snapshot.Node{Taints: taintsOf(p.Spec.Template.Taints)}
	}
	later := *n
	later.Planned = true
	later.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(taint corev1.Taint) bool {
		state, startup := stateOf(taint)
		return startup || !state && taint.Effect != corev1.TaintEffectPreferNoSchedule && !HasTaint(model.Taints, taint)
	})
	later.Allocatable = withDevices(n.Allocatable, &model.Allocatable)
	released := t.use.released(n, model)
	later.Devices = withLackingDrivers(cmp.Or(released, n.Devices), model.Devices)
	if n.Allocatable.CPU == 0 {
		later.Allocatable = model.Allocatable
	}
	unlabelled := lacksKey(n.Labels, model.Labels)
	if unlabelled {
		later.Labels = LabelsFor(model, n.Name)
		maps.Copy(later.Labels, n.Labels)
	}
	lacksDevices := released != nil || len(later.Allocatable.Extended) > len(n.Allocatable.Extended)
	starting := !n.Ready || len(later.Taints) < len(n.Taints) || lacksDevices
	return Forecast{Node: &later, Starting: starting, Unlabelled: unlabelled}
}

func lacksKey(labels, wanted map[string]string) bool {
	for key := range wanted {
		if _, ok := labels[key]; !ok {
			return true
		}
	}
	return false
}

// StillStarting says what a node shows of a start that is not over, or is empty. It goes only by what is true of every pool.
func StillStarting(n *snapshot.Node) string {
	var signs []string
	if !n.Ready && !n.RanPodBefore(NotReady) {
		signs = append(signs, "it is not Ready")
	}
	for _, t := range n.Taints {
		ofReadiness := t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
		if _, startup := stateOf(t); startup && !ofReadiness && !n.RanPodBefore(t) {
			signs = append(signs, "it keeps the taint "+t.Key)
		}
	}
	return strings.Join(slices.Compact(signs), ", and ")
}

// NeverStarted is StillStarting for a node whose time is over. One that went down later may well have been usable.
func NeverStarted(n *snapshot.Node, startsBy time.Time) string {
	if !n.Ready && n.ReadySince.After(startsBy) {
		return ""
	}
	return StillStarting(n)
}
