package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/manifest"
)

func typed(kind, name, spec string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: %s\n", api.GroupVersion, kind, name, spec)
}

// apply sends a manifest as it was typed, as `kubectl apply --server-side` does.
func (w *world) apply(kind, name, spec string) error {
	return w.core.CoreV1().RESTClient().Patch(types.ApplyPatchType).AbsPath(customResources, strings.ToLower(kind)+"s", name).
		Param("fieldManager", "e2e").Body([]byte(typed(kind, name, spec))).Do(w.t.Context()).Error()
}

// wantColumns checks the table that `kubectl get` prints, for a resource with one object.
func (w *world) wantColumns(resource string, want map[string]string) {
	w.t.Helper()
	data, err := w.core.CoreV1().RESTClient().Get().AbsPath(customResources, resource).
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(w.t.Context())
	w.check(err)
	var table metav1.Table
	w.check(json.Unmarshal(data, &table))
	if len(table.Rows) != 1 {
		w.t.Fatalf("%s has %d rows, want 1", resource, len(table.Rows))
	}
	got := map[string]string{}
	for i, column := range table.ColumnDefinitions {
		if column.Priority == 0 {
			got[column.Name] = fmt.Sprint(table.Rows[0].Cells[i])
		}
	}
	for name, value := range want {
		if got[name] != value {
			w.t.Errorf("column %s of %s is %q, want %q", name, resource, got[name], value)
		}
	}
}

func TestTheCRDsRefuseMistakesAndShowTheState(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(2)})
	const provider = "provider: {ovh: {nodePool: general}}"
	w.check(w.apply("Pool", general, "{"+provider+", minNodes: 1, maxNodes: 7, pricePerHour: 0.068}"))
	if price := w.pool(general).Spec.PricePerHour; price != "0.068" {
		t.Errorf("the unquoted price is read as %q", price)
	}
	w.occupy(w.nodes(general)...)
	server := w.serve()
	w.tickUntilSettled(server, general, 2)
	w.wantColumns("pools", map[string]string{
		"Name": general, "Mode": "Active", "Min": "1", "Max": "7", "Nodes": "2",
		"Target": "2", "Draining": "0", "Ready": "True", "Reason": "Active", "Pinned": "<nil>",
	})
	w.wantColumns("ledgers", map[string]string{
		"Name": api.LedgerName, "Schema": "2", "Open": "0", "Victims": "0", "Ready": "True",
	})

	expression := func(text string) string { return "selector: {matchExpressions: [{" + text + "}]}" }
	w.check(w.apply("PoolGroup", "all", "{selector: {}, limits: {cpu: 8, nvidia.com/gpu: 1, hugepages-2Mi: 1Gi}}"))
	w.check(w.apply("PoolGroup", "some", `{selector: {matchLabels: {node-role.kubernetes.io/worker: ""},
  matchExpressions: [{key: topology.kubernetes.io/zone, operator: NotIn, values: [GRA_11.a]}, {key: a, operator: DoesNotExist}]}}`))
	for _, c := range []struct{ mistake, kind, name, spec, cause string }{
		{"no maxNodes", "Pool", "other", "{" + provider + "}", "spec.maxNodes: Required"},
		{"min above max", "Pool", "other", "{" + provider + ", minNodes: 3, maxNodes: 2}", "minNodes must not exceed maxNodes"},
		{"no provider", "Pool", "other", "{provider: {}, maxNodes: 2}", "spec.provider"},
		{"an unknown mode", "Pool", "other", "{" + provider + ", maxNodes: 2, mode: Fast}", "spec.mode"},
		{
			"a delay without a unit", "Pool", "other",
			"{" + provider + `, maxNodes: 2, scaleDown: {after: "10"}}`, "spec.scaleDown.after",
		},
		{
			"a quantity that no client could read", "Pool", "other",
			"{" + provider + `, maxNodes: 2, headroom: {cpu: "1e1.5"}}`, "spec.headroom[cpu]",
		},
		{
			"a schedule without a length", "Pool", "other",
			"{" + provider + `, maxNodes: 2, schedules: [{cron: "@daily", minNodes: 1}]}`, "spec.schedules[0]",
		},
		{"a changed provider", "Pool", general, "{provider: {ovh: {nodePool: other}}, maxNodes: 7}", "provider is immutable"},
		{
			"a Pool's operator", "Pool", "other",
			"{" + provider + ", maxNodes: 2, " + expression("key: a, operator: exists") + "}", "operator",
		},
		{"an operator in lower case", "PoolGroup", "g", "{" + expression("key: a, operator: in, values: [b]") + "}", "operator"},
		{"In without values", "PoolGroup", "g", "{" + expression("key: a, operator: In") + "}", "need values"},
		{"Exists with values", "PoolGroup", "g", "{" + expression("key: a, operator: Exists, values: [b]") + "}", "take none"},
		{"a bad key", "PoolGroup", "g", "{" + expression("key: a=b, operator: Exists") + "}", "must be label keys"},
		{"a bad value", "PoolGroup", "g", "{" + expression("key: a, operator: In, values: ['b,c']") + "}", "must be label values"},
		{"a bad label key", "PoolGroup", "g", "{selector: {matchLabels: {'a b': c}}}", "label keys"},
		{"a bad label value", "PoolGroup", "g", "{selector: {matchLabels: {a: 'b c'}}}", "must be label values"},
		{"a limit on no resource", "PoolGroup", "g", "{selector: {}, limits: {cpus: 8}}", "spec.limits"},
		{"a second Ledger", "Ledger", "second", "{schema: 1}", "a cluster has one Ledger"},
	} {
		if err := w.apply(c.kind, c.name, c.spec); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s gave %v, want a refusal naming %q", c.mistake, err, c.cause)
		}
	}
	w.step("a mistake gets one sentence, from the API server and offline", mistakesGetASentence)
	w.step("what the CRDs accept is read", func(w *world) { storedValuesAreRead(w, server) })
}

func mistakesGetASentence(w *world) {
	const duration = "must be a duration with the units s, m, h, d or w, such as 10m or 1d12h"
	const amount = "must be an amount such as 2, 500m or 16Gi"
	const budget = "must be a count such as 2, or a whole percentage up to 100%"
	window := func(text string) string { return "maxNodes: 2, schedules: [{minNodes: 1, " + text + "}]" }
	for _, c := range []struct{ fields, field, sentence string }{
		{"maxNodes: -1, minNodes: 0", "spec.maxNodes", "should be greater than or equal to 0"},
		{"maxNodes: 2147483647", "spec.maxNodes", "should be less than or equal to 100000"},
		{"maxNodes: 1, minNodes: 2", "spec", "minNodes must not exceed maxNodes"},
		{"maxNodes: 2, scaleDown: {after: 10min}", "spec.scaleDown.after", duration},
		{"maxNodes: 2, billingIncrement: 1M", "spec.billingIncrement", duration},
		{"maxNodes: 2, headroom: {memory: 16GB}", "spec.headroom", amount},
		{"maxNodes: 2, template: {allocatable: {cpu: 4 cores}}", "spec.template.allocatable", amount},
		{"maxNodes: 2, headroom: {cpu: '1e-999999999'}", "spec.headroom.cpu", ""},
		{"maxNodes: 2, scaleDown: {budgets: [{nodes: 120%}]}", "spec.scaleDown.budgets[0].nodes", budget},
		{"maxNodes: 2, scaleDown: {budgets: [{nodes: -1}]}", "spec.scaleDown.budgets[0].nodes", budget},
		{"maxNodes: 2, scaleDown: {budgets: [{nodes: half}]}", "spec.scaleDown.budgets[0].nodes", budget},
		{"maxNodes: 2, eviction: {emptyDir: evict}", "spec.eviction.emptyDir", "Evict"},
		{"maxNodes: 2, safeToEvict: [{}]", "spec.safeToEvict[0]", "an entry needs namespaces or a selector"},
		{"maxNodes: 2, safeToEvict: [{namespaces: []}]", "spec.safeToEvict[0]", "namespaces"},
		{"maxNodes: 2, expireAfter: 1 month", "spec.expireAfter", duration},
		{"maxNodes: 2, repair: [{condition: Ready}]", "spec.repair[0]", "a node whose condition Ready is True is healthy"},
		{"maxNodes: 2, repair: [{condition: NotReady}]", "spec.repair[0].condition", "write Ready, with status False or Unknown"},
		{`maxNodes: 2, repair: [{condition: DiskPressure, status: "False"}]`, "spec.repair[0]", "False is healthy: set status to True"},
		{"maxNodes: 2, scaleDown: {budgets: [{nodes: 1, reasons: [expired]}]}", "spec.scaleDown.budgets[0].reasons", "Expired"},
		{"maxNodes: 2, scaleDown: {budgets: [{nodes: 0, from: '2026-11-27'}]}", "spec.scaleDown.budgets[0].from", ""},
		{
			"maxNodes: 2, scaleDown: {budgets: [{nodes: 0, from: '2026-12-01T00:00:00Z', until: '2026-11-27T00:00:00Z'}]}",
			"spec.scaleDown.budgets[0]", "must be after from",
		},
		{window("cron: '@daily', duration: 1 day"), "spec.schedules[0].duration", duration},
		{window("cron: '@daily', duration: 1h, timeZone: Paris"), "timeZone", "must be a zone such as Europe/Paris or UTC"},
		{window("cron: '0 0 7 * * 1-5', duration: 1h"), "cron", "must have five fields, such as 0 7 * * 1-5"},
	} {
		spec := "{provider: {ovh: {nodePool: other}}, " + c.fields + "}"
		_, offline := manifest.Read([]string{"-"}, strings.NewReader(typed("Pool", "other", spec)), "")
		for where, err := range map[string]error{"the API server": w.apply("Pool", "other", spec), "a file": offline} {
			said := fmt.Sprint(err)
			if !strings.Contains(said, c.field) || !strings.Contains(said, c.sentence) || strings.Contains(said, "[0-9]") {
				w.t.Errorf("%s: %s gave %s", c.fields, where, said)
			}
		}
	}
}

func storedValuesAreRead(w *world, server *process) {
	w.check(w.apply("Pool", general, `{provider: {ovh: {nodePool: general}}, maxNodes: 7, pricePerHour: "0,093",
  headroom: {memory: "1073741824", cpu: 500m}, scaleDown: {after: 1d12h, utilization: 60%, minSaving: 0.2,
  budgets: [{nodes: 99999999999}, {nodes: "2"}, {nodes: 100%}, {nodes: 5%}]},
  schedules: [{cron: "0 7 * * 1-5", duration: 1d, timeZone: Europe/Paris, minNodes: 1}]}`))
	w.patch(kube.Ledgers, api.LedgerName, `{"spec":{"wakeAt":"2026-01-05t09:00:00z","holdUntil":"2026-01-05T09:00:00,5+30:00"}}`)
	w.tickUntil(server, "the Pool is reported on", func() bool {
		p := w.pool(general)
		return p.Status.ObservedGeneration == p.Generation
	})
	if degraded := w.condition(general, api.ConditionDegraded); degraded.Status != metav1.ConditionFalse {
		w.t.Errorf("the Pool is degraded: %s", degraded.Message)
	}
}
