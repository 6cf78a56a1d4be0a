package functions

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// decodeData reads an event's data as JSON whatever its content type says,
// because curl labels every body a form unless told otherwise.
func decodeData[T any](e *event.Event) (T, error) {
	var data T
	if !hasData(e) {
		return data, errors.New("the event has no data")
	}
	if err := decodeJSON(e.Data(), &data); err != nil {
		return data, fmt.Errorf("data: %w", err)
	}
	return data, nil
}

func hasData(e *event.Event) bool { return len(bytes.TrimSpace(e.Data())) > 0 }

func decodeJSON[T any](text []byte, into *T) error {
	if err := checkShape(text); err != nil {
		return err
	}
	// This is encoding/json/v2, which reads the text once where v1 reads it twice.
	err := json.Unmarshal(text, into, jsontext.AllowDuplicateNames(true))
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		if wrong.JSONPointer == "" {
			return errors.New("want a JSON object")
		}
		return fmt.Errorf("%s has the wrong type", wrong.JSONPointer[1:])
	}
	if err != nil {
		return fmt.Errorf("malformed JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return nil
}

// checkShape refuses JSON that would cost far more to decode than its length says.
func checkShape(text []byte) error {
	if len(text) < MaxValues && bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= MaxDepth {
		return nil
	}
	depth, values, quoted := 0, 1, false
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
			if c == '\\' {
				i++
			}
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case c == ',':
			values++
		}
		if depth > MaxDepth {
			return fmt.Errorf("JSON is nested more than %d levels deep", MaxDepth)
		}
	}
	if values > MaxValues {
		return fmt.Errorf("JSON has more than %d values", MaxValues)
	}
	return nil
}
