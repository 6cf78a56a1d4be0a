package events

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/google/jsonschema-go/jsonschema"
)

func validate(t *testing.T, eventType string, data []byte) error {
	t.Helper()
	var schema jsonschema.Schema
	if err := json.Unmarshal(Schema(eventType), &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatal(err)
	}
	return resolved.Validate(value)
}

func TestEverySampleIsACloudEventThatFitsItsSchema(t *testing.T) {
	for _, eventType := range Types() {
		var e event.Event
		if err := json.Unmarshal(Sample(eventType), &e); err != nil {
			t.Fatalf("%s: %v", eventType, err)
		}
		if err := e.Validate(); err != nil || e.Type() != eventType {
			t.Errorf("%s: type %s, %v", eventType, e.Type(), err)
		}
		if err := validate(t, eventType, e.Data()); err != nil {
			t.Errorf("%s: %v", eventType, err)
		}
	}
}

func TestSchemasAllowNewFieldsButNoNullLists(t *testing.T) {
	empty, err := json.Marshal(NewPlan(time.Now()))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		eventType, data string
		valid           bool
	}{
		{TypeDecision, string(empty), true},
		{TypeDecision, strings.Replace(string(empty), "{", `{"later":1,`, 1), true},
		{TypeDecision, strings.Replace(string(empty), "[]", "null", 1), false},
		{TypeNode, `{"name":"n1","later":1}`, true},
		{TypeNode, `{}`, false},
		{TypeTick, `{}`, true},
		{TypeTick, `{"changed":[{"name":"general"}]}`, false},
	} {
		if err := validate(t, c.eventType, []byte(c.data)); (err == nil) != c.valid {
			t.Errorf("%s %s: got %v, want valid = %t", c.eventType, c.data, err, c.valid)
		}
	}
}

func TestDocsNameEveryEventTypeAndOutcome(t *testing.T) {
	wantNamed(t, "events.go", "docs/reference/events.md", string(OutcomeDecided))
	wantNamed(t, "transitions.go", "docs/reference/events.md", AttributeCause)
}

// wantNamed checks that a page names each string constant of a source file, of which one is known.
func wantNamed(t *testing.T, source, doc, known string) {
	t.Helper()
	page, err := os.ReadFile("../" + doc)
	if err != nil {
		t.Fatal(err)
	}
	file, err := parser.ParseFile(token.NewFileSet(), source, nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	var values []string
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok && literal.Kind == token.STRING {
				value, _ := strconv.Unquote(literal.Value)
				values = append(values, value)
			}
		}
	}
	if !slices.Contains(values, known) {
		t.Fatalf("found only %q", values)
	}
	for _, value := range values {
		if !strings.Contains(string(page), "`"+value) {
			t.Errorf("%s does not name %s", doc, value)
		}
		if strings.HasPrefix(value, "dev.sluice.") && !slices.Contains(Types(), value) {
			t.Errorf("Types lacks %s", value)
		}
	}
}
