package engine

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
)

const (
	// A replica writes nominationsPerSecond, after a first nominationBurst, and nominationBatch between two looks at the cluster.
	nominationsPerSecond, nominationBurst, nominationBatch = 200, 1000, 64
	// steeringSpan is how long it goes on after the last pass that asked for it.
	steeringSpan = 10 * time.Second
	// refusalPause follows a write that the API server has refused.
	refusalPause = 10 * time.Second
)

// steerer writes nominations in the background. The scheduler clears them all whenever a node comes, and
// a node that starts before they are back gets other pods: there is no time for an event and a pass.
//
// It needs no permit, since a nomination only reserves a place until the scheduler's next try. Each is for
// the version of the pod that was planned from, so none can replace one that the scheduler has made since.
type steerer struct {
	*Engine
	budget *rate.Limiter
	order  atomic.Pointer[steeringOrder]
	wake   chan struct{}
}

// steeringOrder is a pass's word to steer, by the Ledger that it has left.
type steeringOrder struct {
	ledger *api.LedgerSpec
	until  time.Time
}

func newSteerer(e *Engine) *steerer {
	return &steerer{Engine: e, budget: rate.NewLimiter(nominationsPerSecond, nominationBurst), wake: make(chan struct{}, 1)}
}

// handToSteerer starts or stops it, as the round's plan says.
func (r *round) handToSteerer() {
	switch {
	case r.steerer == nil:
	case r.out.Steering:
		r.steerer.order.Store(&steeringOrder{ledger: r.stored.Spec.DeepCopy(), until: r.now().Add(steeringSpan)})
		select {
		case r.steerer.wake <- struct{}{}:
		default:
		}
	default:
		r.steerer.order.Store(nil)
	}
}

func (s *steerer) run(ctx context.Context) {
	for ctx.Err() == nil {
		if order := s.order.Load(); order != nil && s.now().Before(order.until) && s.Ready() == nil {
			s.steer(ctx, order.ledger)
			continue
		}
		select {
		case <-s.wake:
		case <-ctx.Done():
		}
	}
}

// steer looks at the cluster once, and returns when another look is worth its time.
func (s *steerer) steer(ctx context.Context, ledger *api.LedgerSpec) {
	began := time.Now()
	view := s.cache.View()
	due := plan.Nominations(plan.Input{
		Survey: pool.NewSurveyUnder(view.Snapshot, ledger), Ledger: ledger, Now: s.now(), Timing: s.Settings.timing(),
	})
	rested := time.Now().Add(time.Since(began)) // planning takes at most half of a core

	newest, refusal := s.write(ctx, due[:min(len(due), nominationBatch)])
	if refusal != nil {
		s.Log.Warn("pods not nominated", "error", refusal)
		rested = time.Now().Add(refusalPause)
	}
	select {
	case <-time.After(time.Until(rested)):
	case <-ctx.Done():
	}
	s.cache.Arrives(ctx, kube.Pods, newest)
	s.cache.AwaitChange(ctx, view.Generation)
}

// write returns the newest version that it has made, and the first error that is no lost race.
func (s *steerer) write(ctx context.Context, due []plan.Nomination) (newest kube.Version, refusal error) {
	if len(due) == 0 {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, batchLife)
	defer cancel()
	versions := make([]kube.Version, len(due))
	errs := make([]error, len(due))
	parallel.Each(parallelism, len(due), func(i int) {
		if s.budget.Wait(ctx) == nil {
			pod := due[i].Pod
			versions[i], errs[i] = s.Client.Nominate(ctx, pod.Namespace, pod.Name, kube.Version(pod.Queued), due[i].Node)
		}
	})
	s.Log.Debug("pods nominated", "pods", len(due))
	for _, err := range errs {
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !errors.Is(err, ctx.Err()) {
			return slices.Max(versions), err
		}
	}
	return slices.Max(versions), nil
}
