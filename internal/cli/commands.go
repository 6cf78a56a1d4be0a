package cli

import (
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/cli/needs"
	"sluice.dev/sluice/internal/display"
)

// A command that we print for pasting repeats the flags that chose the cluster. Without them it would act on the current context.

// flag words one, or nothing if it has no value.
func flag(name, value string) string {
	if value == "" {
		return ""
	}
	return " " + name + " " + display.ShellWord(value)
}

func (c Cluster) flags() string {
	return flag("--kubeconfig", c.Kubeconfig) + flag("--context", c.Context)
}

// aimCommands points the kubectl commands of some fixes at this cluster.
func (c Cluster) aimCommands(n needs.Needs) {
	for _, fix := range n.Fixes {
		for i, command := range fix.Commands {
			fix.Commands[i] = strings.Replace(command, "kubectl", "kubectl"+c.flags(), 1)
		}
	}
}

// fixesCommand prints the fixes of a status, and applies them if Sluice is there to take them.
func (c Cluster) fixesCommand(in Inputs, nodes labels.Selector, installed bool) string {
	command := "sluice status --fixes" + c.flags() + flag("-l", nodes.String()) + flag("-n", in.Namespace)
	if in.Offline {
		command += " --offline"
	}
	for _, file := range in.Files {
		command += flag("-f", file)
	}
	if !in.At.IsZero() {
		command += flag("--at", display.Time(in.At))
	}
	if !installed {
		return command + " > fixes.yaml"
	}
	return command + " | kubectl" + c.flags() + " apply -f -"
}
