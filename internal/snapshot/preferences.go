package snapshot

import (
	corev1 "k8s.io/api/core/v1"
)

// Preferences are a pod's preferred affinities. They only choose among pools that are otherwise equal.
type Preferences struct {
	Nodes []corev1.PreferredSchedulingTerm
	// Pods has no term by hostname, which every new node meets alike.
	Pods []WeightedTerm
}

// WeightedTerm is a preferred pod affinity.
type WeightedTerm struct {
	Term
	Weight int32
}

// preferencesOf returns nil for a pod that has none, or never moves.
func preferencesOf(p *corev1.Pod, immobile bool) *Preferences {
	a := p.Spec.Affinity
	if a == nil || immobile {
		return nil
	}
	var preferences Preferences
	if a.NodeAffinity != nil {
		preferences.Nodes = a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	if a.PodAffinity != nil {
		for _, t := range a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			if t.PodAffinityTerm.TopologyKey != corev1.LabelHostname {
				preferences.Pods = append(preferences.Pods, WeightedTerm{Term: termOf(p, &t.PodAffinityTerm), Weight: t.Weight})
			}
		}
	}
	if len(preferences.Nodes)+len(preferences.Pods) == 0 {
		return nil
	}
	return new(preferences)
}

// compile makes the selectors usable.
func (p *Preferences) compile() {
	if p == nil {
		return
	}
	for _, t := range p.Pods {
		_ = t.Pods.compile() // one that does not parse picks nothing
	}
}
