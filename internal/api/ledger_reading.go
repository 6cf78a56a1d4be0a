package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Reading is what a provider said about a group.
type Reading struct {
	// At is when it was asked.
	At metav1.MicroTime `json:"at"`
	// ChangedAt is when the group last changed. Polling slows down from then on.
	// +optional
	ChangedAt metav1.MicroTime `json:"changedAt,omitzero"`
	// Generation is that of the Pool at the time.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// Nodes counts the Pool's Nodes at the time, those being removed aside.
	// +optional
	Nodes int `json:"nodes,omitempty"`
	// BootSeconds is the longest that one of its machines took to become a Node.
	// +optional
	BootSeconds int `json:"bootSeconds,omitempty"`
	// ChangesAt is when the provider's answer will change by itself.
	// +optional
	ChangesAt metav1.MicroTime `json:"changesAt,omitzero"`
	// OverdueAt is when the next machine will have taken too long to register.
	// +optional
	OverdueAt metav1.MicroTime `json:"overdueAt,omitzero"`
	// Nodeless holds a four-byte digest of each machine that has no Node.
	// +optional
	Nodeless []byte `json:"nodeless,omitempty"`
	// Doubted are those of them that had one less than a settle time ago.
	// +listType=atomic
	// +optional
	Doubted []Doubted `json:"doubted,omitempty"`

	Facts `json:",inline"`
}

// Doubted is a machine whose Node has gone. The list that still shows it may be stale.
type Doubted struct {
	// Machine is the provider's identifier.
	Machine string `json:"machine"`
	// Until is when a list that shows it can be believed.
	Until metav1.MicroTime `json:"until"`
}

// Facts are the parts of a reading that a plan depends on.
type Facts struct {
	// ID is the provider's identifier of the group.
	// +optional
	ID string `json:"id,omitempty"`
	// Min is the provider's own lower bound.
	Min int `json:"min"`
	// Max is the provider's own upper bound.
	Max int `json:"max"`
	// Blocked says why the group must not be written to.
	// +optional
	Blocked *Reason `json:"blocked,omitempty"`
	// GrowOnly says why no machine may be removed from it.
	// +optional
	GrowOnly *Reason `json:"growOnly,omitempty"`
	// Remark explains something that an operator would not expect.
	// +optional
	Remark *Reason `json:"remark,omitempty"`
	// BusySince is when the provider was first seen working on a resize, if it still is.
	// +optional
	BusySince metav1.MicroTime `json:"busySince,omitzero"`
	// Busy says that it is, and has not yet taken too long.
	// +optional
	Busy bool `json:"busy,omitempty"`
	// Annotated says that an operation has left annotations on the group.
	// +optional
	Annotated bool `json:"marked,omitempty"`
	// Shrinking says that the provider is yet to remove machines that look alive.
	// +optional
	Shrinking bool `json:"shrinking,omitempty"`
	// RemembersRemovals says that any later resize may delete a machine that an earlier one was to remove.
	// +optional
	RemembersRemovals bool `json:"remembersVictims,omitempty"`
	// OneResizePerCluster says that resizes of two groups can undo each other.
	// +optional
	OneResizePerCluster bool `json:"oneResizePerCluster,omitempty"`
	// BilledMonthly says that each machine is paid for by the calendar month.
	// +optional
	BilledMonthly bool `json:"billedMonthly,omitempty"`
	// HealSeconds is how long a Node is not Ready before the provider replaces its machine unasked.
	// +optional
	HealSeconds int `json:"healSeconds,omitempty"`
	// Outdated are the Nodes that the group would no longer build alike.
	// +listType=atomic
	// +optional
	Outdated []string `json:"outdated,omitempty"`
	// Drifted are the Nodes whose image, version or flavor is no longer the group's.
	// +listType=atomic
	// +optional
	Drifted []Drifted `json:"drifted,omitempty"`
	// Template is the provider's description of the next node.
	// +optional
	Template NodeTemplate `json:"template,omitzero"`
	// Unschedulable says that new nodes arrive cordoned.
	// +optional
	Unschedulable bool `json:"unschedulable,omitempty"`
	// NonMembers are Nodes that the Pool selects but the provider does not list.
	// +listType=atomic
	// +optional
	NonMembers []string `json:"strangers,omitempty"`
	// LeftoverNodes are Nodes whose machine is gone for certain, and that the provider may never delete.
	// +listType=atomic
	// +optional
	LeftoverNodes []string `json:"leftoverNodes,omitempty"`
	// SlowBuilds are the machines that may count as capacity beyond the provision timeout.
	// +listType=atomic
	// +optional
	SlowBuilds []SlowBuild `json:"slowBuilds,omitempty"`
	// Problems are what else about the group's machines needs attention.
	// +listType=atomic
	// +optional
	Problems []Reason `json:"problems,omitempty"`
	// NeverRegistered are machines that never registered, and can be removed by name.
	// +listType=atomic
	// +optional
	NeverRegistered []FailedMachine `json:"stranded,omitempty"`
	// Unusable counts the other machines that are no capacity for this Pool: they
	// run, but have no Node that it selects.
	// +optional
	Unusable int `json:"unusable,omitempty"`
	// Surge counts the machines beyond the size, which a rollout or an upgrade has added.
	// +optional
	Surge int `json:"surge,omitempty"`
	// Unfilled counts the machines that the provider owes and cannot name.
	// +optional
	Unfilled int `json:"unfilled,omitempty"`
}

// Drifted lists Nodes that differ in one way from what their group would build.
type Drifted struct {
	// How says in what way.
	How string `json:"how"`
	// Nodes are their names, sorted.
	// +listType=atomic
	Nodes []string `json:"nodes"`
}

// SlowBuild is a machine that the provider may take long to build.
type SlowBuild struct {
	// Machine is the provider's ID.
	Machine string `json:"machine"`
	// Node is the name of its Node, if that is known.
	// +optional
	Node string `json:"node,omitempty"`
	// Until is when it stops counting as capacity.
	Until metav1.MicroTime `json:"until"`
}

// FailedMachine is a machine that never registered.
type FailedMachine struct {
	// Machine is the provider's ID.
	Machine string `json:"machine"`
	// Name is what its Node would have been called.
	Name string `json:"name"`
	// Reason is what went wrong.
	Reason Reason `json:"reason"`
}
