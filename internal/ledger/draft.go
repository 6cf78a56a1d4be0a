package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/undo"
)

// Draft is a copy of the Ledger that takes one plan's decisions, each by a named
// transition. A group's target follows from them: nobody sets it.
//
// The groups and removals that its methods take must be those of [Draft.Spec].
type Draft struct {
	spec *api.LedgerSpec
	now  time.Time
	log  *undo.Log
}

// NewDraft copies a Ledger. Growth that was decided and never sent is dropped, to be decided afresh.
// Every later change is noted in log, so that it can be taken back.
func NewDraft(stored *api.LedgerSpec, now time.Time, log *undo.Log) *Draft {
	d := &Draft{spec: stored.DeepCopy(), now: now, log: log}
	for i := range d.spec.Groups {
		retarget(&d.spec.Groups[i], 0)
		d.migrateDrainBackoffs(&d.spec.Groups[i])
	}
	return d
}

// Spec returns the Ledger with the decisions so far.
func (d *Draft) Spec() *api.LedgerSpec { return d.spec }

// RecordPause notes whether Sluice is paused, so that a pause outlasts a sync of its annotation.
func (d *Draft) RecordPause(paused bool) { undo.Set(d.log, &d.spec.Paused, paused) }

// RememberTemplate keeps what a group's nodes are like, once its provider has been read.
func (d *Draft) RememberTemplate(g *api.Group, learned *api.LearnedTemplate) {
	if g.Known() {
		undo.Set(d.log, &g.LearnedTemplate, learned)
	}
}

// Grow raises a group's target by the nodes to add. It is the last transition of the group in a plan.
func (d *Draft) Grow(g *api.Group, nodes int) {
	undo.Save(d.log, g)
	retarget(g, nodes)
}

// RecordStartTime takes in how long a group's nodes took to be Ready. A quicker start is believed only by half.
func (d *Draft) RecordStartTime(g *api.Group, took time.Duration) {
	seconds := max(1, int(took.Seconds()))
	undo.Set(d.log, &g.StartSeconds, max(seconds, (g.StartSeconds+seconds)/2))
}

// StartRound records a round of scale-ups, and the size of the demand that it leaves to the next.
func (d *Draft) StartRound(round api.ScaleUpRound) { undo.Set(d.log, &d.spec.Round, &round) }

// EndRound forgets the last round of scale-ups.
func (d *Draft) EndRound() { undo.Set(d.log, &d.spec.Round, nil) }

// ExpectReplicas replaces the list of workloads that lack replicas.
func (d *Draft) ExpectReplicas(expected []api.Expected) { undo.Set(d.log, &d.spec.Expected, expected) }

// Timer says since when a node has been unneeded.
type Timer struct {
	Node  string
	Since time.Time
}

// SetTimers replaces a group's timers. Nodes are grouped by time, to keep the record small.
func (d *Draft) SetTimers(g *api.Group, timers []Timer) {
	sorted := slices.SortedFunc(slices.Values(timers), func(a, b Timer) int {
		return cmp.Or(a.Since.Compare(b.Since), strings.Compare(a.Node, b.Node))
	})
	var unneeded []api.Unneeded
	for i, timer := range sorted {
		if i == 0 || !timer.Since.Equal(sorted[i-1].Since) {
			unneeded = append(unneeded, api.Unneeded{Since: api.At(timer.Since)})
		}
		last := &unneeded[len(unneeded)-1]
		last.Nodes = append(last.Nodes, timer.Node)
	}
	undo.Set(d.log, &g.Unneeded, unneeded)
}

// PermitEvictions replaces the eviction permits.
func (d *Draft) PermitEvictions(permits []api.EvictionPermit) {
	sorted := slices.SortedFunc(slices.Values(permits), func(a, b api.EvictionPermit) int {
		x, y := a.Workload, b.Workload
		return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Kind, y.Kind))
	})
	undo.Set(d.log, &d.spec.Evictions, sorted)
}

// without returns a copy of a list that lacks some items. The list itself stays as it is, for the undo log.
func without[T any](list []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), drop)
}
