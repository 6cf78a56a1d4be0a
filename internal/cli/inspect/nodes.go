package inspect

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/snapshot"
)

// Nodes is a list of nodes, by name.
type Nodes struct {
	At time.Time `json:"at"`
	// Currency is that of the prices, if it is known.
	Currency string `json:"currency,omitempty"`
	Items    []Node `json:"items"`
}

// Node is what a node is, how full it is, and why it is there.
type Node struct {
	Name string `json:"name"`
	// Pool is empty unless exactly one selects it.
	Pool         string    `json:"pool,omitempty"`
	Flavor       string    `json:"flavor,omitempty"`
	Zone         string    `json:"zone,omitempty"`
	Created      time.Time `json:"created,omitzero"`
	Ready        bool      `json:"ready"`
	Requested    Use       `json:"requestedPercent"`
	Pods         int       `json:"pods"`
	PricePerHour *float64  `json:"pricePerHour,omitempty"`
	State        State     `json:"state"`
	// Pinned says that "sluice status" counts it so. Reasons then holds every blocker.
	Pinned  bool            `json:"pinned"`
	Reasons []events.Reason `json:"reasons"`
}

// Use is the percentage of a node that pods request.
type Use struct {
	CPU    int `json:"cpu"`
	Memory int `json:"memory"`
	// GPU is that of the kind of accelerator that is most in use. It is nil on a node without any.
	GPU *int `json:"gpu,omitempty"`
}

// Nodes lists those that a selector picks.
func (v View) Nodes(selector labels.Selector) Nodes {
	list := Nodes{At: v.Plan.At, Currency: v.Plan.Currency, Items: []Node{}}
	prices := map[string]*float64{}
	for _, p := range v.Plan.Pools {
		prices[p.Name] = p.PricePerHour
	}
	wasteful := len(v.Wasteful()) > 0
	for i, n := range v.Scene.Survey.Nodes {
		if !selector.Matches(labels.Set(n.Labels)) {
			continue
		}
		e, kept := v.node(n.Name), v.pinned(n.Name)
		node := Node{
			Name: n.Name, Flavor: cmp.Or(n.Labels[corev1.LabelInstanceTypeStable], n.Labels[corev1.LabelInstanceType]),
			Zone: n.Labels[corev1.LabelTopologyZone], Created: n.Created.UTC(), Ready: n.Ready, Requested: useOf(n), Pods: len(n.Pods),
			State: e.State, Pinned: wasteful && kept != nil && !kept.OnlyWaits(), Reasons: e.Reasons,
		}
		if pools := v.Scene.Survey.SelectedBy[i]; len(pools) == 1 {
			node.Pool, node.PricePerHour = pools[0].Name, prices[pools[0].Name]
		}
		list.Items = append(list.Items, node)
	}
	return list
}

func useOf(n *snapshot.Node) Use {
	use := Use{CPU: percent(n.Requested.CPU, n.Allocatable.CPU), Memory: percent(n.Requested.Memory, n.Allocatable.Memory)}
	for _, e := range n.Allocatable.Extended {
		if !cost.IsAccelerator(e.Name) {
			continue
		}
		if used := percent(n.Requested.Get(e.Name), e.Amount); use.GPU == nil || used > *use.GPU {
			use.GPU = &used
		}
	}
	return use
}

// percent takes a limit of nothing to be used up.
func percent[N int | int64 | float64](used, of N) int {
	if of <= 0 {
		return 100
	}
	return display.Percent(float64(used) / float64(of))
}

// Since returns the nodes that are new or have changed, and those that have left the list, as Gone.
func (next Nodes) Since(last Nodes) Nodes {
	nameOf := func(n Node) string { return n.Name }
	changes := Nodes{At: next.At, Currency: next.Currency}
	for _, n := range next.Items {
		if was := named(last.Items, n.Name, nameOf); was == nil || !was.alike(n) {
			changes.Items = append(changes.Items, n)
		}
	}
	for _, n := range last.Items {
		if named(next.Items, n.Name, nameOf) == nil {
			n.State, n.Pinned, n.Reasons = Gone, false, []events.Reason{}
			changes.Items = append(changes.Items, n)
		}
	}
	return changes
}

// alike leaves out the messages, which hold times that move.
func (n Node) alike(other Node) bool {
	same := slices.EqualFunc(n.Reasons, other.Reasons, func(a, b events.Reason) bool { return a.Code == b.Code && a.Object == b.Object })
	n.Reasons, other.Reasons = nil, nil
	return same && reflect.DeepEqual(n, other)
}
