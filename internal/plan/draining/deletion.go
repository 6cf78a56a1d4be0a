package draining

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// The waits of a node that has been drained. Each is cut to half the drain timeout.
const (
	// rebindLimit bounds the wait for its pods' successors to be bound elsewhere.
	rebindLimit = time.Minute
	// deletionDelay bounds the wait for a delay-deletion annotation to be removed.
	deletionDelay = 2 * time.Minute
	// balancerDelay is how long the cloud's load balancers get to drop it.
	balancerDelay = time.Minute
)

// healingMargin covers the delay of a request, and the lag of the cloud's reads.
const healingMargin = 2 * time.Minute

// ToDelete returns the drained nodes of a pool to send for deletion now. They wait a
// while for those still draining, so that many nodes go in few resize requests.
func ToDelete(c *state.Cluster, p *state.Pool) []string {
	condemned, ok := condemnedToSend(c, p)
	if !ok || c.MembersInDoubt(p) {
		return nil
	}
	g := p.Record
	var drained []string
	var firstDrained time.Time
	othersDraining := false
	for _, r := range g.Removals {
		if r.Condemned {
			continue
		}
		ready := r.Phase == api.PhaseDrained && lingers(c, &r) == nil
		switch {
		case ready:
			drained = append(drained, r.Node)
			firstDrained = api.Earliest(firstDrained, r.Since.Time)
		case r.Cancellable():
			othersDraining = true
		}
	}
	if until := firstDrained.Add(c.Timing.Gather); othersDraining && c.Now.Before(until) {
		c.WakeAt(until)
		return nil
	}
	aboveProviderMin := g.RequestedSize() - g.Reading.Min
	for _, name := range condemned {
		if g.Removal(name).Phase == api.PhaseDrained {
			aboveProviderMin--
		}
	}
	if aboveProviderMin < 0 {
		return nil
	}
	slices.Sort(drained)
	return append(condemned, drained[:min(len(drained), aboveProviderMin)]...)
}

// lingers says why a drained node is kept a little longer.
func lingers(c *state.Cluster, r *api.NodeRemoval) *state.Block {
	n := c.NodeOf(r)
	if n == nil {
		return nil
	}
	if wait := c.Heed(healing(&c.View, n)); wait != nil {
		return wait
	}
	if volume := detaching(&c.View, r, n); volume != "" {
		until := r.Since.Add(c.Timing.DrainTimeout)
		if c.Now.Before(until) {
			c.WakeAt(until)
			return state.Blockf(events.CodeDetaching, "",
				"waiting until %s at most for volume %s to be detached", display.Time(until), volume)
		}
		c.Warn(reason.For(events.CodeDetachTimedOut, reason.Node(n.Name),
			"volume %s is still attached to node %s after %s; the machine is deleted all the same", volume, n.Name, c.Timing.DrainTimeout))
	}
	return c.Heed(shortWait(&c.View, r, n))
}

// healing holds back an unready node around the time at which the cloud replaces its machine.
// A shrink that names a machine which has just gone may take another in its place.
func healing(v *state.View, n *state.Node) *state.Block {
	if n.Ready || n.Pool == nil {
		return nil
	}
	after := time.Duration(n.Pool.Record.Reading.HealSeconds) * time.Second
	due := n.ReadySince.Add(after)
	if after == 0 || v.Now.Before(due.Add(-healingMargin)) || !v.Now.Before(due.Add(healingMargin)) {
		return nil
	}
	return state.Blockf(events.CodeDrained, "",
		"empty; waiting, because the provider replaces the unready node itself at about %s", display.Time(due)).EndingAt(due.Add(healingMargin))
}

// shortWait returns the first of the waits above that is not over, or nil.
func shortWait(v *state.View, r *api.NodeRemoval, n *state.Node) *state.Block {
	drained := r.Since.Time
	end := func(from time.Time, limit time.Duration) time.Time {
		return from.Add(min(limit, v.Timing.DrainTimeout/2))
	}

	hasBalancers := slices.ContainsFunc(v.Survey.Services, func(s *snapshot.Service) bool { return s.LoadBalancer })
	if until := end(cmp.Or(r.ExcludedAt.Time, drained), balancerDelay); hasBalancers && v.Now.Before(until) {
		return state.Blockf(events.CodeLeavingLoadBalancers, "", "waiting for the load balancers to drop the node").EndingAt(until)
	}
	if until := end(drained, deletionDelay); n.DeletionDelayed && v.Now.Before(until) {
		return state.Blockf(events.CodeDrained, "", "empty; waiting for its delay-deletion annotation to be removed").EndingAt(until)
	}
	// A successor may yet come back, by a toleration or a webhook, or find no capacity where the plan did.
	limit := v.Timing.TaintDelay
	if v.ExpectsBindings() {
		limit = rebindLimit
	}
	if until := end(drained, limit); r.Occupied && n.Ready && v.Now.Before(until) {
		return state.Blockf(events.CodeDrained, "", "empty; waiting for its pods' successors to get their nodes").EndingAt(until)
	}
	return nil
}

// detaching names a volume that a drained node has yet to let go of, and that none of its pods uses.
// One that is not Ready never will, and the end of its machine is what frees the volume.
func detaching(v *state.View, r *api.NodeRemoval, n *state.Node) string {
	if r.Phase != api.PhaseDrained || !n.Ready {
		return ""
	}
	inUse := map[string]bool{}
	for _, pod := range n.PodSummary().WithPVCs {
		for _, volume := range v.Survey.VolumesOf(pod) {
			inUse[volume.Name] = true
			inUse[string(volume.UniqueName())] = true
		}
	}
	// A Node's status drops a volume as its detachment begins, and only the VolumeAttachment shows the end.
	for _, a := range v.Survey.Attachments {
		if a.Node == n.Name && a.Volume != "" && !inUse[a.Volume] {
			return a.Volume
		}
	}
	for _, name := range n.Volumes {
		if !inUse[string(name)] {
			return string(name)
		}
	}
	return ""
}
