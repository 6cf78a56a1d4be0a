package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/sandbox/world"
)

var errWrongOutcome = errors.New("the outcome is wrong")

// judge holds the story to the simulator's record, not to what Sluice says of itself.
func (s *story) judge(ctx context.Context) error {
	state, err := s.Look(ctx)
	if err != nil {
		return err
	}
	var (
		grownTo       []int
		shrinks       int
		removed, left []string
	)
	for _, write := range state.Writes {
		if write.After < write.Before {
			shrinks++
		} else {
			grownTo = append(grownTo, write.After)
		}
	}
	for _, removal := range s.Cloud.Removals() {
		removed = append(removed, removal.Machine.Name)
	}
	for _, m := range state.Machines {
		left = append(left, m.Name)
	}
	violations := s.Cloud.Violations()

	s.say("\nThe simulator's record")
	for _, c := range []struct {
		holds        bool
		claim, found string
	}{
		{
			slices.Equal(grownTo, []int{world.WebReplicas / 2, peakPods / 2}),
			"each rise in demand took one resize request, and added no spare node", fmt.Sprint("grown to ", grownTo),
		},
		{
			sameNames(removed, s.asked), fmt.Sprintf("exactly the %d annotated nodes were removed", len(s.asked)),
			fmt.Sprint("removed ", removed),
		},
		{sameNames(left, s.spared), fmt.Sprintf("the %d bystanders are still there", len(s.spared)), fmt.Sprint("left ", left)},
		{
			shrinks < len(s.asked),
			fmt.Sprintf("removals shared resize requests: %d nodes in %d", len(s.asked), shrinks), "none was shared",
		},
		{len(violations) == 0, "no resize request was outdated or refused, and no node went undrained", fmt.Sprint(violations)},
	} {
		if c.holds {
			s.say("   ok      %s", c.claim)
		} else {
			s.say("   WRONG   %s\n           %s", c.claim, display.Escape(c.found))
			err = errWrongOutcome
		}
	}
	return err
}

func sameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
