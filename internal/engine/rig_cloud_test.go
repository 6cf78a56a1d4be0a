package engine_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"time"
)

// replay is old answers of the cloud, by path, that stand in for new ones for a while.
type replay struct {
	bodies map[string][]byte
	until  time.Time
}

// hang holds one request whose path ends so.
type hang struct {
	method, path      string
	arrived, released chan struct{}
	timedOut          atomic.Bool
}

func (r *rig) serveCloud(w http.ResponseWriter, req *http.Request) {
	if h := r.hang.Load(); h != nil && req.Method == h.method && strings.HasSuffix(req.URL.Path, h.path) {
		r.hang.Store(nil)
		// The server notices that the client has gone only once the body is read.
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		close(h.arrived)
		select {
		case <-h.released:
		case <-req.Context().Done():
			h.timedOut.Store(true)
			return
		}
	}
	if old := r.replay.Load(); old != nil && req.Method == http.MethodGet &&
		r.now().Before(old.until) && old.bodies[req.URL.Path] != nil {
		_, _ = w.Write(old.bodies[req.URL.Path])
		return
	}
	r.sim.ServeHTTP(w, req)
}

// remember notes how a pool reads now. The function that it returns makes reads
// go back to this moment, for as long as settle lets them.
func (r *rig) remember(name string) (rewind func()) {
	r.t.Helper()
	pool, _ := r.sim.Pool(name)
	old := &replay{bodies: map[string][]byte{}, until: r.now().Add(settle)}
	base := path.Join("/1.0/cloud/project", r.sim.ProjectID(), "kube", r.sim.ClusterID(), "nodepool", pool.ID)
	for _, route := range []string{base, base + "/nodes"} {
		req, reply := httptest.NewRequestWithContext(r.ctx, http.MethodGet, route, nil), httptest.NewRecorder()
		req.Header.Set("Authorization", "Bearer "+r.sim.Credentials().AccessToken)
		r.sim.ServeHTTP(reply, req)
		is(r.t, "status of "+route, reply.Code, http.StatusOK)
		old.bodies[route] = reply.Body.Bytes()
	}
	return func() { r.replay.Store(old) }
}
