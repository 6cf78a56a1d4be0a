package metrics

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

func scrape(t *testing.T, m *Metrics, s State, err error) string {
	t.Helper()
	w := httptest.NewRecorder()
	m.Handler(func(context.Context) (State, error) {
		return s, err
	}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if w.Code != http.StatusOK {
		t.Fatalf("status %d: %s", w.Code, w.Body)
	}
	return w.Body.String()
}

// everything returns a scrape in which every metric has a series.
func everything(t *testing.T) string {
	m, reasons := New(), []events.Reason{{Code: events.CodeDrift}, {Code: events.CodeDrift}}
	m.Answered(events.OutcomeDecided)
	m.Read("ovh", nil)
	m.Published(nil)
	m.EventDelivered()
	return scrape(t, m, State{
		Ledger: &api.LedgerSpec{
			WakeAt: api.At(time.Unix(1000, 0)), Groups: []api.Group{{Pool: "a", Target: 4}},
			Outbox: api.Outbox{Events: []api.OutgoingEvent{{Time: api.At(time.Unix(900, 0))}}},
		},
		IdleCost: map[string]float64{"a": 0.5}, NamespaceCost: map[string]float64{"shop": 0.25},
		Plan: events.Plan{
			Currency: "EUR", PoolGroups: []events.PoolGroup{{Name: "all", PricePerHour: new(1.0), MaxPricePerHour: new(2.0)}, {Name: "free"}},
			Pools: []events.Pool{
				{Name: "a", Nodes: 3, Size: 4, Target: 9, PricePerHour: new(0.25), Reasons: reasons}, {Name: "unpriced"},
			},
			Kept: []events.Kept{{Reasons: reasons}}, Stuck: []events.Stuck{{}, {Replicas: 5}},
			Draining: []events.Drain{{Pool: "a"}},
		},
	}, nil)
}

func TestGaugesShowTheState(t *testing.T) {
	text := everything(t)
	for _, line := range []string{
		`sluice_pool_idle_cost_per_hour{pool="a"} 0.5`, `sluice_namespace_cost_per_hour{pod_namespace="shop"} 0.25`,
		`sluice_poolgroup_cost_per_hour{poolgroup="all"} 1`, `sluice_poolgroup_max_cost_per_hour{poolgroup="all"} 2`,
		`sluice_pool_cost_per_hour{pool="a"} 1`, `sluice_pool_target_nodes{pool="a"} 4`, `sluice_unserved_pods{state="stuck"} 6`,
		`sluice_pool_nodes{pool="a",state="leaving"} 1`, `sluice_pool_trouble{pool="a",reason="Drift"} 1`,
		`sluice_nodes_added_total{pool="a"} 0`,
	} {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("the scrape lacks %s", line)
		}
	}
	if strings.Contains(text, `cost_per_hour{pool="unpriced"}`) {
		t.Error("a pool without a price has a cost")
	}
}

func TestCountersAreServedWhileTheClusterIsUnreadable(t *testing.T) {
	text := scrape(t, New(), State{}, errors.New("down"))
	if !strings.Contains(text, "\nsluice_observing 0\n") ||
		!strings.Contains(text, "\nsluice_ledger_conflicts_total 0\n") || strings.Contains(text, "sluice_paused") {
		t.Errorf("got:\n%s", text)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile("../../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

var (
	series   = regexp.MustCompile(`(?m)^(sluice_\w+)(\{.*\})? `)
	selector = regexp.MustCompile(`\b(sluice_\w+)(\{[^}]*\})?`)
	matcher  = regexp.MustCompile(`(\w+)(?:=~?|!=|!~)"([^"]*)"`)
	grouping = regexp.MustCompile(`by \(([^)]*)\)`)
)

// faults lists the metrics, labels and codes of a query that do not exist.
func faults(scraped, codes, query string) (unknown []string) {
	labels := map[string][]string{}
	for _, s := range series.FindAllStringSubmatch(scraped, -1) {
		labels[s[1]] = append(labels[s[1]], "__name__")
		for _, m := range matcher.FindAllStringSubmatch(s[2], -1) {
			labels[s[1]] = append(labels[s[1]], m[1])
		}
	}
	var available []string
	for _, s := range selector.FindAllStringSubmatch(query, -1) {
		available = append(available, labels[s[1]]...)
		if labels[s[1]] == nil {
			unknown = append(unknown, s[1])
		}
		for _, m := range matcher.FindAllStringSubmatch(s[2], -1) {
			if !slices.Contains(labels[s[1]], m[1]) {
				unknown = append(unknown, m[1])
			}
			for value := range strings.SplitSeq(m[2], "|") {
				if quoted := `"` + value + `"`; value != "$pool" && !strings.Contains(codes, quoted) &&
					!strings.Contains(scraped, m[1]+"="+quoted) {
					unknown = append(unknown, value)
				}
			}
		}
	}
	for _, by := range grouping.FindAllStringSubmatch(query, -1) {
		unknown = append(unknown, slices.DeleteFunc(strings.Split(by[1], ", "), func(label string) bool {
			return slices.Contains(available, label)
		})...)
	}
	if len(available) == 0 {
		unknown = append(unknown, "no metric")
	}
	return unknown
}

func TestTheDashboardAndAlertsNameOnlyWhatExists(t *testing.T) {
	type query struct{ Alert, Expr string }
	var rules struct{ Groups []struct{ Rules []query } }
	var dashboard struct {
		Panels     []struct{ Targets []query }
		Templating struct{ List []struct{ Query string } }
	}
	if err := errors.Join(yaml.Unmarshal(read(t, "deploy/monitoring/alerts.yaml"), &rules),
		json.Unmarshal(read(t, "deploy/monitoring/dashboard.json"), &dashboard)); err != nil {
		t.Fatal(err)
	}
	queries := append(rules.Groups[0].Rules, query{Expr: dashboard.Templating.List[1].Query})
	for _, panel := range dashboard.Panels {
		queries = append(queries, panel.Targets...)
	}
	scraped := everything(t)
	codes := string(read(t, "events/codes.go")) + string(read(t, "events/events.go"))
	runbook := string(read(t, "docs/guides/runbook.md"))
	for _, q := range queries {
		if unknown := faults(scraped, codes, q.Expr); len(unknown) > 0 {
			t.Errorf("%s names %q", q.Expr, unknown)
		}
		if !strings.Contains(runbook, q.Alert) {
			t.Errorf("the runbook lacks %s", q.Alert)
		}
	}
	wrong := `sum by (zone) (sluice_pool_trouble{node="$pool",reason="Lost"} + sluice_pools)`
	if got, want := faults(scraped, codes, wrong), []string{"node", "Lost", "sluice_pools", "zone"}; !slices.Equal(got, want) {
		t.Errorf("in a wrong query the check finds %q, want %q", got, want)
	}
}

func TestTheManualListsEveryMetric(t *testing.T) {
	docs := string(read(t, "docs/reference/metrics.md"))
	for _, name := range regexp.MustCompile(`(?m)^# TYPE (sluice_\w+)`).FindAllStringSubmatch(everything(t), -1) {
		if !regexp.MustCompile("`" + name[1] + "[`{]").MatchString(docs) {
			t.Errorf("docs/reference/metrics.md lacks %s", name[1])
		}
	}
}
