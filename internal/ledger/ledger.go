// Package ledger is how replicas agree without a lock. The Ledger is one object, written
// only by compare-and-swap. This package holds every transition that changes it, and the
// rules that say when a request may go to a cloud. It is pure: package store reads and
// writes the object.
//
// Clouds take absolute sizes with no precondition, so the last request to land wins, and
// a size that does not match the machines to remove deletes a bystander. The rules exist
// to keep two different resize requests for one group from ever being in flight together.
// docs/development/protocol.md gives the reasoning.
package ledger

import (
	"fmt"
	"time"

	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// New returns an empty Ledger, under which nothing is done before holdUntil.
func New(holdUntil time.Time) *api.Ledger {
	return &api.Ledger{
		ObjectMeta: metav1.ObjectMeta{Name: api.LedgerName},
		Spec: api.LedgerSpec{
			Schema: api.LedgerSchema, Intact: true, HoldUntil: api.At(holdUntil), WakeAt: api.At(holdUntil),
		},
	}
}

// CheckSchema refuses a Ledger that a newer binary wrote: rewriting it would
// drop what this one does not know.
func CheckSchema(l *api.Ledger) error {
	if l.Spec.Schema > api.LedgerSchema {
		return fmt.Errorf("the Ledger has schema %d, but this binary knows only %d: upgrade Sluice",
			l.Spec.Schema, api.LedgerSchema)
	}
	return nil
}

// Next returns the Ledger that is to replace old: spec, with the time of the next pass, in this
// binary's schema. An older schema is thus reason enough to write. That shuts out older
// replicas, and fails on an older CRD, before anything is done.
func Next(old *api.Ledger, spec *api.LedgerSpec, wakeAt time.Time) *api.Ledger {
	next := &api.Ledger{ObjectMeta: old.ObjectMeta, Spec: *spec, Status: *old.Status.DeepCopy()}
	next.Spec.WakeAt = api.At(wakeAt)
	setSchema(&next.Spec)
	return next
}

// Differs reports whether next needs to be written in place of old. Newer
// versions alone are no reason: a pass that changes nothing writes nothing.
func Differs(old, next *api.LedgerSpec) bool {
	a, b := *old, *next
	a.Seen, b.Seen = nil, nil
	a.Listed, b.Listed = nil, nil
	return !apiequality.Semantic.DeepEqual(a, b)
}

// PrepareWrite sets what every write carries: this binary's schema, and a status that sums up the spec.
func PrepareWrite(l *api.Ledger, now time.Time) {
	setSchema(&l.Spec)
	summarize(l, now)
	l.ManagedFields = []metav1.ManagedFieldsEntry{{}} // asks the server not to keep them
}

func setSchema(spec *api.LedgerSpec) {
	spec.Schema = api.LedgerSchema
	spec.Intact = true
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
	ready := metav1.Condition{
		Type: api.ConditionReady, Status: metav1.ConditionTrue, Reason: "Recording", LastTransitionTime: metav1.NewTime(now),
	}
	if !l.Spec.HoldUntil.IsZero() {
		ready.Status = metav1.ConditionFalse
		ready.Reason = string(events.CodeLedgerLost)
		ready.Message = "requests sent under the previous Ledger might still land"
	}
	meta.SetStatusCondition(&l.Status.Conditions, ready)
}

// RecordSeen records, by kind, the resourceVersions and the lists that a write is based on.
func RecordSeen(spec *api.LedgerSpec, versions map[string]string, listed map[string]api.Listing) {
	spec.Seen = versions
	spec.Listed = listed
}

// RequireVersion makes every replica catch up with a resourceVersion of a kind before it plans.
func RequireVersion(spec *api.LedgerSpec, kind, version string) {
	if spec.Seen == nil {
		spec.Seen = map[string]string{}
	}
	spec.Seen[kind] = version
}

// WakeWithin asks for a pass within d from now, and reports whether that changed the Ledger.
func WakeWithin(spec *api.LedgerSpec, d time.Duration, now time.Time) (changed bool) {
	latest := now.Add(d)
	if spec.WakeAt.After(now) && !spec.WakeAt.After(latest) {
		return false
	}
	spec.WakeAt = api.At(latest)
	return true
}
