package whatif

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// startJobs makes at most so many pods for the Jobs that get no node until those exist, such as a gang.
// For the others the planner holds capacity by itself.
func (w *World) startJobs(jobs map[objectKey]bool, most int) {
	if len(jobs) == 0 {
		return
	}
	quotas := state.NewQuotaBook(w.snap.Quotas, w.snap.PodsByNamespace())
	var made []*snapshot.Pod
	for _, job := range w.snap.Jobs {
		if !jobs[objectKey{job.Kind, job.Namespace, job.Name}] || job.Creating == nil {
			continue
		}
		pod, err := w.snap.Admit(w.interner, snapshot.Owner{Kind: job.Kind, Name: job.Name}, job.Namespace, job.Creating.Template)
		if err != nil || demand.GoesAhead(pod) || passing(pod) {
			continue
		}
		w.turnDown(pod)
		admitted, _ := quotas.Admit(pod, min(job.Creating.Wanted, most-len(made)))
		made = append(made, slices.Repeat([]*snapshot.Pod{pod}, admitted)...)
	}
	w.create(made)
}

// endJobs lets those end whose pods have found a node.
func (w *World) endJobs(jobs map[objectKey]bool) {
	if len(jobs) == 0 {
		return
	}
	pods := newPodIndex(&w.snap)
	var running []*snapshot.Controller
	var ended []*snapshot.Pod
	for _, job := range w.snap.Jobs {
		key := objectKey{job.Kind, job.Namespace, job.Name}
		stuck := func(s events.Stuck) bool { return s.Pod == job.Namespace+"/"+job.Name+"-*" }
		if jobs[key] && !slices.ContainsFunc(w.Plan.Stuck, stuck) {
			ended = append(ended, pods[key]...)
		} else {
			running = append(running, job)
		}
	}
	w.snap.Jobs = running
	w.remove(ended)
}
