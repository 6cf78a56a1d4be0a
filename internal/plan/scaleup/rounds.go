package scaleup

import (
	"math"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/pack"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Nodes are added in rounds. The scheduler follows no packing, so whether a round
// was enough shows only once its nodes have registered. Topping it up sooner would add
// a node at a time, at the worst price, for pods that may yet find a place.
const (
	// registrationGap is how long after one node of a round the others are waited for.
	registrationGap = 30 * time.Second
	// startupGap is how long one of them is waited for, from its registration until it takes pods.
	startupGap = 2 * time.Minute
	// A burst is burstPods or more, created within burstGap.
	burstPods, burstGap = 5, 2 * time.Second
	// shortfallUnit turns a size into the Ledger's whole numbers.
	shortfallUnit = 1e6
)

// lastRound returns the record of the last round, while it matters. One from a clock that is far ahead never does.
func lastRound(v *state.View) *api.ScaleUpRound {
	round := v.Ledger.Round
	if round == nil || round.Since.Sub(v.Now) > registrationGap || !v.Now.Before(round.Since.Add(v.Timing.ProvisionTimeout)) {
		return nil
	}
	return round
}

// nextRound says what kind of round is due for these pods, or why it waits.
func nextRound(c *state.Cluster, batches []*demand.Batch) (pack.Round, *state.Block) {
	last := lastRound(&c.View)
	if last == nil {
		c.Draft.EndRound()
	}
	if last == nil || len(batches) == 0 {
		return pack.Staged, nil
	}
	wait := func(until time.Time, message string) (pack.Round, *state.Block) {
		return pack.Whole, c.Heed(state.Blockf(events.CodeNextRound, "", "%s", message).EndingAt(until))
	}
	newestPod := newestOf(batches)
	gathered := last.Since.Add(c.Timing.Gather)
	if c.Now.Before(gathered) && c.Now.Sub(newestPod) < burstGap && inBurst(&c.View) {
		return wait(api.Earliest(newestPod.Add(burstGap), gathered), "more pods are being created, and will share one scale-up")
	}

	nodes := registeredSince(&c.View, last.Since.Time)
	arriving := len(c.Arriving()) > 0
	switch {
	case needOtherNodes(&c.View, batches, last, nodes):
	case len(nodes) == 0:
		if arriving && sizeOf(batches) <= last.Shortfall {
			return wait(last.Since.Add(c.Timing.ProvisionTimeout), "the nodes just added will show what capacity is still missing")
		}
	case !newestPod.After(nodes[len(nodes)-1].Created):
		until := api.Earliest(landed(&c.View, nodes), patienceEnds(&c.View, batches, nodes[0].Created))
		switch {
		case !c.Now.Before(until):
		case c.FillingNodes():
			return wait(until, "the scheduler is still filling the nodes that were just added")
		case arriving:
			return wait(until, "the nodes just added are still starting, and will show what capacity is missing")
		}
		judgeSteering(c, batches, nodes[0].Created)
		if last.Follows == 0 {
			return pack.Second, nil
		}
		return pack.Final, nil
	}
	// Under a trickle of new pods every round is a first one, and could leave the same pods out.
	if slices.ContainsFunc(batches, waitsLong(&c.View)) {
		return pack.Whole, nil
	}
	return pack.Staged, nil
}

// needOtherNodes reports whether pods that none of the last round's nodes could run were not left over on purpose.
// They came after it, or are more than it left over, as when the provider has refused one pool's part.
func needOtherNodes(v *state.View, batches []*demand.Batch, last *api.ScaleUpRound, registered []*state.Node) bool {
	unsuited := slices.DeleteFunc(slices.Clone(batches), func(b *demand.Batch) bool {
		couldRun := func(n *snapshot.Node) bool { return b.Probe.Suits(n) && n.Allocatable.Lacks(&b.Shape().Requests) == "" }
		return slices.ContainsFunc(registered, func(n *state.Node) bool { return couldRun(n.Fit.Node) }) ||
			slices.ContainsFunc(v.Arriving(), func(n state.Arrival) bool { return couldRun(n.Node.Node) })
	})
	return newestOf(unsuited).After(last.Since.Time) || sizeOf(unsuited) > last.Shortfall
}

// patienceEnds is until when the pods wait that came after a round's first node, and so were no part of it. It is zero without such pods.
func patienceEnds(v *state.View, batches []*demand.Batch, firstNode time.Time) (at time.Time) {
	for _, b := range batches {
		for _, pod := range b.Pods {
			if pod.Created.After(firstNode) {
				at = api.Earliest(at, pod.Created.Add(timeToFill(v)))
			}
		}
	}
	return at
}

// waitsLong tells a batch with a pod that the scheduler turned down longer ago than a node takes to start.
func waitsLong(v *state.View) func(*demand.Batch) bool {
	return func(b *demand.Batch) bool {
		return slices.ContainsFunc(b.Pods, func(pod *snapshot.Pod) bool {
			return !demand.Upcoming(pod) && pod.VerdictAt != 0 && v.Now.Sub(time.Unix(pod.VerdictAt, 0)) > startupGap
		})
	}
}

func newestOf(batches []*demand.Batch) (created time.Time) {
	for _, b := range batches {
		for _, pod := range b.Pods {
			created = state.Latest(created, pod.Created)
		}
	}
	return created
}

// registeredSince lists the pools' nodes that were created since a time, oldest first.
func registeredSince(v *state.View, since time.Time) (nodes []*state.Node) {
	for _, n := range v.Nodes {
		if n.Pool != nil && n.Created.Unix() >= since.Unix() {
			nodes = append(nodes, n)
		}
	}
	slices.SortFunc(nodes, func(a, b *state.Node) int { return a.Created.Compare(b.Created) })
	return nodes
}

// Where all is quicker than by default, as the provision timeout says, so are these waits.
func timeToFill(v *state.View) time.Duration {
	return min(registrationGap, v.Timing.ProvisionTimeout/30)
}

func timeToStart(v *state.View) time.Duration { return min(startupGap, v.Timing.ProvisionTimeout/7) }

// landed is when some new nodes will have had their time to start, and be filled.
func landed(v *state.View, nodes []*state.Node) (at time.Time) {
	for _, n := range nodes {
		due := n.Created.Add(timeToStart(v))
		if !n.Starting {
			due = api.Earliest(due, state.Latest(n.Created, n.ReadySince).Add(timeToFill(v)))
		}
		at = state.Latest(at, due)
	}
	return at
}

// inBurst counts the pods that have capacity on its way too, and those that new nodes have just taken.
// Or a steady stream would get a scale-up each time that it overflows by one.
func inBurst(v *state.View) bool {
	recent := 0
	count := func(pods []*snapshot.Pod) {
		for _, pod := range pods {
			if v.Now.Sub(pod.Created) < burstGap && !pod.DaemonOrMirror {
				recent++
			}
		}
	}
	count(v.Survey.Unbound)
	for _, n := range v.Nodes {
		if v.Now.Sub(n.Created) < startupGap {
			count(n.Pods)
		}
	}
	return recent >= burstPods
}

// endRoundIfOver is for a plan in which no pod lacks capacity. The last round stays on
// record while pods are only expected to fit, and while a burst goes on that it is to gather.
func endRoundIfOver(c *state.Cluster) {
	last := lastRound(&c.View)
	switch {
	case last == nil:
		c.Draft.EndRound()
	case c.FillingNodes():
	case c.Now.Before(last.Since.Add(c.Timing.Gather)) && inBurst(&c.View):
		c.WakeAt(last.Since.Add(c.Timing.Gather))
	default:
		c.Draft.EndRound()
	}
}

func sizeOf(batches []*demand.Batch) int64 {
	return int64(math.Ceil(demand.Size(batches) * shortfallUnit))
}

// startRound records a round for some demand, with what it is known to leave over.
func startRound(c *state.Cluster, all, leftOver []*demand.Batch) {
	var steered int64
	if c.Steers() {
		steered = sizeOf(all)
	}
	since, follows := api.At(c.Now), 0
	switch last := lastRound(&c.View); {
	case last == nil:
	case c.RepeatsScaleUps(): // a round that is waiting for its turn is decided anew by every pass
		since, follows = last.Since, last.Follows
	default:
		follows = last.Follows + 1
	}
	c.Draft.StartRound(api.ScaleUpRound{Since: since, Follows: follows, Shortfall: sizeOf(leftOver), Steered: steered})
}

// reportStaged lists the pods that are left to the next round on purpose.
func reportStaged(c *state.Cluster, leftOver []*demand.Batch) {
	why := reason.For(events.CodeNextRound, "",
		"the scheduler will leave pods over in any case, and a second round for them costs less")
	for _, b := range leftOver {
		c.ReportWaiting(demand.Entries(b.Pods, why)...)
	}
}
