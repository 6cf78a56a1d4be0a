package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// backoffMemory is how long after a back-off a failure still counts as the next in a row.
	backoffMemory = 3 * time.Hour
	warningLife   = time.Hour
)

// Owner is the Pool in charge of a provider group.
type Owner struct {
	Pool     string
	Provider api.ProviderRef
	// Nodes counts the Nodes that it selects.
	Nodes int
	// Allows reports whether the Pool, as it is now, would ask for the group's open operation.
	Allows func(g *api.Group, now time.Time) bool
}

// Track brings the Ledger up to date with the Pools and the time: each owner's group gets an
// entry, and what has run out is dropped. Owners are by group key.
func (t Timings) Track(spec *api.LedgerSpec, owners map[string]Owner, snap *snapshot.Snapshot, now time.Time) {
	if !now.Before(spec.HoldUntil.Time) {
		spec.HoldUntil = api.At(time.Time{})
	}
	for key, owner := range owners {
		if spec.Group(key) == nil {
			spec.Groups = append(spec.Groups, api.Group{Key: key, Provider: owner.Provider})
		}
		spec.Group(key).Pool = owner.Pool
	}
	for i := range spec.Groups {
		g := &spec.Groups[i]
		expire(g, now)
		dropVanished(g, snap)
		trackExercise(g, snap, now)
		// A request is repeated only while its Pool still wants requests of that kind.
		owner, owned := owners[g.Key]
		if g.Operation != nil && (!owned || !owner.Allows(g, now)) {
			Abandon(g)
		}
		if !t.Configured(g) {
			g.Outage = notConfigured(g.Provider.Cloud())
		}
	}
	spec.Groups = slices.DeleteFunc(spec.Groups, func(g api.Group) bool {
		_, owned := owners[g.Key]
		return !owned && t.For(&g).forgettable(&g, now)
	})
	slices.SortFunc(spec.Groups, func(a, b api.Group) int { return strings.Compare(a.Key, b.Key) })
}

func notConfigured(cloud api.Cloud) *api.Backoff {
	message := fmt.Sprintf("this install has no settings for %s: see the SLUICE_%s_* variables",
		cloud, strings.ToUpper(string(cloud)))
	return &api.Backoff{
		Reason: api.Reason{Code: events.CodeProviderNotConfigured, Message: message}, Until: api.At(time.Unix(0, 0)),
	}
}

// expire drops the warning and the back-offs that have run out.
func expire(g *api.Group, now time.Time) {
	if g.Warning != nil && now.Sub(g.Warning.At.Time) > warningLife {
		g.Warning = nil
	}
	expired := func(b *api.Backoff) bool { return b != nil && now.Sub(b.Until.Time) > backoffMemory }
	if expired(g.GrowBackoff) {
		g.GrowBackoff = nil
	}
	if expired(g.ShrinkBackoff) {
		g.ShrinkBackoff = nil
	}
}

// forgettable reports whether a group whose Pool is gone can leave the Ledger.
// Until then, a new Pool for it would mistake a stale read for the truth.
func (r Rules) forgettable(g *api.Group, now time.Time) bool {
	idle := g.Operation == nil && len(g.Removals) == 0 && !now.Before(g.QuietUntil.Time)
	clean := !g.Reading.Annotated || g.Outage != nil
	settled := now.Sub(g.GrewAt.Time) >= r.Settle && now.Sub(g.ShrankAt.Time) >= r.Settle
	return idle && clean && settled
}
