package ledger

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/undo"
)

const (
	// MaxExpectations bounds those of one kind that are about workloads or nodes.
	MaxExpectations = 200
	// maxUnusableNodes bounds the nodes that one expectation lists.
	maxUnusableNodes = 500
	// maxFailureMessage bounds a failure's message, in characters.
	maxFailureMessage = 600

	day  = 24 * time.Hour
	week = 7 * day
)

// backoffPolicy is how the pause after a failed expectation grows.
type backoffPolicy struct {
	first, longest time.Duration
	factor         time.Duration
	// memory is how long after a pause a further failure still counts as the next in a row.
	memory time.Duration
}

// policyFor scales with the back-off setting. A pause grows long where each try evicts
// a pod, or adds a node, for nothing, and where other work can go on meanwhile.
func policyFor(kind api.ExpectationKind, backoff time.Duration) backoffPolicy {
	switch kind {
	case api.NodesMatch:
		return backoffPolicy{first: backoffFactor * backoff, factor: 4, longest: week, memory: week}
	case api.ReplacementHelps:
		return backoffPolicy{first: backoffFactor * backoff, factor: 4, longest: day, memory: day}
	case api.PodsBind, api.PodsFollow:
		return backoffPolicy{first: time.Hour, factor: 4, longest: week, memory: week}
	case api.PodsStayAway:
		return backoffPolicy{first: backoff, factor: 4, longest: week, memory: day}
	case api.RestartHolds:
		return backoffPolicy{first: backoffFactor * backoff, factor: 4, longest: week, memory: week}
	case api.NodesStart:
		return backoffPolicy{first: backoff, factor: 2, longest: backoffFactor * backoff, memory: backoffMemory}
	default:
		return backoffPolicy{first: backoff, factor: 2, longest: backoffFactor * backoff, memory: day}
	}
}

func (p backoffPolicy) pause(failures int) time.Duration {
	pause := p.first
	for i := 1; i < failures && pause < p.longest; i++ {
		pause = min(p.factor*pause, p.longest)
	}
	return pause
}

// Failure is an expectation that has not been met.
type Failure struct {
	Kind   api.ExpectationKind
	Object string
	Reason api.Reason
	// Backoff is the setting that the pause scales with.
	Backoff time.Duration
	// Generation is that of the Pools concerned.
	Generation int64
	// RetryOnce leaves out the pause after a first failure.
	RetryOnce bool
}

// Expect opens an attempt, unless one is open. It reports false if the Ledger has no space for it.
func (d *Draft) Expect(kind api.ExpectationKind, object string, since, due time.Time) (recorded bool) {
	e := d.spec.Expectation(kind, object)
	if e.Open() {
		return true
	}
	if e == nil && kind != api.NodesStart && len(d.expectationsOf(kind)) >= MaxExpectations {
		return false
	}
	d.editExpectation(kind, object, func(e *api.Expectation) {
		e.Since = api.At(since)
		e.Due = api.At(due)
	})
	return true
}

// CloseAttempt ends the open attempt without a failure. An earlier failure stays on record.
func (d *Draft) CloseAttempt(kind api.ExpectationKind, object string) {
	d.editExpectation(kind, object, func(e *api.Expectation) { e.Due = metav1.MicroTime{} })
}

// Fail records a failure, and returns until when it holds. One that follows another within its pause does not lengthen that.
func (d *Draft) Fail(f Failure) (until time.Time) {
	d.makeSpace(f.Kind, f.Object)
	f.Reason.Message = display.Clip(maxFailureMessage, f.Reason.Message)
	d.editExpectation(f.Kind, f.Object, func(e *api.Expectation) {
		next := api.Backoff{Failures: 1, Reason: f.Reason}
		if e.Failure != nil {
			next.Failures += e.Failure.Failures
		}
		next.Until = api.At(d.now.Add(policyFor(f.Kind, f.Backoff).pause(next.Failures)))
		switch {
		case e.Failure.Active(d.now):
			next.Failures, next.Until = e.Failure.Failures, e.Failure.Until
		case f.RetryOnce && next.Failures == 1:
			next.Until = api.At(d.now)
		}
		e.Failure = &next
		e.Generation = f.Generation
		if !e.Open() {
			e.Since = api.At(d.now)
		}
		until = next.Until.Time
	})
	return until
}

// ClearFailure forgets that an expectation has failed: it has been met since, or an operator has asked for a new try.
func (d *Draft) ClearFailure(kind api.ExpectationKind, object string) {
	if d.spec.Expectation(kind, object).LastFailure() == nil {
		return
	}
	d.editExpectation(kind, object, func(e *api.Expectation) {
		e.Failure = nil
		e.Generation = 0
		e.NewNode = ""
	})
}

// ListUnusableNodes replaces the list of a pool's nodes that never became usable.
func (d *Draft) ListUnusableNodes(pool string, nodes []string) {
	d.editExpectation(api.NodesStart, pool, func(e *api.Expectation) { e.Nodes = nodes[:min(len(nodes), maxUnusableNodes)] })
}

// JudgeBinding ends the open attempt to get pods bound, with what has come of a new node for them.
func (d *Draft) JudgeBinding(pods string, outcome api.NewNodeOutcome) {
	d.editExpectation(api.PodsBind, pods, func(e *api.Expectation) {
		e.Since = api.At(d.now)
		e.Due = metav1.MicroTime{}
		e.NewNode = outcome
	})
}

// ForgetGrowthFailures notes that a group has delivered all that it was asked for.
func (d *Draft) ForgetGrowthFailures(g *api.Group) { undo.Set(d.log, &g.GrowBackoff, nil) }

// ForgetExpectations drops the expectations of objects that are gone, and the failures of long ago.
func (d *Draft) ForgetExpectations(gone func(*api.Expectation) bool) {
	if len(d.spec.Expectations) == 0 {
		return
	}
	undo.Set(d.log, &d.spec.Expectations, without(d.spec.Expectations, func(e api.Expectation) bool { return gone(&e) }))
	for _, e := range d.spec.Expectations {
		if e.Failure != nil && len(e.Nodes) == 0 && !d.now.Before(e.Failure.Until.Add(policyFor(e.Kind, 0).memory)) {
			d.ClearFailure(e.Kind, e.Object)
		}
	}
}

// editExpectation adds the entry if it is missing, and drops it once it says nothing. Older pointers keep the old value.
func (d *Draft) editExpectation(kind api.ExpectationKind, object string, edit func(*api.Expectation)) {
	list := slices.Clone(d.spec.Expectations)
	at, found := d.spec.FindExpectation(kind, object)
	if !found {
		list = slices.Insert(list, at, api.Expectation{Kind: kind, Object: object, Since: api.At(d.now)})
	}
	e := &list[at]
	edit(e)
	if !e.Open() && e.Failure == nil && len(e.Nodes) == 0 {
		list = slices.Delete(list, at, at+1)
	}
	undo.Set(d.log, &d.spec.Expectations, list)
}

func (d *Draft) expectationsOf(kind api.ExpectationKind) []api.Expectation {
	return without(d.spec.Expectations, func(e api.Expectation) bool { return e.Kind != kind })
}

// makeSpace is for a node's first failed drain, and a Deployment's first failed restart. The failure whose pause ends first gives way.
func (d *Draft) makeSpace(kind api.ExpectationKind, object string) {
	if kind != api.DrainEnds && kind != api.PodsStayAway && kind != api.RestartHolds || d.spec.Expectation(kind, object) != nil {
		return
	}
	if others := d.expectationsOf(kind); len(others) >= MaxExpectations {
		first := slices.MinFunc(others, func(a, b api.Expectation) int { return a.Failure.Until.Compare(b.Failure.Until.Time) })
		d.ClearFailure(kind, first.Object)
	}
}

// migrateDrainBackoffs turns the failed drains of schema 1 into expectations.
func (d *Draft) migrateDrainBackoffs(g *api.Group) {
	for _, old := range g.DrainBackoffs {
		failure := &api.Backoff{Until: old.Until, Failures: 1, Reason: api.Reason{Code: events.CodeDrainStalled, Message: "it stalled"}}
		d.editExpectation(api.DrainEnds, "node/"+old.Node, func(e *api.Expectation) { e.Failure = failure })
	}
	g.DrainBackoffs = nil
}
