// Package report writes one HTML page about a cluster. The page has no script, and loads nothing.
package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"sluice.dev/sluice/internal/bill"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

//go:embed style.css
var style string

// Report is what the page shows.
type Report struct {
	// Title names the cluster.
	Title string
	// Status has its Attention.
	Status inspect.Status
	Bill   bill.Bill
	// Nodes are those to draw, and Snapshot has their pods.
	Nodes    inspect.Nodes
	Snapshot *snapshot.Snapshot
}

// Write writes the page.
func Write(w io.Writer, r Report) error {
	digest := sha256.Sum256([]byte(style))
	policy := "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; " +
		"style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
	head := el("head",
		with(el("meta"), "charset", "utf-8"),
		with(el("meta"), "http-equiv", "Content-Security-Policy", "content", policy),
		with(el("meta"), "name", "viewport", "content", "width=device-width, initial-scale=1"),
		with(el("link"), "rel", "icon", "href", "data:,"), // or a browser asks the server for one
		say("title", r.Title+": nodes and their cost"),
		el("style", &html.Node{Type: html.TextNode, Data: style}),
	)
	content, links := el("main"), el("nav")
	for _, s := range []struct {
		id, title string
		parts     []node
	}{
		{"needs", "What needs a person", r.attention()},
		{"pools", "Pools over time", r.timeline()},
		{"bill", "The bill", r.bill()},
		{"nodes", "Nodes", r.nodes()},
	} {
		add(links, with(say("a", s.title), "href", "#"+s.id))
		add(content, add(with(el("section", say("h2", s.title)), "id", s.id), s.parts...))
	}
	when := "Nodes and their cost on " + r.Status.At.UTC().Format("2 January 2006 at 15:04 UTC")
	body := el("body",
		el("header", say("h1", r.Title), say("p.note", when), r.tiles(), links),
		content,
		say("footer.note", fmt.Sprintf("Written by sluice report. Use is what pods request, not what they consume. "+
			"A month has %d hours. Sums cover the nodes alone, before tax.", display.HoursPerMonth)),
	)
	document := &html.Node{Type: html.DocumentNode}
	add(document, &html.Node{Type: html.DoctypeNode, Data: "html"}, with(el("html", head, body), "lang", "en"))
	return html.Render(w, document)
}

// tiles are the figures for a reader who goes no further.
func (r *Report) tiles() node {
	tile := func(class, label, value, remark string) node {
		return el("div.tile"+class, say("span.note", label), say("strong", value), say("span.note", remark))
	}
	b, saving := &r.Bill, r.Status.Needs.All
	cost := tile("", "Cost a month", "Unknown", "no Pool has a price")
	if b.PerHour != nil {
		remark := display.Hourly(*b.PerHour, b.Currency) + " an hour"
		if b.UnpricedNodes > 0 {
			remark = "without " + reason.Count(b.UnpricedNodes, "unpriced node")
		}
		cost = tile("", "Cost a month", r.monthly(b.PerHour), remark)
	}
	tiles := el("div.tiles", cost, tile("", "Nodes", strconv.Itoa(len(r.Snapshot.Nodes)), "in "+reason.Count(len(b.Pools), "pool")))
	if b.PerHour != nil && *b.PerHour > 0 {
		add(tiles, tile("", "Idle", percent(*b.IdlePerHour / *b.PerHour), "requested by no pod"))
	}
	switch {
	case saving.PerMonth != nil:
		add(tiles, tile(".good", "Fixes would save", r.money(saving.PerMonth), "a month, and free "+reason.Count(saving.Nodes, "node")))
	case saving.Nodes > 0:
		add(tiles, tile(".good", "Fixes would free", reason.Count(saving.Nodes, "node"), "whose price is unknown"))
	}
	if stuck := r.Status.StuckPods; stuck > 0 {
		add(tiles, tile(".bad", "Stuck pods", strconv.Itoa(stuck), "no node is added for them"))
	}
	return tiles
}

// money groups the thousands, and gives a dash for a sum that is not known.
func (r *Report) money(sum *float64) string {
	if sum == nil {
		return "–"
	}
	figure := display.Money(*sum, r.Bill.Currency)
	for point := strings.Index(figure, ".") - 3; point > 0 && figure[point-1] != '-'; point -= 3 {
		figure = figure[:point] + "," + figure[point:]
	}
	return figure
}

func (r *Report) monthly(perHour *float64) string {
	if perHour == nil {
		return r.money(nil)
	}
	return r.money(new(math.Round(*perHour*display.HoursPerMonth*100) / 100))
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// colours is how many the style sheet has. The rest share the class "other".
const colours = 9

func colour(i int) string {
	if i < 0 || i >= colours {
		return "other"
	}
	return "c" + strconv.Itoa(i)
}

func key(class, name string) node { return el("span.key", el("i."+class), text(name)) }
