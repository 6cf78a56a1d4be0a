package cluster

import (
	"maps"
	"slices"

	storagev1 "k8s.io/api/storage/v1"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// csiNodeShelf keeps attach limits, which a snapshot shows on the node of the same name.
type csiNodeShelf struct{ *placement }

func (p csiNodeShelf) put(obj kube.Object) bool {
	n, limits := nameOf(obj), snapshot.AttachLimitsOf(obj.(*storagev1.CSINode))
	changed := !maps.Equal(p.limits[n], limits)
	p.limits[n] = limits
	if changed {
		p.outdate(n)
	}
	return changed
}

func (p csiNodeShelf) remove(n name) bool {
	changed := len(p.limits[n]) > 0
	delete(p.limits, n)
	p.outdate(n)
	return changed
}

func (p csiNodeShelf) outdate(n name) {
	if s := p.sites[n.name]; s != nil {
		s.built = nil
	}
}

func (p csiNodeShelf) has(n name) bool {
	_, ok := p.limits[n]
	return ok
}

func (p csiNodeShelf) names() []name { return slices.Collect(maps.Keys(p.limits)) }
