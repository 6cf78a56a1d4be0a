package scaleup

import (
	"fmt"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/estimate"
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
	// arriving: all will, once the nodes that are on their way have come.
	arriving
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
	batches := demand.Batches(a.Cluster, pods)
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
	a.Try(func() bool {
		left := demand.PlaceOnFreeCapacity(a.Cluster, batches)
		switch {
		case len(left) == 0:
			result = inService
		case why == nil:
		case a.searches >= maxSearches:
			reasons = []events.Reason{searchLimit()}
		default:
			a.searches++
			if dryRun := estimate.Of(a.Cluster, estimate.Request{Batches: left, Pools: dryRunPools}); len(dryRun.Left) == 0 {
				shown = dryRun.Add
			}
			result, reasons = a.addNodes(left, pools, *why)
		}
		return result != unserved
	})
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

// addNodes leaves the scratch cluster half changed if it returns unserved.
func (a *allOrNone) addNodes(batches []*demand.Batch, pools []*state.Pool, why events.Reason) (supply, []events.Reason) {
	chosen := estimate.Of(a.Cluster, estimate.Request{Batches: batches, Pools: pools})
	a.scaleUp(chosen.Add, why)
	if len(chosen.Left) > 0 {
		s := &podScaleUp{Cluster: a.Cluster, batches: batches}
		return unserved, s.whyStuck(chosen.Left[:1], maxPoolReasons)[0]
	}
	// Other demand must not count on this capacity. The estimate has shown that there is enough, however it is filled.
	for _, b := range batches {
		for _, n := range a.Arriving() {
			b.Fill(a.Cluster, n.Node)
		}
	}
	return arriving, nil
}

func (a *allOrNone) scaleUp(nodes state.Additions, why events.Reason) {
	for _, p := range a.Pools {
		a.ScaleUp(p, nodes[p], why)
	}
}

// ForGroups serves the ProvisioningRequests and the gangs. It returns the pods of gangs that are
// beyond their minimum and have no capacity, and the requests whose status is to change.
func ForGroups(c *state.Cluster) ([]*demand.Batch, []*extension.ProvisioningRequest) {
	a := &allOrNone{Cluster: c, unserved: map[string][]events.Reason{}}
	requests := demand.Requests(c)
	open := slices.IndexFunc(requests, func(r *demand.Request) bool { return !r.Provisioned() })
	if open < 0 {
		open = len(requests)
	}
	// What is booked comes first, and pods that exist before those that are only asked for.
	answers := a.answer(requests[:open])
	var further []*snapshot.Pod
	for _, gang := range demand.Gangs(c) {
		further = append(further, a.serveGang(gang)...)
	}
	left, _ := demand.Place(c, further)
	return left, append(answers, a.answer(requests[open:])...)
}

// serveGang returns the pods beyond the gang's minimum, if that is served.
func (a *allOrNone) serveGang(gang *demand.Gang) (further []*snapshot.Pod) {
	count := reason.Count(len(gang.Needed), "pod")
	result, reasons := a.serve(gang.Needed, new(reason.For(events.CodePendingGang, gang.Object, "no capacity for a gang of %s", count)))
	switch result {
	case unserved:
		head := reason.For(events.CodeAllOrNone, gang.Object, "not all of the gang's %s would get a node, so none is added for any", count)
		a.ReportStuck(demand.Entries(slices.Concat(gang.Needed, gang.Further), append([]events.Reason{head}, reasons...)...)...)
		return nil
	case onlyShown:
		return nil
	case inService:
		if len(gang.Needed) > 0 {
			a.ExpectBinding(gang.TurnedDown)
			a.ExpectBindings()
		}
	case arriving: // the scheduler rightly binds none until all their nodes have come
	}
	return gang.Further
}
