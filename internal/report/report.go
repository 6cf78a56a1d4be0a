// Package report writes plans and other answers for a person or for a program.
package report

import (
	"encoding/json"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"
)

// Format is a value of --output.
type Format string

// The formats.
const (
	FormatText Format = "text"
	FormatJSON Format = "json"
	FormatYAML Format = "yaml"
)

// Write writes a whole value as JSON or YAML, with the same keys, or has text write it.
func Write[T any](w io.Writer, format Format, value T, text func(io.Writer, T) error) error {
	switch format {
	case FormatText:
		return text(w, value)
	case FormatJSON:
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case FormatYAML:
		document, err := yaml.Marshal(value)
		if err == nil {
			_, err = w.Write(document)
		}
		return err
	}
	return fmt.Errorf("%q is not one of text, json and yaml", format)
}
