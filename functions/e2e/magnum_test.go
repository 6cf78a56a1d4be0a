package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
)

// magnumWorld is a world whose Nodes come from Magnum's Heat driver.
type magnumWorld struct {
	*world
	sim     *magnumsim.Sim
	cluster *magnumsim.Cluster
}

func newMagnumWorld(t *testing.T, minor int, env ...string) magnumWorld {
	w := newWorld(t, setup{})
	const stage = 100 * time.Millisecond
	m := magnumWorld{world: w, sim: magnumsim.New(magnumsim.Config{
		MaxVersion: minor, Kubernetes: w.core, PageSize: 12, Shuffle: true,
		Timings: magnumsim.Timings{Queue: 2 * stage, Phase: 5 * stage, Build: stage, Delete: 2 * stage},
	})}
	m.cluster = m.sim.AddCluster(magnumsim.ClusterSpec{Name: "shop", Joins: true})
	credentials := m.sim.Accounts()
	w.keepSecret(credentials.CredentialSecret)
	url := w.listen(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if token := r.Header.Get("X-Auth-Token"); token != "" {
			w.keepSecret(token)
		}
		m.sim.ServeHTTP(rw, r)
	}))
	w.env = slices.Concat(w.env, []string{
		"OS_AUTH_URL=" + url + magnumsim.IdentityPath, "OS_APPLICATION_CREDENTIAL_ID=" + credentials.CredentialID,
		"OS_APPLICATION_CREDENTIAL_SECRET=" + credentials.CredentialSecret,
		"SLUICE_MAGNUM_CLUSTER=" + m.cluster.UUID, "SLUICE_MAGNUM_DRIVER=heat",
		"SLUICE_MAGNUM_SETTLE=2s", "SLUICE_MAGNUM_TIMEOUT=30s",
	}, env)
	w.background(func(ctx context.Context) { m.sim.Run(ctx, stage) })
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("Magnum received %+v", m.sim.Writes())
		}
	})
	return m
}

func (m magnumWorld) step(name string, f func(magnumWorld)) {
	m.world.step(name, func(w *world) { f(magnumWorld{w, m.sim, m.cluster}) })
}

// addGroup returns the group's Nodes, oldest first. Left to choose, Heat removes from the end.
func (m magnumWorld) addGroup(name string, size int) []string {
	m.t.Helper()
	// The label is for the tests' own lookups. Sluice goes by Magnum's.
	m.cluster.AddGroup(magnumsim.GroupSpec{Name: name, Count: size, NodeLabels: map[string]string{"nodepool": name}})
	m.await("the Nodes have registered", func() bool { return len(m.nodes(name)) == size })
	var names []string
	for _, s := range m.cluster.Servers(name) {
		names = append(names, s.Name)
	}
	return names
}

func (m magnumWorld) addPool(name string, spec api.PoolSpec) {
	m.t.Helper()
	spec.Provider, spec.MaxNodes = api.ProviderRef{Magnum: &api.MagnumRef{NodeGroup: name}}, new(int32(50))
	m.check(m.custom.Create(m.t.Context(), kube.Pools,
		&api.Pool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, &api.Pool{}))
}

func (m magnumWorld) settled(pool string, size int) bool {
	g := m.group(pool)
	return g.Known() && g.Size == size && g.Target == size && g.Operation == nil &&
		len(g.Removals) == 0 && int(m.pool(pool).Status.Nodes) == size &&
		m.cluster.Group(pool).Count == size && len(m.cluster.Servers(pool)) == size && len(m.nodes(pool)) == size
}

// says reports whether one of a Pool's conditions has this reason and text.
func (m magnumWorld) says(pool string, code events.Code, text string) bool {
	return slices.ContainsFunc(m.pool(pool).Status.Conditions, func(c metav1.Condition) bool {
		return c.Reason == string(code) && strings.Contains(c.Message, text)
	})
}

// warnings returns the reasons and messages of the Warning Events about a Pool.
func (m magnumWorld) warnings(pool string) string {
	list, err := m.core.CoreV1().Events("").List(m.t.Context(), metav1.ListOptions{
		FieldSelector: "type=Warning,involvedObject.name=" + pool,
	})
	m.check(err)
	var text strings.Builder
	for _, e := range list.Items {
		fmt.Fprintln(&text, e.Reason, e.Message)
	}
	return text.String()
}

// wantCounts checks that a group was asked for these sizes and no other, and that no write did harm.
func (m magnumWorld) wantCounts(group string, want ...int) {
	m.t.Helper()
	var got []int
	for _, w := range m.sim.Writes() {
		if w.Group == group {
			got = append(got, w.Count)
		}
	}
	if !slices.Equal(got, want) {
		m.t.Errorf("%s was set to %v, want %v", group, got, want)
	}
	for _, violation := range m.sim.Violations() {
		m.t.Error(violation)
	}
}

// magnumExodus runs the race of an [exodus] against Magnum, and lists all that went wrong.
func magnumExodus(m magnumWorld) []string {
	nodes := m.addGroup(general, exodusPool)
	m.addPool(general, exodusSpec)
	e := exodusFrom(m.world, nodes)
	e.start(m.settled)
	m.cluster.Inject(general, magnumsim.FlipBack)
	e.leave(func() bool { return len(m.sim.Violations()) > 0 || e.over(m.settled) })
	return m.judge(e)
}

func (m magnumWorld) judge(e *exodus) []string {
	faults := m.sim.Violations()
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	writes := m.sim.Writes()
	if len(writes) > exodusResizes || slices.ContainsFunc(writes, func(w magnumsim.Write) bool { return !w.Applied }) {
		fault("the resize requests were %+v, want at most %d, and all applied", writes, exodusResizes)
	}
	var removed []string
	for _, removal := range m.sim.Removals() {
		removed = append(removed, removal.Server.Name)
	}
	return append(faults, e.judgeCluster(removed)...)
}

func TestOnMagnumThreeRacingReplicasRemoveExactlyTheTwentyNodesAskedFor(t *testing.T) {
	m := newMagnumWorld(t, 10)
	for _, fault := range magnumExodus(m) {
		t.Error(fault)
	}
	t.Logf("resize requests: %d", len(m.sim.Writes()))
	m.wantTakeoverOffered(m.nodes(general)[0])
}

// keeps asks for a node's removal, and waits until the plan refuses it with this text.
func (m magnumWorld) keeps(server *process, node, text string) {
	m.t.Helper()
	m.deliver(server, eventAbout(events.TypeNode, m.askToRemove(node)))
	m.tickUntil(server, "the plan says why "+node+" stays", func() bool {
		r := m.get(server, "/v1/plan")
		return r.status == http.StatusOK && slices.ContainsFunc(m.decodePlan(r.body).Kept, func(k events.Kept) bool {
			return k.Node == node && strings.Contains(fmt.Sprint(k.Reasons), text)
		})
	})
}

func TestOnMagnumEachTroubleIsNamedAndHarmsNoNode(t *testing.T) {
	m := newMagnumWorld(t, 9, "SLUICE_GATHER=0s")

	m.step("a wrong credential", func(m magnumWorld) {
		m.addGroup("locked", 1)
		m.addPool("locked", api.PoolSpec{MinNodes: 2})
		wrong := rand.Text()
		m.keepSecret(wrong)
		m.tickUntil(m.serve("OS_APPLICATION_CREDENTIAL_SECRET="+wrong), "the Pool says so", func() bool {
			return m.says("locked", events.CodeUnauthorized, "Keystone")
		})
		m.wantCounts("locked")
	})
	m.step("another cluster", func(m magnumWorld) {
		sibling := m.sim.AddCluster(magnumsim.ClusterSpec{Name: "staging"})
		sibling.AddGroup(magnumsim.GroupSpec{Name: "locked", Count: 1})
		m.tickUntil(m.serve("SLUICE_MAGNUM_CLUSTER=staging"), "the Pool says so", func() bool {
			return m.says("locked", events.CodeWrongCluster, "SLUICE_MAGNUM_CLUSTER")
		})
		m.wantCounts("locked")
		m.setMinNodes("locked", 1)
	})
	server := m.serve()
	m.step("a missing group", func(m magnumWorld) {
		m.addPool("absent", api.PoolSpec{MinNodes: 1})
		m.tickUntil(server, "the Pool says so", func() bool { return m.says("absent", events.CodeGroupNotFound, "absent") })
		if writes := m.sim.Writes(); len(writes) > 0 {
			m.t.Errorf("Magnum received %+v", writes)
		}
	})
	m.step("the last node on microversion 1.9", func(m magnumWorld) {
		node := m.addGroup("last", 1)[0]
		m.addPool("last", api.PoolSpec{})
		m.keeps(server, node, "microversion 1.9")
		if status := fmt.Sprint(m.pool("last").Status); !strings.Contains(status, "microversion 1.9") ||
			len(m.group("last").Removals) > 0 {
			m.t.Errorf("the status is %s, and the removals are %+v", status, m.group("last").Removals)
		}
		m.wantCounts("last")
	})
	m.step("a server deleted by hand", func(m magnumWorld) {
		nodes := m.addGroup("holed", 5)
		m.addPool("holed", api.PoolSpec{})
		m.tickUntil(server, "the pool is known", func() bool { return m.settled("holed", 5) })
		m.sim.DeleteServer(m.cluster.Servers("holed")[0].ID)
		m.await("its Node is gone", func() bool { return len(m.nodes("holed")) == 4 })
		m.keeps(server, nodes[1], "deleted by hand")
		m.tickUntil(server, "the Pool warns", func() bool {
			return m.says("holed", events.CodeMembersInDoubt, "deleted by hand")
		})
		m.wantCounts("holed")
		if left := m.nodes("holed"); !slices.Equal(left, nodes[1:]) {
			m.t.Errorf("the nodes left are %q, want %q", left, nodes[1:])
		}
	})
}

func TestOnMagnumAFailedGrowIsReportedAndMadeGood(t *testing.T) {
	m := newMagnumWorld(t, 10, "SLUICE_PROVISION_TIMEOUT=5s", "SLUICE_BACKOFF=1s", "SLUICE_ATTEMPT_LIFETIME=4s")
	healthy := m.addGroup("silent", 2)
	m.addGroup("refused", 0)
	m.cluster.Inject("silent", magnumsim.NeverRegisters)
	m.cluster.Inject("refused", magnumsim.DriverFails)
	m.addPool("silent", api.PoolSpec{MinNodes: 3})
	m.addPool("refused", api.PoolSpec{MinNodes: 1})
	m.install()

	m.step("a server that never registers", func(m magnumWorld) {
		m.await("it is replaced, with a warning", func() bool {
			return len(m.nodes("silent")) == 3 && strings.Contains(m.warnings("silent"), "has not built")
		})
		m.wantCounts("silent", 3, 4)
		if nodes := m.nodes("silent"); !slices.Equal(nodes[:2], healthy) {
			m.t.Errorf("the nodes are %q, want them to start with %q", nodes, healthy)
		}
	})
	m.step("a count that falls back", func(m magnumWorld) {
		m.await("the group has left zero after all", func() bool { return m.settled("refused", 1) })
		m.wantCounts("refused", 1, 1)
		if said := m.warnings("refused"); !strings.Contains(said, "the driver refused") ||
			strings.Contains(said, string(events.CodeSizeAdopted)) {
			m.t.Errorf("the warnings are %q, want the driver's failure and no other writer", said)
		}
	})
}
