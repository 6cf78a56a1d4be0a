package e2e

import (
	"encoding/json"
	"math"
	"testing"

	"sluice.dev/sluice/internal/api"
	billing "sluice.dev/sluice/internal/bill"
	"sluice.dev/sluice/internal/kube"
)

// cost is what `sluice cost` tells an operator who has only a kubeconfig.
func (w *world) cost() (b billing.Bill) {
	w.t.Helper()
	w.check(json.Unmarshal([]byte(w.operate(withoutCloud, "cost -o json", 0)), &b))
	return b
}

func TestATrialIsPricedFromTheCatalogAndACapHolds(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(3), env: []string{"SLUICE_OVH_SUBSIDIARY=FR", "SLUICE_GATHER=0s"}})
	w.addPool(general, api.PoolSpec{Mode: api.ModeObserve, ScaleDown: api.ScaleDown{After: "0s", AfterGrow: "0s"}})
	w.check(w.apply("PoolGroup", "all", "{selector: {}, maxPricePerHour: 0.25}"))
	w.occupy(w.nodes(general)[0])

	// Before there is a Ledger, a command needs the cloud's credentials.
	w.operate(nil, "cost", 0, "The nodes cost 0.30 EUR an hour, or 219.00 EUR a month", "general 3 0.10 (list)")
	w.operate(withoutCloud, "cost", 0, "No Pool has a price")

	w.install()
	var b billing.Bill
	w.await("a trial with prices", func() bool {
		b = w.cost()
		return b.Trial != nil && b.Trial.Saving != nil && *b.Trial.Saving > 0
	})
	if share := *b.Trial.Saving / *b.Trial.Held.Cost; math.Abs(share-2.0/3) > 0.01 || b.Currency != "EUR" {
		t.Errorf("one node of three would do, and the trial saves %v of the cost in %q", share, b.Currency)
	}
	w.operate(withoutCloud, "cost", 0, "Sluice would have paid", "146.00 EUR a month: pool general can do without 2 nodes")
	w.wantResizes()

	w.patch(kube.Pools, general, `{"spec": {"mode": "Active"}}`)
	w.awaitSettled(general, 1)
	w.await("a saving on record", func() bool { return *w.cost().Month.Saved > 0 })

	w.addDeployment("web", 2, podSpec(wholeNode))
	w.await("a pod that the cap leaves room for", func() bool { return len(w.running("web")) == 1 })
	w.operate(withoutCloud, "plan", 0, "past its 0.25 EUR an hour; raise its spec.maxPricePerHour")
	w.operate(withoutCloud, "cost", 0, "all 0.20 0.25 80%", "deployment/default/web 1")
	w.operate(withoutCloud, "status", 0, "0.20 EUR", "0.25 EUR")
	w.awaitSettled(general, 2)
}
