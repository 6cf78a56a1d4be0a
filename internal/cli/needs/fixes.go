package needs

import "slices"

// maxFixes bounds the fixes of a tier. The last takes in all the smaller ones.
const maxFixes = 10

// bundle is remedies that belong together, because some node needs them all.
type bundle struct {
	remedies []*remedy
	frees    []*pinned
	gain     amount
}

func (b *bundle) absorb(other *bundle) {
	b.remedies = append(b.remedies, other.remedies...)
	b.frees = append(b.frees, other.frees...)
	b.gain = b.gain.plus(other.gain, 1)
	*other = bundle{}
}

// fixesOf divides a step into fixes that share no node, so that their savings add up to its own.
func (s *search) fixesOf(proved step, firstNumber int) (fixes []Fix) {
	for i, b := range s.bundlesOf(proved) {
		fix := Fix{Number: firstNumber + i, Safe: proved.tier == safe, Frees: []string{}, Saving: b.gain.saving()}
		slices.SortStableFunc(b.remedies, func(x, y *remedy) int { return int(y.tier - x.tier) }) // what is to be decided comes first
		s.setManifests(&fix, b.remedies)
		for _, r := range b.remedies {
			fix.Changes = append(fix.Changes, Change{What: r.what, Risk: r.risk, Safe: r.tier == safe})
			fix.Commands = append(fix.Commands, r.commands()...)
		}
		for _, p := range b.frees {
			p.fix = fix.Number
			fix.Frees = append(fix.Frees, p.Name)
			if p.waits() {
				fix.Waiting = append(fix.Waiting, p.Name)
			}
			if s.observed[p.Pool] && !slices.Contains(fix.Observed, p.Pool) {
				fix.Observed = append(fix.Observed, p.Pool)
			}
		}
		slices.Sort(fix.Frees)
		fixes = append(fixes, fix)
	}
	return fixes
}

// bundlesOf returns them dearest first.
func (s *search) bundlesOf(proved step) []*bundle {
	if len(proved.remedies) == 0 {
		return nil
	}
	var bundles []*bundle
	of := map[*remedy]*bundle{}
	for _, r := range proved.remedies {
		of[r] = &bundle{remedies: []*remedy{r}}
		bundles = append(bundles, of[r])
	}
	// rest is what the plan gains or loses beside the nodes that a remedy frees, and the remedies that only help others to.
	rest := &bundle{gain: proved.gain}
	for _, p := range proved.freed {
		own := slices.DeleteFunc(slices.Clone(p.remedies), func(r *remedy) bool { return of[r] == nil })
		if len(own) == 0 {
			rest.frees = append(rest.frees, p)
			continue
		}
		home := of[own[0]]
		for _, r := range own[1:] {
			if other := of[r]; other != home {
				for _, moved := range other.remedies {
					of[moved] = home
				}
				home.absorb(other)
			}
		}
		home.absorb(&bundle{frees: []*pinned{p}, gain: s.prices[p.Pool]})
		rest.gain = rest.gain.plus(s.prices[p.Pool], -1)
	}
	for _, b := range bundles {
		if len(b.frees) == 0 {
			rest.absorb(b)
		}
	}
	bundles = slices.DeleteFunc(bundles, func(b *bundle) bool { return len(b.frees) == 0 })
	dearerFirst := func(a, b *bundle) int { return b.gain.compare(a.gain) }
	slices.SortStableFunc(bundles, dearerFirst)
	// No fix is to promise less than nothing.
	for len(bundles) > 0 {
		rest.absorb(bundles[0])
		bundles = bundles[1:]
		if rest.gain.compare(amount{}) > 0 {
			break
		}
	}
	bundles = slices.Insert(bundles, 0, rest)
	for _, b := range bundles[min(len(bundles), maxFixes):] {
		bundles[maxFixes-1].absorb(b)
	}
	bundles = bundles[:min(len(bundles), maxFixes)]
	slices.SortStableFunc(bundles, dearerFirst)
	return bundles
}
