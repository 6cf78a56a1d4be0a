// Package whatif follows a cluster into the future. A [World] plays the scheduler and the
// clouds, and asks the real planner what Sluice would do, until nothing changes any more.
// A [Change] plays the workloads' controllers in it. Nothing here does I/O.
package whatif

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// World is a cluster in which every delay has passed and every cloud delivers. Its Pools all act,
// whatever stops them for now: mode Observe, a pause, a back-off or another autoscaler.
type World struct {
	// in has the last plan's Ledger. Its Survey is made anew for each plan.
	in   plan.Input
	snap snapshot.Snapshot
	// pools are sorted by name, and members holds the names of those that select each node.
	pools   []*pool.Pool
	members map[string][]string
	// models holds, for each Pool that was added, a node that its own are like.
	models   map[string]*snapshot.Node
	interner *snapshot.Interner
	// made numbers the nodes and pods that did not exist.
	made int

	// Plan is the last that was made.
	Plan events.Plan
	// Unsettled says that a limit on plans or steps was reached while nodes or pods still came and went.
	Unsettled bool
}

// NewWorld starts from what a plan is made of, and leaves that as it is.
func NewWorld(in plan.Input) *World {
	w := &World{
		in: in, snap: *in.Survey.Snapshot, members: map[string][]string{},
		models: map[string]*snapshot.Node{}, interner: &snapshot.Interner{},
	}
	for _, p := range in.Survey.Pools {
		w.pools = append(w.pools, acting(p))
		for _, n := range p.Nodes {
			w.members[n.Name] = append(w.members[n.Name], p.Name)
		}
	}
	w.snap.Handovers, w.snap.Unreadable, w.snap.OnUnknownNodes = nil, nil, nil
	w.snap.Nodes = slices.Clone(w.snap.Nodes)
	for i, n := range w.snap.Nodes {
		w.snap.Nodes[i] = lasting(n)
	}
	w.snap.Unbound = edited(slices.DeleteFunc(slices.Clone(w.snap.Unbound), passing), func(pod *snapshot.Pod) {
		pod.Unschedulable, pod.Delay, pod.Nominated, pod.Autoscaler = !pod.Gated, 0, "", false
	})
	w.snap.Deployments = edited(w.snap.Deployments, func(d *snapshot.Deployment) { d.Autoscaler = false })
	w.snap.Namespaces = edited(w.snap.Namespaces, func(n *snapshot.Namespace) { n.Pause = api.NoPauseOrder })
	w.snap.PoolGroups = edited(w.snap.PoolGroups, func(g *api.PoolGroup) {
		g.Spec.Budgets = slices.DeleteFunc(slices.Clone(g.Spec.Budgets), api.Budget.Timed)
	})
	// A new claim gets its volume in the end, and what a quota has left follows from the pods.
	w.snap.StorageClasses = edited(w.snap.StorageClasses, func(c *snapshot.StorageClass) { c.Waits = true })
	w.snap.Quotas = edited(w.snap.Quotas, func(q *snapshot.Quota) {
		q.Caps = slices.Clone(q.Caps)
		for i := range q.Caps {
			q.Caps[i].Used = 0
		}
	})
	return w
}

// edited returns changed copies, since all that a snapshot holds is immutable.
func edited[T any](list []*T, edit func(*T)) []*T {
	copies := make([]*T, len(list))
	for i, item := range list {
		copies[i] = new(*item)
		edit(copies[i])
	}
	return copies
}

// acting returns a Pool that acts, and that replaces no node: those go one for one, or a few at a time without end.
func acting(p *pool.Pool) *pool.Pool {
	active := withSpec(p.WithoutExercise(), func(spec *api.PoolSpec) {
		if spec.Mode == api.ModeObserve {
			spec.Mode = api.ModeActive
		}
		spec.ReplaceDrifted = false
	})
	active.ScaleDown.Budgets = slices.DeleteFunc(slices.Clone(p.ScaleDown.Budgets), pool.Budget.Timed)
	active.ScaleDown.Replace, active.ExpireAfter, active.Repairs = false, 0, nil
	return active
}

func withSpec(p *pool.Pool, edit func(*api.PoolSpec)) *pool.Pool {
	changed := *p
	changed.Pool = new(*p.Pool)
	edit(&changed.Spec)
	return &changed
}

// passing reports whether a pod is about to end, or gives way to any other and keeps no node.
func passing(pod *snapshot.Pod) bool { return pod.Terminating || pod.Shape.Expendable() }

func lasting(n *snapshot.Node) *snapshot.Node {
	summary := n.PodSummary()
	if len(summary.Ending)+len(summary.Autoscalers) > 0 || summary.LowestPriority < snapshot.ExpendableBelow {
		n = n.WithPods(edited(slices.DeleteFunc(slices.Clone(n.Pods), passing), func(pod *snapshot.Pod) { pod.Autoscaler = false }))
	}
	if n.ReplaceRequested {
		n = new(*n)
		n.ReplaceRequested = false
	}
	return n
}

// Clone returns a World that can change apart from w.
func (w *World) Clone() *World {
	clone := *w
	clone.snap.Nodes, clone.pools = slices.Clone(w.snap.Nodes), slices.Clone(w.pools)
	clone.members, clone.models, clone.interner = maps.Clone(w.members), maps.Clone(w.models), &snapshot.Interner{}
	return &clone
}

// Scratch returns the cluster as the planner sees it before it decides.
func (w *World) Scratch() *state.Cluster { return w.scratch(w.pools) }

func (w *World) scratch(pools []*pool.Pool) *state.Cluster {
	survey := &pool.Survey{Snapshot: new(w.snap), SelectedBy: make([][]*pool.Pool, len(w.snap.Nodes)), Currency: w.in.Survey.Currency}
	survey.Pools = edited(pools, func(p *pool.Pool) { p.Nodes = nil })
	byName := map[string]*pool.Pool{}
	for _, p := range survey.Pools {
		byName[p.Name] = p
	}
	for i, n := range w.snap.Nodes {
		for _, name := range w.members[n.Name] {
			if p := byName[name]; p != nil {
				survey.SelectedBy[i] = append(survey.SelectedBy[i], p)
				p.Nodes = append(p.Nodes, n)
			}
		}
	}
	owners := map[string]ledger.Owner{}
	for _, p := range survey.Pools {
		if p.Key != "" && survey.PoolOf(p.Key) == p {
			owners[p.Key] = ledger.Owner{Pool: p.Name, Provider: p.Spec.Provider, Nodes: len(p.Nodes)}
		}
	}
	in := w.in
	in.Survey, in.Ledger = survey, ledger.Projected(w.in.Ledger, owners, in.Now)
	in.GrowFirst, in.Trial = true, true
	return state.New(in)
}

// Sizes counts the nodes of each Pool, by name.
func (w *World) Sizes() map[string]int {
	sizes := map[string]int{}
	for _, n := range w.snap.Nodes {
		if name := w.PoolOf(n.Name); name != "" {
			sizes[name]++
		}
	}
	return sizes
}

// PoolOf returns the name of the Pool that pays for a node, or "".
func (w *World) PoolOf(node string) string {
	if pools := w.members[node]; len(pools) > 0 {
		return pools[0]
	}
	return ""
}

// remove takes pods away, with the resource claims that were made for them.
func (w *World) remove(pods []*snapshot.Pod) {
	gone, nodes, claimants := map[*snapshot.Pod]bool{}, map[string]bool{}, map[types.UID]bool{}
	for _, pod := range pods {
		gone[pod], nodes[pod.Node] = true, true
		if len(pod.Shape.Claims) > 0 && pod.UID != "" {
			claimants[pod.UID] = true
		}
	}
	without := func(pods []*snapshot.Pod) []*snapshot.Pod {
		return slices.DeleteFunc(slices.Clone(pods), func(pod *snapshot.Pod) bool { return gone[pod] })
	}
	for name := range nodes {
		if i, found := w.snap.NodeIndex(name); found {
			w.snap.Nodes[i] = w.snap.Nodes[i].WithPods(without(w.snap.Nodes[i].Pods))
		}
	}
	if nodes[""] {
		w.snap.Unbound = without(w.snap.Unbound)
	}
	if len(claimants) > 0 {
		w.snap.Claims = slices.DeleteFunc(slices.Clone(w.snap.Claims), func(c *snapshot.Claim) bool { return claimants[c.Owner] })
	}
}

// create adds pods that have no node.
func (w *World) create(pods []*snapshot.Pod) {
	w.snap.Unbound = slices.Concat(w.snap.Unbound, pods)
	slices.SortStableFunc(w.snap.Unbound, snapshot.ComparePods)
}

// run starts a Ready copy of each pod on a node.
func (w *World) run(node string, pods []*snapshot.Pod) {
	i, found := w.snap.NodeIndex(node)
	if !found || len(pods) == 0 {
		return
	}
	started := edited(pods, func(pod *snapshot.Pod) {
		pod.Node, pod.Unschedulable, pod.Pending, pod.Unready, pod.ReadySince = node, false, false, false, 0
		if owner, upcoming := strings.CutSuffix(pod.Name, "*"); upcoming {
			w.made++
			pod.Name = fmt.Sprintf("%snew-%d", owner, w.made)
		}
		if pod.UID == "" {
			pod.UID = types.UID(node + "/" + pod.Key())
		}
	})
	all := slices.Concat(w.snap.Nodes[i].Pods, started)
	slices.SortStableFunc(all, snapshot.ComparePods)
	w.snap.Nodes[i] = w.snap.Nodes[i].WithPods(all)
}
