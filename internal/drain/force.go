package drain

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// overrule deletes, with its grace period, a pod whose eviction a PodDisruptionBudget or a webhook has
// refused, if its node's removal is past its deadline. It returns the answer that then stands.
func (d Drainer) overrule(ctx context.Context, removal *api.NodeRemoval, pod *snapshot.Pod, answer error, dryRun ...string) error {
	// A 500 is the answer for a pod under two PodDisruptionBudgets.
	refused := apierrors.IsTooManyRequests(answer) || apierrors.IsInternalError(answer) || isRefusal(answer)
	if !removal.Forced || !refused {
		return answer
	}
	err := d.Client.Delete(ctx, kube.Pods, pod.Namespace, pod.Name, pod.UID, dryRun...)
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("the deadline has passed, but the pod cannot be deleted (the chart grants that with forceRemovals=true): %w", err)
	}
	return err
}
