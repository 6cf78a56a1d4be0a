package demand

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// maxExpected bounds the Ledger. Deployments beyond it get their nodes once their pods wait.
	maxExpected = 500
	// maxUpcoming bounds one Deployment's demand at the most pods that a cluster supports.
	maxUpcoming = 150_000
)

// deployments is the replicas that Deployments are about to create. They are counted
// from the same list of pods as those that wait, so a replica is never both.
type deployments struct{}

// Demand implements [Source].
func (deployments) Demand(c *state.Cluster) []Demand {
	rollouts, podsByNamespace := findRollouts(&c.View)
	quotas := newQuotaBook(c.Survey.Quotas, podsByNamespace)
	var demand []Demand
	var expected []api.Expected
	for _, r := range rollouts {
		pod, lacking, refusal := r.nextReplicas(&c.View)
		if lacking <= 0 || len(expected) >= maxExpected {
			continue
		}
		record := expectation(&c.View, r.key())
		expected = append(expected, record)

		report := events.Ahead{Deployment: r.key(), Lacking: lacking, Reasons: []events.Reason{}}
		if refusal == nil {
			refusal = expired(c, r, record.Since.Time)
		}
		if refusal == nil {
			report.Counted, refusal = quotas.admit(pod, min(lacking, maxUpcoming))
		}
		if refusal != nil {
			report.Reasons = append(report.Reasons, refusal.Reason())
		}
		c.ReportAhead(report)
		demand = append(demand, Demand{Pod: pod, Count: report.Counted})
	}
	c.Draft.ExpectReplicas(expected)
	return demand
}

// expectation returns the Ledger's entry for a Deployment that lacks replicas, or a new one.
func expectation(v *state.View, key string) api.Expected {
	if i := slices.IndexFunc(v.Ledger.Expected, func(e api.Expected) bool { return e.Deployment == key }); i >= 0 {
		return v.Ledger.Expected[i]
	}
	return api.Expected{Deployment: key, Since: api.At(v.Now)}
}

// expired ends demand that does not materialize. Only a new pod renews it, so that
// no node is added for it again.
func expired(c *state.Cluster, r *rollout, since time.Time) *state.Block {
	for _, pod := range r.pods {
		since = state.Latest(since, pod.Created)
	}
	if until := since.Add(c.Timing.AheadTimeout); c.Now.Before(until) {
		c.WakeAt(until)
		return nil
	}
	return state.Blockf(events.CodeDemandExpired, r.object(), "the Deployment has made no pod since %s", display.Time(since))
}

// findRollouts returns the Deployments that have not made all of their pods, and all pods of their namespaces.
func findRollouts(v *state.View) ([]*rollout, map[string][]*snapshot.Pod) {
	var all []*rollout
	byNamespace := map[string][]*rollout{}
	for _, d := range v.Survey.Deployments {
		if !d.Met {
			r := &rollout{Deployment: d}
			all = append(all, r)
			byNamespace[d.Namespace] = append(byNamespace[d.Namespace], r)
		}
	}
	if len(all) == 0 {
		return nil, nil
	}
	podsByNamespace := v.PodsIn(func(namespace string) bool { return byNamespace[namespace] != nil })
	for namespace, pods := range podsByNamespace {
		assignPods(byNamespace[namespace], pods)
	}
	return all, podsByNamespace
}

func assignPods(rollouts []*rollout, pods []*snapshot.Pod) {
	byLabels := map[*snapshot.Labels][]*rollout{}
	for _, pod := range pods {
		if pod.Owner.Kind != "ReplicaSet" && pod.Owner.Kind != "" {
			continue
		}
		owners, known := byLabels[pod.Labels]
		if !known {
			owners = slices.DeleteFunc(slices.Clone(rollouts), func(r *rollout) bool { return !r.Selector.Matches(pod.Labels.Set) })
			byLabels[pod.Labels] = owners
		}
		for _, r := range owners {
			r.pods = append(r.pods, pod)
		}
	}
}
