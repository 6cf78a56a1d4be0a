package cli

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/discover"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/reason"
)

// liveScene is the cluster with an overlay, which may be nil, whether or not Sluice is installed there.
func (e Env) liveScene(ctx context.Context, config engine.Config, overlay iter.Seq[kube.Object], at time.Time) (*engine.Scene, error) {
	if kube.LacksCRDs(ctx, config.Client) {
		return e.trialScene(ctx, config, overlay, at)
	}
	return engine.LiveScene(ctx, config, overlay, at)
}

// trialScene takes its Pools from the overlay, or else proposes them as discover does. It says aside what it went by.
func (e Env) trialScene(ctx context.Context, config engine.Config, overlay iter.Seq[kube.Object], at time.Time) (*engine.Scene, error) {
	var err error
	config.Providers, err = e.usableProviders(ctx, config.Client)
	if err != nil {
		return nil, err
	}
	found, err := discover.FindGroups(ctx, config.Client, config.Providers)
	if err != nil {
		return nil, err
	}
	if found.FromLabels {
		config.Providers = nil
	}
	loaded, forbidden, err := cluster.LoadWithoutCRDs(ctx, config.Client)
	if err != nil {
		return nil, err
	}

	// The Pools are no part of a change, so they go beneath the overlay.
	putPools(loaded, overlay)
	origin := "from the files"
	if len(loaded.Snapshot().Pools) == 0 {
		origin, err = putProposed(ctx, config.Client, loaded, found)
		if err != nil {
			return nil, err
		}
	}
	pools := reason.Count(len(loaded.Snapshot().Pools), "Pool")
	fmt.Fprintf(e.Err, "sluice: not installed in this cluster, so this is a trial with %s %s.\n", pools, origin)
	if found.FromLabels {
		fmt.Fprintln(e.Err, "sluice: no cloud was asked: it would add list prices, bounds and the pools that have no nodes.")
	}
	if len(forbidden) > 0 {
		fmt.Fprintf(e.Err, "sluice: warning: you may not list %s, so the answer may be wrong for pods that depend on them.\n",
			strings.Join(forbidden, ", "))
	}
	return engine.TrialScene(ctx, config, loaded, overlay, at)
}

// onlyPools reports whether there is nothing among the objects but Pools and PoolGroups.
func onlyPools(objects iter.Seq[kube.Object]) bool {
	for obj := range objects {
		if !configuresPools(obj) {
			return false
		}
	}
	return true
}

func configuresPools(obj kube.Object) bool {
	kind := kube.KindOf(obj)
	return kind == kube.Pools || kind == kube.PoolGroups
}

func putPools(loaded *cluster.Store, objects iter.Seq[kube.Object]) {
	if objects == nil {
		return
	}
	for obj := range objects {
		if configuresPools(obj) {
			loaded.Put(obj)
		}
	}
}

// putProposed returns where the Pools came from.
func putProposed(ctx context.Context, client *kube.Client, loaded *cluster.Store, found discover.Groups) (origin string, err error) {
	proposal, err := discover.Propose(ctx, client, found)
	if err != nil {
		return "", fmt.Errorf("%w\nto go on, save the output of sluice discover, and give it with -f", err)
	}
	var names []string
	for _, o := range proposal.Objects {
		loaded.Put(o.Object)
		if pool, isPool := o.Object.(*api.Pool); isPool {
			names = append(names, pool.Name)
		}
	}
	if len(names) == 0 {
		return "", discover.ErrNoGroups
	}
	return "that `sluice discover` proposes: " + display.Some(names, 5), nil
}
