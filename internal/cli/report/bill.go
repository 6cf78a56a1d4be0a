package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"sluice.dev/sluice/internal/display"
)

func (r *Report) bill() []node {
	b := &r.Bill
	var pools [][]node
	for _, p := range b.Pools {
		price, idle := "–", "–"
		if p.PricePerHour != nil {
			price = display.Hourly(*p.PricePerHour, b.Currency)
		}
		if p.PerHour != nil && *p.PerHour > 0 {
			idle = percent(*p.IdlePerHour / *p.PerHour)
		}
		pools = append(pools, []node{
			text(p.Name), text(strconv.Itoa(p.Nodes)), text(price), text(r.monthly(p.PerHour)), text(idle),
		})
	}
	byPool := titled("By pool", longTable([]string{"Pool", "#Nodes", "#Node-hour", "#A month", "#Idle"}, pools))
	if b.PerHour == nil {
		return []node{say("p", "No Pool has a price, so the cost is unknown. Set spec.pricePerHour."), byPool}
	}

	var namespaces, workloads, savings [][]node
	for _, n := range b.Namespaces {
		namespaces = append(namespaces, r.shareRow(n.Name, strconv.Itoa(n.Pods), n.PerHour))
	}
	if *b.PerHour > 0 {
		namespaces = append([][]node{r.shareRow("(idle)", "", *b.IdlePerHour)}, namespaces...)
	}
	for _, w := range b.Workloads {
		workloads = append(workloads, r.shareRow(strings.ToLower(w.Kind)+"/"+w.Namespace+"/"+w.Name, strconv.Itoa(w.Pods), w.PerHour))
	}
	for _, s := range b.Possible {
		savings = append(savings, []node{text(r.monthly(s.SavingPerHour)), text(s.Message)})
	}
	return []node{
		r.month(), r.trial(),
		el("div.columns", byPool, el("div")),
		el("div.columns",
			titled("By namespace", longTable([]string{"Namespace", "#Pods", "#A month", "Share"}, namespaces)),
			titled("By workload", longTable([]string{"Workload", "#Pods", "#A month", "Share"}, workloads)),
		),
		titled("Possible savings", longTable([]string{"#A month", "How"}, savings)),
	}
}

func (r *Report) shareRow(name, pods string, perHour float64) []node {
	share := perHour / max(*r.Bill.PerHour, math.SmallestNonzeroFloat64)
	bar := add(svg("bar", 60, 8, percent(share)), rect("track", 0, 0, 60, 8), rect("c0", 0, 0, 60*share, 8))
	return []node{text(name), text(pods), text(r.monthly(&perHour)), el("span.name", bar, text(percent(share)))}
}

func (r *Report) month() node {
	m := r.Bill.Month
	if m == nil || m.Cost == nil {
		return nil
	}
	return say("p", fmt.Sprintf("%s has cost %s %s. It is heading for %s, %s. "+
		"The nodes that Sluice removed would have cost %s more, until others were added.",
		m.From.Format("January 2006"), r.money(m.Cost), m.Covers(), r.money(m.Projected), m.Projects(), r.money(m.Saved)))
}

func (r *Report) trial() node {
	t := r.Bill.Trial
	if t == nil {
		return nil
	}
	sentence := fmt.Sprintf("In %s in mode Observe since %s, the pools used %.1f node-hours, and Sluice would have used about %.1f",
		display.Span(t.Hours), display.Time(t.From), t.Held.NodeHours, t.WouldHold.NodeHours)
	if t.Saving != nil {
		sentence += fmt.Sprintf(": %s in place of %s", r.money(t.WouldHold.Cost), r.money(t.Held.Cost))
	}
	return say("p", sentence+". "+strings.Join(t.Caveats(), " "))
}
