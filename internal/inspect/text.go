package inspect

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/report"
)

var itoa = strconv.Itoa

// StatusText writes a status for an operator.
func StatusText(w io.Writer, s Status) error {
	var p report.Page
	p.Line("Status at " + s.At.UTC().Format(time.RFC3339) + ".")
	if s.Paused {
		p.Line(`PAUSED: nothing is ordered or evicted until "sluice resume".`)
	}
	if !s.Recorded {
		p.Line(`There is no Ledger, so no pass has run: try "sluice doctor".`)
	}
	if len(s.Pools) == 0 {
		p.Line(`There are no Pools: try "sluice discover".`)
	}
	var pools, groups, held, operations, drains, backoffs, warnings [][]string
	unpriced := 0
	for _, x := range s.Pools {
		size, target := itoa(x.Size), itoa(x.Target)
		if !x.Recorded && x.Size == 0 {
			size, target = "-", "-"
		}
		pools = append(pools, []string{
			x.Name, x.Mode, itoa(x.MinNodes), itoa(x.MaxNodes), fmt.Sprintf("%d/%d", x.ReadyNodes, x.Nodes), size, target, money(x.CostPerHour),
		})
		if x.CostPerHour == nil {
			unpriced += x.Nodes
		}
		for _, r := range x.Reasons {
			held = append(held, []string{x.Name, string(r.Code), r.Message})
		}
	}
	for _, x := range s.PoolGroups {
		groups = append(groups, []string{x.Name, itoa(x.Nodes), itoa(x.Draining), cmp.Or(strings.Join(x.Pools, ", "), "-")})
		for _, r := range x.Reasons {
			held = append(held, []string{"poolgroup/" + x.Name, string(r.Code), r.Message})
		}
	}
	for _, x := range s.Operations {
		operations = append(operations, []string{x.Pool, fmt.Sprintf("%d -> %d", x.From, x.To), x.state(), itoa(x.Attempt), x.Key, cmp.Or(x.RequestID, "-")})
	}
	for _, x := range s.Drains {
		drains = append(drains, []string{x.Node, x.Pool, string(x.Phase), itoa(x.Pods), report.When(x.Since, s.At), string(x.Reason.Code)})
	}
	for _, x := range s.Backoffs {
		backoffs = append(backoffs, []string{x.Pool, x.Of, report.When(x.Until, s.At), itoa(x.Failures), sentence(x.Reason)})
	}
	for _, x := range s.Warnings {
		warnings = append(warnings, []string{x.Object, string(x.Code), x.Message})
	}
	p.Section("Warnings", strings.Fields("OBJECT CODE WHY"), warnings)
	p.Section("Pools", strings.Fields("NAME MODE MIN MAX READY SIZE TARGET COST/HOUR"), pools)
	p.Section("PoolGroups", strings.Fields("NAME NODES DRAINING POOLS"), groups)
	p.Section("Held back", strings.Fields("NAME CODE WHY"), held)
	p.Section("Open operations", strings.Fields("POOL RESIZE STATE ATTEMPT KEY REQUEST"), operations)
	p.Section("Drains", strings.Fields("NODE POOL PHASE PODS SINCE REASON"), drains)
	p.Section("Back-offs", strings.Fields("POOL OF UNTIL FAILURES REASON"), backoffs)
	p.Line("")
	if s.CostPerHour != nil && unpriced > 0 {
		p.Line(fmt.Sprintf("Cost per hour: %s, without the nodes that have no price (%d).", money(s.CostPerHour), unpriced))
	} else if s.CostPerHour != nil {
		p.Line("Cost per hour: " + money(s.CostPerHour) + ".")
	}
	p.Line(fmt.Sprintf("Stuck pods: %d.", s.StuckPods))
	if !s.WakeAt.IsZero() {
		p.Line("Next pass due: " + report.When(s.WakeAt, s.At) + ".")
	}
	return p.Flush(w)
}

func (op Operation) state() string {
	switch {
	case op.Abandoned:
		return "abandoned"
	case op.Accepted:
		return "accepted"
	}
	return "claimed"
}

func money(amount *float64) string {
	if amount == nil {
		return "-"
	}
	return strconv.FormatFloat(math.Round(*amount*1e4)/1e4, 'f', -1, 64)
}

func sentence(r api.Reason) string { return string(r.Code) + ": " + r.Message }

// ExplanationText writes an explanation for an operator.
func ExplanationText(w io.Writer, e *Explanation) error {
	var p report.Page
	for ; e != nil; e = e.Node {
		p.Line(e.Object + " " + e.Summary + ".")
		p.Reasons(e.Reasons)
		if !e.RemovableAt.IsZero() {
			p.Line("  It may go at " + report.When(e.RemovableAt, e.At) + ".")
		}
		for _, r := range e.Removals {
			p.Line("")
			p.Line(fmt.Sprintf("Removal of node %s from pool %s", r.Node, r.Pool))
			p.Table(removalRows(r, e.At))
		}
		if e.Node != nil {
			p.Line("")
		}
	}
	return p.Flush(w)
}

func removalRows(r api.Removal, now time.Time) (rows [][]string) {
	row := func(name, value string) {
		if value != "" {
			rows = append(rows, []string{name, value})
		}
	}
	row("Fate", string(r.Fate)+" at "+report.When(r.At.Time, now))
	if r.Why != nil {
		row("Called off", sentence(*r.Why))
	}
	row("Reason", sentence(r.Reason))
	row("Utilization", itoa(r.Utilization)+"%")
	row("Pods to move", itoa(r.Pods))
	row("Evicted", strings.Join(r.Evicted, ", "))
	row("Machine", r.Machine)
	row("Operation", r.Key)
	row("Request ID", r.RequestID)
	return rows
}
