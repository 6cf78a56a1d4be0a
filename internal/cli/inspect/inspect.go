// Package inspect answers an operator's questions from the cluster alone: what is
// under way, and why. It changes nothing, and needs no running server.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/publish"
)

// View holds what was requested, and what would be decided next.
type View struct {
	// Ledger is empty if no pass has run.
	Ledger api.LedgerSpec
	// Scene is what the plan was made from.
	Scene *engine.Scene
	plan.Output
	// Failure is set while passes fail.
	Failure *publish.Failure
}

// Reader reads the present scene. Recorded says that there is a Ledger to go by.
type Reader func(ctx context.Context, recorded bool) (*engine.Scene, error)

// Offline returns the view of a scene that was read from files, or for a trial.
func Offline(scene *engine.Scene) View {
	return View{Ledger: scene.Dumped.Ledger, Scene: scene, Output: scene.Plan(), Failure: publish.FailureOf(scene.Survey.Snapshot.Pools)}
}

// Look reads the Ledger, and plans. What fails the replicas' passes may fail that too, and is then named.
func Look(ctx context.Context, client *kube.Client, read Reader) (View, error) {
	pools, err := kube.All[*api.Pool](ctx, client, kube.Pools)
	if err != nil {
		return View{}, err
	}
	v, err := look(ctx, client, read)
	v.Failure = publish.FailureOf(pools)
	if err != nil && v.Failure != nil {
		return v, fmt.Errorf("%s\n%w", v.Failure, err)
	}
	return v, err
}

func look(ctx context.Context, client *kube.Client, read Reader) (v View, err error) {
	v.Ledger, err = ReadLedger(ctx, client)
	if err != nil {
		return v, err
	}
	v.Scene, err = read(ctx, v.recorded())
	if err != nil {
		return v, err
	}
	v.Output = v.Scene.Plan()
	return v, nil
}

// ReadLedger returns an empty one if no pass has run.
func ReadLedger(ctx context.Context, client *kube.Client) (api.LedgerSpec, error) {
	l, err := store.Store{Client: client}.Read(ctx)
	switch {
	case errors.Is(err, store.ErrMissing):
		return api.LedgerSpec{}, nil
	case err != nil:
		return api.LedgerSpec{}, err
	}
	return l.Spec, nil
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

// named returns the item of that name in a list that is sorted by name, or nil.
func named[T any](list []T, name string, nameOf func(T) string) *T {
	i, found := slices.BinarySearchFunc(list, name, func(item T, name string) int { return strings.Compare(nameOf(item), name) })
	if !found {
		return nil
	}
	return &list[i]
}

func (v View) pinned(node string) *plan.Pinned {
	return named(v.Pinned, node, func(p plan.Pinned) string { return p.Name })
}

// withAllBlockers adds the further ones of a node that is asked to go to the reasons that a plan gives.
func (v View) withAllBlockers(node string, reasons []events.Reason) []events.Reason {
	obstructed := named(v.Obstructed, node, func(p plan.Pinned) string { return p.Name })
	if obstructed == nil {
		return reasons
	}
	further := slices.DeleteFunc(obstructed.Reasons(), func(r events.Reason) bool {
		return slices.ContainsFunc(reasons, func(told events.Reason) bool { return told.Code == r.Code && told.Object == r.Object })
	})
	return slices.Concat(reasons, further)
}

func drainOf(drains []events.Drain, node string) *events.Drain {
	return find(drains, func(d events.Drain) bool { return d.Node == node })
}

func reasonOf(r api.Reason) events.Reason { return events.Reason{Code: r.Code, Message: r.Message} }
