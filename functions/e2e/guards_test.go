package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const customResources = "/apis/sluice.dev/v1alpha1/"

func TestAPoolWithAutoscaleOnIsLeftAloneUntilItIsOff(t *testing.T) {
	w := newWorld(t, setup{pools: []ovhsim.PoolSpec{{Name: general, Desired: 2, Autoscale: true}}})
	nodes := w.oldestFirst(general)
	w.addPool(general, api.PoolSpec{})
	server, _ := w.install()
	w.await("the Pool says why it is held", func() bool { return w.heldBy(general, events.CodeProviderAutoscaling) })
	if message := w.condition(general, api.ConditionReady).Message; !strings.Contains(message, "autoscale") {
		t.Errorf("the condition says %q, which does not name the setting", message)
	}

	removal := eventAbout(events.TypeNode, w.askToRemove(nodes[0]))
	w.wantAcknowledged("a request to remove a node", w.deliver(server, removal),
		events.OutcomeNoChange, events.OutcomeAlreadySeen)
	if toRemove := w.group(general).Removals; len(toRemove) > 0 {
		t.Errorf("drains began: %+v", toRemove)
	}
	w.occupy(nodes...)
	w.wantAcknowledged("a pending pod", w.deliver(server, w.addPendingPod("web")), events.OutcomeNoChange)
	w.wantResizes()

	w.check(w.cloud.SetAutoscale(general, false))
	w.awaitRunning("web")
	w.wantResizes(resize(general, 2, 3))
}

func TestASiblingClustersIDGivesAConditionAndNoWrite(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1)})
	// It has a pool of the same name, whose machines all lack a Node here.
	sibling := ovhsim.New(ovhsim.Config{ClusterID: "sibling", Credentials: w.cloud.Credentials(), Seed: 7})
	_, err := sibling.AddPool(ovhsim.PoolSpec{Name: general, Desired: 2})
	w.check(err)
	w.addPool(general, api.PoolSpec{MinNodes: 3})
	w.occupy(w.nodes(general)...)
	pending := w.addPendingPod("web")

	server, _ := w.install("OVH_ENDPOINT="+w.serveCloud(sibling)+"/1.0",
		"SLUICE_OVH_CLUSTER="+sibling.ClusterID(), "SLUICE_PROVISION_TIMEOUT=1s")
	w.await("the Pool says why it is held", func() bool { return w.heldBy(general, events.CodeWrongCluster) })
	first := w.group(general).Reading.At
	w.await("the machines have been read again, overdue", func() bool {
		return w.group(general).Reading.At.Sub(first.Time).Seconds() > 1
	})
	w.wantAcknowledged("a pending pod", w.deliver(server, pending), events.OutcomeNoChange)

	if writes, toRemove := sibling.Writes(), w.group(general).Removals; len(writes)+len(toRemove) > 0 {
		t.Errorf("the sibling received %+v, and the removals are %+v", writes, toRemove)
	}
	w.wantResizes()
}

func TestADeletedLedgerIsWaitedOutAndRebuilt(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1), env: []string{"SLUICE_ATTEMPT_LIFETIME=4s"}})
	w.addPool(general, api.PoolSpec{MinNodes: 2})
	server := w.serve()
	w.tickUntilSettled(server, general, 2)
	w.occupy(w.nodes(general)...)
	pending, lost := w.addPendingPod("web"), w.ledger()

	w.check(w.core.CoreV1().RESTClient().Delete().AbsPath(customResources, "ledgers", api.LedgerName).Do(t.Context()).Error())
	w.wantAcknowledged("a pending pod", w.deliver(server, pending), events.OutcomeNoChange)
	held := w.ledger()
	if held == nil || held.UID == lost.UID || !held.Spec.HoldUntil.After(held.CreationTimestamp.Time) {
		t.Fatalf("the Ledger is %+v, want a new one on hold", held)
	}
	if !meta.IsStatusConditionFalse(held.Status.Conditions, api.ConditionReady) || !w.heldBy(general, events.CodeLedgerLost) {
		t.Error("the Ledger and the Pool do not both say that they are on hold")
	}

	w.source(server.url)
	w.awaitRunning("web")
	w.awaitSettled(general, 3)
	w.wantResizes(resize(general, 1, 2), resize(general, 2, 3))
	if sent := w.cloud.Writes()[1].Time; sent.Before(held.Spec.HoldUntil.Time) {
		t.Errorf("a resize was sent at %s, during the hold until %s", sent, held.Spec.HoldUntil)
	}
	if !meta.IsStatusConditionTrue(w.ledger().Status.Conditions, api.ConditionReady) || w.heldBy(general, events.CodeLedgerLost) {
		t.Error("the Ledger or the Pool still says that it is on hold")
	}
}

func TestALedgerWithANewerSchemaIsRefused(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1)})
	w.addPool(general, api.PoolSpec{MinNodes: 1})
	server := w.serve()
	w.tickUntilSettled(server, general, 1)
	setSchema := func(n int) { w.patch(kube.Ledgers, api.LedgerName, fmt.Sprintf(`{"spec":{"schema":%d}}`, n)) }

	setSchema(api.LedgerSchema + 1)
	w.setMinNodes(general, 2)
	cause := fmt.Sprintf("schema %d", api.LedgerSchema+1)
	wantRefused := func(r reply) {
		if r.status != http.StatusServiceUnavailable || !strings.Contains(r.body, cause) {
			t.Errorf("got %s, want 503 naming %q", r, cause)
		}
	}
	// A pass changes nothing but the Pool's conditions, from which status and doctor have the cause.
	stored := w.rawLedger()
	wantRefused(w.post(server, tickEvent()))
	if failing := w.condition(general, api.ConditionFailing); !strings.Contains(failing.Message, cause) || w.rawLedger() != stored {
		t.Errorf("the Pool says %q, and the Ledger is %s", failing.Message, w.rawLedger())
	}
	w.wantResizes()
	w.operate(nil, "doctor", 1, "passes every pass since", cause)
	if said := w.run(nil, "status").Log(); !strings.Contains(said, "every pass since") {
		t.Errorf("sluice status said %q", said)
	}
	w.wantNoChange(func() {
		wantRefused(w.get(server, "/v1/plan"))
		if p := w.run(nil, "plan"); p.wait() == nil || !strings.Contains(p.Log(), cause) {
			t.Errorf("sluice plan said %q, want a failure naming %q", p.Log(), cause)
		}
	})

	setSchema(api.LedgerSchema)
	w.tickUntilSettled(server, general, 2)
	w.wantResizes(resize(general, 1, 2))
}

// Every world searches logs and replies for its secrets. This one tries each way
// to authenticate, with a wrong secret and the right one, and adds what Sluice stores.
func TestNoAuthMethodGivesAwayItsSecrets(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1)})
	w.addPool(general, api.PoolSpec{MinNodes: 1})
	right, wrong, cloud := w.cloud.Credentials(), rand.Text(), w.serveCloud(w.cloud)
	w.keepSecret(wrong)
	noKey := []string{"OVH_APPLICATION_KEY=", "OVH_APPLICATION_SECRET=", "OVH_CONSUMER_KEY="}
	showStored := func(w *world) {
		for _, path := range []string{customResources + "pools", customResources + "ledgers", "/api/v1/events"} {
			stored, err := w.core.CoreV1().RESTClient().Get().AbsPath(path).DoRaw(w.t.Context())
			w.check(err)
			w.show(string(stored))
		}
	}
	size := 1
	for _, method := range []struct {
		variable, secret string
		env              []string
	}{
		{"OVH_APPLICATION_SECRET", right.ApplicationSecret, nil},
		{
			"OVH_CLIENT_SECRET", right.ClientSecret,
			append(noKey, "OVH_CLIENT_ID="+right.ClientID, "SLUICE_OVH_TOKEN_URL="+cloud+ovhsim.TokenPath),
		},
		{"OVH_ACCESS_TOKEN", right.AccessToken, noKey},
	} {
		with := func(secret string) []string { return append(slices.Clone(method.env), method.variable+"="+secret) }
		size++
		w.step(method.variable, func(w *world) {
			w.setMinNodes(general, size)
			refused := w.serve(with(wrong)...)
			w.tickUntil(refused, "the Pool says that the credentials are refused", func() bool {
				return w.condition(general, api.ConditionDegraded).Reason == string(events.CodeUnauthorized)
			})
			w.get(refused, "/v1/plan")
			w.run(with(wrong), "plan")
			showStored(w)

			w.tickUntilSettled(w.serve(with(method.secret)...), general, size)
			showStored(w)
		})
	}
	w.wantResizes(resize(general, 1, 2), resize(general, 2, 3), resize(general, 3, 4))
}
