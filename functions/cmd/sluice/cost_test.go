package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/bill"
)

// estate has two nodes of a Pool, one of them empty, and one of none. A price replaces the %s.
const estate = `
{apiVersion: sluice.dev/v1alpha1, kind: Pool, metadata: {name: a}, spec: {provider: {ovh: {nodePool: a}}, maxNodes: 9, %s}}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {nodepool: a}}, status: {allocatable: {cpu: "4", memory: 16Gi, pods: "9"},
 conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {nodepool: a}}, status: {allocatable: {cpu: "4", memory: 16Gi, pods: "9"},
 conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: control}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop, labels: {team: shop},
 ownerReferences: [{kind: "=cmd|calc", name: "@x;=1+1\n\e[2J", controller: true}]},
 spec: {nodeName: n1, containers: [{name: c, resources: {requests: {cpu: "2", memory: 8Gi}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: agent-1, namespace: ops, ownerReferences: [{kind: DaemonSet, name: agent, controller: true}]},
 spec: {nodeName: n1, containers: [{name: c, resources: {requests: {cpu: "1", memory: 4Gi}}}]}}
`

func costOf(t *testing.T, price string, args ...string) string {
	t.Helper()
	out, err := run(t, fmt.Sprintf(estate, price), append([]string{"cost", "--offline", "-f", "-"}, args...)...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestTheBillAddsUp(t *testing.T) {
	isolate(t)
	for selector, want := range map[string]string{"": "[{shop 1 0.1} {ops 1 0.05}]", "team=shop": "[{shop 1 0.1}]"} {
		var b bill.Bill
		if err := json.Unmarshal([]byte(costOf(t, "pricePerHour: 0.2", "-o", "json", "-l", selector)), &b); err != nil {
			t.Fatal(err)
		}
		sum := *b.IdlePerHour + b.OtherPerHour
		for _, n := range b.Namespaces {
			sum += n.PerHour
		}
		if *b.PerHour != 0.4 || math.Abs(sum-0.4) > 1e-9 || fmt.Sprint(b.Namespaces) != want || b.UnpricedNodes != 1 {
			t.Errorf("-l %q: the parts come to %v in %+v", selector, sum, b)
		}
		if len(b.Possible) != 1 || *b.Possible[0].SavingPerHour != 0.2 || b.Possible[0].Objects[0] != "node/n2" {
			t.Errorf("possible: %+v", b.Possible)
		}
	}
}

func TestWithoutAPriceNoSumIsPrinted(t *testing.T) {
	isolate(t)
	if out := costOf(t, ""); !strings.Contains(out, "No Pool has a price") || strings.Contains(out, "0.") {
		t.Errorf("got %s", out)
	}
	if out := costOf(t, "", "-o", "json"); !strings.Contains(out, `"perHour": null`) || strings.Contains(out, `Hour": 0`) {
		t.Errorf("got %s", out)
	}
}

func TestTheClustersTextStaysTextInABill(t *testing.T) {
	isolate(t)
	for _, format := range []string{"text", "json", "yaml", "csv"} {
		if out := costOf(t, "pricePerHour: 0.2", "-o", format); strings.Contains(out, "\x1b") || !strings.Contains(out, "[2J") {
			t.Errorf("%s: got %q", format, out)
		}
	}
	rows, err := csv.NewReader(strings.NewReader(costOf(t, "pricePerHour: 0.2", "-o", "csv"))).ReadAll()
	if want := `[workload shop '=cmd|calc '@x;'=1+1\n\x1b[2J 1 0.100000 73.000000`; err != nil || !strings.Contains(fmt.Sprint(rows), want) {
		t.Errorf("got %v, %v, want %s", rows, err, want)
	}
}

func TestTheMonthAndTheTrialNameTheirGaps(t *testing.T) {
	isolate(t)
	const day = `hours: 24, trialHours: 24, pools: [{name: a, held: {hours: 48, cost: 9.6}, observed: {hours: 48, cost: 9.6},
 wouldHold: {hours: 24, cost: 4.8}}]`
	const past = `---
{apiVersion: sluice.dev/v1alpha1, kind: History, metadata: {name: sluice}, spec: {schema: 1, usage: {
 latest: {at: "2026-01-04T00:00:00.000000Z"}, periods: [
 {from: "2026-01-01T00:00:00.000000Z", to: "2026-01-02T00:00:00.000000Z", ` + day + `},
 {from: "2026-01-03T00:00:00.000000Z", to: "2026-01-04T00:00:00.000000Z", ` + day + `}]}}}`
	out, err := run(t, fmt.Sprintf(estate, "pricePerHour: 0.2")+past, "cost", "--offline", "-f", "-", "--at", "2026-01-04T00:00:00Z")
	for _, want := range []string{
		"So far 19.20 in the 2.0 days on record; the other 24.0 hours so far are not", "Projected 297.60",
		"a 2.0 nodes 19.20 1.0 nodes 9.60", "paid 9.60 less (50%), or 146.00 a month", "leaves out 24.0 hours in which no replica ran",
	} {
		if err != nil || !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
			t.Errorf("want %q in %s, %v", want, out, err)
		}
	}
}

func TestSumsCanBeCheckedByHandInEveryFormat(t *testing.T) {
	isolate(t)
	// The Pool got its price after a day, and a day is missing.
	const past = `---
{apiVersion: sluice.dev/v1alpha1, kind: History, metadata: {name: sluice}, spec: {schema: 1, usage: {
 latest: {at: "2026-01-04T00:00:00.000000Z"}, periods: [
 {from: "2026-01-01T00:00:00.000000Z", to: "2026-01-02T00:00:00.000000Z", hours: 24, pools: [{name: a, held: {hours: 48, unpriced: 48}}]},
 {from: "2026-01-03T00:00:00.000000Z", to: "2026-01-04T00:00:00.000000Z", hours: 24, pools: [{name: a, held: {hours: 48, cost: 54}}]}]}}}`
	for command, own := range map[string][]string{
		"cost":        {"a 2 1.125 2.25 1642.50", "Projected 1674.00"},
		"cost -o csv": {",1674.000000,"},
		"report -o -": {">1.125<", "heading for 1,674.00"},
	} {
		out := mustRun(t, fmt.Sprintf(estate, "pricePerHour: 1.125")+past, command+" --offline -f - --at 2026-01-04T00:00:00Z")
		for _, want := range append(own, "the other 24.0 hours so far are not", "48.0 node-hours that had no price", "other 696.0 of") {
			if !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
				t.Errorf("%s: want %q in %s", command, want, out)
			}
		}
	}
}

func TestCostRefusesABadSelector(t *testing.T) {
	cluster := isolate(t)
	_, err := run(t, "", "cost", "-l", "team in")
	if err == nil || !strings.Contains(err.Error(), "--selector") || cluster.Requests() > 0 {
		t.Errorf("got %v after %d requests", err, cluster.Requests())
	}
}

// pinnedEstate has pods of 30 Deployments on each node, which request a third of it. Every fifth node has one with an emptyDir.
func pinnedEstate(nodes int) string {
	var b strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	add(`{"apiVersion": "sluice.dev/v1alpha1", "kind": "Pool", "metadata": {"name": "a"},
		"spec": {"provider": {"ovh": {"nodePool": "a"}}, "maxNodes": 2000, "pricePerHour": 0.2}}`)
	for n := range nodes {
		add(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n%d", "labels": {"nodepool": "a"}}, "status": {
			"allocatable": {"cpu": "9", "memory": "32Gi", "pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]}}`, n)
		for i := range 30 {
			app, volumes := (n*30+i)%600, ""
			if n%10 < 2 && i == 0 {
				volumes = `{"name": "cache", "emptyDir": {}}`
			}
			add(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p%d-%d", "namespace": "team%d", "labels": {"app": "app%d"},
				"ownerReferences": [{"kind": "ReplicaSet", "name": "app%[4]d", "controller": true}]}, "spec": {"nodeName": "n%[1]d",
				"volumes": [%[5]s], "containers": [{"name": "c", "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}}}]}}`,
				n, i, app%50, app, volumes)
		}
	}
	return b.String()
}

func TestTheBillListsWhatAFixWouldSave(t *testing.T) {
	isolate(t)
	out, err := run(t, pinnedEstate(2), "cost", "--offline", "-f", "-")
	if err != nil || !strings.Contains(out, "146.00 a month: fix 1 of `sluice status` frees 1 node") || !strings.Contains(out, "pod/team") {
		t.Errorf("got %s, %v", out, err)
	}
}

// BenchmarkCost has whole commands on 1,000 nodes and 30,000 pods.
func BenchmarkCost(b *testing.B) {
	estate := pinnedEstate(1000)
	for _, command := range []string{"plan", "cost"} {
		b.Run(command, func(b *testing.B) {
			for b.Loop() {
				root := invokedAs("sluice", []string{command, "--offline", "-f", "-"})
				root.SetIn(strings.NewReader(estate))
				root.SetOut(io.Discard)
				if err := root.Execute(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestAPriceInDoubtIsUsedAndSaid(t *testing.T) {
	isolate(t)
	const (
		listed   = `{key: ovh/a, perHour: "0.1"}`
		unlisted = `{key: ovh/a, perHour: "0.1", unlistedSince: "2026-01-04T09:00:00.000000Z"}`
	)
	estate := func(entry, stated string) string {
		return fmt.Sprintf(`---
{apiVersion: sluice.dev/v1alpha1, kind: Pool, metadata: {name: a}, spec: {provider: {ovh: {nodePool: a}}, maxNodes: 3}}
---
{apiVersion: sluice.dev/v1alpha1, kind: Pool, metadata: {name: b}, spec: {provider: {ovh: {nodePool: b}}, maxNodes: 3, pricePerHour: %q}}
---
{apiVersion: v1, kind: Node, metadata: {name: a0, labels: {nodepool: a}}, status: {allocatable: {cpu: 4, memory: 16Gi}}}
---
{apiVersion: sluice.dev/v1alpha1, kind: Ledger, metadata: {name: sluice},
  spec: {schema: 2, prices: {at: "2026-01-05T09:00:00.000000Z", currency: EUR, groups: [%s, {key: ovh/b, perHour: "0.2"}]}}}
`, stated, entry)
	}
	advice := mustRun(t, estate(unlisted, "0.2"), "advise --offline -f - --prices "+file(t, "prices.yaml", priceList))
	if !strings.Contains(advice, "its last one is used") {
		t.Errorf("the advice is\n%s", advice)
	}
	for _, c := range []struct{ entry, stated, doubt string }{
		{listed, "0.1", ""},
		{listed, "0", ""},
		{listed, "146", "pool b states the price 146 where the cloud lists 0.20 EUR"},
		{listed, "0.002", "pool b states the price 0.002"},
		{unlisted, "0.2", "no price for pool a since 2026-01-04T09:00:00Z, so its last one is used, 0.10 EUR"},
	} {
		for command, always := range map[string]string{"cost": "taken to be in EUR, like the cloud's: b.", "status": "per hour: 0.10 EUR."} {
			out := mustRun(t, estate(c.entry, c.stated), command+" --offline -f -")
			warns := strings.Contains(out, "Warning")
			if !strings.Contains(out, always) || !strings.Contains(out, c.doubt) || warns != (c.doubt != "") {
				t.Errorf("%s with %+v: got\n%s", command, c, out)
			}
		}
	}
}
