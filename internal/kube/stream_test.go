package kube

import (
	"bufio"
	"bytes"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

func TestStreamedListIsWholeOrAnError(t *testing.T) {
	want := &corev1.PodList{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"},
		ListMeta: metav1.ListMeta{ResourceVersion: "7"},
	}
	for _, name := range []string{"a", "b", "c"} {
		want.Items = append(want.Items, corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
			Spec:       corev1.PodSpec{NodeName: "node-" + name},
		})
	}
	var encoded bytes.Buffer
	if err := protobuf.NewSerializer(Scheme, Scheme).Encode(want, &encoded); err != nil {
		t.Fatal(err)
	}
	const trailer = 4 // two empty fields follow the list
	for size := range encoded.Len() + 1 {
		var got []corev1.Pod
		reply := bufio.NewReader(bytes.NewReader(encoded.Bytes()[:size]))
		version, err := decodeList(reply, Pods, func(obj Object) { got = append(got, *obj.(*corev1.Pod)) })
		if size < encoded.Len()-trailer {
			if err == nil {
				t.Errorf("%d of %d bytes passed for a list of %d pods", size, encoded.Len(), len(got))
			}
		} else if err != nil || version != "7" || !apiequality.Semantic.DeepEqual(got, want.Items) {
			t.Errorf("%d bytes gave version %q, error %v and %v", size, version, err, got)
		}
	}
}
