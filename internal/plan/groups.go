package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// poolGroup is a PoolGroup during planning. Like a Pool's, its counts are made
// anew from each snapshot, so a node that leaves it is simply not found again.
type poolGroup struct {
	*api.PoolGroup
	object   string
	selector labels.Selector
	invalid  *api.Reason
	nodes    []*node
	// pools are those whose next node would be in it.
	pools   []*pool
	limits  []*limit
	budgets []budget
}

// limit is one bound of a PoolGroup.
type limit struct {
	group *poolGroup
	// resource is empty for the number of nodes.
	resource corev1.ResourceName
	// used is what the registered nodes take of most. Victims count until they are removed.
	most, used int64
}

func (l *limit) of(n *snapshot.Node) int64 {
	if l.resource == "" {
		return 1
	}
	return n.Allocatable.Get(l.resource)
}

// left is what remains once the ordered nodes, and these further ones, are there.
func (l *limit) left(more map[*pool]int) int64 {
	left := l.most - l.used
	for _, pl := range l.group.pools {
		left -= int64(pl.unregistered+pl.buying+more[pl]) * l.of(pl.blueprint())
	}
	return left
}

// blueprint is a pool's next node, as far as it is known.
func (pl *pool) blueprint() *snapshot.Node {
	if pl.template != nil {
		return pl.template
	}
	return &snapshot.Node{Labels: labels.Merge(pl.Spec.Provider.NodeLabels(), pl.promise().Labels)}
}

// prepareGroups sorts nodes and pools into the PoolGroups.
func (p *planner) prepareGroups() {
	for _, object := range p.Survey.PoolGroups {
		g := parseGroup(object)
		for _, n := range p.nodes {
			if g.selector.Matches(labels.Set(n.Labels)) {
				g.nodes, n.groups = append(g.nodes, n), append(n.groups, g)
			}
		}
		for _, pl := range p.pools {
			if g.covers(pl) {
				g.pools, pl.limits = append(g.pools, pl), append(pl.limits, g.limits...)
			}
		}
		for _, l := range g.limits {
			for _, n := range g.nodes {
				if v := n.victim(); v == nil || v.Phase != api.PhaseRemoved {
					l.used += l.of(n.sim.Node)
				}
			}
			// A fresh node that lacks its labels yet is counted for what it will be.
			for _, pl := range g.pools {
				for _, n := range pl.Nodes {
					if !p.isFresh(n) {
						continue
					}
					if as := p.node(n.Name).sim.Node; !g.selector.Matches(labels.Set(n.Labels)) && g.selector.Matches(labels.Set(as.Labels)) {
						l.used += l.of(as)
					}
				}
			}
		}
		if g.invalid != nil {
			g.holdPools()
		}
		p.groups = append(p.groups, g)
	}
}

// holdPools stops every pool that has a node in the group, or would add one. Nothing
// shows that a resize would keep to a limit or a budget that cannot be read.
func (g *poolGroup) holdPools() {
	hold := reason(events.CodeInvalidPool, "PoolGroup %s cannot be read and may cover this pool, so it is not resized: %s",
		g.Name, g.invalid.Message)
	for _, pl := range g.pools {
		pl.hold = cmp.Or(pl.hold, hold)
	}
	for _, n := range g.nodes {
		if n.pool != nil {
			n.pool.hold = cmp.Or(n.pool.hold, hold)
		}
	}
}

// covers reports whether a pool's next node may be in the group. Where the pool's
// nodes disagree on a label, any of them decides: a limit must not be passed in doubt.
func (g *poolGroup) covers(pl *pool) bool {
	next := pl.blueprint().Labels
	if g.selector.Matches(labels.Set(next)) {
		return true
	}
	i := slices.IndexFunc(g.nodes, func(n *node) bool { return n.pool == pl })
	return i >= 0 && g.selector.Matches(labels.Merge(g.nodes[i].Labels, next))
}

// InvalidGroup says why a PoolGroup cannot be read, if so.
func InvalidGroup(object *api.PoolGroup) *api.Reason { return parseGroup(object).invalid }

func parseGroup(object *api.PoolGroup) *poolGroup {
	g := &poolGroup{PoolGroup: object, object: "poolgroup/" + object.Name}
	var selectorErr, budgetErr error
	g.selector, selectorErr = widestSelector(g.Spec.Selector)
	limitErr := g.parseLimits()
	g.budgets, budgetErr = parseBudgets("spec.budgets", g.Spec.Budgets)
	if err := cmp.Or(selectorErr, limitErr, budgetErr); err != nil {
		g.invalid = reason(events.CodeInvalidPool, "%v", err)
	}
	return g
}

// widestSelector leaves out the requirements that cannot be read. As all must hold,
// the rest match every node that the selector could have meant.
func widestSelector(spec *metav1.LabelSelector) (labels.Selector, error) {
	selector := labels.Everything()
	if spec == nil {
		return selector, errors.New("spec.selector: is required")
	}
	var parts []metav1.LabelSelector
	for _, key := range slices.Sorted(maps.Keys(spec.MatchLabels)) {
		parts = append(parts, metav1.LabelSelector{MatchLabels: map[string]string{key: spec.MatchLabels[key]}})
	}
	for _, expression := range spec.MatchExpressions {
		parts = append(parts, metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{expression}})
	}
	var firstErr error
	for i := range parts {
		part, err := metav1.LabelSelectorAsSelector(&parts[i])
		if err != nil {
			firstErr = cmp.Or(firstErr, fmt.Errorf("spec.selector: %w", err))
			continue
		}
		requirements, _ := part.Requirements()
		selector = selector.Add(requirements...)
	}
	return selector, firstErr
}

func (g *poolGroup) parseLimits() error {
	if most := g.Spec.MaxNodes; most != nil {
		if *most < 0 {
			return errors.New("spec.maxNodes: must not be negative")
		}
		g.limits = append(g.limits, &limit{group: g, most: int64(*most)})
	}
	amounts := snapshot.ResourcesOf(g.Spec.Limits)
	for _, name := range slices.Sorted(maps.Keys(g.Spec.Limits)) {
		amount := g.Spec.Limits[name]
		switch {
		case !nodeResource(name):
			return fmt.Errorf("spec.limits: no node has a resource %q; try cpu, memory, or a name such as nvidia.com/gpu", name)
		case amount.Sign() < 0:
			return fmt.Errorf("spec.limits.%s: must not be negative", name)
		}
		g.limits = append(g.limits, &limit{group: g, resource: name, most: amounts.Get(name)})
	}
	return nil
}

// nodeResource reports whether a node can offer a resource of that name. All but Kubernetes' own have a domain.
func nodeResource(name corev1.ResourceName) bool {
	own := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods}
	return slices.Contains(own, name) || strings.Contains(string(name), "/") ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// leeway is how many more nodes a pool may order.
func (p *planner) leeway(pl *pool) int { return p.leewayAfter(pl, nil) }

// leewayAfter is a pool's leeway once these further nodes are bought.
func (p *planner) leewayAfter(pl *pool, more map[*pool]int) int {
	room := pl.ownLeeway() - more[pl]
	for _, l := range pl.limits {
		room = min(room, l.roomFor(pl, more))
	}
	return room
}

// ownLeeway counts victims until they are removed, so that the maximum is
// never passed even for a moment.
func (pl *pool) ownLeeway() int { return pl.max - pl.group.RequestedSize() - pl.buying }

func (l *limit) roomFor(pl *pool, more map[*pool]int) int {
	each := l.of(pl.blueprint())
	switch {
	case each > 0:
		return int(min(max(0, l.left(more))/each, math.MaxInt32))
	case pl.template == nil:
		return 0 // a node of unknown size cannot be shown to stay within the limit
	}
	return math.MaxInt32
}

// atLimit names the bound that leaves a pool no leeway.
func (p *planner) atLimit(pl *pool) events.Reason {
	if i := slices.IndexFunc(pl.limits, func(l *limit) bool { return l.roomFor(pl, nil) <= 0 }); i >= 0 && pl.ownLeeway() > 0 {
		l := pl.limits[i]
		if l.resource == "" {
			return *because(events.CodeGroupLimit, l.group.object, "pool %s is in PoolGroup %s, which is at its maximum of %d; raise its spec.maxNodes",
				pl.Name, l.group.Name, l.most)
		}
		return *because(events.CodeGroupLimit, l.group.object, "a node of pool %s would take PoolGroup %s past its %s of %s; raise its spec.limits",
			pl.Name, l.group.Name, new(snapshot.Quantity(l.resource, l.most)), l.resource)
	}
	if pl.max < int(*pl.Spec.MaxNodes) {
		return *because(events.CodeAtMaxNodes, pl.object, "pool %s is at the provider's maximum of %d; raise it there", pl.Name, pl.max)
	}
	return *because(events.CodeAtMaxNodes, pl.object, "pool %s is at its maximum of %d; raise spec.maxNodes", pl.Name, pl.max)
}

func (p *planner) reportGroup(g *poolGroup) {
	report := events.PoolGroup{Name: g.Name, Nodes: len(g.nodes), Pools: []string{}, Reasons: []events.Reason{}}
	status := api.PoolGroupStatus{ObservedGeneration: g.Generation, Nodes: int32(len(g.nodes))}
	for _, n := range g.nodes {
		if n.Ready {
			status.ReadyNodes++
		}
		if n.victim() != nil {
			report.Draining++
		}
	}
	unordered := map[*pool]int{}
	for _, pl := range g.pools {
		if report.Pools, report.Ordered = append(report.Pools, pl.Name), report.Ordered+pl.unregistered; pl.observed() {
			unordered[pl] = -pl.buying
		} else {
			report.Ordered += pl.buying
		}
	}
	for _, l := range g.limits {
		if l.resource != "" {
			if status.Used == nil {
				status.Used = corev1.ResourceList{}
			}
			status.Used[l.resource] = snapshot.Quantity(l.resource, l.most-l.left(unordered))
		}
	}
	if g.invalid != nil {
		report.Reasons = append(report.Reasons, about(g.object, *g.invalid))
	}
	status.Ordered, status.Draining, status.Pools = int32(report.Ordered), int32(report.Draining), report.Pools
	p.out.Plan.PoolGroups = append(p.out.Plan.PoolGroups, report)
	p.out.Groups = append(p.out.Groups, GroupState{Group: g.PoolGroup, Status: status, Invalid: g.invalid})
}
