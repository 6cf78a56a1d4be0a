// Schemagen writes the JSON Schema of each event's data, derived from the Go
// types, into the directory that its argument names.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"sluice.dev/sluice/events"
)

var dataTypes = map[string]reflect.Type{
	events.TypeNode:             reflect.TypeFor[events.Ref](),
	events.TypePodPending:       reflect.TypeFor[events.Ref](),
	events.TypeDeploymentChange: reflect.TypeFor[events.DeploymentChange](),
	events.TypeTick:             reflect.TypeFor[events.Tick](),
	events.TypeDecision:         reflect.TypeFor[events.Plan](),
	events.TypePoolResized:      reflect.TypeFor[events.PoolResized](),
	events.TypePoolFailed:       reflect.TypeFor[events.PoolFailed](),
	events.TypeNodeRemoved:      reflect.TypeFor[events.NodeRemoved](),
	events.TypeNodeBlocked:      reflect.TypeFor[events.NodeBlocked](),
	events.TypePodStuck:         reflect.TypeFor[events.PodsStuck](),
	events.TypePodUnstuck:       reflect.TypeFor[events.PodsUnstuck](),
	events.TypePaused:           reflect.TypeFor[events.Paused](),
	events.TypeResumed:          reflect.TypeFor[events.Resumed](),
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: schemagen DIRECTORY")
	}
	for _, eventType := range events.Types() {
		text, err := generate(eventType)
		if err == nil {
			err = os.WriteFile(filepath.Join(os.Args[1], strings.TrimPrefix(eventType, "dev.sluice.")+".json"), text, 0o644)
		}
		if err != nil {
			log.Fatalf("%s: %v", eventType, err)
		}
	}
}

func generate(eventType string) ([]byte, error) {
	dataType, ok := dataTypes[eventType]
	if !ok {
		return nil, fmt.Errorf("no data type is listed for %s", eventType)
	}
	schema, err := jsonschema.ForType(dataType, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Time](): {Type: "string", Format: "date-time"},
	}})
	if err != nil {
		return nil, err
	}
	promise(schema)
	schema.Schema = "https://json-schema.org/draft/2020-12/schema"
	schema.ID = events.SchemaID(eventType)
	schema.Title = "Data of " + eventType
	text, err := json.MarshalIndent(schema, "", "  ")
	return append(text, '\n'), err
}

// promise states two things that Go's types cannot: nothing is ever null, and
// later versions may add fields.
func promise(s *jsonschema.Schema) {
	if types := slices.DeleteFunc(slices.Clone(s.Types), func(t string) bool { return t == "null" }); len(types) == 1 {
		s.Type, s.Types = types[0], nil
	}
	if s.Properties != nil {
		s.AdditionalProperties = nil
	}
	for _, property := range s.Properties {
		promise(property)
	}
	if s.Items != nil {
		promise(s.Items)
	}
}
