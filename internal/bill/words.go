package bill

import (
	"fmt"
	"math"

	"sluice.dev/sluice/internal/display"
)

// What a sum covers is worded here, so that the table, the CSV and the report own up to the same gaps.

// Covers says what the month's Cost is of.
func (m *Month) Covers() string {
	text := "in the " + display.Span(m.Hours) + " on record"
	if m.MissingHours > 0 {
		text += "; the other " + display.Span(m.MissingHours) + " so far are not"
	}
	return text + withoutUnpriced(m.UnpricedNodeHours)
}

// Projects says what Projected adds to the month's Cost.
func (m *Month) Projects() string {
	text := fmt.Sprintf("with the other %.1f of the month's %.0f hours at the present cost", m.allHours()-m.Hours, m.allHours())
	if withoutUnpriced(m.UnpricedNodeHours) != "" {
		text += ", and those node-hours at any price that their Pool has now"
	}
	return text
}

// Caveats are the sentences that must go with a trial's result.
func (t *Trial) Caveats() (sentences []string) {
	if t.Saving != nil && math.Round(max(t.Held.UnpricedNodeHours, t.WouldHold.UnpricedNodeHours)*10) > 0 {
		sentences = append(sentences, fmt.Sprintf("That leaves out node-hours without a price: %.1f held, and %.1f that Sluice would have.",
			t.Held.UnpricedNodeHours, t.WouldHold.UnpricedNodeHours))
	}
	if t.MissingHours > 0 {
		sentences = append(sentences, "That leaves out "+display.Span(t.MissingHours)+" in which no replica ran.")
	}
	return append(sentences, "This is an estimate: Sluice planned from the nodes that were there, and no drain was tried.")
}

func withoutUnpriced(nodeHours float64) string {
	if math.Round(nodeHours*10) == 0 {
		return ""
	}
	return fmt.Sprintf("; without %.1f node-hours that had no price", nodeHours)
}
