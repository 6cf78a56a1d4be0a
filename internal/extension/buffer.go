package extension

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ActiveCapacity is the default strategy of a CapacityBuffer, and the one that Sluice serves.
const ActiveCapacity = "buffer.x-k8s.io/active-capacity"

// The conditions of a CapacityBuffer.
const (
	BufferReady           = "ReadyForProvisioning"
	BufferProvisioning    = "Provisioning"
	BufferLimitedByQuotas = "LimitedByQuotas"
)

// CapacityBuffer asks that a number of further pods of one shape would always fit.
//
// +kubebuilder:object:root=true
type CapacityBuffer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   BufferSpec   `json:"spec"`
	Status BufferStatus `json:"status,omitzero"`
}

// CapacityBufferList is a list of them.
//
// +kubebuilder:object:root=true
type CapacityBufferList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CapacityBuffer `json:"items"`
}

// BufferSpec has the shape, by one of its two references, and the amount.
type BufferSpec struct {
	Strategy       string       `json:"provisioningStrategy,omitempty"`
	PodTemplateRef *LocalRef    `json:"podTemplateRef,omitempty"`
	ScalableRef    *ScalableRef `json:"scalableRef,omitempty"`
	Replicas       *int32       `json:"replicas,omitempty"`
	// Percentage is of the scalable object's replicas.
	Percentage *int32 `json:"percentage,omitempty"`
	// Limits cap the requests of all of its pods together.
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// ScalableRef names a workload in the same namespace.
type ScalableRef struct {
	APIGroup string `json:"apiGroup,omitempty"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

// BufferStatus says what the spec has come to.
type BufferStatus struct {
	Replicas   *int32             `json:"replicas,omitempty"`
	Strategy   string             `json:"provisioningStrategy,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
