package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
)

// Paused reads live whether an operator has paused Sluice. It lists the
// namespace, as a plan does, and so needs no further permission.
func Paused(ctx context.Context, c *Client) (bool, error) {
	list := &corev1.NamespaceList{}
	kubeSystem := metav1.ListOptions{FieldSelector: metav1.ObjectNameField + "=" + metav1.NamespaceSystem}
	if err := c.List(ctx, Namespaces, kubeSystem, list); err != nil {
		return false, fmt.Errorf("read the namespace %s: %w", metav1.NamespaceSystem, err)
	}
	request := api.NoPauseOrder
	if len(list.Items) > 0 {
		request = api.PauseOrderOf(&list.Items[0].ObjectMeta)
	}
	ledger := &api.Ledger{}
	if err := c.Get(ctx, Ledgers, "", api.LedgerName, ledger); err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("read the Ledger: %w", err)
	}
	return request.Pauses(&ledger.Spec), nil
}
