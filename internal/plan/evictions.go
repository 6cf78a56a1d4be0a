package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// A drain takes no workload lower than its own rollout would. A Ready pod is evicted
// only under a permit in the Ledger. A workload has one permit at a time, and gets it
// only while it has all its pods. The first names one pod, which shows whether
// successors come at all. Each that follows names as many as a rollout takes down.

const (
	// maxPermits and maxPermittedPods bound the Ledger. Further pods wait their turn.
	maxPermits, maxPermittedPods = 500, 2000
	// lateEviction is how long an eviction may still arrive after its permit was withdrawn.
	lateEviction = 30 * time.Second
	// permitMemory is how long a permit whose successors never came is kept, for its warning.
	permitMemory = time.Hour
)

// permitEvictions decides which pods of the draining nodes may go now, and holds the others.
func (p *planner) permitEvictions() {
	due, order := p.dueEvictions()
	p.out.Ledger.Evictions = nil
	busy, proven := map[*replicas]bool{}, map[*replicas]bool{}
	room := maxPermittedPods
	for _, old := range p.Ledger.Evictions {
		r := p.workloads().byRef[old.Workload]
		if len(r.permitted) == 0 && r.missing() == 0 {
			proven[r] = true
			continue
		}
		if permit, open := p.continuePermit(r, due[r]); open {
			p.out.Ledger.Evictions = append(p.out.Ledger.Evictions, permit)
			busy[r], room = true, room-len(permit.Pods)
		}
	}
	for _, r := range order {
		if busy[r] || r.missing() > 0 || room <= 0 || len(p.out.Ledger.Evictions) >= maxPermits {
			continue
		}
		size := 1
		if proven[r] && r.controller != nil {
			size = max(1, r.controller.MaxUnavailable)
		}
		pods := due[r][:min(size, len(due[r]), room)]
		p.grantPermit(r, pods)
		room -= len(pods)
	}
	slices.SortFunc(p.out.Ledger.Evictions, func(a, b api.EvictionPermit) int {
		x, y := a.Workload, b.Workload
		return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Kind, y.Kind))
	})
}

// dueEvictions holds each pod that needs a permit, and returns those that wait for
// nothing else, by workload. The oldest drain comes first, so that it ends first.
func (p *planner) dueEvictions() (due map[*replicas][]*snapshot.Pod, order []*replicas) {
	due = map[*replicas][]*snapshot.Pod{}
	for _, g := range p.out.Ledger.Groups {
		for _, v := range g.Removals {
			n := p.nodeOf(&v)
			if n == nil || v.Phase != api.PhaseEvicting {
				continue
			}
			p.evictTolerantPodsFirst(n)
			for _, pod := range n.Pods {
				r := p.served(pod, n)
				if r == nil || p.out.Held[pod.UID] {
					continue
				}
				if due[r] == nil {
					order = append(order, r)
				}
				due[r] = append(due[r], pod)
				p.out.Held[pod.UID] = true
			}
		}
	}
	return due, order
}

func (p *planner) grantPermit(r *replicas, pods []*snapshot.Pod) {
	permit := api.EvictionPermit{Workload: r.WorkloadRef, Pods: uidsOf(pods), Granted: len(pods), Replicas: r.wanted(), Since: api.At(p.Now)}
	p.out.Ledger.Evictions = append(p.out.Ledger.Evictions, permit)
	p.release(pods)
}

// continuePermit returns a workload's permit as it is now, and false if it has ended.
func (p *planner) continuePermit(r *replicas, due []*snapshot.Pod) (api.EvictionPermit, bool) {
	permit := *r.permit
	if len(r.permitted) < len(permit.Pods) {
		permit.Since = api.At(p.Now)
	}
	permit.Pods = uidsOf(r.permitted)
	if len(r.permitted) == 0 {
		return permit, p.awaitSuccessors(r, permit.Since.Time)
	}

	wanted := slices.DeleteFunc(slices.Clone(due), func(pod *snapshot.Pod) bool { return !slices.Contains(r.permitted, pod) })
	if len(wanted) == 0 {
		if permit.WithdrawnAt.IsZero() {
			permit.WithdrawnAt = api.At(p.Now)
		}
		end := permit.WithdrawnAt.Add(lateEviction)
		p.wake(end)
		return permit, p.Now.Before(end)
	}
	permit.WithdrawnAt = api.At(time.Time{})
	// A pod that has failed by itself since then takes the place of one in the permit.
	if r.missing()+len(wanted) <= permit.Granted {
		p.release(wanted)
	}
	return permit, true
}

// awaitSuccessors warns of a workload that evictions have left short, and reports whether it is still to be watched.
func (p *planner) awaitSuccessors(r *replicas, since time.Time) bool {
	if r.controller == nil && r.existing == 0 {
		return false // the workload is gone
	}
	overdue, forgotten := since.Add(p.Timing.DrainTimeout), since.Add(permitMemory)
	if r.failure() != "" || !p.Now.Before(overdue) {
		p.warnOfSuccessors(r)
	}
	p.wake(r.nextAvailable)
	p.wake(overdue)
	p.wake(forgotten)
	return p.Now.Before(forgotten)
}

func (p *planner) release(pods []*snapshot.Pod) {
	for _, pod := range pods {
		delete(p.out.Held, pod.UID)
	}
}

func uidsOf(pods []*snapshot.Pod) (uids []types.UID) {
	for _, pod := range pods {
		uids = append(uids, pod.UID)
	}
	slices.Sort(uids)
	return uids
}

// lastTurn is when a workload of these pods last got a permit or used one. A drain
// that waits for its turn behind others is not stalled while they move on.
func (p *planner) lastTurn(pods []*snapshot.Pod) (at time.Time) {
	for i := 0; i < len(pods) && len(p.Ledger.Evictions) > 0; i++ {
		if r := p.replicasOf(pods[i]); r != nil && r.permit != nil {
			at = latest(at, r.permit.Since.Time)
		}
	}
	return at
}
