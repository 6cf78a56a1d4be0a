package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/deploy"
	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/chart"
)

// schema1CRDs are those of the release that wrote Ledgers of schema 1.
var schema1CRDs = os.DirFS("../../deploy/testdata/schema1")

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
	w.wantResizes()
	w.patch(kube.PoolGroups, group.Name, `{"metadata":{"labels":{"still":"editable"}}}`)
	w.check(w.custom.Delete(w.t.Context(), kube.PoolGroups, "", group.Name, group.UID))
}

func TestAnUpgradeLosesNothingWhicheverCRDsItMeets(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1)})
	w.addPool(general, api.PoolSpec{MinNodes: 1})
	helm := chart.ForTest(t)
	w.check(helm.Install(w.plane.Kubeconfig, baseValues...))
	first := w.serve()
	w.tickUntilSettled(first, general, 1)
	first.Kill()
	w.patch(kube.Ledgers, api.LedgerName, `{"spec":{"schema":1,"intact":null}}`)
	w.switchCRDs(schema1CRDs, false)

	const typos = "{maxNodes: 1, limits: {cpus: 4}, selector: " +
		"{matchExpressions: [{key: nodepool, operator: in, values: [general]}]}}"
	w.check(w.apply("PoolGroup", "mistyped", typos))

	// With the old CRDs, nothing of the new release starts or acts.
	if err := helm.Upgrade(w.plane.Kubeconfig, baseValues...); err == nil || !strings.Contains(err.Error(), applyCRDs) {
		t.Errorf("helm upgrade gave %v, want a refusal that names the command", err)
	}
	server, err := w.startListening("serve")
	w.check(err)
	w.await("the replica says why it is not ready", func() bool {
		return strings.Contains(w.get(server, "/readyz").body, applyCRDs)
	})
	w.setMinNodes(general, 2)
	w.wantTickRefused(server)
	w.wantResizes()
	if said := w.run(nil, "doctor").Output(); !strings.Contains(said, applyCRDs) {
		t.Errorf("doctor does not name the command: %s", said)
	}

	// With the new ones it goes on, and its first write shuts out the old replicas.
	w.switchCRDs(deploy.CRDs(), true)
	w.await("the replica is ready", func() bool { return w.get(server, "/readyz").status == http.StatusOK })
	w.wantMistypedGroupToHold(server)
	w.tickUntilSettled(server, general, 2)
	if schema := w.ledger().Spec.Schema; schema != 2 {
		t.Errorf("the Ledger has schema %d, which an old replica would rewrite", schema)
	}

	// CRDs that are rolled back hide fields. Sluice neither acts without them nor erases them.
	whole := w.rawLedger()
	w.switchCRDs(schema1CRDs, false)
	w.setMinNodes(general, 3)
	w.wantTickRefused(server)
	w.switchCRDs(deploy.CRDs(), true)
	if now := w.rawLedger(); now != whole {
		t.Errorf("the Ledger was %s\nand is %s", whole, now)
	}
	w.wantResizes(resize(general, 1, 2))
	w.check(helm.Upgrade(w.plane.Kubeconfig, baseValues...))

	// These CRDs keep what a later release stores.
	later := `{"spec":{"schema":3,"later":"kept","wave":{"since":"2026-01-05T09:00:00.000000Z","later":"kept"}}}`
	w.patch(kube.Ledgers, api.LedgerName, later)
	if now := w.rawLedger(); strings.Count(now, `"later":"kept"`) != 2 {
		t.Errorf("fields of a later release were dropped: %s", now)
	}
}
