package scaleup

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/estimate"
	"sluice.dev/sluice/internal/plan/placement"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// forBuffers adds nodes for what the CapacityBuffers lack. Like a pool's headroom they place nothing, so any
// pod may take their capacity. It returns copies of those whose status is to change.
func forBuffers(c *state.Cluster, waiting []*demand.Batch) (answers []*extension.CapacityBuffer) {
	if len(c.Buffers) == 0 {
		return nil
	}
	unmet := refillBuffers(c, waiting)
	for _, b := range c.Buffers {
		if problem := cmp.Or(b.Refusal, unmet[b.Pod]); problem != nil {
			c.Warn(reason.For(events.CodeHeadroom, b.Object, "CapacityBuffer %s is not kept: %s", b.Name, problem.Reason().Message))
		}
		if answer := describeBuffer(&c.View, b, unmet[b.Pod]); answer != nil && c.InCharge() {
			answers = append(answers, answer)
		}
	}
	return answers
}

// refillBuffers returns, by their pod, why some buffers get no nodes.
func refillBuffers(c *state.Cluster, waiting []*demand.Batch) map[*snapshot.Pod]*state.Block {
	unmet := map[*snapshot.Pod]*state.Block{}
	if c.Halts.Unhealthy != nil {
		return unmet // unready nodes may all come back
	}
	// No pod waits for these nodes, so they are put off as those for headroom are.
	var pools, unselected []*state.Pool
	shrinking := false
	for _, p := range c.GrowablePools(false) {
		switch {
		case p.Record.Reading.Unusable > 0:
			unselected = append(unselected, p)
		case c.Heed(c.StillShrinking(p)) != nil:
			shrinking = true
		default:
			pools = append(pools, p)
		}
	}
	dryRunPools := c.GrowablePools(true)
	var added, shown estimate.Result
	var object string
	c.WhatIf(func() {
		var pods []*snapshot.Pod
		for i, short := range placement.FillBuffers(c) {
			if short > 0 {
				object = cmp.Or(object, c.Buffers[i].Object)
				pods = append(pods, slices.Repeat([]*snapshot.Pod{c.Buffers[i].Pod}, short)...)
			}
		}
		if len(pods) == 0 {
			return
		}
		loadArriving(c, waiting)
		s := &podScaleUp{Cluster: c, batches: demand.Batches(c, pods)}
		added = estimate.Of(c, estimate.Request{Batches: s.batches, Pools: pools})
		shown = estimate.Of(c, estimate.Request{Batches: added.Left, Pools: dryRunPools})
		if shrinking {
			return // that passes
		}
		for _, p := range c.Pools {
			c.ScaleUp(p, added.Add[p]+shown.Add[p])
		}
		for i, reasons := range s.whyStuck(shown.Left, maxPoolReasons) {
			block := state.Blockf(events.CodeHeadroom, "", "%s", reason.Sentence(reasons))
			if k := slices.IndexFunc(unselected, func(p *state.Pool) bool { return s.misfit(shown.Left[i], p) == nil }); k >= 0 {
				block = state.Blockf(events.CodeHeadroom, "", "pool %s has machines without a Node that it selects", unselected[k].Name)
			}
			for _, pod := range shown.Left[i].Pods {
				unmet[pod] = block
			}
		}
	})
	why := reason.For(events.CodeHeadroom, object, "a CapacityBuffer lacks capacity")
	for _, p := range c.Pools {
		c.ScaleUp(p, added.Add[p]+shown.Add[p], why)
	}
	return unmet
}

// loadArriving places the waiting pods on the arriving nodes, and leaves the batches as they are. It places none while
// several pools' nodes arrive: the pods might be put on those of a buffer, again and again, and their own stay idle.
func loadArriving(c *state.Cluster, waiting []*demand.Batch) {
	arriving := c.Arriving()
	if slices.ContainsFunc(arriving, func(n state.Arrival) bool { return n.Pool != arriving[0].Pool }) {
		return
	}
	for _, b := range waiting {
		rest := *b
		for _, n := range arriving {
			rest.Fill(c, n.Node)
		}
	}
}

// describeBuffer returns nil if the buffer's status is right.
func describeBuffer(v *state.View, b *state.Buffer, unmet *state.Block) *extension.CapacityBuffer {
	answer := b.DeepCopy()
	answer.Status.Replicas, answer.Status.Strategy = new(int32(b.Count)), extension.ActiveCapacity
	status := &conditions{list: &answer.Status.Conditions, generation: b.Generation, now: v.Now}
	tell := func(kind string, problem *state.Block, holdsWithout bool, why string) {
		if problem == nil {
			status.set(kind, holdsWithout, why, "")
		} else {
			status.set(kind, !holdsWithout, string(problem.Reason().Code), problem.Reason().Message)
		}
	}
	tell(extension.BufferReady, b.Refusal, true, "ShapeIsKnown")
	tell(extension.BufferProvisioning, cmp.Or(b.Refusal, unmet), true, "CapacityIsKept")
	tell(extension.BufferLimitedByQuotas, b.Quota, false, "WithinQuotas")
	if !status.changed && ptr.Equal(answer.Status.Replicas, b.Status.Replicas) && b.Status.Strategy == answer.Status.Strategy {
		return nil
	}
	return answer
}
