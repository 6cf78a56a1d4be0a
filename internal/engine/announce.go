package engine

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
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// repeatAfter is how long the same Kubernetes Event is not written again.
	repeatAfter = 10 * time.Minute
	// maxAnnouncements bounds the Events of one pass. The log has them all.
	maxAnnouncements = 64
	// announcedLimit bounds a replica's memory of them, which only saves requests.
	announcedLimit = 1 << 15
	maxMessage     = 1024
)

func (r *round) poolNamed(name string) *plan.Pool {
	if i := slices.IndexFunc(r.survey.Pools, func(p *plan.Pool) bool { return p.Name == name }); i >= 0 {
		return r.survey.Pools[i]
	}
	return nil
}

func (r *round) poolRef(name string) corev1.ObjectReference {
	ref := corev1.ObjectReference{APIVersion: api.GroupVersion.String(), Kind: kube.Pools.Name, Name: name}
	if p := r.poolNamed(name); p != nil {
		ref.UID = p.UID
	}
	return ref
}

// nodeRef falls back on the Pool for a machine that has no Node.
func (r *round) nodeRef(name, pool string) corev1.ObjectReference {
	if n := r.view.Node(name); n != nil {
		return corev1.ObjectReference{APIVersion: "v1", Kind: kube.Nodes.Name, Name: name, UID: n.UID}
	}
	return r.poolRef(pool)
}

// objectRef refers to the object of a reason, such as "node/n1" or "deployment/shop/web".
// A kind that Sluice does not watch is referred to by that name alone.
func (r *round) objectRef(object string) corev1.ObjectReference {
	kindName, key, _ := strings.Cut(object, "/")
	ref := corev1.ObjectReference{Kind: kindName, Name: key}
	if namespace, name, namespaced := strings.Cut(key, "/"); namespaced {
		ref.Namespace, ref.Name = namespace, name
	}
	for _, kind := range cluster.Kinds {
		if strings.EqualFold(kind.Name, kindName) {
			ref.APIVersion, ref.Kind = kind.GroupVersion.String(), kind.Name
		}
	}
	return ref
}

func podRef(p *snapshot.Pod) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: kube.Pods.Name, Namespace: p.Namespace, Name: p.Name, UID: p.UID}
}

// announce queues a Kubernetes Event for the end of the pass.
func (p *pass) announce(about corev1.ObjectReference, warning bool, reason, message string) {
	p.announceOnce(about, warning, reason, message, func() string { return message })
}

// announceOnce names the Event by a digest of its gist and the present period, so
// that the API server itself drops repeats, whichever replica sends them. It
// returns false when the pass has queued all that it may.
func (p *pass) announceOnce(about corev1.ObjectReference, warning bool, reason, gist string, message func() string) bool {
	period := p.now().Truncate(repeatAfter).Unix()
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s %s %d", about.Kind, about.Name, about.UID, reason, gist, period))
	return p.queue(fmt.Sprintf("sluice.%x", sum[:12]), about, warning, reason, message)
}

func (p *pass) queue(name string, about corev1.ObjectReference, warning bool, reason string, message func() string) bool {
	if len(p.announcements) >= maxAnnouncements {
		return false
	}
	if _, repeated := p.announced.Get(name); repeated {
		return true
	}
	p.announced.Add(name, struct{}{})
	now := p.now()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: cmp.Or(about.Namespace, metav1.NamespaceDefault), Name: name},
		InvolvedObject: about, Type: corev1.EventTypeNormal, Reason: reason, Message: clip(message()),
		Source: corev1.EventSource{Component: "sluice"}, FirstTimestamp: metav1.NewTime(now), LastTimestamp: metav1.NewTime(now), Count: 1,
	}
	if warning {
		event.Type = corev1.EventTypeWarning
	}
	p.announcements = append(p.announcements, event)
	return true
}

func clip(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage-3], "") + "..."
}

// flush writes the queued Events. They are a courtesy: a failure is only logged.
func (p *pass) flush(ctx context.Context) {
	inParallel(len(p.announcements), func(i int) {
		if err := p.Client.Create(ctx, kube.Events, p.announcements[i], &corev1.Event{}); err != nil && !apierrors.IsAlreadyExists(err) {
			p.Log.Warn("Kubernetes Event not written", "reason", p.announcements[i].Reason, "error", err)
		}
	})
}
