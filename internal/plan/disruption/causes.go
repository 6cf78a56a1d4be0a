// Package disruption holds the rules of removal as two tables: the causes for which a node
// goes, in causes.go, and the blockers that keep it, in blockers.go. Each rule is a small
// function of a [state.View], and changes nothing. The stages decide what follows from them.
package disruption

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// Cause is a reason for a node to go. The zero Cause is none.
type Cause struct {
	Code events.Code
	// Urgent says that the node goes before those that only save money, which may have to take its pods.
	Urgent bool
	// Requested says that an operator has asked for it. The node is not taken back
	// for waiting pods, and may move a workload's only replica.
	Requested bool
	// SavesMoney says that the node goes for nothing else, so that it is taken back when it is needed.
	SavesMoney bool
	// Timed says that the node must first stay unneeded for its pool's delay, and leave its headroom.
	Timed bool
	// CapacityFirst says that the node waits while a sibling of one of its pods has no node.
	CapacityFirst bool

	// applies reports whether a node goes for this cause. It is nil for one that a stage assigns.
	applies func(*state.View, *state.Node) bool
	// replacesFrom is set instead for a cause that adds a node first. It says from when that applies, if ever.
	replacesFrom func(*state.View, *state.Node) (from time.Time, ever bool)
	// dueAt is when the drain may start. Nil is at once.
	dueAt func(*state.View, *state.Node) time.Time
	// explain words the cause when the drain starts.
	explain func(*state.View, *state.Node) string
	// withdrawn says why a drain that started for this cause has lost it. Nil is never.
	withdrawn func(*state.View, *state.Node) *state.Block
}

// causes is in order of precedence: a node goes for the first that applies.
var causes = []Cause{
	{
		Code: events.CodeRemoveRequested, Urgent: true, Requested: true,
		applies: func(_ *state.View, n *state.Node) bool { return n.RemoveRequested },
		explain: func(*state.View, *state.Node) string { return "the node is annotated " + api.RemoveAnnotation },
		withdrawn: func(_ *state.View, n *state.Node) *state.Block {
			return withdrawnIf(!n.RemoveRequested, reason.Node(n.Name), "the annotation %s was removed", api.RemoveAnnotation)
		},
	},
	{
		Code: events.CodeExercise, Urgent: true,
		applies: addedByExercise,
		explain: func(*state.View, *state.Node) string { return "sluice doctor --exercise added the node" },
		withdrawn: func(v *state.View, n *state.Node) *state.Block {
			return withdrawnIf(!addedByExercise(v, n), n.Pool.Object, "the exercise has ended")
		},
	},
	{
		Code: events.CodeRetiring, Urgent: true, Requested: true, CapacityFirst: true,
		applies: func(_ *state.View, n *state.Node) bool { return n.Pool.Spec.Retire },
		explain: func(_ *state.View, n *state.Node) string { return fmt.Sprintf("pool %s is retiring", n.Pool.Name) },
		withdrawn: func(_ *state.View, n *state.Node) *state.Block {
			return withdrawnIf(!n.Pool.Spec.Retire, n.Pool.Object, "pool %s is no longer retiring", n.Pool.Name)
		},
	},
	{
		Code: events.CodeReplaceRequested, Urgent: true, Requested: true, CapacityFirst: true,
		replacesFrom: requestedFrom,
		explain:      func(*state.View, *state.Node) string { return "the node is annotated " + api.ReplaceAnnotation },
		withdrawn:    noLongerDue(requestedFrom, "the annotation "+api.ReplaceAnnotation+" was removed"),
	},
	{
		Code: events.CodeRepair, Urgent: true,
		replacesFrom: repairFrom, explain: explainRepair, withdrawn: noLongerDue(repairFrom, "the node needs no repair any more"),
	},
	{
		Code: events.CodeDrifted, Urgent: true, CapacityFirst: true,
		replacesFrom: driftedFrom, explain: explainDrift, withdrawn: noLongerDue(driftedFrom, "the node no longer counts as drifted"),
	},
	{
		Code: events.CodeExpired, Urgent: true, CapacityFirst: true,
		replacesFrom: expiresAt, explain: explainExpiry, withdrawn: noLongerDue(expiresAt, "the node no longer counts as expired"),
	},
	{
		Code:    events.CodeUnready,
		applies: func(_ *state.View, n *state.Node) bool { return n.Down() },
		dueAt:   func(_ *state.View, n *state.Node) time.Time { return n.ReadySince.Add(n.Pool.ScaleDown.UnreadyAfter) },
		explain: func(_ *state.View, n *state.Node) string {
			return "the node has not been Ready since " + display.Time(n.ReadySince)
		},
		withdrawn: func(_ *state.View, n *state.Node) *state.Block {
			return withdrawnIf(n.Ready, reason.Node(n.Name), "the node is Ready again")
		},
	},
	{
		Code: events.CodeEmpty, SavesMoney: true, Timed: true,
		applies: func(v *state.View, n *state.Node) bool {
			return !n.Starting && (n.Workloads == 0 || belowThreshold(v, n) && v.PodsLeft(n) == 0)
		},
		dueAt: endOfDelay,
		explain: func(v *state.View, n *state.Node) string {
			return "the node is empty, and has been unneeded since " + display.Time(UnneededSince(v, n))
		},
		withdrawn: func(v *state.View, n *state.Node) *state.Block {
			if v.PodsLeft(n) == 0 {
				return nil
			}
			return state.Blockf(events.CodeInUse, reason.Node(n.Name), "a pod arrived before the taint took effect")
		},
	},
	{
		Code: events.CodeUnderutilized, SavesMoney: true, Timed: true,
		applies: func(v *state.View, n *state.Node) bool { return !n.Starting && belowThreshold(v, n) },
		dueAt:   endOfDelay,
		explain: func(v *state.View, n *state.Node) string {
			return fmt.Sprintf("the node is %d%% used, its pods fit elsewhere, and it has been unneeded since %s",
				display.Percent(v.Utilization(n)), display.Time(UnneededSince(v, n)))
		},
	},
	{
		Code: events.CodeAboveMaxNodes,
		explain: func(_ *state.View, n *state.Node) string {
			return fmt.Sprintf("pool %s is above its maximum of %d", n.Pool.Name, n.Pool.Max)
		},
		withdrawn: func(_ *state.View, n *state.Node) *state.Block {
			return withdrawnIf(n.Pool.Surplus() < 0, n.Pool.Object, "pool %s is no longer above its maximum", n.Pool.Name)
		},
	},
	{
		Code: events.CodeReplaced, SavesMoney: true,
		explain: func(v *state.View, _ *state.Node) string {
			return DescribeReplacement(v.Replacement(), v.Survey.Currency)
		},
		withdrawn: func(_ *state.View, n *state.Node) *state.Block {
			return withdrawnIf(!n.Pool.ScaleDown.Replace, n.Pool.Object, "pool %s no longer has scaleDown.replace", n.Pool.Name)
		},
	},
}

// none is the Cause of a node that has none.
var none Cause

// CauseOf returns why a node of a pool could go. A cause that adds a node first counts only once it is the node's turn.
func CauseOf(v *state.View, n *state.Node) *Cause {
	return findCause(func(c *Cause) bool { return c.appliesTo(v, n) || c.Code == n.Replacing() })
}

// CauseFor returns the cause with a code, or the zero Cause, as for a machine that never registered.
func CauseFor(code events.Code) *Cause {
	return findCause(func(c *Cause) bool { return c.Code == code })
}

// Requested reports whether an operator has asked for a node of a pool to go.
func Requested(v *state.View, n *state.Node) bool {
	return n.ReplaceRequested || slices.ContainsFunc(causes, func(c Cause) bool { return c.Requested && c.appliesTo(v, n) })
}

// Codes lists those of all causes.
func Codes() []events.Code {
	codes := make([]events.Code, len(causes))
	for i, c := range causes {
		codes[i] = c.Code
	}
	return codes
}

func (c *Cause) appliesTo(v *state.View, n *state.Node) bool {
	return c.applies != nil && c.applies(v, n)
}

func findCause(wanted func(*Cause) bool) *Cause {
	for i := range causes {
		if wanted(&causes[i]) {
			return &causes[i]
		}
	}
	return &none
}

// None reports whether this is the zero Cause.
func (c *Cause) None() bool { return c.Code == "" }

// AddsFirst reports whether the node is replaced: its pods and the minimum get a new node before its drain.
func (c *Cause) AddsFirst() bool { return c.replacesFrom != nil }

// DueAt is when the node's drain may start.
func (c *Cause) DueAt(v *state.View, n *state.Node) time.Time {
	if c.dueAt == nil {
		return v.Now
	}
	return c.dueAt(v, n)
}

// Explain returns the reason that the node's drain is recorded with.
func (c *Cause) Explain(v *state.View, n *state.Node) api.Reason {
	return api.Reason{Code: c.Code, Message: c.explain(v, n)}
}

// UnneededSince is when a node's timer started, or now if it has none yet.
func UnneededSince(v *state.View, n *state.Node) time.Time {
	if n.UnneededSince.IsZero() {
		return v.Now
	}
	return n.UnneededSince
}

func belowThreshold(v *state.View, n *state.Node) bool {
	return v.Utilization(n) <= n.Pool.ScaleDown.Utilization+1e-9
}

func endOfDelay(v *state.View, n *state.Node) time.Time {
	delays, since := &n.Pool.ScaleDown, UnneededSince(v, n)
	end := state.Latest(since.Add(delays.After), n.Pool.GrewAt.Add(delays.AfterGrow))
	if n.PartialDelivery() {
		// Each retry needs the node again, so a delay that no back-off outlasts would never end.
		return api.Earliest(end, since.Add(2*v.Timing.Backoff))
	}
	return end
}

func withdrawnIf(withdrawn bool, object, format string, args ...any) *state.Block {
	if !withdrawn {
		return nil
	}
	return state.Blockf(events.CodeRequestWithdrawn, object, format, args...)
}

// DescribeReplacement words what a replacement does, and what it saves.
func DescribeReplacement(r *api.Replacement, currency string) string {
	by := "the free capacity of other nodes"
	if len(r.Additions) > 0 {
		var parts []string
		for _, a := range r.Additions {
			parts = append(parts, fmt.Sprintf("%s of pool %s", reason.Count(a.Count, "node"), a.Pool))
		}
		by = strings.Join(parts, " and ")
	}
	saving := display.Saving(r.Saving.Float(), currency, r.Estimated)
	return fmt.Sprintf("replacing %s by %s saves %s", reason.Count(len(r.Nodes)+len(r.Started), "node"), by, saving)
}
