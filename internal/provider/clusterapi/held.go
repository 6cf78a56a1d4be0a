package clusterapi

import (
	"context"
	"slices"

	apiequality "k8s.io/apimachinery/pkg/api/equality"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/reason"
)

// A MachineDeployment's spec.paused holds its rollout. It still scales, but with the MachineSets
// that it has, so a new Machine need not be of its own template.

// growing returns the MachineSets that a held MachineDeployment would give new Machines to.
func (v *view) growing() []*scalable {
	if !v.object.Spec.Paused {
		return nil
	}
	sets := slices.DeleteFunc(v.active(), func(set *scalable) bool { return set.size() == 0 })
	if len(sets) > 0 {
		return sets
	}
	var newest *scalable
	for _, set := range v.sets {
		if set.blueprint() == v.object.blueprint() {
			return []*scalable{set}
		}
		if newest == nil || set.Created.After(newest.Created) {
			newest = set
		}
	}
	if newest == nil {
		return nil
	}
	return []*scalable{newest}
}

// model returns the object whose template describes the next Machine.
func (v *view) model() *scalable {
	sets := v.growing()
	current := slices.ContainsFunc(sets, func(set *scalable) bool { return set.blueprint() == v.object.blueprint() })
	if len(sets) == 0 || current {
		return v.object
	}
	return sets[0]
}

// mixedGrowth says why a group must not grow, if its next node may be unlike the template that g has.
func (p *Provider) mixedGrowth(ctx context.Context, v *view, g provider.Group) *api.Reason {
	for _, set := range v.growing() {
		if set.blueprint() == v.model().blueprint() {
			continue
		}
		var other provider.Group
		p.describeNode(ctx, v, set, &other)
		if !apiequality.Semantic.DeepEqual(other.Template, g.Template) {
			return reason.New(events.CodeRollout, "%s is paused halfway through a rollout, and would build nodes of both kinds: "+
				"set its spec.paused to false", title(v.ref))
		}
	}
	return nil
}
