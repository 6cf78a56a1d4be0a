package plan

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

const (
	// maxSpared bounds a group's list of nodes whose drain failed.
	maxSpared = 100
	// sparedMemory is how long after its back-off a node's next failure still counts as the next in a row.
	sparedMemory = 24 * time.Hour
	// The back-off after a drain that stalled or was refused doubles up to longestSparing times the first.
	longestSparing = 6
	// That after a pod came back grows fourfold, up to longestReturnSparing: each try evicts that pod for nothing.
	longestReturnSparing = 7 * 24 * time.Hour
)

// spare leaves the node of a failed drain alone, for a time that grows with each failure.
func (p *planner) spare(g *api.Group, n *node, why events.Reason) {
	entry := api.DrainBackoff{Node: n.Name, Failures: 1, Reason: &api.Reason{Code: why.Code, Message: why.Message}}
	if i := slices.IndexFunc(g.DrainBackoffs, func(s api.DrainBackoff) bool { return s.Node == n.Name }); i >= 0 {
		entry.Failures += g.DrainBackoffs[i].Failures
		g.DrainBackoffs = slices.Delete(g.DrainBackoffs, i, i+1)
	}
	factor, longest := time.Duration(2), longestSparing*p.Timing.Backoff
	if why.Code == events.CodePodReturns {
		factor, longest = 4, longestReturnSparing
	}
	pause := p.Timing.Backoff
	for range entry.Failures - 1 {
		pause = min(factor*pause, longest)
	}
	entry.Until = api.At(p.Now.Add(pause))
	g.DrainBackoffs = append(g.DrainBackoffs[max(0, len(g.DrainBackoffs)-maxSpared+1):], entry)
	p.wake(entry.Until.Time)
}

// forgetSpared drops the failures of nodes that are gone, and those of long ago.
func (p *planner) forgetSpared(g *api.Group) {
	g.DrainBackoffs = slices.DeleteFunc(g.DrainBackoffs, func(s api.DrainBackoff) bool {
		return p.node(s.Node) == nil || !p.Now.Before(s.Until.Add(sparedMemory))
	})
}

// spared says why a node is left alone after a drain that failed. One that has
// become empty since has nothing left to fail on.
func (p *planner) spared(n *node) *events.Reason {
	for _, s := range n.pool.group.DrainBackoffs {
		if s.Node != n.Name || !p.Now.Before(s.Until.Time) {
			continue
		}
		last := cmp.Or(s.Reason, reason(events.CodeDrainStalled, "it stalled"))
		if last.Code != events.CodeDrainStalled && p.holding(n) == 0 {
			return nil
		}
		p.wake(s.Until.Time)
		return because(last.Code, nodeObject(n.Name), "its last drain failed, and the next is at %s at the earliest: %s", stamp(s.Until.Time), last.Message)
	}
	return nil
}
