package doctor

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"sluice.dev/sluice/internal/report"
)

// colors are ANSI's green, yellow and red.
var colors = map[Result]int{OK: 32, Warn: 33, Fail: 31}

// Text writes a line for each finding, and one for its fix.
func (r Report) Text(w io.Writer, color bool) error {
	var out bytes.Buffer
	for _, f := range r.Findings {
		mark := fmt.Sprintf("%-4s", strings.ToUpper(string(f.Result)))
		if code := colors[f.Result]; color && code != 0 {
			mark = fmt.Sprintf("\x1b[%dm%s\x1b[0m", code, mark)
		}
		fmt.Fprintf(&out, "%s  %-11s  %s\n", mark, f.Check, report.Escape(f.Message))
		if f.Fix != "" {
			fmt.Fprintf(&out, "%17s  %s\n", "fix:", report.Escape(f.Fix))
		}
	}
	_, err := out.WriteTo(w)
	return err
}
