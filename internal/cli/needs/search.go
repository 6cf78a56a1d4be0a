package needs

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/plan"
)

// tier orders remedies by how much they ask of a person. Each tier is tried on top of those before it.
type tier int

const (
	safe tier = iota
	// thawing lifts a freeze. It has a tier of its own, or one freeze would tie every other decision into its fix.
	thawing
	risky
	unfixable
)

// trialsPerTier bounds the plans that narrow a tier's remedies down to those that free a node.
const trialsPerTier = 3

// pinned is a node with the remedies for all its blockers.
type pinned struct {
	*plan.Pinned
	remedies []*remedy
	// told has its blockers as they are shown: those that have a remedy do without their own advice.
	told plan.Pinned
	// tier is the highest of theirs.
	tier tier
	// fix is the number of the one that frees it, or zero.
	fix int
	// goesInTime says that it needs none.
	goesInTime bool
}

func (p *pinned) waits() bool {
	return slices.ContainsFunc(p.remedies, func(r *remedy) bool { return r.onlyWaits })
}

// add takes in a blocker with its remedy, which may be nil.
func (p *pinned) add(b plan.Blocker, r *remedy) {
	if r == nil {
		p.told.Blockers, p.tier = append(p.told.Blockers, b), unfixable
		return
	}
	p.told.Blockers = append(p.told.Blockers, plan.Blocker{Block: b.WaivedBy("")})
	if !slices.Contains(p.remedies, r) {
		p.remedies, p.tier = append(p.remedies, r), max(p.tier, r.tier)
	}
}

// search tries remedies, and keeps those that make the cluster cheaper.
type search struct {
	*catalog
	scene    *engine.Scene
	selector labels.Selector
	pinned   []*pinned
	prices   map[string]amount
	observed map[string]bool
	poolOf   map[string]string
	// kept are the remedies of the tiers so far, and going names the nodes that go with them.
	kept  []*remedy
	going map[string]bool
}

// step is what some further remedies achieve.
type step struct {
	tier     tier
	remedies []*remedy
	going    map[string]bool
	// freed are the pinned nodes that go, but for those that merely take the place of another that went before.
	freed []*pinned
	gain  amount
}

func newSearch(scene *engine.Scene, out plan.Output, selector labels.Selector) *search {
	s := &search{
		catalog: newCatalog(scene, out.Pinned), scene: scene, selector: selector, going: setOf(out.Going),
		prices: pricesOf(out.Plan.Pools), observed: observedPools(out.Plan.Pools), poolOf: map[string]string{},
	}
	for _, p := range scene.Survey.Pools {
		for _, n := range p.Nodes {
			s.poolOf[n.Name] = p.Name
		}
	}
	for i := range out.Pinned {
		p := &pinned{Pinned: &out.Pinned[i]}
		for _, b := range p.Blockers {
			p.add(b, s.remedyFor(p.Pinned, b))
		}
		s.pinned = append(s.pinned, p)
	}
	return s
}

// picked returns a new list of those that the search is for.
func (s *search) picked(nodes []*pinned) []*pinned {
	return slices.DeleteFunc(slices.Clone(nodes), func(p *pinned) bool { return !s.selector.Matches(labels.Set(p.Labels)) })
}

func setOf[T comparable](list []T) map[T]bool {
	set := make(map[T]bool, len(list))
	for _, item := range list {
		set[item] = true
	}
	return set
}

// wait starts the search from the cluster as time alone will leave it, so that no fix is credited with that.
func (s *search) wait() {
	waits := slices.DeleteFunc(s.newRemedies(s.pinned), func(r *remedy) bool { return !r.onlyWaits })
	if len(waits) == 0 {
		return
	}
	s.going = s.try(waits).going
	s.kept = waits
	for _, p := range s.pinned {
		p.goesInTime = s.going[p.Name]
	}
}

// advance tries the remedies for all nodes of a tier, and then only those for the nodes that went. It keeps the
// fewest that save as much. The step that it returns is empty if they save nothing.
func (s *search) advance(t tier) (best step) {
	wanted := s.picked(s.pinned)
	if !slices.ContainsFunc(wanted, func(p *pinned) bool { return p.tier == t }) {
		return best
	}
	wanted = slices.DeleteFunc(wanted, func(p *pinned) bool { return p.tier > t || s.going[p.Name] })
	for range trialsPerTier {
		remedies := s.newRemedies(wanted)
		if len(remedies) == 0 || len(remedies) == len(best.remedies) {
			break
		}
		next := s.try(remedies)
		wanted = s.picked(next.freed)
		onlyOthers := len(wanted) == 0 && len(next.freed) > 0
		if onlyOthers || next.gain.compare(amount{}) <= 0 || next.gain.compare(best.gain) < 0 {
			break
		}
		best = next
		best.tier = t
	}
	if best.going != nil {
		s.kept, s.going = append(s.kept, best.remedies...), best.going
	}
	return best
}

// newRemedies lists those that some nodes need, and that no earlier tier has.
func (s *search) newRemedies(nodes []*pinned) (remedies []*remedy) {
	seen := setOf(s.kept)
	for _, p := range nodes {
		for _, r := range p.remedies {
			if !seen[r] {
				seen[r] = true
				remedies = append(remedies, r)
			}
		}
	}
	return remedies
}

// try plans with further remedies.
func (s *search) try(remedies []*remedy) step {
	trial := s.scene.With(applied(s.snap, slices.Concat(s.kept, remedies)))
	trial.Trial = true
	next := step{remedies: remedies, going: setOf(trial.Plan().Going)}
	displaced := map[string]int{}
	for name := range s.going {
		if !next.going[name] {
			displaced[s.poolOf[name]]++
			next.gain = next.gain.plus(s.prices[s.poolOf[name]], -1)
		}
	}
	for name := range next.going {
		if !s.going[name] {
			next.gain = next.gain.plus(s.prices[s.poolOf[name]], 1)
		}
	}
	freed := slices.DeleteFunc(slices.Clone(s.pinned), func(p *pinned) bool { return !next.going[p.Name] || s.going[p.Name] })
	// Those that ask for most are the ones to do without.
	slices.SortStableFunc(freed, func(a, b *pinned) int { return cmp.Or(int(b.tier-a.tier), len(b.remedies)-len(a.remedies)) })
	for _, p := range freed {
		if displaced[p.Pool] > 0 {
			displaced[p.Pool]--
		} else {
			next.freed = append(next.freed, p)
		}
	}
	return next
}
