package engine

import (
	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

// Hint names an object that a pass must have seen.
type Hint struct {
	Kind      *kube.Kind
	Namespace string
	Name      string
	// Version is zero if the event carried none. Such an event always gets a pass.
	Version kube.Version
}

// Trigger is why a pass is asked for.
type Trigger struct {
	Hints []Hint
	// Tick asks for a pass even if nothing has changed.
	Tick bool
	// Reread says that the groups of these clouds have changed, and must be read before the plan.
	Reread []api.Cloud
}

// Result is what a pass came to.
type Result struct {
	// Outcome is Decided, NoChange or AlreadySeen.
	Outcome events.Outcome
	// Plan is empty if the outcome is AlreadySeen.
	Plan events.Plan
}
