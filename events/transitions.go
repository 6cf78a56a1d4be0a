package events

import "time"

// The types of the events that Sluice sends to its sink. Each tells of one transition, once.
const (
	// TypePoolResized says that the provider has confirmed a new size. Its data is a [PoolResized].
	TypePoolResized = "dev.sluice.pool.resized.v1"
	// TypePoolFailed says that a pool does not do what it is asked to. Its data is a [PoolFailed].
	TypePoolFailed = "dev.sluice.pool.failed.v1"
	// TypeNodeRemoved says that a node which Sluice chose is gone. Its data is a [NodeRemoved].
	TypeNodeRemoved = "dev.sluice.node.removed.v1"
	// TypeNodeBlocked says that a node should go, and cannot. Its data is a [NodeBlocked].
	TypeNodeBlocked = "dev.sluice.node.blocked.v1"
	// TypePodStuck says that pods get no node, or now for other reasons. Its data is a [PodsStuck].
	TypePodStuck = "dev.sluice.pod.stuck.v1"
	// TypePodUnstuck follows with the same subject once none of them is stuck. Its data is a [PodsUnstuck].
	TypePodUnstuck = "dev.sluice.pod.unstuck.v1"
	// TypePaused says that Sluice has stopped resizing. Its data is a [Paused].
	TypePaused = "dev.sluice.paused.v1"
	// TypeResumed says that the pause has ended. Its data is a [Resumed].
	TypeResumed = "dev.sluice.resumed.v1"
)

// Source is the source of every event that a replica sends. None owns a decision, so it is the same for all.
const Source = "/sluice/serve"

// The extension attributes of those events. A Trigger can filter on them.
const (
	// AttributePool is the name of the Pool concerned, if there is one.
	AttributePool = "pool"
	// AttributeReason is the [Code] of the event's first reason, if it has one.
	AttributeReason = "reason"
	// AttributeDryRun is "true" if a Pool in mode Observe only would have done it, and else "false".
	AttributeDryRun = "dryrun"
	// AttributeCause is the ID of the event whose pass brought the transition about.
	AttributeCause = "causationid"
	// AttributeTraceParent and AttributeTraceState are that pass's W3C trace context, if it had one.
	AttributeTraceParent = "traceparent"
	AttributeTraceState  = "tracestate"
)

// PoolResized is a change of a pool's size.
type PoolResized struct {
	Pool string `json:"pool"`
	From int    `json:"from"`
	To   int    `json:"to"`
	// Key identifies the operation in logs and Kubernetes Events. A resize by someone else has none.
	Key string `json:"key,omitempty"`
	// DryRun says that the Pool is in mode Observe, and its size has not changed.
	DryRun  bool     `json:"dryRun,omitempty"`
	Reasons []Reason `json:"reasons"`
}

// PoolFailed is a new failure of a pool.
type PoolFailed struct {
	Pool string `json:"pool"`
	// Failures counts those in a row, where Sluice backs off.
	Failures int `json:"failures,omitempty"`
	// RetryAt is when it then tries again.
	RetryAt *time.Time `json:"retryAt,omitempty"`
	Reasons []Reason   `json:"reasons"`
}

// NodeRemoved is a node that Sluice has had deleted.
type NodeRemoved struct {
	// Node is the name of its Node, or of the machine if it never registered.
	Node string `json:"node"`
	Pool string `json:"pool"`
	// Machine is the provider's ID.
	Machine string `json:"machine,omitempty"`
	// DryRun says that the Pool is in mode Observe, and the node is still there.
	DryRun  bool     `json:"dryRun,omitempty"`
	Reasons []Reason `json:"reasons"`
}

// NodeBlocked is a node that would go if nothing kept it.
type NodeBlocked struct {
	Node string `json:"node"`
	// Pool is empty if no Pool selects the node.
	Pool string `json:"pool,omitempty"`
	// Requested says that it is annotated, retiring or due for replacement. Otherwise its removal would only save money.
	Requested bool     `json:"requested"`
	Reasons   []Reason `json:"reasons"`
}

// PodsStuck is the pods of one namespace that get no node for the same reasons.
type PodsStuck struct {
	Namespace string `json:"namespace"`
	// Count includes the replicas that a Deployment has yet to create.
	Count int `json:"count"`
	// Pods are the names of the first few. A Deployment's name followed by "-*" stands for such replicas.
	Pods []string `json:"pods"`
	// Reasons are those of the first.
	Reasons []Reason `json:"reasons"`
}

// PodsUnstuck is the end of a [PodsStuck]. The pods have a node, are getting one, or are gone.
type PodsUnstuck struct {
	Namespace string `json:"namespace"`
	// Pods are the names of a few that were stuck.
	Pods []string `json:"pods"`
	// Since is when the first was.
	Since time.Time `json:"since"`
}

// Paused is the start of a pause.
type Paused struct {
	// Resizing names the pools whose last request was already sent, and may still land.
	Resizing []string `json:"resizing"`
}

// Resumed is the end of a pause.
type Resumed struct {
	// Since is when it began.
	Since time.Time `json:"since"`
}
