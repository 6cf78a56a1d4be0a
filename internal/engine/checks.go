package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
	"sluice.dev/sluice/internal/tracing"
)

// check is a provider read, with the record of the group that it followed.
type check struct {
	ledger.Observation
	ledgerUID string
	basis     *api.Group
	// recorded says that the Ledger has it, so it must not be folded in again.
	recorded bool
}

// readDueGroups reads the groups whose time has come, and folds in the answers.
func (r *round) readDueGroups(ctx context.Context) {
	r.foldChecks()
	anyStarted := false
	var unknown []string
	for i := range r.spec.Groups {
		g := &r.spec.Groups[i]
		if !r.readIsDue(g) {
			continue
		}
		started := r.startCheck(ctx, g)
		anyStarted = anyStarted || started
		if started && !g.Known() && g.Outage == nil {
			unknown = append(unknown, g.Key)
		}
	}
	// Choosing among pools of which some are unknown would be a guess.
	var timeout <-chan time.Time
	if slices.ContainsFunc(r.spec.Groups, func(g api.Group) bool { return g.Known() }) {
		timeout = time.After(firstReadPatience)
	}
	r.calls.awaitGroups(unknown, timeout)
	if anyStarted {
		r.calls.awaitBriefly() // a later round takes in the slower ones
	}
	r.foldChecks()
}

func (r *round) readIsDue(g *api.Group) bool {
	at, _, followed := r.nextRead(r.spec, r.survey, g)
	changed := r.last == nil && slices.Contains(r.reread, g.Provider.Cloud())
	readBack := slices.Contains(r.outcomes, g.Key) && g.Operation != nil
	return readBack || followed && (changed || !r.now().Before(at))
}

// nextRead returns when a group's provider is next to be read, and whether
// a pass must be woken for it. A group that is not followed is never read.
func (e *Engine) nextRead(spec *api.LedgerSpec, survey *pool.Survey, g *api.Group) (at time.Time, wake, followed bool) {
	inUse := survey.PoolOf(g.Key) != nil || g.Operation != nil || g.Reading.Annotated || len(g.Condemned()) > 0
	if !inUse || !spec.HoldUntil.IsZero() || !e.timings.Configured(g) {
		return time.Time{}, false, false
	}
	wanted := slices.ContainsFunc(survey.Unbound, func(p *snapshot.Pod) bool { return p.Unschedulable })
	at, wake = e.timings.For(g).NextRead(g, clusterOf(survey, g), wanted)
	return at, wake, true
}

// clusterOf returns the Kubernetes side of a group.
func clusterOf(survey *pool.Survey, g *api.Group) ledger.Cluster {
	p := survey.PoolOf(g.Key)
	if p == nil {
		// No stored Pool has generation zero, so the next one starts with a new read.
		return ledger.Cluster{Snapshot: survey.Snapshot, Orphaned: true}
	}
	return ledger.Cluster{Snapshot: survey.Snapshot, Nodes: p.Nodes, Generation: p.Generation}
}

// startCheck starts a read of a group, unless this pass has one or is late, or the provider is to be left alone.
func (r *round) startCheck(ctx context.Context, g *api.Group) (started bool) {
	key := g.Key
	if r.checks[key] != nil || r.calls.busy[key] || g.Outage.Active(r.now()) || !r.timings.Configured(g) || r.late() {
		return false
	}
	c := &check{ledgerUID: string(r.old.UID), basis: r.oldGroup(key)}
	q := queryOf(g, r.view.Snapshot)
	ctx, span := startCloudCall(ctx, "cloud read", g)
	r.calls.start(key, func() func() {
		c.Observation = r.readGroup(ctx, q, r.opened)
		tracing.End(span, c.Err)
		r.Metrics.Read(string(q.ref.Cloud()), c.Err)
		return func() { r.checks[key] = c }
	})
	return true
}

// usableCheck returns the successful read of a group that this round has taken in, or nil.
func (r *round) usableCheck(key string) *check {
	if c := r.checks[key]; c != nil && c.Err == nil && r.folded[c] {
		return c
	}
	return nil
}

// foldChecks takes in the reads that have returned, and drops those that another
// write has overtaken. A read thus survives the loss of an unrelated race.
func (r *round) foldChecks() {
	for i := range r.spec.Groups {
		g := &r.spec.Groups[i]
		c := r.checks[g.Key]
		if c == nil || r.folded[c] {
			continue
		}
		if c.ledgerUID != string(r.old.UID) || !ledger.StillChecks(c.basis, r.oldGroup(g.Key)) {
			delete(r.checks, g.Key)
			continue
		}
		r.folded[c] = true
		if !c.recorded {
			notes := r.timings.For(g).Observe(g, c.Observation, clusterOf(r.survey, g), r.now())
			r.notes = append(r.notes, notes...)
		}
	}
}

// query is what a read of one group needs to know.
type query struct {
	ref     api.ProviderRef
	nodes   []*snapshot.Node
	leaving []string
}

func queryOf(g *api.Group, snap *snapshot.Snapshot) query {
	return query{ref: g.Provider, nodes: snap.Nodes, leaving: g.LeavingMachines()}
}

// readGroup reads one group, and checks that it belongs to this cluster: in a
// sibling cluster's group, every machine looks as if it had never registered.
func (e *Engine) readGroup(ctx context.Context, q query, opened time.Time) ledger.Observation {
	// Leave the pass time to record a failure.
	ctx, cancel := context.WithTimeout(ctx, e.Settings.PassTimeout/2)
	defer cancel()
	cloud := e.Providers[q.ref.Cloud()]
	nodes := Identities(q.nodes)
	obs := ledger.Observation{Opened: opened, At: e.now()}
	obs.Group, obs.Err = provider.ReadWhole(ctx, cloud, q.ref, nodes, q.leaving)
	if obs.Err != nil || shareProviderID(obs.Group.Members, nodes) {
		return obs
	}
	err := provider.VerifyFor(ctx, cloud, obs.Group, nodes)
	if errors.Is(err, provider.ErrWrongCluster) {
		obs.Group.Blocked = &api.Reason{Code: events.CodeWrongCluster, Message: err.Error()}
	} else {
		obs.Err = err
	}
	return obs
}

// shareProviderID reports whether some member is certainly one of these Nodes.
func shareProviderID(members []provider.Member, nodes []provider.Node) bool {
	return slices.ContainsFunc(members, func(m provider.Member) bool {
		return m.ProviderID != "" && slices.ContainsFunc(nodes, func(n provider.Node) bool {
			return n.ProviderID == m.ProviderID
		})
	})
}

// Identity is what a provider knows a Node by.
func Identity(n *snapshot.Node) provider.Node {
	return provider.Node{Name: n.Name, ProviderID: n.ProviderID, SystemUUID: n.SystemUUID}
}

// Identities is [Identity] for each of some nodes.
func Identities(nodes []*snapshot.Node) []provider.Node {
	out := make([]provider.Node, len(nodes))
	for i, n := range nodes {
		out[i] = Identity(n)
	}
	return out
}
