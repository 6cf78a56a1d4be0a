package needs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/cli/needs"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/manifest"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/plan/state"
)

var now = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)

// estate is the manifests of a cluster.
type estate []string

func (e *estate) add(format string, args ...any) { *e = append(*e, fmt.Sprintf(format, args...)) }

// pool adds a Pool with nodes of 4 CPUs, which are named after it and numbered from 0.
func (e *estate) pool(name string, nodes int, spec string) {
	e.add(`{apiVersion: sluice.dev/v1alpha1, kind: Pool, metadata: {name: %s, labels: {team: a}},
  spec: {provider: {ovh: {nodePool: %[1]s}}, maxNodes: 99, %s}}`, name, spec)
	for i := range nodes {
		e.node(fmt.Sprint(name, i), name, "")
	}
}

func (e *estate) node(name, pool, annotations string) {
	e.add(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {nodepool: %s}, annotations: {%s}},
  status: {allocatable: {cpu: 4, memory: 16Gi}}}`, name, pool, annotations)
}

// pods adds a workload's pod of one CPU to each node. An empty kind makes them bare.
func (e *estate) pods(kind, key, spec string, nodes ...string) {
	namespace, app, _ := strings.Cut(key, "/")
	owner := ""
	if kind != "" {
		owner = fmt.Sprintf("{kind: %s, name: %s, controller: true}", kind, app)
	}
	for _, node := range nodes {
		e.add(`{apiVersion: v1, kind: Pod,
  metadata: {namespace: %s, name: %s-%s, labels: {app: %[2]s}, ownerReferences: [%[4]s], creationTimestamp: "2026-01-05T08:59:00Z"},
  spec: {nodeName: %[3]s, containers: [{name: c, resources: {requests: {cpu: 1}}}], %[5]s}}`, namespace, app, node, owner, spec)
	}
}

func (e *estate) pdb(app, spec string) {
	e.add(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: shop, name: %s, labels: {team: a}},
  spec: {selector: {matchLabels: {app: %[1]s}}, %s}}`, app, spec)
}

// roomy adds a Pool whose nodes all stay, to take the pods of others.
func (e *estate) roomy(pool string, nodes int) {
	e.pool(pool, nodes, fmt.Sprintf("minNodes: %d", nodes))
}

func (e estate) scene(t *testing.T) *engine.Scene {
	t.Helper()
	objects, err := manifest.Read([]string{"-"}, strings.NewReader("---\n"+strings.Join(e, "\n---\n")), "")
	if err != nil {
		t.Fatal(err)
	}
	scene, err := engine.Offline(objects.All(), now, engine.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	return scene
}

const (
	priced   = `pricePerHour: "0.1"`
	emptyDir = "volumes: [{name: cache, emptyDir: {}}]"
	hostPath = "volumes: [{name: data, hostPath: {path: /data}}]"
)

func outline(n needs.Needs) (lines []string) {
	for _, f := range n.Fixes {
		line := fmt.Sprintf("safe=%t %v", f.Safe, f.Frees)
		if f.Saving.PerMonth != nil {
			line += fmt.Sprint(" ", *f.Saving.PerMonth)
		}
		for _, c := range f.Changes {
			line += "; " + c.What
		}
		lines = append(lines, line)
	}
	return lines
}

// keepsPromises applies the manifests of each fix in turn, as text, and wants the nodes that go to grow by its saving.
func keepsPromises(t *testing.T, e estate, n needs.Needs) {
	t.Helper()
	going := len(e.scene(t).Plan().Going)
	for _, f := range n.Fixes {
		if len(f.Commands) > 0 {
			return
		}
		e = append(slices.Clip(e), f.Manifests)
		going += f.Saving.Nodes
		if got := e.scene(t).Plan().Going; len(got) != going {
			t.Errorf("after fix %d, %v go, want %d:\n%s", f.Number, got, going, f.Manifests)
		}
	}
}

func TestFixes(t *testing.T) {
	for name, c := range map[string]struct {
		build func(e *estate)
		want  []string
		// yaml is in the manifests or the commands.
		yaml []string
	}{
		"dearest first, and a node's blockers together": {
			build: func(e *estate) {
				e.roomy("base", 2)
				e.pool("a", 3, priced)
				e.pool("b", 1, `pricePerHour: "1"`)
				e.pods("ReplicaSet", "shop/nginx", emptyDir, "a0", "a1")
				e.pods("ReplicaSet", "kube-system/coredns", "", "a1")
				e.pods("", "shop/debug", "", "a2")
				e.pods("ReplicaSet", "shop/api", "", "b0", "base0")
				e.pdb("api", "minAvailable: 2")
			},
			want: []string{
				"safe=true [b0] 730; Let PodDisruptionBudget shop/api allow one eviction at a time",
				"safe=true [a0 a1] 146; Give ReplicaSet kube-system/coredns a PodDisruptionBudget; Let ReplicaSet shop/nginx be evicted",
				"safe=false [a2] 73; Let Pod shop/debug-a2 be evicted",
			},
			yaml: []string{"minAvailable: 1", "team: a", "name: safe-to-evict-shop-nginx", "pod -n shop debug-a2 cluster-autoscaler"},
		},
		"no more is promised or asked than the other nodes can take": {
			build: func(e *estate) {
				e.pool("a", 4, priced)
				e.pods("", "shop/debug", "", "a0")
				for i := 1; i < 4; i++ {
					e.pods("ReplicaSet", fmt.Sprint("shop/web", i), emptyDir, fmt.Sprint("a", i))
				}
				e.pods("ReplicaSet", "shop/plain", "", "a3")
			},
			want: []string{"safe=true [a1] 73; Let ReplicaSet shop/web1 be evicted", "safe=true [a2] 73; Let ReplicaSet shop/web2 be evicted"},
		},
		"a node that only takes the place of another saves nothing": {
			build: func(e *estate) {
				e.pool("a", 2, priced+", minNodes: 1")
				e.pods("ReplicaSet", "shop/nginx", emptyDir, "a0")
				e.pods("ReplicaSet", "shop/plain", "", "a1")
			},
		},
		"one that takes the place of a cheaper one saves the difference": {
			build: func(e *estate) {
				e.pool("a", 1, priced)
				e.pool("b", 1, `pricePerHour: "1"`)
				e.pods("ReplicaSet", "shop/plain", "", "a0")
				e.pool("c", 0, priced)
				e.add(`{apiVersion: v1, kind: Node, spec: {taints: [{key: k, effect: NoSchedule}]}, status: {allocatable: {cpu: 4, memory: 1Gi}},
  metadata: {name: c0, labels: {nodepool: c}, annotations: {karpenter.sh/do-not-disrupt: "true"}}}`)
				e.pods("ReplicaSet", "shop/nginx", emptyDir, "b0")
			},
			want: []string{
				"safe=true [b0] 657; Let ReplicaSet shop/nginx be evicted",
				"safe=false [c0] 73; Take the annotation karpenter.sh/do-not-disrupt off node c0",
			},
		},
		"without a price there is no sum": {
			build: func(e *estate) {
				e.roomy("base", 1)
				e.pool("a", 1, "")
				e.pods("ReplicaSet", "shop/nginx", emptyDir, "a0")
			},
			want: []string{"safe=true [a0]; Let ReplicaSet shop/nginx be evicted"},
		},
		"data that a rollout would keep is for a person": {
			build: func(e *estate) {
				e.roomy("base", 2)
				e.pool("a", 4, priced)
				e.pods("ReplicaSet", "shop/files", hostPath, "a0")
				e.pods("StatefulSet", "shop/redis", emptyDir, "a1")
				e.pods("ReplicaSet", "shop/single", "", "a2")
				e.pdb("single", "maxUnavailable: 0")
				e.pods("ReplicaSet", "shop/nginx", emptyDir, "a3")
				e.pods("", "shop/nginx", "", "base0") // a copy for debugging, which the waiver would pick too
			},
			want: []string{
				"safe=false [a0] 73; Let ReplicaSet shop/files be evicted", "safe=false [a1] 73; Let StatefulSet shop/redis be evicted",
				"safe=false [a2] 73; Let PodDisruptionBudget shop/single allow one eviction at a time",
				"safe=false [a3] 73; Let ReplicaSet shop/nginx be evicted",
			},
		},
		"a lone replica's emptyDir is for a person, unless all are named as scratch space": {
			build: func(e *estate) {
				const data = "volumes: [{name: tmp, emptyDir: {}}, {name: db, emptyDir: {}}]"
				e.roomy("base", 2)
				e.pool("a", 3, priced)
				e.pods("ReplicaSet", "shop/redis", data, "a0")
				e.pods("ReplicaSet", "shop/web", data, "a1", "base0")
				e.pods("ReplicaSet", "shop/dex", "volumes: [{name: dex-tmp, emptyDir: {}}]", "a2")
			},
			want: []string{
				"safe=true [a1] 73; Let ReplicaSet shop/web be evicted", "safe=true [a2] 73; Let ReplicaSet shop/dex be evicted",
				"safe=false [a0] 73; Let ReplicaSet shop/redis be evicted",
			},
		},
		"a waiver that reaches another workload's emptyDir is for a person": {
			build: func(e *estate) {
				e.roomy("base", 1)
				e.pool("a", 1, priced)
				e.pods("ReplicaSet", "shop/nginx", emptyDir, "a0")
				e.add(`{apiVersion: v1, kind: Pod, spec: {nodeName: base0, containers: [{name: c}], %s},
  metadata: {namespace: shop, name: db, labels: {app: nginx},
    ownerReferences: [{kind: ReplicaSet, name: db, controller: true}]}}`, emptyDir)
			},
			want: []string{"safe=false [a0] 73; Let ReplicaSet shop/nginx be evicted"},
		},
		"a percentage gives way to maxUnavailable": {
			build: func(e *estate) {
				e.roomy("base", 1)
				e.pool("a", 1, priced)
				e.pods("ReplicaSet", "shop/api", "", "a0", "base0")
				e.pdb("api", "minAvailable: 100%")
			},
			want: []string{"safe=true [a0] 73; Let PodDisruptionBudget shop/api allow one eviction at a time"},
			yaml: []string{"minAvailable: null", "maxUnavailable: 1"},
		},
		"a freeze is lifted alone, and keeps the rest of its Pool": {
			build: func(e *estate) {
				e.roomy("base", 1)
				e.pool("a", 3, priced+`, scaleDown: {budgets: [{nodes: "0", reasons: [Drifted]}, {nodes: "0"}]}`)
				e.pods("ReplicaSet", "shop/nginx", emptyDir, "a1")
				e.node("a2", "a", `cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"`)
			},
			want: []string{
				"safe=false [a0 a1] 146; Lift the freeze of pool/a; Let ReplicaSet shop/nginx be evicted",
				"safe=false [a2] 73; Take the annotation cluster-autoscaler.kubernetes.io/scale-down-disabled off node a2",
			},
			yaml: []string{"- Drifted", "maxNodes: 99", "team: a", "annotate node a2 cluster-autoscaler.kubernetes.io/scale-down-disabled-"},
		},
		"a PoolGroup's freeze, and a pod's own annotation": {
			build: func(e *estate) {
				e.roomy("base", 1)
				e.pool("a", 2, priced)
				e.add(`{apiVersion: sluice.dev/v1alpha1, kind: PoolGroup, metadata: {name: sale},
  spec: {selector: {}, maxNodes: 7, budgets: [{nodes: "0", until: "2026-02-01T00:00:00Z"}]}}`)
				e.add(`{apiVersion: v1, kind: Pod, spec: {nodeName: a1, containers: [{name: c}]}, metadata: {name: "x y",
  annotations: {karpenter.sh/do-not-disrupt: "true"}, ownerReferences: [{kind: ReplicaSet, name: x, controller: true}]}}`)
			},
			want: []string{
				"safe=false [a0] 73; Lift the freeze of poolgroup/sale",
				"safe=false [a1] 73; Take the annotation karpenter.sh/do-not-disrupt off ReplicaSet default/x",
			},
			yaml: []string{"budgets: []", "maxNodes: 7", "-n default 'x y' karpenter.sh/do-not-disrupt-"},
		},
		"a freeze for office hours is only a wait": {
			build: func(e *estate) {
				e.roomy("base", 1)
				e.pool("a", 2, priced+`, scaleDown: {budgets: [{nodes: "0", cron: "0 8 * * *", duration: 9h}]}`)
				e.pods("ReplicaSet", "shop/nginx", emptyDir, "a1")
			},
			want: []string{"safe=true [a1] 73; Let ReplicaSet shop/nginx be evicted"},
		},
		"an earlier fix is not overwritten": {
			build: func(e *estate) {
				e.roomy("base", 1)
				e.pool("a", 1, priced)
				e.pods("ReplicaSet", "shop/nginx", emptyDir, "a0")
				e.add("{apiVersion: sluice.dev/v1alpha1, kind: PoolGroup, metadata: {name: safe-to-evict-shop-nginx}, spec: {selector: {}}}")
			},
			want: []string{"safe=true [a0] 73; Let ReplicaSet shop/nginx be evicted"},
			yaml: []string{"name: safe-to-evict-shop-nginx-2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var e estate
			c.build(&e)
			n := needs.Find(e.scene(t))
			if got := outline(n); !slices.Equal(got, c.want) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
			}
			var printed string
			nodes := 0
			for _, f := range n.Fixes {
				printed += f.Manifests + strings.Join(f.Commands, "\n")
				nodes += f.Saving.Nodes
			}
			for _, want := range c.yaml {
				if !strings.Contains(printed, want) {
					t.Errorf("want %q in\n%s", want, printed)
				}
			}
			if nodes != n.All.Nodes {
				t.Errorf("the fixes free %d nodes, and their sum is %d", nodes, n.All.Nodes)
			}
			keepsPromises(t, e, n)
		})
	}
}

func TestANodeIsListedWithEveryBlocker(t *testing.T) {
	var e estate
	e.roomy("base", 2)
	e.pool("a", 1, priced+`, scaleDown: {utilization: "0.8", budgets: [{nodes: "0"}]}`)
	e.pods("", "shop/debug", emptyDir, "a0")
	e.pods("ReplicaSet", "shop/api", "", "a0")
	e.pods("ReplicaSet", "shop/web", "", "a0")
	e.pdb("api", "minAvailable: 1")
	e.add(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: shop, name: web}, spec: {minAvailable: 2,
  selector: {matchLabels: {app: web}}}, status: {expectedPods: 3, currentHealthy: 2, desiredHealthy: 2}}`)
	n := needs.Find(e.scene(t))
	var got []string
	for _, b := range n.Pinned[0].Blockers {
		got = append(got, string(b.Code)+" "+b.Object)
	}
	want := []string{
		"NotReplicated pod/shop/debug-a0", "LocalStorage pod/shop/debug-a0", "PodDisruptionBudget poddisruptionbudget/shop/api",
		"PodDisruptionBudget poddisruptionbudget/shop/web", "BudgetExhausted pool/a",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	// A budget that is closed because a pod is down is doing its job.
	if n.Pinned[0].Outcome != needs.NoFix || len(n.Fixes) > 0 {
		t.Errorf("got %s and %v", n.Pinned[0].Outcome, outline(n))
	}
}

// The back-off after a failed drain has the code of what failed it, and the node as its object.
func TestABackOffGetsNoFixWhateverItsCode(t *testing.T) {
	var e estate
	e.roomy("base", 1)
	e.pool("a", 1, priced)
	e.pods("ReplicaSet", "shop/nginx", emptyDir, "a0")
	e.add(`{apiVersion: sluice.dev/v1alpha1, kind: PoolGroup, metadata: {name: a0}, spec: {selector: {}}}`)
	scene := e.scene(t)
	for _, code := range []events.Code{
		events.CodeNotReplicated, events.CodeNotSafeToEvict, events.CodePodDisruptionBudget, events.CodeBudgetExhausted,
	} {
		out := scene.Plan()
		out.Pinned[0].Blockers = append(out.Pinned[0].Blockers, plan.Blocker{Block: state.Blockf(code, "node/a0", "its last drain failed")})
		if n := needs.In(scene, out, labels.Everything()); n.Pinned[0].Outcome != needs.NoFix {
			t.Errorf("%s: got %s", code, n.Pinned[0].Outcome)
		}
	}
}

func TestManyWorkloadsMakeFewFixesThatAddUp(t *testing.T) {
	var e estate
	e.pool("a", 160, `pricePerHour: "0.0681"`)
	for i := range 160 {
		e.pods("ReplicaSet", fmt.Sprint("shop/web", i), emptyDir, fmt.Sprint("a", i))
	}
	n := needs.Find(e.scene(t))
	if len(n.Fixes) != 10 || n.Safe.Nodes != 120 || *n.Safe.PerMonth != 5965.2 {
		t.Fatalf("%d fixes free %d nodes for %v", len(n.Fixes), n.Safe.Nodes, *n.Safe.PerMonth)
	}
	if groups := len(n.Fixes[0].Objects); groups != 2 {
		t.Errorf("111 waivers are in %d PoolGroups", groups)
	}
	keepsPromises(t, e, n)
}

func TestAWaiverIsToldOnceAndNotBesideAFix(t *testing.T) {
	var e estate
	e.roomy("base", 1)
	e.pool("a", 1, priced)
	e.pods("ReplicaSet", "shop/web", emptyDir, "a0")
	e.pods("ReplicaSet", "shop/api", emptyDir, "a0")
	scene := e.scene(t)
	if told := fmt.Sprint(scene.Plan().Pinned[0].Reasons()); strings.Count(told, "waives this") != 1 {
		t.Errorf("an Event would say %s", told)
	}
	if told := fmt.Sprint(needs.Find(scene).Pinned[0].Blockers); strings.Contains(told, "waives") || strings.Count(told, "volume cache") != 2 {
		t.Errorf("the status would say %s", told)
	}
}

func TestAnEvictionWindowIsAWaitThatHidesNoFix(t *testing.T) {
	var e estate
	e.roomy("base", 2)
	e.pool("a", 3, priced)
	const saturdays = `{cron: "0 2 * * 6", duration: 4h}`
	for i, window := range []string{saturdays, saturdays, "junk"} {
		e.add(`{apiVersion: v1, kind: Pod, spec: {nodeName: a%d, containers: [{name: c}]}, metadata: {name: db%[1]d,
  annotations: {sluice.dev/eviction-window: '%s'}, ownerReferences: [{kind: ReplicaSet, name: db, controller: true}]}}`, i, window)
	}
	e.pods("ReplicaSet", "shop/nginx", emptyDir, "a1")
	n := needs.Find(e.scene(t))
	var outcomes []string
	for _, node := range n.Pinned {
		outcomes = append(outcomes, node.Name+" "+string(node.Outcome))
	}
	if want := []string{"a1 Freed", "a2 NoFix", "a0 Waits"}; !slices.Equal(outcomes, want) {
		t.Fatalf("got %q, want %q", outcomes, want)
	}
	out := e.scene(t).Plan()
	if told := out.NeedsPerson(); len(told) != 2 || told[0].Name != "a1" || told[1].Name != "a2" {
		t.Errorf("the condition and the alert would count %d nodes, want a1 and a2", len(told))
	}
	fix := n.Fixes[0]
	if n.All.Nodes != 1 || len(fix.Commands) > 0 || !slices.Equal(fix.Waiting, []string{"a1"}) {
		t.Errorf("%d nodes are promised, by %+v", n.All.Nodes, fix)
	}
	saturday := append(e, fix.Manifests).scene(t)
	saturday.Now = time.Date(2026, 1, 10, 3, 0, 0, 0, time.UTC)
	if going := saturday.Plan().Going; !slices.Equal(slices.Sorted(slices.Values(going)), []string{"a0", "a1"}) {
		t.Errorf("on Saturday %v go", going)
	}
}
