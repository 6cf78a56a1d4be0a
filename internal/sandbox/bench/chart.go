package bench

import (
	"fmt"
	"html"
	"strings"
)

// The chart is a grid of panels, in pixels.
const (
	columns                 = 2
	margin, heading         = 16, 64
	panelWidth, panelHeight = 430, 88
	labelWidth, barLength   = 84, 240
	barPitch                = 18
	// reach is how many times the next longest bar the default peer's may be before it is cut.
	reach = 3
)

var colours = map[Contender]string{Sluice: "#0b6bcb", PeerTuned: "#e08a1e", PeerDefault: "#9aa3ad"}

// chart draws the compared measures as SVG. Each panel has a linear scale of its own, from zero.
func chart(r Results) string {
	var b strings.Builder
	width, height := 2*margin+columns*panelWidth, heading+(len(compared)+columns-1)/columns*panelHeight
	fmt.Fprintf(&b,
		`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d" font-family="sans-serif" font-size="12" fill="#1f2328">`+"\n", width, height)
	b.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	text(&b, margin, 24, "bold", "Sluice beside the Cluster Autoscaler. Shorter is better; a bar marked » is cut short.")
	text(&b, margin, 42, "normal", "Real control plane, simulated cloud. "+r.Machine)
	for i, m := range compared {
		m.drawPanel(&b, r, margin+i%columns*panelWidth, heading+i/columns*panelHeight)
	}
	return b.String() + "</svg>\n"
}

func (m measure) drawPanel(b *strings.Builder, r Results, x, y int) {
	text(b, x, y+10, "bold", m.title)
	ours, _ := r.find(m.name, Sluice)
	tuned, _ := r.find(m.name, PeerTuned)
	stock, _ := r.find(m.name, PeerDefault)
	full := max(ours.Value, tuned.Value)
	if stock.Value <= reach*full || full == 0 {
		full = max(full, stock.Value)
	} else {
		full *= reach
	}
	for i, c := range contenders {
		top := y + barPitch*(i+1)
		text(b, x, top+11, "normal", c.title())
		f, ok := r.find(m.name, c)
		if !ok {
			text(b, x+labelWidth, top+11, "normal", notMeasured)
			continue
		}
		length, label := 1, m.unit.format(f.Value)
		if f.Value > full {
			length, label = barLength, "» "+label
		} else if full > 0 {
			length = max(1, int(barLength*f.Value/full))
		}
		fmt.Fprintf(b, `<rect x="%d" y="%d" width="%d" height="14" fill="%s"/>`+"\n", x+labelWidth, top, length, colours[c])
		text(b, x+labelWidth+length+6, top+11, "normal", label)
	}
}

func text(b *strings.Builder, x, y int, weight, content string) {
	fmt.Fprintf(b, `<text x="%d" y="%d" font-weight="%s">%s</text>`+"\n", x, y, weight, html.EscapeString(content))
}
