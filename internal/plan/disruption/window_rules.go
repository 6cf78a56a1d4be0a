package disruption

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// outsideWindow keeps a node unless all the eviction windows of its pods are open.
func outsideWindow(s *subject) *state.Block { return closedWindow(s, 0) }

// windowFarOff lets a node's delay run, or its successor be added, in time for
// the windows to open. One that is shorter than that would otherwise never be used.
func windowFarOff(s *subject) *state.Block {
	if s.cause.Timed {
		return closedWindow(s, s.pool.ScaleDown.After)
	}
	return closedWindow(s, s.Timing.ProvisionTimeout)
}

// closedWindow keeps a node until some time before its pods' windows are all open.
func closedWindow(s *subject, ahead time.Duration) *state.Block {
	pods := s.WindowedPods(s.node)
	var closed *snapshot.Pod
	for _, pod := range pods {
		w, err := s.WindowOf(pod)
		if err != nil {
			return state.Blockf(events.CodeOutsideWindow, reason.Pod(pod),
				"the pod's annotation %s cannot be read, so it is never evicted: %v", api.EvictionWindowAnnotation, err)
		}
		if closed == nil && !w.OpenThrough(s.Now, s.Now) {
			closed = pod
		}
	}
	if closed == nil {
		return nil
	}
	opening := s.CommonOpening(pods)
	if !opening.Found {
		return noCommonWindow(s, pods, opening.At)
	}
	until := opening.At.Add(-ahead)
	if !s.Now.Before(until) {
		return nil
	}
	return state.Blockf(events.CodeOutsideWindow, reason.Pod(closed),
		"the pod's annotation %s forbids its eviction now; the node's pods may next be evicted at %s",
		api.EvictionWindowAnnotation, display.Time(opening.At)).EndingAt(until)
}

// noCommonWindow names the first pod, and the first whose window leaves no time in common with those before it.
func noCommonWindow(s *subject, pods []*snapshot.Pod, searched time.Time) *state.Block {
	count := 1
	for count < len(pods) && s.CommonOpening(pods[:count]).Found {
		count++
	}
	var names []string
	for _, pod := range slices.Compact([]*snapshot.Pod{pods[0], pods[count-1]}) {
		names = append(names, pod.Key())
	}
	block := state.Blockf(events.CodeNoCommonWindow, reason.Node(s.node.Name),
		"the eviction windows of the pods on node %s, such as %q, are at no time before %s all open; change one, or move its pod",
		s.node.Name, names, display.Time(searched))
	block.Warning = new(*block)
	return block.EndingAt(searched)
}
