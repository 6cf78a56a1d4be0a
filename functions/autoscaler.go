package functions

import (
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/snapshot"
)

// appLabels are the labels by which the Cluster Autoscaler is known.
type appLabels struct {
	Name string `json:"app.kubernetes.io/name"`
	App  string `json:"k8s-app"`
}

type podSpec struct {
	NodeName   string `json:"nodeName"`
	Containers []struct {
		Image string `json:"image"`
	} `json:"containers"`
}

func looksLikeAutoscaler(name string, labels appLabels, spec podSpec) bool {
	containers := make([]corev1.Container, len(spec.Containers))
	for i, c := range spec.Containers {
		containers[i].Image = c.Image
	}
	set := map[string]string{"app.kubernetes.io/name": labels.Name, "k8s-app": labels.App}
	return snapshot.LooksLikeAutoscaler(name, set, &corev1.PodSpec{Containers: containers})
}
