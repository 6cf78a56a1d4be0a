package handover_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	clocktest "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/handover"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/ovh"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/memcluster"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const (
	system     = metav1.NamespaceSystem
	autoscaler = "cluster-autoscaler"
	timeout    = 5 * time.Minute
	// stride is how far the clock moves while a phase waits.
	stride = 20 * time.Second

	toBeDeleted = "ToBeDeletedByClusterAutoscaler"
	candidate   = "DeletionCandidateOfClusterAutoscaler"

	// What state returns before a takeover, and after one that retires the pool old.
	before = "replicas=2 new{Observe retire=false autoscale=true min=1} old{Observe retire=false autoscale=true min=2}"
	after  = "replicas=0 new{Active retire=false autoscale=false min=1} old{Active retire=true autoscale=false min=0}"
)

var retireOld = handover.Request{Retire: []string{"old"}}

// rig is a cluster and its cloud on a fake clock. It has the pools new and old, and
// a Cluster Autoscaler of two pods that take 30 seconds to stop.
type rig struct {
	t        *testing.T
	ctx      context.Context
	clock    *clocktest.FakePassiveClock
	cluster  *memcluster.Cluster
	kubelet  *kubelet.Kubelet
	sim      *ovhsim.Sim
	endpoint string
	client   *kube.Client
	typed    kubernetes.Interface
	driver   *handover.Driver
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, ctx: t.Context(), clock: clocktest.NewFakePassiveClock(time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC))}
	var err error
	r.cluster, err = memcluster.Start(memcluster.Options{Clock: r.clock, Manual: true})
	r.must(err)
	t.Cleanup(r.cluster.Close)
	r.typed = kubernetes.NewForConfigOrDie(r.cluster.Config())
	r.kubelet, err = kubelet.New(r.cluster.Config(), kubelet.Options{Clock: r.clock})
	r.must(err)
	r.sim = ovhsim.New(ovhsim.Config{
		Clock: r.clock, Kubernetes: ovhsim.NewKubernetes(r.typed), Behaviour: ovhsim.Behaviour{ReadLag: 30 * time.Second},
		Timings: ovhsim.Timings{ToInstance: 10 * time.Second, ToNode: 10 * time.Second, ToDelete: 10 * time.Minute},
	})
	server := httptest.NewServer(r.sim)
	t.Cleanup(server.Close)
	r.endpoint = server.URL + "/1.0"
	config := r.config(nil)
	r.client, r.driver = config.Client, engine.Handover(config)

	for _, spec := range []ovhsim.PoolSpec{{Name: "new", Desired: 1, Min: 1, Autoscale: true},
		{Name: "old", Desired: 3, Min: 2, Autoscale: true}} {
		_, err := r.sim.AddPool(spec)
		r.must(err)
		r.addPool(spec.Name)
	}
	r.addDeployment(system, autoscaler, "cluster-autoscaler", 2)
	r.pass(0)
	t.Cleanup(func() {
		if flaws := r.sim.Violations(); len(flaws) > 0 {
			t.Errorf("the cloud was wronged: %q", flaws)
		}
	})
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// A spoiler handles a write to the API server in place of the network, which send stands for.
type spoiler func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error)

type transport struct {
	next  http.RoundTripper
	spoil spoiler
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.spoil == nil || req.Method == http.MethodGet {
		return t.next.RoundTrip(req)
	}
	return t.spoil(req, func() (*http.Response, error) { return t.next.RoundTrip(req) })
}

var errKilled = errors.New("killed")

// killAt stops a process at its nth write, which lands or not.
func killAt(n int32, lands bool, dead *atomic.Bool) spoiler {
	var writes atomic.Int32
	return func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		i := writes.Add(1)
		if i < n {
			return send()
		}
		dead.Store(true)
		if i == n && lands {
			if resp, err := send(); err == nil {
				_ = resp.Body.Close()
			}
		}
		return nil, errKilled
	}
}

// config is that of a process of its own.
func (r *rig) config(spoil spoiler) engine.Config {
	rest := r.cluster.Config()
	rest.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{next, spoil} })
	client, err := kube.NewClient(rest)
	r.must(err)
	cloud, err := ovh.New(ovh.Config{
		Project: r.sim.ProjectID(), Cluster: r.sim.ClusterID(), Endpoint: r.endpoint,
		AccessToken: r.sim.Credentials().AccessToken, Clock: r.clock, Settle: time.Minute,
	})
	r.must(err)
	return engine.Config{
		Client: client, Providers: map[api.Cloud]provider.Provider{api.CloudOVH: cloud},
		Settings: engine.DefaultSettings(), Clock: r.clock, Log: slog.New(slog.NewTextHandler(r.t.Output(), nil)),
	}
}

// pass moves the clock, and lets the cloud, the controllers and the kubelets do what is due.
func (r *rig) pass(d time.Duration) {
	r.t.Helper()
	r.clock.SetTime(r.clock.Now().Add(d))
	r.must(r.sim.Step(r.ctx))
	for changed := 1; changed > 0; {
		r.must(r.cluster.Settle(r.ctx))
		var err error
		changed, err = r.kubelet.Sync(r.ctx)
		r.must(err)
	}
}

func (r *rig) addPool(name string) {
	pool := &api.Pool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: api.PoolSpec{
		Provider: api.ProviderRef{OVH: &api.OVHRef{NodePool: name}}, MaxNodes: new(int32(9)), Mode: api.ModeObserve,
	}}
	r.must(r.client.Create(r.ctx, kube.Pools, pool, &api.Pool{}))
}

func (r *rig) addDeployment(namespace, name, image string, replicas int32) {
	labels := map[string]string{"app": name}
	r.must(r.client.Create(r.ctx, kube.Deployments, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{kubelet.StopAfterAnnotation: "30s"}},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.invalid/" + image}}},
			}},
	}, &appsv1.Deployment{}))
}

func (r *rig) patch(kind *kube.Kind, namespace, name, format string, args ...any) {
	r.t.Helper()
	r.must(r.client.Patch(r.ctx, kind, namespace, name, fmt.Appendf(nil, format, args...), kind.New()))
}

func (r *rig) scale(replicas int) {
	r.patch(kube.Deployments, system, autoscaler, `{"spec":{"replicas":%d}}`, replicas)
}

func (r *rig) pods(app string) []corev1.Pod {
	list, err := r.typed.CoreV1().Pods("").List(r.ctx, metav1.ListOptions{LabelSelector: "app=" + app})
	r.must(err)
	return list.Items
}

func (r *rig) renewLease(holder string) {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: system, Name: autoscaler},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder, RenewTime: new(api.At(r.clock.Now()))},
	}
	leases := r.typed.CoordinationV1().Leases(system)
	_ = leases.Delete(r.ctx, autoscaler, metav1.DeleteOptions{}) // there is none at first
	_, err := leases.Create(r.ctx, lease, metav1.CreateOptions{})
	r.must(err)
}

// node returns the name of a pool's ith oldest machine.
func (r *rig) node(pool string, i int) string { return r.sim.Machines(pool)[i].Name }

func (r *rig) taint(node string, cordon bool, keys ...string) {
	var taints []string
	for _, key := range keys {
		taints = append(taints, fmt.Sprintf(`{"key":%q,"value":"1","effect":"NoSchedule"}`, key))
	}
	r.patch(kube.Nodes, "", node, `{"spec":{"unschedulable":%t,"taints":[%s]}}`, cordon, strings.Join(taints, ","))
}

// taints returns a node's taints, and "cordon" if it has one.
func (r *rig) taints(node string) string {
	n := &corev1.Node{}
	r.must(r.client.Get(r.ctx, kube.Nodes, "", node, n))
	var taints []string
	if n.Spec.Unschedulable {
		taints = append(taints, "cordon")
	}
	for _, t := range n.Spec.Taints {
		if t.Key != corev1.TaintNodeUnschedulable {
			taints = append(taints, t.Key)
		}
	}
	return strings.Join(taints, " ")
}

// state spells all that a takeover changes and a release restores.
func (r *rig) state() string {
	d := &appsv1.Deployment{}
	r.must(r.client.Get(r.ctx, kube.Deployments, system, autoscaler, d))
	text := fmt.Sprintf("replicas=%d", *d.Spec.Replicas)
	for _, actual := range r.sim.Pools() {
		p := &api.Pool{}
		r.must(r.client.Get(r.ctx, kube.Pools, "", actual.Name, p))
		text += fmt.Sprintf(" %s{%s retire=%t autoscale=%t min=%d}",
			p.Name, p.Spec.Mode, p.Spec.Retire, actual.Autoscale, actual.Min)
	}
	return text
}

func (r *rig) bodies() string {
	var all []string
	for _, w := range r.sim.Writes() {
		all = append(all, w.Pool+w.Body)
	}
	return strings.Join(all, " ")
}

func (r *rig) record() *api.Handover {
	h, err := r.driver.Read(r.ctx)
	r.must(err)
	return h
}

func (r *rig) ledger() *api.Ledger {
	l, err := store.Store{Client: r.client}.Read(r.ctx)
	r.must(err)
	return l
}

func (r *rig) beginWith(d *handover.Driver, request handover.Request) error {
	proposal, err := d.ProposeTakeover(r.ctx, request)
	if err == nil {
		_, err = d.BeginTakeover(r.ctx, proposal, timeout)
	}
	return err
}

func (r *rig) begin(request handover.Request) {
	r.t.Helper()
	r.must(r.beginWith(r.driver, request))
}

func (r *rig) beginRelease() {
	r.t.Helper()
	_, err := r.driver.BeginRelease(r.ctx, timeout)
	r.must(err)
}

// drive takes steps until one fails, nothing is left to do, or one of the phases is reached.
func (r *rig) drive(d *handover.Driver, until ...api.HandoverPhase) (*api.Handover, error) {
	r.t.Helper()
	h := r.record()
	for steps := 0; h != nil && h.Spec.UnderWay() && !h.Spec.Halted && !slices.Contains(until, h.Spec.Phase); steps++ {
		if steps > 100 {
			r.t.Fatalf("the steps come to no end: %+v", h.Spec)
		}
		was := h.Spec.Phase
		var err error
		h, err = d.Step(r.ctx)
		if err != nil {
			return nil, err
		}
		if h != nil && h.Spec.Phase == was {
			r.pass(stride)
		}
		r.wantOneInCharge()
	}
	return h, nil
}

func (r *rig) run(until ...api.HandoverPhase) *api.Handover {
	r.t.Helper()
	h, err := r.drive(r.driver, until...)
	r.must(err)
	return h
}

// wantOneInCharge holds after every step: no Pool retires beside another autoscaler.
func (r *rig) wantOneInCharge() {
	r.t.Helper()
	state := r.state()
	if strings.Contains(state, "retire=true") &&
		(len(r.pods(autoscaler)) > 0 || !strings.HasPrefix(state, "replicas=0") || strings.Contains(state, "autoscale=true")) {
		r.t.Fatalf("two autoscalers are in charge: %s", state)
	}
}

func (r *rig) takeOver(request handover.Request) {
	r.t.Helper()
	r.begin(request)
	if h := r.run(); h.Spec.Phase != api.HandoverDone {
		r.t.Fatalf("the takeover ended with %+v", h.Spec)
	}
}

func (r *rig) release() {
	r.t.Helper()
	r.beginRelease()
	if h := r.run(); h != nil {
		r.t.Fatalf("the release ended with %+v", h.Spec)
	}
}

func (r *rig) wantHalt(phase api.HandoverPhase, parts ...string) {
	r.t.Helper()
	h := r.run()
	if h == nil || !h.Spec.Halted || h.Spec.Phase != phase {
		r.t.Fatalf("got %+v, want a halt in phase %s", h, phase)
	}
	contains(r.t, h.Spec.Message, parts...)
}

func is[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func fails(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	contains(t, err.Error(), parts...)
}
