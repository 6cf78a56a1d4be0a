package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/render"
)

// fleet is a Pool of nodes with 4 CPUs, at 73 a month each, over which the pods of one workload are spread.
type fleet struct {
	nodes, maxNodes int
	kind            string
	pods            int
	cpu             string
	// poolSpec is further lines of the Pool's.
	poolSpec string
}

func (e fleet) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "---\napiVersion: sluice.dev/v1alpha1\nkind: Pool\nmetadata: {name: general}\nspec:\n"+
		"  provider: {ovh: {nodePool: general}}\n  maxNodes: %d\n  pricePerHour: '0.1'\n  %s\n", e.maxNodes, e.poolSpec)
	for i := range e.nodes {
		fmt.Fprintf(&text, "---\napiVersion: v1\nkind: Node\nmetadata: {name: n%d, labels: {nodepool: general}}\n"+
			"status: {allocatable: {cpu: '4', memory: 16Gi}}\n", i)
	}
	owner := "kind: " + e.kind + ", name: web"
	if e.kind == "Deployment" {
		owner = "kind: ReplicaSet, name: web-abc"
	}
	for i := range e.pods {
		fmt.Fprintf(&text, "---\napiVersion: v1\nkind: Pod\nmetadata: {name: web-%d, namespace: shop, uid: u%[1]d, labels: {app: web}, "+
			"ownerReferences: [{%s, controller: true}]}\nspec: {nodeName: n%d, containers: [%s]}\n", i, owner, i%e.nodes, container(e.cpu))
	}
	text.WriteString(strings.Replace(app(e.kind, "web", e.cpu, fmt.Sprint("replicas: ", e.pods)), "shop}", "shop, uid: w}", 1))
	return text.String()
}

func container(cpu string) string {
	return "{name: main, image: example.com/web:1, resources: {requests: {cpu: '" + cpu + "'}}}"
}

// app is a workload's manifest, with further lines of its spec.
func app(kind, name, cpu string, spec ...string) string {
	return fmt.Sprintf("---\napiVersion: apps/v1\nkind: %s\nmetadata: {name: %s, namespace: shop}\nspec:\n"+
		"  selector: {matchLabels: {app: %[2]s}}\n  template:\n    metadata: {labels: {app: %[2]s}}\n"+
		"    spec: {containers: [%s]}\n  %s\n", kind, name, container(cpu), strings.Join(spec, "\n  "))
}

func hpa(least, most int) string {
	return fmt.Sprintf("---\napiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: web, namespace: shop}\n"+
		"spec: {scaleTargetRef: {kind: Deployment, name: web}, minReplicas: %d, maxReplicas: %d}\n", least, most)
}

func file(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWhatIfFollowsARolloutToItsEnd(t *testing.T) {
	isolate(t)
	// Each is 12 pods on 3 full nodes.
	web := fleet{nodes: 3, maxNodes: 10, kind: "Deployment", pods: 12, cpu: "1"}
	db := fleet{nodes: 3, maxNodes: 10, kind: "StatefulSet", pods: 12, cpu: "1"}
	with := func(e fleet, maxNodes int, poolSpec string) fleet {
		e.maxNodes, e.poolSpec = maxNodes, poolSpec
		return e
	}
	newImage := func(manifest string) string { return strings.Replace(manifest, "web:1", "web:2", 1) }
	critical := func(manifest string) string {
		return strings.Replace(manifest, "spec: {containers", "spec: {priorityClassName: system-node-critical, containers", 1)
	}
	const quota = "---\napiVersion: v1\nkind: ResourceQuota\nmetadata: {name: q, namespace: shop}\nspec: {hard: {pods: '14'}}\n"
	const pdb = "---\napiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: web, namespace: shop}\n" +
		"spec: {minAvailable: 3, selector: {matchLabels: {app: web}}}\n"
	const job = "---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: migrate, namespace: shop}\n" +
		"spec: {template: {spec: {containers: [%s]}}}\n"
	gang := func(pods int) string {
		return fmt.Sprintf("---\napiVersion: scheduling.x-k8s.io/v1alpha1\nkind: PodGroup\nmetadata: {name: g, namespace: shop}\n"+
			"spec: {minMember: %d}\n---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: train, namespace: shop}\n"+
			"spec: {parallelism: %[1]d, template: {metadata: {labels: {scheduling.x-k8s.io/pod-group: g}}, "+
			"spec: {schedulerName: coscheduling, containers: [%s]}}}\n", pods, container("4"))
	}
	type outcome struct{ peak, after, stuck int }
	for name, c := range map[string]struct {
		estate fleet
		change string
		want   outcome
	}{
		"the same manifest":       {web, app("Deployment", "web", "1", "replicas: 12"), outcome{3, 3, 0}},
		"a new image surges":      {web, newImage(app("Deployment", "web", "1", "replicas: 12")), outcome{4, 3, 0}},
		"Recreate does not":       {web, newImage(app("Deployment", "web", "1", "strategy: {type: Recreate}")), outcome{3, 3, 0}},
		"a larger request":        {web, app("Deployment", "web", "3", "strategy: {type: Recreate}"), outcome{10, 10, 2}},
		"a rollout stalls":        {with(web, 4, ""), app("Deployment", "web", "4", "replicas: 12"), outcome{4, 4, 6}},
		"paused":                  {web, app("Deployment", "web", "4", "paused: true"), outcome{3, 3, 0}},
		"a smaller request":       {web, app("Deployment", "web", "250m"), outcome{3, 1, 0}},
		"but above the threshold": {web, app("Deployment", "web", "600m", "strategy: {type: Recreate}"), outcome{3, 3, 0}},
		"fewer replicas":          {web, app("Deployment", "web", "1", "replicas: 3"), outcome{3, 1, 0}},
		"which close a budget":    {web, app("Deployment", "web", "1", "replicas: 3") + pdb, outcome{3, 3, 0}},
		"down to the minimum":     {with(web, 10, "minNodes: 2"), app("Deployment", "web", "1", "replicas: 0"), outcome{3, 2, 0}},
		"no removals, ever": {
			with(web, 10, "scaleDown: {budgets: [{nodes: 0}]}"), app("Deployment", "web", "100m"), outcome{3, 3, 0},
		},
		"a long freeze passes": {
			with(web, 10, "scaleDown: {budgets: [{nodes: 0, until: '2100-01-01T00:00:00Z'}]}"), app("Deployment", "web", "100m"), outcome{3, 1, 0},
		},
		"in mode Observe": {
			with(web, 10, "mode: Observe"), app("Deployment", "web", "1", "replicas: 20"), outcome{5, 5, 0},
		},
		"an HPA alone":             {with(web, 30, ""), hpa(100, 200), outcome{25, 25, 0}},
		"an HPA owns the replicas": {web, app("Deployment", "web", "1", "replicas: 1") + hpa(2, 50), outcome{3, 3, 0}},
		"an HPA's maximum":         {web, hpa(1, 3), outcome{3, 1, 0}},
		"a quota":                  {web, app("Deployment", "web", "1", "replicas: 40") + quota, outcome{4, 4, 26}},
		"a retirement with nowhere to go": {
			web, strings.Split(with(web, 10, "retire: true").String(), "---\napiVersion: v1")[0], outcome{3, 3, 0},
		},
		"a Job ends":             {web, fmt.Sprintf(job, container("4")), outcome{4, 3, 0}},
		"a Job too large":        {web, fmt.Sprintf(job, container("5")), outcome{3, 3, 1}},
		"a gang":                 {web, gang(7), outcome{10, 3, 0}},
		"a gang too large":       {web, gang(8), outcome{3, 3, 8}},
		"a StatefulSet rolls":    {db, app("StatefulSet", "web", "2"), outcome{6, 6, 0}},
		"and stops at its first": {db, app("StatefulSet", "web", "5"), outcome{3, 3, 1}},
		"from its partition": {
			db, app("StatefulSet", "web", "4", "updateStrategy: {rollingUpdate: {partition: 10}}"), outcome{5, 5, 0},
		},
		"or not by itself":         {db, app("StatefulSet", "web", "4", "updateStrategy: {type: OnDelete}"), outcome{3, 3, 0}},
		"a DaemonSet finds no CPU": {web, app("DaemonSet", "agent", "1"), outcome{3, 3, 3}},
		"or preempts":              {web, critical(app("DaemonSet", "agent", "1")), outcome{4, 4, 0}},
		"a DaemonSet rolls": {
			fleet{nodes: 3, maxNodes: 3, kind: "DaemonSet", pods: 3, cpu: "3", poolSpec: "minNodes: 3"},
			app("DaemonSet", "web", "4"), outcome{3, 3, 0},
		},
	} {
		out, err := run(t, c.change, "plan", "--offline", "-f", file(t, "estate.yaml", c.estate.String()), "-f", "-", "-o", "json")
		var answer render.PlanWhatIf
		if err := errors.Join(err, json.Unmarshal([]byte(out), &answer)); err != nil || answer.Forecast == nil || answer.Version != 1 {
			t.Errorf("%s: got %s, %v", name, out, err)
			continue
		}
		f := answer.Forecast
		if got := (outcome{f.Peak.Nodes, f.After.Nodes, f.NewlyStuck}); got != c.want || f.Before.Nodes != 3 {
			t.Errorf("%s: from %d nodes got %+v, want %+v", name, f.Before.Nodes, got, c.want)
		}
		if want := fmt.Sprintf("%.2f", 0.1*float64(f.After.Nodes-3)); fmt.Sprintf("%.2f", *f.RisePerHour) != want {
			t.Errorf("%s: got a rise of %v, want %s", name, *f.RisePerHour, want)
		}
	}
}

func TestChecksFailAPullRequestAfterPrintingWhy(t *testing.T) {
	isolate(t)
	const stuckAnyway = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: huge, uid: h}\nspec: {containers: [%s]}\n"
	priced := fleet{nodes: 3, maxNodes: 5, kind: "Deployment", pods: 12, cpu: "1"}.String() + fmt.Sprintf(stuckAnyway, container("9"))
	unpriced := strings.Replace(priced, "pricePerHour: '0.1'", "", 1)
	for i, c := range []struct{ estate, replicas, flags, want string }{
		{priced, "16", "--fail-on-rise 73 --fail-on-stuck=new", ""},
		{priced, "16", "--fail-on-rise 72/month", "rise by 73.00 a month"},
		{priced, "16", "--fail-on-rise 0.09/hour", "rise by 73.00 a month"},
		{priced, "16", "--fail-on-stuck", "1 pod would be stuck"},
		{priced, "22", "--fail-on-stuck=new", "leave 2 pods stuck"},
		{unpriced, "12", "--fail-on-rise 0", ""},
		{unpriced, "16", "--fail-on-rise 1000", "without a price for the pools general"},
	} {
		command := []string{"plan", "cost"}[i%2]
		args := append([]string{command, "--offline", "-f", file(t, "estate.yaml", c.estate), "-f", "-"}, strings.Fields(c.flags)...)
		out, err := run(t, app("Deployment", "web", "1", "replicas: "+c.replicas), args...)
		failed := errors.Is(err, cli.ErrCheckFailed) && strings.Contains(err.Error(), c.want)
		if c.want == "" && err != nil || c.want != "" && !failed || !strings.Contains(out, "What if: 3 -> ") {
			t.Errorf("%s replicas, %s: got %v, want %q, after\n%s", c.replicas, c.flags, err, c.want, out)
		}
	}
	for _, flags := range []string{"rise=", "rise=5/day", "rise=-1", "stuck=yes", "rise=5"} {
		_, err := run(t, "", "plan", "--fail-on-"+flags)
		if err == nil || errors.Is(err, cli.ErrCheckFailed) || !strings.Contains(err.Error(), "--fail-on") {
			t.Errorf("%s: got %v", flags, err)
		}
	}
}

func TestAllThatIsNewBesideADumpCountsAsARise(t *testing.T) {
	isolate(t)
	dump := fleet{nodes: 3, maxNodes: 9, kind: "Deployment", pods: 12, cpu: "1"}.String()
	dump = file(t, "dump.yaml", strings.Replace(dump, "{name: general}", "{name: general, uid: p, resourceVersion: '7'}", 1))
	for name, change := range map[string]string{
		"a workload that is given twice": app("Deployment", "api", "1", "replicas: 7") + app("Deployment", "api", "1", "replicas: 8"),
		"a Pool with a minimum": `{apiVersion: sluice.dev/v1alpha1, kind: Pool, metadata: {name: b}, spec: {provider: {ovh: {nodePool: b}},
 minNodes: 2, maxNodes: 2, pricePerHour: "0.1", template: {allocatable: {cpu: 4, memory: 16Gi}}}}`,
	} {
		out, err := run(t, change, "cost", "--offline", "-f", dump, "-f", "-", "--fail-on-rise", "50")
		if !errors.Is(err, cli.ErrCheckFailed) || !strings.Contains(err.Error(), "rise by 146.00") {
			t.Errorf("%s: got %v after\n%s", name, err, out)
		}
	}
}

func TestFilesAsTeamsKeepThem(t *testing.T) {
	isolate(t)
	kubeconfig := file(t, "kubeconfig", "current-context: a\ncontexts: [{name: a, context: {cluster: a, namespace: shop}}]\n"+
		"clusters: [{name: a, cluster: {server: 'http://127.0.0.1:1'}}]\n")
	cluster := file(t, "estate.yaml", fleet{nodes: 3, maxNodes: 5, kind: "Deployment", pods: 12, cpu: "1"}.String())
	homeless := file(t, "web.yaml", strings.Replace(app("Deployment", "web", "1", "replicas: 16"), ", namespace: shop", "", 1))
	repriced := strings.Replace(fleet{maxNodes: 5, kind: "Deployment", cpu: "1"}.String(), "0.1", "0.3", 1)
	patch := file(t, "patch.yaml", "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, namespace: shop}\nspec: {replicas: 50}\n")
	for _, c := range []struct{ args, want string }{
		{"-f " + patch, "Deployment shop/web has a patch"},
		{"-f " + filepath.Dir(file(t, "kustomization.yaml", "resources: [web.yaml]")), "pipe `kubectl kustomize "},
		{"-f " + file(t, "k.yaml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization"), "pipe `kubectl kustomize "},
		{"-f " + filepath.Dir(file(t, "Chart.yaml", "name: web")), "pipe `helm template "},
		{"-f " + homeless + " --kubeconfig " + kubeconfig, "Replaced Deployment shop/web."},
		{"-f " + homeless + " -n shop", "deployment/shop/web  12 -> 16"},
		{"-f " + homeless + " -n other --kubeconfig " + kubeconfig, "deployment/other/web  0 -> 16"},
		{"-f " + file(t, "p.yaml", "{apiVersion: a.io/v1, kind: Prometheus, metadata: {name: k8s}, spec: {replicas: 2}}"),
			"Skipped 1 Prometheus object.\nWarning: Prometheus k8s was skipped"},
		{
			"-f " + file(t, "p.yaml", "{apiVersion: v1, kind: pod, metadata: {name: \"a\\e\"}}"),
			`pod a\x1b was skipped: the kind is spelt Pod`,
		},
		{"-f " + file(t, "p.yaml", app("Deployment", "api", "1", "replica: 40")), `Deployment shop/api: unknown field "spec.replica"`},
		{"-f " + file(t, "p.yaml", repriced), "at its new price"},
		{"-f " + file(t, "p.yaml", app("Deploymnet", "api", "1")), "apps/v1 has no such kind"},
		{"-f " + file(t, "p.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {nodeName: n9}}"), "not found: n9"},
		{
			"-f " + file(t, "p.yaml", strings.Replace(hpa(1, 2), "name: web}, min", "name: wbe}, min", 1)),
			"Deployment wbe, which was not found",
		},
		{
			"-f " + file(t, "p.yaml", "{apiVersion: sluice.dev/v1alpha1, kind: Pool, spec: {maxNodes: '20'}}"),
			"spec.maxNodes: must be a whole",
		},
	} {
		out, err := run(t, "", append([]string{"plan", "--offline", "-f", cluster}, strings.Fields(c.args)...)...)
		if got := fmt.Sprint(out, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: want %q in\n%s", c.args, c.want, got)
		}
	}
	if _, err := run(t, "", "plan", "--offline", "-f", patch, "-f", cluster); err == nil || !strings.Contains(err.Error(), "has a patch") {
		t.Errorf("a patch before its object: got %v", err)
	}
}
