package disruption

import (
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// Scope is a set of questions that a stage asks about a removal.
type Scope uint

// Every scope but Eligibility and Eviction takes the node to have a Pool, so ask those with Eligibility or after it.
const (
	// Shrink: may the pool give up a machine, whichever it is? This one needs no node.
	Shrink Scope = 1 << iota
	// Eligibility: may Sluice remove the node, whatever runs on it?
	Eligibility
	// Protection: must one of its pods stay, or would data be lost with it?
	Protection
	// Obstacle: would a drain be unable to finish?
	Obstacle
	// Candidacy: may the plan count on its going?
	Candidacy
	// Start: must a node that is due wait for its turn?
	Start
	// Turn: is it too soon to add a node in its place?
	Turn
	// Running: must a drain that is under way end?
	Running
	// Eviction: what holds up the evictions of a drain that goes on?
	Eviction
	// Condemned: must a node that outlived a request for its deletion be left as it is?
	Condemned

	// untilDeadline is no question. It marks the rules that a removal overrides once it is past its deadline.
	untilDeadline
	// perPod marks those that look at each of subject.pods alone.
	perPod
	// everyPodRule marks the one that stands for podBlockers.
	everyPodRule
)

// blocker is one rule that can keep a node.
type blocker struct {
	stops Scope
	check func(*subject) *state.Block
}

// blockers is in the order in which they are reported: a node stays for the first that applies.
var blockers = []blocker{
	// The node is not Sluice's to remove.
	{Eligibility, noPool},
	{Eligibility, poolOnHold},
	{Eligibility, notAMember},
	{Eligibility, beingDeleted},
	{Eligibility, scaleDownDisabled},
	{Eligibility, besideExercise},

	// Its pool does not shrink.
	{Eligibility | Shrink, growOnlyMode},
	{Eligibility | Shrink, unusableSetting},
	{Eligibility | Shrink, providerOnlyGrows},
	{Eligibility | Shrink, clusterUnhealthy},
	{Eligibility | Shrink, otherAutoscaler},
	{Eligibility | Shrink, shrinkBackingOff},
	{Condemned, observeMode},

	// This is not the moment.
	{Start, capacityMissing},
	{Start, kindUnreadable},
	{Start, exerciseElsewhere},
	{Start, membersInDoubt},
	{Start, providerOutage},
	{Start, sizeInDoubt},
	{Start, membershipUnchecked},
	{Start | untilDeadline, siblingUnschedulable},
	{Start | untilDeadline, pdbUsedUp},

	// Pods or data would come to harm.
	{Protection | perPod, hostVolume},
	{Protection | everyPodRule, protectedPod},
	{Protection | Condemned, soleWayToVolume},
	{Protection | Start | untilDeadline | perPod, jobCannotRetry},
	{Protection | untilDeadline, windowFarOff},
	{Start | Running | Condemned | untilDeadline, outsideWindow},

	// Its drain would stall.
	{Obstacle | Running, successorsNoBetter},
	{Obstacle, drainBackingOff},
	{Obstacle | untilDeadline | perPod, pdbStaysClosed},
	{Eviction | untilDeadline, pdbClosed},
	{Obstacle | untilDeadline | perPod, workloadStaysShort},
	{Start | Eviction | untilDeadline, workloadShort},
	{Turn | untilDeadline, wouldHoldUpRoll},
	{Obstacle | Start | Eviction | perPod, awaitsSuccessor},
	{Obstacle | perPod, staysUnrestartable},
	{Start | Running, cannotRestart},

	// Budgets, the minimum and the bill.
	{Start | Turn, budgetExhausted},
	{Start, tooManyRemovals},
	{Running | Condemned, budgetClosed},
	{Running | untilDeadline, workloadFailing},
	{Candidacy, atMinimum},
	{Running, belowMinimum},
	{Candidacy, paidFor},
	{Running, causeWithdrawn},
}

// subject is what a blocker looks at.
type subject struct {
	*state.View
	// node is nil for Shrink.
	node *state.Node
	pool *state.Pool
	// cause is why the node would go, where the stage knows.
	cause   *Cause
	budgets *Budgets
	// only is set while the rules are asked about some of the node's pods.
	only []*snapshot.Pod
}

// pods returns those that a rule is to look at.
func (s *subject) pods() []*snapshot.Pod {
	if s.only != nil {
		return s.only
	}
	return s.node.Pods
}

// firstBlock is pure: the rules only read, and their messages are not worded yet.
func firstBlock(scope Scope, s *subject) *state.Block {
	for _, b := range blockers {
		if b.stops&scope == 0 || b.stops&untilDeadline != 0 && s.node.Forced() {
			continue
		}
		if block := b.check(s); block != nil {
			return block
		}
	}
	return nil
}

// Checker asks the blockers for one stage, and makes the plan heed what they say.
type Checker struct {
	cluster *state.Cluster
	// Budgets are counted when first needed. The stage spends them as it starts drains.
	Budgets *Budgets
}

// NewChecker returns one with a fresh count of the disruption budgets.
func NewChecker(c *state.Cluster) Checker { return Checker{c, &Budgets{view: &c.View}} }

// Check returns the first thing within scope that keeps a node, whatever it would go for, or nil.
func (k Checker) Check(scope Scope, n *state.Node) *state.Block { return k.CheckFor(&none, scope, n) }

// CheckFor is Check for a node that would go for a given cause.
func (k Checker) CheckFor(cause *Cause, scope Scope, n *state.Node) *state.Block {
	s := &subject{View: &k.cluster.View, node: n, pool: n.Pool, cause: cause, budgets: k.Budgets}
	return k.cluster.Heed(firstBlock(scope, s))
}

// Allows is CheckFor for a question on which nothing turns, so that the plan heeds no answer.
func (k Checker) Allows(cause *Cause, scope Scope, n *state.Node) bool {
	return firstBlock(scope, &subject{View: &k.cluster.View, node: n, pool: n.Pool, cause: cause, budgets: k.Budgets}) == nil
}

// CheckPool returns what keeps every machine of a pool, or nil.
func (k Checker) CheckPool(p *state.Pool) *state.Block {
	s := &subject{View: &k.cluster.View, pool: p, cause: &none, budgets: k.Budgets}
	return k.cluster.Heed(firstBlock(Shrink, s))
}

// All returns everything that keeps a node of a pool for more than a moment, where Check stops at the first.
// The plan heeds none of it.
func (k Checker) All(cause *Cause, n *state.Node) (all []state.Blocker) {
	s := &subject{View: &k.cluster.View, node: n, pool: n.Pool, cause: cause, budgets: k.Budgets}
	add := func(block *state.Block, pod *snapshot.Pod) {
		if block != nil {
			all = append(all, state.Blocker{Block: block, Pod: pod})
		}
	}
	for _, b := range blockers {
		switch {
		case b.stops&(Eligibility|Protection|Obstacle) == 0 || b.stops&untilDeadline != 0 && n.Forced():
		case b.stops&everyPodRule != 0:
			for pod, block := range podBlocks(s) {
				add(block, pod)
			}
		case b.stops&perPod != 0:
			for i, pod := range n.Pods {
				s.only = n.Pods[i : i+1]
				add(b.check(s), pod)
			}
			s.only = nil
		default:
			add(b.check(s), nil)
		}
	}
	return append(all, k.Freezes(cause, n)...)
}
