package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// ErrNoController means that nothing would replace one of a node's pods.
var ErrNoController = errors.New("its controller is gone, so nothing would replace it")

// evictionLife bounds the wait for the answer to one eviction.
const evictionLife = 15 * time.Second

// controllers are the kinds that a plan trusts to replace a pod.
var controllers = []*kube.Kind{kube.ReplicaSets, kube.ReplicationControllers, kube.StatefulSets, kube.Jobs}

// livePod is a pod as it was just read.
type livePod struct {
	*snapshot.Pod
	controller *metav1.OwnerReference
}

// Orders say, by UID, which pods of draining nodes are not simply evicted.
type Orders struct {
	// Held pods are not evicted now.
	Held map[types.UID]bool
	// Restarts move some of them in another way.
	Restarts map[types.UID]Restart
	// Waived pods are evicted even if their controller is gone.
	Waived map[types.UID]bool
}

// Outcome is what came of one node's evictions and restarts.
type Outcome struct {
	Evicted  []*snapshot.Pod
	Restarts []*RestartOutcome
}

// Evict asks once for the eviction of each of a node's pods but the held, and makes the
// restarts. A PDB's refusal is no error: a later pass asks again.
//
// The largest goes first. Small pods that moved before it could break up the only
// free capacity in which it fits.
func (d Drainer) Evict(
	ctx context.Context, removal *api.NodeRemoval, planned *snapshot.Node, orders Orders, now time.Time,
) (Outcome, error) {
	var outcome Outcome
	pods, err := d.evictable(ctx, removal, planned, orders.Waived, now)
	if err != nil {
		return outcome, err
	}
	slices.SortFunc(pods, func(a, b livePod) int {
		return cmp.Or(cmp.Compare(share(b.Pod, planned), share(a.Pod, planned)), snapshot.ComparePods(a.Pod, b.Pod))
	})
	for _, pod := range pods {
		switch restart, ordered := orders.Restarts[pod.UID]; {
		case ordered:
			var result *RestartOutcome
			result, err = d.restart(ctx, restart, pod.Pod, removal)
			if result != nil {
				outcome.Restarts = append(outcome.Restarts, result)
			}
		case !orders.Held[pod.UID]:
			answer := d.overrule(ctx, removal, pod.Pod, d.evict(ctx, pod.Pod))
			if answer == nil {
				outcome.Evicted = append(outcome.Evicted, pod.Pod)
			}
			err = evictionError(pod.Pod, answer)
		}
		if err != nil {
			break
		}
	}
	return outcome, err
}

// evict starts no eviction once ctx has ended, but lets one finish. The API server charges the
// PodDisruptionBudget before it deletes the pod, and a request that is cancelled between the
// two leaves that PDB closed for two minutes.
func (d Drainer) evict(ctx context.Context, pod *snapshot.Pod) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), evictionLife)
	defer cancel()
	return d.Client.Evict(ctx, pod.Namespace, pod.Name, pod.UID)
}

// evictable lists live the pods that a node's drain has yet to evict.
func (d Drainer) evictable(
	ctx context.Context, removal *api.NodeRemoval, planned *snapshot.Node, waived map[types.UID]bool, now time.Time,
) ([]livePod, error) {
	pods, err := d.inspect(ctx, removal, planned, now)
	if err != nil {
		return nil, err
	}
	pods = slices.DeleteFunc(pods, func(p livePod) bool { return p.Terminating })
	if removal.Forced {
		return pods, nil
	}
	return pods, d.checkControllers(ctx, pods, waived)
}

// share is the largest part of any of its node's resources that a pod requests.
func share(pod *snapshot.Pod, n *snapshot.Node) (largest float64) {
	pod.Shape.Requests.Each(func(name corev1.ResourceName, amount int64) {
		if name != corev1.ResourcePods {
			largest = max(largest, float64(amount)/float64(max(n.Allocatable.Get(name), 1)))
		}
	})
	return largest
}

// checkControllers makes sure that each pod's controller still exists. A plan
// does not hold that against a pod, since files seldom have the controllers.
func (d Drainer) checkControllers(ctx context.Context, pods []livePod, waived map[types.UID]bool) error {
	found := map[types.UID]bool{}
	for _, pod := range pods {
		i := slices.IndexFunc(controllers, func(k *kube.Kind) bool { return k.Name == pod.Owner.Kind })
		if i < 0 || waived[pod.UID] || found[pod.controller.UID] {
			continue
		}
		owner, err := d.Client.Metadata(ctx, controllers[i], pod.Namespace, pod.Owner.Name)
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("read %s %s/%s: %w", pod.Owner.Kind, pod.Namespace, pod.Owner.Name, err)
		}
		if err != nil || owner.UID != pod.controller.UID || owner.DeletionTimestamp != nil {
			return &RefusedError{Pod: pod.Pod, Err: fmt.Errorf("%s %s: %w", pod.Owner.Kind, pod.Owner.Name, ErrNoController)}
		}
		found[owner.UID] = true
	}
	return nil
}

// DaemonSetPods lists the DaemonSet pods to evict when a node is sent for
// deletion, so that they can end in good order before their machine does.
func DaemonSetPods(removal *api.NodeRemoval, n *snapshot.Node) []*snapshot.Pod {
	if n == nil || n.UID != removal.UID {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.Pods), func(p *snapshot.Pod) bool {
		due := p.Dismiss == snapshot.DismissAlways || p.Dismiss == snapshot.DismissIfOccupied && removal.Occupied
		return !due || p.Terminating
	})
}
