package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PoolGroup is a set of nodes with limits and disruption budgets that hold across
// all the Pools under it: all workers, one zone, one team. A node may be in any
// number of them.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=sluice
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Max,type=integer,JSONPath=`.spec.maxNodes`
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name=Ordered,type=integer,JSONPath=`.status.ordered`
// +kubebuilder:printcolumn:name=Draining,type=integer,JSONPath=`.status.draining`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Pools,type=string,JSONPath=`.status.pools`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type PoolGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec PoolGroupSpec `json:"spec"`
	// +optional
	Status PoolGroupStatus `json:"status,omitzero"`
}

// PoolGroupList is a list of PoolGroups.
//
// +kubebuilder:object:root=true
type PoolGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PoolGroup `json:"items"`
}

// PoolGroupSpec picks nodes and bounds them.
type PoolGroupSpec struct {
	// Selector picks nodes by their labels, and Pools by those of their next node. {} picks all.
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="!has(self.matchExpressions) || self.matchExpressions.all(e, (e.operator in ['In', 'NotIn']) == (has(e.values) && size(e.values) > 0)) || oldSelf.hasValue() && oldSelf.value() == self",message="the operators In and NotIn need values, and Exists and DoesNotExist take none"
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="!has(self.matchLabels) || self.matchLabels.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')) || oldSelf.hasValue() && oldSelf.value() == self",message="the keys of matchLabels must be label keys"
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="!has(self.matchLabels) || self.matchLabels.all(k, self.matchLabels[k].matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')) || oldSelf.hasValue() && oldSelf.value() == self",message="the values of matchLabels must be label values: up to 63 letters, digits, dashes, dots and underscores"
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')) || oldSelf.hasValue() && oldSelf.value() == self",message="the keys of matchExpressions must be label keys"
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="!has(self.matchExpressions) || self.matchExpressions.all(e, !has(e.values) || e.values.all(v, v.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))) || oldSelf.hasValue() && oldSelf.value() == self",message="the values of matchExpressions must be label values: up to 63 letters, digits, dashes, dots and underscores"
	// +required
	Selector *metav1.LabelSelector `json:"selector"`

	// MaxNodes is the most nodes that the group may have. Lowering it removes none.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MaxNodes *int32 `json:"maxNodes,omitempty"`

	// Limits bound the sum of the nodes' allocatable resources.
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="self.all(k, k in ['cpu', 'memory', 'ephemeral-storage', 'pods'] || k.contains('/') || k.startsWith('hugepages-') || oldSelf.hasValue() && k in oldSelf.value())",message="no node has such a resource: each limit must be on cpu, memory, ephemeral-storage, pods, huge pages, or a resource with a domain such as nvidia.com/gpu"
	// +optional
	Limits corev1.ResourceList `json:"limits,omitempty"`

	// MaxPricePerHour bounds the sum of the prices of the Pools' nodes, such as "12.50". Lowering it removes none.
	// While a Pool has nodes in the group and no price, none of the group's Pools grows.
	// +optional
	MaxPricePerHour Decimal `json:"maxPricePerHour,omitempty"`

	// Budgets limit how many of the group's nodes may be leaving at once. The strictest wins.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="self.all(w, !has(w.timeZone) || w.timeZone == '' || w.timeZone != 'Local' && !w.timeZone.contains(':') && timestamp(0).getHours(w.timeZone) >= 0) || oldSelf.hasValue() && oldSelf.value() == self",message="timeZone must be a zone such as Europe/Paris or UTC"
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="self.all(w, !has(w.cron) || w.cron.matches('^[[:space:]]*(@[a-z]+|([^[:space:]=]+[[:space:]]+){4}[^[:space:]]+)[[:space:]]*$')) || oldSelf.hasValue() && oldSelf.value() == self",message="cron must have five fields, such as 0 7 * * 1-5"
	// +listType=atomic
	// +optional
	Budgets []Budget `json:"budgets,omitempty"`

	// SafeToEvict picks pods on the group's nodes that count as annotated safe to evict. A pod's own protections still hold.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	SafeToEvict []Waiver `json:"safeToEvict,omitempty"`
}

// PoolGroupStatus is what Sluice last saw of the group.
type PoolGroupStatus struct {
	// ObservedGeneration is the generation of the spec that this status is about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Nodes counts the registered Nodes that it selects.
	// +optional
	Nodes int32 `json:"nodes"`
	// ReadyNodes counts those that are Ready.
	// +optional
	ReadyNodes int32 `json:"readyNodes"`
	// Ordered counts the nodes that have yet to register.
	// +optional
	Ordered int32 `json:"ordered"`
	// Draining counts the nodes on their way out.
	// +optional
	Draining int32 `json:"draining"`
	// Used is how much of each limit its nodes take, those that have yet to register included.
	// +optional
	Used corev1.ResourceList `json:"used,omitempty"`
	// PricePerHour is likewise how much of maxPricePerHour they take. It is missing if one has no price.
	// +optional
	PricePerHour Decimal `json:"pricePerHour,omitempty"`
	// Pools are those whose next node would be in the group.
	// +listType=atomic
	// +optional
	Pools []string `json:"pools,omitempty"`
	// Conditions holds Ready, which is false if the group does not hold as it is written.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
