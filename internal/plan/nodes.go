package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// node is a real node during planning.
type node struct {
	*snapshot.Node
	sim *fit.Node
	// pool is nil unless exactly one Pool selects the node.
	pool   *pool
	claims []*Pool
	groups []*poolGroup
	// record is the group that has listed it as a victim.
	record *api.Group
	// unneededSince is when its timer started, or zero.
	unneededSince time.Time

	// refuge says that it is in service, and may take pods.
	starting, refuge bool
	// leaving says that it is a victim, and judged that it has its place in the plan.
	leaving, judged bool
	// vacated says that the plan counts on its going, and due that its delay is over.
	// homeless says that room for its pods has yet to be bought.
	vacated, due, homeless bool
	// shunned says that the pods which a swap is evicting now should go elsewhere.
	shunned bool
}

// victim returns the node's entry in the Ledger, or nil.
func (n *node) victim() *api.NodeRemoval {
	if n.record == nil {
		return nil
	}
	return n.record.Removal(n.Name)
}

// down reports whether the node should be serving and is not.
func (n *node) down() bool { return !n.Ready && !n.starting }

// ordered reports whether an operator has asked for the node to go, by itself or with its pool.
func (n *node) ordered() bool { return n.RemoveRequested || n.pool != nil && n.pool.Spec.Retire }

func (p *planner) node(name string) *node {
	i, ok := slices.BinarySearchFunc(p.nodes, name, func(n *node, name string) int { return strings.Compare(n.Name, name) })
	if !ok {
		return nil
	}
	return p.nodes[i]
}

// nodeOf returns a victim's node, or nil if it has none.
func (p *planner) nodeOf(v *api.NodeRemoval) *node {
	if n := p.node(v.Node); n != nil && n.UID == v.UID {
		return n
	}
	return nil
}

// prepareNodes builds the templates, and the scratch cluster from the real nodes.
func (p *planner) prepareNodes() {
	byPool := make(map[*Pool]*pool, len(p.pools))
	for _, pl := range p.pools {
		byPool[pl.Pool] = pl
		pl.template = p.templateOf(pl)
	}
	p.price()

	block := make([]node, len(p.Survey.Nodes))
	presented := make([]*snapshot.Node, len(block))
	p.nodes = make([]*node, len(block))
	for i, actual := range p.Survey.Nodes {
		n := &block[i]
		n.Node, n.claims = actual, p.Survey.claims[i]
		if len(n.claims) == 1 {
			n.pool = byPool[n.claims[0]]
		}
		presented[i], n.starting = p.present(n)
		if n.pool != nil && !n.usable() {
			n.pool.unusable = append(n.pool.unusable, n)
		}
		p.nodes[i] = n
	}
	p.sim = fit.New(p.Survey.Snapshot, presented)
	for i, n := range p.nodes {
		n.sim = p.sim.Nodes()[i]
	}
	daemons := p.daemons()
	for _, pl := range p.pools {
		pl.template = p.withDaemons(pl, daemons)
	}
	p.reserveAccelerators()
	p.readRecords()
}

// readRecords tells each node what the Ledger has on it.
func (p *planner) readRecords() {
	for i := range p.out.Ledger.Groups {
		g := &p.out.Ledger.Groups[i]
		for _, v := range g.Removals {
			if n := p.nodeOf(&v); n != nil {
				n.record, p.anyVictims = g, true
			}
		}
		for _, timer := range g.Unneeded {
			for _, name := range timer.Nodes {
				// A timer older than the node belongs to an earlier one of that name.
				if n := p.node(name); n != nil && !timer.Since.Time.Before(n.Created) {
					n.unneededSince = timer.Since.Time
				}
			}
		}
	}
}

// listRooms lists the nodes that can take pods, with one for each that is ordered
// and has not registered. Those most likely to stay come first, so that a pod
// which could go anywhere does not keep an idle node.
func (p *planner) listRooms() {
	var tiers [3][]*fit.Node
	var unneeded []*node
	for _, n := range p.nodes {
		switch {
		case n.leaving || n.Deleting || p.closing(n.pool):
		case n.starting:
			p.arriving = append(p.arriving, room{n.sim, n.pool})
		case !n.Ready:
		case n.RemoveRequested || p.underWay() != nil && slices.Contains(p.underWay().Nodes, n.Name):
			n.refuge, tiers[2] = true, append(tiers[2], n.sim)
		case !n.unneededSince.IsZero():
			n.refuge, unneeded = true, append(unneeded, n)
		case n.Workloads == 0:
			n.refuge, tiers[1] = true, append(tiers[1], n.sim)
		default:
			n.refuge, tiers[0] = true, append(tiers[0], n.sim)
		}
	}
	slices.SortStableFunc(unneeded, func(a, b *node) int {
		return cmp.Or(b.unneededSince.Compare(a.unneededSince), cmp.Compare(b.Workloads, a.Workloads))
	})
	for _, n := range unneeded {
		tiers[1] = append(tiers[1], n.sim)
	}
	p.refuges = slices.Concat(tiers[:]...)

	for _, pl := range p.pools {
		pl.countUnregistered()
		for coming := pl.unregistered; coming > 0 && pl.template != nil && !p.closing(pl); coming-- {
			p.arriving = append(p.arriving, room{p.addNode(pl), pl})
		}
	}
}

// podsIn returns the pods of the wanted namespaces.
func (p *planner) podsIn(wanted func(namespace string) bool) map[string][]*snapshot.Pod {
	byNamespace := map[string][]*snapshot.Pod{}
	collect := func(pods []*snapshot.Pod) {
		for _, pod := range pods {
			if wanted(pod.Namespace) {
				byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], pod)
			}
		}
	}
	collect(p.Survey.Unbound)
	collect(p.Survey.OnUnknownNodes)
	for _, n := range p.Survey.Nodes {
		collect(n.Pods)
	}
	return byNamespace
}
