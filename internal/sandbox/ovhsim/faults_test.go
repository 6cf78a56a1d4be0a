package ovhsim_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestFaultSpoilsOnlyTheRequestsItMatches(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{Desired: 1})
	w.Inject(ovhsim.Fault{
		Method: http.MethodGet, Path: "/nodepool/*", Skip: 1, Count: 2, Status: 429, RetryAfter: 3 * time.Second,
	})
	w.must(w.put(2))
	w.nodes("")
	var got []string
	for range 4 {
		reply := w.raw(http.MethodGet, w.poolPath, "", "")
		got = append(got, http.StatusText(reply.status)+reply.header.Get("Retry-After"))
	}
	equalLists(t, "replies", got, []string{"OK", "Too Many Requests3", "Too Many Requests3", "OK"})
	equal(t, "pool reads", w.CallsTo(http.MethodGet, "/nodepool/*"), 4)
	equal(t, "calls, with the one for the time", w.Calls(), 7)
}

func TestReadsCanBeGarbled(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{Desired: 1})
	w.pool()
	w.Inject(ovhsim.Fault{Status: 502, Body: "<html>proxy</html>"})
	if err := w.api.Get(w.poolPath, nil); status(err) != 502 || !strings.Contains(err.Error(), "proxy") {
		t.Errorf("got %v", err)
	}
	w.Inject(ovhsim.Fault{ReportStatus: "HIBERNATING", Count: ovhsim.Forever})
	equal(t, "pool", w.pool().Status, "HIBERNATING")
	equal(t, "node", w.nodes("")[0].Status, "HIBERNATING")
	w.ClearFaults()
	equal(t, "pool afterwards", w.pool().Status, "READY")
}

func TestReplyDoesNotTellWhetherAWriteLanded(t *testing.T) {
	for name, tc := range map[string]struct {
		fault              ovhsim.Fault
		status, now, later int
	}{
		"dropped":          {ovhsim.Fault{Status: 503}, 503, 1, 1},
		"applied anyway":   {ovhsim.Fault{Status: 500, Apply: true}, 500, 2, 2},
		"reply lost":       {ovhsim.Fault{LoseReply: true}, 0, 2, 2},
		"accepted, late":   {ovhsim.Fault{ApplyAfter: time.Minute}, 200, 1, 2},
		"timed out, late":  {ovhsim.Fault{Status: 504, ApplyAfter: time.Minute}, 504, 1, 2},
		"no later write":   {ovhsim.Fault{ApplyAfterNextWrite: true}, 200, 1, 1},
		"lost and dropped": {ovhsim.Fault{Status: 503, LoseReply: true}, 0, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{Desired: 1})
			tc.fault.Method = http.MethodPut
			w.Inject(tc.fault)
			equal(t, "status", status(w.put(2)), tc.status)
			w.after(time.Minute - time.Second)
			equal(t, "size now", w.pool().DesiredNodes, tc.now)
			w.after(time.Second)
			equal(t, "size later", w.pool().DesiredNodes, tc.later)
			equal(t, "recorded status", w.Writes()[0].Status, tc.status)
			equal(t, "recorded as applied", w.Writes()[0].Applied, tc.later == 2)
			equalLists(t, "violations", w.Violations(), nil)
		})
	}
}

func TestOvertakenShrinkDeletesABystander(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{Desired: 3})
	w.Inject(ovhsim.Fault{Method: http.MethodPut, ApplyAfterNextWrite: true})
	w.must(w.put(2, w.first[0].ID))
	w.must(w.put(4))
	equal(t, "size", w.pool().DesiredNodes, 2)
	if late := w.Writes()[0]; !late.Outdated || late.Before != 4 {
		t.Errorf("late write: %+v", late)
	}
	if r := w.Removals(); len(r) != 2 || r[0].Harmful() || !r[1].Harmful() {
		t.Errorf("removals: %+v", r)
	}
}

func TestDelayedWriteLandsAfterItsClientHungUp(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{Desired: 1})
	ctx, hangUp := context.WithCancel(t.Context())
	w.SetHooks(func(ovhsim.Write) { hangUp() }, nil)
	w.Inject(ovhsim.Fault{Method: http.MethodPut, Delay: time.Minute})
	equal(t, "status", status(w.api.PutWithContext(ctx, w.poolPath, resize{Desired: 2}, nil)), 0)
	for deadline := time.Now().Add(time.Minute); !w.Writes()[0].Injected && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	w.after(time.Minute - time.Second)
	equal(t, "size now", w.pool().DesiredNodes, 1)
	w.after(time.Second)
	equal(t, "size later", w.pool().DesiredNodes, 2)
}

func TestSlowTimeRouteStallsTheFirstCallOnly(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{})
	w.pool()
	w.Inject(ovhsim.Fault{Path: "/auth/time", Delay: time.Hour})
	cold := w.client(w.Credentials())
	cold.Timeout = 200 * time.Millisecond
	if err := cold.Get(w.poolPath, nil); err == nil || !strings.Contains(err.Error(), "/auth/time") {
		t.Errorf("got %v, want a timeout on /auth/time", err)
	}
	w.pool()
}

func TestHooksSurroundAWriteAndMayUseTheSimulator(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{Desired: 1})
	sizes := make(chan int, 4)
	look := func(ovhsim.Write) {
		p, _ := w.Pool("general")
		sizes <- p.Desired
	}
	w.SetHooks(look, look)
	w.must(w.put(2))
	equalLists(t, "sizes seen", []int{<-sizes, <-sizes}, []int{1, 2})

	w.SetHooks(func(ovhsim.Write) { w.Inject(ovhsim.Fault{Method: http.MethodPut, Status: 503}) }, nil)
	equal(t, "write dropped by its own hook", status(w.put(3)), 503)
}

func TestPoolFailsToDeliver(t *testing.T) {
	type outcome struct {
		status         int
		pool, newest   string
		machines, kube int
	}
	for name, tc := range map[string]struct {
		failure ovhsim.Failure
		want    outcome
	}{
		"quota on machines": {ovhsim.QuotaOnMachines, outcome{200, "USER_QUOTA_ERROR", "USER_QUOTA_ERROR", 3, 2}},
		"quota on the pool": {ovhsim.QuotaOnPool, outcome{200, "USER_QUOTA_ERROR", "READY", 2, 2}},
		"quota refusal":     {ovhsim.QuotaRefused, outcome{403, "READY", "READY", 1, 1}},
		"out of stock":      {ovhsim.OutOfStock, outcome{200, "UPSCALING", "FLAVOR_OUT_OF_STOCK_ERROR", 3, 2}},
		"never registers":   {ovhsim.NeverRegister, outcome{200, "UPSCALING", "INSTALLING", 3, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{Desired: 1})
			w.must(w.FailAbove("general", tc.failure, 2))
			code := status(w.put(3))
			w.after(time.Hour)
			nodes := w.nodes("")
			equal(t, "outcome", outcome{
				code, w.pool().Status, nodes[len(nodes)-1].Status, len(nodes), len(w.kube.nodes),
			}, tc.want)
			equalLists(t, "violations", w.Violations(), nil)

			w.must(w.Recover("general"))
			w.after(0)
			equal(t, "Nodes after recovery", len(w.kube.nodes), w.pool().DesiredNodes)
		})
	}
}

func TestProjectQuotaIsEnforcedAndReported(t *testing.T) {
	w := newWorld(t, ovhsim.Config{Quota: &ovhsim.Quota{Cores: 8}}, ovhsim.PoolSpec{Desired: 1, Flavor: "b3-16"})
	w.must(w.put(3))
	w.after(0)
	equal(t, "third machine", w.nodes("")[2].Status, "USER_QUOTA_ERROR")
	var quota struct {
		Instance struct{ MaxCores, UsedCores, UsedInstances int }
	}
	w.must(w.api.Get("/cloud/project/project/region/GRA7/quota", &quota))
	equalLists(t, "quota", []int{quota.Instance.MaxCores, quota.Instance.UsedCores, quota.Instance.UsedInstances}, []int{8, 8, 2})
}

func TestReadsLagBehindWrites(t *testing.T) {
	w := newWorld(t, ovhsim.Config{Behaviour: ovhsim.Behaviour{ReadLag: 10 * time.Second}}, ovhsim.PoolSpec{Desired: 1})
	w.must(w.put(2))
	w.after(9 * time.Second)
	equalLists(t, "stale", []int{w.pool().DesiredNodes, len(w.nodes(""))}, []int{1, 1})
	w.after(time.Second)
	equalLists(t, "caught up", []int{w.pool().DesiredNodes, len(w.nodes(""))}, []int{2, 2})
}

func TestJitteredReadsGoBackInTimeWithinTheLag(t *testing.T) {
	w := newWorld(t, ovhsim.Config{
		Behaviour: ovhsim.Behaviour{ReadLag: 10 * time.Second, ReadLagJitter: true},
	}, ovhsim.PoolSpec{Desired: 1})
	w.must(w.put(2))
	w.after(5 * time.Second)
	wentBack, last := false, 0
	for range 20 {
		size := w.pool().DesiredNodes
		wentBack, last = wentBack || size < last, size
	}
	equal(t, "went back", wentBack, true)
	w.after(5 * time.Second)
	for range 20 {
		equal(t, "size after the lag", w.pool().DesiredNodes, 2)
	}
}
