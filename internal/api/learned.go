package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
	// Proven says that one has had time to start, so that its labels, taints and devices do too.
	// +optional
	Proven bool `json:"proven,omitempty"`
	// Newest is the creation time of the last node that had. Only a newer one can make the pool look worse.
	// +optional
	Newest metav1.MicroTime `json:"newest,omitzero"`
	// AttachLimits holds, by CSI driver, how many volumes the nodes could attach.
	// +optional
	AttachLimits map[string]int `json:"attachLimits,omitempty"`
	// Devices is what the nodes' drivers published: a ResourceSliceList, as deflated protobuf.
	// +optional
	Devices []byte `json:"devices,omitempty"`

	Learned `json:",inline"`
}

// Learned is what Sluice has learnt from a pool's nodes.
type Learned struct {
	// Node is what the nodes had in common.
	// +optional
	Node NodeTemplate `json:"node,omitzero"`
	// Daemons is what their DaemonSet and mirror pods requested, beyond what the DaemonSets declare.
	// +optional
	Daemons corev1.ResourceList `json:"daemons,omitempty"`
	// Shortfall is where the newest node was not as expected: its further taints, its smaller amounts, and
	// its other or empty labels. That counts while the pool backs off, or while two nodes show it.
	// +optional
	Shortfall NodeTemplate `json:"shortfall,omitzero"`
	// Expires is set while the pool has no node. All that would hold its growth back is then forgotten.
	// +optional
	Expires metav1.MicroTime `json:"expires,omitzero"`
}
