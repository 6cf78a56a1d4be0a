package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Replacement is an exchange of nodes for a cheaper set. A cluster has one at a time.
type Replacement struct {
	// Phase is how far it has come.
	Phase ReplacementPhase `json:"phase"`
	// Since is when the phase began, or it last took a step.
	Since metav1.MicroTime `json:"since"`
	// Nodes are the old ones whose drain has yet to start.
	// +listType=atomic
	// +optional
	Nodes []string `json:"nodes,omitempty"`
	// Started are the others.
	// +listType=atomic
	// +optional
	Started []string `json:"started,omitempty"`
	// Tier is the size of the smallest pods that may be evicted so far. Zero is none.
	// +optional
	Tier int `json:"tier,omitempty"`
	// PreferredPool is the pool on whose new nodes those pods cost least. The other new nodes get a soft taint.
	// +optional
	PreferredPool string `json:"favourite,omitempty"`
	// Additions are the new ones.
	// +listType=atomic
	// +optional
	Additions []Addition `json:"purchases,omitempty"`
	// Saving is what an hour costs less afterwards.
	Saving Decimal `json:"saving"`
	// Estimated says that some price was derived from a node's size.
	// +optional
	Estimated bool `json:"estimated,omitempty"`
}

// ReplacementPhase is how far a replacement has come.
//
// +kubebuilder:validation:Enum=Proposed;Buying;Draining
type ReplacementPhase string

// The phases of a replacement, in order.
const (
	// ReplacementProposed: it waits out the pools' delay. No node is added.
	ReplacementProposed ReplacementPhase = "Proposed"
	// ReplacementScalingUp: the new nodes are not all Ready. Nothing is evicted.
	ReplacementScalingUp ReplacementPhase = "Buying"
	// ReplacementDraining: the old nodes go, as budgets allow.
	ReplacementDraining ReplacementPhase = "Draining"
)

// Addition is what a replacement adds to one pool.
type Addition struct {
	// Pool is its name.
	Pool string `json:"pool"`
	// Count is how many nodes.
	Count int `json:"count"`
	// Size is the pool's size with them. It is zero once that is requested, so that it never is again.
	// +optional
	Size int `json:"size,omitempty"`
	// Ready is how many nodes the pool has in service with them.
	// +optional
	Ready int `json:"ready,omitempty"`
}
