package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// Peers is what a pod requires of the pods around it. Preferences are left out.
type Peers struct {
	Affinity, AntiAffinity []Term
	Spread                 []Spread
}

// Term names some pods, and the node label whose values are their domains.
type Term struct {
	Pods *Selector
	Key  string
}

// Spread is a topology spread constraint that the scheduler must satisfy.
type Spread struct {
	Term
	MaxSkew, MinDomains int32
	// HonorAffinity and HonorTaints leave out the nodes that the pod does not
	// select, and those whose taints it does not tolerate.
	HonorAffinity, HonorTaints bool
}

// Selector picks pods by namespace and labels.
type Selector struct {
	// Labels has the pod's matchLabelKeys and mismatchLabelKeys merged in. Nil picks none.
	Labels *metav1.LabelSelector
	// A pod may be in one of Namespaces, or in one that NamespaceLabels picks.
	Namespaces      []string
	NamespaceLabels *metav1.LabelSelector

	// ID is equal for equal selectors.
	ID ID `json:"-"`
	// Needs are traits of every pod that it picks.
	Needs []Trait `json:"-"`

	labels, namespaceLabels labels.Selector
}

// Picks reports whether the selector picks a pod of the snapshot's cluster.
func (s *Selector) Picks(pod *Pod, snap *Snapshot) bool {
	if !slices.Contains(s.Namespaces, pod.Namespace) &&
		(s.NamespaceLabels == nil || !s.namespaceLabels.Matches(snap.namespaceLabels(pod.Namespace))) {
		return false
	}
	return s.labels.Matches(pod.Labels.Set)
}

// Empty reports whether it takes pods whatever their labels.
func (s *Selector) Empty() bool { return s.labels.Empty() }

// String describes the pods, for a message.
func (s *Selector) String() string {
	if s.Labels == nil {
		return "pods (none, for want of a labelSelector)"
	}
	what := "pods"
	if !s.Empty() {
		what += " with " + s.labels.String()
	}
	var where []string
	if len(s.Namespaces) > 0 {
		where = append(where, "namespace "+strings.Join(s.Namespaces, " or "))
	}
	if s.NamespaceLabels != nil {
		if s.namespaceLabels.Empty() {
			return what + " in any namespace"
		}
		where = append(where, "namespaces with "+s.namespaceLabels.String())
	}
	return what + " in " + strings.Join(where, " or ")
}

// PeersOfTemplate returns the Peers of the pods that a template makes, or nil if they have none.
func PeersOfTemplate(namespace string, t *corev1.PodTemplateSpec) *Peers {
	if t == nil || t.Spec.Affinity == nil && len(t.Spec.TopologySpreadConstraints) == 0 {
		return nil
	}
	peers := peersOf(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: t.Labels}, Spec: t.Spec}, false)
	_ = peers.compile() // the pods themselves will report it
	return peers
}

// peersOf keeps only the anti-affinity of a pod that never moves: the rest binds nobody else.
func peersOf(p *corev1.Pod, immobile bool) *Peers {
	var peers Peers
	if a := p.Spec.Affinity; a != nil {
		if a.PodAntiAffinity != nil {
			peers.AntiAffinity = termsOf(p, a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		}
		if a.PodAffinity != nil && !immobile {
			peers.Affinity = termsOf(p, a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		}
	}
	for i := range p.Spec.TopologySpreadConstraints {
		c := &p.Spec.TopologySpreadConstraints[i]
		if c.WhenUnsatisfiable != corev1.ScheduleAnyway && !immobile {
			peers.Spread = append(peers.Spread, spreadOf(p, c))
		}
	}
	if len(peers.Affinity)+len(peers.AntiAffinity)+len(peers.Spread) == 0 {
		return nil
	}
	return new(peers)
}

func termsOf(p *corev1.Pod, terms []corev1.PodAffinityTerm) []Term {
	var out []Term
	for i := range terms {
		out = append(out, termOf(p, &terms[i]))
	}
	return out
}

func termOf(p *corev1.Pod, t *corev1.PodAffinityTerm) Term {
	s := &Selector{Labels: t.LabelSelector, Namespaces: t.Namespaces, NamespaceLabels: t.NamespaceSelector}
	if len(s.Namespaces) == 0 && s.NamespaceLabels == nil {
		s.Namespaces = []string{p.Namespace}
	}
	// The API server merges these once, at creation, and the labels may have changed since.
	if p.UID == "" {
		s.merge(p.Labels, t.MatchLabelKeys, metav1.LabelSelectorOpIn)
		s.merge(p.Labels, t.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
	return Term{Pods: s, Key: t.TopologyKey}
}

func spreadOf(p *corev1.Pod, c *corev1.TopologySpreadConstraint) Spread {
	s := &Selector{Labels: c.LabelSelector, Namespaces: []string{p.Namespace}}
	s.merge(p.Labels, c.MatchLabelKeys, metav1.LabelSelectorOpIn) // the scheduler does, whether or not the API server has
	return Spread{
		Term:          Term{Pods: s, Key: c.TopologyKey},
		MaxSkew:       c.MaxSkew,
		MinDomains:    ptr.Deref(c.MinDomains, 1),
		HonorAffinity: c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor,
		HonorTaints:   c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor,
	}
}

// merge narrows the selector by the pod's own values for these keys.
func (s *Selector) merge(own map[string]string, keys []string, op metav1.LabelSelectorOperator) {
	for _, key := range keys {
		value, ok := own[key]
		if !ok || s.Labels == nil {
			continue
		}
		merged := slices.ContainsFunc(s.Labels.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
			return r.Key == key && r.Operator == op && slices.Equal(r.Values, []string{value})
		})
		if merged {
			continue
		}
		requirement := metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: []string{value}}
		s.Labels = &metav1.LabelSelector{
			MatchLabels:      s.Labels.MatchLabels,
			MatchExpressions: append(slices.Clip(s.Labels.MatchExpressions), requirement),
		}
	}
}

// compile makes the selectors usable. One that does not parse picks nothing.
func (p *Peers) compile() error {
	if p == nil {
		return nil
	}
	var first error
	for _, t := range slices.Concat(p.Affinity, p.AntiAffinity) {
		first = cmp.Or(first, t.Pods.compile())
	}
	for _, s := range p.Spread {
		first = cmp.Or(first, s.Pods.compile())
	}
	return first
}

func (s *Selector) compile() error {
	if s.labels != nil {
		return nil // a shape derived from another shares its selectors, which others may be reading
	}
	s.ID = digest(s)
	s.labels, s.namespaceLabels = labels.Nothing(), labels.Nothing()
	pods, podsErr := metav1.LabelSelectorAsSelector(s.Labels)
	namespaces, namespacesErr := metav1.LabelSelectorAsSelector(s.NamespaceLabels)
	if err := cmp.Or(podsErr, namespacesErr); err != nil {
		return fmt.Errorf("a pod selector that is not valid (%w)", err)
	}
	s.labels, s.namespaceLabels = pods, namespaces
	requirements, _ := pods.Requirements()
	for _, r := range requirements {
		if value, ok := pods.RequiresExactMatch(r.Key()); ok {
			s.Needs = append(s.Needs, traitOf(r.Key(), value))
		}
	}
	if len(s.Namespaces) == 1 && s.NamespaceLabels == nil {
		s.Needs = append(s.Needs, NamespaceTrait(s.Namespaces[0]))
	}
	return nil
}
