package api

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// HandoverName is the name of a cluster's only Handover.
	HandoverName = "sluice"
	// HandoverSchema is the newest format that this binary reads, and the one it writes.
	HandoverSchema = 2
)

// Handover records a takeover from another autoscaler, and what to restore on release.
// It is written only by compare-and-swap. Do not edit it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=sluice
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'sluice'",message="a cluster has one Handover, named sluice"
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.spec.phase`
// +kubebuilder:printcolumn:name=Halted,type=boolean,JSONPath=`.spec.halted`
// +kubebuilder:printcolumn:name=Deadline,type=string,JSONPath=`.spec.deadline`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.spec.message`
type Handover struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec HandoverSpec `json:"spec"`
}

// HandoverList is a list of Handovers.
//
// +kubebuilder:object:root=true
type HandoverList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Handover `json:"items"`
}

// HandoverSpec is the record itself.
type HandoverSpec struct {
	// Schema is the format version. A binary refuses a newer one than it knows.
	// +optional
	Schema int32 `json:"schema,omitempty"`
	// Intact is set by every write since schema 2. The CRD of schema 1 drops it, and so gives itself away.
	// +optional
	Intact bool `json:"intact,omitempty"`
	// Phase is the step that is next to be finished. Without one, nothing is under way.
	// +optional
	Phase HandoverPhase `json:"phase,omitempty"`
	// Since is when the phase began.
	// +optional
	Since metav1.MicroTime `json:"since,omitzero"`
	// Timeout is how long a phase may take, beyond the waits whose length is known.
	// +optional
	Timeout metav1.Duration `json:"timeout,omitzero"`
	// Deadline is when the phase runs out of time.
	// +optional
	Deadline metav1.MicroTime `json:"deadline,omitzero"`
	// QuietUntil is when every request sent so far has shown its effect, if it has one.
	// +optional
	QuietUntil metav1.MicroTime `json:"quietUntil,omitzero"`
	// Halted says that no step is taken until a person runs takeover or release again.
	// +optional
	Halted bool `json:"halted,omitempty"`
	// Message says what the phase waits for, or why it has halted.
	// +optional
	Message string `json:"message,omitempty"`

	// Autoscalers are the Deployments that Sluice takes over from.
	// +listType=atomic
	// +optional
	Autoscalers []Autoscaler `json:"autoscalers,omitempty"`
	// Pools are those that Sluice takes over.
	// +listType=map
	// +listMapKey=name
	// +optional
	Pools []HandoverPool `json:"pools,omitempty"`
}

// HandoverPhase is how far a takeover or a release has come.
//
// +kubebuilder:validation:Enum=Stopping;Waiting;Disabling;Settling;Clearing;Activating;Done;Observing;Fencing;Closing;Sweeping;Raising;Enabling;Starting
type HandoverPhase string

// The phases of a takeover, in order.
const (
	// HandoverStopping: the autoscalers are scaled to 0.
	HandoverStopping HandoverPhase = "Stopping"
	// HandoverWaiting: their pods end, and their Lease lapses and is taken.
	HandoverWaiting HandoverPhase = "Waiting"
	// HandoverDisabling: the provider's own autoscaler is turned off.
	HandoverDisabling HandoverPhase = "Disabling"
	// HandoverSettling: the resizes that were accepted before show their effect.
	HandoverSettling HandoverPhase = "Settling"
	// HandoverClearing: leftover taints are lifted.
	HandoverClearing HandoverPhase = "Clearing"
	// HandoverActivating: the Pools become Active.
	HandoverActivating HandoverPhase = "Activating"
	// HandoverDone: the record stays for a release.
	HandoverDone HandoverPhase = "Done"
)

// The phases of a release, in order. After the last, the record is deleted.
const (
	// HandoverObserving: every Pool goes to mode Observe.
	HandoverObserving HandoverPhase = "Observing"
	// HandoverFencing: a write of the Ledger calls off drains, and makes replicas see the mode.
	HandoverFencing HandoverPhase = "Fencing"
	// HandoverClosing: open operations close.
	HandoverClosing HandoverPhase = "Closing"
	// HandoverSweeping: Sluice's taints and budgets are removed.
	HandoverSweeping HandoverPhase = "Sweeping"
	// HandoverRaising: the provider's minimums are restored.
	HandoverRaising HandoverPhase = "Raising"
	// HandoverEnabling: the provider's own autoscaler is turned on.
	HandoverEnabling HandoverPhase = "Enabling"
	// HandoverStarting: the autoscalers get their replicas back.
	HandoverStarting HandoverPhase = "Starting"
)

// UnderWay reports whether a takeover or a release has yet to finish.
func (s *HandoverSpec) UnderWay() bool { return s.Phase != "" && s.Phase != HandoverDone }

// Releasing reports whether the record is of the way back.
func (s *HandoverSpec) Releasing() bool {
	return slices.Contains([]HandoverPhase{
		HandoverObserving, HandoverFencing, HandoverClosing, HandoverSweeping, HandoverRaising,
		HandoverEnabling, HandoverStarting,
	}, s.Phase)
}

// HandoverPool is a Pool that is taken over, with what it and its group were before.
type HandoverPool struct {
	// Name is the Pool's.
	Name string `json:"name"`
	// Provider reaches the group, also after its Pool is deleted.
	Provider ProviderRef `json:"provider"`
	// GroupID is the provider's identifier. A group that is made anew is not restored.
	GroupID string `json:"groupID"`
	// Retire says that the Pool is to be emptied.
	// +optional
	Retire bool `json:"retire,omitempty"`
	// RetireInSpec says that only the Pool's own spec asked for that, so that its owner may withdraw it.
	// +optional
	RetireInSpec bool `json:"retireInSpec,omitempty"`
	// Taken says that a takeover has finished with it, so that a later one leaves it alone.
	// +optional
	Taken bool `json:"taken,omitempty"`
	// TakenAt is when that was. From then on, a manifest that sets the Pool back is overridden.
	// +optional
	TakenAt metav1.MicroTime `json:"takenAt,omitzero"`

	// PriorMode is the mode that the Pool had.
	// +optional
	PriorMode Mode `json:"priorMode,omitempty"`
	// PriorAutoscale says that the provider's own autoscaler was on.
	// +optional
	PriorAutoscale bool `json:"priorAutoscale,omitempty"`
	// PriorMin is the provider's minimum, if it was lowered.
	// +optional
	PriorMin int `json:"priorMin,omitempty"`
}

// SetsRetire reports whether the takeover was told to retire the Pool.
func (p *HandoverPool) SetsRetire() bool { return p.Retire && !p.RetireInSpec }

// Autoscaler is the Deployment of another autoscaler.
type Autoscaler struct {
	// Namespace is the Deployment's.
	Namespace string `json:"namespace"`
	// Name is the Deployment's.
	Name string `json:"name"`
	// Replicas is how many it had.
	Replicas int32 `json:"replicas"`
	// LeaseNamespace is that of the leader-election Lease that one of its pods held, if any.
	// +optional
	LeaseNamespace string `json:"leaseNamespace,omitempty"`
	// Command is a digest of its command line and variables at that time.
	// +optional
	Command string `json:"command,omitempty"`
}

// Key returns "namespace/name".
func (a Autoscaler) Key() string { return a.Namespace + "/" + a.Name }
