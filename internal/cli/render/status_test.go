package render

import (
	"strings"
	"testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/cli/inspect"
)

func TestTheHeadlineCountsWhatItsSectionDoes(t *testing.T) {
	s := inspect.Status{Pools: make([]inspect.Pool, 2)}
	s.Pools[0].Reasons = []events.Reason{{Code: events.CodePaused}, {Code: events.CodeObserveMode}}
	s.Pools[1].Reasons = []events.Reason{{Code: events.CodeSettling}}
	var out strings.Builder
	err := Status(&out, s)
	for _, want := range []string{"1 held-back pool.", "Held back (1)", "Settling (1)"} {
		if err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("want %q in %s, %v", want, &out, err)
		}
	}
}
