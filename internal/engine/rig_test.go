package engine_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	clocktest "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/memcluster"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// The provider's settle time, and the default lifetime of a send permit.
const (
	settle   = time.Minute
	lifetime = 15 * time.Second
)

// rig is a cluster, a cloud and some replicas on one fake clock. It gives a
// replica a pass only for a changed object or at the Ledger's wakeAt, never at a
// resync, so a missing wake-up fails the test. So does a harmful removal.
type rig struct {
	t        *testing.T
	ctx      context.Context
	clock    *clocktest.FakePassiveClock
	cluster  *memcluster.Cluster
	kubelet  *kubelet.Kubelet
	sim      *ovhsim.Sim
	endpoint string
	// magnum and capi are nil unless the test has those clouds too.
	magnum   *magnumCloud
	capi     *capiCloud
	client   *kube.Client
	typed    kubernetes.Interface
	settings engine.Settings
	// working is how long the cloud may be at work on a write.
	working time.Duration
	// stride is the longest step of the clock at other times. The default is a minute.
	stride   time.Duration
	replicas []*replica
	// harmExpected is for the cases that can be noticed but not prevented.
	harmExpected bool

	lastLedger lastRead[*api.Ledger]
	lastNodes  lastRead[*corev1.NodeList]
	lastBound  lastRead[*corev1.PodList]

	replay atomic.Pointer[replay]
	hang   atomic.Pointer[hang]
	told   map[*kube.Kind]toldKind
	// retry is the trigger whose delivery failed.
	retry    engine.Trigger
	failures int
}

// newRig starts one replica. Machines take 30 seconds to come and 20 to go.
func newRig(t *testing.T, behaviour ovhsim.Behaviour) *rig {
	return newTimedRig(t, behaviour, ovhsim.Timings{
		ToInstance: 10 * time.Second, ToNode: 20 * time.Second, ToDelete: 20 * time.Second,
	})
}

func newTimedRig(t *testing.T, behaviour ovhsim.Behaviour, timings ovhsim.Timings) *rig {
	t.Parallel()
	r := &rig{
		t: t, ctx: t.Context(), settings: engine.DefaultSettings(), working: timings.ToInstance + timings.ToNode + time.Minute,
		clock: clocktest.NewFakePassiveClock(time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)), told: map[*kube.Kind]toldKind{},
	}
	var err error
	r.cluster, err = memcluster.Start(memcluster.Options{Clock: r.clock, Manual: true})
	r.must(err)
	t.Cleanup(r.cluster.Close)
	r.client, err = kube.NewClient(r.cluster.DirectConfig())
	r.must(err)
	r.typed = kubernetes.NewForConfigOrDie(r.cluster.DirectConfig())
	r.kubelet, err = kubelet.New(r.cluster.DirectConfig(), kubelet.Options{Clock: r.clock})
	r.must(err)
	r.sim = ovhsim.New(ovhsim.Config{
		Clock: r.clock, Behaviour: behaviour, Kubernetes: rigNodes{ovhsim.NewKubernetes(r.typed), r},
		Timings: timings,
	})
	server := httptest.NewServer(http.HandlerFunc(r.serveCloud))
	t.Cleanup(server.Close)
	r.endpoint = server.URL + "/1.0"
	t.Cleanup(func() {
		for _, removal := range r.sim.Removals() {
			if removal.Harmful() && !r.harmExpected {
				t.Errorf("harmful removal: %+v", removal)
			}
		}
	})
	r.addReplica()
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) now() time.Time { return r.clock.Now() }

// skip moves the clock without giving anyone a turn.
func (r *rig) skip(d time.Duration) { r.clock.SetTime(r.now().Add(d)) }

// logger stamps lines with the fake time.
func (r *rig) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(r.t.Output(), &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.String(a.Key, r.now().Format(time.TimeOnly))
		}
		return a
	}}))
}

// stepWorld lets the cloud, the controllers and the kubelets do what is due.
func (r *rig) stepWorld() {
	r.t.Helper()
	r.must(r.sim.Step(r.ctx))
	if r.magnum != nil {
		r.must(r.magnum.Step(r.ctx))
	}
	if r.capi != nil {
		r.stepClusterAPI()
	}
	for changed := 1; changed > 0; {
		r.must(r.cluster.Settle(r.ctx))
		changed = r.runKubelets()
	}
}

// event steps the world, and returns a trigger for what has changed since the
// last one. A test that takes it must deliver it, or it is lost.
func (r *rig) event() engine.Trigger {
	r.t.Helper()
	r.stepWorld()
	var trigger engine.Trigger
	for _, kind := range cluster.Kinds {
		if version := r.cluster.ChangedAt(kind.Resource); version != r.told[kind].version {
			trigger.Hints = append(trigger.Hints, r.changesTo(kind, version)...)
		}
	}
	return trigger
}

// toldKind is the objects of a kind as of the last event. For a Pool or PoolGroup it has the generation: a status is no event.
type toldKind struct {
	version int64
	objects map[engine.Hint]kube.Version
}

func (r *rig) changesTo(kind *kube.Kind, version int64) (hints []engine.Hint) {
	r.t.Helper()
	told, present := r.told[kind].objects, map[engine.Hint]kube.Version{}
	_, err := r.client.ListAll(r.ctx, kind, func(obj kube.Object) {
		id := engine.Hint{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
		hint := id
		hint.Version = kube.ParseVersion(obj.GetResourceVersion())
		present[id] = hint.Version
		if kind == kube.Pools || kind == kube.PoolGroups {
			present[id] = kube.Version(obj.GetGeneration())
		}
		if present[id] != told[id] {
			hints = append(hints, hint)
		}
		delete(told, id)
	})
	r.must(err)
	r.told[kind] = toldKind{version, present}
	return slices.AppendSeq(hints, maps.Keys(told))
}

// deliver gives a trigger to all replicas at once.
func (r *rig) deliver(trigger engine.Trigger) error {
	errs := make([]error, len(r.replicas))
	var wg sync.WaitGroup
	for i, p := range r.replicas {
		wg.Go(func() { _, errs[i] = p.Pass(r.ctx, trigger) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// quiesce does all that is due without moving the clock, and returns wakeAt.
func (r *rig) quiesce() time.Time {
	r.t.Helper()
	for range 50 {
		trigger, wakeAt := r.event(), r.ledger().Spec.WakeAt.Time
		trigger.Hints = append(trigger.Hints, r.retry.Hints...)
		trigger.Tick = r.retry.Tick || !wakeAt.IsZero() && !r.now().Before(wakeAt)
		r.retry = engine.Trigger{}
		if !trigger.Tick && len(trigger.Hints) == 0 {
			return wakeAt
		}
		if err := r.deliver(trigger); err != nil {
			r.failures++
			if r.failures > 20 {
				r.t.Fatal("deliveries keep failing:", err)
			}
			r.t.Log("delivery failed:", err)
			r.retry = trigger
			return r.now().Add(time.Second)
		}
	}
	r.t.Fatalf("passes do not come to rest: %+v", r.ledger().Spec)
	return time.Time{}
}

// runUntil lets time pass until done, and reports whether that came within limit.
func (r *rig) runUntil(limit time.Duration, done func() bool) bool {
	r.t.Helper()
	for end := r.now().Add(limit); ; {
		wakeAt := r.quiesce()
		if ok := done(); ok || !r.now().Before(end) {
			return ok
		}
		// The cloud needs small steps only while it works on a write.
		stride := cmp.Or(r.stride, time.Minute)
		if w := r.sim.Writes(); len(w) > 0 && r.now().Sub(w[len(w)-1].Time) < r.working {
			stride = 5 * time.Second
		}
		r.clock.SetTime(api.Earliest(wakeAt, api.Earliest(end, r.now().Add(stride))))
	}
}

// run lets d pass.
func (r *rig) run(d time.Duration) {
	r.t.Helper()
	r.runUntil(d, func() bool { return false })
}

// await fails the test unless done comes true within limit.
func (r *rig) await(what string, limit time.Duration, done func() bool) {
	r.t.Helper()
	if !r.runUntil(limit, done) {
		r.t.Fatalf("after %s, still waiting for %s\nwrites: %q\nLedger: %+v", limit, what, r.writes(), r.ledger().Spec)
	}
}

// rest runs until nothing is open and no timer is near, and checks that no taint is left.
func (r *rig) rest() {
	r.t.Helper()
	r.await("rest", 2*time.Hour, func() bool {
		l := r.ledger()
		idle := l.Spec.WakeAt.IsZero() || l.Spec.WakeAt.Sub(r.now()) > 24*time.Hour
		return idle && l.Status.Operations+l.Status.Removals == 0 && len(r.retry.Hints) == 0 && !r.retry.Tick
	})
	equal(r.t, "tainted nodes at rest", r.tainted(), nil)
	equal(r.t, "nodes tainted unneeded at rest", r.taintedWith(api.UnneededTaint), nil)
}

// ledger returns the stored Ledger, or an empty one.
func (r *rig) ledger() *api.Ledger {
	r.t.Helper()
	l, err := r.lastLedger.get(r, kube.Ledgers, func() (*api.Ledger, error) { return store.Store{Client: r.client}.Read(r.ctx) })
	if errors.Is(err, store.ErrMissing) {
		return &api.Ledger{}
	}
	r.must(err)
	return l
}

func (r *rig) group(pool string) *api.Group {
	r.t.Helper()
	g := r.ledger().Spec.Group("ovh/" + pool)
	if g == nil {
		r.t.Fatalf("the Ledger has no group %s", pool)
	}
	return g
}

// writes lists what the cloud received, as "pool=size".
func (r *rig) writes() []string {
	var list []string
	for _, w := range r.sim.Writes() {
		list = append(list, fmt.Sprintf("%s=%d", w.Pool, *w.Desired))
	}
	return list
}

func (r *rig) wantWrites(want ...string) {
	r.t.Helper()
	equal(r.t, "writes", r.writes(), want)
}

// wantRemoved checks which machines the cloud was made to remove, in any order.
func (r *rig) wantRemoved(want ...string) {
	r.t.Helper()
	var got []string
	for _, removal := range r.sim.Removals() {
		got = append(got, removal.Machine.Name)
	}
	equal(r.t, "removed", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func equal[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func is[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
