package faults

import (
	"math/rand/v2"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
)

// The limits of the faults. A late write, a lagging read and the skew between
// two clocks add up to less than settle, as the design demands.
const (
	settle    = 40 * time.Second
	maxDelay  = 20 * time.Second
	maxLag    = 15 * time.Second
	maxSkew   = 2 * time.Second // either way
	maxFreeze = 90 * time.Second
	maxStall  = 30 * time.Second
)

const (
	squall = 40 * time.Second
	// patience is how long the world has to come to rest after the storm.
	patience = time.Hour
)

// settings are the defaults, with the long waits cut short.
func (sc scenario) settings() engine.Settings {
	s := engine.DefaultSettings()
	if sc.scripted {
		return s
	}
	if sc.enabled[quickPolls] {
		s.Poll = time.Second
	}
	s.ProvisionTimeout, s.Backoff, s.DrainTimeout = 3*time.Minute, time.Minute, time.Minute
	return s
}

// A fact is something that happened in a seed. Facts are counted, to show that each does.
type fact string

// The faults.
const (
	lostEvent     fact = "lost event"
	repeatedEvent fact = "repeated event"
	lateEvent     fact = "late event"
	crash         fact = "crash"
	freeze        fact = "freeze"
	staleCache    fact = "stale cache"
	brokenWatch   fact = "broken watch"
	clockSkew     fact = "clock skew"
	kubeRefusal   fact = "Kubernetes 429 or 5xx"
	kubeLostReply fact = "Kubernetes reply lost"
	kubeLate      fact = "Kubernetes request late"
	cloudRefusal  fact = "cloud 4xx or 5xx"
	cloudLost     fact = "cloud reply lost"
	cloudLate     fact = "cloud request late"
	erraticReads  fact = "cloud reads that go back in time"
	lateDeletion  fact = "deleted node that looks ready"
	failedShrink  fact = "shrink that fails in the driver"
	stockOut      fact = "stock-out"
	outsideResize fact = "outside resize"
	lostLedger    fact = "Ledger deleted"
	lateBinding   fact = "pod bound after the taint"
	operatorPause fact = "sluice pause"
	silentNode    fact = "node that turns unready"
)

// The troubles, of which a seed has one at most.
const (
	unusableNodes     fact = "node that never gets usable"
	refusingScheduler fact = "scheduler that disagrees"
	returningPods     fact = "pod that returns"
)

var troubleKinds = []fact{unusableNodes, refusingScheduler, returningPods}

// These are no faults, but seeds can be chosen by them, as by the name of their cloud.
const (
	pinnedPods fact = "pinned pods"
	// quickPolls fit a shrink, a grow and the reads that confirm them into one read lag.
	quickPolls fact = "quick polls"
	// An earlyDrop of demand leaves the storm time for a whole removal, and for what follows it.
	earlyDrop fact = "early drop"
	// A localVolume is claimed, and only one node reaches it.
	localVolume fact = "local volume"
	// A takeover begins with another autoscaler in charge, and the Pools in mode Observe.
	takeover fact = "takeover"
	schedule fact = "schedule"
)

var faults = []fact{
	lostEvent, repeatedEvent, lateEvent, crash, freeze, staleCache, brokenWatch, clockSkew, kubeRefusal, kubeLostReply, kubeLate,
	cloudRefusal, cloudLost, cloudLate, erraticReads, stockOut,
	outsideResize, lostLedger, lateBinding, lateDeletion, failedShrink, operatorPause, silentNode,
}

// What the faults and the demand lead to.
const (
	passed          fact = "pass"
	alreadySeen     fact = "event that needed no pass"
	tookOver        fact = "takeover under faults"
	keptSchedule    fact = "schedule that was judged and met"
	listedPod       fact = "pod that was long unschedulable"
	conflicted      fact = "Ledger conflict"
	grew            fact = "grow"
	shrank          fact = "shrink"
	repeated        fact = "resize request repeated"
	reordered       fact = "cloud writes reordered"
	evicted         fact = "eviction"
	judgedEviction  fact = "eviction from a workload that nothing else had upset"
	replaced        fact = "replacement"
	temporaryBudget fact = "temporary budget"
	atGroupLimit    fact = "grow to a PoolGroup's limit"
	condemned       fact = "condemned node"
	cameTooLate     fact = "machine that registered after it was named"
	excused         fact = "write that raced an outside resize"
)

var effects = []fact{
	passed, conflicted, grew, shrank, repeated, reordered, evicted, restarted,
	judgedEviction, replaced, temporaryBudget, atGroupLimit, excused, condemned, alreadySeen, tookOver, keptSchedule, listedPod,
	expiry, request, repair, drift,
}

// A shape is a kind of demand.
type shape string

const (
	// pinned pods each fill a node of one pool.
	pinned shape = "pinned"
	// floating pods each fill a node of any pool.
	floating shape = "floating"
	// packed pods go three to a node of any pool. The first pool is dear, may be replaced, and may retire.
	packed shape = "packed"
)

type poolPlan struct {
	name                   string
	size, min, max, budget int
	headroom               bool
	// scheduled is the minimum during the window, or zero.
	scheduled int
	// surge is its maxSurge.
	surge int
}

// scenario is what a seed fixes before anything runs.
type scenario struct {
	replicas int
	provider api.Cloud
	// storm is how long faults and changes of demand go on: a number of squalls.
	storm time.Duration
	shape shape
	pools []poolPlan
	// groupMax and groupBudget are those of a PoolGroup over all pools, or zero.
	groupMax, groupBudget int
	// trouble is what goes wrong in the cluster for long after the storm, or empty.
	trouble fact
	// cause is why the first pool's nodes are replaced, or empty.
	cause fact
	// scripted leaves demand to a script, and every wait at its default. So is the source's resync, unless it is set.
	scripted bool
	resync   time.Duration
	// enabled holds only some of the faults: with all at once, little would get far enough to go wrong.
	enabled map[fact]bool
}

type dice struct{ *rand.Rand }

func (d dice) chance(p float64) bool { return d.Float64() < p }

func (d dice) flip() bool { return d.chance(0.5) }

// within is exact to the nanosecond, so two timers all but never fire together.
func (d dice) within(limit time.Duration) time.Duration {
	return time.Duration(1 + d.Int64N(int64(limit)))
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func diceOf(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func newScenario(d dice) scenario {
	// The cheaper choices are the likelier ones, as they try more resizes in the same time.
	s := scenario{replicas: pick(d, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 4, 5), enabled: map[fact]bool{}}
	s.shape = pick(d, pinned, pinned, pinned, pinned, pinned, floating, floating, packed)
	if d.chance(0.08) {
		s.trouble = pick(d, troubleKinds...)
		s.enabled[s.trouble] = true
	}
	if s.trouble == returningPods {
		s.shape = packed // other pods are seldom evicted
	}
	s.provider = pick(d, api.CloudOVH, api.CloudOVH, api.CloudOVH,
		api.CloudOVH, api.CloudMagnum, api.CloudMagnum, api.CloudClusterAPI)
	s.storm = squall
	if d.chance(0.1) {
		s.storm = 3 * squall
	}
	names := []string{"a", "b"}
	if s.shape == pinned && d.chance(0.7) {
		names = names[:1]
	}
	total := 0
	for _, name := range names {
		p := poolPlan{
			name: name, size: 1 + d.IntN(3), min: d.IntN(2), max: 4 + d.IntN(3),
			budget: 1 + d.IntN(3), headroom: s.shape == pinned && d.chance(0.2),
		}
		s.pools, total = append(s.pools, p), total+p.size
	}
	if d.chance(0.35) {
		s.groupMax, s.groupBudget = total+d.IntN(3), 1+d.IntN(2)
	}
	share := pick(d, 0.3, 0.5, 0.8)
	for _, f := range faults {
		s.enabled[f] = d.chance(share)
	}
	s.enabled[pinnedPods], s.enabled[fact(s.provider)] = s.shape == pinned, true
	s.enabled[erraticReads] = s.enabled[erraticReads] && s.provider == api.CloudOVH
	s.enabled[quickPolls] = s.enabled[erraticReads] && d.chance(0.3)
	s.enabled[earlyDrop] = d.chance(0.4) || s.enabled[failedShrink] && s.provider == api.CloudMagnum
	s.enabled[localVolume] = d.chance(0.15)
	s.enabled[operatorPause] = s.enabled[operatorPause] && d.chance(0.3)
	s.enabled[silentNode] = s.enabled[silentNode] && d.chance(0.5)
	switch {
	case s.trouble != "":
	case d.chance(0.06):
		s.enabled[takeover] = true
		s.storm = 3 * squall
	case d.chance(0.1):
		s.enabled[schedule] = true
		s.pools[0].scheduled = 2 + d.IntN(3)
	}
	s.chooseCause(d)
	return s
}
