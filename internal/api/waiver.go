package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// EvictionWindowAnnotation holds the [Window] in which a pod may be evicted, as YAML.
const EvictionWindowAnnotation = "sluice.dev/eviction-window"

// Treatment says whether some pods keep their node.
//
// +kubebuilder:validation:Enum=Keep;Evict
type Treatment string

// The treatments.
const (
	Keep  Treatment = "Keep"
	Evict Treatment = "Evict"
)

// Waiver picks pods that count as annotated safe to evict. A pod must meet all that it states.
//
// +kubebuilder:validation:XValidation:rule="has(self.namespaces) || has(self.selector)",message="an entry needs namespaces or a selector"
type Waiver struct {
	// Namespaces are the pods' namespaces. The default is all.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=200
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=atomic
	// +optional
	Namespaces []string `json:"namespaces,omitzero"`

	// Selector picks the pods by their labels. The default is all.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}
