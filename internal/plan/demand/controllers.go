package demand

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// creatingControllers returns the StatefulSets and Jobs whose status says that they lack pods.
func creatingControllers(v *state.View) (creating []*snapshot.Controller) {
	for _, list := range [][]*snapshot.Controller{v.Survey.StatefulSets, v.Survey.Jobs} {
		for _, controller := range list {
			if controller.Creating != nil && controller.Creating.Wanted > 0 {
				creating = append(creating, controller)
			}
		}
	}
	return creating
}

// controllerShortfalls returns what they lack, going by their pods too.
func controllerShortfalls(v *state.View, controllers []*snapshot.Controller, podsByNamespace map[string][]*snapshot.Pod) []*shortfall {
	owned := map[snapshot.OwnerKey][]*snapshot.Pod{}
	for _, controller := range controllers {
		owned[ownerKeyOf(controller)] = nil
	}
	for _, pods := range podsByNamespace {
		for _, pod := range pods {
			if others, wanted := owned[pod.OwnerKey()]; wanted {
				owned[pod.OwnerKey()] = append(others, pod)
			}
		}
	}
	var shortfalls []*shortfall
	for _, controller := range controllers {
		if s := shortfallOf(v, controller, owned[ownerKeyOf(controller)]); s != nil {
			shortfalls = append(shortfalls, s)
		}
	}
	return shortfalls
}

func ownerKeyOf(c *snapshot.Controller) snapshot.OwnerKey {
	return snapshot.OwnerKey{Namespace: c.Namespace, Owner: snapshot.Owner{Kind: c.Kind, Name: c.Name}}
}

// shortfallOf returns nil if the controller lacks no pod that could be demand.
func shortfallOf(v *state.View, controller *snapshot.Controller, pods []*snapshot.Pod) *shortfall {
	creating := controller.Creating
	existing := 0
	var newest *snapshot.Pod
	for _, pod := range pods {
		if !pod.Terminating || creating.AwaitsTermination {
			existing++
		}
		newest = newer(newest, pod)
	}
	s := &shortfall{kind: controller.Kind, namespace: controller.Namespace, name: controller.Name, pods: pods, ordered: creating.Ordered}
	s.lacking = creating.Wanted - max(existing, creating.Reported)
	if s.lacking <= 0 {
		return nil
	}
	next, err := nextPodOf(v, ownerKeyOf(controller), creating, newest)
	if !GoesAhead(next) {
		return nil
	}
	s.next = []Demand{{Pod: next, Count: s.lacking}}
	if len(creating.Claims) > 0 {
		s.next = withClaims(v, s, creating, next)
	}
	if err != nil {
		s.refusal = state.Blockf(events.CodeCreationRefused, s.object(), "%v", err)
	}
	return s
}

// nextPodOf prefers what admission has made of a live pod, which may be nil, to the template.
func nextPodOf(v *state.View, owner snapshot.OwnerKey, creating *snapshot.Creating, live *snapshot.Pod) (*snapshot.Pod, error) {
	next, err := v.Survey.Admit(&v.Interner, owner.Owner, owner.Namespace, creating.Template)
	next.Name = upcomingName(owner.Name)
	switch {
	case live == nil:
		return next, err
	case Resembles(live.Shape, next.Shape):
		next.Shape, next.Labels, err = live.Shape, live.Labels, nil
	default:
		next.Shape = v.Interner.WithSidecars(next.Shape, live.Shape)
	}
	next.Gated = next.Gated || live.Gated
	return next, err
}

// stalledAt names a pod that has long kept an ordered StatefulSet from making its next, since it has lacked some. One
// that is Ready by now counts too: the next would be as slow, and after each the nodes would be added and removed again.
func stalledAt(v *state.View, s *shortfall, lackingSince time.Time) *state.Block {
	if !s.ordered {
		return nil
	}
	for _, pod := range s.pods {
		bound, ready := state.Latest(pod.Created, time.Unix(pod.VerdictAt, 0)), time.Unix(pod.ReadySince, 0)
		switch {
		case pod.Node == "" || pod.Terminating:
		case !pod.Ready() && v.Now.Sub(bound) >= v.Timing.AheadTimeout:
			return state.Blockf(events.CodeDemandExpired, reason.Pod(pod), "the StatefulSet makes no pod until %s is Ready", pod.Name)
		case ready.After(lackingSince) && ready.Sub(bound) >= v.Timing.AheadTimeout:
			return state.Blockf(events.CodeDemandExpired, reason.Pod(pod),
				"%s was slow to become Ready, so each further pod gets its node once it exists", pod.Name)
		}
	}
	return nil
}

// withClaims gives a StatefulSet's next pods their PVCs. One whose PVCs have outlived an earlier pod must go where the volumes are.
func withClaims(v *state.View, s *shortfall, creating *snapshot.Creating, next *snapshot.Pod) []Demand {
	mounting := func(suffix string) *snapshot.Pod {
		pod := *next
		mounts := snapshot.Mounts{}
		if next.Mounts != nil {
			mounts = snapshot.Mounts{PVCs: slices.Clone(next.Mounts.PVCs), Templates: slices.Clone(next.Mounts.Templates)}
		}
		for _, claim := range creating.Claims {
			if suffix != "" && v.Survey.PVC(s.namespace, claim.Name+suffix) != nil {
				mounts.PVCs = append(mounts.PVCs, claim.Name+suffix)
			} else {
				mounts.Templates = append(mounts.Templates, claim)
			}
		}
		pod.Mounts = &mounts
		return &pod
	}
	var demand []Demand
	for _, ordinal := range ordinalsWithClaims(v, s, creating) {
		if len(demand) < s.lacking {
			demand = append(demand, Demand{Pod: mounting("-" + s.name + "-" + strconv.Itoa(ordinal)), Count: 1})
		}
	}
	return append(demand, Demand{Pod: mounting(""), Count: s.lacking - len(demand)})
}

// ordinalsWithClaims returns, in order, those that are wanted and have a PVC but no pod.
func ordinalsWithClaims(v *state.View, s *shortfall, creating *snapshot.Creating) (ordinals []int) {
	present := map[string]bool{}
	for _, pod := range s.pods {
		present[pod.Name] = true
	}
	for _, pvc := range v.Survey.PVCs {
		if pvc.Namespace != s.namespace || pvc.Deleting {
			continue
		}
		for _, claim := range creating.Claims {
			digits, ours := strings.CutPrefix(pvc.Name, claim.Name+"-"+s.name+"-")
			ordinal, err := strconv.Atoi(digits)
			wanted := ordinal >= creating.FirstOrdinal && ordinal < creating.FirstOrdinal+creating.Wanted
			if ours && err == nil && wanted && !present[s.name+"-"+digits] {
				ordinals = append(ordinals, ordinal)
			}
		}
	}
	slices.Sort(ordinals)
	return slices.Compact(ordinals)
}
