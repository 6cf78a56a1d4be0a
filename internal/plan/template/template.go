// Package template works out what a pool's next node looks like.
//
// Live nodes count over what the pool last had, and that over the provider's word. spec.template counts
// over them all. What happens to a node later in its life teaches nothing, and where a new one falls
// short of all that, it is believed only for a while: see shortfall.go.
package template

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// maxSamples is how many of a pool's newest nodes its template is drawn from.
const maxSamples = 8

// Input is what a template is drawn from.
type Input struct {
	Pool *pool.Pool
	// Record is the Pool's in the Ledger.
	Record *api.Group
	Now    time.Time
	// StartsBy is when a node will have had time to start.
	StartsBy func(*snapshot.Node) time.Time
	// Wanted reports whether a waiting pod requires a label.
	Wanted func(label string) bool
	// Claims returns the resource claims that hold devices, by node.
	Claims func() map[string][]*snapshot.Claim
	// Timeless says that nothing is known of the past, so that what the nodes have in common is believed.
	Timeless bool
}

// Template is what is known of a pool's next node.
type Template struct {
	// Node has no DaemonSet pods yet. It is nil if nothing describes the node.
	Node *snapshot.Node
	// Surprise is set in the one plan that finds a new node short of what was expected.
	Surprise *Surprise
	// InDoubt says that Node leaves out some of the last node's shortfall.
	InDoubt bool
	// Accelerated says that the node is meant to have accelerators, even if the last had none.
	Accelerated bool

	known *knowledge
	use   deviceUse
	// sample is the live node that is most like it, if there is one.
	sample *snapshot.Node
	// settled says that the sample has had time to get its DaemonSet pods.
	settled bool
}

// Of describes the next node of a Pool.
func Of(in Input) Template {
	k := recall(in.Pool, in.Record, in.Now)
	t := Template{known: k, use: deviceUseOf(in)}
	mature, fresh := samples(in)
	mature, fresh = t.use.asDelivered(mature), t.use.asDelivered(fresh)
	k.expire(len(mature)+len(fresh) == 0, in.Now)
	if len(mature) > 0 {
		t.sample, t.settled = mature[0], true
	}
	mature = k.current(mature)
	switch {
	case len(mature) == 0:
	case in.Timeless:
		k.takeAtFaceValue(mature)
	default:
		t.Surprise = k.learnAndJudge(mature, in.Wanted, t.use.withheld(mature[0]).why)
	}
	if len(fresh) > 0 {
		t.sample = cmp.Or(t.sample, fresh[0])
	}
	fresh = k.current(fresh)
	if len(fresh) > 0 {
		k.learnFresh(fresh)
		if fresh[0].Created.After(k.newest) && StillStarting(fresh[0]) == "" {
			k.shortfall = shownBy(k.shortfall, fresh[0])
			k.confirmTaints(slices.Concat(fresh, mature))
		}
	}

	expected := k.expected()
	expected.Unschedulable = in.Record.Reading.Unschedulable
	k.learnDevices(slices.Concat(fresh, mature), &expected.Allocatable)
	k.learnDeviceTaints(slices.Concat(fresh, mature), t.use)
	t.Accelerated = cost.HasAccelerators(&expected.Allocatable)
	node := lessened(expected, k.witnessed(mature, slices.Concat(fresh, mature), expected))
	t.InDoubt = !covers(node, k.shortfall)
	if node.Allocatable.CPU > 0 && node.Allocatable.Memory > 0 {
		t.Node = node
		t.Node.Devices = k.nextDevices(&node.Allocatable)
	}
	return t
}

// Learned returns what the Ledger is to remember. That leaves out devices whose description takes more than so many bytes.
func (t *Template) Learned(deviceBytes int) *api.LearnedTemplate { return t.known.record(deviceBytes) }

// HasShortfall reports whether the pool's last node fell short in any way.
func (t *Template) HasShortfall() bool { return !isEmpty(t.known.shortfall) }

// Believe makes the last node's shortfall part of the template.
func (t *Template) Believe() {
	if t.Node != nil {
		t.Node = lessened(t.Node, t.known.shortfall)
		t.Node.Devices = t.known.nextDevices(&t.Node.Allocatable)
	}
	t.InDoubt = false
}

// samples returns the newest nodes that are worth learning from, newest first. One that has never finished starting stays fresh.
func samples(in Input) (mature, fresh []*snapshot.Node) {
	for _, n := range in.Pool.Nodes {
		startsBy := in.StartsBy(n)
		isFresh := in.Now.Before(startsBy)
		switch {
		case n.Allocatable.CPU == 0 || !n.Ready && isFresh || in.Record.IsNonMember(n.Name) || in.Record.IsOutdated(n.Name):
		case isFresh || NeverStarted(n, startsBy) != "":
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
