package e2e

import (
	"context"
	"io/fs"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/deploy"
	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/chart"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const applyCRDs = "kubectl apply --server-side --force-conflicts"

// switchCRDs returns once the API server stores and publishes Ledgers by these CRDs.
func (w *world) switchCRDs(crds fs.FS, current bool) {
	w.t.Helper()
	w.check(w.plane.InstallCRDs(w.t.Context(), crds))
	rest := w.core.CoreV1().RESTClient()
	w.await("the CRDs are in force", func() bool {
		stored, _ := rest.Patch(types.MergePatchType).AbsPath(customResources, "ledgers", api.LedgerName).
			Param("dryRun", metav1.DryRunAll).Body([]byte(`{"spec":{"intact":true}}`)).DoRaw(w.t.Context())
		published, err := rest.Get().AbsPath("/openapi/v3" + strings.TrimSuffix(customResources, "/")).DoRaw(w.t.Context())
		return err == nil && strings.Contains(string(stored), `"intact":true`) == current &&
			strings.Contains(string(published), `"intact"`) == current
	})
}

func (w *world) rawLedger() string {
	w.t.Helper()
	text, err := w.core.CoreV1().RESTClient().Get().AbsPath(customResources, "ledgers", api.LedgerName).DoRaw(w.t.Context())
	w.check(err)
	return string(text)
}

func (w *world) wantTickRefused(server *process) {
	w.t.Helper()
	before := w.ledger().ResourceVersion
	if r := w.post(server, tickEvent()); r.status != http.StatusServiceUnavailable {
		w.t.Errorf("a tick got %s, want 503", r)
	}
	if w.ledger().ResourceVersion != before {
		w.t.Error("the Ledger was written")
	}
	w.await("the log names the command", func() bool { return strings.Contains(server.Log(), applyCRDs) })
}

// wantMistypedPoolToStayEditable checks a Pool that today's CRD would refuse, and then deletes it.
func (w *world) wantMistypedPoolToStayEditable(server *process) {
	w.t.Helper()
	w.patch(kube.Pools, "mistyped", `{"spec":{"maxNodes":2}}`)
	w.tickUntil(server, "the Pool names its mistake", func() bool {
		return strings.Contains(w.condition("mistyped", api.ConditionDegraded).Message, `timeZone: "Paris" must be a zone`)
	})
	w.check(w.custom.Delete(w.t.Context(), kube.Pools, "", "mistyped", w.pool("mistyped").UID))
}

// wantMistypedGroupToHold checks a PoolGroup that today's CRD would refuse, and then deletes it.
func (w *world) wantMistypedGroupToHold(server *process) {
	w.t.Helper()
	group := &api.PoolGroup{}
	w.tickUntil(server, "the group and the Pool say that they are held", func() bool {
		w.check(w.custom.Get(w.t.Context(), kube.PoolGroups, "", "mistyped", group))
		return meta.IsStatusConditionFalse(group.Status.Conditions, api.ConditionReady) &&
			w.heldBy(general, events.CodeInvalidPool)
	})
	w.operate(nil, "doctor", 1, "FAIL pools PoolGroup mistyped")
	w.patch(kube.PoolGroups, group.Name, `{"metadata":{"labels":{"still":"editable"}}}`)
	w.check(w.custom.Delete(w.t.Context(), kube.PoolGroups, "", group.Name, group.UID))
}

// servePrevious returns a ready replica of the previous release.
func (w *world) servePrevious() *process {
	w.t.Helper()
	credentials := []string{"KUBECONFIG=" + w.credentials["sluice"].Kubeconfig}
	p, err := w.startProgram(w.previous.binary(), slices.Concat(credentials, w.env), "serve")
	w.check(err)
	p, err = w.awaitListening(p)
	w.check(err)
	w.await(p.Name+" is ready", func() bool { return w.get(p, "/readyz").status == http.StatusOK })
	return p
}

// holdResizes keeps each write to the cloud on its way until release. arrived is closed by the first.
func (w *world) holdResizes() (arrived <-chan struct{}, release func()) {
	first, released := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(first) })
	w.cloud.SetHooks(func(ovhsim.Write) {
		arrive()
		select {
		case <-released:
		case <-w.t.Context().Done():
		}
	}, nil)
	return first, func() { close(released) }
}

// Beside the pool that is drained, one grows during the upgrade, and one has a node whose delay is running.
const growing, idle = "growing", "idle"

// inProgress is what a Ledger knows that nothing else in the cluster does.
type inProgress struct {
	drainID, operation string
	attempt            int
	unneeded           []api.Unneeded
}

func (w *world) inProgress(draining string) inProgress {
	w.t.Helper()
	removal, operation, unneeded := w.group(general).Removal(draining), w.group(growing).Operation, w.group(idle).Unneeded
	if removal == nil || removal.Phase != api.PhaseEvicting || operation == nil || len(unneeded) == 0 {
		w.t.Fatalf("want a drain, a resize and a timer in the Ledger: %s", w.rawLedger())
	}
	return inProgress{drainID: removal.DrainID, operation: operation.Key, attempt: operation.Attempt, unneeded: unneeded}
}

func TestTheNewReleaseFinishesWhatThePreviousOneBegan(t *testing.T) {
	apart := ovhsim.Template{Taints: []corev1.Taint{{Key: "apart", Effect: corev1.TaintEffectNoSchedule}}}
	w := newWorld(t, setup{
		previous: true,
		pools: []ovhsim.PoolSpec{
			{Name: general, Desired: 2}, {Name: growing, Template: apart}, {Name: idle, Desired: 1, Template: apart},
		},
		// One request is on its way for as long as the upgrade takes.
		env: []string{"SLUICE_GATHER=1s", "SLUICE_ATTEMPT_LIFETIME=80s", "SLUICE_OVH_TIMEOUT=80s", "SLUICE_PASS_TIMEOUT=90s"},
	})
	helm := chart.ForTest(t)
	nodes := w.oldestFirst(general)
	draining := nodes[0]
	w.drainProtect(nodes[1], true)
	w.drainApp("db", draining, 3)
	w.drainStopAfter(kubelet.Never, "db-0", "db-1", "db-2")
	judge := w.watchDisruptions()
	w.addPool(general, api.PoolSpec{ScaleDown: api.ScaleDown{After: "0s"}})
	w.addPool(growing, api.PoolSpec{})
	w.addPool(idle, api.PoolSpec{ScaleDown: api.ScaleDown{After: "1h"}})

	// evictNext lets the terminating pod end, if there is one, and ticks these replicas until the next is evicted.
	evictNext := func(left int, replicas ...*process) {
		t.Helper()
		_, terminating := w.drainPods(draining)
		w.drainStopAfter("0s", terminating...)
		w.await("the next pod is evicted", func() bool {
			for _, p := range replicas {
				w.post(p, tickEvent())
			}
			running, _ := w.drainPods(draining)
			return len(running) == left
		})
	}
	sender, old := w.servePrevious(), w.servePrevious()
	evictNext(2, sender, old)

	// With the old CRDs, nothing of the new release starts or acts.
	if err := helm.Upgrade(w.plane.Kubeconfig, baseValues...); err == nil || !strings.Contains(err.Error(), applyCRDs) {
		t.Errorf("helm upgrade gave %v, want a refusal that names the command", err)
	}
	w.applyChart() // as where Helm cannot see the cluster
	server, err := w.startListening("serve")
	w.check(err)
	w.await("the replica says why it is not ready", func() bool {
		return strings.Contains(w.get(server, "/readyz").body, applyCRDs)
	})
	w.wantTickRefused(server)
	if said := w.run(nil, "doctor").Output(); !strings.Contains(said, applyCRDs) {
		t.Errorf("doctor does not name the command: %s", said)
	}

	// An old replica's resize is on its way.
	arrived, release := w.holdResizes()
	w.setMinNodes(growing, 1)
	senderIsDone := w.background(func(ctx context.Context) {
		_ = poll(ctx, func() bool { // the wait below fails if this does
			w.post(sender, tickEvent())
			return closed(arrived)
		})
	})
	w.await("the resize is on its way", func() bool { return closed(arrived) })
	begun := w.inProgress(draining)

	// With the new CRDs the old replicas go on.
	w.switchCRDs(deploy.CRDs(), true)
	evictNext(1, old)
	if schema := w.ledger().Spec.Schema; schema != 1 {
		t.Fatalf("the Ledger has schema %d before any pass of the new release", schema)
	}

	// The new replica's first write shuts them out, and loses nothing.
	w.await("the replica is ready", func() bool { return w.get(server, "/readyz").status == http.StatusOK })
	evictNext(0, old, server)
	if schema := w.ledger().Spec.Schema; schema != 2 {
		t.Errorf("the Ledger has schema %d, which an old replica would rewrite", schema)
	}
	if now := w.inProgress(draining); !reflect.DeepEqual(now, begun) {
		t.Errorf("the previous release stored %+v, and the new one %+v", begun, now)
	}
	upgraded := w.rawLedger()
	release()
	senderIsDone()
	if r := w.post(old, tickEvent()); r.status != http.StatusServiceUnavailable {
		t.Errorf("an old replica answered %s, want 503", r)
	}
	if now := w.rawLedger(); now != upgraded {
		t.Errorf("an old replica changed the Ledger from %s\nto %s", upgraded, now)
	}
	sender.Kill()
	old.Kill()

	// It finishes the resize, of whose outcome it never heard, and the drain.
	w.drainProtect(w.nodes(idle)[0], true)
	_, terminating := w.drainPods(draining)
	w.drainStopAfter("0s", terminating...)
	w.tickUntil(server, "both pools have settled", func() bool { return w.settled(growing, 1) && w.settled(general, 1) })
	w.wantResizes(resize(growing, 0, 1), resize(general, 2, 1, draining))
	judge.wantWithin("db", 1)
	w.awaitCleanedUp()
	if g := w.group(growing); g.GivenUp != nil || g.Warning != nil {
		t.Errorf("the resize was not simply confirmed: given up %v, warning %+v", g.GivenUp != nil, g.Warning)
	}

	w.wantRolledBackCRDsToLoseNothing(server)
	w.check(helm.Upgrade(w.plane.Kubeconfig, baseValues...))

	// These CRDs keep what a later release stores.
	later := `{"spec":{"schema":3,"later":"kept","wave":{"since":"2026-01-05T09:00:00.000000Z","later":"kept"}}}`
	w.patch(kube.Ledgers, api.LedgerName, later)
	if now := w.rawLedger(); strings.Count(now, `"later":"kept"`) != 2 {
		t.Errorf("fields of a later release were dropped: %s", now)
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// wantRolledBackCRDsToLoseNothing checks that Sluice neither acts without the fields that the old CRDs hide, nor erases them.
func (w *world) wantRolledBackCRDsToLoseNothing(server *process) {
	w.t.Helper()
	whole, resizes := w.rawLedger(), w.resizes()
	w.switchCRDs(w.previous.crds(), false)
	const typos = "{maxNodes: 1, limits: {cpus: 4}, selector: " +
		"{matchExpressions: [{key: nodepool, operator: in, values: [general]}]}}"
	w.check(w.apply("PoolGroup", "mistyped", typos))
	w.check(w.apply("Pool", "mistyped", `{provider: {ovh: {nodePool: mistyped}}, maxNodes: 1, priority: 2147483647,
  headroom: {cpu: "-1"}, scaleDown: {budgets: [{nodes: -1}]},
  schedules: [{cron: daily, duration: 1h, timeZone: Paris, minNodes: 1}]}`))
	w.setMinNodes(general, 2)
	w.wantTickRefused(server)
	w.switchCRDs(deploy.CRDs(), true)
	if now := w.rawLedger(); now != whole {
		w.t.Errorf("the Ledger was %s\nand is %s", whole, now)
	}
	w.wantMistypedPoolToStayEditable(server)
	w.wantMistypedGroupToHold(server)
	w.wantResizes(resizes...)
}
