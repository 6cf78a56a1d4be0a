// Package report writes a plan for a person or for a program.
package report

import (
	"encoding/json"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/events"
)

// Format writes a plan in one format.
type Format func(w io.Writer, plan events.Plan) error

// FormatNamed returns the format called text, json or yaml.
func FormatNamed(name string) (Format, error) {
	switch name {
	case "text":
		return Text, nil
	case "json":
		return JSON, nil
	case "yaml":
		return YAML, nil
	}
	return nil, fmt.Errorf("%q is not one of text, json and yaml", name)
}

// JSON writes the whole plan, indented.
func JSON(w io.Writer, plan events.Plan) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(plan)
}

// YAML writes the whole plan with the keys of [JSON].
func YAML(w io.Writer, plan events.Plan) error {
	text, err := yaml.Marshal(plan)
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	return err
}
