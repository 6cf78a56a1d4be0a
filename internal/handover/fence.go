package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/pool"
)

// editLedger changes the Ledger by compare-and-swap, and returns it as it then is.
func (s *step) editLedger(ctx context.Context, edit func(*api.LedgerSpec) error) (*api.LedgerSpec, error) {
	l, err := s.ledgerStore().Update(ctx, retry.DefaultRetry, s.now(), func(spec *api.LedgerSpec) (bool, error) {
		old := spec.DeepCopy()
		err := edit(spec)
		return ledger.Differs(old, spec) || old.Seen[kube.Pools.Name] != spec.Seen[kube.Pools.Name], err
	})
	if err != nil {
		return nil, err
	}
	return &l.Spec, nil
}

func (d *Driver) ledgerStore() store.Store { return store.Store{Client: d.Client} }

// survey sorts the live Nodes into their Pools.
func (s *step) survey(ctx context.Context) (*pool.Survey, error) {
	live := cluster.NewStore()
	for _, kind := range []*kube.Kind{kube.Pools, kube.Nodes} {
		if _, err := s.Client.ListAll(ctx, kind, live.Put); err != nil {
			return nil, err
		}
	}
	return pool.NewSurvey(live.Snapshot()), nil
}

// fence makes every replica see mode Observe before it can get another send permit.
// One that has already planned loses its write to this one. One that has not
// finds here a version of the Pools that its cache must reach first. The
// Ledger also records the release, which so outlasts a sync of the Pools' manifests.
func (s *step) fence(ctx context.Context) error {
	survey, err := s.survey(ctx)
	if err != nil {
		return err
	}
	var newest kube.Version
	var pools []string
	for _, p := range survey.Snapshot.Pools {
		pools = append(pools, p.Name)
		newest = max(newest, kube.ParseVersion(p.ResourceVersion))
	}
	release := func(l *api.LedgerSpec) {
		ledger.Release(l, pools, s.spec.Since.Time)
		if newest > kube.ParseVersion(l.Seen[kube.Pools.Name]) {
			ledger.RequireVersion(l, kube.Pools.Name, newest.String())
		}
	}
	_, err = s.editLedger(ctx, func(l *api.LedgerSpec) error {
		release(l)
		return nil
	})
	if !errors.Is(err, store.ErrMissing) {
		return err
	}
	// A replica may be about to make the Ledger, or have sent requests under a lost one.
	blank := s.Timings.Blank(survey.Snapshot, s.now())
	if newest == 0 && blank.Spec.HoldUntil.IsZero() {
		return nil
	}
	release(&blank.Spec)
	_, err = s.ledgerStore().Create(ctx, blank, s.now())
	return err
}

// closeOperations is pending until nothing that a replica has sent can still land,
// and every read shows what did.
func (s *step) closeOperations(ctx context.Context) error {
	l, err := s.editLedger(ctx, func(l *api.LedgerSpec) error { return s.confirm(ctx, l) })
	if errors.Is(err, store.ErrMissing) {
		l = &api.LedgerSpec{}
	} else if err != nil {
		return err
	}
	quiet := latest(s.spec.Since.Add(s.BatchLife), l.HoldUntil.Time)
	for i := range l.Groups {
		g := &l.Groups[i]
		settle := s.Timings.For(g).Settle
		if op := g.Operation; op != nil {
			what := fmt.Sprintf("the resize of pool %s from %d to %d to close", g.Pool, op.From, op.To)
			wait := &pending{what: what, until: op.Expiry.Add(settle)}
			if g.Outage != nil {
				wait.fix = g.Outage.Reason.Message
			}
			return wait
		}
		quiet = latest(quiet, g.QuietUntil.Time)
		// Restoring a minimum goes by the size, which a stale read would get wrong.
		restoresMin := func(p api.HandoverPool) bool { return p.PriorMin > 0 && p.Provider.Key() == g.Key }
		if slices.ContainsFunc(s.spec.Pools, restoresMin) {
			quiet = latest(quiet, g.GrewAt.Add(settle), g.ShrankAt.Add(settle))
		}
	}
	return s.awaitTime(quiet, "the replicas' last requests to settle")
}

// confirm reads back the open operations by the Ledger's own rules, so that a
// release needs no replica.
func (s *step) confirm(ctx context.Context, l *api.LedgerSpec) error {
	var open []*api.Group
	var refs []api.ProviderRef
	for i := range l.Groups {
		if g := &l.Groups[i]; g.Operation != nil && !g.Outage.Active(s.now()) {
			open = append(open, g)
			refs = append(refs, g.Provider)
		}
	}
	nodes, err := s.verify(ctx, refs)
	if err != nil || len(open) == 0 {
		return err
	}
	survey, err := s.survey(ctx)
	if err != nil {
		return err
	}
	return parallel.Try(parallelism, len(open), func(i int) error {
		g := open[i]
		side := ledger.Cluster{Snapshot: survey.Snapshot, Orphaned: true}
		if p := survey.PoolOf(g.Key); p != nil {
			side = ledger.Cluster{Snapshot: survey.Snapshot, Nodes: p.Nodes, Generation: p.Generation}
		}
		obs := ledger.Observation{Opened: s.opened, At: s.now()}
		obs.Group, obs.Err = s.read(ctx, g.Provider, nodes, g.LeavingMachines())
		if Denied(obs.Err) {
			return obs.Err // this caller's lack must not pause the replicas' calls
		}
		s.Timings.For(g).Observe(g, obs, side, s.now())
		return nil
	})
}
