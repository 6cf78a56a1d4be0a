package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// batch is waiting pods that are interchangeable. A replica that does not exist
// yet stands in it once for each copy.
type batch struct {
	pods  []*snapshot.Pod
	probe *fit.Probe
}

func (b *batch) shape() *snapshot.Shape { return b.pods[0].Shape }

// follows reports whether the pods must run near others.
func (b *batch) follows() bool {
	return len(b.pods) > 0 && b.shape().Peers != nil && len(b.shape().Peers.Affinity) > 0
}

func nonEmpty(batches []*batch) []*batch {
	return slices.DeleteFunc(batches, func(b *batch) bool { return len(b.pods) == 0 })
}

// demand returns the pods that need a node.
func (p *planner) demand() []*batch {
	var pods []*snapshot.Pod
	for _, pod := range p.Survey.Unbound {
		if p.wantsNode(pod) {
			pods = append(pods, pod)
		}
	}
	return p.batch(append(pods, p.ahead()...))
}

// withRetiring adds the pods of retiring nodes that have no room to those that wait.
func (p *planner) withRetiring(waiting []*batch) []*batch {
	return append(waiting, p.house(p.batch(p.retire()))...)
}

// batch groups pods, and reports those that no node could take.
func (p *planner) batch(pods []*snapshot.Pod) []*batch {
	batches := p.classify(pods)
	for _, b := range batches {
		if why := b.probe.Blocked(); why != nil {
			p.report(&p.out.Plan.Stuck, b.pods, about("", *why))
			b.pods = nil
		}
	}
	return nonEmpty(batches)
}

// classify groups pods, high priority and large ones first.
func (p *planner) classify(pods []*snapshot.Pod) []*batch {
	var batches []*batch
	var b *batch
	byClass := map[fit.Class]*batch{}
	for i, pod := range pods {
		if i == 0 || pod != pods[i-1] {
			class := p.sim.ClassOf(pod)
			if b = byClass[class]; b == nil {
				b = &batch{probe: p.sim.Probe(pod)}
				byClass[class], batches = b, append(batches, b)
			}
		}
		b.pods = append(b.pods, pod)
	}
	slices.SortStableFunc(batches, func(a, b *batch) int {
		return cmp.Or(cmp.Compare(b.shape().Priority, a.shape().Priority), cmp.Compare(sizeOf(&b.shape().Requests), sizeOf(&a.shape().Requests)))
	})
	return batches
}

// wantsNode reports whether an unbound pod is demand, and deals with it if not.
func (p *planner) wantsNode(pod *snapshot.Pod) bool {
	only := func(list *[]events.Stuck, why *events.Reason) bool {
		p.report(list, []*snapshot.Pod{pod}, *why)
		return false
	}
	if pod.Terminating || pod.DaemonOrMirror {
		return false
	}
	if pod.Nominated != "" {
		// The scheduler has made room for it there, and holds that room against others.
		if n := p.node(pod.Nominated); n != nil && !n.leaving && n.Ready && p.sim.Probe(pod).Suits(n.Node) {
			p.sim.Place(pod, n.sim)
			return false
		}
	}
	switch ripe := pod.Created.Add(pod.Delay); {
	case pod.Gated:
		return only(&p.out.Plan.Stuck, because(events.CodeSchedulingGated, "", "the pod has a scheduling gate"))
	case pod.Shape.Unsupported != "":
		return only(&p.out.Plan.Stuck, unsupported(pod))
	case !pod.Unschedulable && pod.Owner.Kind != "ReplicaSet":
		// A replica was demand before it existed, and stays so until the scheduler has seen it.
		return false
	case pod.Shape.Expendable():
		return only(&p.out.Plan.Stuck, because(events.CodeExpendable, "", "the pod's priority, %d, is below %d", pod.Shape.Priority, snapshot.ExpendableBelow))
	case pod.Delay > 0 && p.Now.Before(ripe):
		p.wake(ripe)
		return only(&p.out.Plan.Waiting, because(events.CodeScaleUpDelay, "", "the pod's annotation delays a purchase until %s", stamp(ripe)))
	}
	return true
}

func unsupported(pod *snapshot.Pod) *events.Reason {
	return because(events.CodeUnsupported, podObject(pod), "Sluice does not model %s", pod.Shape.Unsupported)
}

// report lists pods with their reasons. Replicas that do not exist yet share one entry.
func (p *planner) report(list *[]events.Stuck, pods []*snapshot.Pod, reasons ...events.Reason) {
	for i, pod := range pods {
		if i > 0 && pod == pods[i-1] {
			(*list)[len(*list)-1].Replicas++
			continue
		}
		entry := events.Stuck{Pod: pod.Key(), Reasons: reasons}
		if isAhead(pod) {
			entry.Replicas = 1
		}
		*list = append(*list, entry)
	}
}

func isAhead(pod *snapshot.Pod) bool { return strings.HasSuffix(pod.Name, "*") }

// fill places as many of a batch as fit on n.
func (p *planner) fill(b *batch, n *fit.Node) {
	for len(b.pods) > 0 && b.probe.Fits(n) {
		p.sim.Place(b.pods[0], n)
		b.pods = b.pods[1:]
	}
}

// house places waiting pods on the nodes in service, and returns the rest.
func (p *planner) house(batches []*batch) []*batch {
	nodes := p.refuges
	var ending []*fit.Node
	for i := 0; i < len(nodes) && len(batches) > 0; i++ {
		if slices.ContainsFunc(nodes[i].PodSummary().Ending, p.endsSoon) {
			ending = append(ending, nodes[i])
		}
	}
	for _, b := range batches {
		before := len(b.pods)
		for again := true; again && len(b.pods) > 0; {
			// A pod placed in one zone can make room, by the rules of spread, in another.
			left := len(b.pods)
			for i := 0; i < len(nodes) && len(b.pods) > 0; i++ {
				p.fill(b, nodes[i])
			}
			again = len(b.pods) < left && !b.probe.Plain()
		}
		// A pod that the scheduler has tried would have been nominated if preempting helped.
		for _, n := range nodes {
			if len(b.pods) == 0 || b.pods[len(b.pods)-1].Unschedulable {
				break
			}
			for last := len(b.pods) - 1; last >= 0 && !b.pods[last].Unschedulable && b.probe.FitsByPreempting(n, snapshot.ExpendableBelow); last-- {
				p.sim.Place(b.pods[last], n)
				b.pods = b.pods[:last]
			}
		}
		p.awaitEnding(b, ending)
		p.housed = p.housed || len(b.pods) < before
	}
	return nonEmpty(batches)
}

// A terminating pod's room is waited for if its grace period ends within
// endingSoon, which is sooner than a node would come, and for endingLate after that.
const endingSoon, endingLate = 2 * time.Minute, 30 * time.Second

func (p *planner) endsSoon(pod *snapshot.Pod) bool {
	left := time.Unix(pod.EndsAt, 0).Sub(p.Now)
	return pod.Terminating && left <= endingSoon && left > -endingLate
}

// awaitEnding gives a batch the room of pods that are about to end. Without it,
// each step of a tight rollout would buy a node.
func (p *planner) awaitEnding(b *batch, nodes []*fit.Node) {
	for _, n := range nodes {
		waiting := b.pods
		for len(b.pods) > 0 && b.probe.FitsWithout(n, p.endsSoon) {
			p.sim.Place(b.pods[0], n)
			b.pods = b.pods[1:]
		}
		if waiting = waiting[:len(waiting)-len(b.pods)]; len(waiting) == 0 {
			continue
		}
		p.report(&p.out.Plan.Waiting, waiting, *because(events.CodeRoomFreeing, nodeObject(n.Name), "pods on node %s are about to end, and leave room", n.Name))
		for _, pod := range n.PodSummary().Ending {
			p.wake(time.Unix(pod.EndsAt, 0).Add(endingLate))
		}
	}
}

// compareBool puts false first.
func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
