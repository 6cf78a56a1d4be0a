package inspect

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Progress is how far the replacement of some nodes has come.
type Progress struct {
	At time.Time
	// Recorded is false until the first pass has written the Ledger.
	Recorded bool
	Nodes    []NodeProgress
	// Adding are the scale-ups that are planned for replacements, and not yet requested.
	Adding []events.Resize
}

// NodeProgress is one of those nodes. Its State is Kept, Removable, Leaving or Gone.
type NodeProgress struct {
	Name  string
	State State
	// Why is what it waits for, unless it is gone.
	Why events.Reason
	// Requested says that it has the annotation.
	Requested bool
}

// Progress follows these nodes. live are the Nodes that the cluster has now.
func (v View) Progress(nodes []*snapshot.Node, live []*corev1.Node) Progress {
	present := map[types.UID]*corev1.Node{}
	for _, n := range live {
		present[n.UID] = n
	}
	p := Progress{At: v.Plan.At, Recorded: v.recorded()}
	for _, n := range nodes {
		entry := NodeProgress{Name: n.Name, State: Gone}
		if node := present[n.UID]; node != nil {
			entry.State, entry.Why = v.standing(n.Name)
			entry.Requested = api.Permits(node.Annotations, api.ReplaceAnnotation)
		}
		p.Nodes = append(p.Nodes, entry)
	}
	for _, resize := range v.Plan.Resizes {
		if !resize.DryRun && slices.ContainsFunc(resize.Reasons, func(r events.Reason) bool { return r.Code == events.CodeReplacement }) {
			p.Adding = append(p.Adding, resize)
		}
	}
	return p
}

func (v View) standing(node string) (State, events.Reason) {
	if d := drainOf(v.Plan.Draining, node); d != nil {
		return Leaving, d.Reasons[len(d.Reasons)-1]
	}
	if d := drainOf(v.Plan.Drains, node); d != nil && d.DryRun {
		return Kept, events.Reason{Code: events.CodeObserveMode, Message: "it would be drained, but for the mode of pool " + d.Pool}
	} else if d != nil {
		return Removable, events.Reason{Code: d.Reasons[0].Code, Message: "the next pass begins its drain"}
	}
	if kept := find(v.Plan.Kept, func(k events.Kept) bool { return k.Node == node }); kept != nil {
		return Kept, v.orObserveMode(kept.Reasons[0])
	}
	return Kept, events.Reason{Code: events.CodeAwaitingReplacement, Message: "it waits for its turn"}
}

// orObserveMode does not let a node seem to wait for a successor that only a dry run adds.
func (v View) orObserveMode(why events.Reason) events.Reason {
	own := find(v.Plan.Pools, func(p events.Pool) bool { return reason.Pool(p.Name) == why.Object })
	if why.Code != events.CodeAwaitingReplacement || own == nil || own.Mode != string(api.ModeObserve) {
		return why
	}
	return events.Reason{Code: events.CodeObserveMode, Message: "it would get a successor, but for the mode of pool " + own.Name}
}

// Left counts the nodes that are not gone.
func (p Progress) Left() int {
	return len(slices.DeleteFunc(slices.Clone(p.Nodes), func(n NodeProgress) bool { return n.State == Gone }))
}

// Withdrawn names a node that stays and has lost its annotation, or is empty.
func (p Progress) Withdrawn() string {
	if n := find(p.Nodes, func(n NodeProgress) bool { return n.State == Kept && !n.Requested }); n != nil {
		return n.Name
	}
	return ""
}
