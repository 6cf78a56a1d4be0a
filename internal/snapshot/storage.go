package snapshot

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
)

// These are spelt out because the helpers' package for them imports a client.
const (
	// BindCompleted is the annotation of a claim that has its volume.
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

var successors = map[string]string{
	"kubernetes.io/cinder": cinderDriver, "kubernetes.io/aws-ebs": awsDriver,
	"kubernetes.io/gce-pd": gceDriver, "kubernetes.io/azure-disk": azureDriver,
}

// Mounts is the claims that a pod uses.
type Mounts struct {
	// PVCs are named in the pod, and Ephemeral ones are made for it.
	PVCs, Ephemeral []string
	// Templates stand in for Ephemeral in a pod that does not exist yet.
	Templates []*PVC
	// Renewed are the templates of Ephemeral, from which the pod's successor gets its own claims.
	Renewed []*PVC
}

func mountsOf(p *corev1.Pod) *Mounts {
	var m Mounts
	for i := range p.Spec.Volumes {
		switch v := &p.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			if !slices.Contains(m.PVCs, v.PersistentVolumeClaim.ClaimName) {
				m.PVCs = append(m.PVCs, v.PersistentVolumeClaim.ClaimName)
			}
		case v.Ephemeral == nil:
		case v.Ephemeral.VolumeClaimTemplate == nil:
			m.Ephemeral = append(m.Ephemeral, p.Name+"-"+v.Name)
		case p.UID != "":
			m.Ephemeral = append(m.Ephemeral, p.Name+"-"+v.Name)
			m.Renewed = append(m.Renewed, pvcFromTemplate(p, v))
		default:
			m.Templates = append(m.Templates, pvcFromTemplate(p, v))
		}
	}
	if len(m.PVCs)+len(m.Ephemeral)+len(m.Templates) == 0 {
		return nil
	}
	return new(m)
}

func pvcFromTemplate(p *corev1.Pod, v *corev1.Volume) *PVC {
	t := v.Ephemeral.VolumeClaimTemplate
	meta := metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name + "-" + v.Name, Annotations: t.Annotations}
	return PVCOf(&corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: t.Spec})
}

// PVC is a PersistentVolumeClaim.
type PVC struct {
	Namespace, Name string
	UID             types.UID
	// Owner is the UID of its controller.
	Owner types.UID
	// Ephemeral says that a pod owns it, so that it ends with that pod.
	Ephemeral bool
	// AllowsDataLoss says that its volume need not keep a node.
	AllowsDataLoss bool
	Unclear        Unclear
	// Class is nil if it is left to the default.
	Class *string
	// Volume is the one that it names, and Bound says that it has got it.
	Volume         string
	Bound          bool
	Lost, Deleting bool
	// Node is where the scheduler has asked for a volume to be made.
	Node     string
	Selector *metav1.LabelSelector
	Traits   VolumeTraits
}

// VolumeTraits is what a claim asks for and a volume offers.
type VolumeTraits struct {
	Bytes      int64
	Modes      []corev1.PersistentVolumeAccessMode
	Block      bool
	Attributes string
}

func volumeTraits(size corev1.ResourceList, modes []corev1.PersistentVolumeAccessMode, mode *corev1.PersistentVolumeMode, attributes *string) VolumeTraits {
	return VolumeTraits{
		Bytes: amountOf(size[corev1.ResourceStorage], 0), Modes: modes,
		Block: mode != nil && *mode == corev1.PersistentVolumeBlock, Attributes: *cmp.Or(attributes, new("")),
	}
}

// PVCOf converts a PersistentVolumeClaim.
func PVCOf(c *corev1.PersistentVolumeClaim) *PVC {
	claim := &PVC{
		Namespace: c.Namespace, Name: c.Name, UID: c.UID, Class: c.Spec.StorageClassName, Volume: c.Spec.VolumeName,
		Bound: c.Spec.VolumeName != "" && metav1.HasAnnotation(c.ObjectMeta, BindCompleted),
		Lost:  c.Status.Phase == corev1.ClaimLost, Deleting: c.DeletionTimestamp != nil, Node: c.Annotations[selectedNode], Selector: c.Spec.Selector,
		Traits: volumeTraits(c.Spec.Resources.Requests, c.Spec.AccessModes, c.Spec.VolumeMode, c.Spec.VolumeAttributesClassName),
	}
	if class, ok := c.Annotations[corev1.BetaStorageClassAnnotation]; ok {
		claim.Class = &class
	}
	if owner := metav1.GetControllerOfNoCopy(c); owner != nil {
		claim.Owner, claim.Ephemeral = owner.UID, owner.Kind == "Pod"
	}
	claim.AllowsDataLoss = claim.Unclear.permits(c.Annotations, api.AllowDataLossAnnotation)
	return claim
}

// Volume is a PersistentVolume.
type Volume struct {
	Name, Class string
	Labels      map[string]string
	// Driver and Handle identify a volume that counts against a node's attach limit.
	Driver, Handle string
	// Reach is the nodes that can use it, or nil for all.
	Reach *corev1.NodeSelector
	// Available says that any claim may take it.
	Available bool
	// Reserved is the claim that it is set aside for, until they are bound.
	Reserved *corev1.ObjectReference
	Traits   VolumeTraits

	// OnNode says that it is a disk or directory of a node.
	OnNode bool
	// PVC is the claim whose data it holds, or nil. A released volume keeps that only under the policy Retain.
	PVC *corev1.ObjectReference
	// EndsWithPVC says that it is deleted once its claim is.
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
		Name: v.Name, Class: cmp.Or(v.Annotations[corev1.BetaStorageClassAnnotation], v.Spec.StorageClassName), Labels: v.Labels,
		Traits: volumeTraits(v.Spec.Capacity, v.Spec.AccessModes, v.Spec.VolumeMode, v.Spec.VolumeAttributesClassName),
	}
	if v.DeletionTimestamp == nil && v.Status.Phase != corev1.VolumeBound {
		volume.Reserved, volume.Available = v.Spec.ClaimRef, v.Spec.ClaimRef == nil && v.Status.Phase == corev1.VolumeAvailable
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
	switch s := &v.Spec; {
	case s.CSI != nil:
		volume.Driver, volume.Handle = s.CSI.Driver, s.CSI.VolumeHandle
	case s.Cinder != nil:
		volume.Driver, volume.Handle = cinderDriver, s.Cinder.VolumeID
	case s.AWSElasticBlockStore != nil:
		volume.Driver, volume.Handle = awsDriver, s.AWSElasticBlockStore.VolumeID
	case s.GCEPersistentDisk != nil:
		volume.Driver, volume.Handle = gceDriver, s.GCEPersistentDisk.PDName
	case s.AzureDisk != nil:
		volume.Driver, volume.Handle = azureDriver, s.AzureDisk.DataDiskURI
	}
	return volume
}

// Attachment is a VolumeAttachment. It exists until the driver has detached the volume.
type Attachment struct {
	Node string
	// Volume names the PersistentVolume. It is empty for a disk that a pod mounts without one.
	Volume string
}

// AttachmentOf converts a VolumeAttachment.
func AttachmentOf(a *storagev1.VolumeAttachment) *Attachment {
	return &Attachment{Node: a.Spec.NodeName, Volume: *cmp.Or(a.Spec.Source.PersistentVolumeName, new(""))}
}

// StorageClass is a StorageClass.
type StorageClass struct {
	Name string
	// Driver makes its volumes. It is empty if they are all made beforehand.
	Driver string
	// Waits says that a claim gets its volume only once its pod has a node.
	Waits bool
	// Reach is the nodes that it can make volumes for, or nil for all.
	Reach   *corev1.NodeSelector
	Default bool
	Created time.Time
}

// StorageClassOf converts a StorageClass.
func StorageClassOf(c *storagev1.StorageClass) *StorageClass {
	class := &StorageClass{
		Name: c.Name, Created: c.CreationTimestamp.Time,
		Waits:   c.VolumeBindingMode != nil && *c.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer,
		Default: c.Annotations[defaultClass] == "true" || c.Annotations[betaDefaultClass] == "true",
	}
	if c.Provisioner != noProvisioner {
		class.Driver = cmp.Or(successors[c.Provisioner], c.Provisioner)
	}
	var terms []corev1.NodeSelectorTerm
	for _, allowed := range c.AllowedTopologies {
		var term corev1.NodeSelectorTerm
		for _, e := range allowed.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOpIn, Values: e.Values})
		}
		terms = append(terms, term)
	}
	if len(terms) > 0 {
		class.Reach = &corev1.NodeSelector{NodeSelectorTerms: terms}
	}
	return class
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

// PVC returns the claim of that name, or nil.
func (s *Snapshot) PVC(namespace, name string) *PVC {
	return find(s.PVCs, func(c *PVC) int {
		return cmp.Or(strings.Compare(c.Namespace, namespace), strings.Compare(c.Name, name))
	})
}

// Volume returns the volume of that name, or nil.
func (s *Snapshot) Volume(name string) *Volume {
	return find(s.Volumes, func(v *Volume) int { return strings.Compare(v.Name, name) })
}

// VolumesOf yields a pod's claims that have a volume, with that volume.
func (s *Snapshot) VolumesOf(pod *Pod) iter.Seq2[*PVC, *Volume] {
	return func(yield func(*PVC, *Volume) bool) {
		if pod.Mounts == nil {
			return
		}
		for _, name := range slices.Concat(pod.Mounts.PVCs, pod.Mounts.Ephemeral) {
			claim := s.PVC(pod.Namespace, name)
			if claim == nil {
				continue
			}
			if volume := s.Volume(claim.Volume); volume != nil && !yield(claim, volume) {
				return
			}
		}
	}
}

// StorageClassFor returns a claim's class, or nil. One that names none gets the newest default.
func (s *Snapshot) StorageClassFor(claim *PVC) *StorageClass {
	if claim.Class != nil {
		return find(s.StorageClasses, func(c *StorageClass) int { return strings.Compare(c.Name, *claim.Class) })
	}
	var newest *StorageClass
	for _, c := range s.StorageClasses {
		if c.Default && (newest == nil || c.Created.After(newest.Created)) {
			newest = c
		}
	}
	return newest
}

// inlineDisk names a disk that a pod mounts without a claim. The scheduler keeps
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
