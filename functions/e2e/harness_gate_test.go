package e2e

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// gate shows the scheduler the Nodes of one resize at one moment. Creating them side
// by side is not enough: on a busy machine it fills the first before the last exists.
// Only the cloud's steps call it, one at a time.
type gate struct {
	ovhsim.Kubernetes
	plane *controlplane.Plane
	// held are kept back until a step brings no more.
	held []corev1.Node
	grew bool
}

func (g *gate) CreateNode(_ context.Context, node *corev1.Node) error {
	g.held, g.grew = append(g.held, *node), true
	return nil
}

// ListNodes begins each step.
func (g *gate) ListNodes(ctx context.Context) ([]corev1.Node, error) {
	if !g.grew && len(g.held) > 0 {
		if err := g.plane.HoldScheduler(func() error { return g.createHeld(ctx) }); err != nil {
			return nil, err
		}
	}
	g.grew = false
	nodes, err := g.Kubernetes.ListNodes(ctx)
	return append(nodes, g.held...), err
}

func (g *gate) createHeld(ctx context.Context) error {
	errs := make([]error, len(g.held))
	var creating sync.WaitGroup
	for i := range g.held {
		creating.Go(func() { errs[i] = g.Kubernetes.CreateNode(ctx, &g.held[i]) })
	}
	creating.Wait()
	g.held = nil
	return errors.Join(errs...)
}
