package template

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// A new node may fall short of what it was added for: it has a further taint, a smaller amount, or lacks a
// label. That may be the pool's nature, or a passing fault, or the one node's. So it is kept apart from
// what is known, and believed only while the pool backs off or two nodes show it.

// sizeTolerance is the share by which nodes of one kind differ in memory and disk.
const sizeTolerance = 0.02

// Surprise is a new node that was not as expected.
type Surprise struct {
	// Message names the node, and says how.
	Message string
	// Odd says that other nodes have shown better, so that one more is worth trying at once.
	Odd bool
}

// learnAndJudge takes in mature nodes, newest first. A new one is compared with what was expected before it came.
// withheld says why that one lacks devices which it has published, if so.
func (k *knowledge) learnAndJudge(nodes []*snapshot.Node, wanted func(label string) bool, withheld string) *Surprise {
	newest := nodes[0]
	isNew := newest.Created.After(k.newest)
	if isNew && len(nodes) > 1 {
		k.restoreValues(inCommon(nodes[1:]))
	}
	before, knownLabels, lastShortfall := k.expected(), k.labels, k.shortfall
	hadSoundNodes := len(nodes) > 1 || !k.newest.IsZero()
	k.learnMature(nodes)

	switch {
	case newest.Created.Equal(k.newest):
		k.shortfall = shownBy(k.shortfall, newest)
	case !isNew:
	case k.underSpec(newest):
		k.shortfall = k.shortfallOf(newest, lastingTaints(newest))
		k.shortfall.Labels = otherLabels(before, newest, func(key string) bool {
			_, stated := k.stated.Labels[key]
			return wanted(key) || stated && !hasLabel(newest, key)
		})
	default:
		k.meetOldNodes(inCommon(nodes))
	}
	if isNew {
		k.newest = newest.Created
	}
	k.confirmTaints(nodes)
	for key := range k.shortfall.Labels {
		if value, known := knownLabels[key]; known {
			k.labels[key] = value
		}
	}

	// What the two nodes before it showed was believed already.
	believed := len(nodes) > 2 && covers(lessened(before, shownBy(shownBy(lastShortfall, nodes[1]), nodes[2])), k.shortfall)
	if !isNew || !k.underSpec(newest) || isEmpty(k.shortfall) || believed {
		return nil
	}
	hasSomeDevices := slices.ContainsFunc(newest.Allocatable.Extended, func(e snapshot.Extended) bool {
		_, short := k.shortfall.Allocatable[e.Name]
		return short
	})
	// Nodes that come together mature together, so the one before it may not have been judged by itself.
	alone := len(nodes) == 1 || !covers(nodes[1], k.shortfall)
	return &Surprise{
		Message: describe(newest.Name, k.shortfall, before.Labels, &k.expected().Allocatable, withheld),
		Odd:     hadSoundNodes && alone && isEmpty(lastShortfall) || hasSomeDevices,
	}
}

// restoreValues gives known labels the values of earlier nodes again. The newest has taught its own while it was fresh.
func (k *knowledge) restoreValues(earlier *snapshot.Node) {
	for key := range k.labels {
		if value, labelled := earlier.Labels[key]; labelled {
			k.labels[key] = value
		}
	}
}

// takeAtFaceValue is for nodes of whose past nothing is known. The Pool's word counts over them.
func (k *knowledge) takeAtFaceValue(nodes []*snapshot.Node) {
	k.learnMature(nodes)
	k.taints = union(k.taints, inCommon(nodes).Taints)
	k.proven = false
}

// meetOldNodes is for nodes that were there before Sluice, or before an edit of the Pool. The Pool's word counts over them.
func (k *knowledge) meetOldNodes(common *snapshot.Node) {
	k.shortfall = k.shortfallOf(common, common.Taints)
	maps.DeleteFunc(k.shortfall.Allocatable, func(name corev1.ResourceName, _ resource.Quantity) bool {
		_, stated := k.stated.Allocatable[name]
		return stated
	})
	if k.stated.Taints != nil {
		k.shortfall.Taints = nil
	}
}

func (k *knowledge) shortfallOf(n *snapshot.Node, taints []corev1.Taint) api.NodeTemplate {
	expected := k.expected()
	further := slices.DeleteFunc(slices.Clone(taints), func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectPreferNoSchedule || HasTaint(expected.Taints, t)
	})
	return api.NodeTemplate{Taints: storedTaints(further), Allocatable: shortAmounts(&expected.Allocatable, &n.Allocatable)}
}

// shortAmounts returns the actual amounts that are clearly smaller than expected, or nil.
func shortAmounts(expected, actual *snapshot.Resources) (short corev1.ResourceList) {
	expected.Each(func(name corev1.ResourceName, amount int64) {
		has := actual.Get(name)
		unreported := has == 0 && (name == corev1.ResourceEphemeralStorage || name == corev1.ResourcePods)
		if unreported || float64(has) >= (1-sizeTolerance)*float64(amount) {
			return
		}
		if short == nil {
			short = corev1.ResourceList{}
		}
		short[name] = snapshot.Quantity(name, has)
	})
	return short
}

// otherLabels returns what a node has in place of the expected labels that matter, or nil.
func otherLabels(expected, n *snapshot.Node, matters func(key string) bool) (other map[string]string) {
	for key, value := range expected.Labels {
		if value == perNode || hasLabel(n, key) && n.Labels[key] == value || !matters(key) {
			continue
		}
		if other == nil {
			other = map[string]string{}
		}
		other[key] = n.Labels[key]
	}
	return other
}

func hasLabel(n *snapshot.Node, key string) bool {
	_, labelled := n.Labels[key]
	return labelled
}

// shownBy returns the part of a shortfall that a node has too.
func shownBy(s api.NodeTemplate, n *snapshot.Node) api.NodeTemplate {
	shown := api.NodeTemplate{Labels: maps.Clone(s.Labels), Allocatable: maps.Clone(s.Allocatable)}
	shown.Taints = storedTaints(slices.DeleteFunc(taintsOf(s.Taints), func(t corev1.Taint) bool { return !HasTaint(n.Taints, t) }))
	maps.DeleteFunc(shown.Labels, func(key, value string) bool {
		return n.Labels[key] != value || value == "" && hasLabel(n, key)
	})
	short := snapshot.ResourcesOf(s.Allocatable)
	maps.DeleteFunc(shown.Allocatable, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return float64(short.Get(name)) < (1-sizeTolerance)*float64(n.Allocatable.Get(name))
	})
	if isEmpty(shown) {
		return api.NodeTemplate{}
	}
	return shown
}

func isEmpty(s api.NodeTemplate) bool { return len(s.Labels)+len(s.Taints)+len(s.Allocatable) == 0 }

// confirmTaints takes a taint that a node came with for the pool's own, once a pod there tolerates it by name.
func (k *knowledge) confirmTaints(nodes []*snapshot.Node) {
	var doubted []corev1.Taint
	for _, t := range taintsOf(k.shortfall.Taints) {
		onAll := !slices.ContainsFunc(nodes, func(n *snapshot.Node) bool { return !HasTaint(n.Taints, t) })
		if onAll && slices.ContainsFunc(nodes, func(n *snapshot.Node) bool { return hasPodFor(n, t) }) {
			k.taints = union(k.taints, []corev1.Taint{t})
		} else {
			doubted = append(doubted, t)
		}
	}
	k.shortfall.Taints = storedTaints(doubted)
}

// doubtTaints undoes that for every taint.
func (k *knowledge) doubtTaints() {
	known := taintsOf(k.provider.Taints)
	doubted := slices.DeleteFunc(k.taints, func(t corev1.Taint) bool {
		return HasTaint(known, t) || HasTaint(taintsOf(k.stated.Taints), t) || t.Effect == corev1.TaintEffectPreferNoSchedule
	})
	k.taints = known
	if k.stated.Taints == nil {
		k.shortfall.Taints = storedTaints(union(taintsOf(k.shortfall.Taints), doubted))
	}
}

func hasPodFor(n *snapshot.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(n.Pods, func(p *snapshot.Pod) bool {
		named := func(t corev1.Toleration) bool { return t.Key == taint.Key }
		return !p.DaemonOrMirror && slices.ContainsFunc(p.Shape.Tolerations, named)
	})
}

// witnessed returns what a pool's two newest nodes both fall short in. Fresh ones show only that they have fewer of a device.
func (k *knowledge) witnessed(mature, ready []*snapshot.Node, expected *snapshot.Node) (agreed api.NodeTemplate) {
	if len(mature) > 1 {
		agreed = shownBy(shownBy(k.shortfall, mature[0]), mature[1])
	}
	if len(ready) < 2 {
		return agreed
	}
	for _, e := range expected.Allocatable.Extended {
		_, stated := k.stated.Allocatable[e.Name]
		a, b := ready[0].Allocatable.Get(e.Name), ready[1].Allocatable.Get(e.Name)
		if min(a, b) == 0 || max(a, b) >= e.Amount || stated && !k.underSpec(ready[1]) {
			continue
		}
		if agreed.Allocatable == nil {
			agreed.Allocatable = corev1.ResourceList{}
		}
		agreed.Allocatable[e.Name] = snapshot.Quantity(e.Name, max(a, b))
	}
	return agreed
}

// lessened returns a node with a shortfall.
func lessened(n *snapshot.Node, s api.NodeTemplate) *snapshot.Node {
	if isEmpty(s) {
		return n
	}
	less := *n
	less.Taints = union(n.Taints, taintsOf(s.Taints))
	less.Allocatable = n.Allocatable.With(s.Allocatable)
	less.Labels = maps.Clone(n.Labels)
	for key, value := range s.Labels {
		less.Labels[key] = value
		if value == "" {
			delete(less.Labels, key)
		}
	}
	return &less
}

// covers reports whether a node has all of a shortfall already.
func covers(n *snapshot.Node, s api.NodeTemplate) bool {
	shown := shownBy(s, n)
	return len(shown.Labels) == len(s.Labels) && len(shown.Taints) == len(s.Taints) && len(shown.Allocatable) == len(s.Allocatable)
}

// describe words the shortfall of a node.
func describe(node string, s api.NodeTemplate, labels map[string]string, allocatable *snapshot.Resources, withheld string) string {
	var parts []string
	for _, t := range taintsOf(s.Taints) {
		parts = append(parts, "keeps the taint "+t.ToString())
	}
	for _, name := range slices.Sorted(maps.Keys(s.Allocatable)) {
		parts = append(parts, fmt.Sprintf("has %s of %s where %s was expected",
			new(s.Allocatable[name]), name, new(snapshot.Quantity(name, allocatable.Get(name)))))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		parts = append(parts, "lacks the label "+key+"="+labels[key])
	}
	if withheld != "" {
		parts = append(parts, "its "+withheld)
	}
	return fmt.Sprintf("new node %s %s; if its pool's nodes are meant to, say so in spec.template", node, strings.Join(parts, ", and "))
}
