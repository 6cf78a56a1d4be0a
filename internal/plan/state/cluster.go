// Package state is the scratch cluster that the stages of a plan share: the cluster as it will
// be once the nodes that were asked for have arrived, and those that are being removed have left.
//
// A [View] only answers questions. A [Cluster] also takes decisions: it places pods, adds nodes,
// and starts and cancels drains. [Cluster.Try] takes all of that back if it does not work out.
package state

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/snapshot"
	"sluice.dev/sluice/internal/undo"
)

// View is the scratch cluster for code that must not change it.
type View struct {
	Input
	// Record is the Ledger with the plan's decisions so far.
	Record *api.LedgerSpec
	// Pools and Nodes are sorted by name.
	Pools   []*Pool
	Nodes   []*Node
	Groups  []*Group
	Buffers []*Buffer
	Halts   Halts
	// HadRemovals says that some Node was leaving when the plan began.
	HadRemovals bool
	// Interner shares the shapes of the pods that planning makes up.
	Interner snapshot.Interner

	destinations []*fit.Node
	arriving     []Arrival
	// expectsBindings and expectsMoves say that a node in service has been found for
	// a waiting pod, and for a pod of a retiring node.
	expectsBindings, expectsMoves bool
	// scheduledRuns are the pods that stand for CronJobs' next runs.
	scheduledRuns []*snapshot.Pod
	// mayHaveRefusals is false if no expectation of the kind PodsBind has failed, which spares most plans the search.
	mayHaveRefusals bool
	// slowBuilds holds, by node name, how long a machine that is being built is waited for.
	slowBuilds map[string]time.Time
	pdbs       pdbIndex
	held       map[types.UID]bool
	// devicesUsed is [fit.Cluster.DevicesUsed].
	devicesUsed func(*snapshot.Node, *snapshot.Driver, func(*snapshot.Pod) bool) float64

	// These are worked out when first needed. They follow from the Input alone.
	workloads       *workloadIndex
	volumes         *volumeIndex
	windows         windowIndex
	unschedulable   map[snapshot.OwnerKey]*snapshot.Pod
	successorShapes map[successorKey]*snapshot.Shape
	surges          surgeIndex
}

// Cluster is the scratch cluster. It is not safe for concurrent use.
type Cluster struct {
	View
	// Fit holds where pods are.
	Fit *fit.Cluster
	// Draft changes the View's Record. Drains start and end through the Cluster's own methods.
	Draft *ledger.Draft

	log    undo.Log
	report events.Plan
	wakeAt time.Time
}

// New builds the scratch cluster. No node takes pods until [Cluster.ListCapacity].
func New(in Input) *Cluster {
	c := &Cluster{report: events.NewPlan(in.Now)}
	c.report.Kept = slices.Grow(c.report.Kept, len(in.Survey.Nodes))
	c.Draft = ledger.NewDraft(in.Ledger, in.Now, &c.log)
	c.View = View{
		Input: in, Record: c.Draft.Spec(), slowBuilds: slowBuildsOf(in.Ledger), pdbs: newPDBIndex(in.Survey.PDBs),
		held: map[types.UID]bool{}, successorShapes: map[successorKey]*snapshot.Shape{},
	}
	c.forgetExpectations()
	c.findHalts()
	c.addPools()
	c.addNodes()
	c.completeTemplates()
	c.reserveForDaemons()
	c.readRecords()
	c.judgeHealth()
	c.Halts.Unhealthy = c.unhealthy()
	c.addGroups()
	return c
}

// Try runs change, and takes back all that it did if it returns false: pods placed, nodes
// added and drained, evictions promised, the Ledger, the report and wake-ups. Tries nest.
func (c *Cluster) Try(change func() bool) bool {
	checkpoint := c.Fit.Checkpoint()
	kept := c.log.Try(change)
	if !kept {
		c.Fit.Rollback(checkpoint)
	}
	return kept
}

// WhatIf runs change, and always takes it back.
func (c *Cluster) WhatIf(change func()) {
	c.Try(func() bool {
		change()
		return false
	})
}

// WakeAt asks for a pass at t, unless t has come.
func (c *Cluster) WakeAt(t time.Time) {
	if t.After(c.Now) {
		undo.Set(&c.log, &c.wakeAt, api.Earliest(c.wakeAt, t))
	}
}

// Await reports whether t is still to come, and if so asks for a pass then.
func (c *Cluster) Await(t time.Time) bool {
	c.WakeAt(t)
	return c.Now.Before(t)
}

// Latest returns the last of some times.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
