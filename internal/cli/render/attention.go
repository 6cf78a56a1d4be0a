package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/cli/needs"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/reason"
)

// headline counts what needs a person.
func headline(s inspect.Status, held heldBack, warnings int) string {
	var counts []string
	count := func(n int, noun string) {
		if n > 0 {
			counts = append(counts, reason.Count(n, noun))
		}
	}
	waiting := 0
	for _, n := range s.Needs.Pinned {
		if n.Outcome == needs.Waits {
			waiting++
		}
	}
	count(len(s.Needs.Pinned)-waiting, "pinned node")
	count(s.StuckPods, "stuck pod")
	count(len(s.Blocked), "blocked removal")
	count(held.pools, "held-back pool")
	count(held.groups, "held-back PoolGroup")
	count(warnings, "warning")
	switch {
	case len(counts) == 0 && waiting > 0:
		return "Nothing needs you: only eviction windows keep " + reason.Count(waiting, "node") + "."
	case len(counts) == 0:
		return "No node is pinned, no pod is stuck, and no removal is blocked."
	case s.Needs.All.Nodes > 0:
		return "Needs you: " + strings.Join(counts, ", ") + ". Fixes can free " + savingOf(s.Needs.All, s.Needs.Currency) + "."
	}
	return "Needs you: " + strings.Join(counts, ", ") + "."
}

func (p *page) attention(s inspect.Status) {
	p.pinned(s)
	p.heading("Stuck pods", s.StuckPods)
	for _, set := range firstOf(p, s.Stuck, maxReasons) {
		p.text(fmt.Sprintf("  %s: %s", reason.Count(set.Count, "pod"), p.names(set.Pods)))
		p.reasons(set.Reasons)
	}
	p.more(len(s.Stuck) - maxReasons)
	p.grouped("Blocked removals", entries(s.Blocked, func(n events.NodeBlocked) entry { return newEntry(n.Node, n.Reasons) }))
}

func (p *page) underWay(s inspect.Status) {
	var retiring [][]string
	for _, r := range s.Retirements {
		retiring = append(retiring, []string{r.Pool, itoa(r.Left), itoa(r.Leaving), itoa(r.Blocked)})
	}
	p.section("Retirements", "POOL LEFT LEAVING BLOCKED", retiring)
	p.section("Nodes to replace", "POOL LEFT", toReplaceRows(s))
	p.replacements(s.Replacements, s.Currency, s.At)
	p.section("Freezes", "OBJECT STOPS UNTIL", freezeRows(s.Freezes, s.At))
	if len(s.Limits) == 0 {
		return
	}
	rows := [][]string{strings.Fields("OBJECT OF USED MAX USE")}
	for _, l := range firstOf(p, s.Limits, maxReasons) {
		rows = append(rows, []string{l.Object, l.Of, l.Used, l.Max, useBar(l.Percent)})
	}
	p.heading("Limits", len(s.Limits))
	p.table("  ", rows)
	p.more(len(s.Limits) - maxReasons)
}

func freezeRows(freezes []inspect.Freeze, now time.Time) (rows [][]string) {
	for _, f := range freezes {
		var causes []string
		for _, cause := range f.Reasons {
			causes = append(causes, string(cause))
		}
		until := "no end"
		if !f.Until.IsZero() {
			until = display.Due(f.Until, now)
		}
		rows = append(rows, []string{f.Object, cmp.Or(strings.Join(causes, ", "), "all removals"), until})
	}
	return rows
}

// firstOf returns as much of a list as is shown.
func firstOf[T any](p *page, list []T, most int) []T {
	p.shortened = p.shortened || len(list) > most
	return list[:min(len(list), most)]
}

func (p *page) more(n int) {
	if n > 0 {
		p.line("  and %d more", n)
	}
}
