package e2e

import (
	"context"
	"fmt"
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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/capisim"
	"sluice.dev/sluice/internal/sandbox/controlplane"
)

const fleetNamespace = "fleet"

// fleet is a world whose Nodes come from Cluster API's own reconcilers.
type fleet struct {
	*world
	management *controlplane.Plane
	sim        *capisim.Sim
}

func newFleet(t *testing.T, separate bool) fleet {
	w := newWorld(t, setup{env: []string{"SLUICE_CLUSTERAPI_TIMEOUT=30s"}})
	f := fleet{world: w, management: w.plane}
	if separate {
		f.management = controlplane.ForTest(t, controlplane.Options{
			NoScheduler: true, NoControllerManager: true, Users: []controlplane.User{{Name: user}},
		})
		account, err := f.management.Account(user)
		w.check(err)
		w.keepSecret(account.Config.BearerToken)
		w.applyChart("clusterAPI.kubeconfigSecret=management")
		w.env = append(w.env, "SLUICE_MANAGEMENT_KUBECONFIG="+account.Kubeconfig)
	}
	w.check(capisim.InstallCRDs(t.Context(), f.management, capisim.V1Beta2))
	capisim.RunReconcilers(t, f.management)
	var err error
	f.sim, err = capisim.New(t.Context(), capisim.Config{
		Management: f.management.Config(), Version: capisim.V1Beta2, Namespace: fleetNamespace, Workload: w.plane.Config(),
	})
	w.check(err)
	if !separate {
		w.applyChart("clusterAPI.namespaces={"+fleetNamespace+"}", "clusterAPI.templates={simmachinetemplates}")
	}
	w.background(func(ctx context.Context) {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			if _, err := f.sim.Step(ctx); err != nil && ctx.Err() == nil {
				t.Errorf("run the Machines: %v", err)
			}
		}
	})
	return f
}

func (f fleet) step(name string, run func(fleet)) {
	f.world.step(name, func(w *world) { run(fleet{w, f.management, f.sim}) })
}

// addGroup returns the names of the Machines, oldest first.
func (f fleet) addGroup(name string, size int) []string {
	f.check(f.sim.AddGroup(f.t.Context(), capisim.MachineDeployment, name, size))
	f.await("the Machines of "+name+" exist", func() bool { return len(f.machines(name)) == size })
	return f.machines(name)
}

func (f fleet) machines(group string) []string {
	var names []string
	for _, server := range f.sim.Servers(group) {
		names = append(names, server.Name)
	}
	return names
}

// addPool gives the Pool no selector, so that Cluster API's annotations sort the Nodes.
func (f fleet) addPool(namespace, name string, spec api.PoolSpec) {
	spec.Provider = api.ProviderRef{ClusterAPI: &api.ClusterAPIRef{Namespace: namespace, Name: name}}
	spec.MaxNodes = new(int32(50))
	f.check(f.custom.Create(f.t.Context(), kube.Pools,
		&api.Pool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, &api.Pool{}))
}

func (f fleet) size(name string) int {
	size, err := f.sim.Size(f.t.Context(), capisim.MachineDeployment, name)
	f.check(err)
	return size
}

func (f fleet) settled(pool string, size int) bool {
	g, status := f.group(pool), f.pool(pool).Status
	return g.Known() && g.Size == size && g.Target == size &&
		g.Operation == nil && len(g.Removals) == 0 && int(status.Nodes) == size &&
		len(f.machines(pool)) == size && len(f.nodes(pool)) == size && f.size(pool) == size
}

func (f fleet) awaitSettled(pool string, size int) {
	f.t.Helper()
	f.await(fmt.Sprintf("pool %s has settled at %d", pool, size), func() bool { return f.settled(pool, size) })
}

// writes counts Sluice's requests to change Cluster API's objects whose names begin so.
func (f fleet) writes(prefix string) int {
	requests, err := f.management.Requests(sluiceUsers...)
	f.check(err)
	return len(slices.DeleteFunc(requests, func(r controlplane.Request) bool {
		return slices.Contains([]string{"get", "list", "watch"}, r.Verb) ||
			!strings.Contains(r.URI, "cluster.x-k8s.io") || !strings.HasPrefix(r.Name, prefix)
	}))
}

// wantRemoved checks that exactly these Machines of a group went, each annotated and
// empty, and returns the number of operations that it took.
func (f fleet) wantRemoved(group string, toRemove ...string) int {
	f.t.Helper()
	var gone []string
	annotations := map[string]bool{}
	for _, server := range f.sim.Removals() {
		if server.Group != group {
			continue
		}
		gone, annotations[server.Annotation] = append(gone, server.Name), true
		if !strings.HasPrefix(server.Annotation, "sluice/") || server.Pods > 0 {
			f.t.Errorf("Machine %s went with the annotation %q and %d pods", server.Name, server.Annotation, server.Pods)
		}
	}
	slices.Sort(gone)
	if !slices.Equal(gone, slices.Sorted(slices.Values(toRemove))) {
		f.t.Errorf("the Machines that went are %q, want %q", gone, toRemove)
	}
	return len(annotations)
}

func TestThreeRacingReplicasRemoveExactlyTheTwentyMachinesAskedFor(t *testing.T) {
	f := newFleet(t, false)
	machines := f.addGroup(general, exodusPool)
	f.addPool(fleetNamespace, general, exodusSpec)
	f.await("every Node is untainted", func() bool {
		nodes, err := f.core.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		f.check(err)
		return len(nodes.Items) == exodusPool &&
			!slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return len(n.Spec.Taints) > 0 })
	})
	e := &exodus{world: f.world, toRemove: machines[:exodusNodes], bystanders: machines[exodusNodes:]}
	f.addDeployment("web", exodusPods, podSpec("400m"))
	f.await("every pod runs", func() bool { e.pods = f.running("web"); return len(e.pods) == exodusPods })

	e.start(f.settled)
	e.leave(func() bool { return e.over(f.settled) },
		binaryEvent(events.TypeDeploymentChange, []byte(`{"kind":"MachineDeployment","namespace":"fleet","name":"general"}`)))

	if resizes := f.wantRemoved(general, e.toRemove...); resizes > exodusResizes {
		t.Errorf("it took %d resize requests, want at most %d", resizes, exodusResizes)
	}
	evicted, now, moved := f.evicted(), f.running("web"), 0
	for pod, node := range e.pods {
		if !slices.Contains(e.toRemove, node) {
			if now[pod] != node {
				t.Errorf("pod %s on bystander %s was lost", pod, node)
			}
			continue
		}
		moved++
		if !slices.Contains(evicted, pod) {
			t.Errorf("pod %s on removed node %s was not evicted", pod, node)
		}
	}
	if moved == 0 {
		t.Error("no removed node ran a pod, so no drain was tested")
	}
	f.wantTakeoverOffered(e.bystanders[0])
}

func TestWithASeparateManagementCluster(t *testing.T) {
	f := newFleet(t, true)
	// Stands for the control plane's Machines, which tell whose an empty group is.
	f.occupy(f.addGroup("system", 1)...)
	f.step("MistakesGiveAConditionAndNoWrite", mistakesGiveAConditionAndNoWrite)
	f.step("EmptyGroupGrowsForAPodAndGoesBackToZero", emptyGroupGrowsForAPodAndGoesBackToZero)
	f.step("TemplateChangeShowsWithoutATickAndNothingShrinksDuringItsRollout", templateChangeAndRollout)
	f.step("MachineThatNeverRegistersIsReplaced", machineThatNeverRegistersIsReplaced)
	f.step("ExerciseRemovesTheMachineThatItAdded", exerciseOnClusterAPI)
	f.step("MachinePoolGrowsFromZeroAndSaysThatItNeverShrinks", machinePoolGrowsFromZero)
}

func mistakesGiveAConditionAndNoWrite(f fleet) {
	sibling, err := capisim.New(f.t.Context(), capisim.Config{
		Management: f.management.Config(), Version: capisim.V1Beta2, Namespace: "sibling",
	})
	f.check(err)
	f.check(sibling.AddGroup(f.t.Context(), capisim.MachineDeployment, "theirs", 1))
	f.check(sibling.AddGroup(f.t.Context(), capisim.MachineDeployment, "theirs-empty", 0))
	f.await("the sibling's Machine runs", func() bool {
		settled, err := sibling.Step(f.t.Context())
		return settled && err == nil
	})

	hold := func(server *process, namespace, pool string, code events.Code) {
		f.addPool(namespace, pool, api.PoolSpec{})
		f.setMinNodes(pool, 2)
		f.tickUntil(server, pool+" is held by "+string(code), func() bool { return f.heldBy(pool, code) })
		f.deliver(server, tickEvent())
		f.check(f.custom.Delete(f.t.Context(), kube.Pools, "", pool, f.pool(pool).UID))
	}
	server := f.serve()
	hold(server, fleetNamespace, "missing", events.CodeGroupNotFound)
	hold(server, "sibling", "theirs", events.CodeWrongCluster)
	hold(server, "sibling", "theirs-empty", events.CodeWrongCluster)
	server.Kill()

	config, err := clientcmd.LoadFromFile(f.management.Kubeconfig)
	f.check(err)
	for _, user := range config.AuthInfos {
		user.Token = "a-token-that-nobody-knows"
		f.keepSecret(user.Token)
	}
	wrong := filepath.Join(f.dir, "kubeconfig-wrong")
	f.check(clientcmd.WriteToFile(*config, wrong))
	hold(f.serve("SLUICE_MANAGEMENT_KUBECONFIG="+wrong), fleetNamespace, "system", events.CodeUnauthorized)
	if n := f.writes(""); n > 0 {
		f.t.Errorf("the management cluster got %d writes", n)
	}
}

func emptyGroupGrowsForAPodAndGoesBackToZero(f fleet) {
	f.addGroup("batch", 0)
	f.addPool(fleetNamespace, "batch", api.PoolSpec{})
	f.install("SLUICE_GATHER=200ms")
	for round, pod := range []string{"first", "second"} {
		f.addPod(pod, podSpec(wholeNode))
		node := f.awaitRunning(pod)
		f.awaitSettled("batch", 1)
		if round == 0 {
			f.deletePod(pod)
			f.askToRemove(node)
			f.awaitSettled("batch", 0)
			f.wantRemoved("batch", node)
		}
	}
}

// withoutTicks returns a sink that passes on every other event, and notes when it last did.
func (f fleet) withoutTicks(server *process, last *atomic.Pointer[time.Time]) string {
	target, err := url.Parse(server.url)
	f.check(err)
	upstream := httputil.NewSingleHostReverseProxy(target)
	return f.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Ce-Type") == events.TypeTick {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		last.Store(nil)
		upstream.ServeHTTP(w, r)
		last.Store(new(time.Now()))
	}))
}

func templateChangeAndRollout(f fleet) {
	old := f.addGroup("web", 3)
	f.addPool(fleetNamespace, "web", api.PoolSpec{})
	counts := func(upToDate, outdated int32) func() bool {
		return func() bool {
			s := f.pool("web").Status
			return s.UpToDateNodes == upToDate && s.OutdatedNodes == outdated
		}
	}
	server := f.serve("SLUICE_GATHER=200ms")
	f.tickUntil(server, "the pool is known", func() bool { return f.settled("web", 3) && counts(3, 0)() })
	var lastEvent atomic.Pointer[time.Time]
	source := f.source(f.withoutTicks(server, &lastEvent))
	// Only the change itself may cause the pass that shows it.
	f.await("the events of the source's start are over", func() bool {
		at := lastEvent.Load()
		return at != nil && time.Since(*at) > 2500*time.Millisecond
	})

	// The new Machine does not register, so no Node changes, and the rollout stays at four Machines.
	f.sim.SpoilNext(1)
	f.check(f.sim.AddTemplate(f.t.Context(), "newer", "4", "16Gi"))
	f.check(f.sim.Patch(f.t.Context(), capisim.MachineDeployment, "web",
		`{spec: {template: {spec: {infrastructureRef: {name: newer}}}}}`))
	f.await("the status shows three outdated nodes", counts(0, 3))
	f.await("the rollout has begun", func() bool { return len(f.machines("web")) == 4 })
	source.Kill()

	f.source(server.url)
	f.deliver(server, eventAbout(events.TypeNode, f.askToRemove(old[0])))
	f.await("the plan keeps the node for the rollout", func() bool {
		return slices.ContainsFunc(f.decodePlan(f.get(server, "/v1/plan").body).Kept, func(k events.Kept) bool {
			return k.Node == old[0] &&
				slices.ContainsFunc(k.Reasons, func(r events.Reason) bool { return r.Code == events.CodeRollout })
		})
	})
	f.deliver(server, tickEvent())
	f.wantRemoved("web")

	f.check(f.sim.Objects(capisim.Machine).Delete(f.t.Context(), f.machines("web")[3], metav1.DeleteOptions{}))
	f.await("the rollout has ended", func() bool { return counts(3, 0)() && f.settled("web", 3) })
	if n := f.writes("web"); n > 0 {
		f.t.Errorf("Sluice wrote %d times during the rollout", n)
	}
	last := f.machines("web")
	f.askToRemove(last[0])
	f.awaitSettled("web", 2)
	if !slices.Equal(f.machines("web"), last[1:]) {
		f.t.Errorf("the Machines left are %q, want %q", f.machines("web"), last[1:])
	}
}

func machineThatNeverRegistersIsReplaced(f fleet) {
	healthy := f.addGroup("db", 2)
	f.sim.SpoilNext(1)
	f.check(f.sim.Patch(f.t.Context(), capisim.MachineDeployment, "db",
		`{metadata: {annotations: {cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "3"}}, spec: {replicas: 3}}`))
	f.await("the third Machine exists", func() bool { return len(f.machines("db")) == 3 })
	dud := f.machines("db")[2]
	f.addPool(fleetNamespace, "db", api.PoolSpec{})
	f.setMinNodes("db", 3)
	f.install("SLUICE_PROVISION_TIMEOUT=6s", "SLUICE_BACKOFF=500ms", "SLUICE_GATHER=200ms")
	f.awaitSettled("db", 3)
	f.wantRemoved("db", dud)
	if !slices.Equal(f.machines("db")[:2], healthy) {
		f.t.Errorf("the Machines are %q, want them to start with %q", f.machines("db"), healthy)
	}
	f.await("a warning quotes the Machine's condition", func() bool {
		list, err := f.core.CoreV1().Events("").List(f.t.Context(), metav1.ListOptions{FieldSelector: "type=Warning"})
		f.check(err)
		return slices.ContainsFunc(list.Items, func(e corev1.Event) bool {
			return strings.Contains(e.Message, dud) && strings.Contains(e.Message, "Quota exceeded")
		})
	})
}

func machinePoolGrowsFromZero(f fleet) {
	const name = "scaleset"
	ctx := f.t.Context()
	f.check(capisim.InstallMachinePools(ctx, f.management, capisim.V1Beta2))
	f.check(f.sim.AddGroup(ctx, capisim.MachinePool, name, 0))
	f.check(f.sim.Patch(ctx, capisim.MachinePool, name, fmt.Sprintf(
		`{metadata: {annotations: {capacity.cluster-autoscaler.kubernetes.io/labels: %s=%s}}}`, capisim.GroupLabel, name)))
	ref := api.ProviderRef{ClusterAPI: &api.ClusterAPIRef{Namespace: fleetNamespace, Kind: api.MachinePool, Name: name}}
	f.check(f.custom.Create(ctx, kube.Pools,
		&api.Pool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: api.PoolSpec{Provider: ref, MaxNodes: new(int32(5))}}, &api.Pool{}))
	f.install("SLUICE_GATHER=200ms")

	spec := podSpec(wholeNode)
	spec.NodeSelector = map[string]string{capisim.GroupLabel: name}
	f.addPod("on-"+name, spec)
	f.awaitRunning("on-" + name)
	f.await("the Pool has its Node, and says that it only grows", func() bool {
		return f.pool(name).Status.Nodes == 1 && f.condition(name, api.ConditionDegraded).Reason == string(events.CodeVictimsIgnored)
	})
	if size, err := f.sim.Size(ctx, capisim.MachinePool, name); size != 1 || err != nil {
		f.t.Errorf("got %d replicas and the error %v, want 1", size, err)
	}
	f.operate(nil, "takeover --dry-run --pool "+name, 0, "Sluice will remove no node of pool "+name)
}
