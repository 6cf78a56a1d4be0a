package main

import "os"

const valuesFile = "deploy/chart/values.yaml"

func writeChart(p *page) error {
	values, err := os.ReadFile(valuesFile)
	p.paragraph("These are the defaults. The chart refuses a key that it does not know.")
	p.block("yaml", string(values))
	return err
}
