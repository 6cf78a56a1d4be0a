package demand

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// maxExpected bounds the Ledger's list. Deployments beyond it get their nodes once their pods wait.
	maxExpected = 1000
	// maxUpcoming bounds the demand of all Deployments together, at the most pods that a cluster supports.
	maxUpcoming = 150_000
)

// deployments is the replicas that Deployments are about to create. They are counted
// from the same list of pods as those that wait, so a replica is never both.
type deployments struct{}

// shortfall is what one Deployment lacks.
type shortfall struct {
	*rollout
	pod     *snapshot.Pod
	lacking int
	// refusal says why none of it is demand, if so.
	refusal *state.Block
}

// Demand implements [Source].
func (deployments) Demand(c *state.Cluster) []Demand {
	rollouts, podsByNamespace := findRollouts(&c.View)
	var shortfalls []*shortfall
	for _, r := range rollouts {
		pod, lacking, refusal := r.nextReplicas(&c.View)
		if lacking > 0 {
			shortfalls = append(shortfalls, &shortfall{rollout: r, pod: pod, lacking: lacking, refusal: refusal})
		}
	}
	track(c, shortfalls)

	quotas := state.NewQuotaBook(c.Survey.Quotas, podsByNamespace)
	share := fairShare(shortfalls)
	var demand []Demand
	for _, s := range shortfalls {
		report := events.Ahead{Deployment: s.key(), Lacking: s.lacking, Reasons: []events.Reason{}}
		if s.refusal == nil {
			report.Counted, s.refusal = quotas.Admit(s.pod, min(s.lacking, share))
		}
		if s.refusal == nil && s.lacking > share {
			s.refusal = state.Blockf(events.CodeSearchLimit, "",
				"a plan counts at most %d replicas that do not exist yet", maxUpcoming)
			c.ReportCutShort(s.refusal.Reason())
		}
		if s.refusal != nil {
			report.Reasons = append(report.Reasons, s.refusal.Reason())
		}
		c.ReportAhead(report)
		demand = append(demand, Demand{Pod: s.pod, Count: report.Counted})
	}
	return demand
}

// track records since when each Deployment has lacked replicas, and refuses those whose demand has expired,
// or could not. One that has an entry keeps it, or its time would start again.
func track(c *state.Cluster, shortfalls []*shortfall) {
	recorded := map[string]api.Expected{}
	for _, e := range c.Ledger.Expected {
		recorded[e.Deployment] = e
	}
	free := maxExpected
	for _, s := range shortfalls {
		if _, has := recorded[s.key()]; has {
			free--
		}
	}
	var expected []api.Expected
	for _, s := range shortfalls {
		record, has := recorded[s.key()]
		if !has && free <= 0 && !c.Timeless {
			limit := state.Blockf(events.CodeSearchLimit, "",
				"more than %d Deployments lack replicas; the others get nodes once their pods wait", maxExpected)
			c.ReportCutShort(limit.Reason())
			s.refusal = cmp.Or(s.refusal, limit)
			continue
		}
		if !has {
			record = api.Expected{Deployment: s.key(), Since: api.At(c.Now)}
			free--
		}
		expected = append(expected, record)
		if s.refusal == nil {
			s.refusal = expired(c, s.rollout, record.Since.Time)
		}
	}
	c.Draft.ExpectReplicas(expected)
}

// fairShare returns the most replicas that count of one Deployment, so that a huge one crowds out no other.
func fairShare(shortfalls []*shortfall) int {
	var wanted []int
	for _, s := range shortfalls {
		if s.refusal == nil {
			wanted = append(wanted, s.lacking)
		}
	}
	slices.Sort(wanted)
	left := maxUpcoming
	for i, replicas := range wanted {
		if share := left / (len(wanted) - i); replicas > share {
			return share
		}
		left -= replicas
	}
	return maxUpcoming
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
