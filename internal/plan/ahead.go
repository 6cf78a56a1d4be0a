package plan

import (
	"cmp"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// maxExpected bounds the Ledger. Deployments beyond it are bought for once their pods wait.
	maxExpected = 500
	// maxAhead bounds one Deployment's demand at the most pods that a cluster supports.
	maxAhead = 150_000
)

// rollout is a Deployment that has not made all of its pods, with those that it has.
type rollout struct {
	*snapshot.Deployment
	pods []*snapshot.Pod
}

// ahead returns the replicas that Deployments are about to create, as one pod
// repeated for each. They are counted from the same list of pods as those that wait,
// so a replica is never both.
func (p *planner) ahead() []*snapshot.Pod {
	rollouts, byNamespace := p.rollouts()
	quotas := newQuotaBook(p.Survey.Quotas, byNamespace)
	var replicas []*snapshot.Pod
	var expected []api.Expected
	for _, r := range rollouts {
		pod, lacking, refusal := p.nextReplicas(r)
		if lacking <= 0 || len(expected) >= maxExpected {
			continue
		}
		key := r.Namespace + "/" + r.Name
		since := api.At(p.Now)
		if i := slices.IndexFunc(p.Ledger.Expected, func(e api.Expected) bool { return e.Deployment == key }); i >= 0 {
			since = p.Ledger.Expected[i].Since
		}
		expected = append(expected, api.Expected{Deployment: key, Since: since})

		report := events.Ahead{Deployment: key, Lacking: lacking, Reasons: []events.Reason{}}
		if refusal == nil {
			refusal = p.expiry(r, since.Time)
		}
		if refusal == nil {
			report.Counted, refusal = quotas.admit(pod, min(lacking, maxAhead))
		}
		if refusal != nil {
			report.Reasons = append(report.Reasons, *refusal)
		}
		p.out.Plan.Ahead = append(p.out.Plan.Ahead, report)
		replicas = append(replicas, slices.Repeat([]*snapshot.Pod{pod}, report.Counted)...)
	}
	p.out.Ledger.Expected = expected
	return replicas
}

// rollouts finds the unmet Deployments and their pods, and all pods of their namespaces.
func (p *planner) rollouts() ([]*rollout, map[string][]*snapshot.Pod) {
	var all []*rollout
	unmet := map[string][]*rollout{}
	for _, d := range p.Survey.Deployments {
		if !d.Met {
			r := &rollout{Deployment: d}
			all, unmet[d.Namespace] = append(all, r), append(unmet[d.Namespace], r)
		}
	}
	if len(all) == 0 {
		return nil, nil
	}
	byNamespace := p.podsIn(func(namespace string) bool { return unmet[namespace] != nil })
	for namespace, pods := range byNamespace {
		owners := map[*snapshot.Labels][]*rollout{}
		for _, pod := range pods {
			if pod.Owner.Kind != "ReplicaSet" && pod.Owner.Kind != "" {
				continue
			}
			matches, known := owners[pod.Labels]
			if !known {
				matches = slices.DeleteFunc(slices.Clone(unmet[namespace]), func(r *rollout) bool { return !r.Selector.Matches(pod.Labels.Set) })
				owners[pod.Labels] = matches
			}
			for _, r := range matches {
				r.pods = append(r.pods, pod)
			}
		}
	}
	return all, byNamespace
}

// nextReplicas returns what a Deployment's next pods will look like and how many
// it is about to make, or why it will make none.
func (p *planner) nextReplicas(r *rollout) (*snapshot.Pod, int, *events.Reason) {
	object := "deployment/" + r.Namespace + "/" + r.Name
	template, err := p.Survey.Admit(&p.interner, snapshot.Owner{Kind: "ReplicaSet", Name: r.Name}, r.Namespace, r.Template)

	var newest, like *snapshot.Pod
	existing, revisions := 0, map[string]int{}
	alike := map[*snapshot.Shape]bool{}
	for _, pod := range r.pods {
		// Under Recreate, the new pods will have the room of those that are ending.
		if pod.Terminating && !r.Recreate {
			continue
		}
		existing++
		if hash, ok := strings.CutPrefix(pod.Owner.Name, r.Name+"-"); ok && !strings.Contains(hash, "-") {
			revisions[pod.Owner.Name]++
		}
		same, known := alike[pod.Shape]
		if !known {
			same = r.Paused || r.Current || resembles(pod.Shape, template.Shape)
			alike[pod.Shape] = same
		}
		if newest = later(newest, pod); same {
			like = later(like, pod)
		}
	}
	existing = max(existing, r.Reported) // the status may be ahead of our list of pods

	lacking := r.Replicas - existing
	if rolling := newest != nil && !r.Paused && !r.Current && (like == nil || len(revisions) > 1); rolling && !r.Recreate {
		updated := 0
		if like != nil {
			updated = revisions[like.Owner.Name]
		}
		lacking = max(lacking, min(lacking+r.Surge, r.Replicas-updated))
	}

	next := *cmp.Or(like, template)
	if like == nil && newest != nil {
		next.Shape = p.interner.WithSidecars(template.Shape, newest.Shape)
	}
	next.Name, next.UID, next.Node, next.Nominated, next.Terminating = r.Name+"-*", "", "", "", false
	next.Created, next.Queued = time.Time{}, 0

	switch {
	case r.Failure != "":
		return nil, lacking, because(events.CodeCreationRefused, object, "the controller cannot create pods: %s", r.Failure)
	case err != nil && like == nil:
		return nil, lacking, because(events.CodeCreationRefused, object, "%v", err)
	case r.Paused && like == nil:
		return nil, lacking, because(events.CodeRolloutPaused, object, "the Deployment is paused, and has no pod to show what it would scale")
	case template.Gated || template.Node != "" || template.Delay > 0 || next.Shape.Expendable() || next.DaemonOrMirror:
		return nil, 0, nil
	}
	return &next, lacking, nil
}

func later(a, b *snapshot.Pod) *snapshot.Pod {
	if a == nil || b.Created.After(a.Created) {
		return b
	}
	return a
}

// resembles reports whether a pod could have been made from a template. Admission
// adds containers, requests, selectors and tolerations, but takes none away.
func resembles(pod, template *snapshot.Shape) bool {
	for _, want := range template.Containers {
		i := slices.IndexFunc(pod.Containers, func(c snapshot.Container) bool { return c.Name == want.Name })
		if i < 0 {
			return false
		}
		same := true
		want.Requests.Each(func(name corev1.ResourceName, amount int64) {
			same = same && pod.Containers[i].Requests.Get(name) == amount
		})
		if !same {
			return false
		}
	}
	selector := maps.Clone(template.NodeSelector)
	maps.DeleteFunc(selector, func(key, value string) bool { return pod.NodeSelector[key] == value })
	return len(selector) == 0 && (template.Affinity == nil || template.Affinity.NodeAffinity == nil ||
		pod.Affinity != nil && reflect.DeepEqual(pod.Affinity.NodeAffinity, template.Affinity.NodeAffinity))
}

// expiry ends demand that does not materialize. Only a new pod renews it, so that
// nothing is bought for it again.
func (p *planner) expiry(r *rollout, since time.Time) *events.Reason {
	for _, pod := range r.pods {
		if pod.Created.After(since) {
			since = pod.Created
		}
	}
	if until := since.Add(p.Timing.AheadTimeout); p.Now.Before(until) {
		p.wake(until)
		return nil
	}
	return because(events.CodeDemandExpired, "deployment/"+r.Namespace+"/"+r.Name, "the Deployment has made no pod since %s", stamp(since))
}

// quotaBook counts replicas against their namespace's quotas.
type quotaBook struct {
	quotas []*snapshot.Quota
	pods   map[string][]*snapshot.Pod
	// left is what each cap of a quota still allows.
	left map[*snapshot.Quota][]int64
}

func newQuotaBook(quotas []*snapshot.Quota, pods map[string][]*snapshot.Pod) *quotaBook {
	return &quotaBook{quotas: quotas, pods: pods, left: map[*snapshot.Quota][]int64{}}
}

// open goes by the quota's status or by the pods, whichever has seen more.
func (b *quotaBook) open(q *snapshot.Quota) []int64 {
	if left, ok := b.left[q]; ok {
		return left
	}
	left := make([]int64, len(q.Caps))
	for i, c := range q.Caps {
		var used int64
		for _, pod := range b.pods[q.Namespace] {
			if q.Covers(pod.Shape) {
				used += c.Of(pod.Shape)
			}
		}
		left[i] = c.Hard - max(used, c.Used)
	}
	b.left[q] = left
	return left
}

// admit returns how many of n such pods the quotas allow, and if fewer, why.
func (b *quotaBook) admit(pod *snapshot.Pod, n int) (int, *events.Reason) {
	covering := slices.DeleteFunc(slices.Clone(b.quotas), func(q *snapshot.Quota) bool { return q.Namespace != pod.Namespace || !q.Covers(pod.Shape) })
	var why *events.Reason
	for _, q := range covering {
		for i, c := range q.Caps {
			allowed := int64(math.MaxInt32)
			if each := c.Of(pod.Shape); each > 0 {
				allowed = max(0, b.open(q)[i]) / each
			} else if c.Mandatory() {
				allowed = 0
			}
			if allowed < int64(n) {
				n = int(allowed)
				why = because(events.CodeResourceQuota, "resourcequota/"+q.Namespace+"/"+q.Name, "%s in quota %s admits %s", c.Name, q.Name, count(n, "more pod"))
			}
		}
	}
	for _, q := range covering {
		for i, c := range q.Caps {
			b.open(q)[i] -= int64(n) * c.Of(pod.Shape)
		}
	}
	return n, why
}
