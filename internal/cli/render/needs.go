package render

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/cli/needs"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/reason"
)

// What a status shows of a large cluster. Its JSON and --fixes have all.
const (
	maxPinnedShown   = 20
	maxManifestLines = 60
)

func (p *page) pinned(s inspect.Status) {
	n := s.Needs
	p.heading("Pinned nodes", len(n.Pinned))
	for _, node := range firstOf(p, n.Pinned, maxPinnedShown) {
		price := "no price"
		if node.PerMonth != nil {
			price = display.Money(*node.PerMonth, n.Currency) + " a month"
		}
		p.text(fmt.Sprintf("  %s (pool %s, %s): %s", node.Name, node.Pool, price, outcomeOf(node)))
		p.reasons(node.Blockers)
	}
	p.more(len(n.Pinned) - maxPinnedShown)
	for _, fix := range n.Fixes {
		p.text("")
		for _, line := range describeFix(fix, n.Currency, maxReasons) {
			p.text(line)
		}
		p.shortened = p.shortened || len(fix.Changes) > maxReasons
		if strings.Count(fix.Manifests, "\n") > maxManifestLines {
			p.text("  The flag --fixes prints its YAML.")
		} else if fix.Manifests != "" {
			p.line("---\n%s", strings.TrimSuffix(fix.Manifests, "\n")) // at the margin, so that it can be pasted
		}
	}
	if n.Safe.Nodes > 0 {
		p.text("")
		verb := "apply"
		if s.Offline {
			verb = "save"
		}
		p.text("The safe fixes free " + savingOf(n.Safe, n.Currency) + ". To " + verb + " them:")
		p.text("  " + s.FixesCommand)
	}
	if n.All.Nodes > n.Safe.Nodes {
		p.text("")
		p.text("All fixes together free " + savingOf(n.All, n.Currency) + ". Each decision counts on the fixes before it.")
	}
}

func outcomeOf(n needs.Node) string {
	switch n.Outcome {
	case needs.Freed:
		return fmt.Sprintf("fix %d frees it", n.Fix)
	case needs.Decide:
		return fmt.Sprintf("fix %d frees it, if you so decide", n.Fix)
	case needs.NoFix:
		return "no manifest frees it safely; see to its blockers"
	case needs.Waits:
		return "it can go once its pods' eviction windows are open"
	}
	return "it would be needed anyway"
}

// savingOf words a saving, such as "2 nodes, 99.42 EUR a month".
func savingOf(s needs.Saving, currency string) string {
	nodes := reason.Count(s.Nodes, "node")
	switch {
	case s.PerMonth == nil:
		return nodes + " (no price is known)"
	case s.Unpriced > 0:
		return fmt.Sprintf("%s, %s a month without the %d that have no price", nodes, display.Money(*s.PerMonth, currency), s.Unpriced)
	}
	return nodes + ", " + display.Money(*s.PerMonth, currency) + " a month"
}

// describeFix returns all about a fix but its manifests, with at most so many changes and commands.
func describeFix(fix needs.Fix, currency string, most int) []string {
	kind := "for you to decide"
	if fix.Safe {
		kind = "safe"
	}
	title := fmt.Sprintf("Fix %d, %s: frees %s: %s", fix.Number, kind, savingOf(fix.Saving, currency), display.Some(fix.Frees, maxNames))
	lines := []string{title}
	if swapped := len(fix.Frees) - fix.Saving.Nodes; swapped > 0 {
		lines = append(lines, fmt.Sprintf("  %d of these only go in place of others, which then stay. The saving allows for that.", swapped))
	}
	for _, c := range fix.Changes[:min(len(fix.Changes), most)] {
		lines = append(lines, "  "+c.What+".", "    "+c.Risk)
	}
	if more := len(fix.Changes) - most; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	for _, delay := range fix.Delays() {
		lines = append(lines, "  "+delay)
	}
	for _, command := range fix.Commands[:min(len(fix.Commands), most)] {
		lines = append(lines, "  $ "+command)
	}
	return lines
}

// Fixes writes the safe fixes as YAML to apply, and the others in comments.
func Fixes(w io.Writer, n needs.Needs) error {
	var out bytes.Buffer
	if n.Safe.Nodes > 0 {
		fmt.Fprintf(&out, "# The safe fixes free %s.\n", savingOf(n.Safe, n.Currency))
	} else {
		out.WriteString("# No safe fix would free a node.\n")
	}
	if n.All.Nodes > n.Safe.Nodes {
		out.WriteString("# To use a fix that is for you to decide, take the first \"# \" off its lines, and run its commands.\n")
	}
	for _, fix := range n.Fixes {
		prefix := "# "
		if fix.Safe {
			prefix = ""
		}
		writeFix(&out, prefix, fix, n.Currency)
	}
	_, err := out.WriteTo(w)
	return err
}

// writeFix writes one as YAML documents, with a prefix to each line.
func writeFix(w io.Writer, prefix string, fix needs.Fix, currency string) {
	fmt.Fprintf(w, "\n%s---\n", prefix)
	writeNotes(w, prefix+"# ", describeFix(fix, currency, len(fix.Changes)))
	for line := range strings.Lines(fix.Manifests) {
		fmt.Fprint(w, prefix, line)
	}
}
