package state

import (
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/snapshot"
)

// SpansZones reports whether the pool's nodes are in more than one zone.
func (p *Pool) SpansZones() bool { return p.spansZones }

// inSeveralZones disregards a node that has no zone yet.
func inSeveralZones(nodes []*snapshot.Node) bool {
	first := ""
	for _, n := range nodes {
		switch zone := n.Labels[corev1.LabelTopologyZone]; {
		case first == "":
			first = zone
		case zone != "" && zone != first:
			return true
		}
	}
	return false
}
