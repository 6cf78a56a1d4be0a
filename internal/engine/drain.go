package engine

import (
	"context"
	"errors"
	"fmt"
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
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/snapshot"
)

// batchLife is how long a read of the Ledger permits taints and evictions.
const batchLife = 5 * time.Second

// dismissalLife is how long a round may spend on evicting DaemonSet pods.
const dismissalLife = 2 * time.Second

var errRival = errors.New("another autoscaler may be resizing the pool")

// victimStep identifies one step of one drain.
type victimStep struct {
	drain string
	phase api.Phase
	// checked tells the evictions from their dry run.
	checked bool
}

func stepOf(v *api.NodeRemoval) victimStep { return victimStep{v.DrainID, v.Phase, v.Checked} }

// drainStep is one node's part in a batch.
type drainStep struct {
	node *snapshot.Node
	// victim is nil if the node's taint is an orphan.
	victim *api.NodeRemoval
	pool   string
	// yields is set if the step waits while a Cluster Autoscaler renews its Lease.
	yields bool

	version kube.Version
	evicted []*snapshot.Pod
	err     error
}

// stepsUnder lists what a Ledger asks to be done to the nodes of the round's view.
func (r *round) stepsUnder(spec *api.LedgerSpec) []drainStep {
	var steps []drainStep
	for i := range spec.Groups {
		for j := range spec.Groups[i].Removals {
			v := &spec.Groups[i].Removals[j]
			n := r.view.Node(v.Node)
			if n == nil || n.UID != v.UID {
				continue
			}
			evictable := slices.ContainsFunc(n.Pods, func(p *snapshot.Pod) bool {
				return !p.DaemonOrMirror && !p.Terminating && (!v.Checked || !r.out.Held[p.UID])
			})
			due := (v.Phase == api.PhaseChosen || v.Phase == api.PhaseSent || v.Condemned) && !n.DrainTainted || v.Phase == api.PhaseEvicting && evictable
			// Only a step that this round's own plan has judged may be taken.
			if own := r.stored.Spec.Group(spec.Groups[i].Key); due && own != nil && !r.tried[stepOf(v)] {
				if judged := own.Removal(v.Node); judged != nil && stepOf(judged) == stepOf(v) {
					steps = append(steps, drainStep{node: n, victim: v, pool: own.Pool, yields: r.yields(own, v)})
				}
			}
		}
	}
	for _, n := range r.orphans(spec) {
		if !r.tried[victimStep{drain: n.Name + "/" + n.DrainID}] {
			steps = append(steps, drainStep{node: n})
		}
	}
	return steps
}

// orphans lists the nodes whose taint a Ledger does not account for. After a lost
// Ledger, a taint is all that marks the victim of a request that is under way or
// has landed, so it stays until the hold is over and its group has been read.
func (r *round) orphans(spec *api.LedgerSpec) []*snapshot.Node {
	if !spec.HoldUntil.IsZero() {
		return nil
	}
	accounted := map[*snapshot.Node]bool{}
	for i := range spec.Groups {
		g := &spec.Groups[i]
		for _, v := range g.Removals {
			if n := r.view.Node(v.Node); n != nil && n.UID == v.UID && n.DrainID == v.DrainID {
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

// drain takes the Kubernetes steps that are due, and reports whether they call for another round.
// They follow a fresh read of the Ledger, which is also later than the view: a
// taint in the view that this read does not list is an orphan for certain.
func (r *round) drain(ctx context.Context) bool {
	if len(r.stepsUnder(&r.stored.Spec)) == 0 {
		return false
	}
	batch, cancel := context.WithTimeout(ctx, batchLife)
	defer cancel()
	fresh, err := r.store.Read(batch)
	if err != nil {
		r.Log.Warn("drain steps put off", "error", err)
		return false
	}
	steps := r.stepsUnder(&fresh.Spec)
	held := r.heldUnder(&fresh.Spec)
	var rivalled error
	if slices.ContainsFunc(steps, func(s drainStep) bool { return s.yields }) {
		rivalled = r.rivalled(batch)
	}
	inParallel(len(steps), func(i int) {
		switch s := &steps[i]; {
		case s.victim == nil:
			s.version, s.err = r.drainer.Lift(batch, s.node.Name, s.node.DrainID)
		case s.yields && rivalled != nil:
			s.err = rivalled
		case s.victim.Phase != api.PhaseEvicting:
			s.version, s.err = r.drainer.Taint(batch, s.victim)
		default:
			s.err = r.unprepared(s.node, retiring(s.victim))
			if s.err == nil && !s.victim.Checked {
				s.err = r.drainer.DryRun(batch, s.victim, s.node, r.at)
			} else if s.err == nil {
				s.evicted, s.err = r.drainer.Evict(batch, s.victim, s.node, held, r.at)
			}
		}
	})

	var newest kube.Version
	answered := false
	for _, s := range steps {
		newest = max(newest, s.version)
		if s.victim != nil {
			r.tried[stepOf(s.victim)] = true
			answered = r.noteAnswer(s) || answered
		} else if r.tried[victimStep{drain: s.node.Name + "/" + s.node.DrainID}] = true; s.err == nil {
			r.Log.Info("taint lifted", "node", s.node.Name, "drain", s.node.DrainID)
		}
		r.recordEvictions(s.pool, s.victim, s.evicted)
		for _, pod := range s.evicted {
			r.Log.Info("pod evicted", "pod", pod.Key(), "node", s.node.Name, "drain", s.victim.DrainID)
			r.announce(podRef(pod), false, "ScaleDown", "evicted so that node "+s.node.Name+" can be removed")
		}
		switch {
		case s.err == nil || errors.Is(s.err, drain.ErrChanged):
		case errors.Is(s.err, errRival) || errors.Is(s.err, drain.ErrNoController):
			r.Log.Warn("nothing evicted", "node", s.node.Name, "error", s.err)
			r.announce(r.nodeRef(s.node.Name, ""), true, "ScaleDownFailed", "nothing is evicted: "+s.err.Error())
		default:
			r.Log.Warn("drain step failed", "node", s.node.Name, "error", s.err)
		}
	}
	return newest != 0 && r.cache.AwaitVersion(ctx, kube.Nodes, newest) == nil || answered
}

// heldUnder returns the pods that the round's plan holds, and those whose permit a later Ledger no longer has.
func (r *round) heldUnder(later *api.LedgerSpec) map[types.UID]bool {
	held, permitted := maps.Clone(r.out.Held), later.PermittedPods()
	for uid := range r.stored.Spec.PermittedPods() {
		held[uid] = held[uid] || !permitted[uid]
	}
	return held
}

// noteAnswer keeps a refusal, or a dry run that met none, for the next round's plan.
func (r *round) noteAnswer(s drainStep) (noted bool) {
	refusal, refused := errors.AsType[*drain.RefusedError](s.err)
	switch {
	case refused:
		r.answers[s.victim.DrainID] = plan.EvictionAnswer{Refused: refusal.Pod, Message: refusal.Err.Error()}
	case s.err == nil && s.victim.Phase == api.PhaseEvicting && !s.victim.Checked:
		r.answers[s.victim.DrainID] = plan.EvictionAnswer{}
	default:
		return false
	}
	return true
}

func retiring(v *api.NodeRemoval) bool { return v.Reason.Code == events.CodeRetiring }

// yields reports whether a drain's next step must wait for a Cluster Autoscaler to stop.
// The taint of a node that the cloud may delete at any moment never waits.
func (r *round) yields(g *api.Group, v *api.NodeRemoval) bool {
	if v.Phase == api.PhaseEvicting && retiring(v) {
		return true
	}
	if v.Condemned || v.Phase != api.PhaseChosen && v.Phase != api.PhaseEvicting {
		return false
	}
	pool := r.survey.PoolOf(g.Key)
	return pool != nil && !pool.Spec.Provider.HostsAutoscaler()
}

// rivalled returns nil only if no Cluster Autoscaler holds its Lease. A plan sees
// those that run in this cluster; the Lease also shows one that runs elsewhere.
func (r *round) rivalled(ctx context.Context) error {
	rivals, err := drain.OtherAutoscalers(ctx, r.Client, r.now())
	if len(rivals) > 0 {
		return fmt.Errorf("%w: %s", errRival, rivals[0])
	}
	return err
}

// dismiss evicts DaemonSet pods from the victims that this round has named for the
// first time. Until then a node may return to service, and needs them. The requests
// are already under way, and nothing depends on how this goes.
func (r *round) dismiss(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, dismissalLife)
	defer cancel()
	rivalled := sync.OnceValue(func() error { return r.rivalled(ctx) })
	var pods []*snapshot.Pod
	for _, c := range r.claims {
		for _, name := range c.nodes {
			v := r.out.Ledger.Group(c.key).Removal(name)
			if due := drain.Dismissed(v, r.view.Node(name)); c.Attempt == 1 && len(due) > 0 && (!retiring(v) || rivalled() == nil) {
				pods = append(pods, due...)
			}
		}
	}
	inParallel(len(pods), func(i int) {
		if err := r.Client.Evict(ctx, pods[i].Namespace, pods[i].Name, pods[i].UID); err != nil {
			r.Log.Info("DaemonSet pod not evicted", "pod", pods[i].Key(), "node", pods[i].Node, "error", err)
		}
	})
}
