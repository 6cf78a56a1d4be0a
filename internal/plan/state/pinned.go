package state

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Pinned is a node that is used little enough to go, and that a pod, an annotation or a lasting freeze keeps.
type Pinned struct {
	*snapshot.Node
	Pool string
	// Spare says that it could go, together with the other spare ones, if nothing kept them. The rest would take their pods.
	Spare    bool
	Blockers []Blocker
}

// Blocker is one thing that keeps a node.
type Blocker struct {
	*Block
	// Pod is the one that it is about, or nil.
	Pod *snapshot.Pod
}

// Awaits reports whether a blocker of the node is an eviction window that will open: neither a back-off, nor one that cannot be read.
func (p *Pinned) Awaits(b Blocker) bool {
	return b.Code == events.CodeOutsideWindow && b.Object != reason.Node(p.Name) && !b.Until.IsZero()
}

// OnlyWaits reports whether nothing but such windows keeps the node.
func (p *Pinned) OnlyWaits() bool {
	return !slices.ContainsFunc(p.Blockers, func(b Blocker) bool { return !p.Awaits(b) })
}

// Reasons words the blockers. Those with one code and object, such as a PodDisruptionBudget over several pods, are told once,
// and so is each way to waive them.
func (p *Pinned) Reasons() []events.Reason {
	var reasons []events.Reason
	var waivers []string
	for _, b := range p.Blockers {
		told := slices.ContainsFunc(reasons, func(r events.Reason) bool { return r.Code == b.Code && r.Object == b.Object })
		switch {
		case told:
		case slices.Contains(waivers, b.waiver):
			reasons = append(reasons, b.WaivedBy("").Reason())
		default:
			reasons, waivers = append(reasons, b.Reason()), append(waivers, b.waiver)
		}
	}
	return reasons
}
