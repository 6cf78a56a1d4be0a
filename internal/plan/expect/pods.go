package expect

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// binding is an expectation of the kind PodsBind, with its pods.
type binding struct {
	api.Expectation
	// refused is the oldest of those that the scheduler has turned down, or nil.
	refused *snapshot.Pod
	// bound are those that it has placed. They are listed only where a verdict needs them.
	bound []boundPod
}

type boundPod struct {
	*snapshot.Pod
	node *state.Node
}

// Pods judges whether the scheduler has bound the pods that fit on a node in service.
func Pods(c *state.Cluster) {
	if c.Timeless {
		expectFromTimestamps(c)
	}
	for _, b := range findBindings(c) {
		switch {
		case b.refused == nil && len(b.bound) == 0 && !hasController(c, b.Object):
			c.Draft.CloseAttempt(api.PodsBind, b.Object)
			c.Draft.ClearFailure(api.PodsBind, b.Object)
		case b.Open():
			b.judgeAttempt(c)
		case b.Failure.Active(c.Now):
			b.reconsider(c)
		}
	}
}

func findBindings(c *state.Cluster) []*binding {
	var all []*binding
	byObject := map[string]*binding{}
	for _, e := range c.Record.Expectations {
		if e.Kind == api.PodsBind {
			byObject[e.Object] = &binding{Expectation: e}
			all = append(all, byObject[e.Object])
		}
	}
	if len(all) == 0 {
		return nil
	}
	for _, pod := range c.Survey.Unbound {
		b := byObject[state.BindingObject(pod)]
		if b != nil && awaitsNode(pod) && (b.refused == nil || pod.Created.Before(b.refused.Created)) {
			b.refused = pod
		}
	}
	namespaces := map[string]bool{}
	for _, b := range all {
		if b.Failure != nil || b.refused != nil && !c.Now.Before(b.Due.Time) {
			_, namespace, _ := reason.Split(b.Object)
			namespaces[namespace] = true
		}
	}
	if len(namespaces) == 0 {
		return all
	}
	for _, pods := range c.PodsIn(func(namespace string) bool { return namespaces[namespace] }) {
		for _, pod := range pods {
			b, n := byObject[state.BindingObject(pod)], c.Node(pod.Node)
			if b != nil && n != nil {
				b.bound = append(b.bound, boundPod{pod, n})
			}
		}
	}
	return all
}

func awaitsNode(pod *snapshot.Pod) bool {
	return pod.Unschedulable && !pod.Terminating && !pod.DaemonOrMirror && !pod.Shape.Expendable()
}

// hasController reports whether more such pods may come, as they do between a pod's end and its successor.
func hasController(c *state.Cluster, object string) bool {
	kind, namespace, name := reason.Split(object)
	controller := c.Survey.Controller(state.BindingKinds[kind], namespace, name)
	return controller != nil && (controller.Replicas > 0 || controller.Kind == snapshot.KindJob)
}

// judgeAttempt fails an attempt if its pods still fit and still wait when it is due, and none has been bound.
func (b *binding) judgeAttempt(c *state.Cluster) {
	fitting := nodesFor(c, b.refused)
	if len(fitting) > 0 && c.Await(b.Due.Time) {
		b.keepTrialNode(c, fitting)
		return
	}
	progressed := slices.ContainsFunc(b.bound, func(p boundPod) bool { return p.VerdictAt >= b.Since.Unix() })
	switch {
	case progressed && b.Failure != nil:
		c.Draft.JudgeBinding(b.Object, api.NewNodeUsed)
	case progressed || len(fitting) == 0:
		c.Draft.CloseAttempt(api.PodsBind, b.Object)
	default:
		b.fail(c, fitting)
	}
}

// fail also notes whether a new node has been tried already: one that came while the pod waited was.
func (b *binding) fail(c *state.Cluster, fitting []*state.Node) {
	var outcome api.NewNodeOutcome
	shown := fitting[0]
	for _, n := range fitting {
		if n.Created.After(b.refused.Created) || b.Failure != nil && b.isNew(n) {
			outcome, shown = api.NewNodeRefused, n
		}
	}
	c.Fail(api.PodsBind, b.Object, *reason.New(events.CodeSchedulerDisagrees,
		"pod %s seems to fit on node %s, but the scheduler does not bind it: %s",
		b.refused.Key(), shown.Name, cmp.Or(b.refused.Verdict, "it gives no reason")))
	if slices.ContainsFunc(b.bound, func(p boundPod) bool { return p.node == shown }) && outcome != "" {
		outcome = api.NewNodeUsed // it takes some, if fewer than it seemed to
	}
	if b.NewNode == api.NewNodeRefused && outcome == "" {
		outcome = b.NewNode // the scheduler still refuses, so a further try would show nothing new
	}
	c.Draft.JudgeBinding(b.Object, outcome)
}

// keepTrialNode gives a refused pod the node that was added for it, until the verdict.
// If that node went as empty before, another would be added, without end.
func (b *binding) keepTrialNode(c *state.Cluster, fitting []*state.Node) {
	if i := slices.IndexFunc(fitting, b.isNew); i >= 0 && b.Failure != nil {
		c.Fit.Place(b.refused, fitting[i].Fit)
	}
}

// isNew reports whether a node has come since the last verdict.
func (b *binding) isNew(n *state.Node) bool { return n.Created.Unix() >= b.Since.Unix() }

// reconsider looks at what has happened since the last verdict.
func (b *binding) reconsider(c *state.Cluster) {
	boundOnOld := slices.ContainsFunc(b.bound, func(p boundPod) bool { return p.VerdictAt > b.Since.Unix() && !b.isNew(p.node) })
	boundOnNew := slices.ContainsFunc(b.bound, func(p boundPod) bool { return b.isNew(p.node) })
	switch {
	case boundOnOld && b.NewNode != api.NewNodeUsed:
		c.Draft.ClearFailure(api.PodsBind, b.Object) // whatever was in the way is mended
	case b.NewNode != api.NewNodeRefused && slices.ContainsFunc(nodesFor(c, b.refused), b.isNew):
		due := c.Now.Add(state.BindTimeout)
		c.Draft.Expect(api.PodsBind, b.Object, b.Since.Time, due)
		c.WakeAt(due)
		b.keepTrialNode(c, nodesFor(c, b.refused))
	case boundOnNew:
		c.Draft.JudgeBinding(b.Object, api.NewNodeUsed)
	}
}

// nodesFor returns the nodes in service that seem to have a place for a pod, which may be nil.
func nodesFor(c *state.Cluster, pod *snapshot.Pod) (fitting []*state.Node) {
	if pod == nil {
		return nil
	}
	probe := c.Fit.Probe(pod)
	for _, destination := range c.Destinations() {
		// A fresh node is seen with the labels that it may yet get. The scheduler needs the real ones.
		if probe.Fits(destination) && probe.Suits(c.Node(destination.Name).Node) {
			fitting = append(fitting, c.Node(destination.Name))
		}
	}
	return fitting
}

// expectFromTimestamps stands in for the Ledger where nothing is known of the past.
// A pod has had its time once both it and a node that it fits on have been there for so long.
func expectFromTimestamps(c *state.Cluster) {
	since := c.Now.Add(-state.BindTimeout)
	settled := func(n *state.Node) bool { return n.ReadySince.Before(since) }
	seen := map[string]bool{}
	for _, pod := range c.Survey.Unbound {
		if !awaitsNode(pod) || pod.VerdictAt == 0 || !time.Unix(pod.VerdictAt, 0).Before(since) {
			continue
		}
		object := state.BindingObject(pod)
		if !seen[object] && slices.ContainsFunc(nodesFor(c, pod), settled) {
			c.Draft.Expect(api.PodsBind, object, since, c.Now)
		}
		seen[object] = true
	}
}
