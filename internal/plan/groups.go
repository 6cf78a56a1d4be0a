package plan

import (
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// GroupState is a PoolGroup with the status it should have, conditions aside.
type GroupState struct {
	Group  *api.PoolGroup
	Status api.PoolGroupStatus
	// Invalid says why it cannot be used, if so.
	Invalid *api.Reason
}

// addGroup reports on a PoolGroup. The nodes of a dry run do not count.
func (out *Output) addGroup(g *state.Group) {
	report := events.PoolGroup{Name: g.Name, Nodes: len(g.Nodes), Pools: []string{}, Reasons: []events.Reason{}}
	ready := 0
	for _, n := range g.Nodes {
		if n.Ready {
			ready++
		}
		if n.Leaving() {
			report.Draining++
		}
	}
	withoutDryRuns := state.Additions{}
	for _, p := range g.Pools {
		adding, _ := p.Adding()
		report.Pools = append(report.Pools, p.Name)
		report.Ordered += p.Unregistered() + adding - p.OnlyShown()
		withoutDryRuns[p] = -p.OnlyShown()
	}
	if g.Invalid != nil {
		report.Reasons = append(report.Reasons, reason.About(g.Object, *g.Invalid))
	}
	status := api.PoolGroupStatus{
		ObservedGeneration: g.Generation, Pools: report.Pools, Used: usedOf(g, withoutDryRuns),
		Nodes: int32(report.Nodes), ReadyNodes: int32(ready), Ordered: int32(report.Ordered), Draining: int32(report.Draining),
	}
	out.Plan.PoolGroups = append(out.Plan.PoolGroups, report)
	out.Groups = append(out.Groups, GroupState{Group: g.PoolGroup, Status: status, Invalid: g.Invalid})
}

// usedOf returns what is used of each resource that the group limits, or nil if it limits none.
func usedOf(g *state.Group, further state.Additions) corev1.ResourceList {
	var used corev1.ResourceList
	for _, limit := range g.Limits {
		if limit.Resource == "" {
			continue
		}
		if used == nil {
			used = corev1.ResourceList{}
		}
		used[limit.Resource] = snapshot.Quantity(limit.Resource, limit.Max-limit.Left(further))
	}
	return used
}
