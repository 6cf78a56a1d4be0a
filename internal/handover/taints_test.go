package handover

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyACordonThatCameWithTheTaintIsTheAutoscalers(t *testing.T) {
	const cordon, labels = `{"f:spec":{"f:unschedulable":{}}}`, `{"f:metadata":{"f:labels":{}}}`
	taint := corev1.Taint{Key: toBeDeleted, Value: "1000"}
	for _, c := range []struct {
		manager, fields string
		at              int64
		want            bool
	}{
		{"cluster-autoscaler", cordon, 1900, true},
		{"renamed-binary", cordon, 1001, true},
		{"kubectl-label", labels, 500, true},
		{"kured", cordon, 500, false},
		{"kubectl", cordon, 1000, false},
	} {
		n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{
			{Manager: c.manager, Time: new(metav1.NewTime(time.Unix(c.at, 0))), FieldsV1: metav1.NewFieldsV1(c.fields)},
		}}}
		if got := cordonedWith(n, taint); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
