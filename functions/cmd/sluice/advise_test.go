package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/advise"
	"sluice.dev/sluice/internal/cli/render"
)

// priceList has the fleet's own size, one with less memory, a large one, and one that is cheap for few pods.
const priceList = `
- {name: same, pricePerHour: 0.1, allocatable: {cpu: 4, memory: 16Gi}}
- {name: cpu, pricePerHour: 0.06, allocatable: {cpu: 4, memory: 4Gi}}
- {name: large, pricePerHour: 0.2, allocatable: {cpu: 16, memory: 16Gi}}
- {name: slots, pricePerHour: 0.05, allocatable: {cpu: 64, memory: 64Gi, pods: 2}}
- {name: gpu, pricePerHour: 0.01, allocatable: {cpu: 64, memory: 64Gi, nvidia.com/gpu: 1}}
`

func TestAdviceIsWhatThePlannerCanPack(t *testing.T) {
	isolate(t)
	prices := file(t, "prices.yaml", priceList)
	// 16 pods of one CPU, on 4 nodes at 0.1.
	web := fleet{nodes: 4, maxNodes: 10, kind: "Deployment", pods: 16, cpu: "1"}.String()
	pods := func(estate, spec string) string {
		return strings.ReplaceAll(estate, "spec: {nodeName", "spec: {"+spec+", nodeName")
	}
	tainted := strings.ReplaceAll(web, "\nstatus: {alloc", "\nspec: {taints: [{key: a, effect: NoSchedule}]}\nstatus: {alloc")
	fewer := fleet{nodes: 4, maxNodes: 10, kind: "Deployment", pods: 4, cpu: "3"}.String()
	zoned := strings.NewReplacer("n0, labels: {", "n0, labels: {topology.kubernetes.io/zone: b, ",
		"labels: {nodepool", "labels: {topology.kubernetes.io/zone: a, nodepool").Replace(web)
	zoned = strings.ReplaceAll(zoned, "nodeName: n0,", "nodeName: n0, volumes: [{name: v, persistentVolumeClaim: {claimName: v}}],") + `---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: v, namespace: shop}, spec: {volumeName: v}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: v, labels: {topology.kubernetes.io/zone: b}}
`
	for name, c := range map[string]struct{ estate, flags, want string }{
		"one large node":  {web, "", "Move 1 large, saving 0.2"},
		"unless left out": {web, "--exclude l*", "Move 4 cpu, saving 0.16"},
		"nothing cheaper": {web, "--flavor same", "Keep 4 its own"},
		"a minimum": {
			strings.Replace(web, "maxNodes:", "minNodes: 3\n  maxNodes:", 1), "--exclude slots", "Move 4 cpu, saving 0.16",
		},
		"one pod to a node": {
			strings.ReplaceAll(fewer, "name: main,", "name: main, ports: [{containerPort: 1, hostPort: 1}],"),
			"--exclude slots", "Move 4 cpu, saving 0.16",
		},
		"a DaemonSet on every node": {
			web + strings.Replace(app("DaemonSet", "agent", "1"), "shop}", "shop, uid: a}", 1), "--flavor cpu", "Move 6 cpu, saving 0.04",
		},
		"the pods that a node takes": {web, "--flavor slots", "Keep 4 its own"},
		"volumes in a zone":          {zoned, "--flavor cpu,large", "Move 4 cpu, saving 0.16"},
		"a taint": {
			pods(tainted, "tolerations: [{operator: Exists}]"),
			"", "Move 1 large, saving 0.2",
		},
		"a pod that stays": {
			strings.Replace(web, "uid: u0,", "uid: u0, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'},", 1),
			"--flavor cpu", "Move 3 cpu, saving 0.12, not pod/shop/web-0",
		},
		"pods that select the pool": {pods(web, "nodeSelector: {nodepool: general}"), "", "Blocked 1 large, not pod/shop/web-0"},
		"a limit over all pools": {
			web + "---\n{apiVersion: sluice.dev/v1alpha1, kind: PoolGroup, metadata: {name: all}, spec: {selector: {}, maxNodes: 4}}", "",
			"Keep 1 large, not poolgroup/all",
		},
		"no price": {strings.Replace(web, "pricePerHour: '0.1'", "", 1), "", "Skipped"},
	} {
		args := append([]string{"advise", "--offline", "-f", "-", "--prices", prices, "-o", "json"}, strings.Fields(c.flags)...)
		out, err := run(t, c.estate, args...)
		var a advise.Advice
		if err := errors.Join(err, json.Unmarshal([]byte(out), &a)); err != nil || strings.Contains(out, "null") {
			t.Errorf("%s: got %s, %v", name, out, err)
			continue
		}
		p := a.Pools[0]
		got := string(p.Verdict)
		if len(p.Options) > 0 {
			got += fmt.Sprintf(" %d %s", p.Options[0].Flavors[0].Nodes, p.Options[0].Flavors[0].Name)
		}
		if a.SavingPerHour != nil {
			got += fmt.Sprint(", saving ", *a.SavingPerHour)
		}
		if len(p.Immovable) > 0 {
			got += ", not " + p.Immovable[0].Object
		}
		if !strings.HasPrefix(got, c.want) || (len(a.Manifests) > 0) != (p.Verdict == advise.Move) {
			t.Errorf("%s: got %q (%s) and %d manifests, want %q", name, got, p.Message, len(a.Manifests), c.want)
		}
		if name == "a taint" && (len(a.Create) != 1 || len(a.Create[0].Taints) != 1) {
			t.Errorf("the taint is not among what to create: %+v", a.Create)
		}
	}
}

func TestAdviceDuringAnExerciseKeepsThePoolsOwnMode(t *testing.T) {
	isolate(t)
	estate := fleet{nodes: 4, maxNodes: 10, kind: "Deployment", pods: 16, cpu: "1"}.String()
	estate = strings.Replace(estate, "maxNodes:", "mode: Observe\n  maxNodes:", 1) + `---
apiVersion: sluice.dev/v1alpha1
kind: Ledger
metadata: {name: sluice}
spec:
  groups:
    - {key: ovh/general, pool: general, exercise: {since: "2026-01-05T09:00:00.000000Z", until: "2026-01-05T09:30:00.000000Z", from: 3}}
`
	prices := file(t, "prices.yaml", priceList)
	manifests, err := run(t, estate, "advise", "--offline", "-f", "-", "--at", "2026-01-05T09:01:00Z", "--prices", prices, "--manifests")
	if err != nil || strings.Count(manifests, "mode: Observe") != 2 || !strings.Contains(manifests, "nothing moves until") {
		t.Errorf("want two Pools in mode Observe, got %s, %v", manifests, err)
	}
}

func TestTheAdvisedManifestsSaveWhatWasPromised(t *testing.T) {
	isolate(t)
	cluster := file(t, "estate.yaml", fleet{nodes: 4, maxNodes: 10, kind: "Deployment", pods: 16, cpu: "1"}.String())
	manifests, err := run(t, "", "advise", "--offline", "-f", cluster, "--prices", file(t, "prices.yaml", priceList), "--manifests")
	if err != nil || !strings.Contains(manifests, "146.00 a month less") || !strings.Contains(manifests, "general-large: flavor large") {
		t.Fatalf("got %s, %v", manifests, err)
	}
	// In a cluster, the provider describes the new pool's nodes.
	manifests = strings.Replace(manifests, "  provider:", "  template: {allocatable: {cpu: 16, memory: 16Gi}}\n  provider:", 1)
	out, err := run(t, manifests, "plan", "--offline", "-f", cluster, "-f", "-", "-o", "json")
	var answer render.PlanWhatIf
	if err := errors.Join(err, json.Unmarshal([]byte(out), &answer)); err != nil {
		t.Fatal(err)
	}
	if f := answer.Forecast; f.After.Nodes != 1 || *f.RisePerHour != -0.2 || f.StuckPods > 0 {
		t.Errorf("got %s", out)
	}
}

func TestAdviseSaysWhatItLacks(t *testing.T) {
	isolate(t)
	prices := " --prices " + file(t, "prices.yaml", priceList)
	for args, want := range map[string]string{
		"":                           "there are no Pools",
		"-f " + shop:                 "no cloud is configured, so no flavor has a price",
		"--offline -f " + shop:       "list them with --prices",
		"genral -f " + shop + prices: `no Pool "genral"`,
		"-l a=b -f " + shop + prices: "no Pool matches",
		"--flavor [":                 "not a pattern",
		"--manifests -o json":        "manifests",

		"--flavor x -f " + shop + prices:                                           "leave none of the 5",
		"--prices " + file(t, "p", "- {name: a, price: 1}"):                        `unknown field "[0].price"`,
		"--prices " + file(t, "p", "- {name: a, pricePerHour: free}"):              "above zero",
		"--prices " + file(t, "p", "name: a"):                                      "want a list",
		"-f " + shop + " --prices " + file(t, "p", "- {name: a, pricePerHour: 1}"): "needs allocatable",
	} {
		out, err := run(t, "", append([]string{"advise"}, strings.Fields(args)...)...)
		if err == nil || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("%s: got %q, %v; want %q", args, out, err, want)
		}
	}
}
