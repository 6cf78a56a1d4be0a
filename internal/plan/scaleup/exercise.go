package scaleup

import (
	"cmp"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// ForExercise adds the one node of an exercise, unless it could not be removed again. It returns why it does not, or nil.
func ForExercise(c *state.Cluster) *events.Reason {
	for _, p := range c.Pools {
		e := p.Exercise
		if e == nil || !c.Await(e.Until.Time) {
			continue
		}
		// One request is all it gets: what comes of that is the result.
		if p.Record.Sequence != e.Sequence || p.Record.Size != e.From {
			continue
		}
		block := cmp.Or(c.Heed(c.CannotGrowForExercise(p)), disruption.NewChecker(c).CheckExercise(p))
		if block != nil {
			return new(block.Reason())
		}
		if p.CanAdd(nil) <= 0 {
			return new(p.AtLimit())
		}
		c.ScaleUp(p, 1, reason.For(events.CodeExercise, p.Object, "sluice doctor --exercise asks for one node"))
	}
	return nil
}
