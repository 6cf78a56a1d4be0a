// Package announce finds the transitions of one round, and words the events that tell the sink of them.
// It is pure. What the sink knows already is in the Ledger, so every replica finds the same ones, once.
package announce

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/plan"
)

const (
	// maxAnnounced bounds the nodes, or sets of pods, of one type that the Ledger remembers. Others are told of as these end.
	maxAnnounced = 100
	// maxReasons and maxMessage keep an event small.
	maxReasons, maxMessage = 5, 400
)

// Input is a round that is about to commit.
type Input struct {
	// Before is the Ledger as the round read it. The decision has the record that is to replace it.
	Before   *api.Ledger
	Decision *plan.Output
	// Removed are the nodes whose removal the round sees confirmed.
	Removed []api.Removal
	Cause   api.Cause
	Now     time.Time
}

// finder gathers the news of one round.
type finder struct {
	Input
	news ledger.News
	// spare is the outbox's space for events that could as well be told later.
	spare int
}

// Find returns what the round adds to the outbox.
func Find(in Input) ledger.News {
	box := &in.Before.Spec.Outbox
	f := &finder{Input: in, spare: ledger.SpareOutboxBytes(box)}
	f.findPause()
	f.findRemovedNodes()
	f.findResizes()
	// A plan that only grows has not looked at everything, so what it leaves out has not ended. A whole one follows.
	if in.Decision.Partial {
		f.keepAllBut(events.TypePaused)
		return f.news
	}
	f.findFailedPools()
	f.findStuckPods()
	f.findBlockedNodes()
	f.findDryRuns()
	return f.news
}

// transition is an event before it has an ID.
type transition struct {
	eventType, subject, pool string
	reason                   events.Code
	dryRun                   bool
	// cause is the round's if it is zero.
	cause api.Cause
	data  string
}

func dataOf[T any](data T) string {
	text, _ := display.JSON(data) // these types hold nothing that can fail
	return string(text)
}

// tell adds an event. Its ID follows from the Ledger that is replaced, which only one write can do.
func (f *finder) tell(t transition) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", f.Before.UID, f.Before.ResourceVersion, t.eventType, t.subject, t.data))
	e := api.OutgoingEvent{
		ID: fmt.Sprintf("%x", sum[:16]), Type: t.eventType, Subject: display.Escape(t.subject), Time: api.At(f.Now),
		Pool: t.pool, Reason: t.reason, DryRun: t.dryRun, Cause: cmp.Or(t.cause, f.Cause), Data: t.data,
	}
	f.spare -= ledger.SizeOfEvent(e)
	f.news.Events = append(f.news.Events, e)
}

// announced returns what the sink has been told by events of one type.
func (f *finder) announced(eventType string) []api.Announced {
	return slices.DeleteFunc(slices.Clone(f.Before.Spec.Outbox.Announced), func(a api.Announced) bool { return a.Type != eventType })
}

func (f *finder) keep(a ...api.Announced) { f.news.Announced = append(f.news.Announced, a...) }

func (f *finder) keepAllBut(eventType string) {
	for _, a := range f.Before.Spec.Outbox.Announced {
		if a.Type != eventType {
			f.keep(a)
		}
	}
}

// state is something that lasts. It is news when it begins, and when its gist changes.
type state struct {
	subject, gist string
	// event is only worded if it is news.
	event func() transition
}

// follow tells of the states of one type that are news, and forgets those that have ended.
// While the outbox is crowded they wait, and the sink later learns how things stand by then.
func (f *finder) follow(eventType string, states []state, most int) {
	told := f.announced(eventType)
	var news []state
	for _, s := range states {
		i := slices.IndexFunc(told, func(a api.Announced) bool { return a.Subject == s.subject && a.Gist == s.gist })
		if i < 0 {
			news = append(news, s)
			continue
		}
		f.keep(told[i])
		most--
	}
	for _, s := range news {
		if most <= 0 || f.spare <= 0 {
			return
		}
		most--
		t := s.event()
		t.eventType, t.subject = eventType, s.subject
		f.tell(t)
		f.keep(api.Announced{Type: eventType, Subject: s.subject, Gist: s.gist, Since: api.At(f.Now)})
	}
}

// brief cuts reasons down for an event. The result is never nil.
func brief(reasons []events.Reason) []events.Reason {
	short := append([]events.Reason{}, reasons[:min(len(reasons), maxReasons)]...)
	for i := range short {
		short[i].Message = display.Clip(maxMessage, short[i].Message)
	}
	return short
}

func firstCode(reasons []events.Reason) events.Code {
	if len(reasons) == 0 {
		return ""
	}
	return reasons[0].Code
}

func bySubject(a, b state) int { return cmp.Compare(a.subject, b.subject) }
