package engine_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish"
	"sluice.dev/sluice/internal/publish/history"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func (r *rig) history() []api.Removal {
	r.t.Helper()
	h, err := history.Read(r.ctx, r.client)
	r.must(err)
	return h.Spec.Removals
}

// metric returns the value of one series on each replica.
func (r *rig) metric(series string) (values []float64) {
	r.t.Helper()
	for _, p := range r.replicas {
		w := httptest.NewRecorder()
		p.Metrics.Handler(p.State).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		_, rest, _ := strings.Cut(w.Body.String(), "\n"+series+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		r.must(err)
		values = append(values, value)
	}
	return values
}

func (r *rig) sum(series string) (sum float64) {
	r.t.Helper()
	for _, value := range r.metric(series) {
		sum += value
	}
	return sum
}

func TestThreeReplicasTellOneStoryOfARemovedNode(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.addReplica()
	r.addReplica()
	nodes := r.pool(fourCPU("a", 2), func(s *api.PoolSpec) { s.PricePerHour = "0.5" })
	r.place(nodes[0], "web", 2, "500m")
	r.rest()
	r.remove(nodes[0])
	r.rest()
	r.deploy("web", 20, podSpec("", "500m"))
	r.rest()
	r.wantWrites("a=1", "a=3")

	record := r.history()
	is(t, "entries", len(record), 1)
	if e := record[0]; e.Node != nodes[0] || e.Pool != "a" || e.Fate != api.FateRemoved ||
		e.Reason.Code != events.CodeRemoveRequested ||
		e.Utilization != 25 || e.Pods != 2 || len(e.Evicted) != 2 ||
		!strings.HasPrefix(e.Evicted[0], "default/web-") || e.Key == "" || e.RequestID == "" {
		t.Errorf("the entry is %+v", e)
	}
	is(t, "added", r.sum(`sluice_nodes_added_total{pool="a"}`), 2)
	is(t, "removed", r.sum(`sluice_nodes_removed_total{pool="a",reason="RemoveRequested"}`), 1)
	is(t, "evicted", r.sum(`sluice_pods_evicted_total{pool="a"}`), 2)
	is(t, "requests", r.sum(`sluice_resize_requests_total{pool="a",result="ok"}`), 2)

	// One that has never had an event shows the same cluster, and asks no cloud for it.
	r.addReplica()
	r.skip(time.Hour)
	calls := r.sim.Calls()
	equal(t, "cost", r.metric(`sluice_pool_cost_per_hour{pool="a"}`), []float64{1.5, 1.5, 1.5, 1.5})
	is(t, "cloud calls", r.sim.Calls(), calls)
}

func TestANodeThatWasSparedAfterAnEvictionSaysWhy(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.pool(fourCPU("a", 2))
	r.place(nodes[0], "web", 1, "500m", stopsAfter("10m"), recreates)
	r.remove(nodes[0])
	r.run(time.Minute)
	is(t, "fate", r.history()[0].Fate, api.FateDraining)
	r.withdraw(nodes[0])
	r.quiesce()
	if e := r.history()[0]; e.Fate != api.FateSpared || e.Why.Code != events.CodeRequestWithdrawn || len(e.Evicted) != 1 {
		t.Errorf("the entry is %+v", e)
	}
}

func TestAFailedWriteOfTheHistoryIsRepeated(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.steady("a", 2)
	r.replicas[0].once(http.MethodPost, "/histories", dropRequest)
	r.remove(nodes[0])
	r.rest()
	r.wantRemoved(nodes[0])
	is(t, "traps left", r.replicas[0].clearTraps(), 0)
	is(t, "fate", r.history()[0].Fate, api.FateRemoved)
}

func TestEachKindOfTriggerLeavesOneHeartbeatAPeriod(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	beats := func(heartbeat publish.Heartbeat) bool {
		return r.client.Get(r.ctx, kube.Events, "default", heartbeat.EventName(r.now()), &corev1.Event{}) == nil
	}
	r.skip(time.Hour)
	p := r.replicas[0]
	p.pass(tick)
	if !beats(publish.HeartbeatTick) || beats(publish.HeartbeatEvent) {
		t.Error("a bare tick must leave the heartbeat of ticks alone")
	}
	p.takeRequests()
	p.pass(tick)
	if requests := strings.Join(p.takeRequests(), "\n"); strings.Contains(requests, http.MethodPost) {
		t.Errorf("a second tick wrote:\n%s", requests)
	}
}
