package whatif

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// longAgo is the age of the pods that a rollout makes.
	longAgo = 24 * time.Hour
	// maxMade bounds the pods that all rollouts make, at the most that a cluster supports.
	maxMade = 150_000
	// A step costs time for each node, so rollouts get stepWork / nodes of them, within these bounds.
	stepWork, fewestSteps, mostSteps = 8000, 8, 200
)

// rollout is a workload on its way from the pods that it has to those that it wants.
type rollout struct {
	*workload
	revision
	// had counts its pods at the start, and current those that need no replacing.
	had, current int
	// old are to be replaced, the first soonest.
	old []*snapshot.Pod
	// free are the ordinals of a StatefulSet that have no pod.
	free []int
	// replaces says that it began with pods to replace.
	replaces bool
	// own holds the keys of the current pods that may be without a node.
	own map[string]bool
	// refused says why it cannot make its next pod.
	refused *events.Reason
}

// newRollout takes away the pods that go at once: those beyond the replicas, and old ones that do not serve.
func (w *World) newRollout(of *workload, pods []*snapshot.Pod) *rollout {
	r := &rollout{workload: of, revision: w.revisionOf(of, pods), had: len(pods), own: map[string]bool{}}
	var gone []*snapshot.Pod
	taken := map[int]bool{}
	for i, pod := range r.inOrderOfGoing(pods) {
		ordinal := r.ordinalOf(pod)
		surplus := i < len(pods)-r.replicas
		if r.kind == snapshot.KindStatefulSet {
			surplus = ordinal < r.firstOrdinal || ordinal >= r.firstOrdinal+r.replicas
		}
		replaced := !r.keepsPods && r.outdated(pod) && (r.kind != snapshot.KindStatefulSet || ordinal-r.firstOrdinal >= r.partition)
		r.replaces = r.replaces || replaced && !surplus
		switch {
		case surplus, replaced && pod.Node == "":
			gone = append(gone, pod)
			continue
		case replaced:
			r.old = append(r.old, pod)
		default:
			r.current++
			r.own[pod.Key()] = true
		}
		taken[ordinal] = true
	}
	for i := 0; i < r.replicas && r.kind == snapshot.KindStatefulSet; i++ {
		if !taken[r.firstOrdinal+i] {
			r.free = append(r.free, r.firstOrdinal+i)
		}
	}
	w.remove(gone)
	return r
}

// inOrderOfGoing sorts pods as their controller deletes them: a StatefulSet's by ordinal,
// and others with those first that do not serve, and then those that have most siblings on their node.
func (r *rollout) inOrderOfGoing(pods []*snapshot.Pod) []*snapshot.Pod {
	rank, onNode := map[*snapshot.Pod]int{}, map[string]int{}
	for _, pod := range pods {
		onNode[pod.Node]++
		switch {
		case r.kind == snapshot.KindStatefulSet:
			rank[pod] = r.ordinalOf(pod)
		case pod.Ready():
			rank[pod] = onNode[pod.Node]
		default:
			rank[pod] = len(pods) + 1
		}
	}
	return slices.SortedStableFunc(slices.Values(pods), func(a, b *snapshot.Pod) int { return cmp.Compare(rank[b], rank[a]) })
}

// ordinalOf is negative for a pod that has none.
func (r *rollout) ordinalOf(pod *snapshot.Pod) int {
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, r.name+"-"))
	if err != nil {
		return -1
	}
	return ordinal
}

// hurry has the rollout take more pods down at once, if it would otherwise need more than so many steps.
func (r *rollout) hurry(steps int) (hurried bool) {
	perStep := (len(r.old) + steps - 1) / steps
	if perStep <= r.surge+r.unavailable {
		return false
	}
	r.unavailable = perStep - r.surge
	return true
}

// stuck counts its current pods that get no node.
func (r *rollout) stuck(stuck []events.Stuck) (pods int) {
	for _, s := range stuck {
		if r.own[s.Pod] {
			pods += max(1, s.Replicas)
		}
	}
	return pods
}

// takeDown returns the old pods that can go while enough others serve.
func (r *rollout) takeDown(stuck []events.Stuck) []*snapshot.Pod {
	available := len(r.old) + r.current - r.stuck(stuck)
	going := r.old[:max(0, min(len(r.old), available-(r.replicas-r.unavailable)))]
	r.old = r.old[len(going):]
	if r.kind == snapshot.KindStatefulSet {
		for _, pod := range going {
			r.free = append(r.free, r.ordinalOf(pod))
		}
	}
	return going
}

// bringUp returns the pods that it makes next.
func (r *rollout) bringUp(snap *snapshot.Snapshot, quotas *state.QuotaBook) []*snapshot.Pod {
	wanted := min(r.replicas, r.replicas+r.surge-len(r.old)) - r.current
	r.refused = nil
	if wanted <= 0 {
		return nil
	}
	if r.refusal != nil {
		r.refused = new(reason.For(events.CodeCreationRefused, r.object(), "%v", r.refusal))
		return nil
	}
	admitted, block := quotas.Admit(r.next, wanted)
	if block != nil {
		r.refused = new(block.Reason())
	}
	pods := slices.Repeat([]*snapshot.Pod{r.next}, admitted)
	r.own[r.next.Key()] = true
	for i := 0; i < admitted && len(r.free) > 0; i++ {
		pods[i], r.free = r.member(snap, r.free[0]), r.free[1:]
		r.own[pods[i].Key()] = true
	}
	r.current += admitted
	return pods
}

// member returns a StatefulSet's pod, which must go where its claims' volumes are, if it has any yet.
func (r *rollout) member(snap *snapshot.Snapshot, ordinal int) *snapshot.Pod {
	pod := *r.next
	pod.Name = r.name + "-" + strconv.Itoa(ordinal)
	if len(r.claims) == 0 {
		return &pod
	}
	pod.Mounts = &snapshot.Mounts{}
	if own := r.next.Mounts; own != nil {
		pod.Mounts = &snapshot.Mounts{PVCs: slices.Clone(own.PVCs), Templates: slices.Clone(own.Templates)}
	}
	for _, claim := range r.claims {
		claim.Namespace = r.namespace
		if name := claim.Name + "-" + pod.Name; snap.PVC(r.namespace, name) != nil {
			pod.Mounts.PVCs = append(pod.Mounts.PVCs, name)
		} else {
			pod.Mounts.Templates = append(pod.Mounts.Templates, snapshot.PVCOf(&claim))
		}
	}
	return &pod
}

// rollOut takes all rollouts a step at a time, and adds the nodes that each step needs, until none can go on.
// One that is short of nodes can crawl a pod at a time, so it stops at several times the steps that were meant.
func (w *World) rollOut(rollouts []*rollout, steps int) {
	for range 5 * steps {
		var gone, made []*snapshot.Pod
		for _, r := range rollouts {
			gone = append(gone, r.takeDown(w.Plan.Stuck)...)
		}
		w.remove(gone)
		var pods map[string][]*snapshot.Pod
		if len(w.snap.Quotas) > 0 {
			pods = w.snap.PodsByNamespace()
		}
		quotas := state.NewQuotaBook(w.snap.Quotas, pods)
		for _, r := range rollouts {
			made = append(made, r.bringUp(&w.snap, quotas)...)
		}
		if len(gone)+len(made) == 0 {
			return
		}
		w.create(made)
		w.schedule()
		w.Plan.Stuck = nil
		if slices.ContainsFunc(rollouts, func(r *rollout) bool { return r.waits(w.snap.Unbound) }) {
			w.Grow()
		}
	}
	w.Unsettled = true
}

func (r *rollout) waits(unbound []*snapshot.Pod) bool {
	return slices.ContainsFunc(unbound, func(pod *snapshot.Pod) bool {
		return pod.Namespace == r.namespace && strings.HasPrefix(pod.Name, r.name) && r.own[pod.Key()]
	})
}

// result says how far the rollout has come. Pods that the API server refuses are in no plan, so it lists those too.
func (r *rollout) result(stuck []events.Stuck) (result Rollout, refused []events.Stuck) {
	result = Rollout{Object: r.object(), Before: r.had, Wanted: r.replicas, Replaces: r.replaces, Done: r.current - r.stuck(stuck)}
	if r.refused == nil {
		return result, nil
	}
	lacking := min(r.replicas, r.replicas+r.surge-len(r.old)) - r.current
	return result, []events.Stuck{{Pod: r.next.Key(), Replicas: lacking, Reasons: []events.Reason{*r.refused}}}
}
