package snapshot

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
)

// Origin is what Cluster API has noted on a Node about the MachineSet or MachinePool it came from.
type Origin struct {
	Namespace, Owner string
	// OfPool says that the Owner is a MachinePool.
	OfPool bool
	// Matched says that Cluster API has found the Node's Machine, whatever owns that.
	Matched bool
}

func originOf(n *corev1.Node) Origin {
	origin := Origin{Matched: n.Annotations["cluster.x-k8s.io/machine"] != ""}
	if kind := n.Annotations["cluster.x-k8s.io/owner-kind"]; kind == api.MachineSet || kind == api.MachinePool {
		origin.Namespace = n.Annotations["cluster.x-k8s.io/cluster-namespace"]
		origin.Owner = n.Annotations["cluster.x-k8s.io/owner-name"]
		origin.OfPool = kind == api.MachinePool
	}
	return origin
}

// generatedBase is the length at which Kubernetes cuts a name before it appends a random suffix.
const generatedBase = 58

// From reports whether the provider's own labels or annotations on a node say that it
// belongs to a group. That sorts nodes into Pools; only the provider's membership justifies a removal.
func (n *Node) From(ref api.ProviderRef) bool {
	switch ref.Cloud() {
	case api.CloudOVH:
		return n.Labels[api.OVHGroupLabel] == ref.OVH.NodePool
	case api.CloudMagnum:
		return n.inMagnumGroup(ref.Magnum.NodeGroup)
	case api.CloudClusterAPI:
		return n.Origin.inGroup(ref.ClusterAPI.Defaulted())
	}
	return false
}

// LikelyGroup guesses a worker's group from the same labels and annotations. The name is empty if they do not tell.
func (n *Node) LikelyGroup() (ref api.ProviderRef, name string) {
	_, controlPlane := n.Labels["node-role.kubernetes.io/control-plane"]
	_, master := n.Labels["node-role.kubernetes.io/master"]
	magnum := cmp.Or(n.Labels[api.MagnumHelmGroupLabel], n.Labels[api.MagnumHeatGroupLabel], n.Labels[api.MagnumCAPIGroupLabel])
	switch {
	case controlPlane || master:
		return ref, ""
	case magnum != "":
		return api.ProviderRef{Magnum: &api.MagnumRef{NodeGroup: magnum}}, magnum
	case n.Origin.Owner != "":
		group := n.Origin.likelyGroup()
		return api.ProviderRef{ClusterAPI: &group}, group.Name
	case n.Labels[api.OVHGroupLabel] != "":
		return api.ProviderRef{OVH: &api.OVHRef{NodePool: n.Labels[api.OVHGroupLabel]}}, n.Labels[api.OVHGroupLabel]
	}
	return ref, ""
}

// likelyGroup takes a MachineSet whose name has a suffix for a MachineDeployment's.
func (o Origin) likelyGroup() api.ClusterAPIRef {
	suffix := strings.LastIndex(o.Owner, "-")
	switch {
	case o.OfPool:
		return api.ClusterAPIRef{Namespace: o.Namespace, Kind: api.MachinePool, Name: o.Owner}
	case suffix <= 0:
		return api.ClusterAPIRef{Namespace: o.Namespace, Kind: api.MachineSet, Name: o.Owner}
	}
	return api.ClusterAPIRef{Namespace: o.Namespace, Kind: api.MachineDeployment, Name: o.Owner[:suffix]}
}

// inMagnumGroup tries the label of each of Magnum's drivers.
func (n *Node) inMagnumGroup(name string) bool {
	if value, ok := n.Labels[api.MagnumHelmGroupLabel]; ok {
		return value == strings.Map(dashed, strings.ToLower(name))
	}
	return n.Labels[api.MagnumHeatGroupLabel] == name || n.Labels[api.MagnumCAPIGroupLabel] == name
}

func (o Origin) inGroup(group api.ClusterAPIRef) bool {
	if o.Namespace != group.Namespace || o.OfPool != (group.Kind == api.MachinePool) {
		return false
	}
	if group.Kind != api.MachineDeployment {
		return o.Owner == group.Name
	}
	// A MachineDeployment names its MachineSets after itself.
	if len(group.Name) >= generatedBase {
		return strings.HasPrefix(o.Owner, group.Name[:generatedBase])
	}
	suffix, ok := strings.CutPrefix(o.Owner, group.Name+"-")
	return ok && !strings.Contains(suffix, "-")
}

// FromAnother reports whether the provider of a group has placed the node outside that group.
func (n *Node) FromAnother(ref api.ProviderRef) bool {
	placed := n.Origin != Origin{}
	if ref.Cloud() == api.CloudOVH {
		placed = n.Labels[api.OVHGroupLabel] != ""
	}
	return placed && !n.From(ref)
}

func dashed(r rune) rune {
	if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
		return r
	}
	return '-'
}
