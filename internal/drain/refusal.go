package drain

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// parallelDryRuns bounds the concurrent dry runs for one node.
const parallelDryRuns = 8

// RefusedError means that a pod's eviction was denied, and that asking again will not help.
type RefusedError struct {
	Pod *snapshot.Pod
	Err error
}

func (e *RefusedError) Error() string { return fmt.Sprintf("evict pod %s: %v", e.Pod.Key(), e.Err) }

func (e *RefusedError) Unwrap() error { return e.Err }

// DryRun asks whether each of a node's pods could be evicted, and evicts none. It finds
// a refusal before the pod's neighbours are evicted for nothing. It tries the restarts
// likewise, and returns those that would be refused.
func (d Drainer) DryRun(
	ctx context.Context, removal *api.NodeRemoval, planned *snapshot.Node, orders Orders, now time.Time,
) (Outcome, error) {
	pods, err := d.evictable(ctx, removal, planned, orders.Waived, now)
	if err != nil {
		return Outcome{}, err
	}
	refused := make([]*RestartOutcome, len(pods))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(parallelDryRuns)
	for i, pod := range pods {
		g.Go(func() error {
			answer := d.Client.DryRunEviction(ctx, pod.Namespace, pod.Name, pod.UID)
			err := evictionError(pod.Pod, d.overrule(ctx, removal, pod.Pod, answer, metav1.DryRunAll))
			if restart, ordered := orders.Restarts[pod.UID]; ordered && err == nil {
				refused[i], err = d.dryRunRestart(ctx, restart, pod.Pod, removal.DrainID)
			}
			return err
		})
	}
	err = g.Wait()
	return Outcome{Restarts: slices.DeleteFunc(refused, func(r *RestartOutcome) bool { return r == nil })}, err
}

// evictionError says what the API server's answer means for the drain. It is nil if the
// pod is gone, is going with its namespace, or has to wait for a PodDisruptionBudget.
func evictionError(pod *snapshot.Pod, err error) error {
	switch {
	case err == nil, apierrors.IsTooManyRequests(err), apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return nil
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil
	case isRefusal(err):
		return &RefusedError{Pod: pod, Err: err}
	}
	return fmt.Errorf("evict pod %s: %w", pod.Key(), err)
}

// isRefusal knows that a webhook denies with 400 unless it says otherwise, and an admission policy with 422.
func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)
}
