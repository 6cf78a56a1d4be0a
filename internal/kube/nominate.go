package kube

import (
	"context"
	"errors"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Nominate sets a pod's nominated node, if the pod is still at that version. It returns the new one.
func (c *Client) Nominate(ctx context.Context, namespace, name string, at Version, node string) (Version, error) {
	if at == 0 {
		return 0, errors.New("the pod's resourceVersion is not a number")
	}
	type status struct {
		NominatedNodeName string `json:"nominatedNodeName"`
	}
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name, ResourceVersion: strconv.FormatUint(uint64(at), 10)}
	return PatchStatus(ctx, c, &corev1.Pod{ObjectMeta: meta}, status{node})
}
