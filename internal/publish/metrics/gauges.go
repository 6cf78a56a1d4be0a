package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// StateTimeout is half of Prometheus' default limit on a scrape.
const StateTimeout = 5 * time.Second

// State is the cluster as it stands.
type State struct {
	Plan   events.Plan
	Ledger *api.LedgerSpec
	Paused bool
	// Pinned counts such nodes by pool, and Freeable those of them that could go if nothing kept them.
	Pinned, Freeable map[string]float64
	// IdleCost is by pool, and NamespaceCost by namespace. Both are for an hour.
	IdleCost, NamespaceCost map[string]float64
}

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, labels, nil)
}

var (
	observing = gauge("observing",
		"1 if this replica could read the cluster for this scrape. The other gauges are missing if not.")
	paused       = gauge("paused", "1 while Sluice is paused.")
	wakeAt       = gauge("wake_timestamp_seconds", "When a timer next needs a pass, if one does.")
	waitingSince = gauge("sink_oldest_event_timestamp_seconds", "The time of the oldest event that waits for K_SINK, if one does.")
	pods         = gauge("unserved_pods", "Pods for which no node is added: never (stuck), or not yet (waiting).", "state")
	kept         = gauge("kept_nodes", "Nodes that stay, by their first reason.", "reason")
	nodes        = gauge("pool_nodes", "A pool's nodes: registered, and those of them in each other state.", "pool", "state")
	target       = gauge("pool_target_nodes", "A pool's size once everything decided has happened.", "pool")
	least        = gauge("pool_min_nodes", "A pool's minimum in force.", "pool")
	most         = gauge("pool_max_nodes", "A pool's maximum in force.", "pool")
	cost         = gauge("pool_cost_per_hour", "A pool's size times its price, if it has one.", "pool")
	operation    = gauge("pool_open_operations", "1 while a resize of the pool awaits confirmation.", "pool")
	trouble      = gauge("pool_trouble", "1 for each reason that holds a pool back.", "pool", "reason")

	pinnedCost = gauge("pool_pinned_cost_per_hour", "The cost of a pool's pinned nodes that could go if nothing kept them.", "pool")
	idleCost   = gauge("pool_idle_cost_per_hour", "The part of the cost of a pool's nodes that no pod requests.", "pool")
	// A scraper gives the label "namespace" that of Sluice's own pod.
	namespaceCost = gauge("namespace_cost_per_hour", "The part of the nodes' cost that a namespace's pods request.", "pod_namespace")
	groupCost     = gauge("poolgroup_cost_per_hour", "How much of its maxPricePerHour a PoolGroup uses, if that is known.", "poolgroup")
	groupCap      = gauge("poolgroup_max_cost_per_hour", "A PoolGroup's maxPricePerHour, if it has one.", "poolgroup")
	currency      = gauge("currency_info", "1, with the currency of all costs, if that is known.", "currency")
)

// gauges collects from the state.
type gauges struct {
	counters *Metrics
	state    func(context.Context) (State, error)
}

func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), StateTimeout)
	defer cancel()
	s, err := g.state(ctx)
	set(observing, one(err == nil))
	if err != nil {
		return
	}
	collectCluster(set, s)
	g.collectPools(set, s)
	collectCosts(set, s)
}

// setter gives a gauge its value for this scrape.
type setter func(desc *prometheus.Desc, value float64, labels ...string)

func collectCluster(set setter, s State) {
	set(paused, one(s.Paused))
	if at := s.Ledger.WakeAt; !at.IsZero() {
		set(wakeAt, float64(at.Unix()))
	}
	if waiting := s.Ledger.Outbox.Events; len(waiting) > 0 {
		set(waitingSince, float64(waiting[0].Time.Unix()))
	}
	set(pods, countPods(s.Plan.Stuck), "stuck")
	set(pods, countPods(s.Plan.Waiting), "waiting")
	byCode := map[events.Code]float64{}
	for _, k := range s.Plan.Kept {
		byCode[k.Reasons[0].Code]++
	}
	for code, n := range byCode {
		set(kept, n, string(code))
	}
}

func (g gauges) collectPools(set setter, s State) {
	unneeded, leaving := map[string]float64{}, map[string]float64{}
	for _, u := range s.Plan.Unneeded {
		unneeded[u.Pool]++
	}
	for _, d := range s.Plan.Draining {
		leaving[d.Pool]++
	}
	// The plan's own target holds what it would ask for. Only the Ledger's has been decided.
	targets := map[string]float64{}
	for _, group := range s.Ledger.Groups {
		targets[group.Pool] = float64(group.Target)
	}
	for _, p := range s.Plan.Pools {
		g.counters.expect(p.Name)
		set(nodes, float64(p.Nodes), p.Name, "registered")
		set(nodes, float64(p.ReadyNodes), p.Name, "ready")
		set(nodes, unneeded[p.Name], p.Name, "unneeded")
		set(nodes, leaving[p.Name], p.Name, "leaving")
		set(nodes, float64(p.ToReplace), p.Name, "to_replace")
		set(nodes, s.Pinned[p.Name], p.Name, "pinned")
		set(nodes, s.Freeable[p.Name], p.Name, "freeable")
		set(target, targets[p.Name], p.Name)
		set(least, float64(p.MinNodes), p.Name)
		set(most, float64(p.MaxNodes), p.Name)
		set(operation, one(p.Operation != ""), p.Name)
		if p.PricePerHour != nil {
			set(cost, *p.PricePerHour*float64(p.Size), p.Name)
			set(pinnedCost, *p.PricePerHour*s.Freeable[p.Name], p.Name)
		}
		seen := map[events.Code]bool{}
		for _, r := range p.Reasons {
			if !seen[r.Code] {
				seen[r.Code] = true
				set(trouble, 1, p.Name, string(r.Code))
			}
		}
	}
}

func collectCosts(set setter, s State) {
	if s.Plan.Currency != "" {
		set(currency, 1, s.Plan.Currency)
	}
	for pool, amount := range s.IdleCost {
		set(idleCost, amount, pool)
	}
	for namespace, amount := range s.NamespaceCost {
		set(namespaceCost, amount, namespace)
	}
	for _, g := range s.Plan.PoolGroups {
		if g.MaxPricePerHour != nil {
			set(groupCap, *g.MaxPricePerHour, g.Name)
		}
		if g.PricePerHour != nil {
			set(groupCost, *g.PricePerHour, g.Name)
		}
	}
}

func one(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

func countPods(list []events.Stuck) (n float64) {
	for _, s := range list {
		n += float64(max(1, s.Replicas))
	}
	return n
}
