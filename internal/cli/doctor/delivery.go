package doctor

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish"
)

const (
	// grace covers a PingSource's period, a pass and clock skew.
	grace = 2 * time.Minute
	// tickWindow reaches into the third period back.
	tickWindow = 2 * publish.HeartbeatPeriod
	// eventWindow keeps clear of the hour after which Kubernetes drops an Event.
	eventWindow = 3 * publish.HeartbeatPeriod

	fixTicks = "read the logs of sluice source and sluice serve, or look at the PingSource and its Trigger; " +
		"a NetworkPolicy or a missing role binding may keep the sender out"
	fixEvents = "read the log of sluice source, or look at the ApiServerSource, its ServiceAccount's permissions and the Triggers"
)

// lastHeartbeat returns the start of the latest period, from the one around since, that has a heartbeat, or else zero.
func (e *exam) lastHeartbeat(ctx context.Context, heartbeat publish.Heartbeat, since time.Time) (time.Time, error) {
	const length = publish.HeartbeatPeriod
	for t := e.Now.Add(grace).Truncate(length); t.Add(length).After(since); t = t.Add(-length) {
		if err := e.Client.Get(ctx, kube.Events, metav1.NamespaceDefault, heartbeat.EventName(t), &corev1.Event{}); err == nil {
			return t, nil
		} else if !apierrors.IsNotFound(err) {
			return time.Time{}, err
		}
	}
	return time.Time{}, nil
}

func period(start time.Time) string {
	return fmt.Sprintf("between %s and %s UTC",
		start.UTC().Format("15:04"), start.Add(publish.HeartbeatPeriod).UTC().Format("15:04"))
}

// passes reads the Pools for itself, since the other checks end at a Ledger that cannot be read.
// It finds nothing to say while passes succeed: ticks has that.
func (e *exam) passes(ctx context.Context) {
	pools, err := kube.All[*api.Pool](ctx, e.Client, kube.Pools)
	if err != nil {
		return // the next step reports that
	}
	const fix = "mend that cause; the log of sluice serve has each failure"
	switch failure := publish.FailureOf(pools); {
	case failure == nil:
	case failure.Lasting:
		e.add("passes", Fail, failure.String(), fix)
	default:
		e.add("passes", Warn, failure.String(), fix)
	}
}

func (e *exam) ticks(ctx context.Context) {
	if e.ledger != nil {
		if due := e.ledger.Spec.WakeAt.Time; !due.IsZero() && e.Now.Sub(due) > grace {
			e.add("ticks", Fail, "a pass has been due since "+display.When(due, e.Now), fixTicks)
			return
		}
	}
	switch last, err := e.lastHeartbeat(ctx, publish.HeartbeatTick, e.Now.Add(-tickWindow)); {
	case err != nil:
		e.unknown("ticks", err)
	case last.IsZero():
		e.add("ticks", Fail, "no tick has led to a pass in the last "+tickWindow.String(), fixTicks)
	default:
		e.add("ticks", OK, "one arrived "+period(last)+", and no timer is overdue", "")
	}
}

// events judges by what has changed lately, since a quiet cluster sends none.
func (e *exam) events(ctx context.Context) {
	for _, p := range e.pools {
		if at := edited(p); p.Status.ObservedGeneration < p.Generation && p.DeletionTimestamp == nil && e.Now.Sub(at) > grace {
			e.add("events", Fail, fmt.Sprintf("pool %s was edited at %s, and no pass has reported on it",
				p.Name, display.When(at, e.Now)), fixEvents)
			return
		}
	}
	last, err := e.lastHeartbeat(ctx, publish.HeartbeatEvent, e.Now.Add(-eventWindow-grace))
	if err != nil {
		e.unknown("events", err)
		return
	}
	switch what, at, err := e.lastChange(ctx); {
	case err != nil:
		e.unknown("events", err)
	case what != "" && !last.Add(publish.HeartbeatPeriod+grace).After(at):
		e.add("events", Fail,
			fmt.Sprintf("%s at %s, and no event has led to a pass since", what, display.When(at, e.Now)), fixEvents)
	case last.IsZero():
		e.add("events", Skip, "none has arrived lately, but nothing has changed that must cause one", "")
	default:
		e.add("events", OK, "one arrived "+period(last), "")
	}
}

// edited returns when a Pool's spec may last have changed.
func edited(p *api.Pool) time.Time {
	at := p.CreationTimestamp.Time
	for _, m := range p.ManagedFields {
		if m.Subresource == "" && m.Time != nil && m.Time.After(at) {
			at = m.Time.Time
		}
	}
	return at
}

// lastChange returns the latest change since the install whose event has had time to arrive, or "".
func (e *exam) lastChange(ctx context.Context) (what string, at time.Time, err error) {
	at = e.Now.Add(-eventWindow)
	if e.ledger == nil {
		return "", at, nil
	} else if installed := e.ledger.CreationTimestamp.Time; installed.After(at) {
		at = installed
	}
	consider := func(change string, t time.Time) {
		if t.After(at) && e.Now.Sub(t) > grace {
			what, at = change, t
		}
	}
	for _, n := range e.nodes {
		consider("Node "+n.Name+" was created", n.CreationTimestamp.Time)
	}
	unbound := &corev1.PodList{}
	if err := e.Client.List(ctx, kube.Pods, metav1.ListOptions{FieldSelector: "spec.nodeName="}, unbound); err != nil {
		return "", at, err
	}
	for i := range unbound.Items {
		pod := &unbound.Items[i]
		if since := inspect.UnschedulableSince(pod); since != nil {
			consider("pod "+pod.Namespace+"/"+pod.Name+" became unschedulable", *since)
		}
	}
	return what, at, nil
}
