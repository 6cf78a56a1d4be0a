package scaleup

import (
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/reason"
)

// These are the Cluster Autoscaler's, and so are the reasons of the conditions.
const (
	// bookingTime is how long the capacity of a request that is met is kept for its pods.
	bookingTime = 10 * time.Minute
	// requestLife is how long a request is tried, unless it says so itself.
	requestLife = 7 * 24 * time.Hour
)

// conditions edits those of another project's object.
type conditions struct {
	list       *[]metav1.Condition
	generation int64
	now        time.Time
	changed    bool
}

func (c *conditions) set(kind string, holds bool, why, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	c.changed = meta.SetStatusCondition(c.list, metav1.Condition{
		Type: kind, Status: status, Reason: why, Message: display.Message(message),
		ObservedGeneration: c.generation, LastTransitionTime: metav1.NewTime(c.now),
	}) || c.changed
}

// answer serves requests, and returns copies of those whose status is to change.
func (a *allOrNone) answer(requests []*demand.Request) (answers []*extension.ProvisioningRequest) {
	for _, r := range requests {
		answer := r.DeepCopy()
		status := &conditions{list: &answer.Status.Conditions, generation: r.Generation, now: a.Now}
		if r.Provisioned() {
			a.book(r, status)
		} else {
			a.provision(r, status)
		}
		if status.changed && a.InCharge() {
			answers = append(answers, answer)
		}
	}
	return answers
}

// book keeps what capacity there is for the pods that have yet to come. It adds none.
func (a *allOrNone) book(r *demand.Request, status *conditions) {
	since := meta.FindStatusCondition(r.Status.Conditions, extension.RequestProvisioned).LastTransitionTime
	if a.Await(since.Add(bookingTime)) {
		a.place(a.batchesOf(r.Pods), a.Destinations())
		return
	}
	status.set(extension.RequestBookingExpired, true, "CapacityReservationTimeExpired", "the capacity is no longer kept")
}

func (a *allOrNone) provision(r *demand.Request, status *conditions) {
	status.set(extension.RequestAccepted, true, "Accepted", "Sluice serves the request")
	if end := a.endOf(r); !end.IsZero() && !a.Await(end) {
		status.set(extension.RequestFailed, true, "Expired", "the request was not met by "+display.Time(end))
		return
	}
	if r.Refusal != nil {
		a.Warn(reason.For(r.Refusal.Reason().Code, r.Object, "the request cannot be met: %s", r.Refusal.Reason().Message))
		status.set(extension.RequestProvisioned, false, "CapacityIsNotFound", r.Refusal.Reason().Message)
		return
	}
	if demand.AddsNodes(r.ProvisioningRequest) {
		a.scaleUpFor(r, status)
	} else {
		a.checkCapacity(r, status)
	}
}

// endOf is zero for a request from a file, which has no age.
func (a *allOrNone) endOf(r *demand.Request) time.Time {
	life, stated := requestLife, r.Spec.Parameters.ValidUntilSeconds
	if seconds, err := strconv.ParseUint(stated, 10, 31); err == nil {
		life = time.Duration(seconds) * time.Second
	} else if stated != "" {
		a.Warn(reason.For(events.CodeInvalidValue, r.Object,
			"ValidUntilSeconds: %.40q must be a number of seconds; the request is tried for a week", stated))
	}
	if r.CreationTimestamp.IsZero() {
		return time.Time{}
	}
	return r.CreationTimestamp.Add(life)
}

func (a *allOrNone) checkCapacity(r *demand.Request, status *conditions) {
	const message = "the nodes in service cannot take all of its pods"
	switch result, _ := a.serve(r.Pods, nil); {
	case result == inService:
		a.meet(status, "CapacityIsFound")
	case r.Spec.Parameters.NoRetry == "true":
		status.set(extension.RequestFailed, true, "CapacityIsNotFound", message)
	default:
		a.ReportWaiting(demand.Entries(r.Pods, reason.For(events.CodeProvisioningRequest, r.Object, message+", and a check adds none"))...)
		status.set(extension.RequestProvisioned, false, "CapacityIsNotFound", message)
	}
}

func (a *allOrNone) meet(status *conditions, why string) {
	status.set(extension.RequestProvisioned, true, why, "all of its pods fit on nodes that are usable now")
	a.WakeAt(a.Now.Add(bookingTime))
}

func (a *allOrNone) scaleUpFor(r *demand.Request, status *conditions) {
	why := reason.For(events.CodeProvisioningRequest, r.Object, "no capacity for the %s of a request", reason.Count(len(r.Pods), "pod"))
	switch result, reasons := a.serve(r.Pods, &why); result {
	case inService:
		a.meet(status, "CapacityIsProvisioned")
	case freeing:
		status.set(extension.RequestProvisioned, false, "CapacityIsNotFound", "its pods fit once others have ended, or drains are called off")
	case arriving:
		const message = "nodes for all of its pods are on their way"
		a.ReportWaiting(demand.Entries(r.Pods, reason.For(events.CodeNodeStarting, r.Object, message))...)
		status.set(extension.RequestProvisioned, false, "NodesAreStarting", message)
	case deferred:
		a.ReportWaiting(demand.Entries(r.Pods, reasons...)...)
		status.set(extension.RequestProvisioned, false, "NodesAreStarting", reason.Sentence(reasons))
	case onlyShown:
		status.set(extension.RequestProvisioned, false, "CapacityIsNotFound", "the pools that could take its pods are in mode Observe")
	case unserved:
		a.giveBack(r.Pods, r.CreationTimestamp.Time)
		head := reason.For(events.CodeAllOrNone, r.Object, "not all of the request's pods would get a node, so none is added for any")
		reasons = append([]events.Reason{head}, reasons...)
		a.ReportStuck(demand.Entries(r.Pods, reasons...)...)
		status.set(extension.RequestProvisioned, false, "CapacityIsNotFound", reason.Sentence(reasons))
	}
}
