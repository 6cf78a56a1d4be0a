package snapshot

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// StorageClass is a StorageClass.
type StorageClass struct {
	Name string
	// Driver makes its volumes. It is empty if they are all made beforehand.
	Driver string
	// Waits says that a PVC gets its volume only once its pod has a node.
	Waits bool
	// Reach is the nodes that it can make volumes for, or nil for all.
	Reach   *corev1.NodeSelector
	Default bool
	Created time.Time
}

// StorageClassOf converts a StorageClass.
func StorageClassOf(c *storagev1.StorageClass) *StorageClass {
	class := &StorageClass{
		Name:    c.Name,
		Created: c.CreationTimestamp.Time,
		Reach:   nodeSelectorOf(c.AllowedTopologies),
		Waits:   c.VolumeBindingMode != nil && *c.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer,
		Default: c.Annotations[defaultClass] == "true" || c.Annotations[betaDefaultClass] == "true",
	}
	if c.Provisioner != noProvisioner {
		class.Driver = cmp.Or(csiDriverOf[c.Provisioner], c.Provisioner)
	}
	return class
}

// nodeSelectorOf returns nil if every topology is allowed.
func nodeSelectorOf(topologies []corev1.TopologySelectorTerm) *corev1.NodeSelector {
	if len(topologies) == 0 {
		return nil
	}
	selector := &corev1.NodeSelector{}
	for _, allowed := range topologies {
		var term corev1.NodeSelectorTerm
		for _, e := range allowed.MatchLabelExpressions {
			requirement := corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOpIn, Values: e.Values}
			term.MatchExpressions = append(term.MatchExpressions, requirement)
		}
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, term)
	}
	return selector
}

// StorageClassFor returns a PVC's class, or nil. One that names none gets the newest default.
func (s *Snapshot) StorageClassFor(pvc *PVC) *StorageClass {
	if pvc.Class != nil {
		return find(s.StorageClasses, func(c *StorageClass) int { return strings.Compare(c.Name, *pvc.Class) })
	}
	var newest *StorageClass
	for _, c := range s.StorageClasses {
		if c.Default && (newest == nil || c.Created.After(newest.Created)) {
			newest = c
		}
	}
	return newest
}
