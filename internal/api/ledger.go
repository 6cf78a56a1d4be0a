package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	// Listed adds to Seen the kinds that had not changed since the writer listed them.
	// +optional
	Listed map[string]Listing `json:"listed,omitempty"`
	// Round is the last scale-up, until its pods have their nodes.
	// +optional
	Round *ScaleUpRound `json:"wave,omitempty"`
	// Replacement is the replacement of nodes that is proposed or under way.
	// +optional
	Replacement *Replacement `json:"replacement,omitempty"`
	// ReplaceBackoff is set after one was called off, until one succeeds.
	// +optional
	ReplaceBackoff *Backoff `json:"replaceBackoff,omitempty"`
	// Expected lists the workloads that lack replicas.
	// +listType=atomic
	// +optional
	Expected []Expected `json:"expected,omitempty"`
	// Evictions has an entry for each workload whose Ready pods are being evicted.
	// +listType=atomic
	// +optional
	Evictions []EvictionPermit `json:"evictions,omitempty"`
	// Expectations are what Sluice's actions should bring about, sorted by kind and object.
	// +listType=atomic
	// +optional
	Expectations []Expectation `json:"expectations,omitempty"`
	// Prices are the cloud's list prices, once a Pool has needed them.
	// +optional
	Prices *PriceList `json:"prices,omitempty"`
	// Outbox is empty unless the replicas have a sink.
	// +optional
	Outbox Outbox `json:"outbox,omitzero"`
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
	// Steered is the size of the demand that it was packed tightly for, if its pods are to be nominated.
	// +optional
	Steered int64 `json:"steered,omitempty"`
	// Follows counts the rounds in a row before it.
	// +optional
	Follows int `json:"follows,omitempty"`
}

// Expected is a workload that lacks replicas.
type Expected struct {
	// Workload is its "namespace/name". For a Job or a StatefulSet, the kind comes first.
	Workload string `json:"deployment"`
	// Since is when it was first seen to.
	Since metav1.MicroTime `json:"since"`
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

// Listing is what a list of one kind showed. A deletion leaves no resourceVersion in it, only one object fewer.
type Listing struct {
	// Version is the resourceVersion of the list.
	Version string `json:"version"`
	// Objects counts those that a plan reads.
	Objects int `json:"objects"`
}
