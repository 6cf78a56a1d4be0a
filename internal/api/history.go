package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// HistoryName is the name of a cluster's only History.
	HistoryName = "sluice"
	// HistorySchema is the newest format that this binary reads, and the one it writes.
	HistorySchema = 1
)

// History remembers why nodes went, and what the Pools have cost. No decision reads it, and deleting it loses only that memory.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=sluice
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'sluice'",message="a cluster has one History, named sluice"
type History struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec HistorySpec `json:"spec"`
}

// HistoryList is a list of Histories.
//
// +kubebuilder:object:root=true
type HistoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []History `json:"items"`
}

// HistorySpec is the record itself.
type HistorySpec struct {
	// Schema is the format version. A binary leaves a newer one alone.
	// +kubebuilder:validation:Minimum=1
	Schema int32 `json:"schema"`
	// Removals are the latest that evicted a pod or reached the provider, oldest first.
	// +listType=atomic
	// +optional
	Removals []Removal `json:"removals,omitempty"`
	// Usage is what the Pools have held and cost.
	// +optional
	Usage *Usage `json:"usage,omitempty"`
}

// Removal is the record of one node's removal.
type Removal struct {
	// Node is the name of its Node, or of the machine if it never registered.
	Node string `json:"node"`
	// Pool is the Pool that it was in.
	Pool string `json:"pool"`
	// Machine is the provider's ID.
	// +optional
	Machine string `json:"machine,omitempty"`
	// Drain is the value of the taint on its Node.
	// +optional
	Drain string `json:"drain,omitempty"`
	// Reason is why it was chosen.
	Reason Reason `json:"reason"`
	// Utilization is the percentage of it that was requested then.
	// +optional
	Utilization int `json:"utilization,omitempty"`
	// Pods counts the pods that had to leave it.
	// +optional
	Pods int `json:"pods,omitempty"`
	// Evicted names the first that were evicted, as "namespace/name".
	// +listType=atomic
	// +optional
	Evicted []string `json:"evicted,omitempty"`
	// Restarted names the first that were replaced by a restart of their Deployment instead.
	// +listType=atomic
	// +optional
	Restarted []string `json:"restarted,omitempty"`
	// Forced says that it was past its deadline, so that its pods' protections were overridden.
	// +optional
	Forced bool `json:"forced,omitempty"`
	// Key is that of the operation that sent it for deletion.
	// +optional
	Key string `json:"key,omitempty"`
	// RequestID is the provider's name for that request.
	// +optional
	RequestID string `json:"requestID,omitempty"`
	// Fate is what has become of it.
	Fate Fate `json:"fate"`
	// Why says why it was kept.
	// +optional
	Why *Reason `json:"why,omitempty"`
	// At is when that was last news.
	At metav1.MicroTime `json:"at"`
}

// Fate is what has become of a node that was to be removed.
//
// +kubebuilder:validation:Enum=Draining;Named;Spared;Vanished;Removed
type Fate string

// The fates of such a node.
const (
	// FateDraining: pods were evicted from it.
	FateDraining Fate = "Draining"
	// FateSent: a request for its removal was sent.
	FateSent Fate = "Named"
	// FateSpared: its removal was called off.
	FateSpared Fate = "Spared"
	// FateVanished: it went before Sluice had sent it for deletion.
	FateVanished Fate = "Vanished"
	// FateRemoved: the provider has confirmed its removal.
	FateRemoved Fate = "Removed"
)
