package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/handover"
)

// Paused writes what a pause has called off, and what it could not.
func Paused(w io.Writer, paused handover.Paused) {
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(w, "\n%s (%d)\n", title, len(lines))
		}
		for _, line := range lines {
			fmt.Fprintln(w, " ", display.Escape(line))
		}
	}
	fmt.Fprintln(w, `Paused. Nothing is resized or evicted until "sluice resume".`)
	section("Drains called off", paused.CalledOff)
	sent := alreadySent(paused.Ledger)
	section("Already sent, and cannot be recalled", sent)
	section("Nodes that stay tainted, because a lost Ledger may have sent them for deletion", paused.Doubtful)
	switch {
	case paused.Ledger == nil:
		fmt.Fprintln(w, "\nThere is no Ledger, so no record of anything sent.")
	case !paused.Ledger.HoldUntil.IsZero():
		fmt.Fprintln(w, "\nThe Ledger was lost. What was sent before may land until",
			display.Time(paused.Ledger.HoldUntil.Time)+".")
	case len(sent) == 0:
		fmt.Fprintln(w, "\nNo resize is open.")
	}
}

func alreadySent(l *api.LedgerSpec) (lines []string) {
	if l == nil {
		return nil
	}
	for _, g := range l.Groups {
		nodes := map[api.Phase][]string{}
		for _, v := range g.Removals {
			nodes[v.Phase] = append(nodes[v.Phase], v.Node)
		}
		list := func(phase api.Phase) string { return strings.Join(slices.Sorted(slices.Values(nodes[phase])), ", ") }
		if op := g.Operation; op != nil {
			line := fmt.Sprintf("%s: %d -> %d", g.Pool, op.From, op.To)
			if sent := list(api.PhaseSent); sent != "" {
				line += ", removing " + sent
			}
			lines = append(lines, line+" (operation "+op.Key+")")
		}
		if removed := list(api.PhaseRemoved); removed != "" {
			lines = append(lines, g.Pool+": the provider is deleting "+removed)
		}
		for _, v := range g.Condemned() {
			lines = append(lines, g.Pool+": "+v.Node+" stays tainted, as the provider may still delete it")
		}
	}
	return lines
}
