package api

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FieldManager is the name under which the API server records Sluice's writes.
const FieldManager = "sluice"

// commandManagers are the commands that change a field because a person asked for just
// that. Any other manager may be applying a manifest that was written long ago.
var commandManagers = []string{"kubectl-annotate", "kubectl-edit", "kubectl-patch", FieldManager}

// Owners returns the entries of managedFields that own the field at a path.
func Owners(meta *metav1.ObjectMeta, path ...string) []metav1.ManagedFieldsEntry {
	var owners []metav1.ManagedFieldsEntry
	for _, entry := range meta.ManagedFields {
		if entry.FieldsV1 != nil && hasField(entry.FieldsV1.GetRawBytes(), path) {
			owners = append(owners, entry)
		}
	}
	return owners
}

func hasField(fields []byte, path []string) bool {
	if len(path) == 0 {
		return true
	}
	var children map[string]json.RawMessage
	if err := json.Unmarshal(fields, &children); err != nil {
		return false
	}
	child, found := children["f:"+path[0]]
	return found && hasField(child, path[1:])
}

// Authors says how a field came by its present value.
type Authors struct {
	// Command is kubectl annotate, edit or patch, or one of Sluice's own.
	Command bool
	// Manifest is anything else, such as kubectl apply, Flux or Argo CD.
	Manifest bool
}

// AuthorsOf reads the authors of the field at a path from managedFields.
func AuthorsOf(meta *metav1.ObjectMeta, path ...string) Authors {
	var authors Authors
	for _, owner := range Owners(meta, path...) {
		if slices.Contains(commandManagers, owner.Manager) {
			authors.Command = true
		} else {
			authors.Manifest = true
		}
	}
	return authors
}
