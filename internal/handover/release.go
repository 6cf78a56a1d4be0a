package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
)

var releasePhases = []phase{
	{api.HandoverObserving, "Putting the Pools in mode Observe", (*step).observe},
	{api.HandoverFencing, "Calling off drains", (*step).fence},
	{api.HandoverClosing, "Waiting for open resizes to close", (*step).closeOperations},
	{api.HandoverSweeping, "Removing Sluice's taints and budgets", (*step).sweep},
	{api.HandoverRaising, "Restoring the provider's minimums", (*step).raise},
	{api.HandoverEnabling, "Restoring the provider's autoscaler", (*step).enable},
	{api.HandoverStarting, "Restoring the old autoscaler's replicas", (*step).start},
}

// BeginRelease turns the record round, whatever state it is in, or makes one.
func (d *Driver) BeginRelease(ctx context.Context, timeout time.Duration) (*api.Handover, error) {
	return d.begin(ctx, func(spec *api.HandoverSpec) error {
		now := d.now()
		spec.Timeout.Duration = timeout
		switch {
		case spec.Releasing() && !spec.Halted:
			extend(spec, now)
			return nil
		// A step that read the record as a takeover may act until its permit ends.
		case spec.Phase == api.HandoverDone:
			spec.QuietUntil = api.At(latest(spec.QuietUntil.Time, spec.Since.Add(d.Lifetime)))
		case spec.UnderWay() && !spec.Releasing():
			spec.QuietUntil = api.At(latest(spec.QuietUntil.Time, now.Add(d.Lifetime)))
		}
		enter(spec, api.HandoverObserving, now)
		return nil
	})
}

func isReleased(p *pool.Pool) bool { return p.Observes() && !p.Spec.Retire }

// poolsInForce returns the live Pools, with what a takeover or release overrides.
func (d *Driver) poolsInForce(ctx context.Context) ([]*pool.Pool, error) {
	snap := &snapshot.Snapshot{}
	var err error
	snap.Pools, err = kube.All[*api.Pool](ctx, d.Client, kube.Pools)
	if err != nil {
		return nil, err
	}
	h, err := d.Read(ctx)
	if err != nil {
		return nil, err
	}
	if h != nil {
		snap.Handovers = []*api.Handover{h}
	}
	l, err := d.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	return pool.NewSurveyUnder(snap, l).Pools, nil
}

// guardRelease keeps two autoscalers from ever being in charge together. From the
// fence on no manifest can activate a Pool, but a command or a new Pool still can.
func (s *step) guardRelease(ctx context.Context) error {
	if s.spec.Phase == api.HandoverObserving || s.spec.Phase == api.HandoverFencing {
		return nil
	}
	pools, err := s.poolsInForce(ctx)
	if i := slices.IndexFunc(pools, func(p *pool.Pool) bool { return !p.Observes() }); i >= 0 {
		return haltf("someone has made pool %s %s meanwhile", pools[i].Name, pools[i].OwnMode())
	}
	return err
}

// observe takes in every Pool, not only those of the record: the autoscaler that
// comes back may serve them all.
func (s *step) observe(ctx context.Context) error {
	pools, err := kube.All[*api.Pool](ctx, s.Client, kube.Pools)
	if err != nil {
		return err
	}
	err = parallel.Try(parallelism, len(pools), func(i int) error {
		if err := s.setMode(ctx, pools[i], api.ModeObserve, false); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("put pool %s in mode Observe: %w", pools[i].Name, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.awaitTime(s.spec.QuietUntil.Time, "the takeover's last step to settle")
}

func (s *step) sweep(ctx context.Context) error {
	l, err := s.readLedger(ctx)
	if err != nil {
		return err
	}
	if err := s.editNodes(ctx, liftOurs(l)); err != nil {
		return err
	}
	pdbs, err := s.temporaryPDBs(ctx)
	if err != nil {
		return err
	}
	return parallel.Try(parallelism, len(pdbs), func(i int) error {
		b := &pdbs[i]
		if err := s.Client.Delete(ctx, kube.PDBs, b.Namespace, b.Name, b.UID); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete the temporary PDB %s/%s: %w", b.Namespace, b.Name, err)
		}
		return nil
	})
}

// readLedger returns an empty record if there is no Ledger.
func (d *Driver) readLedger(ctx context.Context) (*api.LedgerSpec, error) {
	l, err := d.ledgerStore().Read(ctx)
	if errors.Is(err, store.ErrMissing) {
		return &api.LedgerSpec{}, nil
	}
	if err != nil {
		return nil, err
	}
	return &l.Spec, nil
}

// toRaise leaves alone a minimum that someone has set since.
func toRaise(groups []group) []change {
	var changes []change
	for _, g := range groups {
		if least := min(g.pool.PriorMin, g.Max); !g.gone && g.Min == 0 && least > 0 {
			changes = append(changes, change{g, provider.Tuning{Min: &least}})
		}
	}
	return changes
}

func toEnable(groups []group) []change {
	var changes []change
	for _, g := range groups {
		if !g.gone && g.pool.PriorAutoscale && !g.Autoscale {
			changes = append(changes, change{g, provider.Tuning{Autoscale: new(true)}})
		}
	}
	return changes
}

func (s *step) raise(ctx context.Context) error {
	groups, err := s.readGroups(ctx, s.spec, func(p *api.HandoverPool) bool { return p.PriorMin > 0 })
	if err == nil {
		err = s.tune(ctx, toRaise(groups))
	}
	if err != nil {
		return err
	}
	// A minimum can carry a size, which must not land after an autoscaler's own.
	return s.awaitTime(s.spec.QuietUntil.Time, "the new minimums to settle")
}

func (s *step) enable(ctx context.Context) error {
	groups, err := s.readGroups(ctx, s.spec, func(p *api.HandoverPool) bool { return p.PriorAutoscale })
	if err != nil {
		return err
	}
	return s.tune(ctx, toEnable(groups))
}

// start leaves alone a Deployment that someone has scaled up since.
func (s *step) start(ctx context.Context) error {
	if err := s.freeLeases(ctx); err != nil {
		return err
	}
	for _, a := range s.spec.Autoscalers {
		err := s.scale(ctx, a, func(present int32) (int32, error) {
			if present > 0 {
				return present, nil
			}
			return a.Replicas, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// forget deletes the record. A conflict means that it has a successor already.
func (s *step) forget(ctx context.Context) error {
	if s.private != nil {
		return nil
	}
	err := s.Client.Delete(ctx, kube.Handovers, "", api.HandoverName, s.stored.UID)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete the Handover: %w", err)
	}
	return nil
}
