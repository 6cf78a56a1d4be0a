package discover

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

const priorityConfigMap = "cluster-autoscaler-priority-expander"

// autoscaler is how a Cluster Autoscaler is set up.
type autoscaler struct {
	name  string
	flags flags
	// priorities are the priority expander's, highest first.
	priorities []priority
	notes      []string
}

type priority struct {
	value   int32
	pattern *regexp.Regexp
}

// findAutoscaler returns nil if there is none.
func findAutoscaler(ctx context.Context, client *kube.Client, chosen string) (*autoscaler, error) {
	var names []string
	var found *appsv1.Deployment
	if _, err := client.ListAll(ctx, kube.Deployments, func(obj kube.Object) {
		d := obj.(*appsv1.Deployment)
		name, seen := d.Namespace+"/"+d.Name, snapshot.DeploymentOf(d)
		if name == chosen || chosen == "" && seen.Autoscaler && !seen.Ignored {
			names, found = append(names, name), d
		}
	}); err != nil {
		return nil, err
	}
	switch {
	case len(names) > 1:
		return nil, fmt.Errorf("several Deployments look like the Cluster Autoscaler (%s): choose one with --autoscaler",
			strings.Join(names, ", "))
	case found == nil && chosen != "":
		return nil, fmt.Errorf("--autoscaler: there is no Deployment %q (want NAMESPACE/NAME)", chosen)
	case found == nil:
		return nil, nil
	}
	a := &autoscaler{name: names[0], flags: flagsOf(&found.Spec.Template.Spec)}
	if expanders, _ := a.flags.last("expander"); slices.Contains(strings.Split(expanders, ","), "priority") {
		namespace, ok := a.flags.last("namespace")
		if !ok {
			namespace = metav1.NamespaceSystem
		} else if strings.Contains(namespace, "$(") {
			namespace = found.Namespace // the downward API, in all likelihood
		}
		config := &corev1.ConfigMap{}
		err := client.Get(ctx, kube.ConfigMaps, namespace, priorityConfigMap, config)
		if err == nil {
			a.priorities, err = parsePriorities(config.Data["priorities"])
		}
		if err != nil {
			a.notes = append(a.notes,
				fmt.Sprintf("not carried over: the priorities in ConfigMap %s/%s: %v", namespace, priorityConfigMap, err))
		}
	}
	return a, nil
}

func parsePriorities(text string) ([]priority, error) {
	var patterns map[int32][]string
	if err := yaml.Unmarshal([]byte(text), &patterns); err != nil {
		return nil, err
	}
	var all []priority
	for _, value := range slices.Backward(slices.Sorted(maps.Keys(patterns))) {
		for _, text := range patterns[value] {
			pattern, err := regexp.Compile(text)
			if err != nil {
				return nil, err
			}
			all = append(all, priority{value, pattern})
		}
	}
	return all, nil
}

// priorityOf puts a group that matches nothing below all others, as the expander does.
func (a *autoscaler) priorityOf(id string) int32 {
	var lowest int32
	for _, p := range a.priorities {
		if p.pattern.MatchString(id) {
			return p.value
		}
		lowest = int32(min(0, max(int64(p.value)-1, -1<<31)))
	}
	return lowest
}
