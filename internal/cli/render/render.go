// Package render prints what the commands have found: as text for a person, or as JSON or YAML
// for a program. It reads nothing from the cluster and decides nothing.
package render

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
		if err != nil {
			return err
		}
		_, err = w.Write(document)
		return err
	}
	return fmt.Errorf("%q is not one of text, json and yaml", format)
}
