package estimate

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/snapshot"
)

// bundle is waiting pods that required affinities tie to one node.
type bundle struct {
	// members has a batch once for each of its pods. A pod comes after the one that it follows.
	members  []*demand.Batch
	requests snapshot.Resources
	// nearby are the bundles that follow one of its pods by a wider topology, such as the zone.
	nearby []*bundle
	// keys are the labels in which its node must agree with that of the bundle which it follows.
	keys []string
}

func (u *bundle) add(b *demand.Batch) {
	u.members = append(u.members, b)
	u.requests = u.requests.Plus(&b.Shape().Requests, 1)
}

// ties deals pods into bundles. A pod needs just one other that meets all its terms, so each
// follows one, and the pods of a batch are dealt evenly among those that they could follow.
type ties struct {
	// leaders holds, by batch, the batches that its pods could follow, and followers the reverse.
	leaders, followers map[*demand.Batch][]*demand.Batch
	// bundleOf holds the bundle of each pod of the batches that have been dealt.
	bundleOf map[*demand.Batch][]*bundle
	roots    []*bundle
}

// bundlesOf returns the bundles that follow no other, high priority and large ones first.
// It leaves out the pods that neither follow a waiting pod nor are followed by one.
func bundlesOf(batches []*demand.Batch) []*bundle {
	t := &ties{
		leaders: map[*demand.Batch][]*demand.Batch{}, followers: map[*demand.Batch][]*demand.Batch{},
		bundleOf: map[*demand.Batch][]*bundle{},
	}
	for _, b := range batches {
		if b.HasAffinity() {
			t.findLeaders(b, batches)
		}
	}
	var first []*demand.Batch
	for _, b := range batches {
		if len(t.leaders[b]) == 0 && len(t.followers[b]) > 0 {
			first = append(first, b)
			t.startBundles(b, len(b.Pods))
		}
	}
	t.dealFollowers(first)
	// What is left follows itself, or follows in a circle. Any of those pods may have to be the first.
	for _, b := range batches {
		if t.bundleOf[b] == nil && slices.Contains(t.leaders[b], b) {
			t.startBundles(b, 1)
			t.deal(b, len(b.Pods)-1, t.bundleOf[b])
			t.dealFollowers([]*demand.Batch{b})
		}
	}

	roots := slices.DeleteFunc(t.roots, func(u *bundle) bool { return len(u.members) == 1 && len(u.nearby) == 0 })
	slices.SortStableFunc(roots, func(a, b *bundle) int {
		byPriority := cmp.Compare(b.members[0].Shape().Priority, a.members[0].Shape().Priority)
		return cmp.Or(byPriority, cmp.Compare(cost.Size(&b.requests), cost.Size(&a.requests)))
	})
	return roots
}

func (t *ties) findLeaders(b *demand.Batch, batches []*demand.Batch) {
	for _, other := range batches {
		if len(other.Pods) > 0 && b.Probe.Follows(other.Pods[0]) {
			t.leaders[b] = append(t.leaders[b], other)
			t.followers[other] = append(t.followers[other], b)
		}
	}
}

func (t *ties) startBundles(b *demand.Batch, pods int) {
	for range pods {
		u := &bundle{}
		u.add(b)
		t.roots = append(t.roots, u)
		t.bundleOf[b] = append(t.bundleOf[b], u)
	}
}

// dealFollowers deals all that follow these batches, directly or not.
func (t *ties) dealFollowers(dealt []*demand.Batch) {
	for i := 0; i < len(dealt); i++ {
		for _, b := range t.followers[dealt[i]] {
			if t.bundleOf[b] != nil {
				continue
			}
			var choices []*bundle
			for _, leader := range t.leaders[b] {
				choices = append(choices, t.bundleOf[leader]...)
			}
			t.deal(b, len(b.Pods), choices)
			dealt = append(dealt, b)
		}
	}
}

// deal has so many pods of a batch follow these bundles in turn, beginning with those that have the fewest pods.
func (t *ties) deal(b *demand.Batch, pods int, choices []*bundle) {
	choices = slices.SortedStableFunc(slices.Values(choices), func(x, y *bundle) int { return len(x.members) - len(y.members) })
	var keys []string
	for _, term := range b.Shape().Peers.Affinity {
		keys = append(keys, term.Key)
	}
	for i := range pods {
		u := choices[i%len(choices)]
		if !slices.Contains(keys, corev1.LabelHostname) {
			leader := u
			u = &bundle{keys: keys}
			leader.nearby = append(leader.nearby, u)
		}
		u.add(b)
		t.bundleOf[b] = append(t.bundleOf[b], u)
	}
}
