package engine

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/parallel"
)

// statusUpdate is one version of a ProvisioningRequest or a CapacityBuffer whose status a pass has tried to write.
type statusUpdate struct {
	kind                     *kube.Kind
	namespace, name, version string
}

func statusUpdateOf[O kube.Object](obj O) statusUpdate {
	return statusUpdate{kube.KindOf(obj), obj.GetNamespace(), obj.GetName(), obj.GetResourceVersion()}
}

// answerRequests writes the statuses that the plan has changed.
func (r *round) answerRequests(ctx context.Context) {
	writeStatuses(ctx, r, r.out.Requests, func(request *extension.ProvisioningRequest) extension.RequestStatus { return request.Status })
	writeStatuses(ctx, r, r.out.Buffers, func(buffer *extension.CapacityBuffer) extension.BufferStatus { return buffer.Status })
}

// writeStatuses asks for another round once the cache shows them. Each write is for the version that was planned from.
func writeStatuses[O kube.Object, S any](ctx context.Context, r *round, objects []O, statusOf func(O) S) {
	due := takeUntried(objects, r.updates.statuses, statusUpdateOf)
	if len(due) == 0 {
		return
	}
	batch, cancel := context.WithTimeout(ctx, batchLife)
	defer cancel()
	kind := kube.KindOf(due[0])
	versions := make([]kube.Version, len(due))
	parallel.Each(parallelism, len(due), func(i int) {
		var err error
		versions[i], err = kube.PatchStatus(batch, r.Client, due[i], statusOf(due[i]))
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			r.Log.Warn("status not written", "kind", kind.Name, "object", due[i].GetNamespace()+"/"+due[i].GetName(), "error", err)
		}
	})
	r.againAfter(ctx, kind, slices.Max(versions))
}
