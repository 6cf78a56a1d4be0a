package demand

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Request is a ProvisioningRequest that Sluice serves, and that has neither failed nor expired.
type Request struct {
	*extension.ProvisioningRequest
	Object string
	// Pods stand in for those that are asked for, and do not take their own capacity yet.
	Pods []*snapshot.Pod
	// Refusal says why they cannot be made, if so. Pods is then empty.
	Refusal *state.Block
}

// AddsNodes reports whether nodes may be added for the request.
func AddsNodes(r *extension.ProvisioningRequest) bool {
	return r.Spec.Class == extension.ClassAtomicScaleUp
}

// Is reports whether a condition of the request is true.
func Is(r *extension.ProvisioningRequest, condition string) bool {
	return meta.IsStatusConditionTrue(r.Status.Conditions, condition)
}

func served(r *extension.ProvisioningRequest) bool {
	return (AddsNodes(r) || r.Spec.Class == extension.ClassCheckCapacity) && r.Spec.Parameters.ProcessorInstance == ""
}

// holdingBack returns the request that keeps a pod which consumes it from being demand, or nil.
// Once all of its nodes have been added, a pod that still finds no capacity is like any other.
func holdingBack(v *state.View, pod *snapshot.Pod) *extension.ProvisioningRequest {
	r := v.Survey.RequestOf(pod)
	if r == nil || !served(r) || AddsNodes(r) && Is(r, extension.RequestProvisioned) {
		return nil
	}
	return r
}

func reportHeldBack(c *state.Cluster, pod *snapshot.Pod, r *extension.ProvisioningRequest) {
	object := reason.Object("provisioningrequest", r.Namespace, r.Name)
	switch {
	case Is(r, extension.RequestFailed):
		c.ReportStuck(entry(pod, reason.For(events.CodeProvisioningRequest, object, "the request that the pod consumes has failed")))
	case AddsNodes(r):
		c.ReportWaiting(entry(pod, reason.For(events.CodeProvisioningRequest, object, "the request that the pod consumes is not met yet")))
	default:
		c.ReportStuck(entry(pod, reason.For(events.CodeProvisioningRequest, object,
			"the request that the pod consumes only checks capacity, and adds none")))
	}
}

// warnOfUnknownClass tells of a likely typo. A class of any other domain is another provisioner's.
func warnOfUnknownClass(c *state.Cluster, r *extension.ProvisioningRequest) {
	if !served(r) && r.Spec.Parameters.ProcessorInstance == "" && strings.HasSuffix(r.Spec.Class, ".x-k8s.io") {
		c.Warn(reason.For(events.CodeInvalidValue, reason.Object("provisioningrequest", r.Namespace, r.Name),
			"the request is not answered: its class %.100q is neither %s nor %s",
			r.Spec.Class, extension.ClassAtomicScaleUp, extension.ClassCheckCapacity))
	}
}

// Requests returns the open ones: those that are met first, and then the oldest. gangs are those that will be served too.
func Requests(c *state.Cluster, gangs []*Gang) []*Request {
	var requests []*Request
	namespaces := map[string]bool{}
	for _, r := range c.Survey.Requests {
		warnOfUnknownClass(c, r)
		if served(r) && r.DeletionTimestamp == nil && !Is(r, extension.RequestFailed) && !Is(r, extension.RequestBookingExpired) {
			requests = append(requests, &Request{ProvisioningRequest: r, Object: reason.Object("provisioningrequest", r.Namespace, r.Name)})
			namespaces[r.Namespace] = true
		}
	}
	if len(requests) == 0 {
		return nil
	}
	slices.SortStableFunc(requests, func(a, b *Request) int {
		switch x, y := a.Provisioned(), b.Provisioned(); {
		case x == y:
			return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
		case x:
			return -1
		}
		return 1
	})
	pods := c.PodsIn(func(namespace string) bool { return namespaces[namespace] })
	consumers := consumersAmong(&c.View, pods)
	quotas := state.NewQuotaBook(c.Survey.Quotas, pods)
	inGang := map[*snapshot.Pod]bool{}
	for _, gang := range gangs {
		for _, pod := range slices.Concat(gang.Needed, gang.Further) {
			inGang[pod] = true
		}
	}
	needsBooking := func(pod *snapshot.Pod) bool { return !inGang[pod] && !takesCapacity(&c.View, pod) }
	left := maxUpcoming
	for _, r := range requests {
		var asked []Demand
		if asked, r.Refusal = r.sets(&c.View); r.Refusal != nil {
			continue
		}
		existing := consumers[r.ProvisioningRequest]
		sets := less(asked, slices.DeleteFunc(slices.Clone(existing), needsBooking))
		if r.Refusal = r.admit(sets, less(asked, existing), quotas, left); r.Refusal == nil {
			r.Pods = expand(sets)
			left -= len(r.Pods)
		}
	}
	return requests
}

// Provisioned reports whether the request has been met.
func (r *Request) Provisioned() bool { return Is(r.ProvisioningRequest, extension.RequestProvisioned) }

// consumersAmong returns, by request, the pods that consume it.
func consumersAmong(v *state.View, pods map[string][]*snapshot.Pod) map[*extension.ProvisioningRequest][]*snapshot.Pod {
	consumers := map[*extension.ProvisioningRequest][]*snapshot.Pod{}
	for _, list := range pods {
		for _, pod := range list {
			if r := v.Survey.RequestOf(pod); r != nil {
				consumers[r] = append(consumers[r], pod)
			}
		}
	}
	return consumers
}

// takesCapacity reports whether a consumer has its own: on a node, by a nomination, or as demand by itself.
func takesCapacity(v *state.View, pod *snapshot.Pod) bool {
	return pod.Node != "" || pod.Preempting() || pod.Unschedulable && holdingBack(v, pod) == nil && v.Survey.GangOf(pod) == nil
}

// sets returns the pods that are asked for.
func (r *Request) sets(v *state.View) (sets []Demand, refusal *state.Block) {
	for _, set := range r.Spec.PodSets {
		pod, refusal := podFromTemplate(v, r.Namespace, set.PodTemplateRef.Name, r.Name)
		if refusal != nil {
			return nil, refusal
		}
		sets = append(sets, Demand{Pod: pod, Count: max(0, int(set.Count))})
	}
	return sets, nil
}

// less returns what is left of the sets without these consumers.
func less(sets []Demand, consumers []*snapshot.Pod) []Demand {
	sets = slices.Clone(sets)
	for _, pod := range consumers {
		i := slices.IndexFunc(sets, func(d Demand) bool { return d.Count > 0 && Resembles(pod.Shape, d.Pod.Shape) })
		if i < 0 {
			i = slices.IndexFunc(sets, func(d Demand) bool { return d.Count > 0 })
		}
		if i >= 0 {
			sets[i].Count--
		}
	}
	return sets
}

// admit keeps a request from having nodes added for pods that could never be created. A quota has counted the others already.
func (r *Request) admit(sets, uncreated []Demand, quotas *state.QuotaBook, most int) *state.Block {
	for _, set := range sets {
		if most -= set.Count; most < 0 {
			return state.Blockf(events.CodeSearchLimit, r.Object, "a plan counts at most %d pods that requests ask for", maxUpcoming)
		}
	}
	if r.Provisioned() {
		return nil
	}
	return quotas.AdmitAll(expand(uncreated))
}

// podFromTemplate returns the pod of a PodTemplate, named after the object that asks for it.
func podFromTemplate(v *state.View, namespace, template, asker string) (*snapshot.Pod, *state.Block) {
	object := reason.Object("podtemplate", namespace, template)
	t := v.Survey.PodTemplate(namespace, template)
	if t == nil {
		return nil, state.Blockf(events.CodeCreationRefused, object, "PodTemplate %s does not exist", template)
	}
	pod, err := v.Survey.Admit(&v.Interner, snapshot.Owner{Kind: "PodTemplate", Name: template}, namespace, t.Template)
	if err != nil {
		return nil, state.Blockf(events.CodeCreationRefused, object, "%v", err)
	}
	return standIn(pod, asker), nil
}

// standIn returns a pod that needs what another does, and is nowhere.
func standIn(like *snapshot.Pod, asker string) *snapshot.Pod {
	return &snapshot.Pod{Namespace: like.Namespace, Name: upcomingName(asker), Labels: like.Labels, Shape: like.Shape, Mounts: like.Mounts}
}
