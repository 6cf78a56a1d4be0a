package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// GroupState is a PoolGroup with the status it should have, conditions aside.
type GroupState struct {
	Group  *api.PoolGroup
	Status api.PoolGroupStatus
	// Problems say why it does not hold as it is written, if so.
	Problems []events.Reason
}

// addGroup reports on a PoolGroup. The nodes of a dry run do not count.
func (out *Output) addGroup(v *state.View, g *state.Group) {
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
	problems := []*api.Reason{g.Invalid}
	for i := range g.Mistakes {
		problems = append(problems, &g.Mistakes[i])
	}
	for _, problem := range append(problems, unknownResource(v, g), lacksPrice(g)) {
		if problem != nil {
			report.Reasons = append(report.Reasons, reason.About(g.Object, *problem))
		}
	}
	status := api.PoolGroupStatus{
		ObservedGeneration: g.Generation, Pools: report.Pools, Used: usedOf(g, withoutDryRuns),
		Nodes: int32(report.Nodes), ReadyNodes: int32(ready), Ordered: int32(report.Ordered), Draining: int32(report.Draining),
	}
	for _, limit := range g.Limits {
		if !limit.Price {
			continue
		}
		report.MaxPricePerHour = new(pool.Money(limit.Max))
		if limit.Unpriced() == nil {
			report.PricePerHour = new(pool.Money(limit.Max - limit.Left(withoutDryRuns)))
			status.PricePerHour = api.DecimalOf(*report.PricePerHour)
		}
	}
	out.Plan.PoolGroups = append(out.Plan.PoolGroups, report)
	out.Groups = append(out.Groups, GroupState{Group: g.PoolGroup, Status: status, Problems: report.Reasons})
}

// lacksPrice finds a pool that a limit on price stops, for want of one.
func lacksPrice(g *state.Group) *api.Reason {
	for _, limit := range g.Limits {
		for _, p := range g.Pools {
			if why := limit.LacksPrice(p); why != nil {
				return why
			}
		}
	}
	return nil
}

// unknownResource finds a limit whose name is well formed, and probably misspelt. Every node
// has cpu and memory, also where none has been seen yet.
func unknownResource(v *state.View, g *state.Group) *api.Reason {
	for _, limit := range g.Limits {
		name := string(limit.Resource)
		optional := strings.Contains(name, "/") || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix)
		onNode := func(n *state.Node) bool { return limit.Of(n.Node, nil) > 0 }
		onTemplate := func(p *state.Pool) bool { return p.Template != nil && limit.OfNext(p) > 0 }
		if optional && !slices.ContainsFunc(v.Nodes, onNode) && !slices.ContainsFunc(v.Pools, onTemplate) {
			return reason.New(events.CodeUnknownResource,
				"spec.limits: no node has a resource %q, nor would a new node of any Pool, so it limits nothing", name)
		}
	}
	return nil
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
