package ovhsim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	drainLimit = 10 * time.Minute
	healAfter  = 10 * time.Minute
)

// Run takes a Step at every interval of wall time until ctx ends. A Step that
// fails is reported to Config.OnError, and the next one takes up its work.
func (s *Sim) Run(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		if err := s.Step(ctx); err != nil && ctx.Err() == nil && s.cfg.OnError != nil {
			s.cfg.OnError(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Step does all the work that is due on the clock. With nothing to do it costs
// one Node list. An error on one machine does not hold up the others.
func (s *Sim) Step(ctx context.Context) error {
	s.stepping.Lock()
	defer s.stepping.Unlock()

	s.mu.Lock()
	now := s.cfg.Clock.Now()
	landed := s.landHeld(func(w *write) bool { return !w.due.IsZero() && !now.Before(w.due) })
	s.mu.Unlock()
	errs := []error{s.audit(ctx)}
	s.notify(landed...)

	tasks := s.begin()
	nodes := map[string]*corev1.Node{}
	if s.cfg.Kubernetes != nil && len(tasks) > 0 {
		list, err := s.cfg.Kubernetes.ListNodes(ctx)
		if err != nil {
			return errors.Join(append(errs, fmt.Errorf("list nodes: %w", err))...)
		}
		for i := range list {
			nodes[list[i].Name] = &list[i]
		}
	}
	var changes []change
	for _, t := range tasks {
		c, err := s.advanceMachine(ctx, t, nodes)
		if err != nil {
			errs = append(errs, fmt.Errorf("node %s: %w", t.Name, err))
		}
		if c != nil {
			changes = append(changes, c)
		}
	}
	s.finish(changes)
	return errors.Join(errs...)
}

// A task is a copy of a machine, so that Kubernetes calls need no lock.
type task struct {
	machine
	live      *machine // touched only inside a change
	spec      PoolSpec
	wanted    *Template
	audited   bool
	behaviour Behaviour
	now       time.Time
}

// A change stores the outcome of a task, with the lock held.
type change func()

// begin takes the steps that involve the cloud alone, and lists the tasks.
func (s *Sim) begin() []task {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := false
	for _, p := range s.pools {
		changed = s.fill(p) || changed
	}
	now := s.cfg.Clock.Now()
	var tasks []task
	for _, m := range slices.Concat(s.machines, s.lingering) {
		changed = s.beginDeleting(m, now) || s.advance(m, now) || changed
		tasks = append(tasks, task{
			machine: *m, live: m, spec: m.pool.PoolSpec, wanted: m.pool.template,
			audited: m.removal != nil && m.removal.audited, behaviour: s.cfg.Behaviour, now: now,
		})
	}
	if changed {
		s.publish()
	}
	return tasks
}

// finish stores the changes, and drops the pools whose deletion is complete.
func (s *Sim) finish(changes []change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range changes {
		c()
	}
	pools := len(s.pools)
	s.pools = slices.DeleteFunc(s.pools, func(p *pool) bool {
		return p.deleting && !slices.ContainsFunc(s.machines, func(m *machine) bool { return m.pool == p })
	})
	if len(changes) > 0 || len(s.pools) != pools {
		s.publish()
	}
}

// advance moves a machine towards READY, and reports whether it changed.
func (s *Sim) advance(m *machine, now time.Time) bool {
	if m.Status != StatusInstalling && m.Status != StatusRedeploying || now.Before(m.instanceAt) {
		return false
	}
	before := m.Machine
	switch m.failure {
	case QuotaOnMachines:
		m.Status = StatusQuotaError
	case OutOfStock:
		m.Status = StatusOutOfStock
	default:
		if m.InstanceID == "" {
			m.InstanceID = s.newID()
		}
		if s.cfg.Behaviour.ReadyBeforeNode || m.Registered && !now.Before(m.readyAt) {
			m.Status, m.deployedAt = StatusReady, now
		}
	}
	if m.Machine == before {
		return false
	}
	m.updatedAt = now
	return true
}

func (s *Sim) advanceMachine(ctx context.Context, t task, nodes map[string]*corev1.Node) (change, error) {
	switch {
	case t.Status == StatusDeleted:
		return s.sweep(ctx, t)
	case t.Status == StatusDeleting:
		return s.retire(ctx, t, nodes)
	case !t.Registered:
		return s.register(ctx, t)
	case s.cfg.Kubernetes != nil:
		return s.maintain(ctx, t, nodes[t.Name])
	}
	return nil, nil
}

func (s *Sim) register(ctx context.Context, t task) (change, error) {
	if t.failure != NoFailure || t.InstanceID == "" || t.now.Before(t.nodeAt) {
		return nil, nil
	}
	if k := s.cfg.Kubernetes; k != nil {
		if err := k.CreateNode(ctx, s.newNode(t)); err != nil && !apierrors.IsAlreadyExists(err) {
			return nil, fmt.Errorf("register: %w", err)
		}
	}
	return func() {
		t.live.Registered, t.live.template = true, t.wanted
		s.advance(t.live, t.now)
	}, nil
}

// maintain brings back a deleted Node, heals a NotReady one, and passes on template changes.
func (s *Sim) maintain(ctx context.Context, t task, node *corev1.Node) (change, error) {
	m := t.live
	reinstall := func() {
		if m.removal == nil {
			m.Status, m.Registered, m.notReadySince, m.updatedAt = StatusRedeploying, false, time.Time{}, t.now
			m.schedule(t.now, s.cfg.Timings)
		}
	}
	replace := func() {
		if m.removal == nil {
			s.remove(m, ByHealing, false)
			s.fill(m.pool)
		}
	}
	ready := node != nil && isReady(node)
	overdue := !ready && !t.notReadySince.IsZero() && t.now.Sub(t.notReadySince) >= healAfter
	switch {
	case node != nil && overdue && s.cfg.Plan == PlanStandard:
		return replace, nil
	case node == nil || overdue:
		if err := s.wipe(ctx, t.Name); err != nil {
			return nil, err
		}
		return reinstall, nil
	case !ready && t.notReadySince.IsZero():
		return func() { m.notReadySince = t.now }, nil
	case ready && !t.notReadySince.IsZero():
		return func() { m.notReadySince = time.Time{} }, nil
	case t.template != t.wanted:
		retemplate(node, t.template, t.wanted)
		if err := s.cfg.Kubernetes.UpdateNode(ctx, node); err != nil {
			return nil, unlessRaced("apply the template", err)
		}
		return func() { m.template = t.wanted }, nil
	}
	return nil, nil
}

// unlessRaced drops the error of a call that lost to another writer, since the
// next Step sees the new state.
func unlessRaced(action string, err error) error {
	if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("%s: %w", action, err)
}
