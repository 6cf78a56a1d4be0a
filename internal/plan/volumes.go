package plan

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// confinedVolume is a claimed volume that only some nodes reach. It stands for all that have its node affinity.
type confinedVolume struct {
	*snapshot.Volume
	// claim is "namespace/name".
	claim    string
	affinity *nodeaffinity.LazyErrorNodeSelector
	// nodes are those that reach it. They are nil until needed.
	nodes []*node
}

// volumeIndex finds the confined volumes that a node may reach, without trying them all.
type volumeIndex struct {
	byLabel map[[2]string][]*confinedVolume
	rest    []*confinedVolume
}

func (p *planner) confinedVolumes() *volumeIndex {
	if p.volumes != nil {
		return p.volumes
	}
	p.volumes = &volumeIndex{byLabel: map[[2]string][]*confinedVolume{}}
	claims := map[string]*snapshot.PVC{}
	for _, c := range p.Survey.PVCs {
		claims[c.Volume] = c
	}
	type kind struct {
		affinity string
		onNode   bool
	}
	seen := map[kind]bool{}
	for _, v := range p.Survey.Volumes {
		for _, reach := range reachesOf(v, claims[v.Name]) {
			claim, k := p.claimToKeep(v, claims[v.Name]), kind{reach.String(), v.OnNode}
			if claim != "" && !seen[k] {
				seen[k] = true
				p.volumes.add(&confinedVolume{Volume: v, claim: claim, affinity: nodeaffinity.NewLazyErrorNodeSelector(reach)}, reach)
			}
		}
	}
	return p.volumes
}

// reachesOf returns the sets of nodes of which a volume needs one each: those of its
// node affinity and, for a disk of a node, the node that it was provisioned on.
func reachesOf(v *snapshot.Volume, claim *snapshot.PVC) []*corev1.NodeSelector {
	var reaches []*corev1.NodeSelector
	if v.Reach != nil {
		reaches = append(reaches, v.Reach)
	}
	if v.OnNode && claim != nil && claim.Node != "" {
		named := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{claim.Node}}
		term := corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{named}}
		reaches = append(reaches, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	}
	return reaches
}

// claimToKeep names the claim whose data is on a volume, or returns "" if there is none
// or its loss is allowed. claim is the one that names the volume, if any.
func (p *planner) claimToKeep(v *snapshot.Volume, claim *snapshot.PVC) string {
	if claim == nil && v.PVC != nil {
		claim = p.Survey.PVC(v.PVC.Namespace, v.PVC.Name)
	}
	switch {
	case v.AllowsDataLoss:
		return ""
	case claim != nil && !claim.AllowsDataLoss && !claim.Ephemeral:
		return claim.Namespace + "/" + claim.Name
	case claim != nil || v.PVC == nil:
		return ""
	case v.PVC.UID != "" && v.EndsWithPVC:
		return "" // its claim was deleted a moment ago, and it is next
	}
	return v.PVC.Namespace + "/" + v.PVC.Name
}

func (x *volumeIndex) add(v *confinedVolume, reach *corev1.NodeSelector) {
	terms := reach.NodeSelectorTerms
	if len(terms) != 1 || len(terms[0].MatchExpressions) == 0 || terms[0].MatchExpressions[0].Operator != corev1.NodeSelectorOpIn {
		x.rest = append(x.rest, v)
		return
	}
	first := terms[0].MatchExpressions[0]
	for _, value := range first.Values {
		label := [2]string{first.Key, value}
		x.byLabel[label] = append(x.byLabel[label], v)
	}
}

// reachedBy returns the confined volumes that a node reaches, sorted by name.
func (x *volumeIndex) reachedBy(n *node) []*confinedVolume {
	if len(x.byLabel)+len(x.rest) == 0 {
		return nil
	}
	volumes := slices.Clone(x.rest)
	for key, value := range n.Labels {
		volumes = append(volumes, x.byLabel[[2]string{key, value}]...)
	}
	volumes = slices.DeleteFunc(volumes, func(v *confinedVolume) bool { return !v.reachedFrom(n.Name, n.Labels) })
	slices.SortFunc(volumes, func(a, b *confinedVolume) int { return strings.Compare(a.Name, b.Name) })
	return volumes
}

func (v *confinedVolume) reachedFrom(name string, labels map[string]string) bool {
	// The API server refuses a term that does not parse.
	matches, _ := v.affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
	return matches
}

// soleWayToVolume names a claim whose data would be lost, or out of reach for good,
// without the node. Nodes that are leaving or not Ready are no other way to it.
func (p *planner) soleWayToVolume(n *node) *events.Reason {
	for _, v := range p.confinedVolumes().reachedBy(n) {
		if !v.OnNode && v.reachedFrom(n.pool.Name+"/new", certainLabels(n)) {
			continue // a network disk, which the pool's next node reaches as well
		}
		if v.nodes == nil {
			v.nodes = slices.DeleteFunc(slices.Clone(p.nodes), func(other *node) bool { return !v.reachedFrom(other.Name, other.Labels) })
		}
		stays := func(other *node) bool {
			return other != n && other.Ready && !other.Deleting && !other.sim.Removed && other.victim() == nil
		}
		if !slices.ContainsFunc(v.nodes, stays) {
			return dataOnNode(v.claim, v.Volume)
		}
	}
	return nil
}

// certainLabels are those of a node that its pool's next node has for certain. What is
// merely learnt from nodes will not do: a pool's only node teaches it that node's own ID.
func certainLabels(n *node) map[string]string {
	labels := map[string]string{}
	for key, value := range n.Labels {
		place := strings.HasSuffix(key, "zone") || strings.HasSuffix(key, "region")
		if place || key == corev1.LabelOSStable || key == corev1.LabelArchStable {
			labels[key] = value
		}
	}
	maps.Copy(labels, n.pool.group.Reading.Template.Labels)
	maps.Copy(labels, n.pool.Spec.Template.Labels)
	delete(labels, corev1.LabelHostname)
	return labels
}

// hostVolume names a claim of the pod whose volume is a disk or directory of the node that it runs on.
// Its node affinity may match other nodes too, but they have the path and not the data.
func (p *planner) hostVolume(pod *snapshot.Pod) *events.Reason {
	for claim, v := range p.Survey.VolumesOf(pod) {
		if v.OnNode && p.claimToKeep(v, claim) != "" {
			return dataOnNode(claim.Namespace+"/"+claim.Name, v)
		}
	}
	return nil
}

func dataOnNode(claim string, v *snapshot.Volume) *events.Reason {
	return because(events.CodeLocalVolume, "persistentvolumeclaim/"+claim,
		"the node is the only way to volume %s of claim %s; the annotation %s=true on either waives this", v.Name, claim, api.AllowDataLossAnnotation)
}

// attachedVolume names a volume that is still attached to a node, or mounted on it, and that none of its pods uses.
func (p *planner) attachedVolume(n *node) string {
	inUse := map[string]bool{}
	for _, pod := range n.PodSummary().WithPVCs {
		for _, v := range p.Survey.VolumesOf(pod) {
			inUse[v.Name], inUse[string(v.UniqueName())] = true, true
		}
	}
	// A Node's status drops a volume as its detachment begins, and only the VolumeAttachment shows the end.
	for _, a := range p.Survey.Attachments {
		if a.Node == n.Name && a.Volume != "" && !inUse[a.Volume] {
			return a.Volume
		}
	}
	for _, name := range n.Volumes {
		if !inUse[string(name)] {
			return string(name)
		}
	}
	return ""
}
