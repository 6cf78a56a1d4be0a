package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HandoverName is the name of a cluster's only Handover.
const HandoverName = "sluice"

// Handover records a takeover from another autoscaler, and what to restore on release.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=sluice
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'sluice'",message="a cluster has one Handover, named sluice"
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
	// Autoscalers are the Deployments that Sluice takes over from.
	// +listType=atomic
	// +optional
	Autoscalers []Autoscaler `json:"autoscalers,omitempty"`
}

// Autoscaler is the Deployment of another autoscaler.
type Autoscaler struct {
	// Namespace is the Deployment's.
	Namespace string `json:"namespace"`
	// Name is the Deployment's.
	Name string `json:"name"`
	// Replicas is how many it had.
	Replicas int32 `json:"replicas"`
}
