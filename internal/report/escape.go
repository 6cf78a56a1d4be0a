package report

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Escape spells out the characters that could move a terminal's cursor, forge a
// line or reverse the text. Names and messages come from the cluster's users.
func Escape(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(text[:size])
		} else {
			quoted := strconv.Quote(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return b.String()
}
