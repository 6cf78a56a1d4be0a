package cli

import (
	"io"
	"strings"
	"testing"
)

func TestOnlyAClearYesGoesOn(t *testing.T) {
	for answer, want := range map[string]bool{
		"y\n": true, " Yes\r\n": true, "\n": false, "no\n": false, "yesterday\n": false, "y": false, "": false,
	} {
		if err := ask(strings.NewReader(answer), io.Discard); (err == nil) != want {
			t.Errorf("%q: got %v", answer, err)
		}
	}
}

func TestColorNeedsATerminalAndNoNO_COLOR(t *testing.T) {
	t.Setenv("TERM", "xterm")
	for value, want := range map[string]bool{"": true, "1": false} {
		t.Setenv("NO_COLOR", value)
		if wantsColor(true) != want || wantsColor(false) {
			t.Errorf("NO_COLOR=%s: want %t on a terminal, and false elsewhere", value, want)
		}
	}
}
