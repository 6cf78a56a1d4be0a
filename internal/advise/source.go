package advise

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
	"sluice.dev/sluice/internal/whatif"
)

const (
	// A trial costs time for each pod, so a Pool gets trialWork / all pods of them, within these bounds.
	trialWork, fewestTrials, mostTrials = 60_000, 2, 12
	// shownOptions is how many flavors are tried even if the first cannot be beaten.
	shownOptions = 3
)

// source is a Pool whose pods might move.
type source struct {
	Pool
	// stored is the Pool as it is in force.
	stored *pool.Pool
	// template is its next node, and zones are those of its nodes.
	template *snapshot.Node
	zones    []string
	// pods are those of the nodes that can be emptied, and staying counts the other nodes.
	pods    []*snapshot.Pod
	staying int
	// tied says that a pod selects the Pool itself, or its flavor.
	tied bool
	// apart is a World in which only the pods wait.
	apart  *whatif.World
	trials int
}

// sourcesOf looks at the settled cluster as if the wanted Pools retired. It gives a verdict on those that cannot be compared.
func sourcesOf(in plan.Input, settled *whatif.World, wanted func(*api.Pool) bool) (sources []*source) {
	retiring := settled.Clone()
	for _, p := range in.Survey.Pools {
		if wanted(p.Pool) {
			retiring.Retire(p.Name)
			advice := Pool{Name: p.Name, Options: []Option{}, Immovable: []events.Reason{}}
			sources = append(sources, &source{Pool: advice, stored: p.WithoutExercise()})
		}
	}
	c := retiring.Scratch()
	allPods := 1
	for _, n := range c.Nodes {
		allPods += len(n.Pods)
	}
	for _, s := range sources {
		p := c.Pool(s.Name)
		s.template, s.Nodes = p.Template, len(p.Nodes)
		s.trials = max(fewestTrials, min(mostTrials, trialWork/allPods))
		if p.Priced() {
			s.PerHour = new(rounded(p.Price * float64(s.Nodes)))
		}
		if p.Template != nil {
			s.Flavor = p.Template.Labels[corev1.LabelInstanceTypeStable]
		}
		if why := s.whySkipped(); why != "" {
			s.Verdict, s.Message = Skipped, why
			continue
		}
		s.collect(c, p)
		s.apart = settled.Apart(s.pods)
	}
	return sources
}

func (s *source) whySkipped() string {
	switch {
	case s.stored.Invalid != nil:
		return s.stored.Invalid.Message
	case s.stored.Spec.Retire:
		return "it is retiring"
	case s.Nodes == 0 || s.template == nil:
		return "it needs no node"
	case s.PerHour == nil:
		return "it has no price to compare with: set spec.pricePerHour"
	case cost.HasAccelerators(&s.template.Allocatable) || s.template.Devices != nil:
		return "it has accelerators or other devices, and one model cannot stand for another"
	}
	return ""
}

// collect sorts the Pool's nodes into those that a retirement would empty, and the rest.
func (s *source) collect(c *state.Cluster, p *state.Pool) {
	checker, cause := disruption.NewChecker(c), disruption.CauseFor(events.CodeRetiring)
	zones, judged := map[string]bool{}, map[snapshot.ID]bool{}
	for _, member := range p.Nodes {
		n := c.Node(member.Name)
		zones[n.Labels[corev1.LabelTopologyZone]] = true
		block := checker.CheckFor(cause, disruption.Eligibility|disruption.Protection|disruption.Obstacle, n)
		if block != nil {
			s.staying++
			s.Immovable = append(s.Immovable, keeps(n.Name, block.Reason()))
		} else {
			s.pods = append(s.pods, c.Successors(n)...)
		}
		// Even a pod that stays must be able to start again once the Pool is closed.
		for _, pod := range n.Pods {
			if !pod.DaemonOrMirror && !judged[pod.Shape.NodeRules] {
				judged[pod.Shape.NodeRules] = true
				s.checkSelector(c, pod, n)
			}
		}
	}
	s.zones = slices.Sorted(maps.Keys(zones))
}

// checkSelector notes a pod that suits its node, and would suit no node of another Pool and flavor.
func (s *source) checkSelector(c *state.Cluster, pod *snapshot.Pod, on *state.Node) {
	unmounted := *pod
	unmounted.Mounts = nil
	zone := on.Labels[corev1.LabelTopologyZone]
	successor := &snapshot.Node{Name: "new", Taints: s.template.Taints, Labels: s.labelsOf("new", "new", zone)}
	if c.Fit.Probe(&unmounted).SuitsDevicesAside(successor) {
		return
	}
	s.tied = true
	why := "does not select or tolerate what the pool's next node would have"
	for _, key := range slices.Sorted(maps.Keys(on.Labels)) {
		if pod.Shape.Requires(key) && successor.Labels[key] != on.Labels[key] {
			why = fmt.Sprintf("selects %s=%s, which a node of another pool and flavor would not have", key, on.Labels[key])
		}
	}
	tie := reason.For(events.CodeNodeSelector, reason.Pod(pod), "this pod, like any with its rules, %s", why)
	s.Immovable = slices.Insert(s.Immovable, 0, tie)
}

// compare tries the most promising flavors, and gives the verdict.
func (s *source) compare(flavors []Flavor) {
	switch {
	case s.Verdict == Skipped:
		return
	case len(flavors) == 0:
		s.Verdict, s.Message = Skipped, "no flavor of its cloud has a price"
		return
	case len(s.pods) == 0 && s.staying > 0:
		s.Verdict, s.Message = Blocked, "no node that has pods can be emptied"
		return
	}
	own := Flavor{Name: cmp.Or(s.Flavor, "its own"), Allocatable: s.template.Allocatable, PricePerHour: s.stored.Price}
	repacked := s.try(own)
	if repacked != nil {
		s.Options[0].Present = true
	}
	s.tryOthers(slices.DeleteFunc(slices.Clone(flavors), func(f Flavor) bool {
		return f.Name == s.Flavor || cost.HasAccelerators(&f.Allocatable)
	}))
	slices.SortStableFunc(s.Options, func(a, b Option) int { return cmp.Compare(a.PerHour, b.PerHour) })

	// A saving that packing alone would bring is no reason for another flavor.
	toBeat := *s.PerHour
	if repacked != nil {
		toBeat = min(toBeat, repacked.PerHour)
	}
	switch best := slices.IndexFunc(s.Options, func(o Option) bool { return !o.Present }); {
	case best < 0:
		s.Verdict, s.Message = Keep, "no other flavor holds all its pods"
	case s.Options[best].PerHour > toBeat*(1-worthwhile):
		s.Verdict, s.Message = Keep, fmt.Sprintf("no other flavor saves %.0f%%", 100*worthwhile)
		if toBeat < *s.PerHour*(1-worthwhile) {
			s.Message += "; fewer nodes of its own would do, so raise scaleDown.utilization"
		}
	case s.tied:
		s.Verdict, s.Message = Blocked, "another flavor would save, once its pods select a label that a new pool can have too"
	default:
		saved := 1 - s.Options[best].PerHour / *s.PerHour
		s.Verdict, s.Message = Move, fmt.Sprintf("other nodes hold its pods for %.0f%% less", 100*saved)
	}
}

// tryOthers goes by the estimates, cheapest first, for as long as one could win.
func (s *source) tryOthers(flavors []Flavor) {
	for i := range flavors {
		flavors[i].Allocatable = s.allocatableOf(flavors[i])
	}
	singles, pair := s.estimate(flavors)
	var best *Option
	found := 0
	for i, e := range singles {
		// One that fails does not count, since the estimates know nothing of volumes and of most rules.
		if i >= mostTrials || found >= s.trials || found >= shownOptions && e.perHour >= best.PerHour {
			break
		}
		option := s.try(e.flavors...)
		if option == nil {
			continue
		}
		found++
		if best == nil || option.PerHour < best.PerHour {
			best = option
		}
	}
	if pair == nil || best != nil && pair.perHour > best.PerHour*(1-worthwhile) {
		return
	}
	mixed := s.try(pair.flavors...)
	if mixed != nil && (len(mixed.Flavors) < 2 || best != nil && mixed.PerHour > best.PerHour*(1-worthwhile)) {
		s.Options = s.Options[:len(s.Options)-1]
	}
}

// allocatableOf takes the Pool's own for what a flavor does not say: its disk, and what device plugins add.
func (s *source) allocatableOf(f Flavor) snapshot.Resources {
	allocatable := s.template.Allocatable.With(f.Allocatable.List())
	// A kubelet's limit on pods is a setting, which a new pool is likely to share.
	allocatable.Pods = min(allocatable.Pods, s.template.Allocatable.Pods)
	return allocatable
}

// try has the planner add nodes of some flavors for the pods. It lists the option, unless a pod finds no node.
func (s *source) try(flavors ...Flavor) *Option {
	w := s.apart.Clone()
	successors := s.successors(flavors, names{})
	for _, successor := range successors {
		// Selectors are judged apart, so that the saving is known even where they are in the way.
		successor.played.Spec.Template.Labels = inZone(s.template.Labels, successor.zone)
		successor.played.Spec.MaxNodes = new(int32(s.largestPool()))
		w.AddPool(successor.played, s.template)
	}
	w.Grow()
	if w.Unsettled || len(w.Plan.Stuck) > 0 {
		return nil
	}
	option := Option{PerHour: float64(s.staying) * s.stored.Price}
	sizes := w.Sizes()
	for _, f := range flavors {
		nodes := 0
		for _, successor := range successors {
			if successor.flavor.Name == f.Name {
				nodes += sizes[successor.played.Name]
			}
		}
		if nodes > 0 {
			option.Flavors, option.flavors = append(option.Flavors, FlavorNodes{f.Name, nodes}), append(option.flavors, f)
			option.PerHour = rounded(option.PerHour + float64(nodes)*f.PricePerHour)
		}
	}
	if len(option.Flavors) == 0 {
		return nil
	}
	s.Options = append(s.Options, option)
	return &option
}
