package engine

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/provider"
)

// parallelism bounds a pass's concurrent requests to the API server.
const parallelism = 16

// groupClaim is a claim with all that its request needs.
type groupClaim struct {
	ledger.SendPermit
	key, pool string
	ref       api.ProviderRef
	checked   provider.Group
	// nodes are the names of its victims.
	nodes []string
}

// claim adds to the round's write a claim for each group that has been checked
// and has a payload to send. Nothing is sent unless that write succeeds.
func (r *round) claim(ctx context.Context) {
	for i := range r.out.Ledger.Groups {
		g := &r.out.Ledger.Groups[i]
		c := r.usable(g.Key)
		if c == nil {
			continue
		}
		ledger.Identify(g, c.Observation, r.view.Snapshot)
		if r.final || !r.wantsCheck(g) {
			continue
		}
		claim, ok := r.claimOne(ctx, g, c)
		if !ok {
			r.soon = true
			continue
		}
		nodes := []string{}
		for _, v := range g.Removals {
			if slices.Contains(claim.Request.Remove, v.Machine) {
				nodes = append(nodes, v.Node)
			}
		}
		slices.Sort(nodes)
		r.claims = append(r.claims, groupClaim{SendPermit: claim, key: g.Key, pool: g.Pool, ref: g.Provider, checked: c.Group, nodes: nodes})
	}
}

func (r *round) claimOne(ctx context.Context, g *api.Group, c *check) (ledger.SendPermit, bool) {
	if g.Operation != nil && r.out.Halted[g.Key] {
		ledger.Abandon(g)
		r.again = true // the plan counted on it
		return ledger.SendPermit{}, false
	}
	if !r.condemnedAreEmpty(ctx, g) {
		ledger.Abandon(g)
		return ledger.SendPermit{}, false
	}
	if g.Operation != nil {
		named := slices.DeleteFunc(slices.Clone(g.Removals), func(v api.NodeRemoval) bool { return v.Phase != api.PhaseSent })
		if empty, changed := r.confirmEmpty(ctx, named); len(empty) < len(named) {
			if changed {
				ledger.Abandon(g)
			}
			return ledger.SendPermit{}, false
		}
		return r.rules(g).Repeat(g, c.Observation, r.now())
	}
	if !r.markPool(ctx, r.survey.PoolOf(g.Key)) {
		return ledger.SendPermit{}, false
	}
	var nodes []string
	if chosen := r.out.Shrinks[g.Key]; len(chosen) > 0 {
		victims := slices.DeleteFunc(slices.Clone(g.Removals), func(v api.NodeRemoval) bool { return !slices.Contains(chosen, v.Node) })
		if nodes, _ = r.confirmEmpty(ctx, victims); len(nodes) == 0 {
			return ledger.SendPermit{}, false
		}
	}
	claim, err := r.rules(g).Open(g, c.Observation, nodes, r.now())
	if err != nil {
		r.Log.Warn("resize not claimed", "pool", g.Pool, "error", err)
	}
	return claim, err == nil
}

// condemnedAreEmpty must hold before any resize, even a grow, where that deletes the victims of earlier ones.
func (r *round) condemnedAreEmpty(ctx context.Context, g *api.Group) bool {
	if !g.Reading.RemembersRemovals {
		return true
	}
	condemned := slices.DeleteFunc(g.Condemned(), func(v api.NodeRemoval) bool { return r.view.Node(v.Node) == nil })
	empty, _ := r.confirmEmpty(ctx, condemned)
	return len(empty) == len(condemned)
}

// confirmEmpty returns the victims that are empty right now, and whether any
// other is known not to be.
func (r *round) confirmEmpty(ctx context.Context, victims []api.NodeRemoval) (empty []string, changed bool) {
	errs := make([]error, len(victims))
	inParallel(len(victims), func(i int) {
		errs[i] = r.drainer.ConfirmEmpty(ctx, &victims[i], r.view.Node(victims[i].Node), r.at)
	})
	for i, err := range errs {
		if err == nil {
			empty = append(empty, victims[i].Node)
			continue
		}
		changed = changed || errors.Is(err, drain.ErrChanged)
		r.Log.Info("victim left out of the payload", "node", victims[i].Node, "error", err)
	}
	return empty, changed
}

func inParallel(n int, f func(i int)) {
	var g errgroup.Group
	g.SetLimit(parallelism)
	for i := range n {
		g.Go(func() error { f(i); return nil })
	}
	_ = g.Wait() // no call returns an error
}

// sendClaims starts the requests that the round's write has permitted.
func (r *round) sendClaims(ctx context.Context) {
	for _, c := range r.claims {
		delete(r.checks, c.key) // the next round reads back
		r.calls.start(c.key, func() func() {
			sent := r.send(ctx, c.ref, c.checked, c.SendPermit)
			r.logSent(c, sent)
			return func() {
				r.sent[c.key] = sent
				r.recordRequest(c, sent)
			}
		})
	}
}

func (r *round) logSent(c groupClaim, sent ledger.Sent) {
	log := r.Log.With("pool", c.pool, "key", c.Request.Key, "from", c.Request.From, "to", c.Request.To, "remove", c.nodes, "attempt", c.Attempt)
	if sent.Err != nil {
		log.Warn("resize failed", "error", sent.Err)
		return
	}
	log.Info("resize sent", "requestID", sent.Receipt.RequestID)
}
