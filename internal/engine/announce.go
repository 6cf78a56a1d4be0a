package engine

import (
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/publish/announce"
)

// announce adds the round's transitions to the Ledger that it is about to write, so that
// they are stored with it or not at all. If events are due, the same write claims them.
func (r *round) announce(next *api.Ledger) {
	if r.Courier == nil {
		ledger.ExpireOutbox(&next.Spec, r.plannedAt)
		return
	}
	result := r.result()
	result.After = next
	news := announce.Find(announce.Input{Before: r.old, Decision: &r.out, Removed: result.Removed(), Cause: r.cause, Now: r.plannedAt})
	r.told = news.Events
	r.dropped = ledger.Announce(&next.Spec, news, r.plannedAt)
	r.claimsOutbox = ledger.ClaimOutbox(&next.Spec, r.now())
}

// handToCourier comes when the pass has written its last, so that the courier's write does not make it plan again.
func (p *pass) handToCourier() {
	if p.outboxClaim.IsZero() {
		return
	}
	if box := p.last.stored.Spec.Outbox; box.ClaimedUntil.Time.Equal(p.outboxClaim) {
		p.Courier.Deliver(box)
	}
}
