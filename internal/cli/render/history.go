package render

import (
	"cmp"
	"io"
	"strings"

	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/display"
)

// History writes removals in any format.
func History(w io.Writer, format Format, h inspect.History) error {
	if format != FormatText && format != FormatWide {
		return Write(w, format, h, nil)
	}
	if len(h.Removals) == 0 {
		return nil
	}
	rows := [][]string{strings.Fields("TIME AGE NODE POOL FATE REASON USED PODS OPERATION REQUEST DETAILS")}
	for _, r := range h.Removals {
		fate, details := string(r.Fate), r.Reason.Message
		if r.Why != nil {
			fate, details = fate+" ("+string(r.Why.Code)+")", r.Why.Message
		} else if r.Forced {
			fate += " (forced)"
		}
		rows = append(rows, []string{
			display.Time(r.At.Time), ageOf(r.At.Time, h.At), r.Node, r.Pool, fate, string(r.Reason.Code), itoa(r.Utilization) + "%",
			itoa(r.Pods), cmp.Or(r.Key, "-"), cmp.Or(r.RequestID, "-"), details,
		})
	}
	if format == FormatText {
		const wideColumns = 3
		for i, row := range rows {
			rows[i] = row[:len(row)-wideColumns]
		}
	}
	var p page
	p.table("", rows)
	return p.flush(w)
}
