package main

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
)

// largeCluster has 30 pods on each node, of Deployments of 50, in 5 Pools and 12 namespaces. It is JSON, which is read fastest.
func largeCluster(nodes int) string {
	var text strings.Builder
	for i := range 5 {
		fmt.Fprintf(&text, `{"apiVersion":"sluice.dev/v1alpha1","kind":"Pool","metadata":{"name":"pool%d"},`+
			`"spec":{"provider":{"ovh":{"nodePool":"pool%[1]d"}},"maxNodes":999,"pricePerHour":"0.4"}}`, i)
	}
	apps := nodes * 30 / 50
	for app := range apps {
		text.WriteString(largeDeployment(app, 0, `"uid":"d",`))
	}
	for n := range nodes {
		fmt.Fprintf(&text, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"node%04d","labels":{"nodepool":"pool%d",`+
			`"node.kubernetes.io/instance-type":"b3-64"}},"status":{"allocatable":{"cpu":"16","memory":"60Gi"}}}`, n, n%5)
		for k := range 30 {
			app := (n*30 + k) % apps
			fmt.Fprintf(&text, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"app%d-%d","namespace":"team%d","uid":"%[1]d-%[2]d",`+
				`"labels":{"app":"app%[1]d"},"ownerReferences":[{"kind":"ReplicaSet","name":"app%[1]d-a","controller":true}]},`+
				`"spec":{"nodeName":"node%04[2]d",%[4]s}}`, app, n, app%12, largeContainers(app, 0))
		}
	}
	return text.String()
}

func largeContainers(app, moreCPU int) string {
	return fmt.Sprintf(`"containers":[{"name":"main","image":"app","resources":{"requests":{"cpu":"%dm","memory":"%dMi"}}}]`,
		100+app*37%500+moreCPU, 256+app*91%900)
}

func largeDeployment(app, moreCPU int, metadata string) string {
	return fmt.Sprintf(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{%s"name":"app%d","namespace":"team%d"},`+
		`"spec":{"replicas":50,"selector":{"matchLabels":{"app":"app%[2]d"}},`+
		`"template":{"metadata":{"labels":{"app":"app%[2]d"}},"spec":{%[4]s}}}}`,
		metadata, app, app%12, largeContainers(app, moreCPU))
}

// BenchmarkForecasts runs the commands that forecast or draw on 1,000 nodes and 30,000 pods.
// Each is to take at most three times as long as plan.
func BenchmarkForecasts(b *testing.B) {
	cluster := file(b, "cluster.json", largeCluster(1000))
	var all, prices strings.Builder
	for app := range 600 {
		all.WriteString(largeDeployment(app, 300, ""))
	}
	for cores := 2; cores <= 128; cores *= 2 {
		for _, gibi := range []int{2 * cores, 4 * cores, 8 * cores} {
			fmt.Fprintf(&prices, "- {name: c%d-m%d, pricePerHour: %g, allocatable: {cpu: %dm, memory: %dGi}}\n",
				cores, gibi, 0.017*float64(cores)+0.002*float64(gibi), cores*1000-200, gibi-2)
		}
	}
	for _, c := range []struct{ name, args, want string }{
		{"plan", "plan", "Plan at"},
		{"one rollout", "plan -f " + file(b, "one.json", largeDeployment(0, 9000, "")), "rolls out"},
		{"all roll", "plan -f " + file(b, "all.json", all.String()), "Rollouts (600)"},
		{"advise", "advise --prices " + file(b, "prices.yaml", prices.String()), "a month less"},
		{"report", "report -o " + filepath.Join(b.TempDir(), "report.html"), ""},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				var out strings.Builder
				cmd, args := newCommand(), strings.Fields(c.args)
				cmd.SetArgs(append([]string{args[0], "--offline", "-f", cluster}, args[1:]...))
				cmd.SetOut(&out)
				cmd.SetErr(io.Discard)
				if err := cmd.ExecuteContext(b.Context()); err != nil || !strings.Contains(out.String(), c.want) {
					b.Fatalf("got %.2000s, %v", &out, err)
				}
			}
		})
	}
}
