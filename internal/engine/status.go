package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/plan"
)

var errPoolEdited = errors.New("the Pool was edited meanwhile")

// writeStatus edits a Pool's status, starting from the cached copy. It does
// nothing if the spec has changed since, or if edit leaves the status as it is.
func (e *Engine) writeStatus(ctx context.Context, cached *api.Pool, edit func(*api.PoolStatus)) error {
	pool := cached.DeepCopy()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		old := pool.Status.DeepCopy()
		if edit(&pool.Status); apiequality.Semantic.DeepEqual(old, &pool.Status) {
			return nil
		}
		stored := &api.Pool{}
		err := e.Client.UpdateStatus(ctx, kube.Pools, pool, stored)
		if err == nil {
			// The next comparison is with the cache, which must have this write.
			return e.cache.AwaitVersion(ctx, kube.Pools, kube.ParseVersion(stored.ResourceVersion))
		}
		if apierrors.IsConflict(err) {
			pool = &api.Pool{}
			if err := e.Client.Get(ctx, kube.Pools, "", cached.Name, pool); err != nil {
				return err
			}
			if pool.UID != cached.UID || pool.Generation != cached.Generation {
				return errPoolEdited
			}
		}
		return err
	})
}

// markPool makes sure, before a Pool's first resize, that its status shows that
// a Ledger has existed. Without that, a lost Ledger would pass for a first install.
func (r *round) markPool(ctx context.Context, p *plan.Pool) bool {
	if p.Status.Ledger != "" {
		return true
	}
	err := r.writeStatus(ctx, p.Pool, func(s *api.PoolStatus) { s.Ledger = string(r.old.UID) })
	if err != nil {
		r.Log.Warn("resize put off: the Pool's status could not be written", "pool", p.Name, "error", err)
	}
	return err == nil
}

// publishStatus brings the status of every Pool up to date, from one snapshot.
func (r *round) publishStatus(ctx context.Context) {
	inParallel(len(r.out.Pools), func(i int) {
		pool := r.out.Pools[i].Pool
		err := r.writeStatus(ctx, pool.Pool, func(s *api.PoolStatus) { r.describe(s, r.out.Pools[i], r.out.Plan.Pools[i]) })
		if err != nil && !apierrors.IsNotFound(err) && !errors.Is(err, errPoolEdited) {
			r.Log.Warn("Pool status not written", "pool", pool.Name, "error", err)
		}
	})
}

func (r *round) describe(s *api.PoolStatus, state plan.PoolState, report events.Pool) {
	p, g := state.Pool, &api.Group{}
	if r.survey.PoolOf(p.Key) == p && p.Key != "" {
		g = r.out.Ledger.Group(p.Key)
	}
	*s = api.PoolStatus{
		ObservedGeneration: p.Generation, Nodes: int32(len(p.Nodes)), Size: int32(g.Size), Target: int32(g.Target),
		Draining: int32(len(g.Victims)), MinNodes: int32(state.Min), MaxNodes: int32(state.Max),
		Ledger: string(r.stored.UID), Conditions: s.Conditions,
	}
	for _, n := range p.Nodes {
		if n.Ready {
			s.ReadyNodes++
		}
	}
	if g.Operation != nil {
		s.Operation = g.Operation.Key
	}
	set := func(kind string, is bool, reason, message string) {
		status := metav1.ConditionFalse
		if is {
			status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&s.Conditions, metav1.Condition{
			Type: kind, Status: status, Reason: reason, Message: clip(message), ObservedGeneration: p.Generation, LastTransitionTime: metav1.NewTime(r.at),
		})
	}

	if hold := state.Hold; hold != nil {
		set(api.ConditionReady, false, string(hold.Code), hold.Message)
	} else {
		set(api.ConditionReady, true, string(cmp.Or(p.Spec.Mode, api.ModeActive)), "")
	}
	switch coming := g.Target - g.Lost() - ledger.Registered(g, p.Nodes); {
	case coming > 0 && state.Hold == nil:
		set(api.ConditionScaling, true, "Growing", fmt.Sprintf("%d of %d nodes have yet to register", coming, g.Target))
	case len(g.Victims) > 0:
		set(api.ConditionScaling, true, "Shrinking", fmt.Sprintf("%d nodes are leaving", len(g.Victims)))
	default:
		set(api.ConditionScaling, false, "Steady", "")
	}
	troubles := slices.DeleteFunc(slices.Clone(report.Reasons), func(reason events.Reason) bool { return reason.Code == events.CodeSettling })
	if len(troubles) > 0 {
		set(api.ConditionDegraded, true, string(troubles[0].Code), sentence(troubles))
	} else {
		set(api.ConditionDegraded, false, "Healthy", "")
	}
}
