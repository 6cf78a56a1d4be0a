package ovhsim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// retire cordons and drains a DELETING machine, then destroys it.
func (s *Sim) retire(ctx context.Context, t task, nodes map[string]*corev1.Node) (change, error) {
	if !t.audited {
		return nil, nil
	}
	elapsed, forced := t.now.Sub(t.deletingAt), false
	if node := nodes[t.Name]; node != nil {
		if !node.Spec.Unschedulable {
			node.Spec.Unschedulable = true
			if err := s.cfg.Kubernetes.UpdateNode(ctx, node); err != nil {
				return nil, unlessRaced("cordon", err)
			}
		}
		drained, err := s.drain(ctx, t.Name)
		// OVHcloud waits for budgets only while another node could take the pods.
		if !drained && elapsed < drainLimit && len(nodes) > 1 {
			return nil, err
		}
		forced = !drained
	}
	if elapsed < s.cfg.Timings.ToDelete {
		return nil, nil
	}
	lingers := t.behaviour.NodeLinger > 0
	if !lingers {
		if err := s.wipe(ctx, t.Name); err != nil {
			return nil, err
		}
	}
	return func() {
		m := t.live
		m.Status, m.deletedAt, m.updatedAt, m.removal.Forced = StatusDeleted, t.now, t.now, forced
		s.machines = without(s.machines, m)
		s.history = append(s.history, m)
		if lingers {
			s.lingering = append(s.lingering, m)
		}
	}, nil
}

// drain reports whether every workload has accepted its eviction.
func (s *Sim) drain(ctx context.Context, name string) (bool, error) {
	pods, err := s.cfg.Kubernetes.ListPods(ctx, name)
	if err != nil {
		return false, fmt.Errorf("list pods: %w", err)
	}
	drained := true
	var errs []error
	for i := range pods {
		pod := &pods[i]
		if !isWorkload(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		err := s.cfg.Kubernetes.EvictPod(ctx, pod)
		if err == nil || apierrors.IsNotFound(err) {
			continue
		}
		drained = false
		if !apierrors.IsTooManyRequests(err) {
			errs = append(errs, unlessRaced("evict pod "+pod.Namespace+"/"+pod.Name, err))
		}
	}
	return drained, errors.Join(errs...)
}

// sweep deletes the Node that has outlived its machine.
func (s *Sim) sweep(ctx context.Context, t task) (change, error) {
	if t.now.Sub(t.deletedAt) < t.behaviour.NodeLinger {
		return nil, nil
	}
	if err := s.wipe(ctx, t.Name); err != nil {
		return nil, err
	}
	return func() { s.lingering = without(s.lingering, t.live) }, nil
}

// wipe deletes a Node and its pods. The Node goes first, so that their
// replacements are not scheduled onto it.
func (s *Sim) wipe(ctx context.Context, name string) error {
	k := s.cfg.Kubernetes
	if k == nil {
		return nil
	}
	if err := k.DeleteNode(ctx, name); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete: %w", err)
	}
	pods, err := k.ListPods(ctx, name)
	if err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	var errs []error
	for i := range pods {
		errs = append(errs, unlessRaced("delete pod "+pods[i].Namespace+"/"+pods[i].Name, k.DeletePod(ctx, &pods[i])))
	}
	return errors.Join(errs...)
}

func without(machines []*machine, m *machine) []*machine {
	return slices.DeleteFunc(machines, func(other *machine) bool { return other == m })
}
