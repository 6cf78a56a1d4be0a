package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/chart"
)

// ledgerWrite is an update of the Ledger, on its way to the API server.
type ledgerWrite struct {
	// replica is the name given to proxy.
	replica string
	next    *api.Ledger
	// stored is the Ledger as it was when the write arrived.
	stored *api.Ledger
}

// takesPermit reports whether the write would permit a request to the cloud.
func (lw ledgerWrite) takesPermit() bool {
	return slices.ContainsFunc(lw.next.Spec.Groups, func(g api.Group) bool {
		old := lw.stored.Spec.Group(g.Key)
		return g.Operation != nil && (old == nil || g.Sequence > old.Sequence ||
			old.Operation != nil && g.Operation.Attempt > old.Operation.Attempt)
	})
}

// An interceptor stands in the way of a write. Calling store passes it on and
// returns the HTTP status. The replica hears the last answer once all have returned.
type interceptor func(ctx context.Context, lw ledgerWrite, store func() int)

// proxy returns the variable that makes a replica reach the API server through
// interceptors, outermost first. Only updates of the Ledger meet them.
func (w *world) proxy(replica string, chain ...interceptor) string {
	w.t.Helper()
	account := w.credentials[w.pods[chart.Serve].Spec.ServiceAccountName]
	target, err := url.Parse(account.Config.Host)
	w.check(err)
	transport, err := rest.TransportFor(account.Config)
	w.check(err)
	upstream := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}
	address := w.listen(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut || !strings.HasSuffix(r.URL.Path, "/ledgers/"+api.LedgerName) {
			upstream.ServeHTTP(rw, r)
			return
		}
		lw := ledgerWrite{replica: replica, next: &api.Ledger{}, stored: &api.Ledger{}}
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = json.Unmarshal(body, lw.next)
		}
		if err == nil {
			err = w.custom.Get(r.Context(), kube.Ledgers, "", api.LedgerName, lw.stored)
		}
		if err != nil {
			http.Error(rw, err.Error(), http.StatusBadGateway)
			return
		}
		answer := intercept(r, lw, upstream, chain)
		maps.Copy(rw.Header(), answer.Header())
		rw.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(rw) // the replica may have been killed
	}))

	path := filepath.Join(w.dir, "kubeconfig-"+rand.Text())
	w.check(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"proxy": {Server: address}},
		Contexts: map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy"}}, CurrentContext: "proxy",
	}, path))
	return "KUBECONFIG=" + path
}

func intercept(r *http.Request, lw ledgerWrite, upstream http.Handler, chain []interceptor) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	answer.Code = http.StatusBadGateway // unless the write is passed on
	store := func() int {
		body, _ := json.Marshal(lw.next) // it came from JSON
		out := r.Clone(r.Context())
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		answer = httptest.NewRecorder()
		upstream.ServeHTTP(answer, out)
		return answer.Code
	}
	for _, outer := range slices.Backward(chain) {
		inner := store
		store = func() int {
			outer(r.Context(), lw, inner)
			return answer.Code
		}
	}
	store()
	return answer
}

// lastWriterWins takes the compare-and-swap away: a write that has lost is
// repeated under the current resourceVersion until it is stored.
func (w *world) lastWriterWins(ctx context.Context, lw ledgerWrite, store func() int) {
	for store() == http.StatusConflict {
		var current api.Ledger
		if w.custom.Get(ctx, kube.Ledgers, "", api.LedgerName, &current) != nil {
			return
		}
		lw.next.ResourceVersion = current.ResourceVersion
	}
}

// barrier makes a race certain. It holds back the first send permits until each
// replica has made one, so none of them can know of another's.
type barrier struct {
	replicas int
	open     chan struct{}

	mu   sync.Mutex
	held map[string]ledgerWrite
}

func newBarrier(replicas int) *barrier {
	return &barrier{replicas: replicas, open: make(chan struct{}), held: map[string]ledgerWrite{}}
}

func (b *barrier) hold(ctx context.Context, lw ledgerWrite, store func() int) {
	if lw.takesPermit() {
		b.mu.Lock()
		if len(b.held) < b.replicas {
			b.held[lw.replica] = lw
			if len(b.held) == b.replicas {
				close(b.open)
			}
		}
		b.mu.Unlock()
		select {
		case <-b.open:
		case <-ctx.Done():
			return
		}
	}
	store()
}

// contested returns the pools that the held writes wanted to resize, one entry for each send permit.
func (b *barrier) contested() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var pools []string
	for _, lw := range b.held {
		for _, g := range lw.next.Spec.Groups {
			if g.Operation != nil {
				pools = append(pools, g.Pool)
			}
		}
	}
	slices.Sort(pools)
	return pools
}
