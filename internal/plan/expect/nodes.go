package expect

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// checkStart follows a pool's new nodes until each is usable, or has had its time.
// Machines that never register are followed in package ledger.
func checkStart(c *state.Cluster, p *state.Pool) {
	var starting, failed []*state.Node
	for _, n := range p.Unusable() {
		switch {
		case n.NeverUsable != "":
			failed = append(failed, n)
			c.Warn(reason.About(reason.Node(n.Name), *neverUsable(n)))
		case n.Starting && !n.Leaving():
			starting = append(starting, n)
		}
	}
	if len(starting) > 0 {
		oldest := slices.MinFunc(starting, byAge)
		c.Draft.Expect(api.NodesStart, p.Object, oldest.Created, c.StartsBy(oldest.Node))
	}
	if c.Timeless && len(failed) > 0 {
		// The nodes stand in for the Ledger, where nothing is known of the past.
		c.Draft.Expect(api.NodesStart, p.Object, slices.MinFunc(failed, byAge).Created, c.Now)
	}
	e := c.Expectation(api.NodesStart, p.Object)
	if e == nil && len(failed) == 0 {
		return
	}

	judgeStart(c, p, failed)
	c.Draft.ListUnusableNodes(p.Object, names(failed))
	coming := len(starting) > 0 || p.Unregistered() > 0 || p.Record.Operation != nil || p.Unsent() > 0
	if !e.Open() || coming {
		return
	}
	c.Draft.CloseAttempt(api.NodesStart, p.Object)
	if p.Record.Lost() == 0 && !p.Record.GrowBackoff.Active(c.Now) && usableSince(c, p, e.Since.Time) {
		c.Draft.ForgetGrowthFailures(p.Record)
		measureStart(c, p, e.Since.Time)
	}
}

// measureStart records how long the nodes of a scale-up took. Those that registered much later are of another.
func measureStart(c *state.Cluster, p *state.Pool, decided time.Time) {
	var first, ready time.Time
	for _, n := range p.Nodes {
		if n.Created.After(decided) {
			first = api.Earliest(first, n.Created)
		}
	}
	for _, n := range p.Nodes {
		if n.Ready && n.Created.After(decided) && n.Created.Sub(first) <= registrationSpread(c) {
			ready = state.Latest(ready, n.Created, n.ReadySince)
		}
	}
	// An attempt that began with a node's registration has missed the build.
	if !ready.IsZero() && !slices.ContainsFunc(p.Nodes, func(n *snapshot.Node) bool { return n.Created.Equal(decided) }) {
		c.Draft.RecordStartTime(p.Record, min(ready.Sub(decided), c.Timing.ProvisionTimeout))
	}
}

// judgeStart holds a failed node against its pool, unless one that is as new shows that the fault is the node's own.
func judgeStart(c *state.Cluster, p *state.Pool, failed []*state.Node) {
	e := c.Expectation(api.NodesStart, p.Object)
	if len(failed) == 0 {
		if usableSince(c, p, e.Since.Time) {
			c.Draft.ClearFailure(api.NodesStart, p.Object)
		}
		return
	}
	newest := slices.MaxFunc(failed, byAge)
	switch {
	case usableSince(c, p, newest.Created):
		c.Draft.ClearFailure(api.NodesStart, p.Object)
	case len(failed) == 1 && usableSince(c, p, newest.Created.Add(-registrationSpread(c))):
		// It was merely the last of its scale-up to register.
	case e.Open() && !slices.Contains(e.Nodes, newest.Name):
		c.Fail(api.NodesStart, p.Object, *neverUsable(newest))
	}
}

// registrationSpread is how far apart the nodes of one scale-up may register. It is
// well below the timeout, so that a failed node's successor is judged alone.
func registrationSpread(c *state.Cluster) time.Duration { return c.Timing.ProvisionTimeout / 3 }

func neverUsable(n *state.Node) *api.Reason {
	return reason.New(events.CodeNeverUsable, "node %s did not become usable in time: %s", n.Name, n.NeverUsable)
}

// usableSince reports whether the pool has a usable node that was created at that second or later.
func usableSince(c *state.Cluster, p *state.Pool, since time.Time) bool {
	for _, n := range p.Nodes {
		if n.Created.Unix() >= since.Unix() && c.Node(n.Name).Started() {
			return true
		}
	}
	return false
}

func byAge(a, b *state.Node) int { return a.Created.Compare(b.Created) }

func names(nodes []*state.Node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names
}
