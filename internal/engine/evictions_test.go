package engine_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/handover"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func startsAfter(d string) func(*appsv1.Deployment) {
	return func(deployment *appsv1.Deployment) {
		deployment.Spec.Template.Annotations = map[string]string{kubelet.StartAfterAnnotation: d}
	}
}

// serving counts an app's pods that are Ready.
func (r *rig) serving(app string) int {
	return len(slices.DeleteFunc(r.pods(), func(p corev1.Pod) bool {
		return p.Labels["app"] != app || p.Status.Phase != corev1.PodRunning || p.DeletionTimestamp != nil
	}))
}

// answer replies to a request in place of the API server.
func answer(status metav1.Status) spoiler {
	return func(req *http.Request, _ func() (*http.Response, error)) (*http.Response, error) {
		status.APIVersion, status.Kind = "v1", "Status"
		body, err := json.Marshal(status)
		header := http.Header{"Content-Type": {"application/json"}}
		return &http.Response{
			StatusCode: int(status.Code), Header: header, Body: io.NopCloser(bytes.NewReader(body)), Request: req,
		}, err
	}
}

func TestRacingReplicasLeaveOnePodServingThroughout(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.addReplica()
	nodes := r.pool(fourCPU("a", 2))
	r.place(nodes[0], "web", 2, "1", startsAfter("1m"))
	r.await("the pods", 2*time.Minute, func() bool { return r.serving("web") == 2 })
	r.remove(nodes[0])
	r.await("the removal", 10*time.Minute, func() bool {
		is(t, "a pod serves", r.serving("web") > 0, true)
		return len(r.sim.Removals()) > 0
	})
	r.rest()
	is(t, "permits left", len(r.ledger().Spec.Evictions), 0)
}

func TestAPodThatComesStraightBackIsEvictedFiveTimesADayAtMost(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.stride = time.Hour
	nodes := r.pool(fourCPU("a", 2), usualDelay)
	r.place(nodes[1], "busy", 1, "2500m")
	r.place(nodes[0], "neighbour", 1, "200m", recreates)
	r.place(nodes[0], "agent", 1, "100m", recreates, toleratesAll)
	r.run(24 * time.Hour)
	evicted := r.evictions()
	if len(evicted) < 2 || len(evicted) > 5 ||
		slices.ContainsFunc(evicted, func(pod string) bool { return !strings.HasPrefix(pod, "agent") }) {
		t.Errorf("evicted %q, want 2 to 5 pods of the agent, and never its neighbour", evicted)
	}
	r.wantWrites()
	is(t, "told", r.hasEvent("came to the node during its drain"), true)
}

func TestATolerantPodThatMovesLetsItsNodeGo(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.pool(fourCPU("a", 2))
	r.deploy("agent", 1, podSpec("", "100m"), func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	r.stepWorld()
	node := r.pods()[0].Spec.NodeName
	r.place(node, "neighbour", 1, "1")
	r.remove(node)
	r.rest()
	r.wantRemoved(node)
	is(t, "nodes left", len(r.nodes()), len(nodes)-1)
}

func TestARefusedEvictionEndsTheDrainBeforeAnyPodIsEvicted(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.pool(fourCPU("a", 2))
	r.place(nodes[0], "large", 1, "1", recreates)
	r.place(nodes[0], "guarded", 1, "100m")
	r.replicas[0].once(http.MethodPost, "/pods/guarded", answer(metav1.Status{
		Status: metav1.StatusFailure, Code: 403, Message: "ask the DBA first",
	}))
	r.remove(nodes[0])
	r.run(time.Minute)
	equal(t, "evictions", r.evictions(), nil)
	equal(t, "tainted", r.tainted(), nil)
	is(t, "told", r.hasEvent("ask the DBA first"), true)

	r.rest() // the refusal was lifted, and the back-off ends
	r.wantRemoved(nodes[0])
}

func TestAPodOfATerminatingNamespaceHoldsUpNoOther(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.pool(fourCPU("a", 2))
	r.place(nodes[0], "doomed", 1, "1", recreates)
	r.place(nodes[0], "small", 1, "100m", recreates)
	terminating := apierrors.NewForbidden(corev1.Resource("pods"), "doomed", errBroken).ErrStatus
	terminating.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	for range 50 {
		r.replicas[0].once(http.MethodPost, "/pods/doomed", answer(terminating))
	}
	r.drained(nodes[0])
	r.quiesce()
	is(t, "the other pod was evicted", slices.ContainsFunc(r.evictions(), func(pod string) bool {
		return strings.HasPrefix(pod, "small")
	}), true)
	equal(t, "tainted", r.tainted(), nodes[:1])
}

// exclusion returns a node's label for load balancers.
func (r *rig) exclusion(name string) string {
	r.t.Helper()
	n := &corev1.Node{}
	r.must(r.client.Get(r.ctx, kube.Nodes, "", name, n))
	return n.Labels[corev1.LabelNodeExcludeBalancers]
}

func (r *rig) loadBalancer(app string, policy corev1.ServiceExternalTrafficPolicy) {
	r.t.Helper()
	r.must(r.client.Create(r.ctx, kube.Services, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: app},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, ExternalTrafficPolicy: policy, Selector: map[string]string{"app": app},
		},
	}, &corev1.Service{}))
}

func TestADrainingNodeLeavesTheLoadBalancersAndOnlyOurLabelIsTakenBack(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.loadBalancer("web", corev1.ServiceExternalTrafficPolicyCluster)
	nodes := r.steady("a", 4)
	withdrawn, foreign, paused, removed := nodes[0], nodes[1], nodes[2], nodes[3]
	r.editNode(foreign, func(n *corev1.Node) { n.Labels[corev1.LabelNodeExcludeBalancers] = "true" })
	r.remove(withdrawn, foreign, paused)
	r.quiesce()
	labels := func() []string { return []string{r.exclusion(withdrawn), r.exclusion(foreign), r.exclusion(paused)} }
	equal(t, "labels in the drain", labels(), []string{api.ExcludedBySluice, "true", api.ExcludedBySluice})
	r.withdraw(withdrawn)
	r.withdraw(foreign)
	r.quiesce()
	_, err := handover.Pause(r.ctx, r.client, r.now())
	r.must(err)
	equal(t, "labels afterwards", labels(), []string{"", "true", ""})

	r.withdraw(paused)
	r.must(handover.Resume(r.ctx, r.client, r.clock.Now()))
	r.remove(removed)
	r.run(59 * time.Second)
	r.wantWrites()
	r.run(time.Second)
	r.wantWrites("a=3")
}

func TestANodeStaysInTheLoadBalancersWhileItsPodsGetTheirTrafficThroughIt(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.loadBalancer("ingress", corev1.ServiceExternalTrafficPolicyLocal)
	nodes := r.pool(fourCPU("a", 2))
	r.place(nodes[0], "ingress", 2, "100m", startsAfter("1m"))
	r.await("the pods", 2*time.Minute, func() bool { return r.serving("ingress") == 2 })
	r.remove(nodes[0])
	r.await("the label", 10*time.Minute, func() bool { return r.exclusion(nodes[0]) != "" })
	is(t, "pods left on the node", slices.ContainsFunc(r.pods(), func(p corev1.Pod) bool {
		return p.Spec.NodeName == nodes[0]
	}), false)
	r.wantWrites()
}
