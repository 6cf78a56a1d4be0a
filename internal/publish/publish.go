// Package publish tells the outside what a pass has done: in the reply, the log, Kubernetes
// Events, the status of Pools and PoolGroups, the History and the metrics. It takes plain
// results, and decides nothing. Its subpackages hold the History and the metrics, and find
// and deliver the CloudEvents for the sink.
package publish

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish/metrics"
)

// parallelism bounds the concurrent requests to the API server.
const parallelism = 16

// Cache is the copy of the cluster that the next pass will plan from.
type Cache interface {
	// AwaitVersion returns once the cache has a write.
	AwaitVersion(ctx context.Context, kind *kube.Kind, version kube.Version) error
}

// Config is what a Publisher works with. All of it is required.
type Config struct {
	Client  *kube.Client
	Cache   Cache
	Clock   clock.PassiveClock
	Log     *slog.Logger
	Metrics *metrics.Metrics
}

// Publisher serves all passes of one replica. It is safe for concurrent use.
type Publisher struct {
	Config
	// recentEvents holds the names of the Kubernetes Events written lately.
	recentEvents *lru.Cache
	// told paces the Events about stuck pods, and failures the reports of failed passes.
	told, failures *rate.Limiter
}

// New returns a Publisher.
func New(c Config) *Publisher {
	return &Publisher{
		Config:       c,
		recentEvents: lru.New(maxRecentEvents),
		told:         rate.NewLimiter(rate.Every(repeatAfter/maxTold), maxTold),
		failures:     rate.NewLimiter(rate.Every(failureInterval), 1),
	}
}

func (p *Publisher) now() time.Time { return api.At(p.Clock.Now()).Time }

// Report gathers what one pass has to tell. It is for one goroutine.
type Report struct {
	publisher *Publisher
	log       *slog.Logger
	metrics   *metrics.Metrics

	// decided gathers what the rounds have committed.
	decided events.Plan
	// newDryRun says that the sink is told of a dry run that it did not know.
	newDryRun bool
	// events and removals, which are entries of the History, are written when the pass ends.
	events   []*corev1.Event
	removals []api.Removal
}

// NewReport begins the report of a pass.
func (p *Publisher) NewReport() *Report {
	return &Report{publisher: p, log: p.Log, metrics: p.Metrics, decided: events.NewPlan(p.now())}
}

// roundReport is a Report while it takes in one round.
type roundReport struct {
	eventRecorder
	*Round
}

// AddRound takes in a round that has committed and acted.
func (r *Report) AddRound(ctx context.Context, round *Round, actions Actions) {
	committed := roundReport{r.at(round.CommittedAt), round}
	committed.reportNotes(ctx)
	committed.reportRequests(actions.Requests)
	committed.reportUnsentResizes()
	committed.reportUnhealthy()
	committed.reportDrains()
	committed.reportCancellations()
	committed.recordHistory()
	committed.reportOutbox()

	acted := roundReport{r.now(), round}
	acted.reportRefusedPDBs(actions.RefusedPDBs)
	acted.reportDrainSteps(actions.DrainSteps)
}

// AddProblems takes in what is still wrong after the last round of a pass.
func (r *Report) AddProblems(last *Round) {
	report := roundReport{r.now(), last}
	report.reportDeadlines()
	report.reportWarnings()
	report.reportStuck()
	report.reportOverdueEvents()
	report.reportPinned()
}

// Flush writes the History and the Events. Both are a courtesy: a failure is only logged.
func (r *Report) Flush(ctx context.Context) {
	r.writeHistory(ctx)
	r.writeEvents(ctx)
}

// Reply returns the plan of a pass's last round, which may be nil, with the decisions of all rounds in it.
func (r *Report) Reply(last *Round) (events.Outcome, events.Plan) {
	reply := r.decided
	if last != nil {
		reply = r.withDecisions(last)
	}
	if len(reply.Resizes)+len(reply.Drains)+len(reply.CalledOff)+len(r.decided.Replacements) == 0 {
		return events.OutcomeNoChange, reply
	}
	return events.OutcomeDecided, reply
}

func (r *Report) withDecisions(last *Round) events.Plan {
	reply := last.Decision.Plan
	reply.Resizes = r.decided.Resizes
	reply.Drains = r.decided.Drains
	reply.CalledOff = r.decided.CalledOff
	reply.Draining = slices.DeleteFunc(reply.Draining, func(d events.Drain) bool { return listsNode(reply.Drains, d.Node) })
	reply.Replacements = slices.DeleteFunc(reply.Replacements, func(replacement events.Replacement) bool {
		return replacement.Phase == events.ReplacementCalledOff
	})
	reply.Replacements = append(reply.Replacements, r.decided.Replacements...)
	reply.WakeAt = nil
	if at := last.After.Spec.WakeAt; !at.IsZero() {
		reply.WakeAt = new(at.UTC())
	}
	return reply
}

func listsNode(drains []events.Drain, node string) bool {
	return slices.ContainsFunc(drains, func(d events.Drain) bool { return d.Node == node })
}
