package bench

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	pageFile, chartFile     = "speed.md", "speed.svg"
	beginTables, endOfTable = "<!-- make bench writes from here -->\n", "<!-- to here -->\n"
)

// Draw writes the chart and the tables for the results in dir, and returns the
// tables. A page that is there already keeps all its text outside the marks.
func Draw(dir string) (string, error) {
	r, err := Load(dir)
	if err != nil {
		return "", err
	}
	if len(r.Figures) == 0 {
		return "", fmt.Errorf("there is no figure in %s", filepath.Join(dir, resultsFile))
	}
	path := filepath.Join(dir, pageFile)
	page, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		page = []byte(beginTables + endOfTable)
	} else if err != nil {
		return "", err
	}
	before, rest, _ := strings.Cut(string(page), beginTables)
	_, after, marked := strings.Cut(rest, endOfTable)
	if !marked {
		return "", fmt.Errorf("%s has no place for the tables: it needs the lines %q and %q", path, beginTables, endOfTable)
	}
	text := tables(r)
	return text, errors.Join(
		os.WriteFile(path, []byte(before+beginTables+"\n"+text+"\n"+endOfTable+after), 0o644),
		os.WriteFile(filepath.Join(dir, chartFile), []byte(chart(r)), 0o644),
	)
}

func tables(r Results) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Measured on %s. The cloud was simulated. A figure is the median of its samples, with their range. "+
		"Load is the machine's one-minute average as each figure was taken, in the order of the columns.\n\n", r.Machine)
	b.WriteString("| Work | Sluice | Peer, tuned | Peer, default | Target, " +
		"against tuned | Verdict | Load |\n|---|---|---|---|---|---|---|\n")
	for _, m := range compared {
		verdict := m.verdict(r)
		if m.peerWins(r) {
			verdict = strings.TrimPrefix(verdict+"; **the peer wins**", "; ")
		}
		m.writeLine(&b, r, contenders, verdict)
	}
	b.WriteString(floorTable(r))
	b.WriteString("\n| Sluice alone | Figure | Target | Verdict | Load |\n|---|---|---|---|---|\n")
	for _, m := range solo {
		m.writeLine(&b, r, []Contender{Sluice}, m.verdict(r))
	}
	return b.String()
}

func (m measure) writeLine(b *strings.Builder, r Results, columns []Contender, verdict string) {
	var cells, loads []string
	for _, c := range columns {
		cell, load := notMeasured, "-"
		if f, ok := r.find(m.name, c); ok {
			cell, load = m.describe(f), fmt.Sprintf("%.1f", f.Load)
			if f.Note != "" {
				cell += "; " + f.Note
			}
		}
		cells, loads = append(cells, cell), append(loads, load)
	}
	fmt.Fprintf(b, "| %s | %s | %s | %s | %s |\n",
		m.title, strings.Join(cells, " | "), m.target.text, verdict, strings.Join(loads, ", "))
}
