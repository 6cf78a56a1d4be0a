package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/snapshot"
)

// pauseTries is how often a pause or its end may lose the Ledger. Only passes that began
// before the pause have much to write, so it soon wins.
var pauseTries = wait.Backoff{Steps: 50}

// Paused is what a pause has stopped, and what it could not.
type Paused struct {
	// Ledger is the record as the pause left it, or nil if there is none. Its open
	// operations and its removals are past recall.
	Ledger *api.LedgerSpec
	// CalledOff lists the nodes whose drain has ended.
	CalledOff []string
	// Doubtful lists the nodes that keep their taint because a lost Ledger may have sent them for deletion.
	Doubtful []string
}

// Pause stops all scaling, and needs no server to be running. Once it returns no
// replica can get a send permit: one that planned earlier loses its write to the
// Ledger, and one that reads the Ledger later must first see the annotation.
func Pause(ctx context.Context, client *kube.Client, now time.Time) (Paused, error) {
	version, err := annotatePause(ctx, client, `"true"`)
	if err != nil {
		return Paused{}, err
	}
	l, calledOff, err := recordPause(ctx, store.Store{Client: client}, version, now)
	if err != nil {
		return Paused{}, fmt.Errorf("the annotation is set, but drains may run until the next event: %w", err)
	}
	paused := Paused{Ledger: l}
	for _, removal := range calledOff {
		paused.CalledOff = append(paused.CalledOff, removal.Node)
	}
	paused.Doubtful, err = liftOrphans(ctx, client, calledOff)
	if err != nil {
		err = fmt.Errorf("paused, but taints may be left; run the command again: %w", err)
	}
	return paused, err
}

// Resume ends a pause. The next pass decides afresh.
func Resume(ctx context.Context, client *kube.Client, now time.Time) error {
	version, err := annotatePause(ctx, client, "null")
	if err != nil {
		return err
	}
	_, err = store.Store{Client: client}.Update(ctx, pauseTries, now, func(spec *api.LedgerSpec) (bool, error) {
		// Written even if no pause is recorded: a replica that still sees the annotation would record it.
		ledger.SetPaused(spec, false, now)
		ledger.RequireVersion(spec, kube.Namespaces.Name, version)
		return true, nil
	})
	if errors.Is(err, store.ErrMissing) {
		return nil
	}
	return err
}

// annotatePause sets the annotation to a JSON value, and returns the Namespace's version.
func annotatePause(ctx context.Context, client *kube.Client, value string) (string, error) {
	stored := &corev1.Namespace{}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, api.PauseAnnotation, value)
	if err := client.Patch(ctx, kube.Namespaces, "", metav1.NamespaceSystem, patch, stored); err != nil {
		return "", fmt.Errorf("annotate namespace %s: %w", metav1.NamespaceSystem, err)
	}
	return stored.ResourceVersion, nil
}

// recordPause takes all that is not sent out of the Ledger, and makes replicas see that version of
// the Namespace before they plan. Where there is no Ledger it makes none, which would hide a
// loss: a replica checks the annotation itself after making one.
func recordPause(
	ctx context.Context, ledgers store.Store, version string, now time.Time,
) (*api.LedgerSpec, []api.NodeRemoval, error) {
	var calledOff []api.NodeRemoval
	l, err := ledgers.Update(ctx, pauseTries, now, func(spec *api.LedgerSpec) (bool, error) {
		old := spec.DeepCopy()
		calledOff = ledger.CancelUnsent(spec)
		if old.Paused && old.Seen[kube.Namespaces.Name] == version && !ledger.Differs(old, spec) {
			return false, nil
		}
		ledger.SetPaused(spec, true, now)
		ledger.RequireVersion(spec, kube.Namespaces.Name, version)
		return true, nil
	})
	if errors.Is(err, store.ErrMissing) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	return &l.Spec, calledOff, nil
}

// liftOrphans lifts the taints of the drains just called off, and those that an
// interrupted pause has left. It returns the nodes that it cannot judge.
func liftOrphans(ctx context.Context, client *kube.Client, calledOff []api.NodeRemoval) (doubtful []string, err error) {
	tainted, err := drainTainted(ctx, client)
	if err != nil {
		return nil, err
	}
	// As in a pass, only a read that follows the list proves a taint to be an orphan.
	removals, complete, err := recordedRemovals(ctx, client)
	if err != nil {
		return nil, err
	}
	var orphans []*snapshot.Node
	for _, n := range tainted {
		its := func(removal api.NodeRemoval) bool { return removal.Node == n.Name && removal.DrainID == n.DrainID }
		switch {
		case slices.ContainsFunc(removals, its):
		case complete || slices.ContainsFunc(calledOff, its):
			orphans = append(orphans, n)
		default:
			doubtful = append(doubtful, n.Name)
		}
	}
	drainer := drain.Drainer{Client: client}
	errs := make([]error, len(orphans))
	parallel.Each(parallelism, len(orphans), func(i int) {
		_, errs[i] = drainer.Lift(ctx, orphans[i].Name, orphans[i].DrainID)
	})
	return doubtful, errors.Join(errs...)
}

// drainTainted lists live the Nodes that have a drain's taint.
func drainTainted(ctx context.Context, client *kube.Client) ([]*snapshot.Node, error) {
	var tainted []*snapshot.Node
	_, err := client.ListAll(ctx, kube.Nodes, func(obj kube.Object) {
		if n := snapshot.NodeOf(obj.(*corev1.Node)); n.DrainTainted {
			tainted = append(tainted, n)
		}
	})
	return tainted, err
}

// recordedRemovals returns the Ledger's removals, and whether it can be trusted to have them all.
func recordedRemovals(ctx context.Context, client *kube.Client) (removals []api.NodeRemoval, complete bool, err error) {
	l, err := store.Store{Client: client}.Read(ctx)
	if errors.Is(err, store.ErrMissing) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	complete = l.Spec.HoldUntil.IsZero()
	for i := range l.Spec.Groups {
		g := &l.Spec.Groups[i]
		removals = append(removals, g.Removals...)
		complete = complete && !ledger.Unread(g)
	}
	return removals, complete, nil
}
