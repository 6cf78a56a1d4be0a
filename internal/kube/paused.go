package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
)

// Paused reads live whether an operator has stopped all orders. It lists, as a plan does, and so needs no further right.
func Paused(ctx context.Context, c *Client) (bool, error) {
	list := &corev1.NamespaceList{}
	if err := c.List(ctx, Namespaces, metav1.ListOptions{FieldSelector: metav1.ObjectNameField + "=" + metav1.NamespaceSystem}, list); err != nil {
		return false, fmt.Errorf("read the namespace %s: %w", metav1.NamespaceSystem, err)
	}
	return len(list.Items) > 0 && api.Protects(list.Items[0].Annotations, api.PauseAnnotation), nil
}
