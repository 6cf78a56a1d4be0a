package main

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
)

func TestPauseListsWhatItCouldNotStopAndResumeEndsIt(t *testing.T) {
	client, err := kube.NewClient(isolate(t).Config())
	if err != nil {
		t.Fatal(err)
	}
	expect := func(command, want, annotation string) {
		t.Helper()
		if got, err := run(t, "", command); err != nil || got != want {
			t.Fatalf("%s: got error %v and\n%s\nwant\n%s", command, err, got, want)
		}
		namespace := &corev1.Namespace{}
		if err := client.Get(t.Context(), kube.Namespaces, "", "kube-system", namespace); err != nil ||
			namespace.Annotations[api.PauseAnnotation] != annotation {
			t.Fatalf("%s: got annotations %v and error %v", command, namespace.Annotations, err)
		}
	}
	const paused = "Paused. Nothing is resized or evicted until \"sluice resume\".\n"
	expect("pause", paused+"\nThere is no Ledger, so no record of anything sent.\n", "true")

	l := ledger.New(time.Time{})
	l.Spec.Groups = []api.Group{{Key: "ovh/a", Pool: "a", Size: 4,
		Operation: &api.Operation{Key: "k", From: 4, To: 3}, Removals: []api.NodeRemoval{
			{Node: "n1", Phase: api.PhaseEvicting}, {Node: "n2", Phase: api.PhaseSent}, {Node: "n3", Phase: api.PhaseRemoved},
		}}}
	if err := client.Create(t.Context(), kube.Ledgers, l, &api.Ledger{}); err != nil {
		t.Fatal(err)
	}
	const sent = "\nAlready sent, and cannot be recalled (2)\n  a: 4 -> 3, " +
		"removing n2 (operation k)\n  a: the provider is deleting n3\n"
	expect("pause", paused+"\nDrains called off (1)\n  n1\n"+sent, "true")
	expect("pause", paused+sent, "true")
	for range 2 {
		expect("resume", "Resumed. The next pass decides afresh.\n", "")
	}
}
