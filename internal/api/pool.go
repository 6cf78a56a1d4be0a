package api

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Pool is one resizable provider group. Deleting a Pool never resizes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=sluice
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name=Min,type=integer,JSONPath=`.status.minNodes`
// +kubebuilder:printcolumn:name=Max,type=integer,JSONPath=`.status.maxNodes`
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name=Target,type=integer,JSONPath=`.status.target`
// +kubebuilder:printcolumn:name=Draining,type=integer,JSONPath=`.status.draining`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Pinned,type=string,JSONPath=`.status.conditions[?(@.type=="Pinned")].status`
// +kubebuilder:printcolumn:name=To-Replace,type=integer,JSONPath=`.status.toReplace`,priority=1
// +kubebuilder:printcolumn:name=Outdated,type=integer,JSONPath=`.status.outdatedNodes`,priority=1
// +kubebuilder:printcolumn:name=Operation,type=string,JSONPath=`.status.operation`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Pool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec PoolSpec `json:"spec"`
	// +optional
	Status PoolStatus `json:"status,omitzero"`
}

// PoolList is a list of Pools.
//
// +kubebuilder:object:root=true
type PoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Pool `json:"items"`
}

// PoolSpec is what the operator wants of a pool.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minNodes) || self.maxNodes < 0 || self.minNodes <= self.maxNodes",message="minNodes must not exceed maxNodes"
type PoolSpec struct {
	// Provider names the group in the cloud. It cannot be changed.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="provider is immutable"
	Provider ProviderRef `json:"provider"`

	// MaxNodes is the largest size. The provider's own maximum wins if it is lower.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100000
	// +required
	MaxNodes *int32 `json:"maxNodes"`

	// MinNodes is the smallest size. The provider's own minimum wins if it is higher.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MinNodes int32 `json:"minNodes,omitempty"`

	// Mode is Active, GrowOnly (never remove a node) or Observe (plan and report, change nothing).
	// +kubebuilder:default=Active
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// Selector picks the pool's Nodes. The default is the provider's own label.
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="!has(self.matchExpressions) || self.matchExpressions.all(e, (e.operator in ['In', 'NotIn']) == (has(e.values) && size(e.values) > 0)) || oldSelf.hasValue() && oldSelf.value() == self",message="the operators In and NotIn need values, and Exists and DoesNotExist take none"
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="!has(self.matchLabels) || self.matchLabels.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')) || oldSelf.hasValue() && oldSelf.value() == self",message="the keys of matchLabels must be label keys"
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="!has(self.matchLabels) || self.matchLabels.all(k, self.matchLabels[k].matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')) || oldSelf.hasValue() && oldSelf.value() == self",message="the values of matchLabels must be label values: up to 63 letters, digits, dashes, dots and underscores"
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')) || oldSelf.hasValue() && oldSelf.value() == self",message="the keys of matchExpressions must be label keys"
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="!has(self.matchExpressions) || self.matchExpressions.all(e, !has(e.values) || e.values.all(v, v.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))) || oldSelf.hasValue() && oldSelf.value() == self",message="the values of matchExpressions must be label values: up to 63 letters, digits, dashes, dots and underscores"
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// Priority orders pools for a scale-up: higher is tried first, and cost decides among equals.
	// +optional
	Priority int32 `json:"priority,omitempty"`

	// GrowForAnyPod lets a pool with accelerators grow for pods that do not ask for them, even beside ordinary pools.
	// +optional
	GrowForAnyPod bool `json:"growForAnyPod,omitempty"`

	// PricePerHour is the price of one node, such as "0.068". The default is the cloud's list price, if it has one.
	// Without either, cost follows node size.
	// +optional
	PricePerHour Decimal `json:"pricePerHour,omitempty"`

	// BillingIncrement is the time for which a node is paid at once, such as 1h.
	// An unneeded node then stays until shortly before its next charge.
	// +optional
	BillingIncrement Duration `json:"billingIncrement,omitempty"`

	// Headroom is how much to keep free, summed over the pool's nodes.
	// +optional
	Headroom corev1.ResourceList `json:"headroom,omitempty"`

	// Schedules raise the minimum at set times. The highest wins.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="self.all(w, !has(w.timeZone) || w.timeZone == '' || w.timeZone != 'Local' && !w.timeZone.contains(':') && timestamp(0).getHours(w.timeZone) >= 0) || oldSelf.hasValue() && oldSelf.value() == self",message="timeZone must be a zone such as Europe/Paris or UTC"
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="self.all(w, !has(w.cron) || w.cron.matches('^[[:space:]]*(@[a-z]+|([^[:space:]=]+[[:space:]]+){4}[^[:space:]]+)[[:space:]]*$')) || oldSelf.hasValue() && oldSelf.value() == self",message="cron must have five fields, such as 0 7 * * 1-5"
	// +listType=atomic
	// +optional
	Schedules []Schedule `json:"schedules,omitempty"`

	// Template overrides what live nodes and the provider say about a new node.
	// +optional
	Template NodeTemplate `json:"template,omitzero"`

	// ScaleDown says when and how fast nodes are removed.
	// +optional
	ScaleDown ScaleDown `json:"scaleDown,omitzero"`

	// Eviction says how pods leave the pool's nodes.
	// +optional
	Eviction Eviction `json:"eviction,omitzero"`

	// SafeToEvict picks pods on the pool's nodes that count as annotated safe to evict. A pod's own protections still hold.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	SafeToEvict []Waiver `json:"safeToEvict,omitempty"`

	// ExpireAfter is the age at which a node is replaced, such as 30d. The default is never.
	// +optional
	ExpireAfter Duration `json:"expireAfter,omitempty"`

	// Repair replaces the nodes on which one of these conditions has lasted.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	// +optional
	Repair []Repair `json:"repair,omitempty"`

	// ReplaceDrifted replaces the nodes that the provider would now build differently: in image, version, flavor or labels.
	// +optional
	ReplaceDrifted bool `json:"replaceDrifted,omitempty"`

	// MaxSurge is how many nodes the pool may have above maxNodes while they replace others.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +optional
	MaxSurge int32 `json:"maxSurge,omitempty"`

	// Retire empties the pool: other pools add capacity for its pods, and its nodes are drained and removed.
	// +optional
	Retire bool `json:"retire,omitempty"`
}

// LargestPool is the most that a Pool's maxNodes can be.
const LargestPool = 100_000

// Mode says what Sluice may do to a pool.
//
// +kubebuilder:validation:Enum=Active;GrowOnly;Observe
type Mode string

// The modes of a Pool.
const (
	ModeActive   Mode = "Active"
	ModeGrowOnly Mode = "GrowOnly"
	ModeObserve  Mode = "Observe"
)

// NodeTemplate describes a node that does not exist yet.
type NodeTemplate struct {
	// Labels are the node's labels.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Taints are the node's lasting taints, beside the provider's. An empty list says that it has none.
	// +optional
	// +listType=atomic
	Taints []Taint `json:"taints,omitzero"`
	// Allocatable is what the node offers to pods, DaemonSets included.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// Devices are the devices that resource claims can get on the node.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Devices []Devices `json:"devices,omitempty"`
}

// Taint is a node taint.
type Taint struct {
	// +kubebuilder:validation:MinLength=1
	Key string `json:"key"`
	// +optional
	Value string `json:"value,omitempty"`
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect corev1.TaintEffect `json:"effect"`
}

// ScaleDown says when and how fast a pool's nodes are removed.
type ScaleDown struct {
	// After is how long a node must stay unneeded before it goes. The default is 10m.
	// +optional
	After Duration `json:"after,omitempty"`

	// AfterGrow is how long after the pool last grew no unneeded node goes. The default is the value of after.
	// +optional
	AfterGrow Duration `json:"afterGrow,omitempty"`

	// UnreadyAfter is how long a node must have been unready before it goes. The default is 20m.
	// +optional
	UnreadyAfter Duration `json:"unreadyAfter,omitempty"`

	// Utilization is the share of requests at or below which a node may go, such as 0.6 or 60%. The default is "0.5".
	// +optional
	Utilization Decimal `json:"utilization,omitempty"`

	// IgnoreDaemonSets leaves the requests of DaemonSet and mirror pods out of a node's utilization.
	// +optional
	IgnoreDaemonSets bool `json:"ignoreDaemonSets,omitempty"`

	// Replace lets this pool's nodes be replaced by a cheaper set from any Pool, however much they are used.
	// +optional
	Replace bool `json:"replace,omitempty"`

	// MinSaving is the least share of the old nodes' price that replace must save, above 0 and up to 1. The default is "0.1".
	// +optional
	MinSaving Decimal `json:"minSaving,omitempty"`

	// ForceAfter is how long a requested removal may be blocked before its pods' protections are overridden. The default is never.
	// +optional
	ForceAfter Duration `json:"forceAfter,omitempty"`

	// Budgets limit how many nodes may be leaving at once. The strictest in force wins. With none in force it is 10%.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="self.all(w, !has(w.timeZone) || w.timeZone == '' || w.timeZone != 'Local' && !w.timeZone.contains(':') && timestamp(0).getHours(w.timeZone) >= 0) || oldSelf.hasValue() && oldSelf.value() == self",message="timeZone must be a zone such as Europe/Paris or UTC"
	// +kubebuilder:validation:XValidation:optionalOldSelf=true,rule="self.all(w, !has(w.cron) || w.cron.matches('^[[:space:]]*(@[a-z]+|([^[:space:]=]+[[:space:]]+){4}[^[:space:]]+)[[:space:]]*$')) || oldSelf.hasValue() && oldSelf.value() == self",message="cron must have five fields, such as 0 7 * * 1-5"
	// +listType=atomic
	// +optional
	Budgets []Budget `json:"budgets,omitempty"`
}

// Defaults of [ScaleDown].
const (
	DefaultScaleDownAfter = 10 * time.Minute
	DefaultUnreadyAfter   = 20 * time.Minute
	DefaultUtilization    = 0.5
	DefaultMinSaving      = 0.1
	DefaultBudget         = "10%"
)

// Eviction says how pods leave a pool's nodes.
type Eviction struct {
	// EmptyDir is Keep or Evict, for a pod with an emptyDir on disk, whose data an eviction deletes. The default is Keep.
	// +optional
	EmptyDir Treatment `json:"emptyDir,omitempty"`

	// CustomControllers is Keep or Evict, for a pod whose controller is not known to replace it. The default is Keep.
	// +optional
	CustomControllers Treatment `json:"customControllers,omitempty"`

	// RunningJobs is Keep or Evict, for a Job's pod that has not ended. The default is Evict, where the Job can retry.
	// +optional
	RunningJobs Treatment `json:"runningJobs,omitempty"`

	// StartFirst moves a Deployment's lone replica by a restart, so that its successor is Ready first. The default is true.
	// +optional
	StartFirst *bool `json:"startFirst,omitempty"`
}

// Budget limits how many nodes may be leaving at once: always, or during a window.
//
// +kubebuilder:validation:XValidation:rule="has(self.cron) == has(self.duration)",message="cron and duration go together"
// +kubebuilder:validation:XValidation:rule="!has(self.from) || !has(self.until) || self.from < self.until",message="until must be after from"
type Budget struct {
	Window `json:",inline"`

	// Nodes is a count, or a percentage that is rounded up. "0" stops all removals.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) in [int] ? self >= 0 : self >= '0' && self < ':' && (self.endsWith('%') ? size(self) <= 3 || self == '100%' : int(self) >= 0)",message="must be a count such as 2, or a whole percentage up to 100%"
	Nodes intstr.IntOrString `json:"nodes"`

	// Reasons are the causes of the removals that it limits and counts. The default is all.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Reasons []BudgetReason `json:"reasons,omitempty"`

	// From is when the budget comes into force.
	// +optional
	From Instant `json:"from,omitempty"`

	// Until is when the budget ends.
	// +optional
	Until Instant `json:"until,omitempty"`
}
