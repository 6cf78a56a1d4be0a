package render

import (
	"fmt"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
)

func (p *page) replacements(replacements []events.Replacement, currency string, now time.Time) {
	p.heading("Replacements", len(replacements))
	for _, s := range replacements {
		var add []string
		for _, b := range s.Add {
			add = append(add, fmt.Sprintf("%d new of pool %s", b.Nodes, b.Pool))
		}
		destination := "the other nodes"
		if len(add) > 0 {
			destination += " and " + strings.Join(add, " and ")
		}
		text := fmt.Sprintf("%s: %s can go: the pods fit on %s, saving %s",
			s.Phase, strings.Join(s.Remove, ", "), destination, display.Saving(s.SavingPerHour, currency, s.Estimated))
		if s.StartsAt != nil {
			text += ", from " + display.Due(*s.StartsAt, now)
		}
		p.line("  %s%s", display.Escape(text), dryRun(s.DryRun))
		p.reasons(s.Reasons)
	}
}
