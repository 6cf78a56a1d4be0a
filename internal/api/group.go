package api

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// At returns t as the Ledger stores it.
func At(t time.Time) metav1.MicroTime {
	return metav1.NewMicroTime(t.Truncate(time.Microsecond).UTC())
}

// Earliest returns the earlier of two times, where zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Group returns the entry with that key, or nil.
func (s *LedgerSpec) Group(key string) *Group {
	if i := slices.IndexFunc(s.Groups, func(g Group) bool { return g.Key == key }); i >= 0 {
		return &s.Groups[i]
	}
	return nil
}

// Known reports whether the provider has ever been read.
func (g *Group) Known() bool { return !g.Reading.At.IsZero() }

// RequestedSize is the size that the provider has or has been asked to grow to.
// Machines that are being removed count toward it until that is confirmed.
func (g *Group) RequestedSize() int {
	if op := g.Operation; op != nil && op.Grows() && !op.Abandoned {
		return op.To
	}
	return g.Size
}

// Leaving counts the machines being removed that are still part of the size.
func (g *Group) Leaving() int {
	n := 0
	for i := range g.Removals {
		if g.Removals[i].Phase != PhaseRemoved {
			n++
		}
	}
	return n
}

// LeavingMachines returns the provider's IDs of the machines that are being removed.
func (g *Group) LeavingMachines() []string {
	var machines []string
	for i := range g.Removals {
		if machine := g.Removals[i].Machine; machine != "" {
			machines = append(machines, machine)
		}
	}
	return machines
}

// Unsent is the growth that has gathered in the target.
func (g *Group) Unsent() int { return g.Target + g.Leaving() - g.RequestedSize() }

// Removal returns the removal of that node, or nil.
func (g *Group) Removal(node string) *NodeRemoval {
	if i := slices.IndexFunc(g.Removals, func(v NodeRemoval) bool { return v.Node == node }); i >= 0 {
		return &g.Removals[i]
	}
	return nil
}

// Lost counts the machines in the target that will not become capacity for the Pool.
func (g *Group) Lost() int {
	return g.Reading.Unusable + g.Reading.Unfilled + len(g.FailedMachines())
}

// FailedMachines returns the machines that never registered, and are not being removed yet.
func (g *Group) FailedMachines() []FailedMachine {
	return slices.DeleteFunc(slices.Clone(g.Reading.NeverRegistered), func(s FailedMachine) bool {
		return slices.ContainsFunc(g.Removals, func(v NodeRemoval) bool { return v.Machine == s.Machine })
	})
}

// Grows tells a grow from a shrink.
func (op *Operation) Grows() bool { return op.To > op.From }

// Cancellable reports whether the removal can still be called off.
func (v *NodeRemoval) Cancellable() bool {
	return !v.Condemned && v.Phase != PhaseSent && v.Phase != PhaseRemoved
}

// Condemned returns the removals whose machines outlived a request for their deletion.
func (g *Group) Condemned() []NodeRemoval {
	var condemned []NodeRemoval
	for _, v := range g.Removals {
		if v.Condemned {
			condemned = append(condemned, v)
		}
	}
	return condemned
}

// Active reports whether the pause is still running. A nil Backoff is not.
func (b *Backoff) Active(now time.Time) bool { return b != nil && now.Before(b.Until.Time) }

// Counts reports whether a Node of the Pool stands for a machine in the target:
// it is a member of the group, and is not being removed.
func (g *Group) Counts(node string) bool { return !g.IsNonMember(node) && g.Removal(node) == nil }

// IsOutdated reports whether the provider would no longer build a Node alike.
func (g *Group) IsOutdated(node string) bool {
	_, outdated := slices.BinarySearch(g.Reading.Outdated, node)
	return outdated
}

// DriftOf says how a Node differs from what the provider would build, or is empty.
func (g *Group) DriftOf(node string) string {
	for _, d := range g.Reading.Drifted {
		if _, found := slices.BinarySearch(d.Nodes, node); found {
			return d.How
		}
	}
	if g.IsOutdated(node) {
		return "its template is an earlier one"
	}
	return ""
}

// IsNonMember reports whether the provider does not list a Node that the Pool selects.
func (g *Group) IsNonMember(node string) bool {
	_, found := slices.BinarySearch(g.Reading.NonMembers, node)
	return found
}
