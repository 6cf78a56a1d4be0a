package main

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"sluice.dev/sluice/deploy"
	"sluice.dev/sluice/internal/api"
)

// schema is as much of a CRD's as the page shows.
type schema struct {
	Description string
	Type        string
	Default     json.RawMessage
	Required    []string
	Properties  map[string]*schema
	Items       *schema
}

func writeResources(p *page) error {
	all, err := deploy.Schemas[schema]()
	if err != nil {
		return err
	}
	p.paragraph("Both are cluster-scoped, in `" + api.GroupVersion.String() + "`. Required fields are bold. Durations also take days, " +
		"as `30d`. `kubectl explain pool.status` has the status. The Ledger, the History and the Handover are Sluice's own.")
	// described holds, by its fields, where a structure has been listed.
	described := map[string]string{}
	for _, kind := range []string{"Pool", "PoolGroup"} {
		root := all[api.GroupVersion.Version][kind]
		p.heading(kind)
		p.paragraph(root.Description)
		p.table("Field of `spec`", "Meaning")
		writeFields(p, kind, "", root.Properties["spec"], described)
	}
	return nil
}

func writeFields(p *page, kind, path string, parent *schema, described map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field, label := parent.Properties[name], path+name
		text := meaning(name, field.Description)
		if field.Default != nil {
			text += " Default: " + code(string(field.Default)) + "."
		}
		if field.Items != nil {
			field, label = field.Items, label+"[]"
		}
		signature := strings.Join(slices.Sorted(maps.Keys(field.Properties)), " ")
		listedAt, listed := described[signature]
		if listed {
			text += " As a " + listedAt + "."
		}
		cell := code(label)
		if slices.Contains(parent.Required, name) {
			cell = "**" + cell + "**"
		}
		p.row(cell, text)
		kubernetesOwn := field.Properties["matchLabels"] != nil || field.Properties["effect"] != nil
		if signature != "" && !listed && !kubernetesOwn {
			described[signature] = kind + "'s " + code(label)
			writeFields(p, kind, label+".", field, described)
		}
	}
}
