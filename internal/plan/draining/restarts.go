package draining

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// A restart takes the place of its workload's one eviction permit, so no replica can evict the pod as
// well. It sets an annotation to the drain's ID, so to repeat it does nothing.

// Restart moves a Deployment's lone replica off a draining node.
type Restart struct {
	Pod        *snapshot.Pod
	Deployment api.WorkloadRef
	// Seen is the Deployment as the plan has judged it.
	Seen    *snapshot.Surging
	DrainID string
	// DryRun says that it is only to be tried, with the dry run of the drain's evictions.
	DryRun bool
}

// failRestarts records the restarts that the API server has refused, and those that someone has taken back.
func failRestarts(c *state.Cluster) {
	fail := func(w api.WorkloadRef, format string, args ...any) {
		c.Fail(api.RestartHolds, reason.Object(w.Kind, w.Namespace, w.Name), *reason.New(events.CodeCannotRestart, format, args...))
	}
	for g := range c.Records() {
		for _, r := range g.Removals {
			for _, refused := range c.Answers[r.DrainID].RefusedRestarts {
				fail(refused.Deployment, "the API server refuses the restart (%.300s)", refused.Message)
			}
		}
	}
	for _, permit := range c.Ledger.Evictions {
		if permit.Restart == nil || !permit.WithdrawnAt.IsZero() {
			continue
		}
		// A restart and its reversal are two generations.
		w := c.PermitHolder(permit)
		now := w.Surging()
		if now != nil && len(w.Permitted) > 0 && now.RestartedFor != permit.Restart.DrainID &&
			now.Generation >= permit.Restart.Generation+2 {
			fail(permit.Workload, "someone has reverted the restart")
		}
	}
}

// holdLoneReplicas holds the pods of a node that are not to be evicted, and returns the restarts that could begin now.
func holdLoneReplicas(c *state.Cluster, r *api.NodeRemoval, n *state.Node) (possible []Restart) {
	mayTakeDown := r.Condemned || !disruption.CauseFor(r.Reason.Code).SavesMoney
	for _, pod := range n.Pods {
		status, _ := c.RestartOf(pod, n)
		if status == state.RestartUnneeded || status == state.RestartImpossible && mayTakeDown {
			continue
		}
		// A dry run does not wait for the pod's turn.
		if status == state.RestartPossible && (!r.Checked || !c.HeldPods()[pod.UID]) {
			w := c.WorkloadOf(pod)
			possible = append(possible, Restart{
				Pod: pod, Deployment: w.WorkloadRef, Seen: w.Surging(), DrainID: r.DrainID, DryRun: !r.Checked,
			})
		}
		c.HoldPod(pod)
	}
	return possible
}

// continueRestart returns a restart's permit as it is now, and false if it has ended. One that no drain
// needs any more lasts a little longer: the restart may be on its way, or its quota not given back yet.
func continueRestart(c *state.Cluster, w *state.Workload, possible []Restart) (permit api.EvictionPermit, open bool) {
	old := w.Permit
	since := old.Since
	if len(w.Permitted) < len(old.Pods) {
		since = api.At(c.Now)
	}
	withdrawnAt := old.WithdrawnAt
	if withdrawnAt.IsZero() && !restartGoesOn(c, w, since.Time, possible) {
		withdrawnAt = api.At(c.Now)
	}
	open = withdrawnAt.IsZero() || c.Await(withdrawnAt.Add(lateEviction))
	return api.EvictionPermit{
		Workload: old.Workload, Pods: uidsOf(w.Permitted), Granted: old.Granted, Replicas: old.Replicas,
		Since: since, WithdrawnAt: withdrawnAt, Restart: old.Restart,
	}, open
}

func restartGoesOn(c *state.Cluster, w *state.Workload, since time.Time, possible []Restart) bool {
	if len(w.Permitted) == 0 {
		// A pod counts against a quota until it has ended.
		return w.Terminating > 0 && c.HasQuota(w.Namespace) && c.Await(since.Add(c.Timing.DrainTimeout))
	}
	pod := w.Permitted[0]
	n := c.Node(pod.Node)
	if n == nil || !n.Leaving() || n.Removal().DrainID != w.Permit.Restart.DrainID {
		return false
	}
	status, _ := c.RestartOf(pod, n)
	return status == state.RestartUnderWay || status == state.RestartDelayed && w.Surging().Unobserved ||
		slices.ContainsFunc(possible, func(r Restart) bool { return r.Pod == pod })
}

// permitRestarts adds the permits for the restarts whose turn has come, and returns those to make or to try now.
func permitRestarts(c *state.Cluster, permits []api.EvictionPermit, possible []Restart) ([]api.EvictionPermit, []Restart) {
	var due []Restart
	for _, r := range possible {
		// A quota may have space for one surge pod only.
		sharesQuota := func(other api.EvictionPermit) bool {
			running := other.Restart != nil && other.WithdrawnAt.IsZero()
			return running && other.Workload.Namespace == r.Pod.Namespace && c.HasQuota(r.Pod.Namespace)
		}
		own := slices.IndexFunc(permits, func(permit api.EvictionPermit) bool { return permit.Workload == r.Deployment })
		switch {
		case r.DryRun:
			due = append(due, r)
		case own >= 0:
			if permits[own].Restart != nil && permits[own].WithdrawnAt.IsZero() {
				due = append(due, r)
			}
		case len(permits) < maxPermits && !slices.ContainsFunc(permits, sharesQuota):
			permits = append(permits, api.EvictionPermit{
				Workload: r.Deployment, Pods: uidsOf([]*snapshot.Pod{r.Pod}), Granted: 1, Replicas: 1, Since: api.At(c.Now),
				Restart: &api.RestartPermit{DrainID: r.DrainID, Generation: r.Seen.Generation},
			})
			due = append(due, r)
		}
	}
	return permits, due
}
