package handover

import (
	"cmp"
	"fmt"
	"strings"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
)

// maxNames bounds a list within a line.
const maxNames = 10

func shorten(names []string) string { return display.Some(names, maxNames) }

// page gathers text for a terminal. Every line is escaped.
type page struct{ strings.Builder }

func (p *page) section(title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	p.WriteString(title + "\n")
	for _, line := range lines {
		p.WriteString("  " + display.Escape(line) + "\n")
	}
	p.WriteString("\n")
}

// lines is a list that is built with formats.
type lines []string

func (l *lines) add(format string, args ...any) { *l = append(*l, fmt.Sprintf(format, args...)) }

// Progress says in a line where a record that is under way stands.
func (d *Driver) Progress(spec *api.HandoverSpec) string {
	return cmp.Or(progress(d.place(spec)), string(spec.Phase))
}

// Passed returns such a line for each phase that another caller has taken between two reads of a record.
// to is nil once a release has ended.
func (d *Driver) Passed(from, to *api.Handover) (passed []string) {
	phases, first := d.place(&from.Spec)
	releasing := from.Spec.Releasing()
	end := 0
	switch {
	case first < 0:
	case to == nil && releasing:
		end = len(phases)
	case to == nil || to.UID != from.UID || to.Spec.Releasing() != releasing:
	case to.Spec.Phase == api.HandoverDone:
		end = len(phases)
	default:
		_, end = d.place(&to.Spec)
	}
	for i := first + 1; i < end; i++ {
		passed = append(passed, progress(phases, i))
	}
	return passed
}

func progress(phases []phase, i int) string {
	if i < 0 {
		return ""
	}
	return fmt.Sprintf("[%d/%d] %s", i+1, len(phases), phases[i].title)
}
