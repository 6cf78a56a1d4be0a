package state

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
	"sluice.dev/sluice/internal/undo"
)

// maxWarnings bounds a plan's list. The rest show once these are mended.
const maxWarnings = 50

// Report returns what the stages have reported so far, in the order in which they did.
func (c *Cluster) Report() events.Plan {
	report := c.report
	if !c.wakeAt.IsZero() {
		report.WakeAt = new(c.wakeAt.UTC())
	}
	return report
}

// Keep reports why a node stays.
func (c *Cluster) Keep(n *Node, why events.Reason) {
	reasons := slices.Clip(n.postponed)
	// That it is in use says nothing of a node that is to be replaced.
	told := func(r events.Reason) bool { return r.Code == why.Code || why.Code == events.CodeInUse }
	if !slices.ContainsFunc(reasons, told) {
		reasons = append(reasons, why)
	}
	undo.Set(&c.log, &n.kept, append(reasons, n.stranded...))
	undo.Append(&c.log, &c.report.Kept, events.Kept{Node: n.Name, Reasons: n.kept})
}

// KeptFor returns the reasons that Keep has reported for the node, if any.
func (n *Node) KeptFor() []events.Reason { return n.kept }

// blockedRemoval says what a node that is kept would otherwise go for.
type blockedRemoval uint8

const (
	blockedSaving blockedRemoval = iota + 1
	blockedRequest
)

// Pin notes that a node which Keep has reported would go, but for its pods or a drain that would stall.
func (c *Cluster) Pin(n *Node) { undo.Set(&c.log, &n.blocked, blockedSaving) }

// BlockRequest notes that such a node is asked to go, retiring or due for replacement.
func (c *Cluster) BlockRequest(n *Node) { undo.Set(&c.log, &n.blocked, blockedRequest) }

// Blocked describes a node that either was called for, and is nil for any other.
func (n *Node) Blocked() *events.NodeBlocked {
	if n.blocked == 0 || len(n.kept) == 0 {
		return nil
	}
	blocked := &events.NodeBlocked{Node: n.Name, Requested: n.blocked == blockedRequest, Reasons: n.kept}
	if n.Pool != nil {
		blocked.Pool = n.Pool.Name
	}
	return blocked
}

// Strand notes why a pod of a retiring node will get no other. Keep then adds that to the node's reasons, for its first such pod.
func (c *Cluster) Strand(n *Node, pod *snapshot.Pod, reasons []events.Reason) {
	if n.stranded == nil {
		first := reason.For(events.CodeNoRoomElsewhere, reason.Pod(pod), "no node is added for pod %s", pod.Key())
		undo.Set(&c.log, &n.stranded, append([]events.Reason{first}, reasons...))
	}
}

// Reconsider undoes Keep.
func (c *Cluster) Reconsider(n *Node) {
	others := slices.DeleteFunc(slices.Clone(c.report.Kept), func(k events.Kept) bool { return k.Node == n.Name })
	undo.Set(&c.log, &n.kept, nil)
	undo.Set(&c.log, &c.report.Kept, others)
}

// Warn reports something that needs a person, once for each object and code.
func (c *Cluster) Warn(w events.Reason) {
	same := func(old events.Reason) bool { return old.Code == w.Code && old.Object == w.Object }
	switch {
	case slices.ContainsFunc(c.report.Warnings, same):
	case len(c.report.Warnings) < maxWarnings:
		undo.Append(&c.log, &c.report.Warnings, w)
	default:
		c.ReportCutShort(reason.For(events.CodeLeftOut, "",
			"warnings lists the first %d; the rest show once these are mended", maxWarnings))
	}
}

// ReportCutShort says what the plan has not looked at, and which limit is why. The same reason is
// listed once. Like every report it is taken back with a Try or WhatIf, so call it outside them.
func (c *Cluster) ReportCutShort(why events.Reason) {
	if !slices.Contains(c.report.CutShort, why) {
		undo.Append(&c.log, &c.report.CutShort, why)
	}
}

// ReportStuck reports pods for which no node will be added.
func (c *Cluster) ReportStuck(pods ...events.Stuck) { undo.Append(&c.log, &c.report.Stuck, pods...) }

// ReportWaiting reports pods for which no node is added yet.
func (c *Cluster) ReportWaiting(pods ...events.Stuck) {
	undo.Append(&c.log, &c.report.Waiting, pods...)
}

// ListedPods returns the keys of the pods that are reported as stuck or waiting.
func (c *Cluster) ListedPods() map[string]bool {
	listed := make(map[string]bool, len(c.report.Stuck)+len(c.report.Waiting))
	for _, entry := range slices.Concat(c.report.Stuck, c.report.Waiting) {
		listed[entry.Pod] = true
	}
	return listed
}

// ReportUnmet reports an expectation that has failed.
func (c *Cluster) ReportUnmet(u events.Unmet) { undo.Append(&c.log, &c.report.Unmet, u) }

// ReportAhead reports the replicas that a Deployment lacks.
func (c *Cluster) ReportAhead(a events.Ahead) { undo.Append(&c.log, &c.report.Ahead, a) }

// ReportUnneeded reports a node that waits out its delay.
func (c *Cluster) ReportUnneeded(u events.Unneeded) { undo.Append(&c.log, &c.report.Unneeded, u) }

// ReportDraining reports how far a removal has come.
func (c *Cluster) ReportDraining(d events.Drain) { undo.Append(&c.log, &c.report.Draining, d) }

// ReportReplacement reports a replacement, in whatever phase.
func (c *Cluster) ReportReplacement(r events.Replacement) {
	undo.Append(&c.log, &c.report.Replacements, r)
}
