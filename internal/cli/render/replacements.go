package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
)

func (p *page) replacements(swaps []events.Replacement, now time.Time) {
	p.heading("Replacements", len(swaps))
	for _, s := range swaps {
		var add []string
		for _, b := range s.Add {
			add = append(add, fmt.Sprintf("%d of pool %s", b.Nodes, b.Pool))
		}
		text := fmt.Sprintf("%s: %s by %s, saving %.4g an hour", s.Phase, strings.Join(s.Remove, ", "), cmp.Or(strings.Join(add, " and "), "free room"), s.SavingPerHour)
		if s.Estimated {
			text += " (estimated from node sizes)"
		}
		if s.StartsAt != nil {
			text += ", from " + display.Due(*s.StartsAt, now)
		}
		p.line("  %s%s", display.Escape(text), dryRun(s.DryRun))
		p.reasons(s.Reasons)
	}
}
