package clusterapi

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/sandbox/capisim"
	"sluice.dev/sluice/internal/sandbox/controlplane"
)

const (
	user     = "sluice"
	patience = 90 * time.Second
)

// management is an API server that many rigs share, each in its own namespace.
type management struct {
	plane   *controlplane.Plane
	version string
	rigs    atomic.Int32
}

func newManagement(t *testing.T, version string) *management {
	return &management{version: version, plane: controlplane.ForTest(t, controlplane.Options{
		NoScheduler: true, NoControllerManager: true, Users: []controlplane.User{{Name: user, Restricted: true}},
	})}
}

// rig is one Cluster, behind a proxy that counts and spoils requests. It is a providertest.Cloud.
type rig struct {
	*testing.T
	sim             *capisim.Sim
	version         string
	kind, namespace string
	config          rest.Config
	clock           *clocktesting.FakeClock

	mu                            sync.Mutex
	requests, scales, annotations int
	throttle                      time.Duration
	loseReply                     bool
	stall                         func()
	// before runs once, ahead of the next write whose path has that suffix.
	before map[string]func()
}

func (m *management) rig(t *testing.T, kind string) *rig {
	r := &rig{
		T: t, version: m.version, kind: kind, namespace: fmt.Sprint("rig-", m.rigs.Add(1)),
		clock: clocktesting.NewFakeClock(time.Now()), before: map[string]func(){},
	}
	var err error
	r.sim, err = capisim.New(t.Context(), capisim.Config{
		Management: m.plane.Config(), Version: m.version, Namespace: r.namespace,
	})
	r.check(err)
	r.config = *r.proxied(m, r.namespace)
	return r
}

// proxied returns a way in that has the documented permissions, in one namespace.
func (r *rig) proxied(m *management, namespace string) *rest.Config {
	account, err := m.plane.Account(user)
	r.check(err)
	admin, err := kubernetes.NewForConfig(m.plane.Config())
	r.check(err)
	meta := metav1.ObjectMeta{Name: user}
	role := &rbacv1.Role{ObjectMeta: meta}
	rules, err := os.ReadFile("testdata/role.yaml")
	r.check(err)
	r.check(yaml.Unmarshal(rules, &role.Rules))
	_, err = admin.RbacV1().Roles(namespace).Create(r.Context(), role, metav1.CreateOptions{})
	r.check(err)
	_, err = admin.RbacV1().RoleBindings(namespace).Create(r.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: user},
		Subjects: []rbacv1.Subject{{Kind: "User", Name: user}},
	}, metav1.CreateOptions{})
	r.check(err)
	direct := New(Config{Management: account.Config, Timeout: patience})
	r.await("the permissions hold", func() bool {
		_, _, err := list[machine](r.Context(), direct.client, routeOf(m.version, namespace, KindMachine, ""), "")
		return err == nil || unserved(err)
	})

	target, err := url.Parse(account.Config.Host)
	r.check(err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(account.Config))
	r.check(err)
	upstream := &httputil.ReverseProxy{
		Rewrite:   func(p *httputil.ProxyRequest) { p.SetURL(target) },
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { r.serve(w, req, upstream) }))
	r.Cleanup(server.Close)
	return &rest.Config{Host: server.URL, BearerToken: account.Config.BearerToken}
}

func (r *rig) serve(w http.ResponseWriter, req *http.Request, upstream http.Handler) {
	r.mu.Lock()
	r.requests++
	throttle, stall := r.throttle, r.stall
	r.throttle = 0
	var before func()
	for suffix, f := range r.before {
		if req.Method != http.MethodGet && strings.HasSuffix(req.URL.Path, suffix) {
			before = f
			delete(r.before, suffix)
		}
	}
	r.mu.Unlock()
	switch {
	case stall != nil:
		_, _ = io.Copy(io.Discard, req.Body) // or the server would miss that the client has left
		stall()
		<-req.Context().Done()
		return
	case throttle > 0:
		w.Header().Set("Retry-After", fmt.Sprint(throttle.Seconds()))
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
		return
	case req.Method == http.MethodGet:
		upstream.ServeHTTP(w, req)
		return
	case before != nil:
		before()
	}
	answer := httptest.NewRecorder()
	upstream.ServeHTTP(answer, req)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case answer.Code == http.StatusUnauthorized || answer.Code == http.StatusConflict:
	case !strings.HasSuffix(req.URL.Path, "/scale"):
		r.annotations++
	case r.loseReply:
		r.scales, r.loseReply = r.scales+1, false
		panic(http.ErrAbortHandler)
	default:
		r.scales++
	}
	w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // the client may have left
}

func (r *rig) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) await(what string, cond func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !cond(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

// patch may be called from any goroutine.
func (r *rig) patch(kind, name, patch string, subresource ...string) {
	r.Helper()
	if err := r.sim.Patch(r.Context(), kind, name, patch, subresource...); err != nil {
		r.Error(err)
	}
}

func (r *rig) annotate(kind, name, key, value string) {
	r.Helper()
	r.patch(kind, name, fmt.Sprintf(`{metadata: {annotations: {%q: %s}}}`, key, value))
}

func (r *rig) providerWith(config rest.Config) *Provider {
	return New(Config{Management: &config, Clock: r.clock, Timeout: patience, MarkDelay: 300 * time.Millisecond})
}

// byGroup answers Verify as the engine does, through VerifyGroup.
type byGroup struct {
	*Provider
	group provider.Group
}

func (p byGroup) Verify(ctx context.Context, nodes []provider.Node) error {
	return p.VerifyGroup(ctx, p.group, nodes)
}

func (r *rig) byGroup(config rest.Config) provider.Provider {
	h := handle{Ref: *r.Ref("any").ClusterAPI, APIVersion: r.version, Cluster: capisim.ClusterName, ResourceVersion: "1"}
	return byGroup{r.providerWith(config), provider.Group{Version: h.String()}}
}

func (r *rig) Provider() provider.Provider { return r.byGroup(r.config) }

func (r *rig) Unauthorized() provider.Provider {
	return r.byGroup(rest.Config{Host: r.config.Host, BearerToken: "wrong"})
}

func (r *rig) Ref(name string) api.ProviderRef {
	return api.ProviderRef{ClusterAPI: &api.ClusterAPIRef{Namespace: r.namespace, Kind: r.kind, Name: name}}
}

func (r *rig) AddGroup(name string, size, minSize, maxSize int) {
	r.check(r.sim.AddGroup(r.Context(), r.kind, name, size))
	r.patch(r.kind, name,
		fmt.Sprintf(`{metadata: {annotations: {%s: "%d", %s: "%d"}}}`, minAnnotation, minSize, maxAnnotation, maxSize))
	r.Advance(0)
}

func (r *rig) Block(name string) { r.annotate(r.kind, name, pausedAnnotation, `""`) }

func (r *rig) Advance(d time.Duration) {
	r.Helper()
	r.clock.Step(d)
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	r.check(r.sim.Settle(ctx))
}

func (r *rig) Throttle(d time.Duration) { r.locked(func() { r.throttle = d }) }

func (r *rig) LoseReply() { r.locked(func() { r.loseReply = true }) }

func (r *rig) Stall() <-chan struct{} {
	arrived := make(chan struct{})
	r.locked(func() { r.stall = sync.OnceFunc(func() { close(arrived) }) })
	return arrived
}

func (r *rig) Size(name string) int {
	size, err := r.sim.Size(r.Context(), r.kind, name)
	r.check(err)
	return size
}

func (r *rig) Nodes(name string) []provider.Node {
	var nodes []provider.Node
	for _, server := range r.sim.Servers(name) {
		nodes = append(nodes, provider.Node{Name: server.Name, ProviderID: server.ProviderID, Namespace: r.namespace})
	}
	return nodes
}

func (r *rig) Requests() (n int) {
	r.locked(func() { n = r.requests })
	return n
}

// Writes counts a resize and its annotations as one, and annotations without any resize by themselves.
func (r *rig) Writes() (n int) {
	r.locked(func() {
		n = r.scales
		if n == 0 {
			n = r.annotations
		}
	})
	return n
}
