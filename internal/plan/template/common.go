package template

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/snapshot"
)

// perNode is the value of a label that each node has its own value of.
const perNode = "<node>"

// inCommon returns a node that is like some others, which are newest first. A label or taint that
// only some have was put there by hand. Where their values differ, the next is taken to be like the last.
func inCommon(nodes []*snapshot.Node) *snapshot.Node {
	newest := nodes[0]
	common := &snapshot.Node{Labels: maps.Clone(newest.Labels), Taints: lastingTaints(newest), Allocatable: newest.Allocatable}
	delete(common.Labels, corev1.LabelHostname)
	if newest.OwnTaints.Excluded {
		delete(common.Labels, corev1.LabelNodeExcludeBalancers)
	}
	for key, value := range common.Labels {
		values := valuesOf(nodes, key)
		ownName := strings.Contains(value, newest.Name) && (len(values) == len(nodes) && len(nodes) > 1 || value == newest.Name)
		switch {
		case values == nil:
			delete(common.Labels, key)
		case ownName || len(values) == maxSamples:
			common.Labels[key] = perNode
		}
	}
	for _, n := range nodes[1:] {
		lasting := lastingTaints(n)
		common.Taints = slices.DeleteFunc(common.Taints, func(t corev1.Taint) bool { return !HasTaint(lasting, t) })
		common.Allocatable = withAccelerators(withDevices(common.Allocatable, &n.Allocatable), &n.Allocatable)
	}
	// One odd node does not make the pool's nodes small.
	if len(nodes) > 1 && len(shortAmounts(&nodes[1].Allocatable, &common.Allocatable)) > 0 {
		common.Allocatable = common.Allocatable.AtLeast(&nodes[1].Allocatable)
	}
	return common
}

// valuesOf returns the different values that nodes have for a label, or nil if one lacks it.
func valuesOf(nodes []*snapshot.Node, key string) (values []string) {
	for _, n := range nodes {
		value, labelled := n.Labels[key]
		if !labelled {
			return nil
		}
		if !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// lastingTaints leaves out those that tell of a state, and those that came after one of the node's pods.
func lastingTaints(n *snapshot.Node) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool {
		return IsStateTaint(t) || t.Effect != corev1.TaintEffectPreferNoSchedule && n.RanPodBefore(t)
	})
}

// LabelsFor returns a template's labels as a new node of that name would have them.
func LabelsFor(template *snapshot.Node, name string) map[string]string {
	labels := make(map[string]string, len(template.Labels)+1)
	for key, value := range template.Labels {
		if value == perNode {
			value = name
		}
		labels[key] = value
	}
	labels[corev1.LabelHostname] = name
	return labels
}

// withDevices returns r with the extended resources that it lacks and other has.
func withDevices(r snapshot.Resources, other *snapshot.Resources) snapshot.Resources {
	for _, e := range other.Extended {
		if r.Get(e.Name) == 0 {
			r = r.Plus(&snapshot.Resources{Extended: []snapshot.Extended{e}}, 1)
		}
	}
	return r
}

// withAccelerators returns r with at least as many accelerators as other has. They fail, and never appear by mistake.
func withAccelerators(r snapshot.Resources, other *snapshot.Resources) snapshot.Resources {
	for _, e := range other.Extended {
		if lacking := e.Amount - r.Get(e.Name); lacking > 0 && cost.IsAccelerator(e.Name) {
			r = r.Plus(&snapshot.Resources{Extended: []snapshot.Extended{{Name: e.Name, Amount: lacking}}}, 1)
		}
	}
	return r
}
