package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// LedgerName is the name of a cluster's only Ledger.
	LedgerName = "sluice"
	// LedgerSchema is the newest format that this binary reads, and the one it writes.
	LedgerSchema = 2
)

// Ledger records what Sluice has decided and sent. Replicas write it only by
// compare-and-swap, which is how they agree without a leader. Do not edit it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=sluice
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'sluice'",message="a cluster has one Ledger, named sluice"
// +kubebuilder:printcolumn:name=Schema,type=integer,JSONPath=`.spec.schema`
// +kubebuilder:printcolumn:name=Open,type=integer,JSONPath=`.status.operations`
// +kubebuilder:printcolumn:name=Victims,type=integer,JSONPath=`.status.victims`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Wake-At,type=string,JSONPath=`.spec.wakeAt`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Ledger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec LedgerSpec `json:"spec"`
	// Status sums up the spec. It is no subresource, so that one write carries both.
	// +optional
	Status LedgerStatus `json:"status,omitzero"`
}

// LedgerList is a list of Ledgers.
//
// +kubebuilder:object:root=true
type LedgerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Ledger `json:"items"`
}

// LedgerSpec is the record itself.
type LedgerSpec struct {
	// Schema is the format version. A binary refuses a newer one than it knows.
	// +kubebuilder:validation:Minimum=1
	Schema int32 `json:"schema"`
	// Intact is set by every write since schema 2. The CRD of schema 1 drops the fields
	// that it does not know, this one included, which gives it away before anything is lost.
	// +optional
	Intact bool `json:"intact,omitempty"`
	// HoldUntil is set when the Ledger replaces a lost one. Nothing is done before it.
	// +optional
	HoldUntil metav1.MicroTime `json:"holdUntil,omitzero"`
	// Paused records a pause, so that it outlasts a sync of the namespace that carries its annotation.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// Released records a release, so that it outlasts a sync of the Pools.
	// +optional
	Released *Release `json:"released,omitempty"`
	// Standby lists, as "namespace/name", the autoscalers that run but wait for a Lease that Sluice holds.
	// +listType=atomic
	// +optional
	Standby []string `json:"standby,omitempty"`
	// WakeAt is when a timer next needs a pass.
	// +optional
	WakeAt metav1.MicroTime `json:"wakeAt,omitzero"`
	// Seen holds, by kind, the resourceVersion that the last write was based on.
	// A replica whose caches are older catches up before it plans.
	// +optional
	Seen map[string]string `json:"seen,omitempty"`
	// Round is the last scale-up, until its pods have their nodes.
	// +optional
	Round *ScaleUpRound `json:"wave,omitempty"`
	// Replacement is the replacement of nodes that is proposed or under way.
	// +optional
	Replacement *Replacement `json:"replacement,omitempty"`
	// ReplaceBackoff is set after one was called off, until one succeeds.
	// +optional
	ReplaceBackoff *Backoff `json:"replaceBackoff,omitempty"`
	// Expected lists the Deployments that lack replicas.
	// +listType=atomic
	// +optional
	Expected []Expected `json:"expected,omitempty"`
	// Evictions has an entry for each workload whose Ready pods are being evicted.
	// +listType=atomic
	// +optional
	Evictions []EvictionPermit `json:"evictions,omitempty"`
	// Groups has an entry for each provider group.
	// +listType=map
	// +listMapKey=key
	// +optional
	Groups []Group `json:"groups,omitempty"`
}

// Release keeps Pools in mode Observe, whatever their manifests say.
type Release struct {
	// Since is when it took effect.
	Since metav1.MicroTime `json:"since"`
	// Pools are the names of those that no takeover has had since.
	// +listType=atomic
	// +optional
	Pools []string `json:"pools,omitempty"`
}

// ScaleUpRound is a scale-up whose nodes have yet to show whether they are enough.
type ScaleUpRound struct {
	// Since is when it was decided.
	Since metav1.MicroTime `json:"since"`
	// Shortfall is the size of the demand that it was known to leave to the next round.
	// +optional
	Shortfall int64 `json:"shortfall,omitempty"`
}

// Expected is a Deployment that lacks replicas.
type Expected struct {
	// Deployment is its "namespace/name".
	Deployment string `json:"deployment"`
	// Since is when it was first seen to.
	Since metav1.MicroTime `json:"since"`
}

// LearnedTemplate is what a group's nodes were last seen to be like.
type LearnedTemplate struct {
	// Provider is a digest of the provider's description. What was learned is dropped when that changes.
	Provider string `json:"provider"`
	// Spec is a digest of the Pool's template.
	Spec string `json:"spec"`
	// Since is when both were first seen.
	Since metav1.MicroTime `json:"since"`
	// Tried says that a node has registered since, so that its size counts over the Pool's template.
	// +optional
	Tried bool `json:"tried,omitempty"`
	// Proven says that one has had time to start, so that its labels and devices do too.
	// +optional
	Proven bool `json:"proven,omitempty"`
	// Node is what the nodes had in common.
	// +optional
	Node NodeTemplate `json:"node,omitzero"`
	// AttachLimits holds, by CSI driver, how many volumes they could attach.
	// +optional
	AttachLimits map[string]int `json:"attachLimits,omitempty"`
}

// LedgerStatus sums up a Ledger for kubectl.
type LedgerStatus struct {
	// Operations counts the open resizes.
	// +optional
	Operations int32 `json:"operations"`
	// Removals counts the machines on their way out.
	// +optional
	Removals int32 `json:"victims"`
	// Conditions holds Ready, which is false while a lost Ledger is waited out.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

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
	// QuietUntil holds back the next operation while a request might still land.
	// +optional
	QuietUntil metav1.MicroTime `json:"quietUntil,omitzero"`
	// GrewAt is when the last grow closed.
	// +optional
	GrewAt metav1.MicroTime `json:"grewAt,omitzero"`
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
	// DrainBackoffs lists the nodes whose drain failed, which are left alone for a while.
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

// Reading is what a provider said about a group.
type Reading struct {
	// At is when it was asked.
	At metav1.MicroTime `json:"at"`
	// ChangedAt is when the group last changed. Polling slows down from then on.
	// +optional
	ChangedAt metav1.MicroTime `json:"changedAt,omitzero"`
	// Generation is that of the Pool at the time.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// Nodes counts the Pool's Nodes at the time, those being removed aside.
	// +optional
	Nodes int `json:"nodes,omitempty"`
	// BootSeconds is the longest that one of its machines took to become a Node.
	// +optional
	BootSeconds int `json:"bootSeconds,omitempty"`
	// ChangesAt is when the provider's answer will change by itself.
	// +optional
	ChangesAt metav1.MicroTime `json:"changesAt,omitzero"`
	// OverdueAt is when the next machine will have taken too long to register.
	// +optional
	OverdueAt metav1.MicroTime `json:"overdueAt,omitzero"`
	// Nodeless holds a four-byte digest of each machine that has no Node.
	// +optional
	Nodeless []byte `json:"nodeless,omitempty"`
	// Doubted are those of them that had one less than a settle time ago.
	// +listType=atomic
	// +optional
	Doubted []Doubted `json:"doubted,omitempty"`

	Facts `json:",inline"`
}

// Doubted is a machine whose Node has gone. The list that still shows it may be stale.
type Doubted struct {
	// Machine is the provider's identifier.
	Machine string `json:"machine"`
	// Until is when a list that shows it can be believed.
	Until metav1.MicroTime `json:"until"`
}

// Facts are the parts of a reading that a plan depends on.
type Facts struct {
	// ID is the provider's identifier of the group.
	// +optional
	ID string `json:"id,omitempty"`
	// Min is the provider's own lower bound.
	Min int `json:"min"`
	// Max is the provider's own upper bound.
	Max int `json:"max"`
	// Blocked says why the group must not be written to.
	// +optional
	Blocked *Reason `json:"blocked,omitempty"`
	// GrowOnly says why no machine may be removed from it.
	// +optional
	GrowOnly *Reason `json:"growOnly,omitempty"`
	// Remark explains something that an operator would not expect.
	// +optional
	Remark *Reason `json:"remark,omitempty"`
	// BusySince is when the provider was first seen working on a resize, if it still is.
	// +optional
	BusySince metav1.MicroTime `json:"busySince,omitzero"`
	// Busy says that it is, and has not yet taken too long.
	// +optional
	Busy bool `json:"busy,omitempty"`
	// Annotated says that an operation has left annotations on the group.
	// +optional
	Annotated bool `json:"marked,omitempty"`
	// Shrinking says that the provider is yet to remove machines that look alive.
	// +optional
	Shrinking bool `json:"shrinking,omitempty"`
	// RemembersRemovals says that any later resize may delete a machine that an earlier one was to remove.
	// +optional
	RemembersRemovals bool `json:"remembersVictims,omitempty"`
	// OneResizePerCluster says that resizes of two groups can undo each other.
	// +optional
	OneResizePerCluster bool `json:"oneResizePerCluster,omitempty"`
	// BilledMonthly says that each machine is paid for by the calendar month.
	// +optional
	BilledMonthly bool `json:"billedMonthly,omitempty"`
	// Outdated are the Nodes that the group would no longer build alike.
	// +listType=atomic
	// +optional
	Outdated []string `json:"outdated,omitempty"`
	// Template is the provider's description of the next node.
	// +optional
	Template NodeTemplate `json:"template,omitzero"`
	// Unschedulable says that new nodes arrive cordoned.
	// +optional
	Unschedulable bool `json:"unschedulable,omitempty"`
	// NonMembers are Nodes that the Pool selects but the provider does not list.
	// +listType=atomic
	// +optional
	NonMembers []string `json:"strangers,omitempty"`
	// SlowBuilds are the machines that may count as capacity beyond the provision timeout.
	// +listType=atomic
	// +optional
	SlowBuilds []SlowBuild `json:"slowBuilds,omitempty"`
	// Problems are what else about the group's machines needs attention.
	// +listType=atomic
	// +optional
	Problems []Reason `json:"problems,omitempty"`
	// NeverRegistered are machines that never registered, and can be removed by name.
	// +listType=atomic
	// +optional
	NeverRegistered []FailedMachine `json:"stranded,omitempty"`
	// Unusable counts the other machines that are no capacity for this Pool: they
	// run, but have no Node that it selects.
	// +optional
	Unusable int `json:"unusable,omitempty"`
	// Surge counts the machines beyond the size, which a rollout or an upgrade has added.
	// +optional
	Surge int `json:"surge,omitempty"`
	// Unfilled counts the machines that the provider owes and cannot name.
	// +optional
	Unfilled int `json:"unfilled,omitempty"`
}

// SlowBuild is a machine that the provider may take long to build.
type SlowBuild struct {
	// Machine is the provider's ID.
	Machine string `json:"machine"`
	// Node is the name of its Node, if that is known.
	// +optional
	Node string `json:"node,omitempty"`
	// Until is when it stops counting as capacity.
	Until metav1.MicroTime `json:"until"`
}

// FailedMachine is a machine that never registered.
type FailedMachine struct {
	// Machine is the provider's ID.
	Machine string `json:"machine"`
	// Name is what its Node would have been called.
	Name string `json:"name"`
	// Reason is what went wrong.
	Reason Reason `json:"reason"`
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
	// Failures counts its drains that have failed in a row.
	// +optional
	Failures int `json:"failures,omitempty"`
	// Reason is why the last one did.
	// +optional
	Reason *Reason `json:"reason,omitempty"`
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
