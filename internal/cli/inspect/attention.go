package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/needs"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/reason"
)

// Attention is what needs a person, or soon may. Its lists are never null.
type Attention struct {
	// Selection is set if a selector narrows Needs and Blocked.
	Selection *Selection  `json:"selection,omitempty"`
	Needs     needs.Needs `json:"needs"`
	// Stuck has the largest set first.
	Stuck []StuckPods `json:"stuck"`
	// Blocked are the nodes that are annotated to go, retiring or due for replacement, and cannot.
	Blocked     []events.NodeBlocked `json:"blocked"`
	Retirements []Retirement         `json:"retirements"`
	// Replacements are the swaps for cheaper nodes that are under way.
	Replacements []events.Replacement `json:"replacements"`
	Freezes      []Freeze             `json:"freezes"`
	// Limits has the fullest first.
	Limits []Limit `json:"limits"`
}

// Selection is a label selector, and how many nodes it picks.
type Selection struct {
	Selector string `json:"selector"`
	Nodes    int    `json:"nodes"`
}

// StuckPods are pods that get no node for the same reasons.
type StuckPods struct {
	// Count includes the replicas that have yet to be created.
	Count   int             `json:"count"`
	Pods    []string        `json:"pods"`
	Reasons []events.Reason `json:"reasons"`
}

// Retirement is a Pool that is being emptied.
type Retirement struct {
	Pool string `json:"pool"`
	// Left counts its nodes, and the others some of those.
	Left    int `json:"left"`
	Leaving int `json:"leaving"`
	Blocked int `json:"blocked"`
}

// Freeze is a disruption budget of 0 that is in force.
type Freeze struct {
	// Object is its Pool or PoolGroup, and Pools are those that it covers.
	Object string   `json:"object"`
	Pools  []string `json:"pools"`
	// Reasons are the causes of the removals that it stops. None is all.
	Reasons []api.BudgetReason `json:"reasons,omitempty"`
	// Until is zero if it has no end.
	Until time.Time `json:"until,omitzero"`
}

// Limit is an upper bound of a Pool or PoolGroup.
type Limit struct {
	Object string `json:"object"`
	// Of is "nodes", "pricePerHour" or a resource.
	Of      string `json:"of"`
	Used    string `json:"used"`
	Max     string `json:"max"`
	Percent int    `json:"percent"`
}

// Attention finds it. That takes further plans while nodes are pinned.
func (v View) Attention(nodes labels.Selector) Attention {
	a := Attention{
		Needs: needs.In(v.Scene, v.Output, nodes), Selection: v.selection(nodes), Stuck: v.stuckPods(), Blocked: []events.NodeBlocked{},
		Retirements: []Retirement{}, Replacements: []events.Replacement{}, Freezes: v.freezes(), Limits: v.limits(),
	}
	blocked, leaving := map[string]int{}, map[string]int{}
	for _, n := range v.Blocked {
		if !n.Requested {
			continue
		}
		blocked[n.Pool]++
		if !nodes.Matches(labels.Set(v.Scene.Survey.Node(n.Node).Labels)) {
			continue
		}
		n.Reasons = v.withAllBlockers(n.Node, n.Reasons)
		if d := find(v.Deadlines, func(d plan.Deadline) bool { return d.Node.Name == n.Node }); d != nil {
			n.Reasons = append(slices.Clip(n.Reasons),
				reason.For(events.CodeRemovalBlocked, "", "its pods' protections are overridden at %s", display.Time(d.At)))
		}
		a.Blocked = append(a.Blocked, n)
	}
	for _, g := range v.Ledger.Groups {
		leaving[g.Pool] = len(g.Removals)
	}
	for _, p := range v.Pools {
		if name := p.Pool.Name; p.Pool.Spec.Retire {
			a.Retirements = append(a.Retirements, Retirement{name, len(p.Pool.Nodes), leaving[name], blocked[name]})
		}
	}
	for _, r := range v.Plan.Replacements {
		if r.Phase != string(api.ReplacementProposed) && !r.DryRun {
			a.Replacements = append(a.Replacements, r)
		}
	}
	return a
}

func (v View) selection(nodes labels.Selector) *Selection {
	if nodes.Empty() {
		return nil
	}
	s := &Selection{Selector: nodes.String()}
	for _, n := range v.Scene.Survey.Nodes {
		if nodes.Matches(labels.Set(n.Labels)) {
			s.Nodes++
		}
	}
	return s
}

func (v View) stuckPods() []StuckPods {
	sets := []StuckPods{}
	for _, alike := range display.Alike(v.Plan.Stuck, display.Whole) {
		set := StuckPods{Reasons: alike[0].Reasons}
		for _, pod := range alike {
			set.Count += max(1, pod.Replicas)
			set.Pods = append(set.Pods, pod.Pod)
		}
		sets = append(sets, set)
	}
	slices.SortStableFunc(sets, func(a, b StuckPods) int { return b.Count - a.Count })
	return sets
}

func (v View) freezes() []Freeze {
	freezes := []Freeze{}
	add := func(object string, pools []string, d pool.Disruptions) {
		for _, a := range d.InForce {
			if a.Nodes == 0 {
				freezes = append(freezes, Freeze{Object: object, Pools: pools, Reasons: a.Reasons, Until: a.Until.UTC()})
			}
		}
	}
	for _, p := range v.Pools {
		if len(p.Pool.Nodes) > 0 {
			add(reason.Pool(p.Pool.Name), []string{p.Pool.Name}, p.Pool.DisruptionsAt(v.Plan.At))
		}
	}
	for i, g := range v.Groups {
		if planned := v.Plan.PoolGroups[i]; planned.Nodes > 0 {
			add("poolgroup/"+planned.Name, planned.Pools, pool.ParseGroup(g.Group).DisruptionsAt(v.Plan.At, planned.Nodes))
		}
	}
	return freezes
}

func (f Freeze) reason() events.Reason {
	end := "has no end"
	if !f.Until.IsZero() {
		end = "lasts until " + display.Time(f.Until)
	}
	if len(f.Reasons) > 0 {
		return reason.For(events.CodeBudgetExhausted, f.Object, "a freeze stops removals for %v, and %s", f.Reasons, end)
	}
	return reason.For(events.CodeBudgetExhausted, f.Object, "a freeze stops all removals, and %s", end)
}

// limits counts the nodes that the plan adds, as the limits themselves do.
func (v View) limits() []Limit {
	limits := []Limit{}
	addNodes := func(object string, used, most int) {
		limits = append(limits, Limit{object, "nodes", strconv.Itoa(used), strconv.Itoa(most), percent(used, most)})
	}
	for _, p := range v.Plan.Pools {
		addNodes(reason.Pool(p.Name), max(p.Nodes, p.Target), p.MaxNodes)
	}
	for _, g := range v.Groups {
		object, spec := "poolgroup/"+g.Group.Name, &g.Group.Spec
		if spec.MaxNodes != nil {
			addNodes(object, int(g.Status.Nodes+g.Status.Ordered), int(*spec.MaxNodes))
		}
		for _, name := range slices.Sorted(maps.Keys(g.Status.Used)) {
			used, most := g.Status.Used[name], spec.Limits[name]
			share := percent(used.AsApproximateFloat64(), most.AsApproximateFloat64())
			limits = append(limits, Limit{object, string(name), used.String(), most.String(), share})
		}
	}
	for _, g := range v.Plan.PoolGroups {
		if g.MaxPricePerHour == nil {
			continue
		}
		// While a node's price is unknown the cap allows no growth, as if it were used up.
		limit := Limit{"poolgroup/" + g.Name, "pricePerHour", "unknown", display.Hourly(*g.MaxPricePerHour, v.Plan.Currency), 100}
		if g.PricePerHour != nil {
			limit.Used, limit.Percent = display.Hourly(*g.PricePerHour, v.Plan.Currency), percent(*g.PricePerHour, *g.MaxPricePerHour)
		}
		limits = append(limits, limit)
	}
	slices.SortStableFunc(limits, func(a, b Limit) int { return cmp.Compare(b.Percent, a.Percent) })
	return limits
}
