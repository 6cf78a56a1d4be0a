package plan

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/snapshot"
)

// maxWarnings bounds a plan's list. The rest show once these are mended.
const maxWarnings = 50

// warn adds something that needs a person, once for each object and code.
func (p *planner) warn(w events.Reason) {
	warnings := &p.out.Plan.Warnings
	repeated := slices.ContainsFunc(*warnings, func(old events.Reason) bool { return old.Code == w.Code && old.Object == w.Object })
	if !repeated && len(*warnings) < maxWarnings {
		*warnings = append(*warnings, w)
	}
}

// warnOfUnclearSwitches reports the annotations that are neither "true" nor "false".
func (p *planner) warnOfUnclearSwitches() {
	report := func(unclear snapshot.Unclear, kind, namespace, name string) {
		if unclear == "" {
			return
		}
		if namespace != "" {
			name = namespace + "/" + name
		}
		p.warn(*because(events.CodeUnclearValue, kind+"/"+name, `%s; write "true" or "false"`, unclear))
	}
	for _, n := range p.Survey.Namespaces {
		report(n.Unclear, "namespace", "", n.Name)
	}
	for _, d := range p.Survey.Deployments {
		report(d.Unclear, "deployment", d.Namespace, d.Name)
	}
	for _, c := range p.Survey.PVCs {
		report(c.Unclear, "persistentvolumeclaim", c.Namespace, c.Name)
	}
	for _, v := range p.Survey.Volumes {
		report(v.Unclear, "persistentvolume", "", v.Name)
	}
	for _, n := range p.nodes {
		report(n.Unclear, "node", "", n.Name)
	}
	// The replicas of a workload share their annotations, and one stands for them all.
	reported := map[workload]bool{}
	for _, n := range p.nodes {
		for _, pod := range n.PodSummary().Unclear {
			if owner := (workload{pod.Namespace, pod.Owner}); pod.Owner.Kind == "" || !reported[owner] {
				reported[owner] = true
				report(pod.Unclear, "pod", pod.Namespace, pod.Name)
			}
		}
	}
}
