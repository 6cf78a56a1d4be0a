// Package plan decides. [Make] is a pure, deterministic function of a snapshot,
// the Ledger and a time. It returns what to do as absolute sizes with named
// victims, and a reason for everything it does not do.
//
// It works on a scratch copy of the cluster in which ordered nodes have arrived
// and victims have left. Waiting pods are housed there first, then the pods of
// running drains. What is left over is bought for, and only then are further
// nodes considered for removal.
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// Input is everything that a plan depends on. Make changes none of it.
type Input struct {
	Survey *Survey
	Ledger *api.LedgerSpec
	Now    time.Time
	Timing Timing
	// Unchecked holds the keys of groups whose members could not be read just now.
	// No drain starts in them.
	Unchecked map[string]bool
	// Answers holds, by drain ID, what the Eviction API has just said about a drain's pods.
	Answers map[string]EvictionAnswer
	// GrowFirst skips the search for nodes to remove if there is something to buy.
	GrowFirst bool
	// Timeless says that nothing is known of the past, so that a replacement is shown without its delay.
	Timeless bool
}

// EvictionAnswer is the outcome of a drain's dry run, or the refusal of one of its evictions.
type EvictionAnswer struct {
	// Refused is the pod, or nil if the dry run met no refusal.
	Refused *snapshot.Pod
	// Message is that of the refusal.
	Message string
}

// Timing holds the settings that a plan depends on.
type Timing struct {
	// ProvisionTimeout is how long a starting node counts as room.
	ProvisionTimeout time.Duration
	// AheadTimeout is how long replicas count as demand while none is created.
	AheadTimeout time.Duration
	// TaintDelay is how long a taint stands before a node's pods are taken to be all.
	TaintDelay time.Duration
	// Gather is how long a drained node, or a burst of pods, waits for others to share its payload.
	Gather time.Duration
	// DrainTimeout is how long a drain may go without progress.
	DrainTimeout time.Duration
	// Backoff is how long a node is left alone after its drain stalled.
	Backoff time.Duration
}

// Output is a decision.
type Output struct {
	Plan events.Plan
	// Ledger is the record with the decision in it.
	Ledger *api.LedgerSpec
	// Shrinks holds, by group key, the drained victims to send as one payload.
	Shrinks map[string][]string
	// Pools has an entry for each of Plan.Pools.
	Pools []PoolState
	// Groups has an entry for each of Plan.PoolGroups.
	Groups []GroupState
	// Halted holds the keys of groups whose open operation must not be repeated.
	Halted map[string]bool
	// Held holds the pods on victims that must wait for their turn to be evicted.
	Held map[types.UID]bool
	// Marks lists the nodes whose taints, or label for load balancers, are not as they should be.
	Marks []NodeMarks
	// NewBudgets are the temporary PodDisruptionBudgets to create, and OldBudgets those to delete.
	NewBudgets []TemporaryBudget
	OldBudgets []*snapshot.PDB
	// Triggers are some of the pods that the plan buys for.
	Triggers []*snapshot.Pod
	// Partial says that GrowFirst took effect.
	Partial bool
}

// PoolState is what a Pool's status needs beyond the plan.
type PoolState struct {
	Pool     *Pool
	Min, Max int
	// Hold says why nothing can be ordered for it, if so.
	Hold *api.Reason
}

// GroupState is a PoolGroup with the status it should have, conditions aside.
type GroupState struct {
	Group  *api.PoolGroup
	Status api.PoolGroupStatus
	// Invalid says why it cannot be used, if so.
	Invalid *api.Reason
}

// NodeMarks is a node with the marks it should have.
type NodeMarks struct {
	Node *snapshot.Node
	Want snapshot.OwnTaints
}

// TemporaryBudget lets one pod of a workload be unavailable at a time, while a Pool retires.
type TemporaryBudget struct {
	Namespace, Name string
	Selector        *metav1.LabelSelector
	// Pool owns it.
	Pool *api.Pool
}

// planner is the working state of one call to Make.
type planner struct {
	Input
	out    Output
	pools  []*pool
	groups []*poolGroup
	sim    *fit.Cluster
	// nodes are the snapshot's, in its order.
	nodes []*node
	// refuges are the nodes in service, which alone may take a pod off another node.
	refuges []*fit.Node
	// arriving are the nodes that are starting or ordered.
	arriving []room
	// housed says that some waiting pod fits on a node in service.
	housed bool
	// expecting says the same, the pods of retiring nodes aside.
	expecting bool
	// anyVictims says that some Node was leaving when the plan began.
	anyVictims bool
	// paused, rival and unhealthy are what can stop orders cluster-wide.
	paused           bool
	rival, unhealthy *events.Reason
	// otherAutoscaler is that part of rival which stops growth too, and tenantAutoscaler one that does not.
	otherAutoscaler, tenantAutoscaler *events.Reason
	// unguarded holds the workloads whose temporary budget does not exist yet, and
	// pendingOwners those with an unschedulable pod.
	unguarded     map[workload]bool
	pendingOwners map[workload]*snapshot.Pod
	// slowBuilds holds the nodes that may count as starting beyond the provision timeout.
	slowBuilds map[string]time.Time
	interner   snapshot.Interner
	budgets    *disruptionBudgets
	wakeAt     time.Time
	// replicas and volumes are nil until a removal needs them.
	replicas        *replicaIndex
	volumes         *volumeIndex
	successorShapes map[successorKey]*snapshot.Shape
}

// Make decides what to do.
func Make(in Input) Output {
	p := &planner{Input: in, out: Output{Plan: events.NewPlan(in.Now), Ledger: in.Ledger.DeepCopy(), Shrinks: map[string][]string{}, Halted: map[string]bool{}}}
	p.out.Held = map[types.UID]bool{}
	p.successorShapes = map[successorKey]*snapshot.Shape{}
	p.budgets = newDisruptionBudgets(in.Survey.PDBs)
	p.slowBuilds = slowBuildsOf(in.Ledger)
	p.findHalts()
	p.preparePools()
	p.prepareNodes()
	p.unhealthy = p.breaker()
	p.prepareGroups()
	p.planBudgets()
	p.reviewDrains()
	p.listRooms()
	p.growToMinimum()
	p.reviewReplacement()

	waiting := p.house(p.demand())
	p.expecting = p.housed
	p.continueDrains()
	p.continueCondemned()
	waiting = p.withRetiring(waiting)
	p.growHeadroom(nil)
	if load := p.grow(waiting); len(load) > 0 {
		p.growHeadroom(load)
	}
	p.reportDraining()
	p.continueReplacement()

	p.out.Partial = in.GrowFirst && slices.ContainsFunc(p.pools, func(pl *pool) bool { return pl.buying > 0 })
	if !p.out.Partial {
		p.chooseRemovals()
		p.proposeReplacement()
	}
	p.permitEvictions()
	p.planMarks()
	p.finish()
	return p.out
}

// wake asks for a pass at t, unless t has come.
func (p *planner) wake(t time.Time) {
	if t.After(p.Now) {
		p.wakeAt = api.Earliest(p.wakeAt, t)
	}
}

func (p *planner) finish() {
	for i := range p.out.Ledger.Groups {
		p.out.Ledger.Groups[i].Retarget(0)
	}
	for _, pl := range p.pools {
		p.reportResizes(pl)
		p.reportPool(pl)
	}
	for _, g := range p.groups {
		p.reportGroup(g)
	}
	p.warnOfUnclearSwitches()
	plan := &p.out.Plan
	for _, drains := range [][]events.Drain{plan.Drains, plan.Draining, plan.CalledOff} {
		slices.SortFunc(drains, func(a, b events.Drain) int { return strings.Compare(a.Node, b.Node) })
	}
	slices.SortFunc(plan.Unneeded, func(a, b events.Unneeded) int { return strings.Compare(a.Node, b.Node) })
	slices.SortFunc(plan.Kept, func(a, b events.Kept) int { return strings.Compare(a.Node, b.Node) })
	for _, pods := range [][]events.Stuck{plan.Stuck, plan.Waiting} {
		slices.SortStableFunc(pods, func(a, b events.Stuck) int { return strings.Compare(a.Pod, b.Pod) })
	}
	p.wake(p.Ledger.HoldUntil.Time)
	if !p.wakeAt.IsZero() {
		plan.WakeAt = new(p.wakeAt.UTC())
	}
}

// reportResizes lists a pool's next payload. Growth goes first: pods are waiting for it.
func (p *planner) reportResizes(pl *pool) {
	g := pl.group
	from := g.Size
	if op := g.Operation; op != nil && !op.Abandoned {
		from = op.To
	}
	if pl.buying > 0 {
		p.out.Plan.Resizes = append(p.out.Plan.Resizes, events.Resize{
			Pool: pl.Name, From: from, To: from + pl.buying, Remove: []string{}, DryRun: pl.observed(), Reasons: pl.why,
		})
		if !pl.observed() {
			g.Retarget(pl.buying)
			p.wake(g.QuietUntil.Time)
		}
		return
	}
	victims := p.payload(pl)
	if len(victims) == 0 {
		return
	}
	p.wake(g.QuietUntil.Time)
	p.out.Shrinks[g.Key] = victims
	resize := events.Resize{Pool: pl.Name, From: from, To: from, Remove: victims}
	for _, name := range victims {
		if g.Removal(name).Phase != api.PhaseRemoved {
			resize.To--
		}
		resize.Reasons = append(resize.Reasons, about(nodeObject(name), g.Removal(name).Reason))
	}
	p.out.Plan.Resizes = append(p.out.Plan.Resizes, resize)
}

func (p *planner) reportPool(pl *pool) {
	g := pl.group
	report := events.Pool{Name: pl.Name, Nodes: len(pl.Nodes), Size: g.Size, Target: g.Target, Reasons: []events.Reason{}}
	report.Mode, report.MinNodes, report.MaxNodes = string(cmp.Or(pl.Spec.Mode, api.ModeActive)), pl.min, pl.max
	if pl.Invalid == nil && pl.price != unpriced {
		report.PricePerHour = new(pl.price)
	}
	for _, n := range pl.Nodes {
		if n.Ready {
			report.ReadyNodes++
		}
	}
	if g.Operation != nil {
		report.Operation = g.Operation.Key
		p.out.Halted[g.Key] = pl.hold != nil || !g.Operation.Grows() && (p.rival != nil || p.unhealthy != nil)
	}
	for _, r := range pl.troubles(p.Now) {
		report.Reasons = append(report.Reasons, about(pl.object, r))
	}
	if p.tenantAutoscaler != nil && !pl.observed() {
		report.Reasons = append(report.Reasons, *p.tenantAutoscaler)
	}
	if p.unhealthy != nil {
		report.Reasons = append(report.Reasons, *p.unhealthy)
	}
	if unfinished := UnfinishedHandover(p.Survey.Handovers); unfinished != nil {
		report.Reasons = append(report.Reasons, *unfinished)
	}
	p.out.Plan.Pools = append(p.out.Plan.Pools, report)
	p.out.Pools = append(p.out.Pools, PoolState{Pool: pl.Pool, Min: pl.min, Max: pl.max, Hold: cmp.Or(pl.hold, outageOf(g))})
}

func reason(code events.Code, format string, args ...any) *api.Reason {
	return &api.Reason{Code: code, Message: fmt.Sprintf(format, args...)}
}

func about(object string, r api.Reason) events.Reason {
	return events.Reason{Code: r.Code, Object: object, Message: r.Message}
}

func because(code events.Code, object, format string, args ...any) *events.Reason {
	return new(about(object, *reason(code, format, args...)))
}

func nodeObject(name string) string { return "node/" + name }

func podObject(pod *snapshot.Pod) string { return "pod/" + pod.Key() }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// count writes "1 pod" or "2 pods".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
