// Package discover proposes Pools for a cluster's groups, with the settings that
// the Cluster Autoscaler has for them, and the fixes that would free nodes. It changes nothing.
package discover

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/needs"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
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
	chosen, err := findAutoscaler(ctx, client, deployment)
	if err != nil {
		return Proposal{}, err
	}
	groups, err := FindGroups(ctx, client, clouds)
	if err != nil {
		return Proposal{}, err
	}
	if groups.FromLabels && len(groups.Listed) == 0 {
		return Proposal{}, ErrNoGroups
	}
	f := findings{groups: groups.Listed, autoscaler: chosen}
	if !groups.uninstalled {
		if err := f.readExisting(ctx, client); err != nil {
			return Proposal{}, err
		}
	}
	p := f.propose()
	loaded, _, err := cluster.LoadWithoutCRDs(ctx, client)
	if err == nil {
		p.Needs, err = findPinned(loaded.Snapshot(), p.Objects, timings)
	}
	if err != nil {
		p.Notes = append(p.Notes, fmt.Sprintf("No fixes are proposed, as no plan could be made: %v", err))
	}
	return p, nil
}

// Propose is [Run] for groups that have been found and have no Pools yet. It looks for no fixes.
func Propose(ctx context.Context, client *kube.Client, groups Groups) (Proposal, error) {
	only, err := findAutoscaler(ctx, client, "")
	if err != nil {
		return Proposal{}, err
	}
	return findings{groups: groups.Listed, autoscaler: only}.propose(), nil
}

// readExisting does without a CRD that an earlier release did not have.
func (f *findings) readExisting(ctx context.Context, client *kube.Client) (err error) {
	f.pools, err = kube.All[*api.Pool](ctx, client, kube.Pools)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	f.poolGroups, err = kube.All[*api.PoolGroup](ctx, client, kube.PoolGroups)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
