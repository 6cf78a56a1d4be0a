// Package ledger is how replicas agree without a lock. The Ledger is one object, written
// only by compare-and-swap. This package holds the rules that change it, and that say
// when a request may go to a cloud. They are pure: package store reads and writes the object.
//
// Clouds take absolute sizes with no precondition, so the last request to land
// wins, and a size that does not match its victims deletes a bystander. Every
// rule here exists to keep two different payloads for one group from ever being
// in flight together. docs/design.md gives the reasoning.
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

// Summarize derives the status from the spec, before a write.
func Summarize(l *api.Ledger, now time.Time) {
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

// Unread reports whether a group may have machines on their way out that the Ledger has yet to learn of.
func Unread(g *api.Group) bool {
	return !g.Known() && (g.Outage == nil || g.Outage.Reason.Code != events.CodeGroupNotFound)
}
