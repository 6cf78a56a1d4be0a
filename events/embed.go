package events

import (
	"embed"
	"strings"
)

//go:generate go run ./internal/schemagen schemas

//go:embed schemas/*.json samples/*.json
var files embed.FS

// Types lists Sluice's own event types.
func Types() []string {
	return append([]string{TypeNode, TypePodPending, TypeDeploymentChange, TypeTick, TypeDecision}, TransitionTypes()...)
}

// TransitionTypes lists those of them that tell of a transition.
func TransitionTypes() []string {
	return []string{
		TypePoolResized, TypePoolFailed, TypeNodeRemoved, TypeNodeBlocked, TypePodStuck, TypePodUnstuck, TypePaused, TypeResumed,
	}
}

// SchemaID returns the dataschema of one of [Types]. It is the $id of its [Schema]: a name, and no place to fetch it from.
func SchemaID(eventType string) string { return "urn:sluice:schema:" + eventType }

// Schema returns the JSON Schema of the data of one of [Types], or nil.
func Schema(eventType string) []byte { return file("schemas", eventType) }

// Sample returns an event of one of [Types] in structured mode, or nil.
func Sample(eventType string) []byte { return file("samples", eventType) }

func file(dir, eventType string) []byte {
	name, ours := strings.CutPrefix(eventType, "dev.sluice.")
	text, err := files.ReadFile(dir + "/" + name + ".json")
	if !ours || err != nil {
		return nil
	}
	return text
}
