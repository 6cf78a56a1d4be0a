// Package render prints what the commands have found: as text for a person, or as JSON or YAML
// for a program. It reads nothing from the cluster and decides nothing.
package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/display"
)

// Format is a value of --output.
type Format string

// The formats.
const (
	FormatText Format = "text"
	FormatJSON Format = "json"
	FormatYAML Format = "yaml"
	// FormatCSV is for the bill alone.
	FormatCSV Format = "csv"
)

// Write writes a whole value as JSON or YAML, with the same keys, or has text write it.
func Write[T any](w io.Writer, format Format, value T, text func(io.Writer, T) error) error {
	if format == FormatText {
		return text(w, value)
	}
	document, err := encode(format, value)
	if err != nil {
		return err
	}
	_, err = w.Write(document)
	return err
}

func encode[T any](format Format, value T) ([]byte, error) {
	compact, err := display.JSON(value)
	if err != nil {
		return nil, err
	}
	switch format {
	case FormatJSON:
		var indented bytes.Buffer
		err := json.Indent(&indented, append(compact, '\n'), "", "  ")
		return indented.Bytes(), err
	case FormatYAML:
		return yaml.JSONToYAML(compact)
	}
	return nil, fmt.Errorf("%q is not one of text, json and yaml", format)
}
