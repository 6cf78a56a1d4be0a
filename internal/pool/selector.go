package pool

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/snapshot"
)

type label struct{ key, value string }

// selectorIndex finds the Pools that select a node without trying them all.
type selectorIndex struct {
	keys    []string
	byLabel map[label][]*Pool
	// rest are the Pools that require no one label.
	rest []*Pool
}

func newSelectorIndex(pools []*Pool) selectorIndex {
	index := selectorIndex{byLabel: map[label][]*Pool{}}
	for _, p := range pools {
		required, ok := p.requiredLabel()
		if !ok {
			index.rest = append(index.rest, p)
			continue
		}
		if !slices.Contains(index.keys, required.key) {
			index.keys = append(index.keys, required.key)
		}
		index.byLabel[required] = append(index.byLabel[required], p)
	}
	return index
}

// appendMatches appends the Pools that select a node.
func (x selectorIndex) appendMatches(matches []*Pool, n *snapshot.Node) []*Pool {
	try := func(pools []*Pool) {
		for _, p := range pools {
			if p.selects(n) {
				matches = append(matches, p)
			}
		}
	}
	for _, key := range x.keys {
		try(x.byLabel[label{key, n.Labels[key]}])
	}
	try(x.rest)
	return matches
}

// requiredLabel returns a label that every node of the Pool has, if its selector names one.
func (p *Pool) requiredLabel() (label, bool) {
	if p.selector == nil {
		return label{}, false
	}
	requirements, _ := p.selector.Requirements()
	for _, r := range requirements {
		if value, ok := p.selector.RequiresExactMatch(r.Key()); ok {
			return label{r.Key(), value}, true
		}
	}
	return label{}, false
}

func (p *Pool) selects(n *snapshot.Node) bool {
	if p.selector == nil {
		return n.From(p.Spec.Provider)
	}
	return p.selector.Matches(labels.Set(n.Labels))
}
