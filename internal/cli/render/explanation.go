package render

import (
	"fmt"
	"io"
	"strings"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/display"
)

// Explanation writes an explanation for an operator.
func Explanation(w io.Writer, e *inspect.Explanation) error {
	var p page
	for ; e != nil; e = e.Node {
		p.text(e.Object + " " + e.Summary + ".")
		p.table("  ", reasonRows(e.Reasons))
		if !e.RemovableAt.IsZero() {
			p.text("  It may go at " + display.When(e.RemovableAt, e.At) + ".")
		}
		for _, part := range e.Parts {
			p.line("\n%s (%d): %s", part.State, part.Count, display.Escape(p.names(part.Objects)))
			p.text("  " + part.Objects[0] + " " + part.Summary + ".")
			p.reasons(part.Reasons)
		}
		for _, r := range e.Removals {
			p.text("")
			p.text(fmt.Sprintf("Removal of node %s from pool %s", r.Node, r.Pool))
			p.table("  ", removalRows(r, e.At))
		}
		if e.Node != nil {
			p.text("")
		}
	}
	return p.flush(w)
}

func removalRows(r api.Removal, now time.Time) (rows [][]string) {
	row := func(name, value string) {
		if value != "" {
			rows = append(rows, []string{name, value})
		}
	}
	row("Fate", string(r.Fate)+" at "+display.When(r.At.Time, now))
	if r.Why != nil {
		row("Called off", sentence(*r.Why))
	}
	row("Reason", sentence(r.Reason))
	if r.Forced {
		row("Forced", "its deadline had passed, which overrode the protections of its pods")
	}
	row("Utilization", itoa(r.Utilization)+"%")
	row("Pods to move", itoa(r.Pods))
	row("Evicted", strings.Join(r.Evicted, ", "))
	row("Restarted", strings.Join(r.Restarted, ", "))
	row("Machine", r.Machine)
	row("Operation", r.Key)
	row("Request ID", r.RequestID)
	return rows
}
