package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"sluice.dev/sluice/events"
)

// Page gathers text in the manner of a plan. All that it is given passes through [Escape].
type Page struct{ page page }

// Line adds a line.
func (p *Page) Line(text string) { p.page.line("%s", Escape(text)) }

// Section adds a table under a counted heading, or nothing if there are no rows.
func (p *Page) Section(title string, header []string, rows [][]string) {
	if len(rows) > 0 {
		p.page.heading(Escape(title), len(rows))
		p.Table(append([][]string{header}, rows...))
	}
}

// Table adds indented columns.
func (p *Page) Table(rows [][]string) { p.page.table("  ", rows) }

// Reasons adds every reason, however many.
func (p *Page) Reasons(reasons []events.Reason) {
	var rows [][]string
	for _, r := range reasons {
		rows = append(rows, []string{string(r.Code), Message(r)})
	}
	p.Table(rows)
}

// Flush writes the page.
func (p *Page) Flush(w io.Writer) error {
	_, err := p.page.out.WriteTo(w)
	return err
}

// Message is that of a reason, after its object.
func Message(r events.Reason) string {
	if r.Object == "" {
		return r.Message
	}
	return r.Object + ": " + r.Message
}

// When gives a time, and how far it is from now.
func When(t, now time.Time) string {
	if t.Before(now) {
		return stamp(t) + " (" + now.Sub(t).Round(time.Second).String() + " ago)"
	}
	return stamp(t) + " (" + until(t, now) + ")"
}

// Some lists the first names, and counts the rest.
func Some(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
