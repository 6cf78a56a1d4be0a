package snapshot

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
)

// Mounts is the PVCs that a pod uses.
type Mounts struct {
	// PVCs are those that the pod refers to, and Ephemeral those that are made for it.
	PVCs, Ephemeral []string
	// Templates stand in for Ephemeral in a pod that does not exist yet.
	Templates []*PVC
	// Renewed are the templates of Ephemeral, from which the pod's successor gets its own PVCs.
	Renewed []*PVC
}

func mountsOf(p *corev1.Pod) *Mounts {
	var m Mounts
	for i := range p.Spec.Volumes {
		v := &p.Spec.Volumes[i]
		switch {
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

// PVCOf converts a PersistentVolumeClaim.
func PVCOf(c *corev1.PersistentVolumeClaim) *PVC {
	spec := &c.Spec
	pvc := &PVC{
		Namespace: c.Namespace,
		Name:      c.Name,
		UID:       c.UID,
		Class:     spec.StorageClassName,
		Volume:    spec.VolumeName,
		Bound:     spec.VolumeName != "" && metav1.HasAnnotation(c.ObjectMeta, BindCompleted),
		Lost:      c.Status.Phase == corev1.ClaimLost,
		Deleting:  c.DeletionTimestamp != nil,
		Node:      c.Annotations[selectedNode],
		Selector:  spec.Selector,
		Traits:    volumeTraits(spec.Resources.Requests, spec.AccessModes, spec.VolumeMode, spec.VolumeAttributesClassName),
	}
	if class, ok := c.Annotations[corev1.BetaStorageClassAnnotation]; ok {
		pvc.Class = &class
	}
	if owner := metav1.GetControllerOfNoCopy(c); owner != nil {
		pvc.Owner, pvc.Ephemeral = owner.UID, owner.Kind == "Pod"
	}
	pvc.AllowsDataLoss = pvc.Unclear.permits(c.Annotations, api.AllowDataLossAnnotation)
	return pvc
}

// PVC returns the PVC of that name, or nil.
func (s *Snapshot) PVC(namespace, name string) *PVC {
	return find(s.PVCs, func(c *PVC) int {
		return cmp.Or(strings.Compare(c.Namespace, namespace), strings.Compare(c.Name, name))
	})
}

// VolumesOf yields a pod's PVCs that have a volume, with that volume.
func (s *Snapshot) VolumesOf(pod *Pod) iter.Seq2[*PVC, *Volume] {
	return func(yield func(*PVC, *Volume) bool) {
		if pod.Mounts == nil {
			return
		}
		for _, name := range slices.Concat(pod.Mounts.PVCs, pod.Mounts.Ephemeral) {
			pvc := s.PVC(pod.Namespace, name)
			if pvc == nil {
				continue
			}
			volume := s.Volume(pvc.Volume)
			if volume != nil && !yield(pvc, volume) {
				return
			}
		}
	}
}
