package advise

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/api"
)

// groupLabels name a node's group, and flavorLabels its flavor.
var (
	groupLabels  = []string{api.OVHGroupLabel, api.MagnumHeatGroupLabel, api.MagnumHelmGroupLabel, api.MagnumCAPIGroupLabel}
	flavorLabels = []string{corev1.LabelInstanceTypeStable, corev1.LabelInstanceType}
	// automaticLabel matches the keys of those that a kubelet, a provider or a driver sets.
	automaticLabel = regexp.MustCompile(`^(topology\.|([^/]+\.)?(kubernetes\.io|k8s\.io|x-k8s\.io|k8s\.ovh|openstack\.org)/)`)
)

// labelsOf returns those that a node of another group and flavor would have.
func (s *source) labelsOf(group, flavor, zone string) map[string]string {
	set := inZone(s.template.Labels, zone)
	for key := range set {
		if slices.Contains(groupLabels, key) {
			set[key] = group
		}
	}
	for _, key := range flavorLabels {
		set[key] = flavor
	}
	return set
}

// inZone returns a copy of a node's labels for another zone.
func inZone(set map[string]string, zone string) map[string]string {
	moved := labels.Merge(set, nil)
	for key, value := range set {
		if strings.HasSuffix(key, "/zone") && value == set[corev1.LabelTopologyZone] && zone != "" {
			moved[key] = zone
		}
	}
	return moved
}

// ownLabels returns those that the operator has given the nodes.
func (s *source) ownLabels() map[string]string {
	own := maps.Clone(s.template.Labels)
	maps.DeleteFunc(own, func(key, value string) bool {
		automatic := automaticLabel.MatchString(key) && !strings.HasPrefix(key, "node-role.")
		return automatic || slices.Contains(groupLabels, key) || strings.HasPrefix(value, "<") // each node has its own value of that
	})
	return own
}

func (s *source) taints() (taints []api.Taint) {
	for _, t := range s.template.Taints {
		taints = append(taints, api.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	return taints
}
