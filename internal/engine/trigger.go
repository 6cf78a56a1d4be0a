package engine

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/tracing"
)

// Hint names an object that a pass must have seen.
type Hint struct {
	Kind      *kube.Kind
	Namespace string
	Name      string
	// Version is zero if the event carried none. Such an event always gets a pass.
	Version kube.Version
}

// maxOrigins is how many of the events that share a pass are remembered.
const maxOrigins = 16

// Origin is the event behind a trigger.
type Origin struct {
	ID, Type string
	Trace    tracing.Context
}

// Trigger is why a pass is asked for.
type Trigger struct {
	Hints []Hint
	// Tick asks for a pass even if nothing has changed.
	Tick bool
	// Reread says that the groups of these clouds have changed, and must be read before the plan.
	Reread []api.Cloud
	// Origins are the events that ask. The first counts as the cause of what the pass does.
	Origins []Origin
}

// bareTick is how a person says "I have changed something".
func (t Trigger) bareTick() bool { return t.Tick && len(t.Hints) == 0 }

// mergedTrigger is any number of triggers as one, of bounded size.
type mergedTrigger struct {
	// Trigger has one hint for each kind: the one that is hardest to cover.
	Trigger
	anyBareTick bool
}

func (d *mergedTrigger) add(t Trigger) {
	// An event about an object is a likelier cause than a tick that came just before it.
	if len(d.Hints) == 0 && len(t.Hints) > 0 {
		d.Origins = slices.Concat(t.Origins, d.Origins)
	} else {
		d.Origins = append(d.Origins, t.Origins...)
	}
	d.Origins = d.Origins[:min(len(d.Origins), maxOrigins)]
	d.Tick = d.Tick || t.Tick
	d.anyBareTick = d.anyBareTick || t.bareTick()
	for _, cloud := range t.Reread {
		if !slices.Contains(d.Reread, cloud) {
			d.Reread = append(d.Reread, cloud)
		}
	}
	for _, h := range t.Hints {
		i := slices.IndexFunc(d.Hints, func(kept Hint) bool { return kept.Kind == h.Kind })
		switch {
		case i < 0:
			d.Hints = append(d.Hints, h)
		case h.Version == 0 || d.Hints[i].Version != 0 && h.Version > d.Hints[i].Version:
			d.Hints[i] = h
		}
	}
}

// Result is what a pass came to.
type Result struct {
	// Outcome is Decided, NoChange or AlreadySeen.
	Outcome events.Outcome
	// Plan is empty if the outcome is AlreadySeen.
	Plan events.Plan
	// Cause is the event that the pass ran for.
	Cause api.Cause
	// ForSink says that the decision is news to the sink.
	ForSink bool
}
