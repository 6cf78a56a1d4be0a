package engine_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/bill"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish/bookkeeper"
	"sluice.dev/sluice/internal/publish/history"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// keepBooks has a tick reach a bookkeeper that remembers nothing, as after a scale to zero, and waits for it.
func (r *rig) keepBooks() {
	p := r.replicas[0]
	p.Bookkeeper = bookkeeper.Start(bookkeeper.Config{Client: p.Client, Providers: p.Providers, Clock: r.clock, Log: p.Log})
	p.pass(tick)
	p.Bookkeeper.Close(time.Minute)
	p.Bookkeeper = nil
}

// bill is what a command would print.
func (r *rig) bill() bill.Bill {
	r.t.Helper()
	scene, err := engine.LiveScene(r.ctx, r.replicas[0].Config, nil, time.Time{})
	r.must(err)
	h, err := history.Read(r.ctx, r.client)
	r.must(err)
	b := bill.Of(scene.Input, scene.Plan().Plan, nil)
	b.AddPast(h.Spec.Usage)
	return b
}

func TestPodsUnderACapWaitOutAFailingPriceList(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.pool(ovhsim.PoolSpec{Name: "a"})
	r.createGroup("all", func(s *api.PoolGroupSpec) { s.Selector.MatchLabels, s.MaxPricePerHour = nil, "0.25" })
	r.deploy("web", 3, podSpec("", "3"))
	r.sim.Inject(ovhsim.Fault{Path: ovhsim.CatalogPath, Status: http.StatusInternalServerError})
	r.run(time.Minute)
	r.keepBooks()
	if list := r.ledger().Spec.Prices; !strings.Contains(list.Failure, "status 500") {
		t.Fatalf("got %+v", list)
	}
	r.run(3 * time.Minute)
	r.wantWrites()

	r.keepBooks()
	r.run(5 * time.Minute) // no event comes, only the wake-up
	r.wantWrites("a=2")
	is(t, "use of the cap", r.getGroup("all").Status.PricePerHour, "0.2")
}

func TestPricesAreReadOnceADayAndOnlyIfNeeded(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1, price("7"))
	r.keepBooks()
	is(t, "prices while every Pool states one", r.ledger().Spec.Prices, nil)

	r.steady("b", 2)
	r.rest()
	wakeAt := r.ledger().Spec.WakeAt.UTC()
	b := r.bill()
	is(t, "what a command finds by itself", *b.PerHour, 7.2)
	is(t, "its currency", b.Currency, "EUR")
	r.keepBooks()
	r.run(time.Minute)
	is(t, "the next wake-up", r.ledger().Spec.WakeAt.UTC(), wakeAt)
	read := r.ledger().Spec.Prices.At
	r.skip(23 * time.Hour)
	r.keepBooks()
	is(t, "the last read", r.ledger().Spec.Prices.At, read)

	version := r.cluster.ChangedAt(kube.Histories.Resource)
	r.skip(time.Minute)
	r.keepBooks()
	is(t, "the History of a cluster at rest", r.cluster.ChangedAt(kube.Histories.Resource), version)

	r.skip(2 * time.Hour)
	r.sim.Inject(ovhsim.Fault{Path: ovhsim.CatalogPath, Status: http.StatusInternalServerError})
	r.keepBooks()
	is(t, "failures", r.ledger().Spec.Prices.Failures, 1)
	is(t, "the bill after a failure", *r.bill().PerHour, 7.2)
}

func TestATrialForetellsWhatSluiceThenSaves(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	observe := func(s *api.PoolSpec) { s.Mode = api.ModeObserve }
	nodes := r.pool(ovhsim.PoolSpec{Name: "a", Desired: 5}, price("1"), usualDelay, observe, func(s *api.PoolSpec) {
		s.ScaleDown.Budgets = nil // one node at a time
	})
	r.place(nodes[0], "web", 1, "3")
	r.quiesce()
	r.keepBooks()
	r.run(30 * time.Minute)
	r.keepBooks()
	r.run(time.Hour)
	trial := r.bill().Trial
	is(t, "paid", *trial.Held.Cost, 7.5)
	is(t, "saving, from when the delay was seen to be over", *trial.Saving, 4)

	r.editPool("a", func(s *api.PoolSpec) { s.Mode = api.ModeActive })
	r.quiesce()
	r.keepBooks()
	r.run(30 * time.Minute)
	r.keepBooks()
	r.skip(5 * time.Hour)
	b := r.bill()
	is(t, "the bill", *b.PerHour, 1)
	is(t, "hours of the trial", b.Trial.Hours, 1.5)
	is(t, "hours on record", b.Month.Hours, 4)
	is(t, "hours missing", b.Month.MissingHours, r.now().Sub(b.Month.From).Hours()-4)
	is(t, "the month so far", *b.Month.Cost, 12)
	is(t, "saved", *b.Month.Saved, 8)
	is(t, "projected", *b.Month.Projected, 12+31*24-4)
	is(t, "nodes in the last period", b.Timeline[len(b.Timeline)-1].Pools[0].Nodes, 1)
}
