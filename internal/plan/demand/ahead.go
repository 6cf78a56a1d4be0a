package demand

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// maxExpected bounds the Ledger's list. workloads beyond it get their nodes once their pods wait.
	maxExpected = 1000
	// maxUpcoming bounds the demand of all workloads together, at the most pods that a cluster supports.
	maxUpcoming = 150_000
)

// upcomingPods is the pods that workloads are about to create. They are counted
// from the same list of pods as those that wait, so a pod is never both.
type upcomingPods struct{}

// shortfall is what one workload lacks.
type shortfall struct {
	kind, namespace, name string
	// pods are those that it has.
	pods []*snapshot.Pod
	// next are the lacking pods, in the order in which it makes them.
	next    []Demand
	lacking int
	// ordered says that it makes each pod only once the one before is Ready.
	ordered bool
	// refusal says why none of it is demand, if so.
	refusal *state.Block
}

func (s *shortfall) object() string { return reason.Object(s.kind, s.namespace, s.name) }

// key names the workload in the Ledger.
func (s *shortfall) key() string { return strings.TrimPrefix(s.object(), "deployment/") }

// GoesAhead reports whether nodes are added for such a pod before it exists. Another scheduler,
// a gate or a gang may hold it back for as long as they like, so those must first turn it down.
func GoesAhead(pod *snapshot.Pod) bool {
	return !pod.Gated && pod.Node == "" && pod.Delay == 0 && !pod.DaemonOrMirror && pod.Membership == nil &&
		!pod.Shape.Expendable() && !pod.Shape.OtherScheduler
}

// Demand implements [Source].
func (upcomingPods) Demand(c *state.Cluster) []Demand {
	rollouts, controllers, runs := unmetRollouts(&c.View), creatingControllers(&c.View), cronShortfalls(c)
	namespaces := map[string]bool{}
	for _, r := range rollouts {
		namespaces[r.Namespace] = true
	}
	for _, controller := range controllers {
		namespaces[controller.Namespace] = true
	}
	for _, run := range runs {
		namespaces[run.namespace] = true
	}
	var pods map[string][]*snapshot.Pod
	if len(namespaces) > 0 {
		pods = c.PodsIn(func(namespace string) bool { return namespaces[namespace] })
	}
	shortfalls := append(rolloutShortfalls(&c.View, rollouts, pods), controllerShortfalls(&c.View, controllers, pods)...)
	track(c, shortfalls)
	shortfalls = append(shortfalls, runs...)

	quotas := state.NewQuotaBook(c.Survey.Quotas, pods)
	share := fairShare(shortfalls)
	var demand []Demand
	for _, s := range shortfalls {
		counted := s.count(c, quotas, share)
		for _, d := range s.next {
			d.Count = min(d.Count, counted)
			counted -= d.Count
			demand = append(demand, d)
		}
	}
	return demand
}

// count reports a shortfall, and returns how much of it is demand.
func (s *shortfall) count(c *state.Cluster, quotas *state.QuotaBook, share int) int {
	report := events.Ahead{Deployment: s.namespace + "/" + s.name, Lacking: s.lacking, Reasons: []events.Reason{}}
	if s.kind != snapshot.KindDeployment {
		report.Kind = s.kind
	}
	if s.refusal == nil {
		report.Counted, s.refusal = quotas.Admit(s.next[0].Pod, min(s.lacking, share))
	}
	if s.refusal == nil && s.lacking > share {
		s.refusal = state.Blockf(events.CodeSearchLimit, "", "a plan counts at most %d replicas that do not exist yet", maxUpcoming)
		c.ReportCutShort(s.refusal.Reason())
	}
	if s.refusal != nil {
		report.Reasons = append(report.Reasons, s.refusal.Reason())
	}
	c.ReportAhead(report)
	return report.Counted
}

// track records since when each workload has lacked replicas, and refuses those whose demand has expired,
// or could not. One that has an entry keeps it, or its time would start again.
func track(c *state.Cluster, shortfalls []*shortfall) {
	recorded := map[string]api.Expected{}
	for _, e := range c.Ledger.Expected {
		recorded[e.Workload] = e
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
				"more than %d workloads lack replicas; the others get nodes once their pods wait", maxExpected)
			c.ReportCutShort(limit.Reason())
			s.refusal = cmp.Or(s.refusal, limit)
			continue
		}
		if !has {
			record = api.Expected{Workload: s.key(), Since: api.At(c.Now)}
			free--
		}
		expected = append(expected, record)
		if s.refusal == nil {
			s.refusal = cmp.Or(turnedDown(&c.View, s), stalledAt(&c.View, s, record.Since.Time), expired(c, s, record.Since.Time))
		}
	}
	c.Draft.ExpectReplicas(expected)
}

// fairShare returns the most replicas that count of one workload, so that a huge one crowds out no other.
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
func expired(c *state.Cluster, s *shortfall, since time.Time) *state.Block {
	for _, pod := range s.pods {
		since = state.Latest(since, pod.Created)
	}
	if until := since.Add(c.Timing.AheadTimeout); c.Now.Before(until) {
		c.WakeAt(until)
		return nil
	}
	return state.Blockf(events.CodeDemandExpired, s.object(), "the %s has made no pod since %s", s.kind, display.Time(since))
}
