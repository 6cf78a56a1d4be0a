package render

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/bill"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/manifest"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/whatif"
)

// WhatIf is what files add to a command's answer. Either part may be nil.
type WhatIf struct {
	Files    *manifest.Summary `json:"files,omitempty"`
	Forecast *whatif.Forecast  `json:"whatIf,omitempty"`
}

// PlanWhatIf has the keys of both.
type PlanWhatIf struct {
	events.Plan
	WhatIf
}

// PlanAndWhatIf writes the end before the first step, which says little of a rollout.
func PlanAndWhatIf(w io.Writer, answer PlanWhatIf) error {
	if err := answer.Before(w); err != nil {
		return err
	}
	return Plan(w, answer.Plan)
}

// BillWhatIf has the keys of both.
type BillWhatIf struct {
	bill.Bill
	WhatIf
}

// BillAndWhatIf writes what the bill would come to, and then the present one.
func BillAndWhatIf(w io.Writer, answer BillWhatIf) error {
	if err := answer.Before(w); err != nil {
		return err
	}
	return Bill(w, answer.Bill)
}

// Before writes what goes before the rest of an answer, if anything.
func (a WhatIf) Before(w io.Writer) error {
	if a.Files == nil {
		return nil
	}
	p := &page{}
	p.files(a.Files)
	if a.Forecast != nil {
		p.line("")
		p.forecast(a.Forecast)
	}
	p.line("")
	return p.flush(w)
}

// Files says what was read, replaced and skipped. It writes nothing for nil.
func Files(w io.Writer, files *manifest.Summary) error {
	if files == nil {
		return nil
	}
	p := &page{}
	p.files(files)
	return p.flush(w)
}

func (p *page) files(files *manifest.Summary) {
	counts := func(kinds []manifest.KindCount) string {
		var parts []string
		for _, k := range kinds {
			parts = append(parts, reason.Count(k.Objects, k.Kind+" object"))
		}
		return strings.Join(parts, ", ")
	}
	switch {
	case len(files.Read) == 0:
		p.text("Read no object that a plan depends on.")
	case files.Namespace != "":
		p.text(fmt.Sprintf("Read %s. Those without a namespace are in %s.", counts(files.Read), files.Namespace))
	default:
		p.text("Read " + counts(files.Read) + ".")
	}
	if len(files.Replaced) > 0 {
		p.text("Replaced " + display.Some(files.Replaced, maxNames) + ".")
	}
	if len(files.Skipped) > 0 {
		p.text("Skipped " + counts(files.Skipped) + ".")
	}
	for _, warning := range files.Warnings {
		p.text("Warning: " + warning + ".")
	}
}

func (p *page) forecast(f *whatif.Forecast) {
	p.text("What if: " + forecastSummary(f) + ".")
	p.line("")
	p.sizes(f)
	p.line("  WITHOUT and AFTER are how the cluster settles, without the files and with them.")
	var rows [][]string
	for _, r := range f.Rollouts {
		rows = append(rows, []string{r.Object, fmt.Sprintf("%d -> %d", r.Before, r.Wanted), rolloutResult(r)})
	}
	p.section("Rollouts", "WORKLOAD PODS RESULT", rows)
	p.grouped("Stuck in the end", podEntries(f.Stuck))
	p.notes("Assumed", f.Notes)
}

func (p *page) notes(title string, notes []string) {
	p.heading(title, len(notes))
	for _, note := range notes {
		p.text("  " + note)
	}
}

func forecastSummary(f *whatif.Forecast) string {
	text := fmt.Sprintf("%d -> %s, %d at the peak", f.Before.Nodes, reason.Count(f.After.Nodes, "node"), f.Peak.Nodes)
	switch rise := f.RisePerHour; {
	case rise == nil:
		text += "; no sum, for lack of prices"
	case *rise == 0:
		text += "; the same bill"
	case *rise > 0:
		text += "; " + perMonth(rise, f.Currency) + " a month more"
	default:
		text += "; " + perMonth(new(math.Abs(*rise)), f.Currency) + " a month less"
	}
	switch {
	case f.StuckPods == 0:
		return text + "; no pod stuck"
	case f.NewlyStuck < f.StuckPods:
		return fmt.Sprintf("%s; %s stuck, %d also without the files", text, reason.Count(f.StuckPods, "pod"), f.StuckPods-f.NewlyStuck)
	}
	return text + "; " + reason.Count(f.StuckPods, "pod") + " stuck"
}

// sizes is the table of nodes and money.
func (p *page) sizes(f *whatif.Forecast) {
	rows := [][]string{{"POOL", "NOW", "WITHOUT", "PEAK", "AFTER"}}
	for _, pool := range f.Pools {
		rows = append(rows, []string{
			pool.Name, strconv.Itoa(pool.Now), strconv.Itoa(pool.Before), strconv.Itoa(pool.Peak), strconv.Itoa(pool.After),
		})
	}
	nodes, money := []string{"All nodes"}, []string{"A month"}
	for _, total := range []whatif.Total{f.Now, f.Before, f.Peak, f.After} {
		nodes, money = append(nodes, strconv.Itoa(total.Nodes)), append(money, perMonth(total.PerHour, f.Currency))
	}
	p.table("  ", append(rows, nodes, money))
}

func perMonth(perHour *float64, currency string) string {
	if perHour == nil {
		return "-"
	}
	return display.Money(*perHour*display.HoursPerMonth, currency)
}

func rolloutResult(r whatif.Rollout) string {
	switch {
	case r.Done < r.Wanted:
		return fmt.Sprintf("stalls at %d of %d", r.Done, r.Wanted)
	case r.Replaces:
		return "rolls out"
	case r.Before == 0:
		return "starts"
	}
	return "scales"
}
