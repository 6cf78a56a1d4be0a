package main

import (
	"fmt"
	"html"
	"strings"
)

const (
	pictureFile = "status.svg"
	pictured    = "status --offline -f deploy/examples/shop.yaml"
	// The terminal's size: in characters, and then in pixels.
	columns                       = 104
	charWidth, lineHeight, margin = 8, 17, 16
)

// picture draws the opening of the real output of sluice status, as a terminal shows it.
func picture(program string) (string, error) {
	text, err := output(program, append(strings.Fields(pictured), "--at", "2026-01-05T09:00:00Z")...)
	if err != nil {
		return "", err
	}
	opening, _, found := strings.Cut(text, "\nLimits (")
	if !found {
		return "", fmt.Errorf("sluice %s lists no limits, at which the picture ends", pictured)
	}
	var body strings.Builder
	y := margin
	for line := range strings.SplitSeq("$ sluice "+pictured+"\n"+opening+"\n...", "\n") {
		for _, row := range wrap(line) {
			y += lineHeight
			if row != "" {
				fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" fill=\"%s\">%s</text>\n", margin, y, colourOf(line), html.EscapeString(row))
			}
		}
	}
	const frame = `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="monospace" font-size="13" xml:space="preserve">
<style>text{white-space:pre}</style>
<rect width="100%%" height="100%%" rx="6" fill="#161b22"/>
%s</svg>
`
	return fmt.Sprintf(frame, columns*charWidth+2*margin, y+margin, &body), nil
}

// wrap breaks a line between words, and indents what follows.
func wrap(line string) (rows []string) {
	const indent = "      "
	for len(line) > columns {
		at := strings.LastIndexByte(line[:columns], ' ')
		if at <= len(indent) {
			at = columns
		}
		rows = append(rows, line[:at])
		line = indent + strings.TrimLeft(line[at:], " ")
	}
	return append(rows, line)
}

// colourOf sets the typed command apart from its output.
func colourOf(line string) string {
	if strings.HasPrefix(line, "$ ") {
		return "#7ee787"
	}
	return "#e6edf3"
}
