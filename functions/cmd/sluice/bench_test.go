package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// writeLargeCluster writes 1,000 nodes with 30,000 pods of 600 Deployments. If pinned, every node
// is little used, and all three tiers of fixes have work to do.
func writeLargeCluster(b *testing.B, pinned bool) string {
	const nodes, podsPerNode, apps, pools = 1000, 30, 600, 10
	path := filepath.Join(b.TempDir(), "cluster.json")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	add := func(apiVersion, kind, format string, args ...any) {
		fmt.Fprintf(out, `{"apiVersion":%q,"kind":%q,%s}`+"\n", apiVersion, kind, fmt.Sprintf(format, args...))
	}
	for i := range pools {
		budget := "10%"
		if pinned && i == 0 {
			budget = "0"
		}
		add("sluice.dev/v1alpha1", "Pool", `"metadata":{"name":"p%d"},"spec":{"provider":{"ovh":{"nodePool":"p%[1]d"}},"maxNodes":200,
			"pricePerHour":"0.1%[1]d","scaleDown":{"budgets":[{"nodes":%q}]}}`, i, budget)
	}
	for i := range nodes {
		add("v1", "Node", `"metadata":{"name":"n%d","labels":{"nodepool":"p%d"}},
			"status":{"allocatable":{"cpu":"16","memory":"64Gi","pods":"250"}}`, i, i%pools)
	}
	for app := range apps {
		meta := fmt.Sprintf(`"metadata":{"namespace":"ns%d","name":"app%d","uid":"u%[2]d"}`, app%20, app)
		selector := fmt.Sprintf(`"selector":{"matchLabels":{"app":"app%d"}}`, app)
		add("apps/v1", "Deployment", `%s,"spec":{"replicas":50,%s,"template":{"metadata":{"labels":{"app":"app%d"}},
			"spec":{"containers":[{"name":"c"}]}}},"status":{"replicas":50,"updatedReplicas":50}`, meta, selector, app)
		if pinned && app%10 == 1 {
			add("policy/v1", "PodDisruptionBudget", `%s,"spec":{"maxUnavailable":0,%s},
				"status":{"expectedPods":50,"currentHealthy":50,"desiredHealthy":50}`, meta, selector)
		}
	}
	for i := range nodes * podsPerNode {
		app, node, cpu, volumes := i%apps, i/podsPerNode, "400m", ""
		if pinned {
			cpu = "100m"
		}
		switch {
		case pinned && app%60 == 0:
			volumes = `{"name":"data","hostPath":{"path":"/data"}}`
		case pinned && app%2 == 0:
			volumes = `{"name":"cache","emptyDir":{}}`
		}
		add("v1", "Pod", `"metadata":{"namespace":"ns%d","name":"pod%d","uid":"p%[2]d","labels":{"app":"app%d"},
			"ownerReferences":[{"kind":"ReplicaSet","name":"app%[3]d-1","controller":true}]},"spec":{"nodeName":"n%d","volumes":[%s],
			"containers":[{"name":"c","resources":{"requests":{"cpu":%q,"memory":"256Mi"}}}]}`, app%20, i, app, node, volumes, cpu)
	}
	if err := out.Flush(); err != nil {
		b.Fatal(err)
	}
	return path
}

// BenchmarkCommands compares the commands that answer questions with plan, which each may take three times as long as.
func BenchmarkCommands(b *testing.B) {
	for _, pinned := range []bool{false, true} {
		path := writeLargeCluster(b, pinned)
		for _, line := range []string{
			"plan", "status", "status --fixes", "status -o json", "nodes", "history", "explain pool/p1", "explain deploy/ns0/app0",
		} {
			b.Run(fmt.Sprintf("pinned=%t/%s", pinned, strings.ReplaceAll(line, "/", " ")), func(b *testing.B) {
				var out strings.Builder
				for b.Loop() {
					out.Reset()
					cmd := newCommand()
					cmd.SetArgs(append(strings.Fields(line), "--offline", "-f", path))
					cmd.SetOut(&out)
					cmd.SetErr(io.Discard)
					if err := cmd.ExecuteContext(b.Context()); err != nil {
						b.Fatal(err)
					}
				}
				if line == "status" && strings.Contains(out.String(), "Pinned nodes (1000)") != pinned {
					b.Fatalf("the cluster is not as meant:\n%.2000s", out.String())
				}
			})
		}
	}
}
