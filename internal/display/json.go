package display

import (
	"log/slog"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

var jsonOptions = json.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsontext.EscapeForHTML(false),
	json.WithMarshalers(json.MarshalToFunc(func(encoder *jsontext.Encoder, text string) error {
		return encoder.WriteToken(jsontext.String(Escape(text)))
	})),
)

// JSON encodes a value with [Escape] applied to its strings. JSON's own escapes would not do:
// they leave out DEL and the C1 controls, and jq prints what they stand for.
func JSON[T any](value T) ([]byte, error) { return json.Marshal(value, jsonOptions) }

// EscapeAttr is a [slog.HandlerOptions.ReplaceAttr] that applies [Escape], to the message too.
func EscapeAttr(_ []string, attr slog.Attr) slog.Attr {
	switch value := attr.Value.Any().(type) {
	case string:
		return slog.String(attr.Key, Escape(value))
	case error:
		return slog.String(attr.Key, Escape(value.Error()))
	}
	return attr
}
