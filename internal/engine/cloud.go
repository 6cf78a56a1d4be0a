package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
)

// observe reads one group, and checks that it belongs to this cluster: in a
// sibling cluster's group, every machine looks as if it had never registered.
func (e *Engine) observe(ctx context.Context, q query, opened time.Time) ledger.Observation {
	// Leave the pass time to record a failure.
	ctx, cancel := context.WithTimeout(ctx, e.Settings.PassTimeout/2)
	defer cancel()
	cloud := e.Providers[q.ref.Cloud()]
	obs := ledger.Observation{Opened: opened, At: e.now()}
	nodes := identities(q.nodes)
	if obs.Group, obs.Err = provider.ReadWhole(ctx, cloud, q.ref, nodes, q.victims); obs.Err != nil {
		return obs
	}
	if slices.ContainsFunc(obs.Group.Members, func(m provider.Member) bool {
		return m.ProviderID != "" && slices.ContainsFunc(nodes, func(n provider.Node) bool { return n.ProviderID == m.ProviderID })
	}) {
		return obs
	}
	if err := provider.VerifyFor(ctx, cloud, obs.Group, nodes); errors.Is(err, provider.ErrWrongCluster) {
		obs.Group.Blocked = &api.Reason{Code: events.CodeWrongCluster, Message: err.Error()}
	} else {
		obs.Err = err
	}
	return obs
}

// query is what a read of one group needs to know.
type query struct {
	ref     api.ProviderRef
	nodes   []*snapshot.Node
	victims []string
}

func queryOf(g *api.Group, snap *snapshot.Snapshot) query {
	q := query{ref: g.Provider, nodes: snap.Nodes}
	for _, v := range g.Removals {
		if v.Machine != "" {
			q.victims = append(q.victims, v.Machine)
		}
	}
	return q
}

func identities(nodes []*snapshot.Node) []provider.Node {
	out := make([]provider.Node, len(nodes))
	for i, n := range nodes {
		out[i] = provider.Node{Name: n.Name, ProviderID: n.ProviderID, SystemUUID: n.SystemUUID}
	}
	return out
}

// tidy has providers take off the marks of operations that have closed. It goes by
// a read of the Ledger that is later than the marks were seen, since an operation
// that this round does not know may have put them there.
func (r *round) tidy(ctx context.Context) {
	for i := range r.stored.Spec.Groups {
		g := &r.stored.Spec.Groups[i]
		tidier, ok := r.Providers[g.Provider.Cloud()].(provider.Tidier)
		c := r.usable(g.Key)
		if !ok || c == nil || len(c.Group.Marks) == 0 || r.tidied[g.Key] {
			continue
		}
		r.tidied[g.Key] = true
		fresh, err := r.store.Read(ctx)
		if err != nil || fresh.UID != r.stored.UID || fresh.Spec.Group(g.Key) == nil {
			continue
		}
		op := fresh.Spec.Group(g.Key).Operation
		closed := slices.DeleteFunc(slices.Clone(c.Group.Marks), func(key string) bool { return op != nil && op.Key == key })
		if len(closed) == 0 {
			continue
		}
		r.calls.start(g.Key, func() func() {
			if err := tidier.Tidy(ctx, c.Group, closed); err != nil {
				r.Log.Warn("marks not removed", "pool", g.Pool, "keys", closed, "error", err)
			}
			return func() {}
		})
	}
}

// send uses a claim: one request, started before the expiry.
func (e *Engine) send(ctx context.Context, ref api.ProviderRef, group provider.Group, claim ledger.SendPermit) ledger.Sent {
	sent := ledger.Sent{Permit: claim, Err: ledger.ErrLapsed}
	if left := claim.Expiry.Sub(e.Clock.Now()); left > 0 {
		ctx, cancel := context.WithTimeout(ctx, left)
		defer cancel()
		sent.Receipt, sent.Err = e.Providers[ref.Cloud()].Resize(ctx, group, claim.Request)
	}
	sent.At = e.now()
	return sent
}

// calls runs a pass's cloud calls side by side, so that a slow group does not
// hold up the others. Only the pass's own goroutine uses it.
type calls struct {
	busy map[string]bool
	done chan func()
}

// straggle is the least time that slower calls get once one has returned.
const straggle = 200 * time.Millisecond

// start runs call for a group. What it returns is run later, by await.
func (c *calls) start(group string, call func() func()) {
	c.busy[group] = true
	go func() {
		finish := call()
		c.done <- func() {
			delete(c.busy, group)
			finish()
		}
	}()
}

// await takes in the result of one call, and of all others that are not much slower.
func (c *calls) await() {
	began := time.Now()
	(<-c.done)()
	c.awaitUntil(time.After(max(straggle, 2*time.Since(began))))
}

// awaitAll takes in every result.
func (c *calls) awaitAll() { c.awaitUntil(nil) }

func (c *calls) awaitUntil(timeout <-chan time.Time) {
	for len(c.busy) > 0 {
		select {
		case finish := <-c.done:
			finish()
		case <-timeout:
			return
		}
	}
}
