package state

import (
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// An action records what it expects in the Ledger, and package expect checks that in later plans.
// A failure is recorded here. The rules that it changes ask for it with FailureOf.

// Expectation returns the Record's entry, or nil.
func (v *View) Expectation(kind api.ExpectationKind, object string) *api.Expectation {
	return v.Record.Expectation(kind, object)
}

// FailureOf returns the last failure of an expectation, or nil. Its back-off may be over.
func (v *View) FailureOf(kind api.ExpectationKind, object string) *api.Backoff {
	return v.Expectation(kind, object).LastFailure()
}

// Fail records that an expectation has not been met, and starts or lengthens its back-off.
func (c *Cluster) Fail(kind api.ExpectationKind, object string, why api.Reason) {
	c.fail(ledger.Failure{Kind: kind, Object: object, Reason: why})
}

// FailSuccessor is Fail for a new node with the fault that its pool replaces nodes for. With retryOnce, a first one stops nothing.
func (c *Cluster) FailSuccessor(p *Pool, retryOnce bool, why api.Reason) {
	c.fail(ledger.Failure{Kind: api.ReplacementHelps, Object: p.Object, Reason: why, RetryOnce: retryOnce})
}

func (c *Cluster) fail(f ledger.Failure) {
	c.mayHaveRefusals = c.mayHaveRefusals || f.Kind == api.PodsBind
	f.Backoff = c.Timing.Backoff
	f.Generation = c.generationFor(f.Kind, f.Object)
	c.WakeAt(c.Draft.Fail(f))
}

// generationFor changes with each edit of a Pool that could mend a failure.
func (v *View) generationFor(kind api.ExpectationKind, object string) (sum int64) {
	var drained *snapshot.Node
	if kind == api.DrainEnds {
		_, _, name := reason.Split(object)
		drained = v.Survey.Node(name)
	}
	for _, p := range v.Survey.Pools {
		own := reason.Pool(p.Name) == object || drained != nil && slices.Contains(p.Nodes, drained)
		if own || kind == api.PodsBind || kind == api.PodsFollow || kind == api.RestartHolds {
			sum += p.Generation
		}
	}
	return sum
}

// forgetExpectations lets what has been learnt expire, and yield to an operator's edit.
func (c *Cluster) forgetExpectations() {
	if len(c.Record.Expectations) == 0 {
		return
	}
	pools := map[string]bool{}
	for _, p := range c.Survey.Pools {
		pools[reason.Pool(p.Name)] = true
	}
	c.Draft.ForgetExpectations(func(e *api.Expectation) bool {
		switch e.Kind {
		case api.NodesStart, api.NodesMatch, api.ReplacementHelps:
			return !pools[e.Object]
		case api.DrainEnds, api.PodsStayAway:
			_, _, name := reason.Split(e.Object)
			return e.Failure == nil || c.Survey.Node(name) == nil
		case api.RestartHolds:
			_, namespace, name := reason.Split(e.Object)
			return c.Survey.Controller(snapshot.KindDeployment, namespace, name) == nil
		default:
			return false
		}
	})
	for _, e := range c.Record.Expectations {
		c.mayHaveRefusals = c.mayHaveRefusals || e.Kind == api.PodsBind && e.Failure != nil
		migrated := e.Kind == api.DrainEnds && e.Generation == 0
		if !migrated && e.Generation != c.generationFor(e.Kind, e.Object) {
			c.Draft.ClearFailure(e.Kind, e.Object)
		}
	}
}

// BackingOff returns the Block of a back-off, while that lasts. b may be nil.
func (v *View) BackingOff(object string, b *api.Backoff) *Block {
	if !b.Active(v.Now) {
		return nil
	}
	until := b.Until.Time
	return Blockf(b.Reason.Code, object, "%s; backing off until %s", b.Reason.Message, display.Time(until)).EndingAt(until)
}

// judgeTemplate records whether the pool's newest node was as expected.
func (c *Cluster) judgeTemplate(p *Pool) {
	switch t := &p.learned; {
	case t.Surprise != nil:
		why := api.Reason{Code: events.CodeNotAsExpected, Message: t.Surprise.Message}
		c.fail(ledger.Failure{Kind: api.NodesMatch, Object: p.Object, Reason: why, RetryOnce: t.Surprise.Odd})
	case !t.HasShortfall():
		c.Draft.ClearFailure(api.NodesMatch, p.Object)
	}
	if c.FailureOf(api.NodesMatch, p.Object).Active(c.Now) {
		p.learned.Believe()
	}
}

// BindTimeout is how long the scheduler gets to bind a pod that fits. It retries within seconds of a change.
const BindTimeout = 2 * time.Minute

// BindingObject names the pods that the scheduler can be expected to treat alike: those that
// one controller makes from one template. Any other pod stands for itself.
func BindingObject(pod *snapshot.Pod) string {
	if kind := pod.Owner.Kind; BindingKinds[strings.ToLower(kind)] != "" {
		return reason.Object(kind, pod.Namespace, pod.Owner.Name)
	}
	return reason.Pod(pod)
}

// BindingKinds are those controllers, by their name in a reason.
var BindingKinds = map[string]string{
	"replicaset": snapshot.KindReplicaSet, "replicationcontroller": snapshot.KindReplicationController, "job": snapshot.KindJob,
}

// Refused returns the record of such pods while the scheduler is known to refuse them where they seem to fit, or nil.
func (v *View) Refused(pod *snapshot.Pod) *api.Expectation {
	if !v.mayHaveRefusals {
		return nil
	}
	e := v.Expectation(api.PodsBind, BindingObject(pod))
	if !e.LastFailure().Active(v.Now) {
		return nil
	}
	return e
}

// ExpectBinding gives the scheduler its time to bind pods like this one, which fit on a node in service.
func (c *Cluster) ExpectBinding(pod *snapshot.Pod) {
	if c.Timeless {
		return // no later plan will look
	}
	recorded := c.Draft.Expect(api.PodsBind, BindingObject(pod), c.Now, c.Now.Add(BindTimeout))
	if !recorded {
		c.ReportCutShort(reason.For(events.CodeSearchLimit, "",
			"Sluice checks for %d workloads at a time that the scheduler binds their pods", ledger.MaxExpectations))
		return
	}
	c.WakeAt(c.Expectation(api.PodsBind, BindingObject(pod)).Due.Time)
}

// Scheduler is the object of the expectation PodsFollow.
const Scheduler = "scheduler/default-scheduler"

// Steers reports whether pods are nominated to their planned nodes: that is asked for, and has not failed lately.
func (v *View) Steers() bool {
	return v.Timing.Steer && !v.FailureOf(api.PodsFollow, Scheduler).Active(v.Now)
}
