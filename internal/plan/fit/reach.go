package fit

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/snapshot"
)

// volumeLabel returns a node's label as a volume sees it. A CSI driver adds its
// own zone and region labels only once it runs, so on a planned node the
// standard ones stand in for them.
func volumeLabel(n *snapshot.Node, key string) (string, bool) {
	value, ok := n.Labels[key]
	switch {
	case ok || !n.Planned:
	case strings.HasSuffix(key, "zone"):
		value, ok = n.Labels[corev1.LabelTopologyZone]
	case strings.HasSuffix(key, "region"):
		value, ok = n.Labels[corev1.LabelTopologyRegion]
	}
	return value, ok
}

// reaches matches a volume's or a class's topology. As in the scheduler, terms
// on fields are not looked at.
func reaches(reach *corev1.NodeSelector, n *snapshot.Node) bool {
	if reach == nil {
		return true
	}
	return slices.ContainsFunc(reach.NodeSelectorTerms, func(t corev1.NodeSelectorTerm) bool {
		return len(t.MatchExpressions)+len(t.MatchFields) > 0 &&
			!slices.ContainsFunc(t.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return !meets(n, &r) })
	})
}

func meets(n *snapshot.Node, r *corev1.NodeSelectorRequirement) bool {
	value, ok := volumeLabel(n, r.Key)
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return ok && slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !ok || !slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpExists:
		return ok
	case corev1.NodeSelectorOpDoesNotExist:
		return !ok
	}
	if len(r.Values) != 1 {
		return false
	}
	have, haveErr := strconv.ParseInt(value, 10, 64)
	bound, boundErr := strconv.ParseInt(r.Values[0], 10, 64)
	return haveErr == nil && boundErr == nil &&
		(r.Operator == corev1.NodeSelectorOpGt && have > bound || r.Operator == corev1.NodeSelectorOpLt && have < bound)
}

func describeReach(reach *corev1.NodeSelector) string {
	var terms []string
	for _, t := range reach.NodeSelectorTerms {
		var parts []string
		for _, r := range t.MatchExpressions {
			part := r.Key + " " + string(r.Operator)
			if len(r.Values) > 0 {
				part += " (" + strings.Join(r.Values, ", ") + ")"
			}
			parts = append(parts, part)
		}
		terms = append(terms, strings.Join(parts, " and "))
	}
	return strings.Join(terms, ", or ")
}

// zoneLabels are those by which an older volume states its place, each with its present name.
var zoneLabels = [...]struct{ key, present string }{
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
}

// strayZone returns a zone or region label of the volume that n does not match, or "".
// A node without any such label is taken to be in a cluster of one zone.
func strayZone(v *snapshot.Volume, n *snapshot.Node) string {
	if len(v.Labels) == 0 {
		return ""
	}
	stray, zoned := "", false
	for _, l := range zoneLabels {
		have, ok := n.Labels[l.key]
		zoned = zoned || ok
		if !ok {
			have, ok = n.Labels[l.present]
		}
		if want := v.Labels[l.key]; want != "" && (!ok || !slices.Contains(strings.Split(want, "__"), have)) {
			stray = l.key
		}
	}
	if !zoned {
		return ""
	}
	return stray
}

// hostsOf returns the host names that a volume is confined to, or nil if it is not.
func hostsOf(v *snapshot.Volume) []string {
	if v.Reach == nil || len(v.Reach.NodeSelectorTerms) != 1 {
		return nil
	}
	for _, r := range v.Reach.NodeSelectorTerms[0].MatchExpressions {
		if r.Key == corev1.LabelHostname && r.Operator == corev1.NodeSelectorOpIn {
			return r.Values
		}
	}
	return nil
}
