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
)

// apply sends a manifest as it was typed, as `kubectl apply --server-side` does.
func (w *world) apply(kind, name, spec string) error {
	manifest := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: %s\n", api.GroupVersion, kind, name, spec)
	return w.core.CoreV1().RESTClient().Patch(types.ApplyPatchType).AbsPath(customResources, strings.ToLower(kind)+"s", name).
		Param("fieldManager", "e2e").Body([]byte(manifest)).Do(w.t.Context()).Error()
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
	w.tickUntilSettled(w.serve(), general, 2)
	w.wantColumns("pools", map[string]string{
		"Name": general, "Mode": "Active", "Min": "1", "Max": "7", "Nodes": "2",
		"Target": "2", "Draining": "0", "Ready": "True", "Reason": "Active",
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
			"{" + provider + `, maxNodes: 2, headroom: {cpu: "1e1.5"}}`, "spec.headroom.cpu",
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
		{"a bad key", "PoolGroup", "g", "{" + expression("key: a=b, operator: Exists") + "}", ".key"},
		{"a bad value", "PoolGroup", "g", "{" + expression("key: a, operator: In, values: ['b,c']") + "}", ".values[0]"},
		{"a bad label key", "PoolGroup", "g", "{selector: {matchLabels: {'a b': c}}}", "label keys"},
		{"a bad label value", "PoolGroup", "g", "{selector: {matchLabels: {a: 'b c'}}}", "matchLabels.a"},
		{"a limit on no resource", "PoolGroup", "g", "{selector: {}, limits: {cpus: 8}}", "spec.limits"},
		{"a second Ledger", "Ledger", "second", "{schema: 1}", "a cluster has one Ledger"},
	} {
		if err := w.apply(c.kind, c.name, c.spec); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s gave %v, want a refusal naming %q", c.mistake, err, c.cause)
		}
	}
}
