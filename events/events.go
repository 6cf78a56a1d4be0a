// Package events holds Sluice's public contracts: the CloudEvents it takes and
// emits, the plan that a decision carries, and the stable codes in both.
//
// An event is a hint, never a command or a fact. It says where to look; sizes
// always come from the state of the cluster.
package events

// Sluice's own event types.
const (
	// TypeNode says that a Node was added, changed or deleted. Its data is a [Ref].
	TypeNode = "dev.sluice.node.v1"
	// TypePodPending says that a pod found no node. Its data is a [Ref].
	TypePodPending = "dev.sluice.pod.pending.v1"
	// TypeDeploymentChange says that a Deployment changed. Its data is a [Ref].
	TypeDeploymentChange = "dev.sluice.deployment.change.v1"
	// TypeTick asks for a pass over the whole cluster. Its data, a [Tick], is optional.
	TypeTick = "dev.sluice.tick.v1"
	// TypeDecision is the reply of a pass that decided something. Its data is a [Plan].
	TypeDecision = "dev.sluice.decision.v1"
)

// The Knative event types that Sluice takes. An ApiServerSource appends "add",
// "update" or "delete" to a prefix.
const (
	KnativeResourcePrefix = "dev.knative.apiserver.resource."
	KnativeRefPrefix      = "dev.knative.apiserver.ref."
	TypeKnativePing       = "dev.knative.sources.ping"
)

// Ref names the object that an event is about.
type Ref struct {
	// Namespace is empty for a Node. For other kinds, empty means "default".
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// ResourceVersion, if given, lets a replica skip an event it has already seen.
	ResourceVersion string `json:"resourceVersion,omitempty"`
}

// DeploymentChange is the data of a deployment change.
type DeploymentChange struct {
	// Kind is Deployment, which is the default, or one of Cluster API's
	// MachineDeployment, MachineSet, MachinePool, Machine and Cluster.
	Kind string `json:"kind,omitempty"`
	Ref
}

// Tick is the optional data of a tick.
type Tick struct {
	// Changed lists objects that the pass must have seen: those whose kind has no
	// event type of its own, such as a Pool that was edited or a pod that ended.
	Changed []Change `json:"changed,omitempty"`
}

// Change is a [Ref] to an object of any kind.
type Change struct {
	Kind string `json:"kind"`
	Ref
}

// OutcomeHeader is the response header that carries an [Outcome].
const OutcomeHeader = "Sluice-Outcome"

// Outcome says in one stable word what became of a request.
type Outcome string

// Outcomes of an accepted event: 200 for OutcomeDecided, and 202 for the others.
const (
	// OutcomeDecided: the pass decided, sent or called off something.
	OutcomeDecided Outcome = "Decided"
	// OutcomeNoChange: a pass ran and had nothing new to decide.
	OutcomeNoChange Outcome = "NoChange"
	// OutcomeAlreadySeen: a finished pass has covered this event.
	OutcomeAlreadySeen Outcome = "AlreadySeen"
	// OutcomeIrrelevant: the event cannot change a plan.
	OutcomeIrrelevant Outcome = "Irrelevant"
	// OutcomeUnknownType: Sluice has no handler for this event type.
	OutcomeUnknownType Outcome = "UnknownType"
	// OutcomeAccepted: the event got its pass, and the sender may not know what came of it.
	OutcomeAccepted Outcome = "Accepted"
)

// Outcomes of a refused request.
const (
	// OutcomeDenied comes with 401 or 403: the sender is not known, or not allowed.
	OutcomeDenied Outcome = "Denied"
	// OutcomeInvalid comes with any other 4xx status. Repeating the request will not help.
	OutcomeInvalid Outcome = "Invalid"
	// OutcomeUnavailable comes with 503. Repeating the request is safe.
	OutcomeUnavailable Outcome = "Unavailable"
	// OutcomeBusy comes with 503 too: nothing failed, but the request did not get its turn.
	OutcomeBusy Outcome = "Busy"
)
