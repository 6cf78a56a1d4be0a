package world

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// BareNodes is the first size of General in a bare world. The shop would fit on three.
const BareNodes = 5

// addBarePools leaves General to the cloud's own autoscaler, and makes no Pool.
func (w *World) addBarePools() error {
	for _, spec := range []ovhsim.PoolSpec{
		{Name: General, Flavor: "b3-16", Desired: BareNodes, Min: 1, Max: 12, Autoscale: true},
		{Name: Batch, Flavor: "b3-32", Max: 3, Template: reservedForBatch},
	} {
		if _, err := w.Cloud.AddPool(spec); err != nil {
			return fmt.Errorf("add node pool %s: %w", spec.Name, err)
		}
	}
	return nil
}

// AwaitInstall starts a bare world's replicas once the chart's Deployment exists. No container runs, so they stand in for its pods.
func (w *World) AwaitInstall(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, 5*pollInterval, true, func(ctx context.Context) (bool, error) {
		list, err := w.cluster.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		return slices.ContainsFunc(list.Items, func(d appsv1.Deployment) bool { return d.Name == "sluice" }), nil
	})
	if err != nil {
		return fmt.Errorf("wait for Sluice to be installed: %w", err)
	}
	return w.startReplicas(ctx)
}
