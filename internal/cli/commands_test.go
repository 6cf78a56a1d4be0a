package cli

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/cli/needs"
)

func TestPrintedCommandsActOnTheClusterThatWasAsked(t *testing.T) {
	c := Cluster{Kubeconfig: "/my files/config", Context: "admin@prod"}
	const flags = " --kubeconfig '/my files/config' --context admin@prod"
	got := c.fixesCommand(Inputs{}, labels.SelectorFromSet(labels.Set{"a": "b", "c": "d"}), true)
	if want := "sluice status --fixes" + flags + " -l 'a=b,c=d' | kubectl" + flags + " apply -f -"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	n := needs.Needs{Fixes: []needs.Fix{{Commands: []string{"kubectl annotate pod kubectl k-"}}}}
	c.aimCommands(n)
	if got, want := n.Fixes[0].Commands[0], "kubectl"+flags+" annotate pod kubectl k-"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
