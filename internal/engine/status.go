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
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/plan"
)

var errEdited = errors.New("its spec was edited meanwhile")

// statusWrite is what came of bringing one status up to date.
type statusWrite struct {
	// written says that it was changed, and raced that another writer was overruled.
	written, raced bool
	err            error
}

// writeStatus edits the status of a Pool or PoolGroup, starting from the cached copy.
// It does nothing if the spec has changed since, or if edit changes nothing.
func writeStatus[O kube.Object](ctx context.Context, e *Engine, cached O, edit func(O)) (w statusWrite) {
	kind, obj := kube.KindOf(cached), cached.DeepCopyObject().(O)
	w.err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		old := obj.DeepCopyObject()
		if edit(obj); apiequality.Semantic.DeepEqual(old, obj) {
			return nil
		}
		stored := kind.New()
		err := e.Client.UpdateStatus(ctx, kind, obj, stored)
		if err == nil {
			w.written, w.raced = true, obj.GetResourceVersion() != cached.GetResourceVersion()
			// The next comparison is with the cache, which must have this write.
			return e.cache.AwaitVersion(ctx, kind, kube.ParseVersion(stored.GetResourceVersion()))
		}
		if apierrors.IsConflict(err) {
			obj = kind.New().(O)
			if err := e.Client.Get(ctx, kind, "", cached.GetName(), obj); err != nil {
				return err
			}
			if obj.GetUID() != cached.GetUID() || obj.GetGeneration() != cached.GetGeneration() {
				return errEdited
			}
		}
		return err
	})
	return w
}

// markPool makes sure, before a Pool's first resize, that its status shows that
// a Ledger has existed. Without that, a lost Ledger would pass for a first install.
func (r *round) markPool(ctx context.Context, p *plan.Pool) bool {
	if p.Status.Ledger != "" {
		return true
	}
	err := writeStatus(ctx, r.Engine, p.Pool, func(p *api.Pool) { p.Status.Ledger = string(r.old.UID) }).err
	if err != nil {
		r.Log.Warn("resize put off: the Pool's status could not be written", "pool", p.Name, "error", err)
	}
	return err == nil
}

// publishStatus brings the status of every Pool and PoolGroup up to date, from one
// snapshot. A status is no event, so one that may be wrong gets a wake-up.
func (r *round) publishStatus(ctx context.Context) error {
	pools, groups := r.out.Pools, r.out.Groups
	writes, names := make([]statusWrite, len(pools)+len(groups)), make([]string, len(pools)+len(groups))
	inParallel(len(writes), func(i int) {
		if i < len(pools) {
			names[i] = "pool/" + pools[i].Pool.Name
			writes[i] = writeStatus(ctx, r.Engine, pools[i].Pool.Pool, func(p *api.Pool) { r.describe(&p.Status, pools[i], r.out.Plan.Pools[i]) })
			return
		}
		state := groups[i-len(pools)]
		names[i] = "poolgroup/" + state.Group.Name
		writes[i] = writeStatus(ctx, r.Engine, state.Group, func(g *api.PoolGroup) { r.describeGroup(&g.Status, state) })
	})

	// Of two replicas that disagree, either may have the older snapshot.
	doubt, outdated := false, !r.unrecorded && r.cache.Generation() != r.view.Generation
	for i, w := range writes {
		failed := w.err != nil && !apierrors.IsNotFound(w.err)
		if failed && !errors.Is(w.err, errEdited) {
			r.Log.Warn("status not written", "object", names[i], "error", w.err)
		}
		doubt = doubt || failed || w.raced || w.written && outdated
	}
	if !doubt {
		return nil
	}
	if err := r.wakeSoon(ctx); err != nil {
		return fmt.Errorf("a status may be out of date, and no wake-up could be stored: %w", err)
	}
	return nil
}

// wakeSoon makes sure that the Ledger asks for a pass within the poll interval.
func (r *round) wakeSoon(ctx context.Context) error {
	for conflicts := 0; ; conflicts++ {
		l, err := r.store.Read(ctx)
		if err != nil {
			return err
		}
		now := r.now()
		if at, soon := l.Spec.WakeAt.Time, now.Add(r.Settings.Poll); !at.After(now) || at.After(soon) {
			l.Spec.WakeAt = api.At(soon)
			l, err = r.store.Swap(ctx, l, now)
		}
		if err == nil {
			r.stored = l
		}
		if !errors.Is(err, store.ErrConflict) || conflicts == maxConflicts {
			return err
		}
	}
}

// conditionSetter returns a function that sets one condition of an object.
func (r *round) conditionSetter(conditions *[]metav1.Condition, generation int64) func(kind string, is bool, reason, message string) {
	return func(kind string, is bool, reason, message string) {
		status := metav1.ConditionFalse
		if is {
			status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(conditions, metav1.Condition{
			Type: kind, Status: status, Reason: reason, Message: clip(message), ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(r.at),
		})
	}
}

func (r *round) describeGroup(s *api.PoolGroupStatus, state plan.GroupState) {
	conditions := s.Conditions
	*s = *state.Status.DeepCopy()
	s.ObservedGeneration, s.Conditions = state.Group.Generation, conditions
	if set := r.conditionSetter(&s.Conditions, s.ObservedGeneration); state.Invalid != nil {
		set(api.ConditionReady, false, string(state.Invalid.Code), state.Invalid.Message)
	} else {
		set(api.ConditionReady, true, "Enforced", "")
	}
}

func (r *round) describe(s *api.PoolStatus, state plan.PoolState, report events.Pool) {
	p, g := state.Pool, &api.Group{}
	if r.survey.PoolOf(p.Key) == p && p.Key != "" {
		g = r.out.Ledger.Group(p.Key)
	}
	*s = api.PoolStatus{
		ObservedGeneration: p.Generation, Nodes: int32(len(p.Nodes)), Size: int32(g.Size), Target: int32(g.Target),
		Draining: int32(len(g.Removals)), MinNodes: int32(state.Min), MaxNodes: int32(state.Max),
		ReadyNodes: int32(report.ReadyNodes), Ledger: string(r.stored.UID), Conditions: s.Conditions,
		Mode: cmp.Or(p.Spec.Mode, api.ModeActive), Adopted: p.Adopted,
	}
	for _, n := range p.Nodes {
		if g.IsOutdated(n.Name) {
			s.OutdatedNodes++
		} else {
			s.UpToDateNodes++
		}
	}
	if g.Operation != nil {
		s.Operation = g.Operation.Key
	}
	set := r.conditionSetter(&s.Conditions, p.Generation)

	if hold := state.Hold; hold != nil {
		set(api.ConditionReady, false, string(hold.Code), hold.Message)
	} else {
		set(api.ConditionReady, true, string(cmp.Or(p.Spec.Mode, api.ModeActive)), "")
	}
	switch coming := g.Target - g.Lost() - ledger.Registered(g, p.Nodes); {
	case coming > 0 && state.Hold == nil:
		set(api.ConditionScaling, true, "Growing", fmt.Sprintf("%d of %d nodes have yet to register", coming, g.Target))
	case len(g.Removals) > 0:
		set(api.ConditionScaling, true, "Shrinking", fmt.Sprintf("%d nodes are leaving", len(g.Removals)))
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
