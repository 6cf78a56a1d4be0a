package api

import "cmp"

// ProviderRef names a group in exactly one cloud.
//
// +kubebuilder:validation:MinProperties=1
// +kubebuilder:validation:MaxProperties=1
type ProviderRef struct {
	// OVH is a node pool of OVHcloud Managed Kubernetes.
	// +optional
	OVH *OVHRef `json:"ovh,omitempty"`
	// Magnum is a node group of an OpenStack Magnum cluster.
	// +optional
	Magnum *MagnumRef `json:"magnum,omitempty"`
	// ClusterAPI is a MachineDeployment, a standalone MachineSet or a MachinePool.
	// +optional
	ClusterAPI *ClusterAPIRef `json:"clusterAPI,omitempty"`
}

// OVHRef names an OVHcloud node pool.
type OVHRef struct {
	// NodePool is the pool's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	NodePool string `json:"nodePool"`
}

// MagnumRef names a Magnum node group.
type MagnumRef struct {
	// NodeGroup is the group's name, not its UUID.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	NodeGroup string `json:"nodeGroup"`
}

// ClusterAPIRef names an object in the management cluster.
type ClusterAPIRef struct {
	// Namespace is the namespace of that object.
	// +kubebuilder:default=default
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Kind is MachineDeployment, MachineSet or MachinePool. A MachinePool only grows.
	// +kubebuilder:default=MachineDeployment
	// +kubebuilder:validation:Enum=MachineDeployment;MachineSet;MachinePool
	// +optional
	Kind string `json:"kind,omitempty"`
	// Name is the name of that object.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// The kinds that a ClusterAPIRef can name.
const (
	MachineDeployment = "MachineDeployment"
	MachineSet        = "MachineSet"
	MachinePool       = "MachinePool"
)

// Defaulted returns r as the API server would store it.
func (r ClusterAPIRef) Defaulted() ClusterAPIRef {
	return ClusterAPIRef{Namespace: cmp.Or(r.Namespace, "default"), Kind: cmp.Or(r.Kind, MachineDeployment), Name: r.Name}
}

func (r ClusterAPIRef) valid() bool {
	kind := r.Defaulted().Kind
	return r.Name != "" && (kind == MachineDeployment || kind == MachineSet || kind == MachinePool)
}

// Cloud is a kind of provider.
type Cloud string

// The providers.
const (
	CloudOVH        Cloud = "ovh"
	CloudMagnum     Cloud = "magnum"
	CloudClusterAPI Cloud = "clusterapi"
)

// Cloud returns the kind of provider that r names, or "" unless it names exactly one group.
func (r ProviderRef) Cloud() Cloud {
	ovh, magnum, capi := r.OVH != nil, r.Magnum != nil, r.ClusterAPI != nil
	switch {
	case ovh && !magnum && !capi && r.OVH.NodePool != "":
		return CloudOVH
	case magnum && !ovh && !capi && r.Magnum.NodeGroup != "":
		return CloudMagnum
	case capi && !ovh && !magnum && r.ClusterAPI.valid():
		return CloudClusterAPI
	}
	return ""
}

// Key identifies the group among all those of one install, such as "ovh/general".
func (r ProviderRef) Key() string {
	switch r.Cloud() {
	case CloudOVH:
		return string(CloudOVH) + "/" + r.OVH.NodePool
	case CloudMagnum:
		return string(CloudMagnum) + "/" + r.Magnum.NodeGroup
	case CloudClusterAPI:
		c := r.ClusterAPI.Defaulted()
		return string(CloudClusterAPI) + "/" + c.Namespace + "/" + c.Kind + "/" + c.Name
	}
	return ""
}

// The labels by which OVHcloud and each of Magnum's drivers name a Node's group.
const (
	OVHGroupLabel        = "nodepool"
	MagnumHeatGroupLabel = "magnum.openstack.org/nodegroup"
	MagnumCAPIGroupLabel = "node.cluster.x-k8s.io/nodegroup"
	MagnumHelmGroupLabel = "capi.stackhpc.com/node-group"
)

// NodeLabels returns the labels that every Node of the group is known to get.
func (r ProviderRef) NodeLabels() map[string]string {
	if r.Cloud() == CloudOVH {
		return map[string]string{OVHGroupLabel: r.OVH.NodePool}
	}
	return nil
}

// HostsAutoscaler reports whether the cloud runs a Cluster Autoscaler of its own, and
// says for each group whether that one resizes it. Its Lease then proves nothing.
func (r ProviderRef) HostsAutoscaler() bool { return r.Cloud() == CloudOVH }
