package state

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"sluice.dev/sluice/internal/snapshot"
)

// ClaimedVolume is a volume that holds the data of a PersistentVolumeClaim.
type ClaimedVolume struct {
	*snapshot.Volume
	// Claim is "namespace/name".
	Claim string
}

// Object names the claim in reasons.
func (c *ClaimedVolume) Object() string { return "persistentvolumeclaim/" + c.Claim }

// VolumeLostWith returns a volume whose data would be lost, or out of reach for good, without a
// node of a pool. Nodes that are leaving or not Ready are no other way to it.
func (v *View) VolumeLostWith(n *Node) *ClaimedVolume {
	stays := func(other *Node) bool {
		return other != n && other.Ready && !other.Deleting && !other.Fit.Removed && !other.Leaving()
	}
	for _, volume := range v.volumeIndex().reachedFrom(n) {
		if !volume.OnNode && volume.matches(n.Pool.Name+"/new", certainLabels(n)) {
			continue // a network disk, which the pool's next node reaches as well
		}
		if volume.nodes == nil {
			volume.nodes = slices.DeleteFunc(slices.Clone(v.Nodes), func(other *Node) bool {
				return !volume.matches(other.Name, other.Labels)
			})
		}
		if !slices.ContainsFunc(volume.nodes, stays) {
			return &volume.ClaimedVolume
		}
	}
	return nil
}

// HostVolumeOf returns a volume of a pod that is a disk or directory of the node that it runs on.
// Its node affinity may match other nodes too, but they have the path and not the data.
func (v *View) HostVolumeOf(pod *snapshot.Pod) *ClaimedVolume {
	for pvc, volume := range v.Survey.VolumesOf(pod) {
		if volume.OnNode && v.claimToKeep(volume, pvc) != "" {
			return &ClaimedVolume{volume, pvc.Namespace + "/" + pvc.Name}
		}
	}
	return nil
}

// claimToKeep names the claim whose data is on a volume, or returns "" if there is none
// or its loss is allowed. pvc is the one that names the volume, if any.
func (v *View) claimToKeep(volume *snapshot.Volume, pvc *snapshot.PVC) string {
	if pvc == nil && volume.PVC != nil {
		pvc = v.Survey.PVC(volume.PVC.Namespace, volume.PVC.Name)
	}
	switch {
	case volume.AllowsDataLoss:
		return ""
	case pvc != nil && !pvc.AllowsDataLoss && !pvc.Ephemeral:
		return pvc.Namespace + "/" + pvc.Name
	case pvc != nil || volume.PVC == nil:
		return ""
	case volume.PVC.UID != "" && volume.EndsWithPVC:
		return "" // its claim was deleted a moment ago, and it is next
	}
	return volume.PVC.Namespace + "/" + volume.PVC.Name
}

// certainLabels are those of a node that its pool's next node has for certain. What is
// merely learnt from nodes will not do: a pool's only node teaches it that node's own ID.
func certainLabels(n *Node) map[string]string {
	labels := map[string]string{}
	for key, value := range n.Labels {
		place := strings.HasSuffix(key, "zone") || strings.HasSuffix(key, "region")
		if place || key == corev1.LabelOSStable || key == corev1.LabelArchStable {
			labels[key] = value
		}
	}
	maps.Copy(labels, n.Pool.Record.Reading.Template.Labels)
	maps.Copy(labels, n.Pool.Spec.Template.Labels)
	delete(labels, corev1.LabelHostname)
	return labels
}

// confinedVolume is a claimed volume that only some nodes reach. It stands for all that the same nodes reach.
type confinedVolume struct {
	ClaimedVolume
	affinity *nodeaffinity.LazyErrorNodeSelector
	// nodes are those that reach it. They are nil until needed.
	nodes []*Node
}

func (c *confinedVolume) matches(node string, labels map[string]string) bool {
	// The API server refuses a term that does not parse.
	matches, _ := c.affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node, Labels: labels}})
	return matches
}

type label struct{ key, value string }

// volumeIndex finds the confined volumes that a node may reach, without trying them all.
type volumeIndex struct {
	byLabel map[label][]*confinedVolume
	rest    []*confinedVolume
}

func (v *View) volumeIndex() *volumeIndex {
	if v.volumes != nil {
		return v.volumes
	}
	v.volumes = &volumeIndex{byLabel: map[label][]*confinedVolume{}}
	pvcs := map[string]*snapshot.PVC{}
	for _, pvc := range v.Survey.PVCs {
		pvcs[pvc.Volume] = pvc
	}
	type kind struct {
		affinity string
		onNode   bool
	}
	seen := map[kind]bool{}
	for _, volume := range v.Survey.Volumes {
		for _, reach := range reachesOf(volume, pvcs[volume.Name]) {
			claim := v.claimToKeep(volume, pvcs[volume.Name])
			k := kind{reach.String(), volume.OnNode}
			if claim != "" && !seen[k] {
				seen[k] = true
				v.volumes.add(ClaimedVolume{volume, claim}, reach)
			}
		}
	}
	return v.volumes
}

// reachesOf returns the sets of nodes of which a volume needs one each: those of its
// node affinity and, for a disk of a node, the node that it was provisioned on.
func reachesOf(volume *snapshot.Volume, pvc *snapshot.PVC) []*corev1.NodeSelector {
	var reaches []*corev1.NodeSelector
	if volume.Reach != nil {
		reaches = append(reaches, volume.Reach)
	}
	if volume.OnNode && pvc != nil && pvc.Node != "" {
		named := corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{pvc.Node},
		}
		term := corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{named}}
		reaches = append(reaches, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	}
	return reaches
}

func (x *volumeIndex) add(claimed ClaimedVolume, reach *corev1.NodeSelector) {
	volume := &confinedVolume{ClaimedVolume: claimed, affinity: nodeaffinity.NewLazyErrorNodeSelector(reach)}
	terms := reach.NodeSelectorTerms
	if len(terms) != 1 || len(terms[0].MatchExpressions) == 0 || terms[0].MatchExpressions[0].Operator != corev1.NodeSelectorOpIn {
		x.rest = append(x.rest, volume)
		return
	}
	first := terms[0].MatchExpressions[0]
	for _, value := range first.Values {
		required := label{first.Key, value}
		x.byLabel[required] = append(x.byLabel[required], volume)
	}
}

// reachedFrom returns the confined volumes that a node reaches, sorted by name.
func (x *volumeIndex) reachedFrom(n *Node) []*confinedVolume {
	if len(x.byLabel)+len(x.rest) == 0 {
		return nil
	}
	volumes := slices.Clone(x.rest)
	for key, value := range n.Labels {
		volumes = append(volumes, x.byLabel[label{key, value}]...)
	}
	volumes = slices.DeleteFunc(volumes, func(c *confinedVolume) bool { return !c.matches(n.Name, n.Labels) })
	slices.SortFunc(volumes, func(a, b *confinedVolume) int { return strings.Compare(a.Name, b.Name) })
	return volumes
}
