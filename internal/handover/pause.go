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
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/snapshot"
)

// maxFences is how often Pause may lose the Ledger. Only passes that began before
// the pause have much to write, so it soon wins.
const maxFences = 50

// Paused is what a pause has stopped, and what it could not.
type Paused struct {
	// Ledger is the record as the pause left it, or nil if there is none. Its open
	// operations and its victims are past recall.
	Ledger *api.LedgerSpec
	// CalledOff lists the nodes whose drain has ended.
	CalledOff []string
	// Doubtful lists the nodes that keep their taint because a lost Ledger may have named them.
	Doubtful []string
}

// Pause stops all orders, and needs no server to be running. Once it returns no
// replica can claim a resize: one that planned earlier loses its write to the
// Ledger, and one that reads the Ledger later must first see the annotation.
func Pause(ctx context.Context, client *kube.Client, now time.Time) (Paused, error) {
	version, err := annotatePause(ctx, client, `"true"`)
	if err != nil {
		return Paused{}, err
	}
	l, calledOff, err := fence(ctx, store.Store{Client: client}, version, now)
	if err != nil {
		return Paused{}, fmt.Errorf("the annotation is set, but drains may run until the next event: %w", err)
	}
	paused := Paused{Ledger: l}
	for _, v := range calledOff {
		paused.CalledOff = append(paused.CalledOff, v.Node)
	}
	if paused.Doubtful, err = liftOrphans(ctx, client, calledOff); err != nil {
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
	ledgers := store.Store{Client: client}
	conflict := func(err error) bool { return errors.Is(err, store.ErrConflict) }
	err = retry.OnError(wait.Backoff{Steps: maxFences}, conflict, func() error {
		l, err := ledgers.Read(ctx)
		if err != nil {
			return err
		}
		// Written even if no pause is recorded: a replica that still sees the annotation would record it.
		recordPause(&l.Spec, false, version, now)
		_, err = ledgers.Swap(ctx, l, now)
		return err
	})
	if errors.Is(err, store.ErrMissing) {
		return nil
	}
	return err
}

// recordPause also makes replicas see that version of the Namespace before they plan, and wakes one.
func recordPause(l *api.LedgerSpec, paused bool, version string, now time.Time) {
	if l.Seen == nil {
		l.Seen = map[string]string{}
	}
	l.Paused, l.Seen[kube.Namespaces.Name], l.WakeAt = paused, version, api.At(now)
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

// fence takes all that is not sent out of the Ledger. Where there is none it makes
// none, which would hide a loss: a replica checks the annotation itself after making one.
func fence(ctx context.Context, ledgers store.Store, version string, now time.Time) (*api.LedgerSpec, []api.NodeRemoval, error) {
	for attempt := 1; ; attempt++ {
		l, err := ledgers.Read(ctx)
		if errors.Is(err, store.ErrMissing) {
			return nil, nil, nil
		} else if err != nil {
			return nil, nil, err
		}
		old := l.Spec.DeepCopy()
		var calledOff []api.NodeRemoval
		for i := range l.Spec.Groups {
			g := &l.Spec.Groups[i]
			g.Removals = slices.DeleteFunc(g.Removals, func(v api.NodeRemoval) bool {
				if v.Cancellable() {
					calledOff = append(calledOff, v)
				}
				return v.Cancellable()
			})
			g.Retarget(0)
		}
		if old.Paused && old.Seen[kube.Namespaces.Name] == version && !ledger.Differs(old, &l.Spec) {
			return old, nil, nil
		}
		recordPause(&l.Spec, true, version, now)
		if _, err = ledgers.Swap(ctx, l, now); !errors.Is(err, store.ErrConflict) || attempt == maxFences {
			return &l.Spec, calledOff, err
		}
	}
}

// liftOrphans lifts the taints of the drains just called off, and those that an
// interrupted pause has left. It returns the nodes that it cannot judge.
func liftOrphans(ctx context.Context, client *kube.Client, calledOff []api.NodeRemoval) (doubtful []string, err error) {
	var marked []*snapshot.Node
	if _, err := client.ListAll(ctx, kube.Nodes, func(obj kube.Object) {
		if n := snapshot.NodeOf(obj.(*corev1.Node)); n.DrainTainted {
			marked = append(marked, n)
		}
	}); err != nil {
		return nil, err
	}
	// As in a pass, only a read that follows the list proves a taint to be an orphan.
	l, err := store.Store{Client: client}.Read(ctx)
	if err != nil && !errors.Is(err, store.ErrMissing) {
		return nil, err
	}
	whole := err == nil && l.Spec.HoldUntil.IsZero() && !slices.ContainsFunc(l.Spec.Groups, func(g api.Group) bool { return ledger.Unread(&g) })
	var orphans []*snapshot.Node
	for _, n := range marked {
		its := func(v api.NodeRemoval) bool { return v.Node == n.Name && v.DrainID == n.DrainID }
		switch {
		case err == nil && slices.ContainsFunc(l.Spec.Groups, func(g api.Group) bool { return slices.ContainsFunc(g.Removals, its) }):
		case whole || slices.ContainsFunc(calledOff, its):
			orphans = append(orphans, n)
		default:
			doubtful = append(doubtful, n.Name)
		}
	}
	errs := make([]error, len(orphans))
	_ = inParallel(len(orphans), func(i int) error {
		_, errs[i] = drain.Drainer{Client: client}.Lift(ctx, orphans[i].Name, orphans[i].DrainID)
		return nil
	})
	return doubtful, errors.Join(errs...)
}
