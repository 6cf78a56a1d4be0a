package e2e

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/sandbox/child"
	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// startScheduler runs a kube-scheduler that the test can hold still.
func (w *world) startScheduler() *exec.Cmd {
	dir, err := controlplane.Locate()
	w.check(err)
	cmd := exec.Command(filepath.Join(dir, "kube-scheduler"), "--kubeconfig="+w.plane.Kubeconfig,
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=2000")
	scheduler, err := child.Start(cmd)
	w.check(err)
	w.t.Cleanup(scheduler.Kill)
	return cmd
}

// gate shows the scheduler the Nodes of one order at one moment. Creating them side
// by side is not enough: on a busy machine it fills the first before the last exists.
// Only the cloud's steps call it, one at a time.
type gate struct {
	ovhsim.Kubernetes
	scheduler *exec.Cmd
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
		defer suspend(g.scheduler.Process)()
		errs := make([]error, len(g.held))
		var creating sync.WaitGroup
		for i := range g.held {
			creating.Go(func() { errs[i] = g.Kubernetes.CreateNode(ctx, &g.held[i]) })
		}
		creating.Wait()
		g.held = nil
		if err := errors.Join(errs...); err != nil {
			return nil, err
		}
	}
	g.grew = false
	nodes, err := g.Kubernetes.ListNodes(ctx)
	return append(nodes, g.held...), err
}
