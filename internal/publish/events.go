package publish

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// repeatAfter is how long the same Kubernetes Event is not written again.
	repeatAfter = 10 * time.Minute
	// maxEvents bounds the Events of one pass. The log has them all.
	maxEvents = 64
	// maxRecentEvents bounds a replica's memory of them, which only saves requests.
	maxRecentEvents = 1 << 15
)

func (r *Round) poolNamed(name string) *pool.Pool {
	if i := slices.IndexFunc(r.Survey.Pools, func(p *pool.Pool) bool { return p.Name == name }); i >= 0 {
		return r.Survey.Pools[i]
	}
	return nil
}

func (r *Round) poolRef(name string) corev1.ObjectReference {
	ref := corev1.ObjectReference{APIVersion: api.GroupVersion.String(), Kind: kube.Pools.Name, Name: name}
	if p := r.poolNamed(name); p != nil {
		ref.UID = p.UID
	}
	return ref
}

// nodeRef falls back on the Pool for a machine that has no Node.
func (r *Round) nodeRef(name, pool string) corev1.ObjectReference {
	if n := r.Survey.Node(name); n != nil {
		return corev1.ObjectReference{APIVersion: "v1", Kind: kube.Nodes.Name, Name: name, UID: n.UID}
	}
	return r.poolRef(pool)
}

// objectRef refers to the object of a reason, such as "node/n1" or "deployment/shop/web".
// A kind that Sluice does not watch is referred to by that name alone.
func objectRef(object string) corev1.ObjectReference {
	kindName, key, _ := strings.Cut(object, "/")
	ref := corev1.ObjectReference{Kind: kindName, Name: key}
	if namespace, name, namespaced := strings.Cut(key, "/"); namespaced {
		ref.Namespace = namespace
		ref.Name = name
	}
	for _, kind := range cluster.Kinds {
		if strings.EqualFold(kind.Name, kindName) {
			ref.APIVersion = kind.GroupVersion.String()
			ref.Kind = kind.Name
		}
	}
	return ref
}

var ledgerRef = corev1.ObjectReference{APIVersion: api.GroupVersion.String(), Kind: kube.Ledgers.Name, Name: api.LedgerName}

func podRef(p *snapshot.Pod) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: kube.Pods.Name, Namespace: p.Namespace, Name: p.Name, UID: p.UID}
}

// eventRecorder adds Kubernetes Events about one moment to a Report.
type eventRecorder struct {
	*Report
	time time.Time
}

func (r *Report) at(t time.Time) eventRecorder { return eventRecorder{r, t} }

func (r *Report) now() eventRecorder { return r.at(r.publisher.now()) }

// eventsFull reports whether the pass has queued all the Events that it may.
func (r *Report) eventsFull() bool { return len(r.events) >= maxEvents }

// recordEvent queues a Kubernetes Event for the end of the pass.
func (r eventRecorder) recordEvent(about corev1.ObjectReference, eventType, reason, message string) {
	r.recordEventOnce(about, eventType, reason, message, func() string { return message })
}

// recordEventOnce is recordEvent for one that is news only if its gist is.
func (r eventRecorder) recordEventOnce(about corev1.ObjectReference, eventType, reason, gist string, message func() string) {
	r.queue(r.eventName(about, reason, gist), about, eventType, reason, message)
}

// eventName is a digest of the gist and the present period, so that the API server itself
// drops repeats, whichever replica sends them.
func (r eventRecorder) eventName(about corev1.ObjectReference, reason, gist string) string {
	period := r.time.Truncate(repeatAfter).Unix()
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s %s %d", about.Kind, about.Name, about.UID, reason, gist, period))
	return fmt.Sprintf("sluice.%x", sum[:12])
}

func (p *Publisher) wroteLately(eventName string) bool {
	_, wrote := p.recentEvents.Get(eventName)
	return wrote
}

func (r eventRecorder) queue(name string, about corev1.ObjectReference, eventType, reason string, message func() string) {
	if r.eventsFull() || r.publisher.wroteLately(name) {
		return
	}
	r.publisher.recentEvents.Add(name, struct{}{})
	r.events = append(r.events, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: cmp.Or(about.Namespace, metav1.NamespaceDefault), Name: name},
		InvolvedObject: about,
		Type:           eventType,
		Reason:         reason,
		Message:        display.Message(message()),
		Source:         corev1.EventSource{Component: "sluice"},
		FirstTimestamp: metav1.NewTime(r.time),
		LastTimestamp:  metav1.NewTime(r.time),
		Count:          1,
	})
}

func (r *Report) writeEvents(ctx context.Context) {
	parallel.Each(parallelism, len(r.events), func(i int) {
		err := r.publisher.Client.Create(ctx, kube.Events, r.events[i], &corev1.Event{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			r.log.Warn("Kubernetes Event not written", "reason", r.events[i].Reason, "error", err)
		}
	})
}
