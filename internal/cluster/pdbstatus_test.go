package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/manifest"
)

func TestPDBFromAFileIsComputedOnlyIfItHasNoStatus(t *testing.T) {
	const deployment = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 5, " +
		"selector: {matchLabels: {app: web}}}}\n"
	for name, c := range map[string]struct {
		spec, status, owner, more string
		want                      int
	}{
		"a minimum":                {spec: "minAvailable: 1", want: 2},
		"a share, rounded up":      {spec: "minAvailable: 30%", owner: "ReplicaSet", want: 1},
		"one is unready already":   {spec: "maxUnavailable: 1", owner: "StatefulSet"},
		"a maximum":                {spec: "maxUnavailable: 3", owner: "ReplicaSet", want: 2},
		"a replica is missing":     {spec: "maxUnavailable: 3", owner: "ReplicaSet", more: deployment, want: 1},
		"no controller":            {spec: "maxUnavailable: 3"},
		"a controller of no scale": {spec: "maxUnavailable: 3", owner: "Job"},
		"an empty status":          {spec: "minAvailable: 1", status: ", status: {}", want: 2},
		"a status of zero":         {spec: "minAvailable: 1", status: ", status: {disruptionsAllowed: 0}"},
		"a status of more":         {spec: "minAvailable: 9", status: ", status: {disruptionsAllowed: 7}", want: 7},
		"an outdated status":       {spec: "minAvailable: 1", status: ", status: {disruptionsAllowed: 7, observedGeneration: 1}"},
	} {
		t.Run(name, func(t *testing.T) {
			text := fmt.Sprintf("---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b, "+
				"generation: 2}, spec: {selector: {matchLabels: {app: web}}, %s}%s}\n", c.spec, c.status)
			for i, p := range []struct{ namespace, app, ready string }{
				{"default", "web", "True"}, {"default", "web", "True"}, {"default", "web", "True"}, {"default", "web", "False"},
				{"default", "db", "True"}, {"other", "web", "True"},
			} {
				text += fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: p%d, namespace: %s, labels: {app: %s}, "+
					"ownerReferences: [{kind: %q, name: web, controller: %t}]}, spec: {nodeName: a}, "+
					"status: {conditions: [{type: Ready, status: %q}]}}\n",
					i, p.namespace, p.app, c.owner, c.owner != "", p.ready)
			}
			objects, err := manifest.Read([]string{"-"}, strings.NewReader(text+c.more), "")
			if err != nil {
				t.Fatal(err)
			}
			s := cluster.NewStore()
			s.Overlay(objects.All())
			if got := s.Snapshot().PDBs[0].Allowed; got != c.want {
				t.Errorf("the PDB allows %d, want %d", got, c.want)
			}
		})
	}
}
