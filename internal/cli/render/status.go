package render

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/reason"
)

var itoa = strconv.Itoa

// Status writes a status for an operator.
func Status(w io.Writer, s inspect.Status) error {
	var p page
	p.text("Status at " + display.Time(s.At) + ".")
	if s.Failure != nil {
		p.text("FAILING: " + s.Failure.String())
	}
	if s.Paused {
		p.text(`PAUSED: nothing is resized or evicted until "sluice resume".`)
	}
	if !s.Recorded && !s.Offline {
		p.text(`There is no Ledger, so no pass has run: try "sluice doctor".`)
	}
	if len(s.Pools) == 0 {
		p.text(`There are no Pools: try "sluice discover".`)
	}
	if s.Selection != nil {
		p.text(fmt.Sprintf("%s picks %s. Pinned nodes, fixes and blocked removals are theirs; the rest is the whole cluster's.",
			s.Selection.Selector, reason.Count(s.Selection.Nodes, "node")))
	}
	warnings, held := warningRows(s), heldBackOf(s)
	p.text(headline(s, held, len(warnings)))
	p.attention(s)
	p.section("Warnings", "OBJECT CODE WHY", warnings)
	p.heldBack(held)
	p.underWay(s)
	p.section("Pools", "NAME MODE MIN MAX READY SIZE TARGET COST/HOUR", poolRows(s))
	p.section("PoolGroups", "NAME NODES DRAINING POOLS", poolGroupRows(s))
	p.section("Open operations", "POOL RESIZE STATE ATTEMPT KEY REQUEST", operationRows(s))
	p.section("Drains", "NODE POOL PHASE PODS SINCE REASON", drainRows(s))
	p.section("Back-offs", "POOL OF UNTIL FAILURES REASON", backoffRows(s))
	p.unmet(s.Unmet, s.At)
	p.text("")
	if s.CostPerHour != nil {
		p.text(costLine(s))
	}
	p.line("Stuck pods: %d.", s.StuckPods)
	if !s.WakeAt.IsZero() {
		p.text("Next pass due: " + display.When(s.WakeAt, s.At) + ".")
	}
	if p.shortened {
		p.text("Long lists are shortened; -o json has all.")
	}
	return p.flush(w)
}

func warningRows(s inspect.Status) (rows [][]string) {
	for _, w := range s.Warnings {
		if w.Code == events.CodeRemovalBlocked {
			continue // those have a section of their own
		}
		rows = append(rows, []string{w.Object, string(w.Code), w.Message})
	}
	return rows
}

func poolRows(s inspect.Status) (rows [][]string) {
	for _, p := range s.Pools {
		size, target := itoa(p.Size), itoa(p.Target)
		if !p.Recorded && !s.Offline && p.Size == 0 {
			size, target = "-", "-"
		}
		ready := fmt.Sprintf("%d/%d", p.ReadyNodes, p.Nodes)
		rows = append(rows, []string{
			p.Name, p.Mode, itoa(p.MinNodes), itoa(p.MaxNodes), ready, size, target, money(p.CostPerHour, s.Currency),
		})
	}
	return rows
}

func poolGroupRows(s inspect.Status) (rows [][]string) {
	for _, g := range s.PoolGroups {
		rows = append(rows, []string{g.Name, itoa(g.Nodes), itoa(g.Draining), cmp.Or(strings.Join(g.Pools, ", "), "-")})
	}
	return rows
}

// heldBack has a row for each reason, and counts each Pool and PoolGroup once. One that only settles needs nobody.
type heldBack struct {
	rows, settling [][]string
	pools, groups  int
}

func heldBackOf(s inspect.Status) (held heldBack) {
	add := func(name string, reasons []events.Reason) (counted int) {
		for _, r := range reasons {
			row := []string{name, string(r.Code), r.Message}
			if r.Code == events.CodeSettling {
				held.settling = append(held.settling, row)
			} else {
				held.rows, counted = append(held.rows, row), 1
			}
		}
		return counted
	}
	for _, p := range s.Pools {
		held.pools += add(p.Name, p.Reasons)
	}
	for _, g := range s.PoolGroups {
		held.groups += add("poolgroup/"+g.Name, g.Reasons)
	}
	return held
}

func (p *page) heldBack(held heldBack) {
	const header = "NAME CODE WHY"
	if len(held.rows) > 0 {
		p.heading("Held back", held.pools+held.groups)
		p.table("  ", append([][]string{strings.Fields(header)}, held.rows...))
	}
	p.section("Settling", header, held.settling)
}

func operationRows(s inspect.Status) (rows [][]string) {
	for _, op := range s.Operations {
		resize := fmt.Sprintf("%d -> %d", op.From, op.To)
		rows = append(rows, []string{op.Pool, resize, operationState(op), itoa(op.Attempt), op.Key, cmp.Or(op.RequestID, "-")})
	}
	return rows
}

func toReplaceRows(s inspect.Status) (rows [][]string) {
	for _, p := range s.Pools {
		if p.ToReplace > 0 {
			rows = append(rows, []string{p.Name, fmt.Sprintf("%d of %d", p.ToReplace, p.Nodes)})
		}
	}
	return rows
}

func drainRows(s inspect.Status) (rows [][]string) {
	for _, d := range s.Drains {
		since := display.When(d.Since, s.At)
		rows = append(rows, []string{d.Node, d.Pool, string(d.Phase), itoa(d.Pods), since, string(d.Reason.Code)})
	}
	return rows
}

func backoffRows(s inspect.Status) (rows [][]string) {
	for _, b := range s.Backoffs {
		rows = append(rows, []string{b.Pool, b.Of, display.When(b.Until, s.At), itoa(b.Failures), sentence(b.Reason)})
	}
	return rows
}

func costLine(s inspect.Status) string {
	unpriced := 0
	for _, p := range s.Pools {
		if p.CostPerHour == nil {
			unpriced += p.Nodes
		}
	}
	if unpriced > 0 {
		return fmt.Sprintf("Cost per hour: %s, without the nodes that have no price (%d).", money(s.CostPerHour, s.Currency), unpriced)
	}
	return "Cost per hour: " + money(s.CostPerHour, s.Currency) + "."
}

func operationState(op inspect.Operation) string {
	switch {
	case op.Abandoned:
		return "abandoned"
	case op.Accepted:
		return "accepted"
	}
	return "sending"
}

func money(amount *float64, currency string) string {
	if amount == nil {
		return "-"
	}
	return display.Hourly(*amount, currency)
}

func sentence(r api.Reason) string { return string(r.Code) + ": " + r.Message }
