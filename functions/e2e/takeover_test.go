package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const (
	oldAutoscaler = "cluster-autoscaler"
	// What inCharge returns before a takeover, and after one that retires the pool old.
	theirs = "replicas=1 new{Observe retire=false autoscale=true min=1} old{Observe retire=false autoscale=true min=1}"
	ours   = "replicas=0 new{Active retire=false autoscale=false min=1} old{Active retire=true autoscale=false min=0}"
)

// newAutoscaledWorld has two pools that the cloud and a Cluster Autoscaler manage.
func newAutoscaledWorld(t *testing.T) *world {
	w := newWorld(t, setup{
		pools: []ovhsim.PoolSpec{
			{Name: "new", Desired: 1, Min: 1, Autoscale: true}, {Name: "old", Desired: 2, Min: 1, Autoscale: true},
		},
		env: []string{"SLUICE_ATTEMPT_LIFETIME=4s", "SLUICE_GATHER=0s"},
	})
	for _, name := range []string{"new", "old"} {
		w.addPool(name, api.PoolSpec{Mode: api.ModeObserve})
	}
	spec := podSpec("10m")
	spec.NodeSelector = map[string]string{"nodepool": "new"}
	w.addDeployment(oldAutoscaler, 1, spec)
	w.await("the autoscaler runs", func() bool { return len(w.running(oldAutoscaler)) == 1 })
	return w
}

// handoverPhase is empty if there is no Handover.
func (w *world) handoverPhase() api.HandoverPhase {
	h := &api.Handover{}
	if err := w.custom.Get(w.t.Context(), kube.Handovers, "", api.HandoverName, h); !apierrors.IsNotFound(err) {
		w.check(err)
	}
	return h.Spec.Phase
}

// wantInCharge checks all that a takeover changes and a release restores.
func (w *world) wantInCharge(want string) {
	w.t.Helper()
	d, err := w.core.AppsV1().Deployments(namespace).Get(w.t.Context(), oldAutoscaler, metav1.GetOptions{})
	w.check(err)
	got := fmt.Sprintf("replicas=%d", *d.Spec.Replicas)
	for _, actual := range w.cloud.Pools() {
		spec := w.pool(actual.Name).Spec
		got += fmt.Sprintf(" %s{%s retire=%t autoscale=%t min=%d}",
			actual.Name, spec.Mode, spec.Retire, actual.Autoscale, actual.Min)
	}
	if got != want {
		w.t.Fatalf("got  %s\nwant %s", got, want)
	}
}

// leftBehind lists the cordons, the taints that are not Kubernetes' own, and the disruption budgets.
func (w *world) leftBehind() []string {
	nodes, err := w.core.CoreV1().Nodes().List(w.t.Context(), metav1.ListOptions{})
	w.check(err)
	var leftovers []string
	for _, n := range nodes.Items {
		if n.Spec.Unschedulable {
			leftovers = append(leftovers, n.Name+" cordon")
		}
		for _, taint := range n.Spec.Taints {
			if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
				leftovers = append(leftovers, n.Name+" "+taint.Key)
			}
		}
	}
	_, err = w.custom.ListAll(w.t.Context(), kube.PDBs, func(b kube.Object) {
		leftovers = append(leftovers, "budget "+b.GetName())
	})
	w.check(err)
	return leftovers
}

func (w *world) succeed(args ...string) string {
	w.t.Helper()
	p := w.run(nil, args...)
	w.check(p.wait())
	return p.Output()
}

// wantTakeoverOffered checks that a takeover accepts the cloud, and knows a node for one of its members.
func (w *world) wantTakeoverOffered(node string) {
	w.t.Helper()
	taint := []byte(
		`{"spec":{"taints":[{"key":"DeletionCandidateOfClusterAutoscaler","value":"1","effect":"PreferNoSchedule"}]}}`)
	w.check(w.custom.Patch(w.t.Context(), kube.Nodes, "", node, taint, &corev1.Node{}))
	w.operate(nil, "takeover --dry-run", 0, "Lift the old autoscaler's taints from "+node)
}

func TestATakeoverEvictsNothingWhileTheOldAutoscalerIsStillTerminating(t *testing.T) {
	w := newAutoscaledWorld(t)
	// By default the replicas may take no step, and leave them all to the command.
	w.mayBeDenied = "handover step failed"
	// The pods go to the pool old, and no two fit on one node.
	w.patch(kube.Nodes, w.nodes("new")[0], `{"spec":{"unschedulable":true}}`)
	w.addDeployment("web", 2, podSpec(wholeNode))
	w.await("the shop runs", func() bool { return len(w.running("web")) == 2 })
	w.patch(kube.Nodes, w.nodes("new")[0], `{"spec":{"unschedulable":false}}`)
	stopAfter := func(value string) {
		pods, err := w.core.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app=" + oldAutoscaler})
		w.check(err)
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, kubelet.StopAfterAnnotation, value)
		w.check(w.custom.Patch(t.Context(), kube.Pods, namespace, pods.Items[0].Name, patch, &corev1.Pod{}))
	}
	stopAfter(kubelet.Never)

	w.wantNoChange(func() {
		plan := w.succeed("takeover", "--retire", "old", "--dry-run")
		t.Log(plan)
		for pod := range w.running("web") {
			if !strings.Contains(plan, namespace+"/"+pod) {
				t.Errorf("the plan does not name pod %s", pod)
			}
		}
		if p := w.run(nil, "takeover"); p.wait() == nil || !strings.Contains(p.Log(), "--yes") {
			t.Errorf("without a terminal, got %s", p.Log())
		}
	})

	server, _ := w.install()
	p := w.run(nil, "takeover", "--retire", "old", "--yes", "--timeout", "3s")
	if p.wait() == nil || !strings.Contains(p.Log(), "timed out after 3s waiting for pod "+namespace+"/"+oldAutoscaler) {
		t.Fatalf("got %s%s", p.Output(), p.Log())
	}
	w.deliver(server, tickEvent())
	if len(w.evicted())+len(w.resizes())+len(w.leftBehind()) > 0 {
		t.Fatalf("beside a terminating autoscaler: evicted %q, sent %q, tainted %q", w.evicted(), w.resizes(), w.leftBehind())
	}

	stopAfter("0s")
	t.Log(w.succeed("takeover", "--yes"))
	w.wantInCharge(ours)
	w.await("the pool is empty", func() bool {
		return len(w.cloud.Machines("old")) == 0 && len(w.running("web")) == 2 &&
			len(w.leftBehind()) == 0 && w.ledger().Status.Operations == 0
	})

	// A GitOps tool brings the autoscaler back.
	scale := func(replicas int) {
		w.check(w.custom.Patch(t.Context(), kube.Deployments, namespace, oldAutoscaler,
			fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas), kube.Deployments.New()))
	}
	scale(1)
	w.await("a condition names the fix", func() bool {
		c := w.condition("new", api.ConditionDegraded)
		return c.Reason == string(events.CodeRivalAutoscaler) && strings.Contains(c.Message, "Git")
	})
	w.check(w.core.AppsV1().Deployments(namespace).Delete(t.Context(), "web", metav1.DeleteOptions{}))
	node := w.oldestFirst("new")[1]
	w.deliver(server, eventAbout(events.TypeNode, w.askToRemove(node)))
	plan := w.decodePlan(w.get(server, "/v1/plan").body)
	if !slices.ContainsFunc(plan.Kept,
		func(k events.Kept) bool { return k.Node == node && k.Reasons[0].Code == events.CodeRivalAutoscaler }) {
		t.Errorf("node %s is not kept for the autoscaler's sake: %+v", node, plan)
	}

	// Release is to do the restoring, so the autoscaler stops again, once Sluice has.
	server.Kill()
	scale(0)
	t.Log(w.succeed("release", "--yes"))
	w.wantInCharge(theirs)
	if leftovers, flaws := w.leftBehind(), w.cloud.Violations(); len(leftovers)+len(flaws) > 0 || w.handoverPhase() != "" {
		t.Errorf("left behind %q, violations %q, phase %q", leftovers, flaws, w.handoverPhase())
	}
}

func TestACommandKilledInEachPhaseLeavesNothingBehind(t *testing.T) {
	w := newAutoscaledWorld(t)
	w.applyChart("takeover.enabled=true", "takeover.autoscalers={"+namespace+"/"+oldAutoscaler+"}")
	// The autoscaler gave up on two drains. An operator had cordoned the second node before.
	nodes := w.nodes("old")
	edit := func(node, manager, patch string) {
		_, err := w.core.CoreV1().Nodes().Patch(t.Context(), node, types.MergePatchType,
			[]byte(patch), metav1.PatchOptions{FieldManager: manager})
		w.check(err)
	}
	edit(nodes[1], "kubectl", `{"spec":{"unschedulable":true}}`)
	for _, node := range nodes {
		edit(node, oldAutoscaler, fmt.Sprintf(
			`{"spec":{"unschedulable":true,"taints":[{"key":"ToBeDeletedByClusterAutoscaler","value":"%d","effect":"NoSchedule"}]}}`, time.Now().Unix()))
	}
	wantClean := func() {
		t.Helper()
		if leftovers := w.leftBehind(); !slices.Equal(leftovers, []string{nodes[1] + " cordon"}) {
			t.Errorf("left behind: %q", leftovers)
		}
	}

	// Each process does its phase's work, and dies before it can record that.
	killIn := func(phase api.HandoverPhase, args ...string) {
		t.Helper()
		gate, reached := w.holdHandoverAfter(phase)
		p, err := w.start([]string{gate}, args...)
		w.check(err)
		w.await("the end of phase "+string(phase), func() bool { return reached() || p.Gone() })
		p.Kill()
		if !reached() || w.handoverPhase() != phase {
			t.Fatalf("killed in phase %q, want %q: %s", w.handoverPhase(), phase, p.Output())
		}
	}
	for _, phase := range []api.HandoverPhase{
		api.HandoverStopping, api.HandoverWaiting, api.HandoverDisabling,
		api.HandoverSettling, api.HandoverClearing, api.HandoverActivating,
	} {
		killIn(phase, "takeover", "--retire", "old", "--yes")
	}
	// The retirement must not begin, or there would be no nodes left to look at.
	w.patch(kube.Pools, "old", `{"spec":{"scaleDown":{"budgets":[{"nodes":0}]}}}`)
	server := w.serve()
	w.tickUntil(server, "a replica has finished the takeover", func() bool { return w.handoverPhase() == api.HandoverDone })
	w.tickUntil(server, "the pool is closed", func() bool { return len(w.leftBehind()) == 3 })
	w.wantInCharge(ours)
	server.Kill()

	for _, phase := range []api.HandoverPhase{
		api.HandoverObserving, api.HandoverFencing, api.HandoverClosing, api.HandoverSweeping,
		api.HandoverRaising, api.HandoverEnabling, api.HandoverStarting,
	} {
		killIn(phase, "release", "--yes")
	}
	w.succeed("release", "--yes")
	w.wantInCharge(theirs)
	wantClean()
	if sent := len(w.resizes()); sent != 6 || w.handoverPhase() != "" {
		t.Errorf("the cloud received %q, and the phase is %q", w.resizes(), w.handoverPhase())
	}
}

// holdHandoverAfter returns the variable that makes a process reach the API server
// through a gate, which never passes on the write that would end a phase.
func (w *world) holdHandoverAfter(phase api.HandoverPhase) (variable string, reached func() bool) {
	target, err := url.Parse(w.account.Config.Host)
	w.check(err)
	transport, err := rest.TransportFor(w.account.Config)
	w.check(err)
	upstream := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport}
	var held atomic.Bool
	address := w.listen(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "/handovers/"+api.HandoverName) {
			body, _ := io.ReadAll(r.Body) // part of one is no record, and is held
			var next api.Handover
			if json.Unmarshal(body, &next) != nil || w.handoverPhase() == phase && next.Spec.Phase != phase {
				held.Store(true)
				<-r.Context().Done()
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		upstream.ServeHTTP(rw, r)
	}))
	path := filepath.Join(w.dir, "kubeconfig-"+string(phase))
	w.check(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"gate": {Server: address}},
		Contexts: map[string]*clientcmdapi.Context{"gate": {Cluster: "gate"}}, CurrentContext: "gate",
	}, path))
	return "KUBECONFIG=" + path, held.Load
}
