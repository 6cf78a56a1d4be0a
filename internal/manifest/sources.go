package manifest

import (
	"fmt"
	"path/filepath"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/kube"
)

// Kustomizations, their patches and charts are what manifests are made from. Read as they stand, they would give a wrong plan.

const kustomizeGroup = "kustomize.config.k8s.io"

// refuseSources names the outermost kustomization or chart among some files.
func refuseSources(files ...string) (err error) {
	outermost := ""
	for _, file := range files {
		dir := filepath.Dir(file)
		if err != nil && len(dir) >= len(outermost) {
			continue
		}
		switch filepath.Base(file) {
		case "kustomization.yaml", "kustomization.yml":
			outermost, err = dir, fmt.Errorf("%s is a kustomization: pipe `kubectl kustomize %s` into -f -", file, dir)
		case "Chart.yaml":
			outermost, err = dir, fmt.Errorf("%s is a Helm chart: pipe `helm template %s` into -f -", dir, dir)
		}
	}
	return err
}

// IsPatch reports whether a workload lacks what the API server requires: a selector, containers, or their images.
func IsPatch(obj kube.Object) bool {
	incomplete := func(selector *metav1.LabelSelector, pod *corev1.PodSpec) bool {
		return selector == nil || len(pod.Containers) == 0 ||
			slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return c.Image == "" })
	}
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return incomplete(o.Spec.Selector, &o.Spec.Template.Spec)
	case *appsv1.StatefulSet:
		return incomplete(o.Spec.Selector, &o.Spec.Template.Spec)
	case *appsv1.DaemonSet:
		return incomplete(o.Spec.Selector, &o.Spec.Template.Spec)
	}
	return false
}

// PatchError refuses a patch for a workload.
func PatchError(obj kube.Object) error {
	return fmt.Errorf("%s has a patch, which lacks a selector, containers or an image: "+
		"pipe the whole object, as `kubectl kustomize DIR` prints it, into -f -", Name(obj))
}

// Name names an object for a message, as in "Deployment shop/web".
func Name(obj kube.Object) string {
	return nameOf(kube.KindOf(obj).Name, obj.GetNamespace(), obj.GetName())
}

func nameOf(kind, namespace, name string) string {
	if namespace == "" {
		return fmt.Sprintf("%.100s %.300s", kind, name)
	}
	return fmt.Sprintf("%.100s %.100s/%.300s", kind, namespace, name)
}
