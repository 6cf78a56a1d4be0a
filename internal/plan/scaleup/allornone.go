package scaleup

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/estimate"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// maxSearches bounds the gangs and requests for which one plan looks for new nodes. Those that are alike, and get none, count once.
const maxSearches = 100

// supply is what becomes of pods that need their nodes all together.
type supply int

const (
	// unserved: not all would get a node, so nothing is done for any.
	unserved supply = iota
	// inService: all fit on nodes that are usable now.
	inService
	// freeing: all will, once pods have ended that are about to, and drains are called off.
	freeing
	// arriving: all will, once the nodes that are on their way have come.
	arriving
	// deferred: all would get a node, once a pool has shown with a first one that its nodes are
	// as expected, or nodes that are leaving no longer count towards its limits.
	deferred
	// onlyShown: a pool in a dry run would grow for them.
	onlyShown
)

// allOrNone serves one set of such pods after another.
type allOrNone struct {
	*state.Cluster
	searches int
	// unserved holds the reasons for the sets that got nothing, by their pods. The next like them would fare no better.
	unserved map[string][]events.Reason
}

// serve gives all the pods capacity in the scratch cluster, adding nodes for that reason, or else none, and says why.
// Without a reason no node is added.
func (a *allOrNone) serve(pods []*snapshot.Pod, why *events.Reason) (result supply, reasons []events.Reason) {
	batches := a.batchesOf(pods)
	key := fmt.Sprint(why == nil)
	for _, b := range batches {
		if blocked := b.Probe.Blocked(); blocked != nil {
			return unserved, []events.Reason{reason.About("", *blocked)}
		}
		key += fmt.Sprint(a.Fit.ClassOf(b.Pods[0]), len(b.Pods))
	}
	if known, tried := a.unserved[key]; tried {
		return unserved, known
	}
	// Asking for the pools has the plan woken when a back-off ends, which a failed Try would take back.
	var pools, dryRunPools []*state.Pool
	if why != nil {
		pools, dryRunPools = a.GrowablePools(false), a.GrowablePools(true)
	}
	var shown state.Additions
	searched := false
	a.Try(func() bool {
		left := a.place(batches, a.Destinations())
		fitsNow := len(left) == 0
		if !fitsNow && why != nil {
			left = a.placeOnFreeing(left)
		}
		switch {
		case fitsNow:
			result = inService
		case len(left) == 0:
			result = freeing
		case why == nil:
		case a.searches >= maxSearches:
			reasons = []events.Reason{searchLimit()}
		default:
			a.searches++
			searched = true
			if dryRun := estimate.Of(a.Cluster, estimate.Request{Batches: left, Pools: dryRunPools}); len(dryRun.Left) == 0 {
				shown = dryRun.Add
			}
			result, reasons = a.addNodes(left, pools, *why)
		}
		return result != unserved
	})
	if result == unserved && searched {
		if waits := a.awaitPools(pods, *why); len(waits) > 0 {
			return deferred, waits
		}
	}
	if result == unserved && shown != nil {
		a.scaleUp(shown, *why)
		return onlyShown, nil
	}
	if result == unserved {
		a.unserved[key] = reasons
	}
	return result, reasons
}

func searchLimit() events.Reason {
	return reason.For(events.CodeSearchLimit, "", "a plan looks for new nodes for %d gangs and requests; older ones go first", maxSearches)
}

// batchesOf puts first the pods that the fewest pools suit, so that others do not take their nodes.
func (a *allOrNone) batchesOf(pods []*snapshot.Pod) []*demand.Batch {
	batches := demand.Batches(a.Cluster, pods)
	suiting := map[*demand.Batch]int{}
	for _, b := range batches {
		for _, p := range a.Pools {
			if p.Template != nil && b.Probe.Suits(p.Template) {
				suiting[b]++
			}
		}
	}
	slices.SortStableFunc(batches, func(x, y *demand.Batch) int { return cmp.Compare(suiting[x], suiting[y]) })
	return batches
}

// place puts each pod on the first node that takes it, and returns the rest. It edits the batches.
func (a *allOrNone) place(batches []*demand.Batch, nodes []*fit.Node) (left []*demand.Batch) {
	for {
		before := countPods(batches)
		for _, b := range batches {
			for i := 0; i < len(nodes) && len(b.Pods) > 0; i++ {
				b.Fill(a.Cluster, nodes[i])
			}
		}
		// A pod that is placed can open a node to those that follow it, or are spread with it.
		if batches = demand.NonEmpty(batches); len(batches) == 0 || countPods(batches) == before {
			return batches
		}
	}
}

// placeOnFreeing is place for the capacity of pods that are about to end, and then for that of draining nodes.
func (a *allOrNone) placeOnFreeing(batches []*demand.Batch) (left []*demand.Batch) {
	ending := demand.EndingOf(a.Cluster)
	for _, b := range batches {
		ending.Fill(b)
	}
	reclaimFor(a.Cluster, batches, func(n *state.Node, first int) {
		for _, b := range batches[first:] {
			b.Fill(a.Cluster, n.Fit)
		}
	})
	return demand.NonEmpty(batches)
}

func countPods(batches []*demand.Batch) (pods int) {
	for _, b := range batches {
		pods += len(b.Pods)
	}
	return pods
}

// addNodes adds enough for the pods to be placed as they will be once the nodes have come, which may be more than
// the tightest packing needs. It leaves the scratch cluster half changed if it returns unserved.
func (a *allOrNone) addNodes(batches []*demand.Batch, pools []*state.Pool, why events.Reason) (supply, []events.Reason) {
	for {
		chosen := estimate.Of(a.Cluster, estimate.Request{Batches: batches, Pools: pools})
		a.scaleUp(chosen.Add, why)
		if len(chosen.Left) > 0 {
			s := &podScaleUp{Cluster: a.Cluster, batches: batches}
			return unserved, s.whyStuck(chosen.Left[:1], maxPoolReasons)[0]
		}
		nodes, before := a.Destinations(), countPods(batches)
		for _, n := range a.Arriving() {
			nodes = append(nodes, n.Node)
		}
		if batches = a.place(batches, nodes); len(batches) == 0 || countPods(batches) == before {
			return arriving, nil
		}
	}
}

// awaitPools is for pods that would all get a node once the pools have settled. One on trial gets its one node, since
// nothing else may ask for it, and the nodes in service are kept. It returns the reasons of those pools, if any.
func (a *allOrNone) awaitPools(pods []*snapshot.Pod, why events.Reason) (reasons []events.Reason) {
	if !a.HadRemovals && !slices.ContainsFunc(a.Pools, (*state.Pool).OnTrial) {
		return nil
	}
	a.Try(func() bool {
		left := a.placeOnFreeing(a.place(a.batchesOf(pods), a.Destinations()))
		wanted := state.Additions{}
		a.OnceSettled(func() {
			for _, p := range a.Pools {
				wanted[p] = p.PlannedSize()
			}
			result, _ := a.addNodes(left, a.GrowablePools(false), why)
			for _, p := range a.Pools {
				wanted[p] = p.PlannedSize() - wanted[p]
			}
			if result == unserved {
				clear(wanted)
			}
		})
		for _, p := range a.Pools {
			if wanted[p] == 0 {
				continue
			}
			if p.OnTrial() {
				a.ScaleUp(p, p.CanAdd(nil), why)
				reasons = append(reasons, p.TrialReason())
			} else if block := a.Heed(a.AwaitsDeparture(p)); block != nil {
				reasons = append(reasons, block.Reason())
			}
		}
		return len(reasons) > 0
	})
	return reasons
}

func (a *allOrNone) scaleUp(nodes state.Additions, why events.Reason) {
	for _, p := range a.Pools {
		if _, reasons := p.Adding(); slices.Contains(reasons, why) {
			a.ScaleUp(p, nodes[p])
		} else {
			a.ScaleUp(p, nodes[p], why)
		}
	}
}

// giveBack marks the empty nodes that have come for unserved pods, since they began to wait, while a pool fails to deliver the rest.
func (a *allOrNone) giveBack(pods []*snapshot.Pod, since time.Time) {
	failing := slices.DeleteFunc(slices.Clone(a.Pools), func(p *state.Pool) bool { return p.Template == nil || !a.FailsToDeliver(p) })
	if len(failing) == 0 || since.IsZero() {
		return
	}
	batches := demand.Batches(a.Cluster, pods)
	suits := func(n *snapshot.Node) bool {
		return slices.ContainsFunc(batches, func(b *demand.Batch) bool { return b.Probe.Suits(n) })
	}
	if !slices.ContainsFunc(failing, func(p *state.Pool) bool { return suits(p.Template) }) {
		return
	}
	for _, n := range a.Nodes {
		if n.Pool != nil && n.Workloads == 0 && !n.Created.Before(since) && suits(n.Fit.Node) {
			a.MarkPartialDelivery(n)
		}
	}
}
