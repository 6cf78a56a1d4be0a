package engine_test

import (
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// duringHang starts a pass in which one request for pool a hangs, and calls meanwhile once it has arrived. It
// fails the test unless done comes true before the request times out, though no other event is delivered.
func (r *rig) duringHang(method string, meanwhile func(), done func() bool) {
	r.t.Helper()
	a, _ := r.sim.Pool("a")
	h := &hang{method: method, path: a.ID, arrived: make(chan struct{}), released: make(chan struct{})}
	r.hang.Store(h)
	trigger := r.event()
	var pass sync.WaitGroup
	var err error
	pass.Go(func() { _, err = r.replicas[0].Pass(r.ctx, trigger) })
	<-h.arrived
	meanwhile()
	for !done() && !h.timedOut.Load() {
		time.Sleep(20 * time.Millisecond)
	}
	close(h.released)
	pass.Wait()
	r.must(err)
	is(r.t, "the other pool waited for the time-out", h.timedOut.Load(), false)
}

func TestHangingCallHoldsUpNoOtherPool(t *testing.T) {
	growsB := func(r *rig) func() bool {
		return func() bool { return slices.Contains(r.writes(), "b=2") }
	}
	for name, run := range map[string]func(r *rig, nodeOfB string){
		"demand that comes during a check": func(r *rig, _ string) {
			r.steady("a", 1)
			r.demand("a", 2)
			r.duringHang(http.MethodGet, func() { r.demand("b", 2) }, growsB(r))
		},
		"demand that comes during a request": func(r *rig, _ string) {
			r.steady("a", 1)
			r.demand("a", 2)
			r.duringHang(http.MethodPut, func() { r.demand("b", 2) }, growsB(r))
		},
		"demand beside a new pool's first read": func(r *rig, _ string) {
			_, err := r.sim.AddPool(ovhsim.PoolSpec{Name: "a"})
			r.must(err)
			r.createPool("a")
			r.demand("b", 2)
			r.duringHang(http.MethodGet, func() {}, growsB(r))
		},
		"a timer that runs out during a check": func(r *rig, node string) {
			r.steady("a", 1)
			r.remove(node)
			r.quiesce()
			r.demand("a", 2)
			r.duringHang(http.MethodGet, func() { r.skip(r.settings.TaintDelay) }, func() bool {
				return r.group("b").Removal(node).Phase != api.PhaseTainted
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			run(r, r.steady("b", 1)[0])
		})
	}
}
