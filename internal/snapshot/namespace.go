package snapshot

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/api"
)

// Namespace is a Namespace.
type Namespace struct {
	Name   string
	Labels labels.Set
	// Pause is what its annotation asks of Sluice.
	Pause   api.PauseOrder
	Unclear Unclear
}

// NamespaceOf converts a Namespace, with the name label that the API server gives one.
func NamespaceOf(n *corev1.Namespace) *Namespace {
	namespace := &Namespace{Name: n.Name, Labels: labels.Merge(n.Labels, labels.Set{corev1.LabelMetadataName: n.Name})}
	namespace.Pause = api.PauseOrderOf(&n.ObjectMeta)
	namespace.Unclear.note(n.Annotations, api.PauseAnnotation, "true")
	return namespace
}

func (s *Snapshot) namespaceLabels(name string) labels.Set {
	if n := find(s.Namespaces, func(n *Namespace) int { return strings.Compare(n.Name, name) }); n != nil {
		return n.Labels
	}
	return labels.Set{corev1.LabelMetadataName: name}
}
