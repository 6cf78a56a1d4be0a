package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// eagerObserver would lose every empty node at once, if it were Active.
var eagerObserver = api.PoolSpec{
	Mode:      api.ModeObserve,
	ScaleDown: api.ScaleDown{After: "1ms", AfterGrow: "1ms", Budgets: []api.Budget{{Nodes: intstr.FromString("100%")}}},
}

func exerciseOf(pool string) []string { return []string{"doctor", "--exercise", pool, "--yes"} }

func (w *world) wantExercised(pool string) {
	w.t.Helper()
	p := w.run([]string{"SLUICE_LOG_LEVEL=info"}, exerciseOf(pool)...)
	w.t.Log(p.Log(), p.Output())
	if !p.State().Success() || !strings.Contains(p.Output(), "OK    others") {
		w.t.Fatalf("the exercise of %s failed", pool)
	}
}

func (w *world) wantRefusal(text string, args ...string) {
	w.t.Helper()
	if p := w.run(nil, args...); p.State().Success() || !strings.Contains(p.Log(), text) {
		w.t.Errorf("%s: want a refusal with %q, got:\n%s%s", args, text, p.Log(), p.Output())
	}
}

// hasGrownTo is less than settled, since an exercise keeps a timer.
func (w *world) hasGrownTo(pool string, size int) bool {
	g := w.group(pool)
	return g.Size == size && g.Operation == nil && len(w.nodes(pool)) == size
}

// signalAtFirstResize starts an exercise that gets a signal before its node exists, and returns once that does.
func (w *world) signalAtFirstResize(pool string, signal os.Signal) (p *process, added string) {
	w.t.Helper()
	before := w.nodes(pool)
	started := make(chan *process, 1)
	w.cloud.SetHooks(func(ovhsim.Write) { _ = (<-started).Signal(signal) }, nil)
	p, err := w.start(nil, exerciseOf(pool)...)
	w.check(err)
	started <- p
	w.await("the exercise has its node, or has failed", func() bool {
		return w.hasGrownTo(pool, len(before)+1) || p.Gone() && p.State().Exited()
	})
	if p.Gone() && p.State().Exited() {
		w.t.Fatalf("the exercise has ended:\n%s", p.Log())
	}
	w.cloud.SetHooks(nil, nil)
	return p, slices.DeleteFunc(w.nodes(pool), func(name string) bool { return slices.Contains(before, name) })[0]
}

func TestAnExerciseRemovesTheNodeThatItAddedAndNoOther(t *testing.T) {
	w := newWorld(t, setup{
		pools: []ovhsim.PoolSpec{
			{Name: general, Desired: 2}, {Name: "full", Desired: 1}, {Name: "theirs", Autoscale: true}, {Name: "frozen"},
		},
		behaviour: ovhsim.Behaviour{ReadLag: 300 * time.Millisecond},
	})
	w.addPool(general, eagerObserver)
	w.addPool("full", api.PoolSpec{MinNodes: 1, MaxNodes: new(int32(1))})
	w.addPool("theirs", eagerObserver)
	w.addPool("frozen", api.PoolSpec{ScaleDown: api.ScaleDown{Budgets: []api.Budget{{Nodes: intstr.FromString("0")}}}})
	w.wantRefusal("no replica has read", exerciseOf(general)...)
	w.install()
	w.install()
	w.awaitSettled(general, 2)
	w.awaitSettled("full", 1)
	w.occupy(w.nodes("full")...)
	original := w.nodes(general)

	w.step("Refusals", func(w *world) {
		w.wantRefusal(`no Pool "genral"`, exerciseOf("genral")...)
		w.wantRefusal("--yes", "doctor", "--exercise", general)
		w.wantRefusal("at its maximum of 1", exerciseOf("full")...)
		w.wantRefusal("autoscale", exerciseOf("theirs")...)
		w.wantRefusal("allows no node to be leaving", exerciseOf("frozen")...)

		// At no replicas it would be no rival, and with a pod it would keep a node from being empty.
		unplaceable := podSpec("10m")
		unplaceable.NodeSelector = map[string]string{"no": "where"}
		rivals := w.core.AppsV1().Deployments(metav1.NamespaceSystem)
		rival := deployment("cluster-autoscaler", 1, unplaceable)
		rival.Namespace = metav1.NamespaceSystem
		_, err := rivals.Create(w.t.Context(), rival, metav1.CreateOptions{})
		w.check(err)
		w.wantRefusal("cluster-autoscaler", exerciseOf(general)...)
		w.check(rivals.Delete(w.t.Context(), rival.Name, metav1.DeleteOptions{}))
		w.await("the autoscaler's pod is gone", func() bool {
			pods, err := w.core.CoreV1().Pods(metav1.NamespaceSystem).List(w.t.Context(), metav1.ListOptions{})
			return err == nil && len(pods.Items) == 0
		})
		w.wantResizes()
	})

	var want []string
	w.step("InterruptedWhilePodsLandOnIt", func(w *world) {
		_, added := w.signalAtFirstResize(general, syscall.SIGKILL)
		w.cordon(true, original...)
		w.addDeployment("web", 2, podSpec("1"))
		w.await("both pods run on the new node", func() bool { return len(w.running("web")) == 2 })
		w.cordon(false, original...)

		w.wantExercised(general)
		want = append(want, resize(general, 2, 3), resize(general, 3, 2, added))
		w.wantResizes(want...)
		if evicted := slices.Compact(slices.Sorted(slices.Values(w.evicted()))); len(evicted) != 2 {
			w.t.Errorf("evicted %v, want the two pods", evicted)
		}
	})

	w.step("BesideAnUnknownAutoscaler", func(w *world) {
		p, _ := w.signalAtFirstResize(general, syscall.SIGSTOP)
		w.check(w.cloud.SetDesired(general, 4))
		w.await("the fourth node is there", func() bool { return w.hasGrownTo(general, 4) })
		w.check(p.Signal(syscall.SIGCONT))
		w.await("the exercise ends", p.Gone)
		if p.State().Success() || !strings.Contains(p.Log(), "the exercise removes no node") || w.group(general).Exercise != nil {
			w.t.Errorf("want the exercise to give up, got:\n%s", p.Log())
		}
		w.wantResizes(append(want, resize(general, 2, 3))...)
	})
	if mode := w.pool(general).Spec.Mode; mode != api.ModeObserve {
		t.Errorf("the Pool is in mode %s", mode)
	}
}

func TestOnMagnumAnExerciseRemovesTheNodeThatItAdded(t *testing.T) {
	m := newMagnumWorld(t, 10)
	before := slices.Sorted(slices.Values(m.addGroup(general, 2)))
	m.addPool(general, eagerObserver)
	m.install()
	m.await("the pool is at rest", func() bool { return m.settled(general, 2) })
	m.wantExercised(general)
	if after := slices.Sorted(slices.Values(m.nodes(general))); !slices.Equal(after, before) || len(m.sim.Writes()) != 2 {
		t.Errorf("the nodes were %v and are %v, after %+v", before, after, m.sim.Writes())
	}
}

func exerciseOnClusterAPI(f fleet) {
	const pool = "exercised"
	before := f.addGroup(pool, 1)
	f.addPool(fleetNamespace, pool, eagerObserver)
	f.install()
	f.await("the pool is at rest", func() bool { return f.settled(pool, 1) })
	f.wantExercised(pool)
	if after := f.machines(pool); !slices.Equal(after, before) {
		f.t.Errorf("the Machines were %v and are %v", before, after)
	}
}
