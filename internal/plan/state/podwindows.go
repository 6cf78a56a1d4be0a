package state

import (
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// windowIndex holds what has been worked out about pods' eviction windows, by the text of their annotations.
type windowIndex struct {
	parsed   map[string]parsedWindow
	openings map[string]Opening
}

type parsedWindow struct {
	window pool.PodWindow
	err    error
}

// Opening is when some eviction windows are next all open.
type Opening struct {
	// At is the end of the search if none was found.
	At    time.Time
	Found bool
}

// WindowOf returns the eviction window of a pod that names one.
func (v *View) WindowOf(pod *snapshot.Pod) (pool.PodWindow, error) {
	if v.windows.parsed == nil {
		v.windows = windowIndex{parsed: map[string]parsedWindow{}, openings: map[string]Opening{}}
	}
	parsed, known := v.windows.parsed[pod.EvictionWindow]
	if !known {
		parsed.window, parsed.err = pool.ParsePodWindow(pod.EvictionWindow)
		v.windows.parsed[pod.EvictionWindow] = parsed
	}
	return parsed.window, parsed.err
}

// WindowedPods returns the pods of a node whose eviction windows count.
func (v *View) WindowedPods(n *Node) []*snapshot.Pod {
	return slices.DeleteFunc(slices.Clone(n.PodSummary().Windowed), func(pod *snapshot.Pod) bool { return v.Abandoned(pod, n) })
}

// CommonOpening returns when some pods may next all be evicted. There is at least one, and their windows can be read.
func (v *View) CommonOpening(pods []*snapshot.Pod) Opening {
	var texts []string
	var windows []pool.PodWindow
	for _, pod := range pods {
		if !slices.Contains(texts, pod.EvictionWindow) {
			w, _ := v.WindowOf(pod)
			texts, windows = append(texts, pod.EvictionWindow), append(windows, w)
		}
	}
	slices.Sort(texts)
	key := strings.Join(texts, "\x00")
	opening, known := v.windows.openings[key]
	if !known {
		opening.At, opening.Found = pool.CommonOpening(windows, v.Now)
		v.windows.openings[key] = opening
	}
	return opening
}

// WindowsStayOpen reports whether all of a node's pods may be evicted from now until a time.
func (v *View) WindowsStayOpen(n *Node, until time.Time) bool {
	return !slices.ContainsFunc(v.WindowedPods(n), func(pod *snapshot.Pod) bool {
		w, err := v.WindowOf(pod)
		return err != nil || !w.OpenThrough(v.Now, until)
	})
}
