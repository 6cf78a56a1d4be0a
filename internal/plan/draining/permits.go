package draining

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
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

// PermitEvictions decides which pods of the draining nodes may go now, and holds the others.
// It returns the restarts that move some of those instead.
func PermitEvictions(c *state.Cluster) []Restart {
	due, order, restarts := holdServingPods(c)
	var permits []api.EvictionPermit
	hasPermit := map[*state.Workload]bool{}
	// recovered holds the workloads that have got a successor for each pod of their last permit.
	recovered := map[*state.Workload]bool{}
	podsLeft := maxPermittedPods

	for _, old := range c.Ledger.Evictions {
		w := c.PermitHolder(old)
		if old.Restart != nil {
			permit, open := continueRestart(c, w, restarts)
			if open {
				permits = append(permits, permit)
				hasPermit[w] = true
			}
			continue
		}
		if len(w.Permitted) == 0 && w.Missing() == 0 {
			recovered[w] = true
			continue
		}
		permit, open := continuePermit(c, w, due[w])
		if open {
			permits = append(permits, permit)
			hasPermit[w] = true
			podsLeft -= len(permit.Pods)
		}
	}
	for _, w := range order {
		if hasPermit[w] || w.Missing() > 0 || podsLeft <= 0 || len(permits) >= maxPermits {
			continue
		}
		size := 1
		if recovered[w] && w.Controller != nil {
			size = max(1, w.Controller.MaxUnavailable)
		}
		pods := due[w][:min(size, len(due[w]), podsLeft)]
		permits = append(permits, api.EvictionPermit{
			Workload: w.WorkloadRef, Pods: uidsOf(pods), Granted: len(pods), Replicas: w.Wanted(), Since: api.At(c.Now),
		})
		release(c, pods)
		podsLeft -= len(pods)
	}
	permits, restarts = permitRestarts(c, permits, restarts)
	c.Draft.PermitEvictions(permits)
	return restarts
}

// holdServingPods holds each pod that needs a permit, and returns those that wait for
// nothing else, by workload. The oldest drain comes first, so that it ends first.
func holdServingPods(c *state.Cluster) (due map[*state.Workload][]*snapshot.Pod, order []*state.Workload, restarts []Restart) {
	due = map[*state.Workload][]*snapshot.Pod{}
	for g := range c.Records() {
		for _, r := range g.Removals {
			n := c.NodeOf(&r)
			if n == nil || r.Phase != api.PhaseEvicting {
				continue
			}
			evictTolerantPodsFirst(c, n)
			restarts = append(restarts, holdLoneReplicas(c, &r, n)...)
			for _, pod := range n.Pods {
				w := c.ServedBy(pod, n)
				if w == nil || c.HeldPods()[pod.UID] {
					continue
				}
				if due[w] == nil {
					order = append(order, w)
				}
				due[w] = append(due[w], pod)
				c.HoldPod(pod)
			}
		}
	}
	return due, order, restarts
}

// continuePermit returns a workload's permit as it is now, and false if it has ended.
func continuePermit(c *state.Cluster, w *state.Workload, due []*snapshot.Pod) (permit api.EvictionPermit, open bool) {
	old := w.Permit
	since := old.Since
	if len(w.Permitted) < len(old.Pods) {
		since = api.At(c.Now)
	}
	withdrawnAt := old.WithdrawnAt
	wanted := slices.DeleteFunc(slices.Clone(due), func(pod *snapshot.Pod) bool { return !slices.Contains(w.Permitted, pod) })
	switch {
	case len(w.Permitted) == 0:
		open = awaitSuccessors(c, w, since.Time)
	case len(wanted) == 0:
		if withdrawnAt.IsZero() {
			withdrawnAt = api.At(c.Now)
		}
		open = c.Await(withdrawnAt.Add(lateEviction))
	default:
		open = true
		withdrawnAt = metav1.MicroTime{}
		// A pod that has failed by itself since then takes the place of one in the permit.
		if w.Missing()+len(wanted) <= old.Granted {
			release(c, wanted)
		}
	}
	return api.EvictionPermit{
		Workload: old.Workload, Pods: uidsOf(w.Permitted), Granted: old.Granted, Replicas: old.Replicas,
		Since: since, WithdrawnAt: withdrawnAt,
	}, open
}

// awaitSuccessors warns of a workload that evictions have left short, and reports whether it is still to be watched.
func awaitSuccessors(c *state.Cluster, w *state.Workload, since time.Time) bool {
	if w.Controller == nil && w.Existing == 0 {
		return false // the workload is gone
	}
	overdue := !c.Await(since.Add(c.Timing.DrainTimeout))
	if overdue || w.Failing() {
		c.Warn(w.SuccessorMissing().Reason())
	}
	c.WakeAt(w.NextAvailable)
	return c.Await(since.Add(permitMemory))
}

func release(c *state.Cluster, pods []*snapshot.Pod) {
	for _, pod := range pods {
		c.ReleasePod(pod)
	}
}

func uidsOf(pods []*snapshot.Pod) (uids []types.UID) {
	for _, pod := range pods {
		uids = append(uids, pod.UID)
	}
	slices.Sort(uids)
	return uids
}
