package plan

import (
	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// warnOfUnclearSwitches reports the annotations that are neither "true" nor "false", and the windows that cannot be read.
func warnOfUnclearSwitches(c *state.Cluster) {
	report := func(unclear snapshot.Unclear, kind, namespace, name string) {
		if unclear == "" {
			return
		}
		if namespace != "" {
			name = namespace + "/" + name
		}
		c.Warn(reason.For(events.CodeUnclearValue, kind+"/"+name, `%s; write "true" or "false"`, unclear))
	}
	for _, n := range c.Survey.Namespaces {
		report(n.Unclear, "namespace", "", n.Name)
	}
	for _, d := range c.Survey.Deployments {
		report(d.Unclear, "deployment", d.Namespace, d.Name)
	}
	for _, cron := range c.Survey.CronJobs {
		report(cron.Unclear, "cronjob", cron.Namespace, cron.Name)
	}
	for _, pvc := range c.Survey.PVCs {
		report(pvc.Unclear, "persistentvolumeclaim", pvc.Namespace, pvc.Name)
	}
	for _, v := range c.Survey.Volumes {
		report(v.Unclear, "persistentvolume", "", v.Name)
	}
	for _, n := range c.Nodes {
		report(n.Unclear, "node", "", n.Name)
	}
	// The replicas of a workload share their annotations, and one stands for them all.
	reported := map[snapshot.OwnerKey]bool{}
	for _, n := range c.Nodes {
		for _, pod := range n.PodSummary().Unclear {
			if owner := pod.OwnerKey(); pod.Owner.Kind == "" || !reported[owner] {
				reported[owner] = true
				report(pod.Unclear, "pod", pod.Namespace, pod.Name)
			}
		}
	}
	warnOfUnclearWindows(c)
}

func warnOfUnclearWindows(c *state.Cluster) {
	reported := map[snapshot.OwnerKey]bool{}
	for _, n := range c.Nodes {
		for _, pod := range n.PodSummary().Windowed {
			_, err := c.WindowOf(pod)
			if err == nil || pod.Owner.Kind != "" && reported[pod.OwnerKey()] {
				continue
			}
			reported[pod.OwnerKey()] = true
			c.Warn(reason.For(events.CodeUnclearValue, reason.Pod(pod),
				`the annotation %s cannot be read, so the pod is never evicted: %v; write one such as {cron: "0 2 * * 6", duration: 4h}`,
				api.EvictionWindowAnnotation, err))
		}
	}
}
