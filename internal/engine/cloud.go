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
func (e *Engine) observe(ctx context.Context, ref api.ProviderRef, snap *snapshot.Snapshot, opened time.Time) ledger.Observation {
	// Leave the pass time to record a failure.
	ctx, cancel := context.WithTimeout(ctx, e.Settings.PassTimeout/2)
	defer cancel()
	cloud := e.Providers[ref.Cloud()]
	obs := ledger.Observation{Opened: opened, At: e.now()}
	if obs.Group, obs.Err = cloud.Read(ctx, ref); obs.Err != nil {
		return obs
	}
	nodes := make([]provider.Node, len(snap.Nodes))
	for i, n := range snap.Nodes {
		nodes[i] = provider.Node{Name: n.Name, ProviderID: n.ProviderID}
	}
	roster := provider.NewRoster(obs.Group.Members)
	if slices.ContainsFunc(nodes, func(n provider.Node) bool { return roster.Find(provider.Node{ProviderID: n.ProviderID}) != nil }) {
		return obs
	}
	if err := cloud.Verify(ctx, nodes); errors.Is(err, provider.ErrWrongCluster) {
		obs.Group.Blocked = &api.Reason{Code: events.CodeWrongCluster, Message: err.Error()}
	} else {
		obs.Err = err
	}
	return obs
}

// send uses a claim: one request, started before the expiry.
func (e *Engine) send(ctx context.Context, ref api.ProviderRef, group provider.Group, claim ledger.Claim) ledger.Sent {
	sent := ledger.Sent{Claim: claim, Err: ledger.ErrLapsed}
	if left := claim.Expiry.Sub(e.Clock.Now()); left > 0 {
		ctx, cancel := context.WithTimeout(ctx, left)
		defer cancel()
		sent.Receipt, sent.Err = e.Providers[ref.Cloud()].Resize(ctx, group, claim.Payload)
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
