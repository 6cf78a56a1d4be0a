// Package bookkeeper does what the bill needs and no pass may wait for: it reads the cloud's list prices
// into the Ledger, and adds to the History's record of usage. Each replica has one. It works only when a
// pass has shown that there is work, so what a replica leaves undone, the next pass of any replica finds again.
package bookkeeper

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/bill"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/publish/history"
	"sluice.dev/sluice/internal/usage"
)

const (
	// jobTimeout bounds each job.
	jobTimeout = time.Minute
	// recheckAfter is how long a replica trusts that the History has its last sample.
	recheckAfter = 10 * time.Minute
	// retryAfter is how long a job rests once its result could not be stored, as where a CRD is too old.
	retryAfter = time.Minute
)

// Config is what a Bookkeeper works with. All of it is required.
type Config struct {
	Client    *kube.Client
	Providers map[api.Cloud]provider.Provider
	Clock     clock.PassiveClock
	Log       *slog.Logger
}

// note is how a pass has left the cluster.
type note struct {
	survey *pool.Survey
	ledger *api.Ledger
	sample api.UsageSample
}

// Bookkeeper is safe for concurrent use.
type Bookkeeper struct {
	Config
	prices, samples chan note
	cancel          context.CancelFunc
	closing         chan struct{}
	running         sync.WaitGroup

	// askedAt is when the job for prices last read them.
	askedAt time.Time
	// The rest belongs to the job for usage: when it last failed, and what it last recorded, from the Ledger of that version.
	failedAt      time.Time
	sampled       api.UsageSample
	ledgerVersion string
}

// Start returns a Bookkeeper that works until it is closed.
func Start(c Config) *Bookkeeper {
	ctx, cancel := context.WithCancel(context.Background())
	b := &Bookkeeper{Config: c, prices: make(chan note, 1), samples: make(chan note, 1), cancel: cancel, closing: make(chan struct{})}
	b.running.Go(func() { b.work(ctx, b.prices, b.refreshPrices) })
	b.running.Go(func() { b.work(ctx, b.samples, b.recordUsage) })
	return b
}

// Note hands over the end of a pass, in place of any that still waits. It never blocks.
// Nobody may change the survey or the Ledger afterwards.
func (b *Bookkeeper) Note(survey *pool.Survey, l *api.Ledger, plan events.Plan) {
	n := note{survey, l, bill.Sample(survey, &l.Spec, plan)}
	for _, queue := range []chan note{b.prices, b.samples} {
		select {
		case <-queue:
		default:
		}
		select {
		case queue <- n:
		default: // a pass that ended at the same moment is as good
		}
	}
}

// Close finishes the work at hand, and gives up after grace.
func (b *Bookkeeper) Close(grace time.Duration) {
	close(b.closing)
	timer := time.AfterFunc(grace, b.cancel)
	b.running.Wait()
	timer.Stop()
	b.cancel()
}

func (b *Bookkeeper) work(ctx context.Context, queue chan note, job func(context.Context, note)) {
	run := func(n note) {
		ctx, cancel := context.WithTimeout(ctx, jobTimeout)
		defer cancel()
		job(ctx, n)
	}
	for {
		select {
		case n := <-queue:
			run(n)
		case <-b.closing:
			select {
			case n := <-queue:
				run(n)
			default:
			}
			return
		}
	}
}

// recordUsage looks at the History again whenever the Ledger has changed: another replica may have recorded something else.
func (b *Bookkeeper) recordUsage(ctx context.Context, n note) {
	sample := n.sample
	if sample.At.Sub(b.failedAt) < retryAfter {
		return
	}
	recent := sample.At.Sub(b.sampled.At.Time) < recheckAfter
	if recent && n.ledger.ResourceVersion == b.ledgerVersion && usage.Same(&sample, &b.sampled) {
		return
	}
	err := history.Update(ctx, b.Client, func(h *api.HistorySpec) bool { return usage.Record(h, sample, n.survey.Currency) })
	if err != nil {
		b.Log.Warn("usage not recorded", "error", err)
		b.failedAt = sample.At.Time
		return
	}
	b.sampled, b.ledgerVersion = sample, n.ledger.ResourceVersion
}

func (b *Bookkeeper) refreshPrices(ctx context.Context, n note) {
	pricer, keys := n.survey.PriceSource(b.Providers)
	if pricer == nil && n.ledger.Spec.Prices != nil {
		b.storePrices(ctx, func(spec *api.LedgerSpec) (changed bool) {
			ledger.ForgetPrices(spec)
			return true
		})
	}
	now := b.Clock.Now()
	if !ledger.PricesDue(&n.ledger.Spec, keys, now) || now.Sub(b.askedAt) < retryAfter {
		return
	}
	b.askedAt = now
	prices, err := pricer.Prices(ctx)
	if err != nil {
		b.Log.Warn("list prices not read", "error", err)
	}
	b.storePrices(ctx, func(spec *api.LedgerSpec) (changed bool) {
		if err != nil {
			ledger.RecordPriceFailure(spec, err, now)
			return false
		}
		return ledger.RecordPrices(spec, keys, prices, now)
	})
}

// storePrices edits the Ledger. A change of price is no event, so it gets a wake-up: pods may wait for it under a cap.
func (b *Bookkeeper) storePrices(ctx context.Context, edit func(*api.LedgerSpec) (changed bool)) {
	now := b.Clock.Now()
	_, err := store.Store{Client: b.Client}.Update(ctx, retry.DefaultBackoff, now, func(spec *api.LedgerSpec) (bool, error) {
		changed := edit(spec)
		if changed {
			ledger.WakeWithin(spec, time.Second, now)
		}
		return true, nil
	})
	if err != nil {
		b.Log.Warn("list prices not stored", "error", err)
	}
}
