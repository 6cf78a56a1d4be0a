package state

import (
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// Input is everything that a plan depends on. Planning changes none of it.
type Input struct {
	Survey *pool.Survey
	// Ledger is the stored one, without this plan's decisions.
	Ledger *api.LedgerSpec
	Now    time.Time
	Timing Timing
	// Unchecked holds the keys of groups whose members could not be read just now.
	// No drain starts in them.
	Unchecked map[string]bool
	// Answers holds, by drain ID, what the Eviction API has just said about a drain's pods.
	Answers map[string]EvictionAnswer
	// GrowFirst skips the search for nodes to remove if there are nodes to add.
	GrowFirst bool
	// Timeless says that nothing is known of the past, and that no further plan follows.
	// A replacement is then looked for among all nodes, and shown without its delay.
	Timeless bool
	// Trial says that the plan is only asked which nodes go. It lists no pinned nodes, and looks for no replacement.
	Trial bool
}

// EvictionAnswer is the outcome of a drain's dry run, or the refusal of one of its evictions.
type EvictionAnswer struct {
	// Refused is the pod, or nil if the dry run met no refusal.
	Refused *snapshot.Pod
	// Message is that of the refusal.
	Message string
	// Orphaned says that Sluice itself refuses, as the pod has lost its controller.
	Orphaned bool
	// RefusedRestarts are those of the drain's restarts that the API server will not accept.
	RefusedRestarts []RefusedRestart
}

// RefusedRestart is the API server's refusal of a restart, or of its dry run.
type RefusedRestart struct {
	Deployment api.WorkloadRef
	Message    string
}

// Timing holds the settings that a plan depends on.
type Timing struct {
	// ProvisionTimeout is how long a starting node counts as capacity.
	ProvisionTimeout time.Duration
	// AheadTimeout is how long replicas count as demand while none is created.
	AheadTimeout time.Duration
	// TaintDelay is how long a taint stands before a node's pods are taken to be all.
	TaintDelay time.Duration
	// Gather is how long a drained node, or a burst of pods, waits for others to share its resize request.
	Gather time.Duration
	// DrainTimeout is how long a drain may go without progress.
	DrainTimeout time.Duration
	// Backoff is how long a node is left alone after its drain stalled.
	Backoff time.Duration
	// Steer allows nominating pods to the nodes that are added for them.
	Steer bool
}
