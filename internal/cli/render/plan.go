package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
)

// A large cluster must still fit a few screens. Whatever is left out is counted.
const (
	maxNames   = 5
	maxReasons = 10
)

// Plan writes a plan for an operator: what happens first, then what waits and why.
func Plan(w io.Writer, plan events.Plan) error {
	p := &page{}
	p.line("Plan at %s: %s.", display.Time(plan.At), summary(plan))
	p.warnings(plan.Warnings)
	p.pools(plan.Pools)
	p.poolGroups(plan.PoolGroups)
	p.resizes(plan.Resizes)
	p.drains("Drains that start", plan.Drains)
	p.drains("Drains under way", plan.Draining)
	p.drains("Drains called off", plan.CalledOff)
	p.replacements(plan.Replacements, plan.Currency, plan.At)
	p.unneeded(plan.Unneeded, plan.At)
	p.ahead(plan.Ahead)
	p.unmet(plan.Unmet, plan.At)
	p.grouped("Pods that wait", podEntries(plan.Waiting))
	p.grouped("Stuck pods", podEntries(plan.Stuck))
	p.grouped("Kept nodes", entries(plan.Kept, func(k events.Kept) entry { return newEntry(k.Node, k.Reasons) }))
	p.heading("Cut short", len(plan.CutShort))
	p.reasons(plan.CutShort)
	if plan.WakeAt != nil {
		p.line("\nNext look at %s.", display.Due(*plan.WakeAt, plan.At))
	}
	if p.shortened {
		p.line("\nLong lists are shortened; the JSON plan has more.")
	}
	return p.flush(w)
}

func (p *page) warnings(warnings []events.Reason) {
	p.heading("Warnings", len(warnings))
	p.reasons(warnings)
}

// unmet leaves out the messages, which the warnings and the kept nodes have.
func (p *page) unmet(unmet []events.Unmet, now time.Time) {
	var rows [][]string
	for _, u := range unmet {
		rows = append(rows, []string{
			u.Reason.Object, u.Expected, strconv.Itoa(u.Failures), display.When(u.Until, now), string(u.Reason.Code),
		})
	}
	p.section("Failed expectations", "OBJECT EXPECTED FAILURES UNTIL CODE", rows)
}

func (p *page) pools(pools []events.Pool) {
	if len(pools) == 0 {
		p.line("\nThere are no Pools.")
		return
	}
	p.heading("Pools", len(pools))
	rows := [][]string{{"NAME", "NODES", "SIZE", "TARGET", "OPERATION"}}
	var held []entry
	for _, pool := range pools {
		rows = append(rows, []string{
			pool.Name, strconv.Itoa(pool.Nodes), strconv.Itoa(pool.Size), strconv.Itoa(pool.Target), cmp.Or(pool.Operation, "-"),
		})
		if len(pool.Reasons) > 0 {
			held = append(held, newEntry(pool.Name, pool.Reasons))
		}
	}
	p.table("  ", rows)
	p.grouped("Pools held back", held)
}

func (p *page) poolGroups(groups []events.PoolGroup) {
	if len(groups) == 0 {
		return
	}
	p.heading("PoolGroups", len(groups))
	rows := [][]string{{"NAME", "NODES", "ORDERED", "DRAINING", "POOLS"}}
	var invalid []entry
	for _, g := range groups {
		pools := cmp.Or(p.names(g.Pools), "-")
		rows = append(rows, []string{g.Name, strconv.Itoa(g.Nodes), strconv.Itoa(g.Ordered), strconv.Itoa(g.Draining), pools})
		if len(g.Reasons) > 0 {
			invalid = append(invalid, newEntry(g.Name, g.Reasons))
		}
	}
	p.table("  ", rows)
	p.grouped("PoolGroups with mistakes", invalid)
}

func (p *page) resizes(resizes []events.Resize) {
	p.heading("Resizes", len(resizes))
	for _, r := range resizes {
		text := fmt.Sprintf("%s: %d -> %d", r.Pool, r.From, r.To)
		if len(r.Remove) > 0 {
			// Never shortened: these machines are deleted.
			text += ", removing " + strings.Join(r.Remove, ", ")
		}
		if r.Key != "" {
			text += " (operation " + r.Key + ")"
		}
		p.line("  %s%s", display.Escape(text), dryRun(r.DryRun))
		p.reasons(r.Reasons)
	}
}

func (p *page) drains(title string, drains []events.Drain) {
	p.heading(title, len(drains))
	for _, d := range drains {
		p.line("  %s in pool %s%s", display.Escape(d.Node), display.Escape(d.Pool), dryRun(d.DryRun))
		p.reasons(d.Reasons)
	}
}

func (p *page) unneeded(nodes []events.Unneeded, now time.Time) {
	if len(nodes) == 0 {
		return
	}
	p.heading("Unneeded nodes", len(nodes))
	rows := [][]string{{"POOL", "REMOVABLE", "NODES"}}
	for _, group := range groupBy(nodes, func(n events.Unneeded) string { return n.Pool + " " + display.Time(n.RemovableAt) }) {
		var names []string
		for _, n := range group {
			names = append(names, n.Node)
		}
		at := group[0].RemovableAt
		rows = append(rows, []string{group[0].Pool, display.Due(at, now), p.names(names)})
	}
	p.table("  ", rows)
}

func (p *page) ahead(workloads []events.Ahead) {
	p.heading("Workloads that lack pods", len(workloads))
	for _, d := range workloads {
		name := strings.TrimSpace(d.Kind + " " + d.Deployment)
		p.line("  %s lacks %d, of which %d count as demand", display.Escape(name), d.Lacking, d.Counted)
		p.reasons(d.Reasons)
	}
}

// podEntries gives pods that are alike the keys of the first, since their reasons can be many.
func podEntries(pods []events.Stuck) []entry {
	var list []entry
	for _, alike := range display.Alike(pods, display.Whole) {
		first := newEntry(alike[0].Pod, alike[0].Reasons)
		for _, pod := range alike {
			first.name = podName(pod)
			list = append(list, first)
		}
	}
	return list
}

func podName(s events.Stuck) string {
	if s.Replicas > 0 {
		return fmt.Sprintf("%s (%d to be created)", s.Pod, s.Replicas)
	}
	return s.Pod
}

// entry is a pod, node or pool with the reasons given for it.
type entry struct {
	name    string
	reasons []events.Reason
	// codes and whole are keys to group by.
	codes, whole string
}

func newEntry(name string, reasons []events.Reason) entry {
	codes := make([]string, len(reasons))
	for i, r := range reasons {
		codes[i] = string(r.Code)
	}
	slices.Sort(codes)
	return entry{name, reasons, strings.Join(slices.Compact(codes), " "), fmt.Sprintf("%q", reasons)}
}

func entries[T any](items []T, convert func(T) entry) []entry {
	list := make([]entry, len(items))
	for i, item := range items {
		list[i] = convert(item)
	}
	return list
}

// grouped lists entries that have the same codes together, largest group first.
// Where their messages differ, each is shown with the names it is about.
func (p *page) grouped(title string, list []entry) {
	p.heading(title, len(list))
	groups := groupBy(list, func(e entry) string { return e.codes })
	slices.SortStableFunc(groups, func(a, b []entry) int { return len(b) - len(a) })
	for _, group := range groups {
		alike := groupBy(group, func(e entry) string { return e.whole })
		slices.SortStableFunc(alike, func(a, b []entry) int { return len(b) - len(a) })
		shown := min(len(alike), maxReasons)
		for _, same := range alike[:shown] {
			p.line("  %s", display.Escape(p.namesOf(same)))
			p.reasons(same[0].reasons)
		}
		if rest := slices.Concat(alike[shown:]...); len(rest) > 0 {
			p.shortened = true
			p.line("  %s\n    the same codes, with other details", display.Escape(p.namesOf(rest)))
		}
	}
}

func (p *page) reasons(reasons []events.Reason) {
	rows := reasonRows(reasons[:min(len(reasons), maxReasons)])
	p.table("    ", rows)
	if more := len(reasons) - len(rows); more > 0 {
		p.shortened = true
		p.line("    and %d more", more)
	}
}

func (p *page) namesOf(list []entry) string {
	names := make([]string, len(list))
	for i, e := range list {
		names[i] = e.name
	}
	return p.names(names)
}

func (p *page) names(names []string) string {
	p.shortened = p.shortened || len(names) > maxNames
	return display.Some(names, maxNames)
}

// groupBy keeps the order in which keys first appear.
func groupBy[T any](items []T, key func(T) string) [][]T {
	var groups [][]T
	index := map[string]int{}
	for _, item := range items {
		k := key(item)
		i, seen := index[k]
		if !seen {
			i, index[k] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

func summary(plan events.Plan) string {
	var add, remove, drain, dry int
	for _, r := range plan.Resizes {
		switch {
		case r.DryRun:
			dry++
		case r.To > r.From:
			add += r.To - r.From
		default:
			remove += r.From - r.To
		}
	}
	for _, d := range plan.Drains {
		if d.DryRun {
			dry++
		} else {
			drain++
		}
	}
	var parts []string
	part := func(n int, noun, rest string) {
		if n > 1 {
			noun += "s"
		}
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s%s", n, noun, rest))
		}
	}
	part(add, "node", " to add")
	part(remove, "node", " to remove")
	part(drain, "node", " to drain")
	part(len(plan.CalledOff), "drain", " to call off")
	if len(parts) == 0 {
		parts = append(parts, "nothing to start")
	}
	part(dry, "dry run", "")
	part(len(plan.Draining), "drain", " under way")
	stuck := 0
	for _, s := range plan.Stuck {
		stuck += max(1, s.Replicas)
	}
	part(stuck, "pod", " stuck")
	return strings.Join(parts, ", ")
}

func dryRun(dry bool) string {
	if dry {
		return "  [dry run]"
	}
	return ""
}
