package snapshot

import (
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const clusterAutoscaler = "cluster-autoscaler"

// LooksLikeAutoscaler reports whether a Deployment or pod has any sign of the Cluster
// Autoscaler: its name, a well-known label, or its image. That is worth a look, and no proof.
func LooksLikeAutoscaler(name string, labels map[string]string, spec *corev1.PodSpec) bool {
	return name == clusterAutoscaler || hasAutoscalerLabel(labels) || runsAutoscaler(spec)
}

// OperatorsNamespace reports whether an autoscaler in a namespace is taken for the operator's, not a tenant's.
func OperatorsNamespace(namespace string) bool {
	return namespace == metav1.NamespaceSystem || strings.Contains(namespace, "autoscaler")
}

// deploysAutoscaler believes a label only where the operator has set it. Tenants copy
// labels, to get past a NetworkPolicy or into a dashboard.
func deploysAutoscaler(d *appsv1.Deployment) bool {
	template := &d.Spec.Template
	labelled := hasAutoscalerLabel(d.Labels) || hasAutoscalerLabel(template.Labels)
	return d.Name == clusterAutoscaler || runsAutoscaler(&template.Spec) || labelled && OperatorsNamespace(d.Namespace)
}

func runsAutoscaler(spec *corev1.PodSpec) bool {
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
