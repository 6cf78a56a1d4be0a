package report

import (
	"fmt"
	"strconv"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/cli/needs"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/reason"
)

const (
	maxNames, maxReasons, shownFixes = 5, 5, 3
	// nearLimit is the percentage of a limit from which it is listed.
	nearLimit = 80
)

func (r *Report) attention() []node {
	s := &r.Status
	var stuck, blocked, other [][]node
	for _, set := range s.Stuck {
		stuck = append(stuck, []node{text(display.Some(set.Pods, maxNames)), text(strconv.Itoa(set.Count)), reasons(set.Reasons)})
	}
	for _, n := range s.Blocked {
		blocked = append(blocked, []node{say("span.name", n.Node), reasons(n.Reasons)})
	}
	note := func(object, message string) { other = append(other, []node{say("span.name", object), text(message)}) }
	if s.Failure != nil {
		note("Sluice", s.Failure.String())
	}
	if s.Paused {
		note("Sluice", "is paused, so no pool is resized")
	}
	for _, p := range s.Pools {
		for _, why := range p.Reasons {
			if why.Code != events.CodeSettling {
				note(reason.Pool(p.Name), why.Message)
			}
		}
	}
	for _, g := range s.PoolGroups {
		for _, why := range g.Reasons {
			note("poolgroup/"+g.Name, why.Message)
		}
	}
	for _, w := range s.Warnings {
		note(w.Object, w.Message)
	}
	for _, f := range s.Freezes {
		end := "with no end"
		if !f.Until.IsZero() {
			end = "until " + display.Time(f.Until)
		}
		note(f.Object, "a freeze stops removals "+end)
	}
	for _, retirement := range s.Retirements {
		note(reason.Pool(retirement.Pool), fmt.Sprintf("is retiring, with %s left", reason.Count(retirement.Left, "node")))
	}
	for _, l := range s.Limits {
		if l.Percent >= nearLimit {
			note(l.Object, fmt.Sprintf("is at %s of its limit of %s %s", l.Used, l.Max, l.Of))
		}
	}

	if len(stuck)+len(blocked)+len(other)+len(s.Needs.Pinned) == 0 {
		return []node{say("p.fine", "Nothing. No node is pinned, no pod is stuck, and no removal is blocked.")}
	}
	return []node{
		titled("Fixes", r.fixes()),
		titled("Pinned nodes", r.pinned()),
		titled("Stuck pods", longTable([]string{"Pods", "#Count", "Why no node is added"}, stuck)),
		titled("Blocked removals", longTable([]string{"Node", "What keeps it"}, blocked)),
		titled("Warnings, freezes and limits", longTable([]string{"Object", "State"}, other)),
	}
}

func reasons(all []events.Reason) node {
	list := el("ul")
	for _, why := range all[:min(len(all), maxReasons)] {
		add(list, say("li", display.Reason(why)))
	}
	if more := len(all) - maxReasons; more > 0 {
		add(list, say("li.note", fmt.Sprintf("and %d more", more)))
	}
	return list
}

func (r *Report) pinned() node {
	var rows [][]node
	for _, n := range r.Status.Needs.Pinned {
		outcome := "fix " + strconv.Itoa(n.Fix)
		switch n.Outcome {
		case needs.NoFix:
			outcome = "no manifest"
		case needs.Waits:
			outcome = "its eviction window"
		case needs.Needed:
			outcome = "needed anyway"
		}
		rows = append(rows, []node{say("span.name", n.Name), text(r.money(n.PerMonth)), reasons(n.Blockers), say("span.name", outcome)})
	}
	return longTable([]string{"Node", "#A month", "What keeps it", "Freed by"}, rows)
}

func (r *Report) fixes() node {
	if len(r.Status.Needs.Fixes) == 0 {
		return nil
	}
	all := el("div")
	into := all
	for i, fix := range r.Status.Needs.Fixes {
		if i == shownFixes {
			into = el("details", say("summary", strconv.Itoa(len(r.Status.Needs.Fixes)-i)+" more"))
			add(all, into)
		}
		badge := say("span.badge.bad", "for you to decide")
		if fix.Safe {
			badge = say("span.badge.good", "safe")
		}
		title := fmt.Sprintf("Fix %d frees %s", fix.Number, reason.Count(fix.Saving.Nodes, "node"))
		if fix.Saving.PerMonth != nil {
			title += ", " + r.money(fix.Saving.PerMonth) + " a month"
		}
		changes := el("ul")
		for _, c := range fix.Changes[:min(len(fix.Changes), maxReasons)] {
			add(changes, el("li", text(c.What+". "), say("span.note", c.Risk)))
		}
		if more := len(fix.Changes) - maxReasons; more > 0 {
			add(changes, say("li.note", fmt.Sprintf("and %d more", more)))
		}
		for _, delay := range fix.Delays() {
			add(changes, say("li.note", delay))
		}
		how := el("details", say("summary", "What to apply"))
		if fix.Manifests != "" {
			add(how, el("pre", lines(strings.Split(fix.Manifests, "\n")...)))
		}
		if len(fix.Commands) > 0 {
			add(how, el("pre", lines(fix.Commands...)))
		}
		add(into, el("div.fix", el("p", say("strong", title), badge), changes, how))
	}
	return all
}
