package snapshot

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/api"
)

// These are spelt out because the helpers' package for them imports a client.
const (
	// BindCompleted is the annotation of a PVC that has its volume.
	BindCompleted    = "pv.kubernetes.io/bind-completed"
	selectedNode     = "volume.kubernetes.io/selected-node"
	noProvisioner    = "kubernetes.io/no-provisioner"
	defaultClass     = "storageclass.kubernetes.io/is-default-class"
	betaDefaultClass = "storageclass.beta.kubernetes.io/is-default-class"
)

// The CSI drivers that have taken over from built-in volume plugins.
const (
	cinderDriver = "cinder.csi.openstack.org"
	awsDriver    = "ebs.csi.aws.com"
	gceDriver    = "pd.csi.storage.gke.io"
	azureDriver  = "disk.csi.azure.com"
)

var csiDriverOf = map[string]string{
	"kubernetes.io/cinder": cinderDriver, "kubernetes.io/aws-ebs": awsDriver,
	"kubernetes.io/gce-pd": gceDriver, "kubernetes.io/azure-disk": azureDriver,
}

// VolumeTraits is what a PVC asks for and a volume offers.
type VolumeTraits struct {
	Bytes      int64
	Modes      []corev1.PersistentVolumeAccessMode
	Block      bool
	Attributes string
}

func volumeTraits(
	size corev1.ResourceList, modes []corev1.PersistentVolumeAccessMode, mode *corev1.PersistentVolumeMode, attributes *string,
) VolumeTraits {
	return VolumeTraits{
		Bytes:      amountOf(size[corev1.ResourceStorage], 0),
		Modes:      modes,
		Block:      mode != nil && *mode == corev1.PersistentVolumeBlock,
		Attributes: ptr.Deref(attributes, ""),
	}
}

// Volume is a PersistentVolume.
type Volume struct {
	Name, Class string
	Labels      map[string]string
	// Driver and Handle identify a volume that counts against a node's attach limit.
	Driver, Handle string
	// Reach is the nodes that can use it, or nil for all.
	Reach *corev1.NodeSelector
	// Available says that any PVC may take it.
	Available bool
	// Reserved is the PVC that it is set aside for, until they are bound.
	Reserved *corev1.ObjectReference
	Traits   VolumeTraits

	// OnNode says that it is a disk or directory of a node.
	OnNode bool
	// PVC is the one whose data it holds, or nil. A released volume keeps that only under the policy Retain.
	PVC *corev1.ObjectReference
	// EndsWithPVC says that it is deleted once its PVC is.
	EndsWithPVC bool
	// AllowsDataLoss says that it need not keep a node.
	AllowsDataLoss bool
	Unclear        Unclear
}

// UniqueName is what a Node's status calls a CSI volume.
func (v *Volume) UniqueName() corev1.UniqueVolumeName {
	return corev1.UniqueVolumeName("kubernetes.io/csi/" + v.Driver + "^" + v.Handle)
}

// VolumeOf converts a PersistentVolume.
func VolumeOf(v *corev1.PersistentVolume) *Volume {
	volume := &Volume{
		Name:   v.Name,
		Class:  cmp.Or(v.Annotations[corev1.BetaStorageClassAnnotation], v.Spec.StorageClassName),
		Labels: v.Labels,
		Traits: volumeTraits(v.Spec.Capacity, v.Spec.AccessModes, v.Spec.VolumeMode, v.Spec.VolumeAttributesClassName),
	}
	if v.DeletionTimestamp == nil && v.Status.Phase != corev1.VolumeBound {
		volume.Reserved = v.Spec.ClaimRef
		volume.Available = v.Spec.ClaimRef == nil && v.Status.Phase == corev1.VolumeAvailable
	}
	volume.OnNode = v.Spec.Local != nil || v.Spec.HostPath != nil
	released := v.Status.Phase == corev1.VolumeReleased || v.Status.Phase == corev1.VolumeFailed
	if !released || v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
		volume.PVC = v.Spec.ClaimRef
	}
	volume.EndsWithPVC = v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	volume.AllowsDataLoss = volume.Unclear.permits(v.Annotations, api.AllowDataLossAnnotation)
	if v.Spec.NodeAffinity != nil {
		volume.Reach = v.Spec.NodeAffinity.Required
	}
	volume.Driver, volume.Handle = csiIdentity(&v.Spec.PersistentVolumeSource)
	return volume
}

// csiIdentity returns nothing for a volume that no CSI driver attaches.
func csiIdentity(s *corev1.PersistentVolumeSource) (driver, handle string) {
	switch {
	case s.CSI != nil:
		return s.CSI.Driver, s.CSI.VolumeHandle
	case s.Cinder != nil:
		return cinderDriver, s.Cinder.VolumeID
	case s.AWSElasticBlockStore != nil:
		return awsDriver, s.AWSElasticBlockStore.VolumeID
	case s.GCEPersistentDisk != nil:
		return gceDriver, s.GCEPersistentDisk.PDName
	case s.AzureDisk != nil:
		return azureDriver, s.AzureDisk.DataDiskURI
	}
	return "", ""
}

// Attachment is a VolumeAttachment. It exists until the driver has detached the volume.
type Attachment struct {
	Node string
	// Volume names the PersistentVolume. It is empty for a disk that a pod mounts without one.
	Volume string
}

// AttachmentOf converts a VolumeAttachment.
func AttachmentOf(a *storagev1.VolumeAttachment) *Attachment {
	return &Attachment{Node: a.Spec.NodeName, Volume: ptr.Deref(a.Spec.Source.PersistentVolumeName, "")}
}

// AttachLimitsOf returns a CSINode's limits by driver, or nil if it has none.
func AttachLimitsOf(n *storagev1.CSINode) map[string]int {
	var limits map[string]int
	for _, d := range n.Spec.Drivers {
		if d.Allocatable != nil && d.Allocatable.Count != nil {
			if limits == nil {
				limits = map[string]int{}
			}
			limits[d.Name] = int(*d.Allocatable.Count)
		}
	}
	return limits
}

// Volume returns the volume of that name, or nil.
func (s *Snapshot) Volume(name string) *Volume {
	return find(s.Volumes, func(v *Volume) int { return strings.Compare(v.Name, name) })
}

// inlineDisk names a disk that a pod mounts without a PVC. The scheduler keeps
// such pods apart, or counts their disks, by rules of each plugin's own.
func inlineDisk(spec *corev1.PodSpec) string {
	for i := range spec.Volumes {
		v := &spec.Volumes[i]
		if v.GCEPersistentDisk != nil || v.AWSElasticBlockStore != nil || v.RBD != nil || v.ISCSI != nil ||
			v.Cinder != nil || v.AzureDisk != nil || v.VsphereVolume != nil || v.PortworxVolume != nil {
			return v.Name
		}
	}
	return ""
}
