package discover

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/snapshot"
)

// flags holds every value of each flag of a command line.
type flags map[string][]string

// flagsOf reads the autoscaler's container, whose command may be a line for a shell.
func flagsOf(pod *corev1.PodSpec) flags {
	f := flags{}
	if len(pod.Containers) == 0 {
		return f
	}
	c := pod.Containers[max(0, slices.IndexFunc(pod.Containers, func(c corev1.Container) bool {
		return snapshot.LooksLikeAutoscaler(c.Name, nil, &corev1.PodSpec{Containers: []corev1.Container{c}})
	}))]
	line := strings.Join(slices.Concat(c.Command, c.Args), " ")
	for _, v := range c.Env {
		if v.ValueFrom == nil {
			line = strings.ReplaceAll(line, "$("+v.Name+")", v.Value)
		}
	}
	words := strings.Fields(strings.NewReplacer(`"`, "", "'", "", "\\\n", " ").Replace(line))
	for i, word := range words {
		word, ok := strings.CutPrefix(word, "--")
		if !ok || word == "" {
			continue
		}
		name, value, ok := strings.Cut(word, "=")
		if !ok {
			value = "true"
			if i+1 < len(words) && !strings.HasPrefix(words[i+1], "--") {
				value = words[i+1]
			}
		}
		name = strings.ReplaceAll(name, "_", "-")
		f[name] = append(f[name], value)
	}
	return f
}

func (f flags) last(name string) (string, bool) {
	if values := f[name]; len(values) > 0 {
		return values[len(values)-1], true
	}
	return "", false
}

// accounted are the flags that are carried over, and those that concern only the old process.
var accounted = strings.Fields(
	`nodes scale-down-enabled scale-down-unneeded-time scale-down-unready-time scale-down-delay-after-add
	scale-down-utilization-threshold max-nodes-total cores-total memory-total max-scale-down-parallelism
	skip-nodes-with-local-storage skip-nodes-with-custom-controller-pods skip-nodes-with-system-pods
	ignore-daemonsets-utilization
	address alsologtostderr cloud-config cloud-provider cluster-name kubeconfig logtostderr namespace scan-interval
	status-config-map-name stderrthreshold v write-status-configmap`)

// variables take the place of these flags.
var variables = map[string]string{
	"max-node-provision-time": "SLUICE_PROVISION_TIMEOUT", "initial-node-group-backoff-duration": "SLUICE_BACKOFF",
	"node-delete-delay-after-taint": "SLUICE_TAINT_DELAY", "max-pod-eviction-time": "SLUICE_DRAIN_TIMEOUT",
}

// leftovers names the other flags. It quotes no value that might be a secret.
func (f flags) leftovers() (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		switch value, _ := f.last(name); {
		case slices.Contains(accounted, name), strings.HasPrefix(name, "leader-elect"), name == "expander" && value == "priority":
		case variables[name] != "":
			notes = append(notes, "for --"+name+", give the replicas "+variables[name]+"="+value)
		case name == "expander":
			notes = append(notes, "--expander="+value+": Sluice goes by priority, and then adds the cheapest nodes")
		case name == "node-group-auto-discovery":
			notes = append(notes,
				"--node-group-auto-discovery is not applied: every group of workers is below, "+
					"so delete the Pools that you do not want")
		default:
			notes = append(notes, "not carried over: --"+name)
		}
	}
	return notes
}
