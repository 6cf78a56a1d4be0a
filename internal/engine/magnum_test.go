package engine_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
)

func TestHeatGroupShedsAFailedBuildAndShrinksAgain(t *testing.T) {
	for name, tc := range map[string]struct {
		from, to int
		fault    magnumsim.Fault
		shed     string
		want     []string
	}{
		"the only new one":   {4, 5, magnumsim.NoValidHost, "[4]", []string{"a=5", "a=4", "a=5", "a=4"}},
		"not the last index": {2, 4, magnumsim.FirstBuildFails, "[2]", []string{"a=4", "a=3", "a=4", "a=3"}},
		"from zero":          {0, 1, magnumsim.NoValidHost, "[0]", []string{"a=1", "a=0", "a=1", "a=0"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newMagnumRig(t, magnumsim.Heat, 20*time.Second)
			r.nodeGroup(magnumsim.GroupSpec{Name: "a", Count: tc.from})
			r.magnum.cluster.Inject("a", tc.fault)
			r.demand("a", tc.to)
			r.await("the failed server goes", 3*time.Minute, func() bool { return len(r.resizes()) == 2 })
			is(t, "listed for removal", fmt.Sprint(r.magnum.Writes()[1].ToRemove), tc.shed)
			is(t, "reported", r.condition("a", api.ConditionDegraded), "OutOfStock")
			r.await("the pods are served", 10*time.Minute, r.allBound)
			r.demand("a", 0)
			r.remove(r.magnum.cluster.Servers("a")[0].Name)
			r.await("the next shrink", 3*time.Minute, func() bool { return len(r.resizes()) == 4 })
			equal(t, "resizes", r.resizes(), tc.want)
		})
	}
}

func TestFailedBuildThatCannotBeShedSafelyIsLeftToAPersonWhoIsToldHow(t *testing.T) {
	for name, tc := range map[string]struct {
		driver magnumsim.Driver
		fault  magnumsim.Fault
		want   string
	}{
		"Heat made no server":  {magnumsim.Heat, magnumsim.QuotaExceeded, "--nodegroup a --nodes-to-remove <index> %s 2`"},
		"it runs without Node": {magnumsim.Heat, magnumsim.NeverRegisters, "--nodegroup a --nodes-to-remove 2 %s 2`"},
		"magnum-cluster-api":   {magnumsim.ClusterAPI, magnumsim.NoValidHost, "--nodegroup a %s 2`"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newMagnumRig(t, tc.driver, 20*time.Second)
			servers := r.nodeGroup(magnumsim.GroupSpec{Name: "a", Count: 2})
			r.magnum.cluster.Inject("a", tc.fault)
			r.demand("a", 3)
			r.run(time.Minute)
			r.demand("a", 0)
			r.remove(servers[0].Name)
			r.run(20 * time.Minute)
			equal(t, "resizes", r.resizes(), []string{"a=3"})
			pool := &api.Pool{}
			r.must(r.client.Get(r.ctx, kube.Pools, "", "a", pool))
			if status := fmt.Sprint(pool.Status.Conditions); !strings.Contains(status, fmt.Sprintf(tc.want, r.magnum.cluster.UUID)) {
				t.Errorf("the Pool says %s", status)
			}
		})
	}
}

func withoutCloudController(t *testing.T, edits ...func(*api.PoolSpec)) (*rig, []magnumsim.Server) {
	r := newMagnumRig(t, magnumsim.Heat, 20*time.Second, func(c *magnumsim.Config) { c.NoCloudController = true })
	return r, r.nodeGroup(magnumsim.GroupSpec{Name: "a", Count: 2}, edits...)
}

func TestNodeOfARemovedServerIsDeletedOnceTheServerIsGone(t *testing.T) {
	r, servers := withoutCloudController(t)
	r.remove(servers[0].Name)
	r.await("the Node is gone", 3*time.Minute, func() bool { return !r.hasNode(servers[0].Name) })
	is(t, "servers left by then", len(r.magnum.cluster.Servers("a")), 1)
	r.rest()
	is(t, "ever reported", r.hasEvent("kubectl delete node"), false)
}

func TestNodeThatSluiceMayNotDeleteIsReportedAndTriedAgain(t *testing.T) {
	r, servers := withoutCloudController(t)
	for range 100 {
		r.replicas[0].once(http.MethodDelete, nodePath, answer(metav1.Status{Status: metav1.StatusFailure, Code: 403}))
	}
	r.remove(servers[0].Name)
	r.run(4 * time.Minute)
	is(t, "reported", r.condition("a", api.ConditionDegraded), "LeftoverNode")
	r.replicas[0].clearTraps()
	r.await("the Node is gone", 2*time.Minute, func() bool { return !r.hasNode(servers[0].Name) })
}

func TestOnlyADeadNodeWhoseServerNovaHasForgottenIsDeleted(t *testing.T) {
	setReady := func(r *rig, name string, status corev1.ConditionStatus) {
		node, err := r.typed.CoreV1().Nodes().Get(r.ctx, name, metav1.GetOptions{})
		r.must(err)
		node.Status.Conditions = []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.NewTime(r.now())},
		}
		_, err = r.typed.CoreV1().Nodes().UpdateStatus(r.ctx, node, metav1.UpdateOptions{})
		r.must(err)
	}
	exercise := func(r *rig, added *corev1.Node) {
		r.editPool("a", func(s *api.PoolSpec) { s.Mode = api.ModeObserve })
		p := &api.Pool{}
		r.must(r.client.Get(r.ctx, kube.Pools, "", "a", p))
		r.editLedger(func(l *api.LedgerSpec) {
			l.Group(p.Spec.Provider.Key()).Exercise = &api.Exercise{
				Since: api.At(r.now()), Until: api.At(r.now().Add(time.Hour)), PoolUID: p.UID, PoolGeneration: p.Generation,
				Node: added.Name, NodeUID: added.UID,
			}
		})
	}
	for name, tc := range map[string]struct {
		happen func(*rig, magnumsim.Server)
		stays  bool
	}{
		"deleted by hand": {happen: func(r *rig, s magnumsim.Server) { r.magnum.DeleteServer(s.ID) }},
		"renamed and unready": {stays: true, happen: func(r *rig, s magnumsim.Server) {
			r.magnum.RenameServer(s.ID, "under-repair")
			setReady(r, s.Name, corev1.ConditionUnknown)
		}},
		"still Ready": {stays: true, happen: func(r *rig, s magnumsim.Server) {
			r.magnum.DeleteServer(s.ID)
			r.stepWorld()
			setReady(r, s.Name, corev1.ConditionTrue)
		}},
		"mode Observe": {stays: true, happen: func(r *rig, s magnumsim.Server) {
			r.editPool("a", func(s *api.PoolSpec) { s.Mode = api.ModeObserve })
			r.magnum.DeleteServer(s.ID)
		}},
		"mode Observe, beside an exercise": {stays: true, happen: func(r *rig, s magnumsim.Server) {
			exercise(r, &corev1.Node{})
			r.magnum.DeleteServer(s.ID)
		}},
		"mode Observe, added by an exercise": {happen: func(r *rig, s magnumsim.Server) {
			node, err := r.typed.CoreV1().Nodes().Get(r.ctx, s.Name, metav1.GetOptions{})
			r.must(err)
			r.magnum.DeleteServer(s.ID)
			r.stepWorld()
			exercise(r, node)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r, servers := withoutCloudController(t)
			tc.happen(r, servers[0])
			r.stepWorld()
			r.stepWorld()
			r.skip(r.settings.Refresh)
			r.must(r.deliver(tick))
			r.run(time.Minute)
			is(t, "the Node stays", r.hasNode(servers[0].Name), tc.stays)
		})
	}
}
