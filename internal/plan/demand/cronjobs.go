package demand

import (
	"fmt"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// assumedStart is how long a pool's nodes are taken to need, until that has been measured.
	assumedStart = 5 * time.Minute
	// startMargin is added to a start time and a quarter, for the tick, the request and a node's own agents.
	startMargin = time.Minute
)

// cronShortfalls returns the runs that are so near that their nodes must be added now.
func cronShortfalls(c *state.Cluster) (shortfalls []*shortfall) {
	for _, cron := range c.Survey.CronJobs {
		if cron.Job == nil || c.Timing.AheadTimeout <= 0 {
			continue
		}
		s := &shortfall{kind: snapshot.KindCronJob, namespace: cron.Namespace, name: cron.Name, lacking: cron.Job.Wanted}
		start, err := nextRun(&c.View, cron)
		if err != nil {
			c.Warn(reason.For(events.CodeInvalidValue, s.object(), "no node is added ahead of its runs: %v", err))
			continue
		}
		owner := snapshot.OwnerKey{Namespace: cron.Namespace, Owner: snapshot.Owner{Kind: snapshot.KindJob, Name: cron.Name}}
		next, err := nextPodOf(&c.View, owner, cron.Job, nil)
		if !GoesAhead(next) {
			c.Warn(reason.For(events.CodeInvalidValue, s.object(), "no node is added ahead of its runs: its pods have another scheduler, "+
				"a PodGroup, a ProvisioningRequest, a scheduling gate, a nodeName, a scale-up delay or an expendable priority"))
			continue
		}
		if c.Await(start.Add(-leadFor(c, next))) {
			continue
		}
		c.WakeAt(start.Add(c.Timing.AheadTimeout))
		c.NoteScheduledRun(next)
		s.next = []Demand{{Pod: next, Count: s.lacking}}
		if err != nil {
			s.refusal = state.Blockf(events.CodeCreationRefused, s.object(), "%v", err)
		}
		shortfalls = append(shortfalls, s)
	}
	return shortfalls
}

// nextRun returns when the next run is due that has no Job yet. One that is overdue is waited for as long as a workload's pods are.
func nextRun(v *state.View, cron *snapshot.CronJob) (time.Time, error) {
	after := state.Latest(cron.LastRun, v.Now.Add(-v.Timing.AheadTimeout))
	for {
		start, err := pool.NextOpening(cron.Schedule, cron.TimeZone, after)
		// The controller names a Job after the minute of its run, and updates the CronJob's status only then.
		if err != nil || v.Survey.Controller(snapshot.KindJob, cron.Namespace, fmt.Sprint(cron.Name, "-", start.Unix()/60)) == nil {
			return start, err
		}
		after = start
	}
}

// leadFor is how long before its start such a pod needs its node asked for, in the slowest pool that could get it.
func leadFor(c *state.Cluster, pod *snapshot.Pod) time.Duration {
	probe := c.Fit.Probe(pod)
	var slowest time.Duration
	for _, p := range c.Pools {
		if p.Template == nil || !p.GrowsFor(pod.Shape) || !probe.Suits(p.Template) {
			continue
		}
		start := time.Duration(p.Record.StartSeconds) * time.Second
		if start == 0 {
			start = assumedStart
		}
		slowest = max(slowest, start)
	}
	return slowest + slowest/4 + startMargin
}
