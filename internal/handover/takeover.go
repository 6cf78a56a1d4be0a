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
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/provider"
)

var takeoverPhases = []phase{
	{api.HandoverStopping, "Scaling the old autoscaler to 0", (*step).stop},
	// The guard does the waiting, and repeats it in every later phase.
	{api.HandoverWaiting, "Waiting until it is gone", (*step).takeLeases},
	{api.HandoverDisabling, "Turning off the provider's autoscaler", (*step).disable},
	{api.HandoverSettling, "Letting accepted resizes settle", (*step).awaitSettled},
	{api.HandoverClearing, "Lifting leftover taints", (*step).clearLeftovers},
	{api.HandoverActivating, "Activating the Pools", (*step).activate},
}

// BeginTakeover records a proposal, or adds it to the takeover that is under way.
func (d *Driver) BeginTakeover(ctx context.Context, t *Takeover, timeout time.Duration) (*api.Handover, error) {
	return d.begin(ctx, func(spec *api.HandoverSpec) error {
		if spec.Releasing() {
			return errReleasing
		}
		resumes := spec.UnderWay() && !spec.Halted
		spec.Timeout.Duration = timeout
		grew := t.addTo(spec)
		if resumes && !grew {
			extend(spec, d.now())
		} else {
			enter(spec, api.HandoverStopping, d.now())
		}
		return nil
	})
}

// addTo keeps the prior state that spec has already, and reports whether there is new work.
func (t *Takeover) addTo(spec *api.HandoverSpec) (grew bool) {
	autoscalers := t.addAutoscalers(spec)
	pools := t.addPools(spec)
	return autoscalers || pools
}

func (t *Takeover) addAutoscalers(spec *api.HandoverSpec) (grew bool) {
	for _, c := range t.Candidates {
		i := indexOf(spec.Autoscalers, c.Key())
		switch {
		case !c.Chosen:
		case i < 0:
			spec.Autoscalers = append(spec.Autoscalers, c.Autoscaler)
			grew = true
		case c.LeaseNamespace != "":
			spec.Autoscalers[i].LeaseNamespace = c.LeaseNamespace
			spec.Autoscalers[i].Command = c.Command
			grew = true
		case c.Replicas > 0:
			grew = true
		}
	}
	return grew
}

func (t *Takeover) addPools(spec *api.HandoverSpec) (grew bool) {
	for i := range spec.Pools {
		if p := &spec.Pools[i]; !slices.ContainsFunc(t.groups, func(g group) bool { return g.pool.Name == p.Name }) {
			p.Taken = true // by an earlier takeover, or its Pool is gone
		}
	}
	for _, g := range t.groups {
		next := *g.pool
		next.GroupID = g.ID
		i := slices.IndexFunc(spec.Pools, func(p api.HandoverPool) bool { return p.Name == next.Name })
		switch {
		case i < 0:
			spec.Pools = append(spec.Pools, next)
			grew = true
		case spec.Pools[i].GroupID != next.GroupID:
			spec.Pools[i] = next
			grew = true
		case spec.Pools[i].Taken || spec.Pools[i].Retire != next.Retire || spec.Pools[i].RetireInSpec != next.RetireInSpec:
			// What an earlier takeover wrote into the spec is not its owner's word.
			inSpec := next.RetireInSpec && !spec.Pools[i].SetsRetire()
			spec.Pools[i].Taken = false
			spec.Pools[i].Retire, spec.Pools[i].RetireInSpec = next.Retire, inSpec
			grew = true
		}
	}
	return grew
}

// guardTakeover looks again before every change: an autoscaler can come back at any time.
func (s *step) guardTakeover(ctx context.Context) error {
	paused, err := kube.Paused(ctx, s.Client)
	switch {
	case err != nil:
		return fmt.Errorf("look for a pause: %w", err)
	case paused:
		return &pending{what: "the pause to end", fix: "run sluice resume"}
	case s.spec.Phase == api.HandoverStopping:
		return nil
	}
	return s.stopped(ctx)
}

func (s *step) stop(ctx context.Context) error {
	for i, a := range s.spec.Autoscalers {
		err := s.scale(ctx, a, func(present int32) (int32, error) {
			if present > 0 {
				s.spec.Autoscalers[i].Replicas = present
			}
			return 0, s.save(ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func untaken(p *api.HandoverPool) bool { return !p.Taken }

// takenGroups reads the groups that this takeover is about.
func (s *step) takenGroups(ctx context.Context) ([]group, error) {
	groups, err := s.readGroups(ctx, s.spec, untaken)
	if i := slices.IndexFunc(groups, func(g group) bool { return g.gone }); err == nil && i >= 0 {
		return nil, haltf("the group of pool %s was deleted or made anew", groups[i].pool.Name)
	}
	return groups, err
}

// toDisable lists what still keeps Sluice from having the groups to itself.
func toDisable(groups []group) []change {
	var changes []change
	for _, g := range groups {
		if g.Autoscale {
			changes = append(changes, change{g, provider.Tuning{Autoscale: new(false)}})
		}
		if g.pool.Retire && g.Min > 0 {
			changes = append(changes, change{g, provider.Tuning{Min: new(0)}})
		}
	}
	return changes
}

func (s *step) disable(ctx context.Context) error {
	groups, err := s.takenGroups(ctx)
	if err != nil {
		return err
	}
	for _, g := range groups {
		g.pool.PriorAutoscale = g.pool.PriorAutoscale || g.Autoscale
		if g.pool.Retire && g.Min > 0 {
			g.pool.PriorMin = g.Min
		}
	}
	return s.tune(ctx, toDisable(groups))
}

// settledGroups is takenGroups for when reads no longer lag behind the last resize.
func (s *step) settledGroups(ctx context.Context) ([]group, error) {
	groups, err := s.takenGroups(ctx)
	if err != nil {
		return nil, err
	}
	if undone := toDisable(groups); len(undone) > 0 {
		return nil, haltf("the provider no longer shows %s: %s", undone[0], terraformFix)
	}
	for _, g := range groups {
		live := 0
		for _, m := range g.Members {
			if m.State != provider.Deleting {
				live++
			}
		}
		// Until then, a leftover taint may be on a machine that is about to go.
		if live > g.Size {
			return nil, &pending{what: fmt.Sprintf("the provider to bring pool %s down to its size of %d", g.pool.Name, g.Size)}
		}
	}
	return groups, nil
}

func (s *step) awaitSettled(ctx context.Context) error {
	settled := latest(s.spec.Since.Add(s.Timings.LongestSettle()), s.spec.QuietUntil.Time)
	if err := s.awaitTime(settled, "the last requests to settle"); err != nil {
		return err
	}
	_, err := s.settledGroups(ctx)
	return err
}

func (s *step) clearLeftovers(ctx context.Context) error {
	groups, err := s.settledGroups(ctx)
	if err != nil {
		return err
	}
	// The annotations go first: a node must not take pods while its machine is the next to go.
	for _, g := range groups {
		clearer, ok := s.Providers[g.pool.Provider.Cloud()].(provider.LeftoverClearer)
		if !ok || len(g.AutoscalerChose) == 0 {
			continue
		}
		if err := clearer.ClearLeftovers(ctx, g.Group); err != nil {
			return fmt.Errorf("pool %s: %w", g.pool.Name, err)
		}
	}
	return s.editNodes(ctx, liftLeftovers(groups))
}

func (s *step) activate(ctx context.Context) error {
	_, err := s.editLedger(ctx, func(l *api.LedgerSpec) error {
		for _, p := range s.spec.Pools {
			if !p.Taken {
				ledger.TakeOver(l, p.Name, p.Provider.Key())
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, store.ErrMissing) {
		return err
	}
	// Destinations come first, so that a retiring pool finds somewhere to add capacity.
	for _, retire := range []bool{false, true} {
		for _, p := range s.spec.Pools {
			if !p.Taken && p.Retire == retire {
				if err := s.activatePool(ctx, p); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *step) activatePool(ctx context.Context, p api.HandoverPool) error {
	live := &api.Pool{}
	err := s.Client.Get(ctx, kube.Pools, "", p.Name, live)
	switch {
	case apierrors.IsNotFound(err), err == nil && live.Spec.Provider.Key() != p.Provider.Key():
		return haltf("pool %s was deleted", p.Name)
	case err == nil:
		err = s.setMode(ctx, live, api.ModeActive, p.SetsRetire() || live.Spec.Retire)
	}
	if err != nil {
		return fmt.Errorf("activate pool %s: %w", p.Name, err)
	}
	return nil
}

// setMode writes nothing if the Pool is that way already.
func (d *Driver) setMode(ctx context.Context, p *api.Pool, mode api.Mode, retire bool) error {
	if p.Spec.Mode == mode && p.Spec.Retire == retire {
		return nil
	}
	value := "null"
	if retire {
		value = "true"
	}
	patch := fmt.Appendf(nil, `{"spec":{"mode":%q,"retire":%s}}`, mode, value)
	return d.Client.Patch(ctx, kube.Pools, "", p.Name, patch, &api.Pool{})
}

func (s *step) finishTakeover() {
	for i := range s.spec.Pools {
		if p := &s.spec.Pools[i]; !p.Taken {
			p.Taken = true
			p.TakenAt = api.At(s.now())
		}
	}
	enter(s.spec, api.HandoverDone, s.now())
}
