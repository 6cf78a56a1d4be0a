package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/publish"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// batchLife is how long a read of the Ledger permits taints and evictions.
	batchLife = 5 * time.Second
	// daemonSetTimeout is how long a round may spend on evicting DaemonSet pods.
	daemonSetTimeout = 2 * time.Second
)

// stepID identifies one step of one drain.
type stepID struct {
	drain string
	phase api.Phase
	// checked tells the evictions from their dry run.
	checked bool
}

func stepOf(removal *api.NodeRemoval) stepID {
	return stepID{removal.DrainID, removal.Phase, removal.Checked}
}

func orphanStepOf(n *snapshot.Node) stepID { return stepID{drain: n.Name + "/" + n.DrainID} }

// drainStep is one node's part in a batch.
type drainStep struct {
	publish.DrainStep
	id stepID
	// yields is set if the step waits while a Cluster Autoscaler renews its Lease.
	yields bool
	// version is that of the Node, if the step has edited its taints.
	version kube.Version
}

// drain takes the Kubernetes steps that are due, and asks for another round if they have changed something.
// They follow a fresh read of the Ledger, which is also later than the view: a
// taint in the view that this read does not list is an orphan for certain.
func (r *round) drain(ctx context.Context) []publish.DrainStep {
	if len(r.stepsUnder(&r.stored.Spec)) == 0 {
		return nil
	}
	batch, cancel := context.WithTimeout(ctx, batchLife)
	defer cancel()
	fresh, err := r.store.Read(batch)
	if err != nil {
		r.Log.Warn("drain steps put off", "error", err)
		return nil
	}
	steps := r.stepsUnder(&fresh.Spec)
	r.takeSteps(batch, steps, drain.Orders{
		Held: r.heldUnder(&fresh.Spec), Restarts: r.restartsUnder(&fresh.Spec), Waived: r.out.Waived,
	})

	var taken []publish.DrainStep
	var nodes, deployments kube.Version
	for _, step := range steps {
		r.tried[step.id] = true
		r.noteAnswer(step)
		nodes = max(nodes, step.version)
		for _, restart := range step.Restarts {
			deployments = max(deployments, restart.Version)
		}
		taken = append(taken, step.DrainStep)
	}
	r.againAfter(ctx, kube.Nodes, nodes)
	r.againAfter(ctx, kube.Deployments, deployments)
	return taken
}

// againAfter asks for another round once the cache has a version of a kind, unless that is zero.
func (r *round) againAfter(ctx context.Context, kind *kube.Kind, version kube.Version) {
	if version == 0 {
		return
	}
	if err := r.cache.AwaitVersion(ctx, kind, version); err == nil {
		r.again = true
	}
}

func (r *round) takeSteps(ctx context.Context, steps []drainStep, orders drain.Orders) {
	var otherAutoscaler error
	if slices.ContainsFunc(steps, func(step drainStep) bool { return step.yields }) {
		otherAutoscaler = r.drainer.ConfirmNoOtherAutoscaler(ctx, r.now())
	}
	parallel.Each(parallelism, len(steps), func(i int) {
		step := &steps[i]
		switch {
		case step.Removal == nil:
			step.version, step.Err = r.drainer.Lift(ctx, step.Node.Name, step.Node.DrainID)
		case step.yields && otherAutoscaler != nil:
			step.Err = otherAutoscaler
		case step.Removal.Phase != api.PhaseEvicting:
			step.version, step.Err = r.drainer.Taint(ctx, step.Removal)
		default:
			step.Outcome, step.Err = r.evict(ctx, step.Removal, step.Node, orders)
		}
	})
}

// evict moves a node's pods, once a dry run has met no refusal. Until then it makes that dry run.
func (r *round) evict(
	ctx context.Context, removal *api.NodeRemoval, n *snapshot.Node, orders drain.Orders,
) (drain.Outcome, error) {
	if err := r.awaitsUpdate(n, retiring(removal)); err != nil {
		return drain.Outcome{}, err
	}
	if !removal.Checked {
		return r.drainer.DryRun(ctx, removal, n, orders, r.plannedAt)
	}
	return r.drainer.Evict(ctx, removal, n, orders, r.plannedAt)
}

// noteAnswer keeps a refusal, or a dry run that met none, and asks for another round to plan with it.
func (r *round) noteAnswer(step drainStep) {
	if step.Removal == nil {
		return
	}
	var answer plan.EvictionAnswer
	for _, restart := range step.Restarts {
		if restart.Refusal != nil {
			answer.RefusedRestarts = append(answer.RefusedRestarts,
				plan.RefusedRestart{Deployment: restart.Deployment, Message: restart.Refusal.Error()})
		}
	}
	refusal, refused := errors.AsType[*drain.RefusedError](step.Err)
	switch {
	case refused:
		answer.Refused = refusal.Pod
		answer.Message = refusal.Err.Error()
		answer.Orphaned = errors.Is(refusal, drain.ErrNoController)
	case step.Err != nil || step.Removal.Phase != api.PhaseEvicting:
		return
	case step.Removal.Checked && len(answer.RefusedRestarts) == 0:
		return
	}
	r.answers[step.Removal.DrainID] = answer
	r.again = true
}

// stepsUnder lists what a Ledger asks to be done to the nodes of the round's view, and this pass has not tried.
func (r *round) stepsUnder(spec *api.LedgerSpec) []drainStep {
	var steps []drainStep
	for i := range spec.Groups {
		own := r.stored.Spec.Group(spec.Groups[i].Key)
		for j := range spec.Groups[i].Removals {
			removal := &spec.Groups[i].Removals[j]
			n := r.view.Node(removal.Node)
			if n == nil || n.UID != removal.UID || !r.stepIsDue(removal, n) || !hasStep(own, removal) {
				continue
			}
			step := publish.DrainStep{Node: n, Removal: removal, Pool: own.Pool}
			steps = append(steps, drainStep{DrainStep: step, id: stepOf(removal), yields: r.yields(own, removal)})
		}
	}
	for _, n := range r.orphans(spec) {
		steps = append(steps, drainStep{DrainStep: publish.DrainStep{Node: n}, id: orphanStepOf(n)})
	}
	return slices.DeleteFunc(steps, func(step drainStep) bool { return r.tried[step.id] })
}

// stepIsDue reports whether a node lacks its taint, or has pods to evict or restart.
func (r *round) stepIsDue(removal *api.NodeRemoval, n *snapshot.Node) bool {
	needsTaint := removal.Phase == api.PhaseChosen || removal.Phase == api.PhaseSent || removal.Condemned
	if needsTaint && !n.DrainTainted {
		return true
	}
	if slices.ContainsFunc(r.out.Restarts, func(restart plan.Restart) bool { return restart.DrainID == removal.DrainID }) {
		return true
	}
	return removal.Phase == api.PhaseEvicting && slices.ContainsFunc(n.Pods, func(p *snapshot.Pod) bool {
		return !p.DaemonOrMirror && !p.Terminating && (!removal.Checked || !r.out.Held[p.UID])
	})
}

// hasStep reports whether the round's own record of a group, which may be nil, has a
// removal at the same step. Only a step that the round's own plan has judged may be taken.
func hasStep(own *api.Group, removal *api.NodeRemoval) bool {
	if own == nil {
		return false
	}
	judged := own.Removal(removal.Node)
	return judged != nil && stepOf(judged) == stepOf(removal)
}

// orphans lists the nodes whose taint a Ledger does not account for. After a lost
// Ledger, a taint is the only sign that a node has been sent for deletion, so it
// stays until the hold is over and its group has been read.
func (r *round) orphans(spec *api.LedgerSpec) []*snapshot.Node {
	if !spec.HoldUntil.IsZero() {
		return nil
	}
	accounted := map[*snapshot.Node]bool{}
	for i := range spec.Groups {
		g := &spec.Groups[i]
		for _, removal := range g.Removals {
			if n := r.view.Node(removal.Node); n != nil && n.UID == removal.UID && n.DrainID == removal.DrainID {
				accounted[n] = true
			}
		}
		if p := r.survey.PoolOf(g.Key); p != nil && ledger.Unread(g) {
			for _, n := range p.Nodes {
				accounted[n] = true
			}
		}
	}
	var orphans []*snapshot.Node
	for _, n := range r.view.Nodes {
		if n.DrainTainted && !accounted[n] {
			orphans = append(orphans, n)
		}
	}
	return orphans
}

// heldUnder returns the pods that the round's plan holds, and those whose permit a later Ledger no longer has.
func (r *round) heldUnder(later *api.LedgerSpec) map[types.UID]bool {
	held := maps.Clone(r.out.Held)
	permitted := later.PermittedPods()
	for uid := range r.stored.Spec.PermittedPods() {
		held[uid] = held[uid] || !permitted[uid]
	}
	return held
}

// restartsUnder returns the restarts of the round's plan, but for those whose permit a later Ledger no longer has.
func (r *round) restartsUnder(later *api.LedgerSpec) map[types.UID]drain.Restart {
	restarts := map[types.UID]drain.Restart{}
	for _, restart := range r.out.Restarts {
		if restart.DryRun || later.PermitsRestart(restart.Deployment, restart.DrainID) {
			restarts[restart.Pod.UID] = drain.Restart{Deployment: restart.Deployment, Seen: restart.Seen}
		}
	}
	return restarts
}

func retiring(removal *api.NodeRemoval) bool { return removal.Reason.Code == events.CodeRetiring }

// yields reports whether a drain's next step must wait for a Cluster Autoscaler to stop.
// The taint of a node that the cloud may delete at any moment never waits.
func (r *round) yields(g *api.Group, removal *api.NodeRemoval) bool {
	if removal.Phase == api.PhaseEvicting && retiring(removal) {
		return true
	}
	if removal.Condemned || removal.Phase != api.PhaseChosen && removal.Phase != api.PhaseEvicting {
		return false
	}
	owner := r.survey.PoolOf(g.Key)
	return owner != nil && !owner.Spec.Provider.HostsAutoscaler()
}

// evictDaemonSetPods is for the nodes that these requests send for deletion for the first
// time. Until then a node may return to service, and needs those pods. The requests
// are already under way, and nothing depends on how this goes.
func (r *round) evictDaemonSetPods(ctx context.Context, requests []publish.Request) {
	ctx, cancel := context.WithTimeout(ctx, daemonSetTimeout)
	defer cancel()
	alone := sync.OnceValue(func() bool { return r.drainer.ConfirmNoOtherAutoscaler(ctx, r.now()) == nil })
	var pods []*snapshot.Pod
	for _, request := range requests {
		if request.Attempt.Number > 1 {
			continue
		}
		for _, name := range request.Nodes {
			removal := request.Group.Removal(name)
			due := drain.DaemonSetPods(removal, r.view.Node(name))
			if len(due) > 0 && (!retiring(removal) || alone()) {
				pods = append(pods, due...)
			}
		}
	}
	parallel.Each(parallelism, len(pods), func(i int) {
		if err := r.Client.Evict(ctx, pods[i].Namespace, pods[i].Name, pods[i].UID); err != nil {
			r.Log.Info("DaemonSet pod not evicted", "pod", pods[i].Key(), "node", pods[i].Node, "error", err)
		}
	})
}
