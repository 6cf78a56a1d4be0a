package events

import "time"

// PlanVersion is the version of the [Plan] format. Fields may be added within it.
const PlanVersion = 1

// Plan is what Sluice does, and why it does no more. Its lists are never null.
type Plan struct {
	Version int       `json:"version"`
	At      time.Time `json:"at"`
	// Currency is that of every price, such as EUR. It is known only from a provider's price list.
	Currency string `json:"currency,omitempty"`
	// Resizes start now, or as soon as the pool's open operation has closed.
	Resizes []Resize `json:"resizes"`
	// Drains start now.
	Drains []Drain `json:"drains"`
	// Draining lists the drains that started earlier, with what each waits for.
	Draining []Drain `json:"draining"`
	// CalledOff lists the drains that end now with the node back in service.
	CalledOff []Drain `json:"calledOff"`
	// Unneeded nodes can all go together once their delay has passed.
	Unneeded []Unneeded `json:"unneeded"`
	// Replacements are the swaps for cheaper nodes that are proposed, under way or called off now.
	Replacements []Replacement `json:"replacements"`
	// Kept nodes stay.
	Kept []Kept `json:"kept"`
	// Stuck pods get no node.
	Stuck []Stuck `json:"stuck"`
	// Waiting pods get no node yet.
	Waiting []Stuck `json:"waiting"`
	// Ahead lists the workloads that are about to create pods.
	Ahead []Ahead `json:"ahead"`
	// Pools describes each Pool as the plan leaves it.
	Pools []Pool `json:"pools"`
	// PoolGroups describes each PoolGroup likewise.
	PoolGroups []PoolGroup `json:"poolGroups"`
	// Unmet lists what Sluice expected of its actions and did not get, while that changes what it does.
	Unmet []Unmet `json:"unmet"`
	// Warnings are things in the cluster that need a person, 50 at most.
	Warnings []Reason `json:"warnings"`
	// CutShort says where a limit kept the plan from looking at everything, or from listing it.
	CutShort []Reason `json:"cutShort"`
	// WakeAt is when a timer next needs a pass.
	WakeAt *time.Time `json:"wakeAt,omitempty"`
}

// NewPlan returns a plan that does nothing.
func NewPlan(at time.Time) Plan {
	return Plan{
		Version:      PlanVersion,
		At:           at.UTC(),
		Resizes:      []Resize{},
		Drains:       []Drain{},
		Draining:     []Drain{},
		CalledOff:    []Drain{},
		Unneeded:     []Unneeded{},
		Replacements: []Replacement{},
		Kept:         []Kept{},
		Stuck:        []Stuck{},
		Waiting:      []Stuck{},
		Ahead:        []Ahead{},
		Pools:        []Pool{},
		PoolGroups:   []PoolGroup{},
		Unmet:        []Unmet{},
		Warnings:     []Reason{},
		CutShort:     []Reason{},
	}
}

// Resize is one request to the cloud: it either grows a pool, or shrinks it by
// exactly the nodes in Remove.
type Resize struct {
	Pool   string   `json:"pool"`
	From   int      `json:"from"`
	To     int      `json:"to"`
	Remove []string `json:"remove"`
	// Key identifies the operation in logs and Kubernetes Events. It is set once
	// a replica holds the permit to send it.
	Key string `json:"key,omitempty"`
	// DryRun says that the Pool's mode keeps it from being sent.
	DryRun  bool     `json:"dryRun,omitempty"`
	Reasons []Reason `json:"reasons"`
}

// Drain is a node on its way out.
type Drain struct {
	Node string `json:"node"`
	Pool string `json:"pool"`
	// DryRun says that the Pool's mode keeps it from starting.
	DryRun  bool     `json:"dryRun,omitempty"`
	Reasons []Reason `json:"reasons"`
}

// Unneeded is a node that waits out its delay.
type Unneeded struct {
	Node        string    `json:"node"`
	Pool        string    `json:"pool"`
	RemovableAt time.Time `json:"removableAt"`
}

// Replacement is a swap of nodes for a cheaper set. Its scale-ups and drains are
// also listed as resizes and drains when they start.
type Replacement struct {
	// Phase is Proposed, Buying, Draining or CalledOff.
	Phase  string   `json:"phase"`
	Remove []string `json:"remove"`
	// Add is empty if the pods fit on the other nodes.
	Add           []Purchase `json:"add"`
	SavingPerHour float64    `json:"savingPerHour"`
	// Estimated says that a Pool has no price, so that the saving goes by node sizes and is no sum of money.
	Estimated bool `json:"estimated,omitempty"`
	// StartsAt is the earliest start of one that is proposed.
	StartsAt *time.Time `json:"startsAt,omitempty"`
	// DryRun says that the Pool's mode keeps it from starting.
	DryRun bool `json:"dryRun,omitempty"`
	// Reasons say why it is called off.
	Reasons []Reason `json:"reasons"`
}

// ReplacementCalledOff is the phase of a [Replacement] that ends now, unfinished.
const ReplacementCalledOff = "CalledOff"

// Purchase is a number of new nodes in one pool.
type Purchase struct {
	Pool  string `json:"pool"`
	Nodes int    `json:"nodes"`
}

// Kept is a node that stays.
type Kept struct {
	Node    string   `json:"node"`
	Reasons []Reason `json:"reasons"`
}

// Stuck is a pod, as "namespace/name", for which no node is added.
type Stuck struct {
	Pod string `json:"pod"`
	// Replicas is set if the entry stands for that many pods which a workload has yet to create,
	// or a ProvisioningRequest asks for. Pod is then that object's name followed by "-*".
	Replicas int `json:"replicas,omitempty"`
	// SameAs is set only in a plan that would be too large otherwise. It names an earlier
	// pod of the list that has all of this pod's reasons. Reasons then holds the first.
	SameAs  string   `json:"sameAs,omitempty"`
	Reasons []Reason `json:"reasons"`
}

// Unmet is an expectation that has failed.
type Unmet struct {
	// Expected is NodesStart, NodesMatch, PodsBind, PodsFollow, DrainEnds, PodsStayAway, RestartHolds or ReplacementHelps.
	Expected string `json:"expected"`
	// Reason is the last failure. Its object is the pool, node or workload concerned.
	Reason Reason `json:"reason"`
	// Failures counts those in a row.
	Failures int `json:"failures"`
	// Until is when Sluice tries again.
	Until time.Time `json:"until"`
}

// Ahead is a workload that is about to create pods.
type Ahead struct {
	// Kind is StatefulSet, Job or CronJob, or empty for a Deployment.
	Kind string `json:"kind,omitempty"`
	// Deployment is its "namespace/name", whatever its kind.
	Deployment string `json:"deployment"`
	// Lacking is how many it wants to create, and Counted how many of them are demand.
	Lacking int `json:"lacking"`
	Counted int `json:"counted"`
	// Reasons say why not all are.
	Reasons []Reason `json:"reasons"`
}

// Pool is the state of one Pool.
type Pool struct {
	Name string `json:"name"`
	// Nodes counts the Nodes registered in the cluster.
	Nodes int `json:"nodes"`
	// ReadyNodes counts those that are Ready.
	ReadyNodes int `json:"readyNodes"`
	// ToReplace counts those that are due for replacement, or being replaced.
	ToReplace int `json:"toReplace,omitempty"`
	// Mode is Active, GrowOnly or Observe.
	Mode string `json:"mode"`
	// MinNodes and MaxNodes are the bounds in force.
	MinNodes int `json:"minNodes"`
	MaxNodes int `json:"maxNodes"`
	// PricePerHour is that of one node: the one that the Pool states, or else the provider's list price, if known.
	PricePerHour *float64 `json:"pricePerHour,omitempty"`
	// Size is the provider's desired size, as last confirmed.
	Size int `json:"size"`
	// Target is the size once everything decided has happened.
	Target int `json:"target"`
	// StartSeconds is how long its nodes have lately taken to be Ready, once that is known.
	StartSeconds int `json:"startSeconds,omitempty"`
	// Operation is the key of the open operation, if there is one.
	Operation string `json:"operation,omitempty"`
	// Reasons say what holds the pool back.
	Reasons []Reason `json:"reasons"`
}

// PoolGroup is the state of one PoolGroup.
type PoolGroup struct {
	Name string `json:"name"`
	// Nodes counts its registered Nodes, Ordered those yet to register, and
	// Draining those on their way out.
	Nodes    int `json:"nodes"`
	Ordered  int `json:"ordered"`
	Draining int `json:"draining"`
	// MaxPricePerHour is its limit in money, if it has one. PricePerHour is then what
	// its nodes cost, those yet to register included, unless one has no price.
	MaxPricePerHour *float64 `json:"maxPricePerHour,omitempty"`
	PricePerHour    *float64 `json:"pricePerHour,omitempty"`
	// Pools are those whose next node would be in the group.
	Pools []string `json:"pools"`
	// Reasons say why it does not hold as it is written, if so.
	Reasons []Reason `json:"reasons"`
}

// Reason explains a decision. Codes are stable; messages are for people.
type Reason struct {
	Code Code `json:"code"`
	// Object is the cause, such as "pool/gpu" or "pod/shop/db-0".
	Object  string `json:"object,omitempty"`
	Message string `json:"message"`
}
