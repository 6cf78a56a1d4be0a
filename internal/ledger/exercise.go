package ledger

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
)

// ErrExerciseEnded means that the exercise which a caller follows is no longer in the Ledger.
var ErrExerciseEnded = errors.New("the exercise was cancelled, or the Ledger has lost it")

// NewExercise returns one for a group that has these members now.
func NewExercise(g *api.Group, members []provider.Member, now time.Time) api.Exercise {
	e := api.Exercise{Since: api.At(now), From: g.Size, Sequence: g.Sequence}
	for _, m := range members {
		d := digestOf(m.ID)
		e.Machines = append(e.Machines, d[:]...)
	}
	return e
}

// StartExercise puts an exercise in force for a Pool until a time. It may be the one that the
// group has already. A new one needs a group that is at rest, and is as it was when the exercise was made.
func StartExercise(spec *api.LedgerSpec, pool *api.Pool, e api.Exercise, until, now time.Time) error {
	g := spec.Group(pool.Spec.Provider.Key())
	if g == nil || !g.Known() {
		return errors.New("no replica has read its group yet")
	}
	if spec.Released != nil && slices.Contains(spec.Released.Pools, pool.Name) {
		return errors.New("it was released, perhaps to an autoscaler that Sluice cannot see: run sluice takeover first")
	}
	for _, other := range spec.Groups {
		if other.Key != g.Key && other.Exercise != nil && !other.Exercise.Lapsed {
			return fmt.Errorf("pool %s is being exercised", other.Pool)
		}
	}
	atRest := g.Operation == nil && len(g.Removals) == 0 && g.Drift == nil && g.Target == g.Size && spec.Replacement == nil
	switch {
	case g.Exercise != nil && g.Exercise.Since.Equal(&e.Since):
		e = *g.Exercise
	case !atRest || g.Size != e.From || g.Sequence != e.Sequence:
		return errors.New("it is being resized, or nodes are being replaced: try again once that is over")
	}
	e.Until, e.Lapsed, e.PoolUID, e.PoolGeneration = api.At(until), false, pool.UID, pool.Generation
	g.Exercise = &e
	g.Reading.Generation = 0 // has the group read again
	spec.WakeAt = api.At(now)
	return nil
}

// AssumeUnblocked is for a trial plan whose maker has a newer read of the group than the Ledger.
func AssumeUnblocked(g *api.Group) { g.Reading.Blocked = nil }

// NameExercised says which Node an exercise has added, and so asks for its removal. It returns the exercise as it then is.
func NameExercised(spec *api.LedgerSpec, group string, e api.Exercise, node *snapshot.Node, now time.Time) (api.Exercise, error) {
	g := spec.Group(group)
	if g == nil || g.Exercise == nil || !g.Exercise.Since.Equal(&e.Since) {
		return e, ErrExerciseEnded
	}
	if g.Exercise.Node == "" {
		g.Exercise.Node, g.Exercise.NodeUID = node.Name, node.UID
	}
	spec.WakeAt = api.At(now)
	return *g.Exercise, nil
}

// EndExercise forgets a group's exercise, and reports whether it had one. The next pass calls off its drain.
func EndExercise(spec *api.LedgerSpec, group string, now time.Time) (had bool) {
	g := spec.Group(group)
	if g == nil || g.Exercise == nil {
		return false
	}
	g.Exercise = nil
	spec.WakeAt = api.At(now)
	return true
}

// Predates reports whether a machine was there before an exercise. If two digests collide, a new one is taken for old.
func Predates(e *api.Exercise, machine string) bool { return digests(e.Machines)[digestOf(machine)] }

// SinceExercise returns the members that have come since an exercise began, and how many of the earlier ones are gone or going.
func SinceExercise(e *api.Exercise, members []provider.Member) (added []provider.Member, lost int) {
	before := digests(e.Machines)
	remaining := map[digest]bool{}
	for _, m := range members {
		switch d := digestOf(m.ID); {
		case !before[d]:
			added = append(added, m)
		case m.State != provider.Deleting:
			remaining[d] = true
		}
	}
	return added, len(before) - len(remaining)
}

// trackExercise drops an exercise whose node has gone, and lets one lapse whose time is up.
func trackExercise(g *api.Group, snap *snapshot.Snapshot, now time.Time) {
	e := g.Exercise
	if e == nil {
		return
	}
	exists := slices.ContainsFunc(snap.Nodes, func(n *snapshot.Node) bool { return n.UID == e.NodeUID })
	switch {
	case e.Node != "" && !exists && g.Operation == nil && g.Removal(e.Node) == nil:
		g.Exercise = nil
	case !now.Before(e.Until.Time):
		e.Lapsed = true
	}
}
