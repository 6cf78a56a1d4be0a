package magnumsim

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The services' roots, as the catalog gives them.
const (
	IdentityPath = "/identity/v3"
	MagnumPath   = "/magnum/v1"
	ComputePath  = "/compute/v2.1"
	HeatPath     = "/heat/v1/project"
)

// front is the load balancer before the services.
type front struct {
	requests  int
	throttle  time.Duration
	loseReply bool
	// stalled, if set, reports an arrival.
	stalled func()
}

// object is a JSON object in a reply.
type object = map[string]any

// Throttle answers the next request with 429.
func (s *Sim) Throttle(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.front.throttle = d
}

// LoseReply accepts the next resize, and breaks its connection.
func (s *Sim) LoseReply() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.front.loseReply = true
}

// Stall leaves all later requests unanswered. The channel is closed once one has arrived.
func (s *Sim) Stall() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	arrived := make(chan struct{})
	s.front.stalled = sync.OnceFunc(func() { close(arrived) })
	return arrived
}

func (s *Sim) route() {
	locked := func(pattern string, h http.HandlerFunc) {
		s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			h(w, r)
		})
	}
	locked("GET "+ComputePath+"/servers/detail", s.authorized(s.listServers))
	locked("GET "+ComputePath+"/servers/{id}", s.authorized(s.showServer))
	locked("GET "+ComputePath+"/flavors/detail", s.authorized(s.listFlavors))
	if s.cfg.Magnum != nil {
		s.routes.Handle("/identity/", s.proxy("/identity", s.cfg.Keystone))
		s.routes.Handle("/magnum/", s.proxy("/magnum", s.cfg.Magnum))
		locked("GET "+HeatPath+"/stacks/{id}", s.showStack)
		locked("PATCH "+HeatPath+"/stacks/{id}", s.updateStack)
		return
	}
	locked("POST "+IdentityPath+"/auth/tokens", s.authenticate)
	locked("GET /magnum/{$}", s.showVersions)
	locked("GET "+MagnumPath+"/{$}", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, object{"id": "v1"}) })
	locked("GET "+MagnumPath+"/clusters/{cluster}", s.magnum(1, s.showCluster))
	locked("GET "+MagnumPath+"/clusters/{cluster}/nodegroups", s.magnum(9, s.listGroups))
	locked("GET "+MagnumPath+"/clusters/{cluster}/nodegroups/{group}", s.magnum(9, s.showGroup))
	locked("POST "+MagnumPath+"/clusters/{cluster}/actions/resize", s.magnum(7, s.resize))
}

func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if strings.HasPrefix(r.URL.Path, HeatPath) {
		s.routes.ServeHTTP(w, r)
		return
	}
	s.mu.Lock()
	s.front.requests++
	now := s.front
	s.front.throttle = 0
	s.mu.Unlock()
	switch {
	case now.stalled != nil:
		now.stalled()
		<-r.Context().Done()
		return
	case now.throttle > 0:
		w.Header().Set("Retry-After", strconv.Itoa(int(now.throttle.Seconds())))
		http.Error(w, "too many requests", http.StatusTooManyRequests)
		return
	}
	answer := httptest.NewRecorder()
	s.routes.ServeHTTP(answer, r)
	if strings.HasSuffix(r.URL.Path, "/actions/resize") &&
		answer.Code != http.StatusUnauthorized && s.answered(body, answer.Code) {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // the client may have gone
}

// answered records a resize, unless the simulated Magnum has queued it, and reports whether to lose the reply.
func (s *Sim) answered(body []byte, status int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cfg.Magnum != nil || status != http.StatusAccepted {
		w := Write{Status: status}
		if req, err := decodeResize(body); err == nil {
			w.Group, w.Count, w.ToRemove = *req.Group, *req.Count, req.ToRemove
		}
		s.writes = append(s.writes, w)
	}
	lose := s.front.loseReply
	s.front.loseReply = false
	return lose
}

// proxy learns the real Keystone's tokens, for Nova's sake, and spoils those that have been expired here.
func (s *Sim) proxy(prefix string, target *url.URL) http.Handler {
	return http.StripPrefix(prefix, &httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			s.mu.Lock()
			defer s.mu.Unlock()
			if r.In.Header.Get("X-Auth-Token") != "" && !s.hasToken(r.In) {
				r.Out.Header.Set("X-Auth-Token", "expired")
			}
		},
		ModifyResponse: func(resp *http.Response) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			if token := resp.Header.Get("X-Subject-Token"); token != "" {
				s.tokens[token] = s.cfg.Clock.Now().Add(tokenLife)
			}
			return nil
		},
	})
}

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}

func baseURL(r *http.Request) string {
	if r.TLS != nil {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// paged cuts out one page, and returns the URL of the next if this one is full. Ok is false for an unknown marker.
func paged(r *http.Request, size int, items []object, key string) (page []object, next string, ok bool) {
	query := r.URL.Query()
	if limit, err := strconv.Atoi(query.Get("limit")); err == nil && limit > 0 {
		size = min(size, limit)
	}
	ok = !query.Has("marker")
	page = []object{}
	for _, item := range items {
		if ok && len(page) < size {
			page = append(page, item)
		}
		ok = ok || item[key] == query.Get("marker")
	}
	if len(page) == size {
		query.Del("role") // as Magnum does
		query.Set("marker", page[size-1][key].(string))
		next = baseURL(r) + r.URL.Path + "?" + query.Encode()
	}
	return page, next, ok
}
