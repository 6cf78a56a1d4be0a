package snapshot

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const clusterAutoscaler = "cluster-autoscaler"

// LooksLikeAutoscaler reports whether a Deployment or pod seems to be the Cluster
// Autoscaler: by its name, a well-known label, or the last part of an image's name.
func LooksLikeAutoscaler(name string, labels map[string]string, spec *corev1.PodSpec) bool {
	if name == clusterAutoscaler || hasAutoscalerLabel(labels) {
		return true
	}
	return slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool { return isAutoscalerImage(c.Image) })
}

func hasAutoscalerLabel(labels map[string]string) bool {
	return labels["app.kubernetes.io/name"] == clusterAutoscaler || labels["k8s-app"] == clusterAutoscaler
}

func isAutoscalerImage(image string) bool {
	if !strings.Contains(image, clusterAutoscaler) {
		return false
	}
	repository, _, _ := strings.Cut(image, "@")
	base, _, _ := strings.Cut(path.Base(repository), ":")
	for _, arch := range []string{"-amd64", "-arm64", "-s390x"} {
		base = strings.TrimSuffix(base, arch)
	}
	return strings.HasSuffix(base, clusterAutoscaler)
}
