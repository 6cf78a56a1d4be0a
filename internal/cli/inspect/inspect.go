// Package inspect answers an operator's questions from the cluster alone: what is
// under way, and why. It changes nothing, and needs no running server.
package inspect

import (
	"context"
	"errors"
	"fmt"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/publish"
)

// View holds what was requested, and what would be decided next.
type View struct {
	// Ledger is empty if no pass has run.
	Ledger api.LedgerSpec
	Plan   events.Plan
	// Failure is set while passes fail.
	Failure *publish.Failure
}

// Planner makes the present plan. Recorded says that there is a Ledger to go by.
type Planner func(ctx context.Context, recorded bool) (events.Plan, error)

// Look reads the Ledger, and plans. What fails the replicas' passes may fail that too, and is then named.
func Look(ctx context.Context, client *kube.Client, plan Planner) (View, error) {
	pools, err := kube.All[*api.Pool](ctx, client, kube.Pools)
	if err != nil {
		return View{}, err
	}
	v, err := look(ctx, client, plan)
	v.Failure = publish.FailureOf(pools)
	if err != nil && v.Failure != nil {
		return v, fmt.Errorf("%s\n%w", v.Failure, err)
	}
	return v, err
}

func look(ctx context.Context, client *kube.Client, plan Planner) (v View, err error) {
	l, err := store.Store{Client: client}.Read(ctx)
	if err == nil {
		v.Ledger = l.Spec
	} else if !errors.Is(err, store.ErrMissing) {
		return v, err
	}
	v.Plan, err = plan(ctx, v.recorded())
	return v, err
}

func (v View) recorded() bool { return v.Ledger.Schema > 0 }

// removal returns nils unless the node is on its way out.
func (v View) removal(node string) (*api.Group, *api.NodeRemoval) {
	for i := range v.Ledger.Groups {
		if removal := v.Ledger.Groups[i].Removal(node); removal != nil {
			return &v.Ledger.Groups[i], removal
		}
	}
	return nil, nil
}

func find[T any](list []T, is func(T) bool) *T {
	for i := range list {
		if is(list[i]) {
			return &list[i]
		}
	}
	return nil
}

func drainOf(drains []events.Drain, node string) *events.Drain {
	return find(drains, func(d events.Drain) bool { return d.Node == node })
}

func reasonOf(r api.Reason) events.Reason { return events.Reason{Code: r.Code, Message: r.Message} }
