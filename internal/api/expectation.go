package api

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Expectation is what one of Sluice's actions should bring about. It is in the Ledger while
// an attempt is open, and after a failure for as long as that changes the next attempt.
type Expectation struct {
	// Kind is what is expected.
	Kind ExpectationKind `json:"kind"`
	// Object is what it is expected of, such as "pool/general" or "replicaset/shop/web-5d9".
	Object string `json:"object"`
	// Since is when the last attempt began, or was judged.
	Since metav1.MicroTime `json:"since"`
	// Due is set while an attempt is open. It does not fail before then.
	// +optional
	Due metav1.MicroTime `json:"due,omitzero"`
	// Failure is the last one.
	// +optional
	Failure *Backoff `json:"failure,omitempty"`
	// Generation is the sum of those of the Pools concerned, at that failure. An edit earns a new try.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// Nodes are those that never became usable.
	// +listType=atomic
	// +optional
	Nodes []string `json:"nodes,omitempty"`
	// NewNode is what the scheduler did with a node that was added for the pods which it refuses.
	// +optional
	NewNode NewNodeOutcome `json:"newNode,omitempty"`
}

// ExpectationKind is what an action should bring about.
type ExpectationKind string

// The kinds of [Expectation].
const (
	// NodesStart: the nodes added to a pool become usable.
	NodesStart ExpectationKind = "NodesStart"
	// NodesMatch: they have the labels, taints and resources that they were added for.
	NodesMatch ExpectationKind = "NodesMatch"
	// PodsBind: the scheduler binds the pods that fit on a node in service.
	PodsBind ExpectationKind = "PodsBind"
	// PodsFollow: it puts them where a steered scale-up has planned them.
	PodsFollow ExpectationKind = "PodsFollow"
	// DrainEnds: a node's pods leave.
	DrainEnds ExpectationKind = "DrainEnds"
	// PodsStayAway: no pod comes back to a node that is being drained.
	PodsStayAway ExpectationKind = "PodsStayAway"
	// ReplacementHelps: a pool's new nodes lack the fault for which it replaces nodes.
	ReplacementHelps ExpectationKind = "ReplacementHelps"
	// RequestEnds: a node that an operator has asked to go does so by its Pool's deadline.
	RequestEnds ExpectationKind = "RequestEnds"
	// RestartHolds: the API server accepts a Deployment's restart, and nobody reverts it.
	RestartHolds ExpectationKind = "RestartHolds"
)

// NewNodeOutcome is empty until a node has been tried.
type NewNodeOutcome string

// What the scheduler did with a new node.
const (
	NewNodeUsed    NewNodeOutcome = "Used"
	NewNodeRefused NewNodeOutcome = "Refused"
)

// Open reports whether an attempt awaits its verdict. A nil Expectation has none.
func (e *Expectation) Open() bool { return e != nil && !e.Due.IsZero() }

// LastFailure returns Failure, also of a nil Expectation.
func (e *Expectation) LastFailure() *Backoff {
	if e == nil {
		return nil
	}
	return e.Failure
}

// FindExpectation returns where an entry is, or belongs, in Expectations.
func (s *LedgerSpec) FindExpectation(kind ExpectationKind, object string) (at int, found bool) {
	return slices.BinarySearchFunc(s.Expectations, object, func(e Expectation, object string) int {
		return cmp.Or(cmp.Compare(e.Kind, kind), cmp.Compare(e.Object, object))
	})
}

// Expectation returns an entry, or nil.
func (s *LedgerSpec) Expectation(kind ExpectationKind, object string) *Expectation {
	at, found := s.FindExpectation(kind, object)
	if !found {
		return nil
	}
	return &s.Expectations[at]
}
