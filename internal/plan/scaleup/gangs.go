package scaleup

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// ForGroups serves the ProvisioningRequests and the gangs. It returns the pods of gangs that are
// beyond their minimum and have no capacity, and the requests whose status is to change.
func ForGroups(c *state.Cluster) ([]*demand.Batch, []*extension.ProvisioningRequest) {
	a := &allOrNone{Cluster: c, unserved: map[string][]events.Reason{}}
	gangs := demand.Gangs(c)
	requests := demand.Requests(c, gangs)
	open := slices.IndexFunc(requests, func(r *demand.Request) bool { return !r.Provisioned() })
	if open < 0 {
		open = len(requests)
	}
	// What is booked comes first, and pods that exist before those that are only asked for.
	answers := a.answer(requests[:open])
	var further []*snapshot.Pod
	for _, gang := range gangs {
		further = append(further, a.serveGang(gang)...)
	}
	left, _ := demand.Place(c, further)
	return left, append(answers, a.answer(requests[open:])...)
}

// serveGang returns the pods beyond the gang's minimum, if that is served.
func (a *allOrNone) serveGang(gang *demand.Gang) (further []*snapshot.Pod) {
	count := reason.Count(len(gang.Needed), "pod")
	result, reasons := a.serve(gang.Needed, new(reason.For(events.CodePendingGang, gang.Object, "no capacity for a gang of %s", count)))
	// The scheduler rightly binds none until all their nodes have come.
	if object := state.BindingObject(gang.TurnedDown); result != inService && a.Expectation(api.PodsBind, object).Open() {
		a.Draft.CloseAttempt(api.PodsBind, object)
	}
	switch result {
	case unserved:
		a.giveBack(gang.Needed, oldestOf(gang.Needed))
		head := reason.For(events.CodeAllOrNone, gang.Object, "not all of the gang's %s would get a node, so none is added for any", count)
		a.ReportStuck(demand.Entries(slices.Concat(gang.Needed, gang.Further), append([]events.Reason{head}, reasons...)...)...)
		return nil
	case deferred:
		a.ReportWaiting(demand.Entries(slices.Concat(gang.Needed, gang.Further), reasons...)...)
		return nil
	case onlyShown:
		return nil
	case inService:
		a.expectBinding(gang)
	case freeing:
		a.ExpectBindings()
	case arriving:
	}
	return gang.Further
}

// expectBinding watches a gang whose minimum fits on nodes in service, or else runs: then by a further pod that fits too.
func (a *allOrNone) expectBinding(gang *demand.Gang) {
	watched := gang.TurnedDown
	if len(gang.Needed) == 0 {
		turnedDown := slices.DeleteFunc(slices.Clone(gang.Further), func(pod *snapshot.Pod) bool { return !pod.Unschedulable })
		batches := demand.Batches(a.Cluster, turnedDown)
		i := slices.IndexFunc(batches, func(b *demand.Batch) bool { return slices.ContainsFunc(a.Destinations(), b.Probe.Fits) })
		if i < 0 {
			return
		}
		watched = batches[i].Pods[0]
	}
	a.ExpectBinding(watched)
	a.ExpectBindings()
}

func oldestOf(pods []*snapshot.Pod) (created time.Time) {
	for _, pod := range pods {
		created = api.Earliest(created, pod.Created)
	}
	return created
}
