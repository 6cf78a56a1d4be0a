// Package discover proposes Pools for a cluster's groups, with the settings that
// the Cluster Autoscaler has for them, and the fixes that would free nodes. It changes nothing.
package discover

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/needs"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/registry"
	"sluice.dev/sluice/internal/snapshot"
)

// Proposal is what to apply. Its notes say what could not be carried over.
type Proposal struct {
	Notes   []string
	Objects []Noted
	// Needs is what would pin nodes under those Pools.
	Needs needs.Needs
}

// Noted is a Pool or a PoolGroup.
type Noted struct {
	Object kube.Object
	Notes  []string
}

// findings are all that a proposal is made from.
type findings struct {
	groups []provider.Listed
	// autoscaler is nil if the cluster has none.
	autoscaler *autoscaler
	pools      []*api.Pool
	poolGroups []*api.PoolGroup
}

// Run reads the cluster and its clouds. Deployment is the Cluster Autoscaler's
// "namespace/name", or empty for the only candidate.
func Run(
	ctx context.Context, client *kube.Client, clouds map[api.Cloud]provider.Provider, deployment string, timings engine.Settings,
) (Proposal, error) {
	var f findings
	var err error
	f.autoscaler, err = findAutoscaler(ctx, client, deployment)
	if err != nil {
		return Proposal{}, err
	}
	f.groups, err = listGroups(ctx, client, clouds)
	if err != nil {
		return Proposal{}, err
	}
	// The CRDs may be installed later.
	f.pools, err = kube.All[*api.Pool](ctx, client, kube.Pools)
	if err != nil && !apierrors.IsNotFound(err) {
		return Proposal{}, err
	}
	f.poolGroups, err = kube.All[*api.PoolGroup](ctx, client, kube.PoolGroups)
	if err != nil && !apierrors.IsNotFound(err) {
		return Proposal{}, err
	}
	p := f.propose()
	snap, err := readSnapshot(ctx, client)
	if err == nil {
		p.Needs, err = findPinned(snap, p.Objects, timings)
	}
	if err != nil {
		p.Notes = append(p.Notes, fmt.Sprintf("No fixes are proposed, as no plan could be made: %v", err))
	}
	return p, nil
}

// readSnapshot reads what a plan does, also before the CRDs are installed.
func readSnapshot(ctx context.Context, client *kube.Client) (*snapshot.Snapshot, error) {
	store := cluster.NewStore()
	for _, watched := range cluster.WatchedKinds {
		_, err := client.ListAll(ctx, watched.Kind, store.Put)
		if err != nil && !apierrors.IsNotFound(err) && !watched.Absent(err) {
			return nil, err
		}
	}
	return store.Snapshot(), nil
}

func listGroups(ctx context.Context, client *kube.Client, clouds map[api.Cloud]provider.Provider) ([]provider.Listed, error) {
	if len(clouds) == 0 {
		return nil, fmt.Errorf("no cloud is configured: set one of %s, with its credentials",
			strings.Join(registry.Settings(), ", "))
	}
	nodes, err := kube.All[*corev1.Node](ctx, client, kube.Nodes)
	if err != nil {
		return nil, err
	}
	identities := provider.NodesOf(nodes)
	var all []provider.Listed
	for _, cloud := range slices.Sorted(maps.Keys(clouds)) {
		lister, ok := clouds[cloud].(provider.Lister)
		// Magnum may build on Cluster API, and then owns the groups that are seen there.
		if !ok || registry.Of(cloud).Implicit && registry.AnyExplicit(clouds) {
			continue
		}
		groups, err := lister.List(ctx, identities)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cloud, err)
		}
		all = append(all, groups...)
	}
	return all, nil
}
