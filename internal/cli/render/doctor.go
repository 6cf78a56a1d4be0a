package render

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"sluice.dev/sluice/internal/cli/doctor"
	"sluice.dev/sluice/internal/display"
)

// colors are ANSI's green, yellow and red.
var colors = map[doctor.Result]int{doctor.OK: 32, doctor.Warn: 33, doctor.Fail: 31}

// Doctor writes a line for each finding, and one for its fix.
func Doctor(w io.Writer, r doctor.Report, color bool) error {
	var out bytes.Buffer
	for _, f := range r.Findings {
		result := fmt.Sprintf("%-4s", strings.ToUpper(string(f.Result)))
		if code := colors[f.Result]; color && code != 0 {
			result = fmt.Sprintf("\x1b[%dm%s\x1b[0m", code, result)
		}
		fmt.Fprintf(&out, "%s  %-11s  %s\n", result, f.Check, display.Escape(f.Message))
		if f.Fix != "" {
			fmt.Fprintf(&out, "%17s  %s\n", "fix:", display.Escape(f.Fix))
		}
	}
	_, err := out.WriteTo(w)
	return err
}
