package publish

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// maxToldAlike is how many stuck pods of one namespace, with the same codes, get an Event.
	maxToldAlike = 20
	// maxTold is how many stuck pods get one from a replica in the time repeatAfter.
	maxTold = 200
)

// stuckPod is a pod to tell why it gets no node.
type stuckPod struct {
	pod     *snapshot.Pod
	reasons []events.Reason
	// alike counts the pods that it stands for, itself included, and rank is its place among them.
	alike, rank int
}

// reportStuck tells stuck pods why. Only a change of codes is news: the messages hold times and counts that move.
func (r roundReport) reportStuck() {
	for _, stuck := range r.podsToTell() {
		var gist strings.Builder
		for _, why := range stuck.reasons {
			gist.WriteString(gistOf(why))
		}
		const event = "NotTriggerScaleUp"
		about := podRef(stuck.pod)
		name := r.eventName(about, event, gist.String())
		if r.publisher.wroteLately(name) {
			continue
		}
		if r.eventsFull() || !r.publisher.told.AllowN(r.time, 1) {
			return
		}
		r.queue(name, about, corev1.EventTypeNormal, event, stuck.message)
	}
}

func gistOf(r events.Reason) string { return r.Object + string(r.Code) }

// podsToTell takes the first of each set of pods that are alike, then the second, and so on.
func (r roundReport) podsToTell() []stuckPod {
	var chosen []stuckPod
	for _, alike := range display.Alike(r.Decision.Plan.Stuck, gistOf) {
		counts := map[string]int{}
		start := len(chosen)
		for _, stuck := range alike {
			pod := r.unschedulable(stuck.Pod)
			if pod == nil {
				continue
			}
			if rank := counts[pod.Namespace]; rank < maxToldAlike {
				chosen = append(chosen, stuckPod{pod: pod, reasons: stuck.Reasons, rank: rank})
			}
			counts[pod.Namespace]++
		}
		for i := start; i < len(chosen); i++ {
			chosen[i].alike = counts[chosen[i].pod.Namespace]
		}
	}
	slices.SortStableFunc(chosen, func(a, b stuckPod) int { return a.rank - b.rank })
	return chosen[:min(len(chosen), maxTold)]
}

// unschedulable returns the pod of that "namespace/name" if the scheduler has turned it down, or else nil.
func (r roundReport) unschedulable(key string) *snapshot.Pod {
	unbound := r.Survey.Unbound
	namespace, name, _ := strings.Cut(key, "/")
	i, found := slices.BinarySearchFunc(unbound, &snapshot.Pod{Namespace: namespace, Name: name}, snapshot.ComparePods)
	if !found || !unbound[i].Unschedulable {
		return nil
	}
	return unbound[i]
}

// message names the pool before each reason that does not name it itself.
func (s stuckPod) message() string {
	reasons := slices.Clone(s.reasons)
	for i, why := range reasons {
		pool := reason.PoolNamedBy(why)
		if pool != "" && !strings.Contains(why.Message, "pool "+pool) {
			reasons[i].Message = "pool " + pool + ": " + why.Message
		}
	}
	if s.alike <= maxToldAlike {
		return reason.Sentence(reasons)
	}
	return fmt.Sprintf("%d pods of this namespace are stuck alike, and %d get this Event: %s",
		s.alike, maxToldAlike, reason.Sentence(reasons))
}
