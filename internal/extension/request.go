package extension

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The classes of ProvisioningRequest that Sluice serves.
const (
	ClassCheckCapacity = "check-capacity.autoscaling.x-k8s.io"
	ClassAtomicScaleUp = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
)

// The conditions of a ProvisioningRequest.
const (
	RequestAccepted       = "Accepted"
	RequestProvisioned    = "Provisioned"
	RequestFailed         = "Failed"
	RequestBookingExpired = "BookingExpired"
)

// ProvisioningRequest asks for capacity for pods that do not exist yet: for all of them, or none.
//
// +kubebuilder:object:root=true
type ProvisioningRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   RequestSpec   `json:"spec"`
	Status RequestStatus `json:"status,omitzero"`
}

// ProvisioningRequestList is a list of them.
//
// +kubebuilder:object:root=true
type ProvisioningRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ProvisioningRequest `json:"items"`
}

// RequestSpec never changes.
type RequestSpec struct {
	PodSets    []PodSet          `json:"podSets"`
	Class      string            `json:"provisioningClassName"`
	Parameters RequestParameters `json:"parameters,omitzero"`
}

// PodSet is a number of pods of one PodTemplate.
type PodSet struct {
	PodTemplateRef LocalRef `json:"podTemplateRef"`
	Count          int32    `json:"count"`
}

// RequestParameters are those that Sluice knows.
type RequestParameters struct {
	// NoRetry, if "true", fails a check that finds no capacity.
	NoRetry string `json:"noRetry,omitempty"`
	// ProcessorInstance names the autoscaler that is to serve the request.
	ProcessorInstance string `json:"processorInstance,omitempty"`
	// ValidUntilSeconds is how long after its creation the request fails, if it is not met.
	ValidUntilSeconds string `json:"ValidUntilSeconds,omitempty"`
}

// RequestStatus is what Kueue reads.
type RequestStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
