package engine_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const (
	deploymentPath = "/deployments/web"
	// restartPath tells a restart from its dry run.
	restartPath = deploymentPath + "?fieldManager"
)

// newLoneRig returns a rig whose first node has web's only pod. That takes a minute to start.
func newLoneRig(t *testing.T, edits ...func(*api.PoolSpec)) (r *rig, node string) {
	r = newRig(t, ovhsim.Behaviour{})
	nodes := r.pool(fourCPU("a", 2), edits...)
	r.place(nodes[1], "busy", 1, "2500m")
	r.place(nodes[0], "web", 1, "1", startsAfter("1m"))
	r.await("the pod", 2*time.Minute, func() bool { return r.serving("web") == 1 })
	return r, nodes[0]
}

// restarts counts the changes to a Deployment's spec since it was made.
func (r *rig) restarts(app string) int {
	r.t.Helper()
	d, err := r.typed.AppsV1().Deployments(metav1.NamespaceDefault).Get(r.ctx, app, metav1.GetOptions{})
	r.must(err)
	return int(d.Generation) - 1
}

// awaitRemovalServing runs until a node has gone, and holds web to its rollout meanwhile.
func (r *rig) awaitRemovalServing(node string) {
	r.t.Helper()
	r.await("the removal", time.Hour, func() bool {
		is(r.t, "a pod serves", r.serving("web") > 0, true)
		return len(r.sim.Removals()) > 0
	})
	r.rest()
	r.wantRemoved(node)
	r.wantWrites("a=1")
	is(r.t, "restarts", r.restarts("web"), 1)
	equal(r.t, "evictions", r.evictions(), nil)
	is(r.t, "permits left", len(r.ledger().Spec.Evictions), 0)
}

func TestRacingReplicasRestartALoneReplicaOnceAndItServesThroughout(t *testing.T) {
	r, node := newLoneRig(t, usualDelay)
	r.addReplica()
	r.awaitRemovalServing(node)

	list := &corev1.EventList{}
	r.must(r.client.List(r.ctx, kube.Events, metav1.ListOptions{FieldSelector: "reason=Restarted"}, list))
	if len(list.Items) != 1 || list.Items[0].InvolvedObject.Kind != "Deployment" || list.Items[0].InvolvedObject.UID == "" {
		t.Errorf("the Events are %+v, want one about the Deployment", list.Items)
	}
	if e := r.history()[0]; len(e.Restarted) != 1 || len(e.Evicted) != 0 {
		t.Errorf("the entry is %+v", e)
	}
	is(t, "counted", r.sum(`sluice_restarts_total{pool="a"}`), 1)
}

func TestACrashAroundARestartNeitherRepeatsItNorEvicts(t *testing.T) {
	for name, c := range map[string]struct {
		path  string
		spoil spoiler
	}{
		"in the dry run":     {deploymentPath + "?dryRun", dropRequest},
		"before the restart": {restartPath, dropRequest},
		"after it":           {restartPath, loseReply},
	} {
		t.Run(name, func(t *testing.T) {
			r, node := newLoneRig(t)
			doomed := r.replicas[0]
			r.drained(node)
			doomed.once(http.MethodPatch, c.path, c.spoil)
			doomed.pass(tick)
			is(t, "traps left", doomed.clearTraps(), 0)
			equal(t, "evictions", r.evictions(), nil)
			r.restart()
			r.awaitRemovalServing(node)
		})
	}
}

func TestADeploymentThatChangesJustBeforeItsRestartIsJudgedAgain(t *testing.T) {
	r, node := newLoneRig(t, usualDelay)
	r.replicas[0].once(http.MethodPatch, restartPath, before(func() {
		r.patch(kube.Deployments, "web", `{"spec":{"strategy":{"type":"Recreate"},"paused":true}}`)
	}))
	r.await("the removal", time.Hour, func() bool { return len(r.sim.Removals()) > 0 })
	r.wantRemoved(node)
	is(t, "changes to the Deployment", r.restarts("web"), 1)
	is(t, "evictions", len(r.evictions()), 1)
}

func TestARestartDoesNotPassByAWebhookThatSaysToWait(t *testing.T) {
	r, node := newLoneRig(t)
	for range 1000 {
		r.replicas[0].once(http.MethodPost, evictionPath, answer(metav1.Status{Status: metav1.StatusFailure, Code: 429}))
	}
	r.remove(node)
	r.run(30 * time.Second)
	is(t, "restarts", r.restarts("web"), 0)
	r.replicas[0].clearTraps()
	r.awaitRemovalServing(node)
}

func TestWithoutPermissionToRestartOnlyARequestedRemovalEvicts(t *testing.T) {
	r, node := newLoneRig(t, usualDelay)
	for range 100 {
		r.replicas[0].once(http.MethodPatch, deploymentPath,
			answer(metav1.Status{Status: metav1.StatusFailure, Code: 403, Message: "cannot patch deployments"}))
	}
	r.place(node, "neighbour", 1, "100m", recreates)
	r.run(20 * time.Minute)
	equal(t, "evictions", r.evictions(), nil)
	equal(t, "tainted", r.tainted(), nil)
	is(t, "told", r.hasEvent("cannot patch deployments"), true)

	r.remove(node)
	r.await("the removal", 10*time.Minute, func() bool { return len(r.sim.Removals()) > 0 })
	is(t, "evictions", len(r.evictions()), 2)
	is(t, "restarts", r.restarts("web"), 0)
}

func TestASuccessorThatComesBackEndsTheRestarts(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.stride = time.Hour
	nodes := r.pool(fourCPU("a", 2), usualDelay)
	r.place(nodes[1], "busy", 1, "2500m")
	r.place(nodes[0], "neighbour", 1, "200m")
	r.place(nodes[0], "agent", 1, "100m", toleratesAll)
	r.run(12 * time.Hour)
	is(t, "restarts of the agent", r.restarts("agent"), 1)
	is(t, "restarts of its neighbour", r.restarts("neighbour"), 0)
	equal(t, "evictions", r.evictions(), nil)
	r.wantWrites()
	is(t, "the agent is where it was", slices.ContainsFunc(r.pods(), func(p corev1.Pod) bool {
		return strings.HasPrefix(p.Name, "agent") && p.Spec.NodeName == nodes[0]
	}), true)
	is(t, "told", r.hasEvent("came to the node during its drain"), true)
}
