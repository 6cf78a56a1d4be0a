package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/internal/bill"
)

// The measures of a chart.
const (
	chartWidth, chartHeight = 520.0, 220.0
	plotLeft, plotRight     = 44.0, chartWidth - 8
	plotTop, plotBottom     = 8.0, chartHeight - 24
	gridLines, timeLabels   = 4, 4
)

func (r *Report) timeline() []node {
	periods := r.Bill.Timeline
	if len(periods) == 0 || !periods[len(periods)-1].To.After(periods[0].From) {
		return []node{say("p.note", "Nothing is on record yet. Sluice keeps the record while it runs in the cluster.")}
	}
	pools := largestFirst(periods)
	legend := el("p.legend")
	for i, name := range pools[:min(len(pools), colours)] {
		add(legend, key(colour(i), name))
	}
	if len(pools) > colours {
		add(legend, key(colour(colours), "other pools"))
	}
	nodes := chart(periods, pools, "Nodes", func(p bill.PeriodPool) float64 { return p.Nodes })
	money := chart(periods, pools, strings.TrimSpace("Cost an hour "+r.Bill.Currency), func(p bill.PeriodPool) float64 {
		if p.PerHour == nil {
			return 0
		}
		return *p.PerHour
	})
	return []node{legend, el("div.columns", nodes, money), say("p.note", "Averages, in UTC. A gap is time that is not on record.")}
}

func largestFirst(periods []bill.Period) []string {
	nodeHours := map[string]float64{}
	for _, period := range periods {
		for _, p := range period.Pools {
			nodeHours[p.Name] += p.Nodes * period.Hours
		}
	}
	names := slices.Sorted(maps.Keys(nodeHours))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(nodeHours[b], nodeHours[a]) })
	return names
}

// chart stacks the pools' values, one step for each period. It returns nil if all are zero.
func chart(periods []bill.Period, pools []string, title string, value func(bill.PeriodPool) float64) node {
	layers, totals := make([][colours + 1]float64, len(periods)), make([]float64, len(periods))
	for i, period := range periods {
		for _, p := range period.Pools {
			layers[i][min(slices.Index(pools, p.Name), colours)] += value(p)
			totals[i] += value(p)
		}
	}
	if slices.Max(totals) <= 0 {
		return nil
	}
	step := roundStep(slices.Max(totals) / gridLines)
	from, span := periods[0].From, periods[len(periods)-1].To.Sub(periods[0].From)
	x := func(t time.Time) float64 { return plotLeft + (plotRight-plotLeft)*float64(t.Sub(from))/float64(span) }
	y := func(v float64) float64 { return plotBottom - (plotBottom-plotTop)*v/(step*gridLines) }
	label := func(s, anchor string, x, y float64) node {
		return with(say("text", s), "x", number(x), "y", number(y), "text-anchor", anchor)
	}

	drawing := svg("chart", chartWidth, chartHeight, title+" of each pool over time")
	for i := range gridLines + 1 {
		v := step * float64(i)
		add(drawing, rect("grid", plotLeft, y(v), plotRight-plotLeft, 1), label(number(v), "end", plotLeft-6, y(v)+4))
	}
	layout := "2 Jan"
	if span < timeLabels*24*time.Hour {
		layout = "2 Jan 15:04"
	}
	for i, anchor := range [timeLabels]string{"start", "middle", "middle", "end"} {
		t := from.Add(span * time.Duration(i) / (timeLabels - 1))
		add(drawing, label(t.Format(layout), anchor, x(t), chartHeight-6))
	}
	for i, period := range periods {
		told := []string{period.From.Format("2 Jan 15:04") + " to " + period.To.Format("2 Jan 15:04") + ": " + number(totals[i])}
		column, below := el("g"), 0.0
		for layer, v := range layers[i] {
			if v > 0 {
				add(column, rect(colour(layer), x(period.From), y(below+v), x(period.To)-x(period.From)+0.02, y(below)-y(below+v)))
				below += v
			}
			if v > 0 && layer < colours {
				told = append(told, pools[layer]+": "+number(v))
			}
		}
		add(drawing, add(column, tip(told...)))
	}
	return titled(title, drawing)
}

// roundStep returns the least round figure that is no smaller, and that two decimals can show.
func roundStep(least float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(max(least, 0.01))))
	for _, factor := range []float64{1, 2, 3, 4, 5, 6, 8} {
		if factor*unit >= least {
			return factor * unit
		}
	}
	return 10 * unit
}
