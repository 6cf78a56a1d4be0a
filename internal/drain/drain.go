// Package drain acts on Kubernetes: it taints nodes, evicts or restarts their pods, keeps
// temporary PDBs, and lifts taints that have outlived their drain. It decides
// nothing. Each step first reads the live objects, and does nothing unless they
// are what the plan saw.
package drain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// ErrChanged means that a node or its pods are no longer what the plan saw.
var ErrChanged = errors.New("the node has changed since it was planned")

// Drainer takes the steps of a drain.
type Drainer struct {
	Client *kube.Client
}

func isOurs(t corev1.Taint) bool { return t.Key == api.DrainTaint }

// Taint gives a node its drain's taint, and returns the Node's version. It
// never replaces another drain's taint: this replica may be the outdated one.
func (d Drainer) Taint(ctx context.Context, removal *api.NodeRemoval) (kube.Version, error) {
	return d.editTaints(ctx, removal.Node, func(n *corev1.Node) bool {
		if n.UID != removal.UID || slices.ContainsFunc(n.Spec.Taints, isOurs) {
			return false
		}
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{
			Key: api.DrainTaint, Value: removal.DrainID, Effect: corev1.TaintEffectNoSchedule,
		})
		return true
	})
}

// Lift removes the taint of one drain and no other, with Sluice's label for load
// balancers. It returns the Node's version.
func (d Drainer) Lift(ctx context.Context, node, drain string) (kube.Version, error) {
	return d.editTaints(ctx, node, func(n *corev1.Node) bool {
		before := len(n.Spec.Taints)
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return isOurs(t) && t.Value == drain })
		if len(n.Spec.Taints) == before {
			return false
		}
		SetExcluded(n, false)
		return true
	})
}

// nodePatch replaces the whole list of taints, so it carries the version that was read.
type nodePatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
		Labels          struct {
			// Excluded removes the label if it is nil.
			Excluded *string `json:"node.kubernetes.io/exclude-from-external-load-balancers"`
		} `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		Taints        []corev1.Taint `json:"taints"`
		Unschedulable bool           `json:"unschedulable"`
	} `json:"spec"`
}

// PatchNode stores what an edit has made of a Node's taints, cordon and label for load
// balancers, unless the Node has changed since it was read. n becomes the stored Node.
func PatchNode(ctx context.Context, client *kube.Client, n *corev1.Node) error {
	var patch nodePatch
	patch.Metadata.ResourceVersion = n.ResourceVersion
	patch.Spec.Taints, patch.Spec.Unschedulable = n.Spec.Taints, n.Spec.Unschedulable
	if value, labelled := n.Labels[corev1.LabelNodeExcludeBalancers]; labelled {
		patch.Metadata.Labels.Excluded = &value
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return client.Patch(ctx, kube.Nodes, "", n.Name, body, n)
}

func (d Drainer) editTaints(ctx context.Context, name string, edit func(*corev1.Node) bool) (version kube.Version, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		n := &corev1.Node{}
		if err := d.Client.Get(ctx, kube.Nodes, "", name, n); err != nil {
			return err
		}
		changed := edit(n)
		if changed {
			if err := PatchNode(ctx, d.Client, n); err != nil {
				return err
			}
		}
		version = kube.ParseVersion(n.ResourceVersion)
		return nil
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return 0, fmt.Errorf("edit the taints of node %s: %w", name, err)
	}
	return version, nil
}

// inspect reads a Node and its pods live. It returns the pods that hold the
// node, or ErrChanged if anything that protects it differs from what was planned.
func (d Drainer) inspect(
	ctx context.Context, removal *api.NodeRemoval, planned *snapshot.Node, now time.Time,
) ([]livePod, error) {
	live := &corev1.Node{}
	err := d.Client.Get(ctx, kube.Nodes, "", removal.Node, live)
	if apierrors.IsNotFound(err) {
		return nil, ErrChanged
	}
	if err != nil {
		return nil, fmt.Errorf("read node %s: %w", removal.Node, err)
	}
	n := snapshot.NodeOf(live)
	if n.UID != removal.UID || n.DrainID != removal.DrainID || !asPlanned(n, planned) {
		return nil, ErrChanged
	}

	list := &corev1.PodList{}
	if err := d.Client.List(ctx, kube.Pods, where("spec.nodeName", removal.Node), list); err != nil {
		return nil, fmt.Errorf("list the pods of node %s: %w", removal.Node, err)
	}
	var in snapshot.Interner
	var holding []livePod
	for i := range list.Items {
		if snapshot.Finished(&list.Items[i]) {
			continue
		}
		pod := in.PodOf(&list.Items[i])
		if !pod.Terminating && !judged(pod, planned) {
			return nil, ErrChanged
		}
		if pod.Holds(now) {
			holding = append(holding, livePod{pod, metav1.GetControllerOfNoCopy(&list.Items[i])})
		}
	}
	return holding, nil
}

// asPlanned reports whether a live Node is the machine that the plan saw, and has no new protection.
func asPlanned(n, planned *snapshot.Node) bool {
	if planned == nil || n.ProviderID != planned.ProviderID {
		return false
	}
	if n.RemoveRequested != planned.RemoveRequested || n.ReplaceRequested != planned.ReplaceRequested {
		return false
	}
	protected := n.Pinned != "" || n.Ready && !planned.Ready || n.DeletionDelayed && !planned.DeletionDelayed
	return !protected
}

// judged reports whether the plan saw this very pod, with the same protections.
// One that has become Ready since would be evicted without a permit.
func judged(pod *snapshot.Pod, planned *snapshot.Node) bool {
	i, found := slices.BinarySearchFunc(planned.Pods, pod, snapshot.ComparePods)
	if !found {
		return pod.DaemonOrMirror && pod.Pinned == "" && pod.EvictionWindow == ""
	}
	seen := planned.Pods[i]
	samePod := seen.UID == pod.UID && seen.Owner == pod.Owner && seen.Labels.ID == pod.Labels.ID &&
		ptr.Equal(seen.Membership, pod.Membership)
	sameProtections := seen.Pinned == pod.Pinned && seen.PinnedUntil == pod.PinnedUntil && seen.SafeToEvict == pod.SafeToEvict &&
		seen.LocalVolume == pod.LocalVolume && seen.AllowsDowntime == pod.AllowsDowntime && seen.EvictionWindow == pod.EvictionWindow
	becameReady := !pod.DaemonOrMirror && !seen.Ready() && pod.Ready()
	return samePod && sameProtections && !becameReady
}

// DeleteNode deletes a Node whose machine is gone, unless it has come back to life since the plan saw it.
func (d Drainer) DeleteNode(ctx context.Context, planned *snapshot.Node) error {
	live := &corev1.Node{}
	if err := d.Client.Get(ctx, kube.Nodes, "", planned.Name, live); err != nil {
		return fmt.Errorf("read node %s: %w", planned.Name, err)
	}
	if n := snapshot.NodeOf(live); n.Ready || n.ProviderID != planned.ProviderID || n.SystemUUID != planned.SystemUUID {
		return ErrChanged
	}
	if err := d.Client.Delete(ctx, kube.Nodes, "", planned.Name, planned.UID); err != nil {
		return fmt.Errorf("delete node %s: %w", planned.Name, err)
	}
	return nil
}

// ConfirmEmpty returns nil only if, right now, nothing runs on a node that matters.
func (d Drainer) ConfirmEmpty(ctx context.Context, removal *api.NodeRemoval, planned *snapshot.Node, now time.Time) error {
	if removal.UID == "" {
		// The machine was chosen for having no Node.
		err := d.Client.Get(ctx, kube.Nodes, "", removal.Node, &corev1.Node{})
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err != nil:
			return fmt.Errorf("read node %s: %w", removal.Node, err)
		}
		return ErrChanged
	}
	pods, err := d.inspect(ctx, removal, planned, now)
	if err == nil && len(pods) > 0 {
		return ErrChanged
	}
	return err
}
