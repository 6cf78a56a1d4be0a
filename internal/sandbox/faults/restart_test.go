package faults

import (
	"encoding/json"
	"path"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
)

// A restart is no eviction: the rollout ends the old pod, and only once its successor serves.

const restarted fact = "restart of a lone replica"

// judgeRestart looks at a restart as it is sent.
func (s *sim) judgeRestart(c *call) {
	s.judgeAction("a restart was sent", batchLife)
	s.noteDrains()
	var patch appsv1.Deployment
	s.must(json.Unmarshal(c.body, &patch))
	app, drain := path.Base(c.URL.Path), patch.Spec.Template.Annotations[api.RestartAnnotation]
	if patch.ResourceVersion == "" {
		s.violate("recorded", "the restart of %s has no precondition", app)
	}
	for _, node := range sorted(s.nodes) {
		if drainOf(node) == drain && time.Since(s.listed[node.Name]) > batchLife {
			s.violate("recorded", "%s was restarted for %s, which the Ledger has not listed for %s", app, node.Name, batchLife)
		}
	}
}

// noteRestart looks at each change to a Deployment.
func (s *sim) noteRestart(d *appsv1.Deployment) {
	drain := d.Spec.Template.Annotations[api.RestartAnnotation]
	if drain == s.restartedFor[d.Name] {
		return
	}
	s.note(restarted)
	s.tracef("Deployment %s is restarted for drain %s", d.Name, drain)
	if *d.Spec.Replicas != 1 || d.Status.Replicas > d.Status.UpdatedReplicas {
		s.violate("serving", "%s was restarted with %d replicas, or in the middle of a rollout", d.Name, *d.Spec.Replicas)
	}
	s.restartedFor[d.Name] = drain
}

// awaitsSuccessor reports whether a pod is a lone replica from before its Deployment's last restart.
func (s *sim) awaitsSuccessor(pod *corev1.Pod) bool {
	app := pod.Labels["app"]
	return s.wanted[app] == 1 && pod.Annotations[api.RestartAnnotation] != s.restartedFor[app]
}
