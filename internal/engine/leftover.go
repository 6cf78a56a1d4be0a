package engine

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/snapshot"
)

// deleteLeftoverNodes does what a cloud controller would, where the provider may run none. It asks
// for another round once the cache shows a deletion.
func (r *round) deleteLeftoverNodes(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, batchLife)
	defer cancel()
	nodes := r.leftoverNodes()
	errs := make([]error, len(nodes))
	parallel.Each(parallelism, len(nodes), func(i int) { errs[i] = r.deleteNode(ctx, nodes[i]) })
	for i, n := range nodes {
		r.tried[leftoverStepOf(n)] = true
		if errs[i] != nil {
			r.Log.Warn("leftover Node not deleted", "node", n.Name, "error", errs[i])
			continue
		}
		r.again = true
	}
}

func leftoverStepOf(n *snapshot.Node) stepID {
	return stepID{drain: string(n.UID), phase: api.PhaseRemoved}
}

// leftoverNodes lists the Nodes that are not Ready, and whose machine a read of this pass has shown to be gone.
func (r *round) leftoverNodes() []*snapshot.Node {
	var due []*snapshot.Node
	for _, p := range r.out.Pools {
		c := r.usableCheck(p.Pool.Key)
		if c == nil || len(c.Group.LeftoverNodes) == 0 || p.Hold != nil {
			continue
		}
		for i, id := range Identities(p.Pool.Nodes) {
			n := p.Pool.Nodes[i]
			mayDelete := !p.Pool.Observes() || p.Pool.Exercise != nil && p.Pool.Exercise.NodeUID == n.UID
			if mayDelete && !n.Ready && slices.Contains(c.Group.LeftoverNodes, id) && !r.tried[leftoverStepOf(n)] {
				due = append(due, n)
			}
		}
	}
	return due
}

func (r *round) deleteNode(ctx context.Context, n *snapshot.Node) error {
	err := r.drainer.DeleteNode(ctx, n)
	switch {
	case err == nil:
		r.Log.Info("leftover Node deleted", "node", n.Name)
	case !apierrors.IsNotFound(err): // or else a cloud controller, or another replica, was faster
		return err
	}
	return r.cache.AwaitObject(ctx, kube.Nodes, "", n.Name, 0)
}
