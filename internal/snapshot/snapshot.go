// Package snapshot is the cluster as plain data: what a plan reads, and no more.
// It converts Kubernetes objects, and answers what Kubernetes would make of them:
// whom a selector picks, what admission does to a pod. It does no I/O, and decides nothing.
//
// Everything in a Snapshot is immutable, so that consecutive snapshots can share
// whatever did not change, and pods that look alike can share one [Shape].
package snapshot

import (
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/extension"
)

// Snapshot is the cluster at one moment. Its lists are sorted by namespace and name.
type Snapshot struct {
	Pools      []*api.Pool
	PoolGroups []*api.PoolGroup
	// Handovers has at most one entry.
	Handovers []*api.Handover

	Nodes []*Node
	// Unbound pods wait for a node.
	Unbound []*Pod
	// OnUnknownNodes pods are bound to a Node that is not in the snapshot.
	OnUnknownNodes []*Pod
	Deployments    []*Deployment
	DaemonSets     []*DaemonSet
	PDBs           []*PDB
	Services       []*Service

	ReplicaSets, ReplicationControllers, StatefulSets, Jobs []*Controller
	CronJobs                                                []*CronJob

	VolcanoGroups, PluginsGroups, AlphaGroups, BetaGroups []*PodGroup

	Requests     []*extension.ProvisioningRequest
	Buffers      []*extension.CapacityBuffer
	PodTemplates []*PodTemplate

	Quotas      []*Quota
	LimitRanges []*LimitRange
	Priorities  []*PriorityClass
	Runtimes    []*RuntimeClass

	Namespaces     []*Namespace
	PVCs           []*PVC
	Volumes        []*Volume
	StorageClasses []*StorageClass
	Attachments    []*Attachment

	Claims         []*Claim
	ClaimTemplates []*ClaimTemplate
	DeviceClasses  []*resourcev1.DeviceClass
	// SharedSlices have the devices that are not one node's own.
	SharedSlices []*resourcev1.ResourceSlice

	// Unreadable has the error of each optional kind that is served, and whose list may be incomplete.
	Unreadable []string
}

// Node returns the node of that name, or nil.
func (s *Snapshot) Node(name string) *Node {
	i, found := s.NodeIndex(name)
	if !found {
		return nil
	}
	return s.Nodes[i]
}

// NodeIndex returns where in Nodes one of that name is, or would go.
func (s *Snapshot) NodeIndex(name string) (i int, found bool) {
	return slices.BinarySearchFunc(s.Nodes, name, func(n *Node, name string) int { return strings.Compare(n.Name, name) })
}

// PodsByNamespace returns all pods, bound or not.
func (s *Snapshot) PodsByNamespace() map[string][]*Pod {
	pods := map[string][]*Pod{}
	collect := func(some []*Pod) {
		for _, pod := range some {
			pods[pod.Namespace] = append(pods[pod.Namespace], pod)
		}
	}
	collect(s.Unbound)
	collect(s.OnUnknownNodes)
	for _, n := range s.Nodes {
		collect(n.Pods)
	}
	return pods
}

// PauseOrder returns what the namespace kube-system asks of Sluice.
func (s *Snapshot) PauseOrder() api.PauseOrder {
	n := find(s.Namespaces, func(n *Namespace) int { return strings.Compare(n.Name, metav1.NamespaceSystem) })
	if n == nil {
		return api.NoPauseOrder
	}
	return n.Pause
}

// find returns the item of a sorted list for which compare is zero, or nil.
func find[T any](list []*T, compare func(*T) int) *T {
	i, ok := slices.BinarySearchFunc(list, struct{}{}, func(item *T, _ struct{}) int { return compare(item) })
	if !ok {
		return nil
	}
	return list[i]
}
