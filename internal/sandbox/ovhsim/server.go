package ovhsim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	maxBodyBytes = 1 << 20
	auditTimeout = 10 * time.Second
)

// ServeHTTP serves the API under /1.0 and /v1, and the token route.
func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.calls[call{r.Method, r.URL.Path}]++
	s.queries++
	id := s.queries
	s.mu.Unlock()
	w.Header().Set("X-Ovh-QueryID", fmt.Sprintf("EU.sandbox.%08x", id))
	s.routes.ServeHTTP(w, r)
}

type endpoint func(r *http.Request, body []byte) reply

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body []byte
	if r.Body != nil {
		var err error
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if err != nil {
			status := http.StatusBadRequest
			if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
				status = http.StatusRequestEntityTooLarge
			}
			refuse(status, err.Error()).send(w)
			return
		}
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	e(r, body).send(w)
}

func (s *Sim) newRoutes() *http.ServeMux {
	const project = "/cloud/project/{project}"
	const cluster = project + "/kube/{cluster}"
	mux := http.NewServeMux()
	for _, version := range []string{"/1.0", "/v1"} {
		read := func(path string, q query) { mux.Handle("GET "+version+path, s.guard(s.serveRead(q))) }
		write := func(method, path string, op operation) {
			mux.Handle(method+" "+version+path, s.guard(s.serveWrite(op)))
		}

		mux.Handle("GET "+version+"/auth/time", s.serveRead(s.getTime))
		mux.Handle("GET "+version+CatalogPath, s.serveRead(s.getCatalog))
		read(project+"/capabilities/kube/flavors", s.listFlavors)
		read(project+"/region/{region}/quota", s.getQuota)
		read(cluster, s.getCluster)
		read(cluster+"/flavors", s.listFlavors)
		read(cluster+"/nodepool", s.listPools)
		read(cluster+"/nodepool/{pool}", s.getPool)
		read(cluster+"/nodepool/{pool}/nodes", s.listNodes)
		read(cluster+"/node", s.listNodes)
		read(cluster+"/node/{node}", s.getNode)
		write(http.MethodPost, cluster+"/nodepool", s.createPool)
		write(http.MethodPut, cluster+"/nodepool/{pool}", s.updatePool)
		write(http.MethodDelete, cluster+"/nodepool/{pool}", s.deletePool)
		write(http.MethodDelete, cluster+"/node/{node}", s.deleteNode)
	}
	mux.Handle("POST "+TokenPath, s.serveRead(s.issueToken))
	mux.Handle("/", endpoint(func(r *http.Request, _ []byte) reply { return notFound("route", r.Method+" "+r.URL.Path) }))
	return mux
}

// guard admits authenticated requests for this project and cluster.
func (s *Sim) guard(next endpoint) endpoint {
	return func(r *http.Request, body []byte) reply {
		if refusal, passed := s.authenticate(r, body); !passed {
			return refusal
		}
		if id := r.PathValue("project"); id != s.cfg.ProjectID {
			return notFound("project", id)
		}
		if id := r.PathValue("cluster"); id != "" && id != s.cfg.ClusterID {
			return notFound("cluster", id)
		}
		return next(r, body)
	}
}

func (s *Sim) serveRead(q query) endpoint {
	return func(r *http.Request, _ []byte) reply {
		f := s.takeFault(r)
		if !s.waitUntil(r.Context(), s.cfg.Clock.Now().Add(f.Delay)) {
			return reply{}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return f.spoil(q(r, f.ReportStatus))
	}
}

func (s *Sim) serveWrite(op operation) endpoint {
	return func(r *http.Request, body []byte) reply {
		w := s.receive(r, body, op)
		f := s.takeFault(r)
		due := s.cfg.Clock.Now().Add(f.Delay)
		if !s.waitUntil(r.Context(), due) {
			// Hanging up does not call back a request that is on its way.
			f.LoseReply = true
			if !f.dropsWrite() {
				f.ApplyAfter += max(due.Sub(s.cfg.Clock.Now()), time.Nanosecond)
			}
		}
		answer, decided := s.decide(w, f)

		// The client may be dead by now. If the audit fails, Step repeats it and reports the error.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), auditTimeout)
		defer cancel()
		_ = s.audit(ctx)
		s.notify(decided...)
		return answer
	}
}

// receive records a write's arrival and calls BeforeWrite.
func (s *Sim) receive(r *http.Request, body []byte, op operation) *write {
	w := &write{
		Write:  Write{Time: s.cfg.Clock.Now(), Method: r.Method, Body: string(body)},
		poolID: r.PathValue("pool"), nodeID: r.PathValue("node"), apply: op,
	}
	var sent updateBody
	if json.Unmarshal(body, &sent) == nil {
		w.Desired, w.ToRemove = sent.DesiredNodes, sent.NodesToRemove
	}
	s.mu.Lock()
	if w.nodeID != "" {
		w.ToRemove = []string{w.nodeID}
		if m := s.machineWithID(w.nodeID); m != nil {
			w.poolID = m.pool.id
		}
	}
	if p := s.poolWithID(w.poolID); p != nil {
		w.Pool, w.Before, w.After = p.Name, p.Desired, p.Desired
	}
	s.writes = append(s.writes, w)
	hook, seen := s.cfg.BeforeWrite, w.snapshot()
	s.mu.Unlock()
	if hook != nil {
		hook(seen)
	}
	return w
}

// decide drops, holds or lands a write. It returns the reply, and the writes whose fate is now known.
func (s *Sim) decide(w *write, f Fault) (answer reply, decided []*write) {
	s.mu.Lock()
	defer s.mu.Unlock()
	answer = reply{status: http.StatusOK}
	switch {
	case f.dropsWrite():
		w.Injected, decided = true, []*write{w}
	case f.holdsWrite():
		w.Injected, w.afterNext = true, f.ApplyAfterNextWrite
		if f.ApplyAfter > 0 {
			w.due = s.cfg.Clock.Now().Add(f.ApplyAfter)
		}
		s.held = append(s.held, w)
	default:
		answer, decided = s.land(w), []*write{w}
		if w.Applied {
			decided = append(decided, s.landHeld(func(h *write) bool { return h.afterNext && h.poolID == w.poolID })...)
		}
	}
	answer = f.spoil(answer)
	w.Status = answer.status
	return answer, decided
}
