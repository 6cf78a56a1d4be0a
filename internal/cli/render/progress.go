package render

import (
	"io"

	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/display"
)

// Replacing writes where each node stands.
func Replacing(w io.Writer, progress inspect.Progress) error {
	var p page
	if !progress.Recorded {
		p.text(`There is no Ledger, so no pass has run, and nothing is replaced until one does: try "sluice doctor".`)
	}
	var rows [][]string
	for _, n := range progress.Nodes {
		rows = append(rows, []string{n.Name, string(n.State), string(n.Why.Code), n.Why.Message})
	}
	p.section("To be replaced", "NODE STATE CODE WHY", rows)
	for _, resize := range progress.Adding {
		p.line("\nPool %s grows from %d to %d first.", resize.Pool, resize.From, resize.To)
	}
	return p.flush(w)
}

// ReplacingSince writes a line for each node whose state, or kind of wait, has changed.
func ReplacingSince(w io.Writer, last, next inspect.Progress) error {
	var p page
	at, total := display.Time(next.At), len(next.Nodes)
	for i, n := range next.Nodes {
		switch was := last.Nodes[i]; {
		case was.State == n.State && was.Why.Code == n.Why.Code:
		case n.State == inspect.Gone:
			p.line("%s  %s is gone (%d of %d)", at, n.Name, total-next.Left(), total)
		default:
			p.line("%s  %s: %s: %s", at, n.Name, n.Why.Code, n.Why.Message)
		}
	}
	return p.flush(w)
}
