package ledger

import (
	"maps"
	"math"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

// The records that are made here are for a plan that is only shown. They are never stored.

// TrustRecorded undoes the outage that [Timings.Track] gives a group whose cloud is not configured,
// so that a command without credentials goes by what the replicas last recorded of it.
func (t Timings) TrustRecorded(spec, recorded *api.LedgerSpec) {
	for i := range spec.Groups {
		g := &spec.Groups[i]
		old := recorded.Group(g.Key)
		if !t.Configured(g) && old != nil && (old.Known() || old.Outage != nil) {
			g.Outage = old.Outage
		}
	}
}

// Offline returns a record in which each group has as many machines as its owner has Nodes, and
// nothing is under way. The recorded one adds its timers and what it knows of the providers.
func Offline(recorded *api.LedgerSpec, owners map[string]Owner, now time.Time) *api.LedgerSpec {
	spec := &api.LedgerSpec{Schema: api.LedgerSchema, Paused: recorded.Paused, Standby: recorded.Standby}
	spec.Expectations = recorded.Expectations
	spec.Prices = recorded.Prices
	for _, key := range slices.Sorted(maps.Keys(owners)) {
		owner := owners[key]
		g := api.Group{Key: key, Pool: owner.Pool, Provider: owner.Provider, Size: owner.Nodes, Target: owner.Nodes}
		g.Reading = api.Reading{At: api.At(now), Facts: api.Facts{Max: math.MaxInt32, GrowOnly: provider.NeverShrinks(owner.Provider)}}
		if old := recorded.Group(key); old != nil && old.Known() {
			inherit(&g, old)
		}
		spec.Groups = append(spec.Groups, g)
	}
	return spec
}

// Projected is [Offline] for a forecast: it keeps what has been learnt of the groups, and drops all that passes with time.
func Projected(recorded *api.LedgerSpec, owners map[string]Owner, now time.Time) *api.LedgerSpec {
	spec := Offline(recorded, owners, now)
	spec.Paused, spec.Expectations = false, nil
	for i := range spec.Groups {
		g := &spec.Groups[i]
		g.Unneeded, g.GrowBackoff = nil, nil
		if blocked := g.Reading.Blocked; blocked != nil && blocked.Code == events.CodeProviderAutoscaling {
			g.Reading.Blocked = nil
		}
		if old := recorded.Group(g.Key); old != nil {
			g.Reading.ID, g.Reading.NonMembers, g.LearnedTemplate = old.Reading.ID, old.Reading.NonMembers, old.LearnedTemplate
		}
	}
	return spec
}

func inherit(g, old *api.Group) {
	facts := old.Reading.Facts
	g.Reading.Facts = api.Facts{
		Min: facts.Min, Max: facts.Max, Blocked: facts.Blocked, Template: facts.Template, Unschedulable: facts.Unschedulable,
	}
	if api.NeverShrinks(facts.GrowOnly) {
		g.Reading.GrowOnly = facts.GrowOnly
	}
	g.Reading.Drifted = facts.Drifted
	g.Reading.BootSeconds = old.Reading.BootSeconds
	g.Unneeded = old.Unneeded
	g.GrewAt = old.GrewAt
	g.GrowBackoff = old.GrowBackoff
}
