package main

import (
	"go/ast"
	"slices"
	"strings"
)

const metricsDir = "internal/publish/metrics"

type metric struct {
	name, kind, help string
	labels           []string
}

func writeMetrics(p *page) error {
	files, err := parse(metricsDir + "/*.go")
	if err != nil {
		return err
	}
	var all []metric
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if m := metricOf(node); m.help != "" {
				all = append(all, m)
			}
		}
	}
	slices.SortFunc(all, func(a, b metric) int { return strings.Compare(a.name, b.name) })

	p.paragraph("`sluice serve` has these at `GET /metrics`, beside `go_*` and `process_*`. Sum counters over replicas, " +
		"and take the `max` of gauges: a scrape computes those from the cluster, with no call to a cloud.")
	p.table("Metric", "Type", "Meaning")
	for _, m := range all {
		name := "sluice_" + m.name
		if len(m.labels) > 0 {
			name += "{" + strings.Join(m.labels, ",") + "}"
		}
		p.row(code(name), m.kind, prose(m.help))
	}
	return nil
}

// metricOf reads a call of that package's gauge or counter, or a literal of Prometheus' options.
func metricOf(node ast.Node) (m metric) {
	switch node := node.(type) {
	case *ast.CallExpr:
		helper, ok := node.Fun.(*ast.Ident)
		if !ok || helper.Name != "gauge" && helper.Name != "counter" {
			return m
		}
		m = metric{name: literalsIn(node.Args[0]), kind: helper.Name, help: literalsIn(node.Args[1])}
		if m.kind == "counter" {
			m.name += "_total"
		}
		for _, label := range node.Args[2:] {
			m.labels = append(m.labels, literalsIn(label))
		}
	case *ast.CompositeLit:
		options, ok := node.Type.(*ast.SelectorExpr)
		if !ok || !strings.HasSuffix(options.Sel.Name, "Opts") {
			return m
		}
		m.kind = strings.ToLower(strings.TrimSuffix(options.Sel.Name, "Opts"))
		for _, element := range node.Elts {
			switch field := element.(*ast.KeyValueExpr); field.Key.(*ast.Ident).Name {
			case "Name":
				m.name = literalsIn(field.Value)
			case "Help":
				m.help = literalsIn(field.Value)
			}
		}
	}
	return m
}
