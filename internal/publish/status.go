package publish

import (
	"context"
	"errors"

	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/reason"
)

var errEdited = errors.New("its spec was edited meanwhile")

// StatusResult is what came of bringing statuses up to date.
type StatusResult struct {
	// Written says that some status was changed.
	Written bool
	// Doubtful says that some status may be wrong: its write failed, or overruled another
	// writer. Of two replicas that disagree, either may have the older snapshot.
	Doubtful bool
}

// WriteStatuses brings the status of every Pool and PoolGroup up to date, from one round.
func (p *Publisher) WriteStatuses(ctx context.Context, r *Round) StatusResult {
	pools, groups := r.Decision.Pools, r.Decision.Groups
	writes := make([]statusWrite, len(pools)+len(groups))
	parallel.Each(parallelism, len(writes), func(i int) {
		if i < len(pools) {
			describe := func(pool *api.Pool) { r.describePool(&pool.Status, pools[i], r.Decision.Plan.Pools[i]) }
			writes[i] = writeStatus(ctx, p, pools[i].Pool.Pool, describe)
			writes[i].object = reason.Pool(pools[i].Pool.Name)
			return
		}
		state := groups[i-len(pools)]
		writes[i] = writeStatus(ctx, p, state.Group, func(g *api.PoolGroup) { r.describeGroup(&g.Status, state) })
		writes[i].object = "poolgroup/" + state.Group.Name
	})

	var result StatusResult
	for _, w := range writes {
		failed := w.err != nil && !apierrors.IsNotFound(w.err)
		if failed && !errors.Is(w.err, errEdited) {
			p.Log.Warn("status not written", "object", w.object, "error", w.err)
		}
		result.Written = result.Written || w.written
		result.Doubtful = result.Doubtful || failed || w.raced
	}
	return result
}

// WriteLedgerUID records in a Pool's status that a Ledger exists.
func (p *Publisher) WriteLedgerUID(ctx context.Context, pool *api.Pool, l *api.Ledger) error {
	return writeStatus(ctx, p, pool, func(pool *api.Pool) { pool.Status.Ledger = string(l.UID) }).err
}

// statusWrite is what came of bringing one status up to date.
type statusWrite struct {
	object string
	// written says that it was changed, and raced that another writer was overruled.
	written, raced bool
	err            error
}

// writeStatus edits the status of a Pool or PoolGroup, starting from the cached copy.
// It does nothing if the spec has changed since, or if edit changes nothing.
func writeStatus[O kube.Object](ctx context.Context, p *Publisher, cached O, edit func(O)) statusWrite {
	var w statusWrite
	kind := kube.KindOf(cached)
	obj := cached.DeepCopyObject().(O)
	w.err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		old := obj.DeepCopyObject()
		edit(obj)
		if apiequality.Semantic.DeepEqual(old, obj) {
			return nil
		}
		stored := kind.New()
		err := p.Client.UpdateStatus(ctx, kind, obj, stored)
		if apierrors.IsConflict(err) {
			obj = kind.New().(O)
			if err := p.reread(ctx, cached, obj); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
		w.written = true
		w.raced = obj.GetResourceVersion() != cached.GetResourceVersion()
		// The next comparison is with the cache, which must have this write.
		return p.Cache.AwaitVersion(ctx, kind, kube.ParseVersion(stored.GetResourceVersion()))
	})
	return w
}

// reread reads an object live, and fails if its spec is no longer that of the cached copy.
func (p *Publisher) reread(ctx context.Context, cached, into kube.Object) error {
	if err := p.Client.Get(ctx, kube.KindOf(cached), "", cached.GetName(), into); err != nil {
		return err
	}
	if into.GetUID() != cached.GetUID() || into.GetGeneration() != cached.GetGeneration() {
		return errEdited
	}
	return nil
}
