package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/snapshot"
)

// editLedger changes the Ledger by compare-and-swap, and returns it as it then is.
func (s *step) editLedger(ctx context.Context, edit func(*api.LedgerSpec) error) (spec *api.LedgerSpec, err error) {
	ledgers := store.Store{Client: s.Client}
	err = retry.OnError(retry.DefaultRetry, func(err error) bool { return errors.Is(err, store.ErrConflict) }, func() error {
		l, err := ledgers.Read(ctx)
		if err != nil {
			return err
		}
		old := l.Spec.DeepCopy()
		spec = &l.Spec
		if err = edit(spec); err == nil && (ledger.Differs(old, spec) || old.Seen[kube.Pools.Name] != spec.Seen[kube.Pools.Name]) {
			_, err = ledgers.Swap(ctx, l, s.now())
		}
		return err
	})
	return spec, err
}

// survey sorts the live Nodes into their Pools.
func (s *step) survey(ctx context.Context) (*plan.Survey, error) {
	store := cluster.NewStore()
	for _, kind := range []*kube.Kind{kube.Pools, kube.Nodes} {
		if _, err := s.Client.ListAll(ctx, kind, store.Put); err != nil {
			return nil, err
		}
	}
	return plan.NewSurvey(store.Snapshot()), nil
}

// fence makes every replica see mode Observe before it can claim anything more.
// One that has already planned loses its write to this one. One that has not
// finds here a version of the Pools that its cache must reach first. The
// Ledger also records the release, which so outlasts a sync of the Pools' manifests.
func (s *step) fence(ctx context.Context) error {
	survey, err := s.survey(ctx)
	if err != nil {
		return err
	}
	var newest kube.Version
	release := &api.Release{Since: s.spec.Since}
	for _, p := range survey.Snapshot.Pools {
		release.Pools = append(release.Pools, p.Name)
		newest = max(newest, kube.ParseVersion(p.ResourceVersion))
	}
	callOff := func(l *api.LedgerSpec) error {
		l.Released = release
		if newest > kube.ParseVersion(l.Seen[kube.Pools.Name]) {
			if l.Seen == nil {
				l.Seen = map[string]string{}
			}
			l.Seen[kube.Pools.Name] = newest.String()
		}
		for i := range l.Groups {
			g := &l.Groups[i]
			g.Removals = slices.DeleteFunc(g.Removals, func(v api.NodeRemoval) bool { return v.Cancellable() })
			ledger.Abandon(g)
			g.Retarget(0)
		}
		return nil
	}
	if _, err = s.editLedger(ctx, callOff); !errors.Is(err, store.ErrMissing) {
		return err
	}
	// A replica may be about to make the Ledger, or have sent requests under a lost one.
	blank := ledger.New(time.Time{})
	if slices.ContainsFunc(survey.Snapshot.Pools, func(p *api.Pool) bool { return p.Status.Ledger != "" }) ||
		slices.ContainsFunc(survey.Nodes, func(n *snapshot.Node) bool { return n.DrainTainted }) {
		blank = ledger.New(s.now().Add(s.Lifetime + s.settle()))
	} else if newest == 0 {
		return nil
	}
	if err := callOff(&blank.Spec); err != nil {
		return err
	}
	_, err = store.Store{Client: s.Client}.Swap(ctx, blank, s.now())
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
		settle := s.Rules(g).Settle
		if op := g.Operation; op != nil {
			wait := &pending{what: fmt.Sprintf("the resize of pool %s from %d to %d to close", g.Pool, op.From, op.To), until: op.Expiry.Add(settle)}
			if g.Outage != nil {
				wait.fix = g.Outage.Reason.Message
			}
			return wait
		}
		quiet = latest(quiet, g.QuietUntil.Time)
		// Restoring a minimum goes by the size, which a stale read would get wrong.
		if slices.ContainsFunc(s.spec.Pools, func(p api.HandoverPool) bool { return p.PriorMin > 0 && p.Provider.Key() == g.Key }) {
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
			open, refs = append(open, g), append(refs, g.Provider)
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
	return inParallel(len(open), func(i int) error {
		g := open[i]
		side := ledger.Cluster{Snapshot: survey.Snapshot, Orphaned: true}
		if p := survey.PoolOf(g.Key); p != nil {
			side = ledger.Cluster{Snapshot: survey.Snapshot, Nodes: p.Nodes, Generation: p.Generation}
		}
		var machines []string
		for _, v := range g.Removals {
			if v.Machine != "" {
				machines = append(machines, v.Machine)
			}
		}
		obs := ledger.Observation{Opened: s.opened, At: s.now()}
		if obs.Group, obs.Err = s.read(ctx, g.Provider, nodes, machines); Denied(obs.Err) {
			return obs.Err // this caller's lack must not pause the replicas' calls
		}
		s.Rules(g).Observe(g, obs, side, s.now())
		return nil
	})
}
