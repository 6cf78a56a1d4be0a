package publish

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/reason"
)

const (
	// maxToldPinned is how many pinned nodes get an Event.
	maxToldPinned = 20
	// maxNamedPinned is how many a Pool's condition names.
	maxNamedPinned = 5

	seeStatus = `"sluice status" has the fixes`
)

// reportPinned tells the nodes what pins them. Only a change of codes is news.
func (r roundReport) reportPinned() {
	pinned := r.Decision.NeedsPerson()
	for _, n := range pinned[:min(len(pinned), maxToldPinned)] {
		r.recordEventOnce(r.nodeRef(n.Name, n.Pool), corev1.EventTypeNormal, "Pinned", blockerCodes(n), func() string {
			reasons := n.Reasons()
			for i := range reasons {
				reasons[i].Message = display.Reason(reasons[i])
			}
			return fmt.Sprintf("the node is little used%s, and stays; %s: %s", r.priceOf(1, n.Pool), seeStatus, reason.Sentence(reasons))
		})
	}
}

// setPinned gives a Pool that condition while it has pinned nodes.
func (r *Round) setPinned(c conditions, pool string) {
	if r.Decision.Partial {
		return // that plan has not looked
	}
	var names []string
	var first events.Code
	spare := 0
	for _, n := range r.Decision.NeedsPerson() {
		if n.Pool != pool {
			continue
		}
		first = cmp.Or(first, n.Blockers[0].Code)
		names = append(names, n.Name+" ("+blockerCodes(n)+")")
		if n.Spare {
			spare++
		}
	}
	if len(names) == 0 {
		meta.RemoveStatusCondition(c.list, api.ConditionPinned)
		return
	}
	c.set(api.ConditionPinned, metav1.ConditionTrue, string(first), fmt.Sprintf("%s pinned, of which %d could go%s; %s: %s",
		reason.Count(len(names), "node"), spare, r.priceOf(spare, pool), seeStatus, display.Some(names, maxNamedPinned)))
}

func blockerCodes(n plan.Pinned) string {
	return display.Codes(n.Blockers, func(b plan.Blocker) events.Code { return b.Code }, ", ")
}

// priceOf words that of some nodes as an aside, which is empty if it is not known.
func (r *Round) priceOf(nodes int, pool string) string {
	for _, p := range r.Decision.Plan.Pools {
		if p.Name == pool && p.PricePerHour != nil && nodes > 0 {
			return " (" + display.Money(*p.PricePerHour*display.HoursPerMonth*float64(nodes), r.Decision.Plan.Currency) + " a month)"
		}
	}
	return ""
}
