package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// applyFilesAsPeopleHaveThem uses the real kubectl, whose reading of YAML, patches
// and dumps are its own. It shares the control plane of the test that calls it.
func applyFilesAsPeopleHaveThem(s *sandbox, kubectl string) {
	s.t.Helper()
	apply := func(flags, fields string) string {
		pool := "apiVersion: sluice.dev/v1alpha1\r\nkind: Pool\r\nmetadata: {name: general}\r\n" +
			"spec: {provider: {ovh: {nodePool: general}}, maxNodes: 12, " + fields + "}\r\n"
		return fmt.Sprintf("printf %%s %s | %s apply %s -f - 2>&1", quote("\ufeff"+pool), kubectl, flags)
	}
	for i, fields := range []string{
		`pricePerHour: 0.068, scaleDown: {utilization: 0.5}`,
		`pricePerHour: "0.068", scaleDown: {utilization: "0.5"}`,
		`pricePerHour: 0.068, scaleDown: {utilization: 0.5}`,
	} {
		s.sh(apply([]string{"", "", "--server-side --force-conflicts"}[i], fields))
		wantAll(s.t, s.sh(kubectl+" get pool general -o jsonpath='{.spec.pricePerHour} {.spec.scaleDown.utilization}'"),
			"0.068 0.5")
		// Sluice has read this generation, and found nothing wrong with it.
		generation := s.sh(kubectl + " get pool general -o jsonpath='{.metadata.generation}'")
		s.sh(kubectl +
			` wait pool/general --for=jsonpath='{.status.conditions[?(@.type=="Ready")].observedGeneration}'=` + generation)
		s.sh(kubectl + " wait pool/general --for=condition=Ready")
	}
	wantAll(s.t, s.sh("! "+apply("", "minNode: 1")), `unknown field "spec.minNode"`)

	for _, format := range []string{"yaml", "json"} {
		dump := kubectl + " get all,nodes,configmaps,sluice -A --show-managed-fields -o " + format
		wantAll(s.t, s.sh(dump+" | bin/sluice plan --offline -f - -o json"), `"general-node-`)
	}

	root, err := filepath.Abs(repository)
	if err != nil {
		s.t.Fatal(err)
	}
	for _, line := range []string{"kubectl apply -f deploy/crds", "kubectl apply -f deploy/examples/pool.yaml"} {
		wantAll(s.t, s.sh("cd "+quote(root), strings.Replace(line, "kubectl", kubectl, 1)), "sluice.dev")
	}
	wantAll(s.t, s.sh(kubectl+" get pool general"), "Observe")
}
