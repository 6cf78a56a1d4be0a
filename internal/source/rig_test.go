package source

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/kube"
)

// rig plays both the watches and the sink of a source, in simulated time.
type rig struct {
	*testing.T
	source  *Source
	version int
	// namespaces holds the receiver of each watch of Cluster API.
	namespaces sync.Map

	mu        sync.Mutex
	followers map[*kube.Kind]kube.Follower
	epoch     time.Time
	got       []string
	respond   func(eventType string) (status int, delay time.Duration)
}

// unlisted runs a test against a source whose watches have yet to list.
func unlisted(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, followers: map[*kube.Kind]kube.Follower{}, epoch: time.Now()}
		r.answer(http.StatusAccepted, 0)
		var err error
		r.source, err = New(Config{Client: r, Groups: r, Sink: "http://127.0.0.1:1", Transport: r})
		if err != nil {
			t.Fatal(err)
		}
		go r.source.Run(t.Context())
		synctest.Wait()
		test(r)
	})
}

// started runs a test against a source that has sent its first tick.
func started(t *testing.T, test func(r *rig)) {
	unlisted(t, func(r *rig) {
		for kind := range r.followers {
			r.list(kind)
		}
		r.expect(time.Second, "0s tick")
		test(r)
	})
}

func (r *rig) Follow(ctx context.Context, kind *kube.Kind, f kube.Follower) {
	r.mu.Lock()
	r.followers[kind] = f
	r.mu.Unlock()
	<-ctx.Done()
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	e, err := cehttp.NewEventFromHTTPRequest(request)
	if err != nil || e.Validate() != nil {
		r.Errorf("invalid event %v: %v", e, err)
		return nil, io.ErrUnexpectedEOF
	}
	var data struct {
		events.Ref
		events.Tick
	}
	if err := json.Unmarshal(e.Data(), &data); err != nil {
		r.Error(err)
	}
	text := strings.TrimSuffix(strings.TrimPrefix(e.Type(), "dev.sluice."), ".v1")
	if data.Name != "" {
		text += " " + data.Name + "@" + data.ResourceVersion
	}
	for _, c := range data.Changed {
		text += " " + c.Kind + ":" + c.Name + "@" + c.ResourceVersion
	}
	r.mu.Lock()
	r.got = append(r.got, fmt.Sprint(time.Since(r.epoch), " ", text))
	status, delay := r.respond(e.Type())
	r.mu.Unlock()
	select {
	case <-time.After(delay):
		return &http.Response{StatusCode: status, Body: http.NoBody}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func (r *rig) answer(status int, delay time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.respond = func(string) (int, time.Duration) { return status, delay }
}

func (r *rig) stamp(obj kube.Object) kube.Object {
	r.version++
	obj.SetResourceVersion(strconv.Itoa(r.version))
	return obj
}

func (r *rig) list(kind *kube.Kind, objects ...kube.Object) {
	listing := r.followers[kind].Relist()
	for _, obj := range objects {
		listing.Add(r.stamp(obj))
	}
	listing.Commit(kube.Version(r.version))
	synctest.Wait()
}

func (r *rig) change(kind *kube.Kind, obj kube.Object) {
	r.followers[kind].Changed(r.stamp(obj))
	synctest.Wait()
}

func (r *rig) remove(kind *kube.Kind, obj kube.Object) {
	r.followers[kind].Deleted(r.stamp(obj))
	synctest.Wait()
}

// expect lets time pass, and checks the requests since the last call. Each
// begins with its time from that call.
func (r *rig) expect(wait time.Duration, want ...string) {
	r.Helper()
	time.Sleep(wait)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.got, want) {
		r.Errorf("got %q, want %q", r.got, want)
	}
	r.got, r.epoch = nil, time.Now()
}

func inShop(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "shop", Name: name} }

func pendingPod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: inShop(name), Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}}}
}

func boundPod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: inShop(name), Spec: corev1.PodSpec{NodeName: "n1"}}
}
