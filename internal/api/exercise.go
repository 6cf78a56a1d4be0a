package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Exercise is an operator's request to add one node to a group, in any mode, and to remove that same node.
type Exercise struct {
	// Since is when it was first requested, and tells it from any other.
	Since metav1.MicroTime `json:"since"`
	// Until is when it lapses.
	Until metav1.MicroTime `json:"until"`
	// Lapsed says that it has no effect any more. The record stays, so that it can be taken up again.
	// +optional
	Lapsed bool `json:"lapsed,omitempty"`
	// PoolUID is that of the Pool that the operator saw.
	PoolUID types.UID `json:"poolUID"`
	// PoolGeneration is the generation of that Pool. Any edit of its spec stops the exercise.
	PoolGeneration int64 `json:"poolGeneration"`

	// From is the group's size beforehand.
	From int `json:"from"`
	// Sequence is the group's count of operations beforehand. Only the next one adds the node.
	// +optional
	Sequence int64 `json:"sequence,omitempty"`
	// Machines holds a four-byte digest of each machine that the group had beforehand.
	// +optional
	Machines []byte `json:"machines,omitempty"`

	// Node is the name of the one to remove, once it is known to be the one that was added.
	// +optional
	Node string `json:"node,omitempty"`
	// NodeUID is the UID of that Node.
	// +optional
	NodeUID types.UID `json:"nodeUID,omitempty"`
}

// InForce reports whether an exercise, which may be nil, applies to a Pool as it is now.
func (e *Exercise) InForce(p *Pool) bool {
	return e != nil && !e.Lapsed && e.PoolUID == p.UID && e.PoolGeneration == p.Generation
}
