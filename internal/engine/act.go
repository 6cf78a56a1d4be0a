package engine

import (
	"context"
	"slices"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/publish"
	"sluice.dev/sluice/internal/tracing"
)

// act carries out what the round has committed. Calls to clouds are only started.
func (r *round) act(ctx context.Context, permits []store.Permit) publish.Actions {
	var actions publish.Actions
	actions.Requests = r.startRequests(ctx, permits)
	r.handToSteerer()
	r.tidyGroups(ctx)
	r.deleteLeftoverNodes(ctx)
	r.evictDaemonSetPods(ctx, actions.Requests)
	r.updateTaints(ctx)
	r.answerRequests(ctx)
	actions.RefusedPDBs = r.updatePDBs(ctx)
	actions.DrainSteps = r.drain(ctx)
	return actions
}

// startRequests starts the resize requests that the round's write has permitted.
func (r *round) startRequests(ctx context.Context, permits []store.Permit) []publish.Request {
	var requests []publish.Request
	for _, permit := range permits {
		g := r.out.Ledger.Group(permit.Group())
		request := publish.Request{Group: g, Attempt: permit.Attempt(), Nodes: nodesOf(g, permit.Attempt().Request.Remove)}
		requests = append(requests, request)

		checked := r.checks[g.Key].Group
		delete(r.checks, g.Key) // the next round reads back
		ctx, span := startCloudCall(ctx, "cloud resize", g)
		span.SetAttributes(resizeAttributes(request.Attempt)...)
		r.calls.start(g.Key, func() func() {
			sent := r.send(ctx, r.Providers[g.Provider.Cloud()], checked, permit)
			tracing.End(span, sent.Err)
			r.logSent(request, sent)
			return func() {
				r.sent[g.Key] = sent
				r.report.AddAnswer(request, sent)
			}
		})
	}
	return requests
}

// nodesOf returns the sorted names of the nodes that are removed with these machines. It is never nil.
func nodesOf(g *api.Group, machines []string) []string {
	nodes := []string{}
	for _, removal := range g.Removals {
		if slices.Contains(machines, removal.Machine) {
			nodes = append(nodes, removal.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// send uses a permit: one request, started before the expiry.
func (e *Engine) send(ctx context.Context, cloud provider.Provider, group provider.Group, permit store.Permit) ledger.Sent {
	attempt := permit.Attempt()
	left := attempt.Expiry.Sub(e.Clock.Now())
	if left <= 0 {
		return ledger.Sent{Attempt: attempt, Err: ledger.ErrLapsed, At: e.now()}
	}
	ctx, cancel := context.WithTimeout(ctx, left)
	defer cancel()
	receipt, err := cloud.Resize(ctx, group, attempt.Request)
	return ledger.Sent{Attempt: attempt, Receipt: receipt, Err: err, At: e.now()}
}

// logSent does not wait for the round to publish: the line must survive a replica that dies next.
func (e *Engine) logSent(request publish.Request, sent ledger.Sent) {
	resize := sent.Attempt.Request
	log := e.Log.With("pool", request.Group.Pool, "key", resize.Key, "from", resize.From, "to", resize.To,
		"remove", request.Nodes, "attempt", sent.Attempt.Number)
	if sent.Err != nil {
		log.Warn("resize failed", "error", sent.Err)
		return
	}
	log.Info("resize sent", "requestID", sent.Receipt.RequestID)
}

// tidyGroups has providers take off the annotations of operations that have closed.
func (r *round) tidyGroups(ctx context.Context) {
	for i := range r.stored.Spec.Groups {
		g := &r.stored.Spec.Groups[i]
		tidier, ok := r.Providers[g.Provider.Cloud()].(provider.Tidier)
		c := r.usableCheck(g.Key)
		if !ok || c == nil || len(c.Group.AnnotatedBy) == 0 || r.tidied[g.Key] {
			continue
		}
		r.tidied[g.Key] = true
		closed := r.closedOperations(ctx, g.Key, c.Group.AnnotatedBy)
		if len(closed) == 0 {
			continue
		}
		ctx, span := startCloudCall(ctx, "cloud tidy", g)
		r.calls.start(g.Key, func() func() {
			err := tidier.Tidy(ctx, c.Group, closed)
			tracing.End(span, err)
			if err != nil {
				r.Log.Warn("annotations not removed", "pool", g.Pool, "keys", closed, "error", err)
			}
			return func() {}
		})
	}
}

// closedOperations returns those of a group's operation keys that are certainly closed. It reads
// the Ledger again, since an operation that this round does not know may have annotated the group.
func (r *round) closedOperations(ctx context.Context, group string, keys []string) []string {
	fresh, err := r.store.Read(ctx)
	if err != nil || fresh.UID != r.stored.UID || fresh.Spec.Group(group) == nil {
		return nil
	}
	open := fresh.Spec.Group(group).Operation
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return open != nil && open.Key == key })
}
