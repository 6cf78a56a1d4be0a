package scaleup

import (
	"math"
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

// lastRound returns the record of the last round, while it matters.
func lastRound(v *state.View) *api.ScaleUpRound {
	if round := v.Ledger.Round; round != nil && v.Now.Before(round.Since.Add(v.Timing.ProvisionTimeout)) {
		return round
	}
	return nil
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

	newestNode := lastRegistration(&c.View, last.Since.Time)
	arriving := len(c.Arriving()) > 0
	switch {
	case newestNode.IsZero():
		if arriving && sizeOf(batches) <= last.Shortfall {
			return wait(last.Since.Add(c.Timing.ProvisionTimeout), "the nodes just added will show what capacity is still missing")
		}
	case !newestPod.After(newestNode):
		if until := landed(&c.View, last.Since.Time); c.Now.Before(until) && (c.FillingNodes() || arriving) {
			return wait(until, "the scheduler is still filling the nodes that were just added")
		}
		judgeSteering(c, batches)
		if last.Follows == 0 {
			return pack.Second, nil
		}
		return pack.Final, nil
	}
	return pack.Staged, nil
}

func newestOf(batches []*demand.Batch) (created time.Time) {
	for _, b := range batches {
		for _, pod := range b.Pods {
			created = state.Latest(created, pod.Created)
		}
	}
	return created
}

// lastRegistration is when the newest node of a pool was created, or zero if that was before since.
func lastRegistration(v *state.View, since time.Time) (created time.Time) {
	for _, n := range v.Nodes {
		if n.Pool != nil && n.Created.Unix() >= since.Unix() {
			created = state.Latest(created, n.Created)
		}
	}
	return created
}

// landed is when the nodes that have registered since a time will have had theirs to start, and be filled.
// Where all is quicker than by default, as the provision timeout says, so are these waits.
func landed(v *state.View, since time.Time) (at time.Time) {
	toFill, toStart := min(registrationGap, v.Timing.ProvisionTimeout/30), min(startupGap, v.Timing.ProvisionTimeout/7)
	for _, n := range v.Nodes {
		switch {
		case n.Pool == nil || n.Created.Unix() < since.Unix():
		case n.Starting:
			at = state.Latest(at, n.Created.Add(toStart))
		default:
			at = state.Latest(at, api.Earliest(state.Latest(n.Created, n.ReadySince).Add(toFill), n.Created.Add(toStart)))
		}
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

// startRound records a round for some demand, with what it is known to leave over. staged says that it does so on purpose.
func startRound(c *state.Cluster, all, leftOver []*demand.Batch, staged bool) {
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
	if !staged {
		return
	}
	why := reason.For(events.CodeNextRound, "",
		"the scheduler will leave pods over in any case, and a second round for them costs less")
	for _, b := range leftOver {
		c.ReportWaiting(demand.Entries(b.Pods, why)...)
	}
}
