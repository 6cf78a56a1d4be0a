package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Group is the record of one provider group.
type Group struct {
	// Key identifies the group, such as "ovh/general".
	Key string `json:"key"`
	// Pool is the Pool in charge of it.
	Pool string `json:"pool"`
	// Provider reaches the group, also after its Pool is deleted.
	Provider ProviderRef `json:"provider"`

	// Size is the provider's desired size, as last confirmed.
	Size int `json:"size"`
	// Target is the size once everything decided has happened.
	Target int `json:"target"`
	// Removals are the machines on their way out.
	// +listType=atomic
	// +optional
	Removals []NodeRemoval `json:"victims,omitempty"`

	// Sequence counts the group's operations.
	// +optional
	Sequence int64 `json:"sequence,omitempty"`
	// Operation is the one resize that may be under way.
	// +optional
	Operation *Operation `json:"operation,omitempty"`
	// NotSent counts the operations in a row that were closed because their request could not be sent.
	// +optional
	NotSent int `json:"notSent,omitempty"`
	// QuietUntil holds back the next operation while a request might still land.
	// +optional
	QuietUntil metav1.MicroTime `json:"quietUntil,omitzero"`
	// GrewAt is when the last grow closed.
	// +optional
	GrewAt metav1.MicroTime `json:"grewAt,omitzero"`
	// StartSeconds is how long its nodes have lately taken from the decision until they were Ready.
	// +optional
	StartSeconds int `json:"startSeconds,omitempty"`
	// ShrankAt is when the last shrink closed.
	// +optional
	ShrankAt metav1.MicroTime `json:"shrankAt,omitzero"`
	// GivenUp is the size asked for by the last request that was never seen to land.
	// +optional
	GivenUp *int `json:"givenUp,omitempty"`
	// Drift is set while the provider's size is in doubt.
	// +optional
	Drift *Drift `json:"drift,omitempty"`

	// Reading is what the provider last said, so that most passes need not ask.
	// +optional
	Reading Reading `json:"reading,omitzero"`
	// LearnedTemplate is what its nodes were last seen to be like.
	// +optional
	LearnedTemplate *LearnedTemplate `json:"lesson,omitempty"`
	// Outage is set while calls to the provider fail.
	// +optional
	Outage *Backoff `json:"outage,omitempty"`
	// GrowBackoff is set after the group failed to deliver machines.
	// +optional
	GrowBackoff *Backoff `json:"growBackoff,omitempty"`
	// ShrinkBackoff is set after a shrink failed.
	// +optional
	ShrinkBackoff *Backoff `json:"shrinkBackoff,omitempty"`
	// DrainBackoffs is how schema 1 lists the nodes whose drain failed. The first plan turns them into expectations.
	// +listType=atomic
	// +optional
	DrainBackoffs []DrainBackoff `json:"spared,omitempty"`
	// Unneeded says since when nodes could have gone.
	// +listType=atomic
	// +optional
	Unneeded []Unneeded `json:"unneeded,omitempty"`
	// Warning is the last mishap that was noticed after the fact. It stays for an hour.
	// +optional
	Warning *Warning `json:"warning,omitempty"`
	// Exercise is set from `sluice doctor --exercise` until its node has gone.
	// +optional
	Exercise *Exercise `json:"exercise,omitempty"`
}

// Operation is a resize that may have been sent. Its request never changes.
type Operation struct {
	// Key is a digest of the group, the sequence number and the request.
	Key string `json:"key"`
	// From is the size that was checked at the provider.
	From int `json:"from"`
	// To is the size asked for.
	To int `json:"to"`
	// Remove are the provider's IDs of the machines to remove.
	// +listType=atomic
	// +optional
	Remove []string `json:"victims,omitempty"`
	// Attempt counts the send permits. Each is for one request.
	Attempt int `json:"attempt"`
	// Uncounted counts those of them that met a rate limit, or whose request never left. They do not use up the attempts.
	// +optional
	Uncounted int `json:"uncounted,omitempty"`
	// Expiry is when the last send permit ends.
	Expiry metav1.MicroTime `json:"expiry"`
	// Abandoned says that the request is not repeated and not counted on.
	// +optional
	Abandoned bool `json:"abandoned,omitempty"`
	// Accepted says that the provider acknowledged the last request.
	// +optional
	Accepted bool `json:"accepted,omitempty"`
	// Refused says that the provider turned its only request down, and so has not seen the machines to remove.
	// +optional
	Refused bool `json:"refused,omitempty"`
	// TrustAfter is when a read that matches can no longer be a stale one matching by accident.
	// +optional
	TrustAfter metav1.MicroTime `json:"trustAfter,omitzero"`
	// RequestID is the provider's name for the last accepted request.
	// +optional
	RequestID string `json:"requestID,omitempty"`
	// Bystanders holds a four-byte digest of each machine that must survive.
	// +optional
	Bystanders []byte `json:"bystanders,omitempty"`
	// Others holds the same for the remaining machines that the check saw.
	// +optional
	Others []byte `json:"others,omitempty"`
}

// NodeRemoval is a machine on its way out.
type NodeRemoval struct {
	// Node is the name of its Node, or of the machine if it never registered.
	Node string `json:"node"`
	// UID is that of its Node. It is empty if the machine never registered.
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// Machine is the provider's ID.
	// +optional
	Machine string `json:"machine,omitempty"`
	// DrainID is the value of the taint on its Node.
	// +optional
	DrainID string `json:"drain,omitempty"`
	// Phase is how far the removal has come.
	Phase Phase `json:"phase"`
	// Condemned says that it outlived a request for its deletion, which the provider may still carry out.
	// +optional
	Condemned bool `json:"condemned,omitempty"`
	// Since is when the phase began, or a pod last left.
	Since metav1.MicroTime `json:"since"`
	// Pods counts the pods that had yet to leave at that time.
	// +optional
	Pods int `json:"pods,omitempty"`
	// Occupied says that pods had to be evicted from it.
	// +optional
	Occupied bool `json:"occupied,omitempty"`
	// Checked says that a dry run of its evictions met no refusal. None is made for real before that.
	// +optional
	Checked bool `json:"checked,omitempty"`
	// Forced says that it is past its deadline, so that a pod whose eviction is refused is deleted.
	// +optional
	Forced bool `json:"forced,omitempty"`
	// NewestPod is the creation time of the newest pod that it had when its evictions began.
	// +optional
	NewestPod metav1.MicroTime `json:"newestPod,omitzero"`
	// ExcludedAt is when it was first seen to be excluded from the cloud's load balancers.
	// +optional
	ExcludedAt metav1.MicroTime `json:"excludedAt,omitzero"`
	// Utilization is the percentage of it that was requested when it was chosen.
	// +optional
	Utilization int `json:"utilization,omitempty"`
	// Reason is why it goes.
	Reason Reason `json:"reason"`
}

// Phase is how far a removal has come.
//
// +kubebuilder:validation:Enum=Chosen;Tainted;Evicting;Drained;Named;Removed
type Phase string

// The phases of a removal, in order. Up to PhaseDrained it can be called off, unless the node is condemned.
const (
	// PhaseChosen: recorded, and not yet seen tainted.
	PhaseChosen Phase = "Chosen"
	// PhaseTainted: the scheduler gets a moment to see the taint.
	PhaseTainted Phase = "Tainted"
	// PhaseEvicting: pods may be evicted.
	PhaseEvicting Phase = "Evicting"
	// PhaseDrained: no pod is left that matters.
	PhaseDrained Phase = "Drained"
	// PhaseSent: part of the open operation.
	PhaseSent Phase = "Named"
	// PhaseRemoved: no longer counted in the group's size, but its Node lingers.
	PhaseRemoved Phase = "Removed"
)

// Drift is a size that Sluice did not ask for.
type Drift struct {
	// Size is what the provider reported.
	Size int `json:"size"`
	// Since is when it first did.
	Since metav1.MicroTime `json:"since"`
}

// Backoff is a pause that lengthens with each failure.
type Backoff struct {
	// Until is when to try again.
	Until metav1.MicroTime `json:"until"`
	// Failures counts the failures in a row.
	Failures int `json:"failures"`
	// Reason is the last of them.
	Reason Reason `json:"reason"`
}

// DrainBackoff is a node whose drain failed.
type DrainBackoff struct {
	// Node is its name.
	Node string `json:"node"`
	// Until is when it may be chosen again.
	Until metav1.MicroTime `json:"until"`
}

// Unneeded lists nodes that were first seen unneeded at one time.
type Unneeded struct {
	// Since is that time.
	Since metav1.MicroTime `json:"since"`
	// Nodes are their names.
	// +listType=atomic
	Nodes []string `json:"nodes"`
}

// Warning is a mishap that was noticed after the fact.
type Warning struct {
	Reason `json:",inline"`

	// At is when it was noticed.
	At metav1.MicroTime `json:"at"`
}
