package handover

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/provider"
)

// The Cluster Autoscaler's taints. Their value is a time in Unix seconds.
const (
	toBeDeleted       = "ToBeDeletedByClusterAutoscaler"
	deletionCandidate = "DeletionCandidateOfClusterAutoscaler"
)

// sameWrite is how far apart two clocks may stamp one write.
const sameWrite = 5 * time.Second

// An edit changes a Node's taints or cordon, and reports whether it has.
type edit func(*corev1.Node) bool

func lift(n *corev1.Node, keys ...string) bool {
	before := len(n.Spec.Taints)
	n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(keys, t.Key) })
	return len(n.Spec.Taints) < before
}

// liftOurs spares the nodes that are past recall: pods must not return to them.
func liftOurs(l *api.LedgerSpec) edit {
	return func(n *corev1.Node) bool {
		pastRecall := slices.ContainsFunc(l.Groups, func(g api.Group) bool {
			removal := g.Removal(n.Name)
			return removal != nil && removal.UID == n.UID && (removal.Phase == api.PhaseRemoved || removal.Condemned)
		})
		if pastRecall {
			return false
		}
		labelled := drain.SetExcluded(n, false)
		return lift(n, api.DrainTaint, api.RetireTaint, api.UnneededTaint) || labelled
	}
}

// liftLeftovers undoes what the Cluster Autoscaler did to the machines of these
// groups that stay. Other groups may still have an autoscaler of their own.
func liftLeftovers(groups []group) edit {
	var members []provider.Member
	for _, g := range groups {
		members = append(members, g.Members...)
	}
	memberIndex := provider.IndexMembers(members)
	return func(n *corev1.Node) bool {
		if m := memberIndex.Find(provider.NodeOf(n)); m == nil || m.State == provider.Deleting {
			return false
		}
		i := slices.IndexFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == toBeDeleted })
		if i >= 0 && n.Spec.Unschedulable && cordonedWith(n, n.Spec.Taints[i]) {
			n.Spec.Unschedulable = false
			lift(n, corev1.TaintNodeUnschedulable)
		}
		return lift(n, toBeDeleted, deletionCandidate)
	}
}

// cordonedWith reports whether a Node's cordon came with the autoscaler's taint.
// The API server remembers who set the field, and setting it again to the same
// value changes nothing there. So an earlier cordon keeps its own author.
func cordonedWith(n *corev1.Node, taint corev1.Taint) bool {
	seconds, _ := strconv.ParseInt(taint.Value, 10, 64) // nonsense matches no time
	return !slices.ContainsFunc(api.Owners(&n.ObjectMeta, "spec", "unschedulable"), func(e metav1.ManagedFieldsEntry) bool {
		together := e.Time != nil && e.Time.Sub(time.Unix(seconds, 0)).Abs() <= sameWrite
		return strings.HasPrefix(e.Manager, "kubectl") || !together && !strings.Contains(e.Manager, "autoscaler")
	})
}

// edited lists the Nodes that an edit would change, as it would leave them.
func (d *Driver) edited(ctx context.Context, change edit) ([]*corev1.Node, error) {
	var nodes []*corev1.Node
	_, err := d.Client.ListAll(ctx, kube.Nodes, func(obj kube.Object) {
		n := obj.(*corev1.Node)
		changed := change(n)
		if changed {
			nodes = append(nodes, n)
		}
	})
	return nodes, err
}

// editNodes applies an edit to every Node.
func (d *Driver) editNodes(ctx context.Context, change edit) error {
	nodes, err := d.edited(ctx, change)
	if err != nil {
		return err
	}
	return parallel.Try(parallelism, len(nodes), func(i int) error {
		name := nodes[i].Name
		err := d.patchNode(ctx, nodes[i], change)
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("lift the taints of node %s: %w", name, err)
		}
		return nil
	})
}

// patchNode stores a Node that has the edit already. After a conflict it starts from a new read.
func (d *Driver) patchNode(ctx context.Context, edited *corev1.Node, change edit) error {
	name := edited.Name
	first := true
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if first {
			first = false
			return drain.PatchNode(ctx, d.Client, edited)
		}
		n := &corev1.Node{}
		if err := d.Client.Get(ctx, kube.Nodes, "", name, n); err != nil {
			return err
		}
		changed := change(n)
		if !changed {
			return nil
		}
		return drain.PatchNode(ctx, d.Client, n)
	})
}

func (d *Driver) temporaryPDBs(ctx context.Context) ([]policyv1.PodDisruptionBudget, error) {
	list := &policyv1.PodDisruptionBudgetList{}
	if err := d.Client.List(ctx, kube.PDBs, metav1.ListOptions{LabelSelector: api.TemporaryLabel + "=true"}, list); err != nil {
		return nil, fmt.Errorf("list the temporary PDBs: %w", err)
	}
	return list.Items, nil
}
