package report

import (
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"sluice.dev/sluice/internal/display"
)

// The page is a tree, which package html writes out. No string becomes markup: each is a text node, or an attribute's value.

// node is a part of the page. Nil is nothing.
type node = *html.Node

// el makes an element. The tag may be followed by its classes, as in "div.card.wide".
func el(tag string, children ...node) node {
	name, classes, _ := strings.Cut(tag, ".")
	n := &html.Node{Type: html.ElementNode, Data: name}
	if classes != "" {
		with(n, "class", strings.ReplaceAll(classes, ".", " "))
	}
	return add(n, children...)
}

func add(parent node, children ...node) node {
	for _, child := range children {
		if child != nil {
			parent.AppendChild(child)
		}
	}
	return parent
}

// with adds attributes, as pairs of a name and a value.
func with(n node, pairs ...string) node {
	for i := 0; i < len(pairs); i += 2 {
		n.Attr = append(n.Attr, html.Attribute{Key: pairs[i], Val: display.Escape(pairs[i+1])})
	}
	return n
}

// text also spells out the characters that would hide or reverse what follows.
func text(s string) node { return &html.Node{Type: html.TextNode, Data: display.Escape(s)} }

// lines is text that keeps its line breaks.
func lines(all ...string) node {
	escaped := make([]string, len(all))
	for i, line := range all {
		escaped[i] = display.Escape(line)
	}
	return &html.Node{Type: html.TextNode, Data: strings.Join(escaped, "\n")}
}

// say is an element that holds only text.
func say(tag, s string) node { return el(tag, text(s)) }

// tip is what a pointer shows over a part of a drawing.
func tip(all ...string) node { return el("title", lines(all...)) }

func number(v float64) string { return strconv.FormatFloat(float64(int64(v*100+0.5))/100, 'f', -1, 64) }

func svg(class string, width, height float64, label string) node {
	return with(el("svg."+class), "viewBox", "0 0 "+number(width)+" "+number(height), "role", "img", "aria-label", label)
}

func rect(class string, x, y, width, height float64) node {
	return with(el("rect."+class), "x", number(x), "y", number(y), "width", number(width), "height", number(height))
}

// table takes headings such as "Name" and, for a column of figures, "#Nodes". It returns nil if there are no rows.
func table(headings []string, rows [][]node) node {
	if len(rows) == 0 {
		return nil
	}
	class := func(column int) string {
		if strings.HasPrefix(headings[column], "#") {
			return ".figure"
		}
		return ""
	}
	head, body := el("tr"), el("tbody")
	for i, heading := range headings {
		add(head, say("th"+class(i), strings.TrimPrefix(heading, "#")))
	}
	for _, row := range rows {
		tr := el("tr")
		for i, cell := range row {
			add(tr, el("td"+class(i), cell))
		}
		add(body, tr)
	}
	return el("div.scroll", el("table", el("thead", head), body))
}

const (
	// shownRows is how many rows of a table show at first, and maxRows how many the page has.
	shownRows, maxRows = 10, 500
)

// longTable folds away all but the first rows.
func longTable(headings []string, rows [][]node) node {
	if len(rows) <= shownRows+2 {
		return table(headings, rows)
	}
	rest := el("details", say("summary", strconv.Itoa(len(rows)-shownRows)+" more"))
	add(rest, table(headings, rows[shownRows:min(len(rows), maxRows)]))
	if len(rows) > maxRows {
		add(rest, say("p.note", "The last "+strconv.Itoa(len(rows)-maxRows)+" are left out."))
	}
	return el("div", table(headings, rows[:shownRows]), rest)
}

// titled returns nil if there is no content.
func titled(title string, content node) node {
	if content == nil {
		return nil
	}
	return el("div", say("h3", title), content)
}
