package expect

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// infancy is how young a node must be when it shows a fault, for that to be held against new nodes in general.
const infancy = time.Hour

// checkSuccessors finds a new node with the very fault that its pool replaces nodes for. One such node may be bad
// luck. A second, or one that was added while an older node had the fault, shows that replacing does not help.
func checkSuccessors(c *state.Cluster, p *state.Pool) {
	if len(p.Repairs) == 0 && !p.Spec.ReplaceDrifted {
		c.Draft.ClearFailure(api.ReplacementHelps, p.Object)
		return
	}
	var judged time.Time
	if e := c.Expectation(api.ReplacementHelps, p.Object); e != nil {
		judged = e.Since.Time
	}
	// The successor of one pool's node may be in another.
	for _, n := range slices.Backward(slices.SortedFunc(slices.Values(c.Nodes), byAge)) {
		if !n.Created.After(judged) {
			return
		}
		if n.Pool == nil || n.Leaving() {
			continue
		}
		fault := disruption.FaultOf(n, p.Repairs)
		sameAsOlder := fault != nil && hadFaultBefore(c, p, n)
		switch {
		case fault != nil && fault.Since.Before(n.Created.Add(infancy)) && (n.Pool == p || sameAsOlder):
			c.FailSuccessor(p, !sameAsOlder, *reason.New(events.CodeSuccessorsUnsound,
				"new node %s has the condition %s=%s too, so replacing nodes does not mend it", n.Name, fault.Type, fault.Status))
			return
		case n.Pool == p && c.Now.Before(n.Created.Add(infancy)) && disruption.DriftOf(n) != "":
			c.FailSuccessor(p, true, *reason.New(events.CodeSuccessorsUnsound,
				"new node %s has drifted too, so replacing nodes does not mend it: %s", n.Name, disruption.DriftOf(n)))
			return
		}
	}
}

// hadFaultBefore reports whether a node of the pool was due for repair when another was created.
func hadFaultBefore(c *state.Cluster, p *state.Pool, young *state.Node) bool {
	for _, n := range p.Nodes {
		if fault := disruption.FaultOf(c.Node(n.Name), p.Repairs); fault != nil && n != young.Node && !fault.DueAt.After(young.Created) {
			return true
		}
	}
	return false
}
