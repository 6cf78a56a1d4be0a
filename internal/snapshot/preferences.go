package snapshot

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Preferences are what a pod would like of its place, and does not require.
type Preferences struct {
	Nodes []corev1.PreferredSchedulingTerm
	// Pods has no term by hostname, which every new node meets alike.
	Pods []WeightedTerm
	// Apart are its preferred anti-affinities, and its spread constraints that the scheduler may break.
	Apart []Term
}

// WeightedTerm is a preferred pod affinity.
type WeightedTerm struct {
	Term
	Weight int32
}

// preferencesOf returns nil for a pod that has none, or never moves.
func preferencesOf(p *corev1.Pod, immobile bool) *Preferences {
	if immobile {
		return nil
	}
	a := ptr.Deref(p.Spec.Affinity, corev1.Affinity{})
	preferences := Preferences{Apart: apartTermsOf(p, a.PodAntiAffinity)}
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
	if len(preferences.Nodes)+len(preferences.Pods)+len(preferences.Apart) == 0 {
		return nil
	}
	return new(preferences)
}

func apartTermsOf(p *corev1.Pod, anti *corev1.PodAntiAffinity) (terms []Term) {
	if anti != nil {
		for _, t := range anti.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, termOf(p, &t.PodAffinityTerm))
		}
	}
	for _, c := range p.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			terms = append(terms, spreadOf(p, &c).Term)
		}
	}
	return terms
}

// compile makes the selectors usable.
func (p *Preferences) compile() {
	if p == nil {
		return
	}
	for _, t := range p.Pods {
		_ = t.Pods.compile() // one that does not parse picks nothing
	}
	for _, t := range p.Apart {
		_ = t.Pods.compile()
	}
}
