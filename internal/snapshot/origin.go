package snapshot

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
)

// Origin is what Cluster API has noted on a Node about the MachineSet it came from.
type Origin struct {
	Namespace, MachineSet string
	// Matched says that Cluster API has found the Node's Machine, whatever owns that.
	Matched bool
}

func originOf(n *corev1.Node) Origin {
	origin := Origin{Matched: n.Annotations["cluster.x-k8s.io/machine"] != ""}
	if n.Annotations["cluster.x-k8s.io/owner-kind"] == api.MachineSet {
		origin.Namespace = n.Annotations["cluster.x-k8s.io/cluster-namespace"]
		origin.MachineSet = n.Annotations["cluster.x-k8s.io/owner-name"]
	}
	return origin
}

// generatedBase is the length at which Kubernetes cuts a name before it appends a random suffix.
const generatedBase = 58

// From reports whether the provider's own marks on a node say that it belongs to a
// group. That sorts nodes into Pools; only the provider's membership justifies a removal.
func (n *Node) From(ref api.ProviderRef) bool {
	switch ref.Cloud() {
	case api.CloudOVH:
		return n.Labels["nodepool"] == ref.OVH.NodePool
	case api.CloudMagnum:
		// Each of Magnum's drivers has a label of its own.
		name := ref.Magnum.NodeGroup
		if value, ok := n.Labels["capi.stackhpc.com/node-group"]; ok {
			return value == strings.Map(dashed, strings.ToLower(name))
		}
		return n.Labels["magnum.openstack.org/nodegroup"] == name || n.Labels["node.cluster.x-k8s.io/nodegroup"] == name
	case api.CloudClusterAPI:
		c, set := ref.ClusterAPI.Defaulted(), n.Origin.MachineSet
		if n.Origin.Namespace != c.Namespace || c.Kind == api.MachineSet {
			return n.Origin.Namespace == c.Namespace && set == c.Name
		}
		// A MachineDeployment names its MachineSets after itself.
		if len(c.Name) >= generatedBase {
			return strings.HasPrefix(set, c.Name[:generatedBase])
		}
		suffix, ok := strings.CutPrefix(set, c.Name+"-")
		return ok && !strings.Contains(suffix, "-")
	}
	return false
}

// FromAnother reports whether the provider of a group has placed the node outside that group.
func (n *Node) FromAnother(ref api.ProviderRef) bool {
	placed := n.Origin != Origin{}
	if ref.Cloud() == api.CloudOVH {
		placed = n.Labels["nodepool"] != ""
	}
	return placed && !n.From(ref)
}

func dashed(r rune) rune {
	if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
		return r
	}
	return '-'
}
