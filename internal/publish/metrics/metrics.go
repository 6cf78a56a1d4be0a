// Package metrics is what Sluice tells Prometheus. Counters count what this
// replica did, and are summed over replicas. Gauges describe the cluster, are
// computed from it at each scrape, and are equal on every replica.
package metrics

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/provider"
)

const prefix = "sluice_"

// Metrics holds one replica's counters. It is safe for concurrent use.
type Metrics struct {
	registry *prometheus.Registry

	events, added, removed, calledOff, evicted, restarts, requests, reads, warnings, decisions, outgoing *prometheus.CounterVec

	conflicts prometheus.Counter
	passes    prometheus.Histogram
	lastTick  prometheus.Gauge
}

// New returns counters at zero.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: prefix + name + "_total", Help: help}, labels)
	}
	return &Metrics{
		registry:  registry,
		events:    counter("events", "CloudEvents answered.", "outcome"),
		added:     counter("nodes_added", "Machines by which a provider has confirmed that it grew.", "pool"),
		removed:   counter("nodes_removed", "Machines that a provider has confirmed removed.", "pool", "reason"),
		calledOff: counter("drains_called_off", "Drains that ended with the node back in service.", "pool", "reason"),
		evicted:   counter("pods_evicted", "Pods that have left a node that was being drained.", "pool"),
		restarts:  counter("restarts", "Deployments restarted to move a lone replica off a draining node.", "pool"),
		requests:  counter("resize_requests", "Resize requests to a provider.", "pool", "result"),
		reads:     counter("provider_reads", "Reads of a provider's group.", "cloud", "result"),
		warnings: counter("warnings", "Warnings about a provider's group, by the reason of their Kubernetes Event.",
			"pool", "reason"),
		decisions: counter("sink_decisions", "Decisions meant for K_SINK.", "result"),
		outgoing:  counter("sink_events", "Deliveries to K_SINK of the events that tell of transitions.", "result"),
		conflicts: with.NewCounter(prometheus.CounterOpts{
			Name: prefix + "ledger_conflicts_total", Help: "Writes of the Ledger lost to another pass.",
		}),
		passes: with.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "pass_duration_seconds", Help: "Time taken by a pass.",
			Buckets: prometheus.ExponentialBuckets(0.002, 3, 10),
		}),
		lastTick: with.NewGauge(prometheus.GaugeOpts{
			Name: prefix + "last_tick_timestamp_seconds", Help: "When this replica last finished a tick, or 0.",
		}),
	}
}

// Handler serves the counters, the gauges of the state, and those of the process.
func (m *Metrics) Handler(state func(context.Context) (State, error)) http.Handler {
	live := prometheus.NewRegistry()
	live.MustRegister(gauges{m, state}, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// The gauges go first, since they tell the counters which pools there are.
	return promhttp.HandlerFor(prometheus.Gatherers{live, m.registry}, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// expect starts a pool's counters at zero. A series that began at one would hide its first increase.
func (m *Metrics) expect(pool string) {
	m.added.WithLabelValues(pool)
	m.evicted.WithLabelValues(pool)
	m.restarts.WithLabelValues(pool)
	for _, code := range disruption.Codes() {
		m.removed.WithLabelValues(pool, string(code))
	}
	for _, code := range []events.Code{events.CodeUnnamedRemoval, events.CodeLateRequest, events.CodeSizeAdopted} {
		m.warnings.WithLabelValues(pool, string(code))
	}
	m.calledOff.WithLabelValues(pool, string(events.CodeDrainStalled))
	m.requests.WithLabelValues(pool, "ok")
	m.requests.WithLabelValues(pool, "error")
}

func result(err error) string {
	if _, throttled := errors.AsType[*provider.ThrottledError](err); throttled {
		return "throttled"
	}
	if err != nil {
		return "error"
	}
	return "ok"
}

// Answered counts a request that posted an event.
func (m *Metrics) Answered(outcome events.Outcome) { m.events.WithLabelValues(string(outcome)).Inc() }

// Passed times a pass.
func (m *Metrics) Passed(took time.Duration) { m.passes.Observe(took.Seconds()) }

// Ticked notes a tick that was handled.
func (m *Metrics) Ticked(at time.Time) { m.lastTick.Set(float64(at.Unix())) }

// Conflicted counts a lost race for the Ledger.
func (m *Metrics) Conflicted() { m.conflicts.Inc() }

// Added counts the machines of a confirmed grow.
func (m *Metrics) Added(pool string, n int) { m.added.WithLabelValues(pool).Add(float64(n)) }

// Removed counts a machine of a confirmed shrink.
func (m *Metrics) Removed(pool string, why events.Code) {
	m.removed.WithLabelValues(pool, string(why)).Inc()
}

// CalledOff counts a drain that has ended without a removal.
func (m *Metrics) CalledOff(pool string, why events.Code) {
	m.calledOff.WithLabelValues(pool, string(why)).Inc()
}

// Evicted counts pods.
func (m *Metrics) Evicted(pool string, n int) { m.evicted.WithLabelValues(pool).Add(float64(n)) }

// Restarted counts the restart of a Deployment.
func (m *Metrics) Restarted(pool string) { m.restarts.WithLabelValues(pool).Inc() }

// Requested counts a resize request.
func (m *Metrics) Requested(pool string, err error) {
	m.requests.WithLabelValues(pool, result(err)).Inc()
}

// Read counts a read of a group.
func (m *Metrics) Read(cloud string, err error) { m.reads.WithLabelValues(cloud, result(err)).Inc() }

// Warned counts a mishap.
func (m *Metrics) Warned(pool, reason string) { m.warnings.WithLabelValues(pool, reason).Inc() }

// Published counts a decision that has reached the sink, or has been given up.
func (m *Metrics) Published(err error) { m.decisions.WithLabelValues(result(err)).Inc() }

// EventDelivered counts an event that the sink has taken.
func (m *Metrics) EventDelivered() { m.outgoing.WithLabelValues("ok").Inc() }

// EventFailed counts a delivery that is repeated.
func (m *Metrics) EventFailed() { m.outgoing.WithLabelValues("error").Inc() }

// EventsDropped counts events that the sink will never get.
func (m *Metrics) EventsDropped(n int) { m.outgoing.WithLabelValues("dropped").Add(float64(n)) }
