package render

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/display"
)

// The formats that kubectl get has too.
const (
	FormatWide Format = "wide"
	FormatName Format = "name"
)

// barCells is the width of a bar.
const barCells = 10

// useBar draws a percentage. Only 0 is empty, and only 100 or more is full.
func useBar(percent int) string {
	filled := min(max((percent*barCells+50)/100, 1), barCells-1)
	switch {
	case percent <= 0:
		filled = 0
	case percent >= 100:
		filled = barCells
	}
	return fmt.Sprintf("%s%s %3d%%", strings.Repeat("█", filled), strings.Repeat("░", barCells-filled), percent)
}

// Nodes writes a list of nodes in any format.
func Nodes(w io.Writer, format Format, list inspect.Nodes, color bool) error {
	var p page
	switch format {
	case FormatName:
		for _, n := range list.Items {
			p.text("node/" + n.Name)
		}
		return p.flush(w)
	case FormatText, FormatWide:
		if len(list.Items) == 0 {
			return nil
		}
		p.table("", nodeRows(list, format == FormatWide))
		text := p.out.String()
		if color {
			// After the layout, which would count the escape codes as text.
			text = regexp.MustCompile("█+").ReplaceAllString(text, "\x1b[32m$0\x1b[0m")
			text = strings.ReplaceAll(text, "  Pinned  ", "  \x1b[33mPinned\x1b[0m  ")
		}
		_, err := io.WriteString(w, text)
		return err
	}
	return Write(w, format, list, nil)
}

func nodeRows(list inspect.Nodes, wide bool) [][]string {
	anyGPU := slices.ContainsFunc(list.Items, func(n inspect.Node) bool { return n.Requested.GPU != nil })
	row := func(cells []string, gpu string, rest []string, ifWide ...string) []string {
		if anyGPU {
			cells = append(cells, gpu)
		}
		cells = append(cells, rest...)
		if wide {
			cells = append(cells, ifWide...)
		}
		return cells
	}
	rows := [][]string{
		row(strings.Fields("NAME POOL FLAVOR AGE CPU MEMORY"), "GPU", strings.Fields("PODS PRICE/HOUR STATE WHY"), "ZONE", "DETAILS"),
	}
	for _, n := range list.Items {
		gpu := "-"
		if n.Requested.GPU != nil {
			gpu = useBar(*n.Requested.GPU)
		}
		what := []string{
			n.Name, cmp.Or(n.Pool, "-"), cmp.Or(n.Flavor, "-"), ageOf(n.Created, list.At), useBar(n.Requested.CPU), useBar(n.Requested.Memory),
		}
		codes := display.Codes(n.Reasons, func(r events.Reason) events.Code { return r.Code }, ",")
		why := []string{itoa(n.Pods), money(n.PricePerHour, list.Currency), nodeState(n), cmp.Or(codes, "-")}
		rows = append(rows, row(what, gpu, why, cmp.Or(n.Zone, "-"), detailsOf(n.Reasons)))
	}
	return rows
}

func nodeState(n inspect.Node) string {
	state := string(n.State)
	if n.Pinned {
		state = "Pinned"
	}
	if !n.Ready && n.State != inspect.Gone {
		state += ",NotReady"
	}
	return state
}

func detailsOf(reasons []events.Reason) string {
	switch len(reasons) {
	case 0:
		return "-"
	case 1:
		return display.Reason(reasons[0])
	}
	return fmt.Sprintf("%s (and %d more)", display.Reason(reasons[0]), len(reasons)-1)
}

func ageOf(t, now time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return duration.HumanDuration(max(0, now.Sub(t)))
}
