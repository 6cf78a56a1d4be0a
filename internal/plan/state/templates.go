package state

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/template"
	"sluice.dev/sluice/internal/snapshot"
)

// setCosts puts pools without a price on the scale of those that have one,
// so that the currency does not decide between them.
func setCosts(pools []*Pool) {
	var prices, sizes float64
	for _, p := range pools {
		if p.Template != nil && p.Price > 0 {
			prices += p.Price
			sizes += cost.Size(&p.Template.Allocatable)
		}
	}
	scale := 1.0
	if prices > 0 {
		scale = prices / sizes
	}
	for _, p := range pools {
		p.Cost = max(0, p.Price)
		if !p.Priced() && p.Template != nil {
			p.Cost = scale * cost.Size(&p.Template.Allocatable)
		}
		p.Rank = p.Cost
		alike := func(other *Pool) bool { return other.Rank > 0 && cost.Compare(other.Rank, p.Cost) == 0 }
		if i := slices.IndexFunc(pools, alike); i >= 0 {
			p.Rank = pools[i].Rank
		}
	}
}

// labelWanted reports whether a pod that waits for a node requires a label.
func (v *View) labelWanted(label string) bool {
	return slices.ContainsFunc(v.Survey.Unbound, func(pod *snapshot.Pod) bool { return pod.Shape.Requires(label) })
}

// maxDeviceBytes is the most that the Ledger remembers of all pools' devices.
const maxDeviceBytes = 128 << 10

// completeTemplates adds what depends on the rest of the cluster.
func (c *Cluster) completeTemplates() {
	daemons := template.DaemonsOf(c.Survey.Snapshot, &c.Interner)
	deviceBytes := maxDeviceBytes
	for _, p := range c.Pools {
		p.learned.AddDaemons(daemons, c.Fit)
		p.Template = p.learned.Node
		learned := p.learned.Learned(deviceBytes)
		deviceBytes -= len(learned.Devices)
		c.Draft.RememberTemplate(p.Record, learned)
	}
	reserveAccelerators(c.Pools)
}

// reserveAccelerators reserves no pool in a cluster that has nothing else to grow.
func reserveAccelerators(pools []*Pool) {
	var ordinary []*snapshot.Node
	var accelerated []*Pool
	for _, p := range pools {
		next := p.nextNode()
		switch {
		case p.learned.Accelerated && p.Template != nil:
			accelerated = append(accelerated, p)
		case !p.Spec.Retire || len(p.Nodes) > 0:
			ordinary = append(ordinary, next)
		}
	}
	for _, p := range accelerated {
		if len(ordinary) > 0 && !p.Spec.GrowForAnyPod {
			p.reservation = &template.Reservation{Node: p.Template, Ordinary: ordinary}
		}
	}
}

// Reserved reports whether the pool grows only for the pods that ask for its accelerators.
func (p *Pool) Reserved() bool { return p.reservation != nil }

// GrowsFor reports whether such a pod is a reason to add a node to the pool, if it fits there.
func (p *Pool) GrowsFor(s *snapshot.Shape) bool {
	return p.reservation == nil || p.reservation.Admits(s)
}

// FreeOnNewNode is what its next node has for pods, its DaemonSets' aside. The pool must have a Template.
func (p *Pool) FreeOnNewNode() *snapshot.Resources {
	return new(p.Template.Allocatable.Plus(&p.Template.Requested, -1))
}

// nextNode is Template, or as much of it as is known.
func (p *Pool) nextNode() *snapshot.Node {
	if p.Template != nil {
		return p.Template
	}
	return &snapshot.Node{Labels: labels.Merge(p.Spec.Provider.NodeLabels(), p.StatedTemplate().Labels)}
}

// AddHypothetical puts one more node of a pool into Fit. That alone asks for no machine.
func (c *Cluster) AddHypothetical(p *Pool) *fit.Node { return c.Fit.Add(p.newNode()) }

// AddSpecimen is a quicker AddHypothetical, for a try that is taken back before the next.
func (c *Cluster) AddSpecimen(p *Pool) *fit.Node {
	if p.specimen == nil {
		p.specimen = p.newNode()
	}
	return c.Fit.Add(p.specimen)
}

func (p *Pool) newNode() *snapshot.Node {
	p.newNodes++
	n := *p.Template
	n.Name = p.Name + "/new-" + strconv.Itoa(p.newNodes) // no real node has a slash in its name
	n.Labels = template.LabelsFor(p.Template, n.Name)
	return &n
}

// Hypothetical reports whether a node of Fit has no Node.
func Hypothetical(n *fit.Node) bool { return strings.Contains(n.Name, "/") }

// PoolOfNode returns the pool of a real or hypothetical node, or nil.
func (v *View) PoolOfNode(n *fit.Node) *Pool {
	if name, _, hypothetical := strings.Cut(n.Name, "/"); hypothetical {
		return v.Pool(name)
	}
	return v.Node(n.Name).Pool
}
