package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/chart"
	"sluice.dev/sluice/internal/sandbox/controlplane"
)

// onKnative is how Serving tells a container where it runs.
const onKnative = "K_SERVICE=sluice"

// newAccount returns the token of a new ServiceAccount that has no role.
func (w *world) newAccount(name string) string {
	w.t.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := w.core.CoreV1().ServiceAccounts(chart.Namespace).Create(w.t.Context(), account, metav1.CreateOptions{})
	w.check(err)
	return w.token(name, "sluice")
}

// newReader is the same with the chart's role for reading plans.
func (w *world) newReader(name string) string {
	w.t.Helper()
	token := w.newAccount(name)
	_, err := w.core.RbacV1().ClusterRoleBindings().Create(w.t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "sluice-plan-reader"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: chart.Namespace, Name: name}},
	}, metav1.CreateOptions{})
	w.check(err)
	question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               controlplane.ServiceAccountUser(chart.Namespace, name),
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Group: "sluice.dev", Resource: "plans"},
	}}
	w.await("the binding counts", func() bool {
		answer, err := w.core.AuthorizationV1().SubjectAccessReviews().Create(w.t.Context(), question, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed
	})
	return token
}

// scrapeToken does what the Prometheus Operator does with the chart's PodMonitor.
func (w *world) scrapeToken() (token string) {
	w.t.Helper()
	w.check(w.plane.Apply(w.t.Context(), w.rendered.Of("Secret")...))
	endpoints, _, _ := unstructured.NestedSlice(w.rendered.Of("PodMonitor")[0].Object, "spec", "podMetricsEndpoints")
	credentials, _, _ := unstructured.NestedStringMap(endpoints[0].(map[string]any), "authorization", "credentials")
	w.await("Kubernetes has filled in the Secret", func() bool {
		secret, err := w.core.CoreV1().Secrets(chart.Namespace).Get(w.t.Context(), credentials["name"], metav1.GetOptions{})
		w.check(err)
		token = string(secret.Data[credentials["key"]])
		return token != ""
	})
	w.keepSecret(token)
	return token
}

func (w *world) wantNothingShown(what string, r reply, status int) {
	w.t.Helper()
	text := strings.ToLower(fmt.Sprint(r.header, r.body))
	for _, private := range []string{general, "payroll", "0.068", "ledger", "schema", "decided", "127.0.0.1"} {
		if strings.Contains(text, private) {
			w.t.Errorf("%s shows %q: %.300s", what, private, text)
			return
		}
	}
	if r.status != status || status == http.StatusAccepted && r.body != "" {
		w.t.Errorf("%s got %.300s, want %d", what, r, status)
	}
}

func TestOnKnativeUnknownCallersAreServedAndShownNothing(t *testing.T) {
	w := newWorld(t, setup{
		pools:  generalPool(1),
		values: []string{"shape=knative", "monitoring.podMonitor=true", "networkPolicy.enabled=false"},
	})
	w.occupy(w.nodes(general)...)
	w.addPool(general, api.PoolSpec{})
	w.patch(kube.Pools, general, `{"spec":{"pricePerHour":"0.068"}}`)
	var decisions syncBuffer
	server := w.serve(onKnative, "K_SINK="+w.listen(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(&decisions, r.Body) // half a decision matches nothing below
	})))
	tenant, reader := w.newAccount("tenant"), w.newReader("reader")
	postAs := func(token string, e event) (r reply) {
		w.await("an event is not put off", func() bool {
			r = w.request(http.MethodPost, server.url, e.from(token))
			return r.status != http.StatusServiceUnavailable
		})
		return r
	}

	w.step("their events add nodes, and only the sink is told", func(w *world) {
		for i, token := range []string{"", "junk", tenant} {
			pending := w.addPendingPod(fmt.Sprint("payroll-", i))
			w.wantNothingShown("an event", postAs(token, pending), http.StatusAccepted)
			w.tickUntilSettled(server, general, i+2)
		}
		w.await("the sink has a decision", func() bool { return strings.Contains(decisions.String(), general) })
	})
	w.step("they get neither plan nor metrics", func(w *world) {
		for _, path := range []string{"/v1/plan", "/metrics"} {
			w.wantNothingShown(path, w.getAs("", server, path), http.StatusUnauthorized)
			w.wantNothingShown(path, w.getAs("junk", server, path), http.StatusUnauthorized)
			w.wantNothingShown(path, w.getAs(tenant, server, path), http.StatusForbidden)
		}
	})
	w.step("they are not told why a pass fails", func(w *world) {
		setSchema := func(n int) { w.patch(kube.Ledgers, api.LedgerName, fmt.Sprintf(`{"spec":{"schema":%d}}`, n)) }
		setSchema(api.LedgerSchema + 1)
		defer setSchema(api.LedgerSchema)
		w.wantNothingShown("a failed pass", w.request(http.MethodPost, server.url, tickEvent()), http.StatusServiceUnavailable)
		if r := w.request(http.MethodPost, server.url, tickEvent().from(reader)); !strings.Contains(r.body, "schema") {
			w.t.Errorf("a reader got %s, want the cause", r)
		}
	})
	w.step("a reader gets the plan and the decision", func(w *world) {
		pending := w.addPendingPod("payroll")
		if r := w.getAs(reader, server, "/v1/plan"); r.status != http.StatusOK || !strings.Contains(r.body, general) {
			w.t.Errorf("the plan is %s", r)
		}
		w.wantResize(postAs(reader, pending).body, resize(general, 4, 5))
		w.tickUntilSettled(server, general, 5)
	})
	w.step("the chart's PodMonitor gets the metrics and nothing else", func(w *world) {
		token := w.scrapeToken()
		if r := w.getAs(token, server, "/metrics"); !strings.Contains(r.body, `sluice_pool_cost_per_hour{pool="general"}`) {
			w.t.Errorf("the scrape is %s", r)
		}
		w.wantNothingShown("the plan", w.getAs(token, server, "/v1/plan"), http.StatusUnauthorized)
	})
	w.step("a flood makes bounded work", func(w *world) { floodWithEvents(w, server, reader) })
	w.step("forged tokens make bounded work and shut nobody out", func(w *world) { floodWithTokens(w, server) })
	w.step("they are not told why a replica is not ready", func(w *world) {
		w.plane.StopAPIServer()
		w.await("it is not ready", func() bool { return w.getAs("", server, "/readyz").status != http.StatusOK })
		w.wantNothingShown("/readyz", w.getAs("", server, "/readyz"), http.StatusServiceUnavailable)
		w.await("the log says why", func() bool { return strings.Contains(server.Log(), "cannot watch the cluster") })
	})
}

// floodSenders is enough to keep every queue full.
const floodSenders = 100

// flood calls send so many times, and returns a count of the replica's requests by resource, and the time taken.
func (w *world) flood(times int64, send func(i int64)) (requests map[string]int, seconds float64) {
	began := time.Now()
	before, err := w.plane.Requests(sluiceUsers...)
	w.check(err)
	var sent atomic.Int64
	var senders sync.WaitGroup
	for range floodSenders {
		senders.Go(func() {
			for i := sent.Add(1); i <= times; i = sent.Add(1) {
				send(i)
			}
		})
	}
	senders.Wait()
	after, err := w.plane.Requests(sluiceUsers...)
	w.check(err)
	requests = map[string]int{}
	for _, r := range after[len(before):] {
		requests[r.Resource]++
	}
	return requests, time.Since(began).Seconds()
}

// wantAtMost holds a count to a documented rate, which a slow machine cannot break.
func (w *world) wantAtMost(what string, got int, burst, perSecond, seconds float64) {
	w.t.Helper()
	if limit := burst + perSecond*seconds; float64(got) > limit {
		w.t.Errorf("%d %s in %.1f s, want at most %.0f", got, what, seconds, limit)
	}
}

func floodWithEvents(w *world, server *process, reader string) {
	requests, seconds := w.flood(1000, func(i int64) {
		ghost := events.Ref{Name: fmt.Sprint("ghost-", i)}
		future := events.Ref{Name: ghost.Name, ResourceVersion: fmt.Sprint(1<<40 + i)}
		var r reply
		switch i % 5 {
		case 0:
			r = w.request(http.MethodPost, server.url, tickEvent())
		case 1:
			r = w.request(http.MethodPost, server.url, eventAbout(events.TypePodPending, ghost))
		case 2:
			r = w.request(http.MethodPost, server.url, eventAbout(events.TypePodPending, future))
		case 3:
			r = w.getAs("", server, "/metrics")
		case 4:
			r = w.getAs(reader, server, "/v1/plan")
		}
		if r.err != nil {
			w.t.Errorf("request %d got no answer: %v", i, r.err)
		}
	})
	w.wantAtMost("reads of pods", requests["pods"], 64, 20, seconds)
	// An idle pass and a preview each read the Ledger once.
	w.wantAtMost("reads of the Ledger", requests["ledgers"], 20+10, 10+2, seconds)
}

func floodWithTokens(w *world, server *process) {
	// Each forgery has the claims of a token that would be allowed.
	genuine := w.newReader("latecomer")
	claims := genuine[:strings.LastIndex(genuine, ".")+1]
	const forgeries = 1000
	requests, seconds := w.flood(forgeries, func(i int64) {
		if i == forgeries/2 {
			if r := w.getAs(genuine, server, "/v1/plan"); r.status != http.StatusOK {
				w.t.Errorf("a new, genuine token got %s", r)
			}
		}
		forged := claims + base64.RawURLEncoding.EncodeToString([]byte(rand.Text()))
		if r := w.getAs(forged, server, "/v1/plan"); r.status != http.StatusUnauthorized &&
			r.status != http.StatusServiceUnavailable {
			w.t.Errorf("a forged token got %.100s", r)
		}
	})
	w.wantAtMost("TokenReviews", requests["tokenreviews"], 10+1, 5, seconds)
}
