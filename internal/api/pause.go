package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PauseOrder is what [PauseAnnotation] asks for. A sync of the namespace's manifest
// can drop or overwrite the annotation, so a pause by a command is also recorded
// in the Ledger, and only a command ends it.
type PauseOrder uint8

// The orders of the annotation.
const (
	// NoPauseOrder leaves a recorded pause as it is.
	NoPauseOrder PauseOrder = iota
	// PausedByManifest lasts for as long as the manifest says so.
	PausedByManifest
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
	case pauses && byCommand:
		return PausedByCommand
	case pauses:
		return PausedByManifest
	case byCommand:
		return ResumedByCommand
	}
	return NoPauseOrder
}

// Recorded returns what the Ledger's Paused is to be.
func (o PauseOrder) Recorded(l *LedgerSpec) bool {
	return o == PausedByCommand || l.Paused && o != ResumedByCommand
}

// Pauses reports whether Sluice is paused.
func (o PauseOrder) Pauses(l *LedgerSpec) bool { return o == PausedByManifest || o.Recorded(l) }
