package main

import (
	"bytes"
	"testing"

	"sluice.dev/sluice/events"
)

func TestSchemasAreCurrent(t *testing.T) {
	for _, eventType := range events.Types() {
		want, err := generate(eventType)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(events.Schema(eventType), want) {
			t.Errorf("the schema of %s is out of date: run go generate ./events", eventType)
		}
	}
}
