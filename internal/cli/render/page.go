package render

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
)

// page gathers the text. Every string from the cluster passes through [display.Escape].
type page struct {
	out       bytes.Buffer
	shortened bool
}

func (p *page) line(format string, args ...any) { fmt.Fprintf(&p.out, format+"\n", args...) }

func (p *page) heading(title string, n int) {
	if n > 0 {
		p.line("\n%s (%d)", title, n)
	}
}

func (p *page) table(indent string, rows [][]string) {
	table := tabwriter.NewWriter(&p.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = display.Escape(row[i])
		}
		fmt.Fprintln(table, indent+strings.TrimRight(strings.Join(row, "\t"), "\t"))
	}
	_ = table.Flush() // writes to memory
}

// text adds a line that may quote the cluster.
func (p *page) text(line string) { p.line("%s", display.Escape(line)) }

// section adds a table under a counted heading, or nothing if there are no rows.
func (p *page) section(title, header string, rows [][]string) {
	if len(rows) > 0 {
		p.heading(title, len(rows))
		p.table("  ", append([][]string{strings.Fields(header)}, rows...))
	}
}

func (p *page) flush(w io.Writer) error {
	_, err := p.out.WriteTo(w)
	return err
}

func reasonRows(reasons []events.Reason) (rows [][]string) {
	for _, r := range reasons {
		rows = append(rows, []string{string(r.Code), display.Reason(r)})
	}
	return rows
}
