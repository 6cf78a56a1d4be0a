package publish

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/reason"
)

const (
	// failingAfter is how long passes must have failed, with none succeeding, before Pools stop being Ready.
	failingAfter = 30 * time.Second
	// failureInterval is the least time between one replica's reports of a failure.
	failureInterval = 10 * time.Second
	// failureTimeout bounds a report. What failed the pass may well fail it too.
	failureTimeout = 2 * time.Second
)

// ReportFailure says on every Pool that a pass has failed, and why. It uses neither the Ledger nor the
// caches, which may be the cause. The condition holds when the failures began, so no replica has to
// remember that, and the next pass that succeeds removes it.
func (p *Publisher) ReportFailure(ctx context.Context, cause error) {
	now := p.now()
	if !p.failures.AllowN(now, 1) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), failureTimeout)
	defer cancel()
	pools, err := kube.All[*api.Pool](ctx, p.Client, kube.Pools)
	if err != nil {
		p.Log.Warn("failure not reported", "error", err)
		return
	}
	message := strings.ReplaceAll(cause.Error(), "\n", "; ")
	parallel.Each(parallelism, len(pools), func(i int) {
		w := writeStatus(ctx, p, pools[i], func(pool *api.Pool) {
			conditions{&pool.Status.Conditions, pool.Generation, now}.setFailing(message)
		})
		if w.err != nil && !w.written {
			p.Log.Warn("failure not reported", "object", reason.Pool(pools[i].Name), "error", w.err)
		}
	})
	if failure := FailureOf(pools); failure != nil && now.Sub(failure.Since) >= failingAfter {
		report := p.NewReport()
		report.now().recordEventOnce(ledgerRef, corev1.EventTypeWarning, string(events.CodePassFailed), "", func() string {
			return message
		})
		report.writeEvents(ctx)
	}
}

func (c conditions) setFailing(cause string) {
	c.set(api.ConditionFailing, metav1.ConditionTrue, string(events.CodePassFailed), cause)
	since := meta.FindStatusCondition(*c.list, api.ConditionFailing).LastTransitionTime.Time
	if c.now.Sub(since) >= failingAfter {
		failure := Failure{Since: since, Cause: cause}
		c.set(api.ConditionReady, metav1.ConditionFalse, string(events.CodePassFailed), failure.String())
	}
}

// Failure is a run of passes that have failed.
type Failure struct {
	Since time.Time `json:"since"`
	// Cause is the error of the last.
	Cause string `json:"cause"`
	// Lasting says that it is more than a passing fault.
	Lasting bool `json:"lasting"`
}

// FailureOf returns what the Pools say of failing passes, or nil if the last one succeeded.
func FailureOf(pools []*api.Pool) *Failure {
	for _, p := range pools {
		failing := meta.FindStatusCondition(p.Status.Conditions, api.ConditionFailing)
		if failing == nil || p.DeletionTimestamp != nil {
			continue
		}
		ready := meta.FindStatusCondition(p.Status.Conditions, api.ConditionReady)
		lasting := ready != nil && ready.Reason == failing.Reason
		return &Failure{Since: failing.LastTransitionTime.UTC(), Cause: failing.Message, Lasting: lasting}
	}
	return nil
}

func (f Failure) String() string {
	return fmt.Sprintf("every pass since %s has failed: %s", display.Time(f.Since), f.Cause)
}
