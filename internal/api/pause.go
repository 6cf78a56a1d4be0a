package api

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PauseOrder is what [PauseAnnotation] asks for. A sync of the namespace's manifest
// can drop or overwrite the annotation, so a pause by a command is then also recorded
// in the Ledger, and only a command ends it. `sluice pause` always records its own.
type PauseOrder uint8

// What the annotation can ask for.
const (
	// NoPauseOrder leaves a recorded pause as it is.
	NoPauseOrder PauseOrder = iota
	// PausedWhileAnnotated ends with the annotation: it comes from a manifest, or no manifest is there to drop it.
	PausedWhileAnnotated
	PausedByCommand
	ResumedByCommand
)

// PauseOrderOf reads the annotation of a Namespace.
func PauseOrderOf(meta *metav1.ObjectMeta) PauseOrder {
	if SwitchOf(meta.Annotations, PauseAnnotation) == SwitchUnset {
		return NoPauseOrder
	}
	pauses := Protects(meta.Annotations, PauseAnnotation)
	byCommand := AuthorsOf(meta, "metadata", "annotations", PauseAnnotation).Command
	switch {
	case pauses && byCommand && synced(meta):
		return PausedByCommand
	case pauses:
		return PausedWhileAnnotated
	case byCommand:
		return ResumedByCommand
	}
	return NoPauseOrder
}

// synced reports whether a manifest may be applied to a Namespace. GitOps tools and kubectl apply
// leave a label or an annotation on what they manage. Its creator owns the label with its name.
func synced(meta *metav1.ObjectMeta) bool {
	creators := Owners(meta, "metadata", "labels", corev1.LabelMetadataName)
	return slices.ContainsFunc(Owners(meta, "metadata"), func(owner metav1.ManagedFieldsEntry) bool {
		created := owner.Operation == metav1.ManagedFieldsOperationUpdate &&
			slices.ContainsFunc(creators, func(c metav1.ManagedFieldsEntry) bool { return c.Manager == owner.Manager })
		return !created && owner.Manager != "kubectl-label" && !slices.Contains(commandManagers, owner.Manager)
	})
}

// Recorded returns what the Ledger's Paused is to be.
func (o PauseOrder) Recorded(l *LedgerSpec) bool {
	return o == PausedByCommand || l.Paused && o != ResumedByCommand
}

// Pauses reports whether Sluice is paused.
func (o PauseOrder) Pauses(l *LedgerSpec) bool { return o == PausedWhileAnnotated || o.Recorded(l) }
