// Package plan decides. [Make] is a pure, deterministic function of a snapshot,
// the Ledger and a time. It returns what to do as absolute sizes with the nodes
// to remove, and a reason for everything it does not do.
//
// Each stage is a package below this one. They share the scratch cluster of
// package state, and none imports another.
package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/draining"
	"sluice.dev/sluice/internal/plan/expect"
	"sluice.dev/sluice/internal/plan/placement"
	"sluice.dev/sluice/internal/plan/replace"
	"sluice.dev/sluice/internal/plan/retire"
	"sluice.dev/sluice/internal/plan/scaledown"
	"sluice.dev/sluice/internal/plan/scaleup"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/plan/steer"
	"sluice.dev/sluice/internal/plan/taints"
	"sluice.dev/sluice/internal/snapshot"
)

// What callers need of the stages' types.
type (
	// Input is everything that a plan depends on.
	Input = state.Input
	// Timing holds the settings among it.
	Timing = state.Timing
	// EvictionAnswer is what the Eviction API has said about a drain's pods.
	EvictionAnswer = state.EvictionAnswer
	// Restart moves a Deployment's lone replica.
	Restart = draining.Restart
	// RefusedRestart is one that the API server will not accept.
	RefusedRestart = state.RefusedRestart
	// Pinned is a node that is used little enough to go, and is kept.
	Pinned = state.Pinned
	// Blocker is one thing that keeps it.
	Blocker = state.Blocker
	// Nomination is a node to write into a waiting pod's status.
	Nomination = steer.Nomination
	// TaintChange is a node with the taints that it should have.
	TaintChange = taints.Change
	// TemporaryPDB is a PodDisruptionBudget for the time that a Pool retires.
	TemporaryPDB = retire.TemporaryPDB
)

// Output is a decision.
type Output struct {
	Plan events.Plan
	// Ledger is the record with the decision in it.
	Ledger *api.LedgerSpec
	// Shrinks holds, by group key, the drained nodes to send for deletion in one request.
	Shrinks map[string][]string
	// Halted holds the keys of groups whose open operation must not be repeated.
	Halted map[string]bool
	// Held holds the pods on draining nodes that must wait for their turn to be evicted.
	Held map[types.UID]bool
	// Restarts move some of those pods without an eviction.
	Restarts []Restart
	// Waived holds the pods on draining nodes that are safe to evict.
	Waived map[types.UID]bool
	// Taints lists the nodes whose taints, or label for load balancers, are not as they should be.
	Taints []TaintChange
	// Steering says that [Nominations] may have some.
	Steering bool
	// NewPDBs are the temporary PodDisruptionBudgets to create, and OldPDBs those to delete.
	NewPDBs []TemporaryPDB
	OldPDBs []*snapshot.PDB
	// Requests and Buffers are those whose status is to change, as they should be.
	Requests []*extension.ProvisioningRequest
	Buffers  []*extension.CapacityBuffer
	// Triggers are some of the pods that the plan adds nodes for.
	Triggers []*snapshot.Pod
	// Deadlines are those of the requested removals that have yet to be forced.
	Deadlines []Deadline
	// Blocked lists the nodes that would go if nothing kept them.
	Blocked []events.NodeBlocked
	// Going names the nodes whose drain starts now, after their delay or in their turn.
	Going []string
	// Pinned lists the little-used nodes that something keeps, by name, with all that does.
	Pinned []Pinned
	// Obstructed does the same for those of Blocked that are asked to go.
	Obstructed []Pinned
	// ExerciseHeld says why an exercise does not get its node, or is nil.
	ExerciseHeld *events.Reason
	// Paused says that an operator has paused Sluice.
	Paused bool
	// Pools has an entry for each of Plan.Pools, and Groups for each of Plan.PoolGroups.
	Pools  []PoolState
	Groups []GroupState
	// Partial says that GrowFirst took effect.
	Partial bool
}

// Wasteful returns the pinned nodes, or nil if the cluster needs them all whatever keeps them.
func (out *Output) Wasteful() []Pinned { return ifAnySpare(out.Pinned) }

// NeedsPerson is Wasteful without the nodes that only wait for an eviction window.
func (out *Output) NeedsPerson() []Pinned {
	return ifAnySpare(slices.DeleteFunc(slices.Clone(out.Pinned), func(p Pinned) bool { return p.OnlyWaits() }))
}

func ifAnySpare(nodes []Pinned) []Pinned {
	if !slices.ContainsFunc(nodes, func(p Pinned) bool { return p.Spare }) {
		return nil
	}
	return nodes
}

// Deadline is when the protections of a node's pods will be overridden.
type Deadline struct {
	Node *snapshot.Node
	At   time.Time
}

// Make decides what to do.
func Make(in Input) Output { return MakeIn(state.New(in)) }

// MakeIn is Make in a new scratch cluster, which afterwards shows where the pods would go.
// The order of the stages is that of their claim on capacity.
func MakeIn(c *state.Cluster) Output {
	pdbs := retire.PlanPDBs(&c.View)
	demand.ListBuffers(c)

	// What earlier plans began goes on, unless something now forbids it, and is held against what they expected.
	expect.Deadlines(c)
	draining.Review(c)
	c.ListCapacity(replace.Due)
	expect.Nodes(c)
	expect.Pods(c)
	scaleup.ToMinimum(c)
	exerciseHeld := scaleup.ForExercise(c)
	replace.Review(c)

	// The nodes in service take waiting pods first, then gangs and requests, then the pods of draining and of retiring nodes.
	waiting := demand.PlaceWaiting(c)
	further, requests := scaleup.ForGroups(c)
	waiting = append(waiting, further...)
	mover := placement.NewMover(c, c.Destinations())
	placed := replace.PlaceDraining(c, mover)
	draining.Advance(c, draining.Input{Mover: mover, Placed: placed, MayEvict: pdbs.InPlace})
	waiting = append(waiting, retire.Vacate(c)...)

	// Nodes are added for the rest.
	growth := scaleup.ForDemand(c, waiting)
	draining.Report(c)
	replace.Advance(c)
	replace.Roll(c, waiting)

	// Only then may further nodes go.
	partial := c.GrowFirst && slices.ContainsFunc(c.Pools, addsNodes)
	var chosen scaledown.Result
	if !partial {
		chosen = scaledown.Choose(c)
	}
	if !partial && !c.Trial {
		replace.Propose(c)
	}
	restarts := draining.PermitEvictions(c)
	demand.ReportRest(c)
	expect.Report(c)

	out := Output{
		Ledger: c.Record, Held: c.HeldPods(), Waived: c.WaivedPods(), Restarts: restarts, Taints: taints.Changes(&c.View, partial),
		NewPDBs: pdbs.Create, OldPDBs: pdbs.Delete, Triggers: growth.Triggers, Partial: partial,
		Requests: requests, Buffers: growth.Buffers, Going: chosen.Going, Pinned: chosen.Pinned,
		Steering: steer.Due(c), Obstructed: chosen.Obstructed,
	}
	out.ExerciseHeld = exerciseHeld
	out.summarize(c, growth)
	return out
}

// Nominations steers waiting pods to their planned nodes, the most urgent first. It decides
// nothing else, and so can be asked as often as the scheduler clears one.
func Nominations(in Input) []Nomination {
	c := state.New(in)
	demand.ListBuffers(c)
	c.ListCapacity(replace.Due)
	return steer.Nominate(c)
}

func addsNodes(p *state.Pool) bool {
	nodes, _ := p.Adding()
	return nodes > 0
}
