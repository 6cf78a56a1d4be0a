package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/pack"
	"sluice.dev/sluice/internal/snapshot"
)

// Nodes are bought in waves. The scheduler follows no packing, so whether a wave
// was enough shows only once it has landed. Topping it up sooner would buy a node
// at a time, at the worst price, for pods that may yet find room.
const (
	// landing is how long after one node of a wave the others are waited for.
	landing = 30 * time.Second
	// A burst is burstPods or more, created within burstGap.
	burstPods, burstGap = 5, 2 * time.Second
	// shortfallUnit turns a size into the Ledger's whole numbers.
	shortfallUnit = 1e6
)

// wave returns the record of the last purchase, while it matters.
func (p *planner) wave() *api.ScaleUpRound {
	if w := p.Ledger.Round; w != nil && p.Now.Before(w.Since.Add(p.Timing.ProvisionTimeout)) {
		return w
	}
	return nil
}

// waveWithout returns the record to keep when no pod is left without room. It
// stays while pods are only expected to fit.
func (p *planner) waveWithout() *api.ScaleUpRound {
	if p.housed {
		return p.wave().DeepCopy()
	}
	return nil
}

// nextRound says what kind of purchase is due for these pods, or why it waits.
func (p *planner) nextRound(wanting []*batch) (pack.Round, *events.Reason) {
	w := p.wave()
	if w == nil {
		p.out.Ledger.Round = nil
		return pack.Staged, nil
	}
	var landed, newest time.Time
	for _, n := range p.nodes {
		if n.pool != nil && n.Created.After(landed) && n.Created.Unix() >= w.Since.Unix() {
			landed = n.Created
		}
	}
	for _, b := range wanting {
		for _, pod := range b.pods {
			if pod.Created.After(newest) {
				newest = pod.Created
			}
		}
	}
	wait := func(until time.Time, message string) (pack.Round, *events.Reason) {
		p.wake(until)
		return pack.Whole, &events.Reason{Code: events.CodeNextRound, Message: message}
	}
	switch {
	case len(wanting) == 0:
	case p.Now.Before(w.Since.Add(p.Timing.Gather)) && p.Now.Sub(newest) < burstGap && p.inBurst():
		return wait(api.Earliest(newest.Add(burstGap), w.Since.Add(p.Timing.Gather)), "more pods are being created, and will share one purchase")
	case !landed.IsZero() && !newest.After(landed):
		if until := landed.Add(landing); p.Now.Before(until) && (p.housed || len(p.arriving) > 0) {
			return wait(until, "the scheduler is still filling the nodes that were just bought")
		}
		return pack.Final, nil
	case len(p.arriving) == 0 || !landed.IsZero():
	case sizeOfAll(wanting)*shortfallUnit <= float64(w.Shortfall):
		return wait(w.Since.Add(p.Timing.ProvisionTimeout), "the nodes just bought will show what room is still missing")
	}
	return pack.Staged, nil
}

// inBurst counts the pods that have room on its way too. Or a steady stream would
// be bought for each time that it overflows by one.
func (p *planner) inBurst() bool {
	recent := 0
	for _, pod := range p.Survey.Unbound {
		if p.Now.Sub(pod.Created) < burstGap {
			recent++
		}
	}
	return recent >= burstPods
}

// startWave records a purchase, with the demand that it is known to leave over.
func (p *planner) startWave(short []*batch, o order) {
	w := &api.ScaleUpRound{Since: api.At(p.Now), Shortfall: int64(math.Ceil(sizeOfAll(short) * shortfallUnit))}
	// A purchase that is waiting for its turn is decided anew by every pass.
	repeated := p.wave() != nil && !slices.ContainsFunc(p.pools, func(pl *pool) bool { return !pl.observed() && pl.buying != pl.gathered })
	if repeated {
		w.Since = p.wave().Since
	}
	p.out.Ledger.Round = w
	if o.staged {
		for _, b := range short {
			p.report(&p.out.Plan.Waiting, b.pods, events.Reason{
				Code: events.CodeNextRound, Message: "the scheduler will leave pods over in any case, and a second round for them costs less",
			})
		}
	}
}

// queueOf returns the order in which the scheduler will try the pods of some
// batches, as indexes, and whether that order is known. If not, it mixes them evenly.
func queueOf(batches []*batch) (queue []int, known bool) {
	type entry struct {
		pod   *snapshot.Pod
		batch int
		turn  float64
	}
	var entries []entry
	known = true
	for i, b := range batches {
		for k, pod := range b.pods {
			entries = append(entries, entry{pod, i, (float64(k) + 0.5) / float64(len(b.pods))})
			known = known && pod.Queued != 0
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		if known {
			return cmp.Or(cmp.Compare(b.pod.Shape.Priority, a.pod.Shape.Priority), cmp.Compare(a.pod.Queued, b.pod.Queued))
		}
		return cmp.Or(cmp.Compare(b.pod.Shape.Priority, a.pod.Shape.Priority), cmp.Compare(a.turn, b.turn))
	})
	for _, e := range entries {
		queue = append(queue, e.batch)
	}
	return queue, known
}
