package render

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"sluice.dev/sluice/internal/bill"
	"sluice.dev/sluice/internal/display"
)

// billLine is a row of a bill as CSV. Its type says what it is about; rows of different types overlap.
type billLine struct {
	Type, Namespace, Kind, Name string
	// Count is of nodes or pods. Amount is for what is no rate.
	Count           *int
	PerHour, Amount *float64
	Note            string
}

// BillCSV writes a bill for a spreadsheet. An unknown sum is an empty cell.
func BillCSV(w io.Writer, b bill.Bill) error {
	rows := [][]string{{"type", "namespace", "kind", "name", "count", "perHour", "perMonth", "amount", "currency", "note"}}
	for _, l := range billLines(b) {
		count := ""
		if l.Count != nil {
			count = strconv.Itoa(*l.Count)
		}
		rows = append(rows, []string{
			l.Type, textCell(l.Namespace), textCell(l.Kind), textCell(l.Name), count,
			numberCell(l.PerHour, 1), numberCell(l.PerHour, display.HoursPerMonth), numberCell(l.Amount, 1),
			textCell(b.Currency), textCell(l.Note),
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func billLines(b bill.Bill) []billLine {
	lines := []billLine{{Type: "total", PerHour: b.PerHour}, {Type: "idle", PerHour: b.IdlePerHour}}
	if b.OtherPerHour > 0 {
		lines = append(lines, billLine{Type: "other", PerHour: &b.OtherPerHour})
	}
	if b.UnpricedNodes > 0 {
		lines = append(lines, billLine{Type: "unpriced", Count: &b.UnpricedNodes, Note: "nodes that are in no sum"})
	}
	for _, p := range b.Pools {
		lines = append(lines, billLine{Type: "pool", Name: p.Name, Count: &p.Nodes, PerHour: p.PerHour, Note: p.PriceDoubt})
	}
	for _, n := range b.Namespaces {
		lines = append(lines, billLine{Type: "namespace", Namespace: n.Name, Count: &n.Pods, PerHour: &n.PerHour})
	}
	for _, w := range b.Workloads {
		lines = append(lines, billLine{Type: "workload", Namespace: w.Namespace, Kind: w.Kind, Name: w.Name, Count: &w.Pods, PerHour: &w.PerHour})
	}
	for _, s := range b.Possible {
		lines = append(lines, billLine{Type: "possible", Name: display.Some(s.Objects, 5), PerHour: s.SavingPerHour, Note: s.Message})
	}
	if m := b.Month; m != nil {
		name := m.From.Format("January 2006")
		lines = append(lines,
			billLine{Type: "monthToDate", Name: name, Amount: m.Cost, Note: m.Covers()},
			billLine{Type: "projected", Name: name, Amount: m.Projected, Note: m.Projects()},
			billLine{Type: "saved", Name: name, Amount: m.Saved})
	}
	if t := b.Trial; t != nil {
		note := display.Span(t.Hours) + " in mode Observe. " + strings.Join(t.Caveats(), " ")
		lines = append(lines,
			billLine{Type: "trialPaid", Amount: t.Held.Cost, Note: note},
			billLine{Type: "trialWouldPay", Amount: t.WouldHold.Cost, Note: note})
	}
	return lines
}

func numberCell(amount *float64, times float64) string {
	if amount == nil {
		return ""
	}
	return strconv.FormatFloat(*amount*times, 'f', 6, 64)
}

// cellBreaks disarms a formula after a semicolon, where a spreadsheet of some locales starts a new cell.
var cellBreaks = strings.NewReplacer(";=", ";'=", ";+", ";'+", ";-", ";'-", ";@", ";'@", `;"`, `;'"`)

// textCell keeps a spreadsheet from running the cluster's text as a formula. Tabs and line breaks are spelt out.
func textCell(text string) string {
	text = cellBreaks.Replace(display.Escape(text))
	if start := strings.TrimSpace(text); start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		return "'" + text
	}
	return text
}
