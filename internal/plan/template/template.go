// Package template works out what a pool's next node looks like.
//
// Live nodes count over what the pool last had, and that over the provider's word.
// spec.template counts over them all, until a node that was added under it proves it wrong.
package template

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// maxSamples is how many of a pool's newest nodes its template is drawn from.
const maxSamples = 8

// Template is what is known of a pool's next node.
type Template struct {
	// Node has no DaemonSet pods yet. It is nil if nothing describes the node.
	Node *snapshot.Node
	// Learned is what the Ledger is to remember, for when the pool is empty.
	Learned *api.LearnedTemplate
	// sample is the live node that is most like it, if there is one.
	sample *snapshot.Node
}

// Of describes the next node of a Pool, whose record in the Ledger is g.
// isFresh reports whether a node is young enough to be still starting.
func Of(p *pool.Pool, g *api.Group, now time.Time, isFresh func(*snapshot.Node) bool) Template {
	var t Template
	known := recall(p, g, now)
	mature, fresh := samples(p, g, isFresh)
	if len(mature) > 0 {
		t.sample = mature[0]
		known.learn(mature, true)
	}
	// A fresh node may yet lose a taint or gain a label or a device, so it shows only its size.
	if len(fresh) > 0 {
		t.sample = cmp.Or(t.sample, fresh[0])
		known.learn(fresh, false)
	}
	t.Learned = known.record()
	t.Node = known.under(p.StatedTemplate(), g.Reading.Unschedulable)
	return t
}

// samples returns the newest nodes that are worth learning from, newest first.
func samples(p *pool.Pool, g *api.Group, isFresh func(*snapshot.Node) bool) (mature, fresh []*snapshot.Node) {
	for _, n := range p.Nodes {
		switch {
		case n.Allocatable.CPU == 0 || !n.Ready && isFresh(n) || g.IsNonMember(n.Name) || g.IsOutdated(n.Name):
		case isFresh(n):
			fresh = keepNewest(fresh, n)
		default:
			mature = keepNewest(mature, n)
		}
	}
	if slices.ContainsFunc(mature, func(n *snapshot.Node) bool { return n.Ready }) {
		mature = slices.DeleteFunc(mature, func(n *snapshot.Node) bool { return !n.Ready })
	}
	return mature, fresh
}

func keepNewest(nodes []*snapshot.Node, n *snapshot.Node) []*snapshot.Node {
	at := len(nodes)
	for at > 0 && n.Created.After(nodes[at-1].Created) {
		at--
	}
	if at == maxSamples {
		return nodes
	}
	return slices.Insert(nodes[:min(len(nodes), maxSamples-1)], at, n)
}
