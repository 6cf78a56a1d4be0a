package main

import "strings"

// tryWithLittleAccess runs the trial as a user who has the role view, the Nodes, and no cloud credentials.
// It shares the bare sandbox of the test that calls it.
func tryWithLittleAccess(s *sandbox, shell []string) {
	s.t.Helper()
	s.sh(append(shell,
		// These are the rules of view, which a controller copies there.
		"kubectl create clusterrolebinding viewer --clusterrole system:aggregate-to-view --user viewer",
		`cp "$KUBECONFIG" viewer.yaml`,
		`kubectl --kubeconfig viewer.yaml config set "users.$(kubectl config get-users | tail -n 1).act-as" viewer`)...)
	asViewer := func(line string) string {
		s.t.Helper()
		return s.sh(append(shell, "unset SLUICE_OVH_CLUSTER SLUICE_OVH_PROJECT", `export KUBECONFIG="$PWD/viewer.yaml"`, line+" 2>&1")...)
	}
	wantAll(s.t, asViewer("! sluice plan"), `cannot list resource "nodes"`)
	s.sh(append(shell,
		"kubectl create clusterrole nodes --verb list --resource nodes",
		"kubectl create clusterrolebinding nodes --clusterrole nodes --user viewer",
		"until kubectl auth can-i list nodes --as viewer; do sleep 0.1; done")...)

	for command, want := range map[string]string{
		"plan": "Unneeded nodes (2)", "cost": "can do without 2 nodes", "status": "general", "nodes": "general-node-",
		"explain pool/general": "general", "report -o -": "general-node-",
	} {
		wantAll(s.t, asViewer("sluice "+command), want,
			"trial with 1 Pool", "no cloud was asked", "you may not list csinodes, persistentvolumes")
	}
	wantAll(s.t, asViewer("! sluice status --watch"), "not installed")

	// Five nodes at 0.1 an hour.
	asViewer(`sluice discover | awk '{ print } /^spec:/ { print "  pricePerHour: 0.1" }' >priced.yaml`)
	wantAll(s.t, asViewer("sluice cost -f priced.yaml"), "1 Pool from the files", "365.00")
	bigger := `kubectl -n shop get deployment web -o yaml | sed 's/^  replicas: 6/  replicas: 20/' | sluice plan -f -`
	wantAll(s.t, asViewer(bigger), "What if: 3 -> 10 nodes")

	if served := s.sh(append(shell, "kubectl api-versions")...); strings.Contains(served, "sluice.dev") {
		s.t.Errorf("the trial has installed something:\n%s", served)
	}
}
