// Package ledger is how replicas agree without a lock. It holds the store, which
// is one object written only by compare-and-swap, and the rules that say when a
// request may go to a cloud. The rules are pure: they change a group's record,
// and the caller commits it.
//
// Clouds take absolute sizes with no precondition, so the last request to land
// wins, and a size that does not match its victims deletes a bystander. Every
// rule here exists to keep two different payloads for one group from ever being
// in flight together. docs/design.md gives the reasoning.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

var (
	// ErrConflict means that another replica wrote first. Read and plan again.
	ErrConflict = errors.New("the Ledger changed meanwhile")
	// ErrMissing means that the cluster has no Ledger.
	ErrMissing = errors.New("there is no Ledger")
)

// Store reads and writes the cluster's Ledger. It never uses a cache.
type Store struct {
	Client *kube.Client
}

// Read returns the Ledger, or ErrMissing.
func (s Store) Read(ctx context.Context) (*api.Ledger, error) {
	l := &api.Ledger{}
	switch err := s.Client.Get(ctx, kube.Ledgers, "", api.LedgerName, l); {
	case apierrors.IsNotFound(err):
		return nil, ErrMissing
	case err != nil:
		return nil, fmt.Errorf("read the Ledger: %w", err)
	case l.Spec.Schema > 1 && !l.Spec.Intact:
		return nil, fmt.Errorf("read the Ledger: its fields of schema %d are hidden: %w", l.Spec.Schema, kube.ErrOldCRD)
	}
	return l, CheckSchema(l)
}

// CheckSchema refuses a Ledger that a newer binary wrote: rewriting it would
// drop what this one does not know.
func CheckSchema(l *api.Ledger) error {
	if l.Spec.Schema > api.LedgerSchema {
		return fmt.Errorf("the Ledger has schema %d, but this binary knows only %d: upgrade Sluice", l.Spec.Schema, api.LedgerSchema)
	}
	return nil
}

// SetSchema marks a record as this binary's, so that an older one refuses it.
func SetSchema(spec *api.LedgerSpec) {
	spec.Schema, spec.Intact = api.LedgerSchema, true
}

// New returns an empty Ledger, under which nothing is done before holdUntil.
func New(holdUntil time.Time) *api.Ledger {
	return &api.Ledger{
		ObjectMeta: metav1.ObjectMeta{Name: api.LedgerName},
		Spec:       api.LedgerSpec{Schema: api.LedgerSchema, Intact: true, HoldUntil: api.At(holdUntil), WakeAt: api.At(holdUntil)},
	}
}

// Swap stores l if nobody has written since it was read, or creates it if it is
// new. Only a nil error means that this write is the one that counts: after any
// other, it may or may not have been stored.
func (s Store) Swap(ctx context.Context, l *api.Ledger, now time.Time) (*api.Ledger, error) {
	SetSchema(&l.Spec)
	summarize(l, now)
	l.ManagedFields = []metav1.ManagedFieldsEntry{{}} // asks the server not to keep them
	stored := &api.Ledger{}
	var err error
	if l.ResourceVersion == "" {
		err = kube.Explain(kube.Ledgers, s.Client.Create(ctx, kube.Ledgers, l, stored))
	} else if err = s.Client.Update(ctx, kube.Ledgers, l, stored); apierrors.IsNotFound(err) {
		return nil, ErrConflict
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return nil, ErrConflict
	case err != nil:
		return nil, fmt.Errorf("write the Ledger: %w", err)
	}
	return stored, nil
}

func summarize(l *api.Ledger, now time.Time) {
	l.Status.Operations, l.Status.Removals = 0, 0
	for i := range l.Spec.Groups {
		g := &l.Spec.Groups[i]
		if g.Operation != nil {
			l.Status.Operations++
		}
		l.Status.Removals += int32(len(g.Removals))
	}
	ready := metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionTrue, Reason: "Recording", LastTransitionTime: metav1.NewTime(now)}
	if !l.Spec.HoldUntil.IsZero() {
		ready.Status, ready.Reason = metav1.ConditionFalse, string(events.CodeLedgerLost)
		ready.Message = "requests sent under the previous Ledger might still land"
	}
	meta.SetStatusCondition(&l.Status.Conditions, ready)
}

// Differs reports whether next needs to be written in place of old. Newer
// versions alone are no reason: a pass that changes nothing writes nothing.
func Differs(old, next *api.LedgerSpec) bool {
	a, b := *old, *next
	a.Seen, b.Seen = nil, nil
	return !apiequality.Semantic.DeepEqual(a, b)
}
