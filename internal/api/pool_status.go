package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PoolStatus is what Sluice last saw and decided.
type PoolStatus struct {
	// ObservedGeneration is the generation of the spec that this status is about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Mode is the mode in force: the spec's, unless a takeover or a release overrides it.
	// +optional
	Mode Mode `json:"mode,omitempty"`
	// Adopted says which fields of the spec the last takeover or release no longer overrides.
	// +optional
	Adopted *Adoption `json:"adopted,omitempty"`
	// Nodes counts the pool's registered Nodes.
	// +optional
	Nodes int32 `json:"nodes"`
	// ReadyNodes counts those that are Ready.
	// +optional
	ReadyNodes int32 `json:"readyNodes"`
	// UpToDateNodes counts those that the provider would still build alike.
	// +optional
	UpToDateNodes int32 `json:"upToDateNodes"`
	// OutdatedNodes counts those that a rollout is going to replace.
	// +optional
	OutdatedNodes int32 `json:"outdatedNodes"`
	// ToReplace counts those that are due for replacement, or being replaced.
	// +optional
	ToReplace int32 `json:"toReplace,omitempty"`
	// Size is the provider's desired size, as last confirmed.
	// +optional
	Size int32 `json:"size"`
	// Target is the size once everything decided has happened.
	// +optional
	Target int32 `json:"target"`
	// Draining counts the nodes on their way out.
	// +optional
	Draining int32 `json:"draining"`
	// MinNodes is the minimum in force: the higher of the spec's and the provider's.
	// +optional
	MinNodes int32 `json:"minNodes"`
	// MaxNodes is the maximum in force: the lower of the spec's and the provider's.
	// +optional
	MaxNodes int32 `json:"maxNodes"`
	// Operation is the key of the open resize.
	// +optional
	Operation string `json:"operation,omitempty"`
	// Ledger is the UID of the Ledger that records this pool. It is written before
	// the first resize, and so tells a lost Ledger from a first install.
	// +optional
	Ledger string `json:"ledger,omitempty"`
	// Learned is what Sluice has learnt from the pool's nodes. spec.template counts over it.
	// +optional
	Learned Learned `json:"learned,omitzero"`
	// Conditions are Ready, Scaling and Degraded, Pinned while nodes are, and Failing while passes fail.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Adoption lists the fields that a Pool's owner has set on purpose since a takeover or a release.
type Adoption struct {
	// Since is the time of that takeover or release.
	Since metav1.MicroTime `json:"since"`
	// Mode stands for spec.mode.
	// +optional
	Mode bool `json:"mode,omitempty"`
	// Retire stands for spec.retire.
	// +optional
	Retire bool `json:"retire,omitempty"`
}

// The condition types of a Pool.
const (
	// ConditionReady is true while Sluice can act on the pool as its mode allows.
	ConditionReady = "Ready"
	// ConditionScaling is true while nodes are on their way in or out.
	ConditionScaling = "Scaling"
	// ConditionDegraded is true while something needs a person's attention.
	ConditionDegraded = "Degraded"
	// ConditionPinned is there while little-used nodes stay for something that a person could change.
	ConditionPinned = "Pinned"
	// ConditionFailing is there from a pass that fails until the next that succeeds.
	ConditionFailing = "Failing"
)
