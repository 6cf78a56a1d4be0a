package manifest

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/kube"
)

// Header returns an object's kind and metadata as Git would hold them. It has all labels and annotations,
// since kubectl apply removes those that an earlier manifest had and this one lacks.
func Header(obj kube.Object) (metav1.TypeMeta, metav1.ObjectMeta) {
	kind := kube.KindOf(obj)
	annotations := maps.Clone(obj.GetAnnotations())
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	return metav1.TypeMeta{APIVersion: kind.GroupVersion.String(), Kind: kind.Name},
		metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), Labels: obj.GetLabels(), Annotations: annotations}
}
