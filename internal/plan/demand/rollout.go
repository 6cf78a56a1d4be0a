package demand

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// rollout is a Deployment that has not made all of its pods, with those that it has.
type rollout struct {
	*snapshot.Deployment
	pods []*snapshot.Pod
}

func (r *rollout) object() string { return reason.Object(r.Kind, r.Namespace, r.Name) }

func unmetRollouts(v *state.View) (rollouts []*rollout) {
	for _, d := range v.Survey.Deployments {
		if !d.Met {
			rollouts = append(rollouts, &rollout{Deployment: d})
		}
	}
	return rollouts
}

// rolloutShortfalls returns what the Deployments lack, going by their pods too.
func rolloutShortfalls(v *state.View, rollouts []*rollout, podsByNamespace map[string][]*snapshot.Pod) (shortfalls []*shortfall) {
	byNamespace := map[string][]*rollout{}
	for _, r := range rollouts {
		byNamespace[r.Namespace] = append(byNamespace[r.Namespace], r)
	}
	for namespace, neighbours := range byNamespace {
		assignPods(neighbours, podsByNamespace[namespace])
	}
	for _, r := range rollouts {
		pod, lacking, refusal := r.nextReplicas(v)
		if lacking > 0 {
			shortfalls = append(shortfalls, &shortfall{
				kind: r.Kind, namespace: r.Namespace, name: r.Name, pods: r.pods,
				next: []Demand{{Pod: pod, Count: lacking}}, lacking: lacking, refusal: refusal,
			})
		}
	}
	return shortfalls
}

func assignPods(rollouts []*rollout, pods []*snapshot.Pod) {
	index := snapshot.IndexSelectors(rollouts, func(r *rollout) (string, labels.Selector) { return r.Namespace, r.Selector })
	byLabels := map[*snapshot.Labels][]*rollout{}
	for _, pod := range pods {
		if pod.Owner.Kind != "ReplicaSet" && pod.Owner.Kind != "" {
			continue
		}
		owners, known := byLabels[pod.Labels]
		if !known {
			owners = index.Picking(pod)
			byLabels[pod.Labels] = owners
		}
		for _, r := range owners {
			r.pods = append(r.pods, pod)
		}
	}
}

// progress is what a rollout's pods show.
type progress struct {
	existing int
	// byReplicaSet counts them by revision.
	byReplicaSet map[string]int
	// newest is the last pod made, and current the last that is like the template. Either may be nil.
	newest, current *snapshot.Pod
}

// nextReplicas returns what a Deployment's next pods will look like and how many
// it is about to make, or why it will make none.
func (r *rollout) nextReplicas(v *state.View) (*snapshot.Pod, int, *state.Block) {
	template, err := v.Survey.Admit(&v.Interner, snapshot.Owner{Kind: "ReplicaSet", Name: r.Name}, r.Namespace, r.Template)
	made := r.progress(template)
	lacking := r.lacking(made)
	next := r.nextPod(v, template, made)
	switch {
	case r.Failure != "":
		return nil, lacking, state.Blockf(events.CodeCreationRefused, r.object(), "the controller cannot create pods: %s", r.Failure)
	case err != nil && made.current == nil:
		return nil, lacking, state.Blockf(events.CodeCreationRefused, r.object(), "%v", err)
	case r.Paused && made.current == nil:
		return nil, lacking, state.Blockf(events.CodeRolloutPaused, r.object(),
			"the Deployment is paused, and has no pod to show what it would scale")
	case made.existing == 1 && slices.ContainsFunc(r.pods, r.Surging.Supersedes):
		return nil, 0, nil // the drain that restarted it holds a place for the successor, until that exists
	case template.Gated || template.Node != "" || template.Delay > 0 || !GoesAhead(next):
		return nil, 0, nil
	}
	return next, lacking, nil
}

func (r *rollout) progress(template *snapshot.Pod) progress {
	made := progress{byReplicaSet: map[string]int{}}
	isCurrent := map[*snapshot.Shape]bool{}
	for _, pod := range r.pods {
		// Under Recreate, the new pods will have the capacity of those that are ending.
		if pod.Terminating && !r.Recreate {
			continue
		}
		made.existing++
		if hash, ok := strings.CutPrefix(pod.Owner.Name, r.Name+"-"); ok && !strings.Contains(hash, "-") {
			made.byReplicaSet[pod.Owner.Name]++
		}
		if _, known := isCurrent[pod.Shape]; !known {
			isCurrent[pod.Shape] = r.Paused || r.Current || Resembles(pod.Shape, template.Shape)
		}
		made.newest = newer(made.newest, pod)
		if isCurrent[pod.Shape] {
			made.current = newer(made.current, pod)
		}
	}
	made.existing = max(made.existing, r.Reported) // the status may be ahead of our list of pods
	return made
}

// lacking includes the surge of a rolling update.
func (r *rollout) lacking(made progress) int {
	lacking := r.Replicas - made.existing
	updating := made.newest != nil && !r.Paused && !r.Current && (made.current == nil || len(made.byReplicaSet) > 1)
	if !updating || r.Recreate {
		return lacking
	}
	updated := 0
	if made.current != nil {
		updated = made.byReplicaSet[made.current.Owner.Name]
	}
	return max(lacking, min(lacking+r.Surge, r.Replicas-updated))
}

// nextPod prefers a live pod to the template, as it has been through admission.
func (r *rollout) nextPod(v *state.View, template *snapshot.Pod, made progress) *snapshot.Pod {
	next := *cmp.Or(made.current, template)
	if made.current == nil && made.newest != nil {
		next.Shape = v.Interner.WithSidecars(template.Shape, made.newest.Shape)
	}
	next.Name = upcomingName(r.Name)
	next.UID = ""
	next.Node = ""
	next.Nominated = ""
	next.Terminating = false
	next.Created = time.Time{}
	next.Queued = 0
	if next.Mounts != nil && len(next.Mounts.Renewed) > 0 {
		next.Mounts = &snapshot.Mounts{PVCs: next.Mounts.PVCs, Templates: next.Mounts.Renewed}
	}
	return &next
}

func newer(a, b *snapshot.Pod) *snapshot.Pod {
	if a == nil || b.Created.After(a.Created) {
		return b
	}
	return a
}

// Resembles reports whether a pod could have been made from a template. Admission
// adds containers, requests, selectors and tolerations, but takes none away.
func Resembles(pod, template *snapshot.Shape) bool {
	if !slices.Equal(pod.Claims, template.Claims) {
		return false
	}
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
	for key, value := range template.NodeSelector {
		if pod.NodeSelector[key] != value {
			return false
		}
	}
	if template.Affinity == nil || template.Affinity.NodeAffinity == nil {
		return true
	}
	return pod.Affinity != nil && reflect.DeepEqual(pod.Affinity.NodeAffinity, template.Affinity.NodeAffinity)
}
