package magnum_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
)

// intercept has h answer the requests whose path holds part.
func (c *cloud) intercept(part string, h http.HandlerFunc) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, part) {
			h(w, r)
			return
		}
		c.ServeHTTP(w, r)
	}))
	c.t.Cleanup(server.Close)
	c.url = server.URL
}

func TestResizeIsRepeatedOnlyAfterA401(t *testing.T) {
	for status, want := range map[int]struct {
		sent    int32
		refused bool
	}{307: {1, false}, 401: {2, true}, 403: {1, true}, 404: {1, true}, 408: {1, false}, 500: {1, false}, 503: {1, false}} {
		c := newCloud(t, magnumsim.Config{})
		c.AddGroup(workers, 1, 0, 9)
		var sent atomic.Int32
		var token atomic.Pointer[string]
		c.intercept("/resize", func(w http.ResponseWriter, r *http.Request) {
			sent.Add(1)
			token.Store(new(r.Header.Get("X-Auth-Token")))
			w.Header().Set("Location", r.URL.Path)
			http.Error(w, "token "+*token.Load()+"\x1b secret "+c.accounts.CredentialSecret, status)
		})
		p := c.provider()
		err := c.send(p, c.read(p, workers), 2)
		if err == nil || sent.Load() != want.sent || isRefused(err) != want.refused || isNotSent(err) {
			t.Errorf("after %d: %d were sent and the error is %v, want %+v", status, sent.Load(), err, want)
		} else if !strings.Contains(err.Error(), "token *** secret ***") {
			t.Errorf("after %d: %q is not cleaned", status, err)
		}
	}
}

func isNotSent(err error) bool {
	_, ok := errors.AsType[*provider.NotSentError](err)
	return ok
}

func TestResizeThatFailsAtTheLoginWasNotSent(t *testing.T) {
	for name, keystone := range map[string]http.HandlerFunc{
		"503":        func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"429":        func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) },
		"lost reply": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"no catalog": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Subject-Token", "unscoped")
			w.WriteHeader(http.StatusCreated)
			fmt.Fprint(w, `{"token":{}}`)
		},
	} {
		c := newCloud(t, magnumsim.Config{})
		c.AddGroup(workers, 1, 0, 9)
		g := c.read(c.provider(), workers)
		c.intercept("/auth/tokens", keystone)
		if err := c.send(c.provider(), g, 2); !isNotSent(err) || isRefused(err) || c.Writes() > 0 {
			t.Errorf("%s: got %v after %d writes, want a request that was not sent", name, err, c.Writes())
		}
	}
}

func TestReplyThatLacksAFieldIsAnErrorAndNotAZero(t *testing.T) {
	const uuid = "6f1c0b52-8a0e-4c57-9d55-0d7a3c1e9b21"
	for _, tc := range []struct{ part, body, want string }{
		{"/nodegroups/", `{"uuid":"` + uuid + `","name":"workers","role":"worker","status":"CREATE_COMPLETE"}`, "a count"},
		{"/clusters/", `{"status":"CREATE_COMPLETE"}`, "OpenStack-API-Version"},
		{"/servers/", `{}`, "lacks the list"},
		{"/servers/", `{"servers":[{"id":"a"}],"servers_links":[{"rel":"next"}]}`, "pages"},
	} {
		c := newCloud(t, magnumsim.Config{})
		c.AddGroup(workers, 1, 0, 9)
		c.intercept(tc.part, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, tc.body) })
		p := c.provider()
		g, err := p.Read(t.Context(), c.Ref(workers))
		if err == nil {
			_, err = p.FindMembers(t.Context(), g, c.Nodes(workers), nil)
		}
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s answers %s: got %v, want %q", tc.part, tc.body, err, tc.want)
		}
	}
}

func TestReadingAGroupTakesFourCallsWhateverItsSize(t *testing.T) {
	c := newCloud(t, magnumsim.Config{})
	c.AddGroup(workers, 200, 0, 0)
	p := c.provider()
	c.read(p, workers)
	before := c.Requests()
	if g := c.read(p, workers); c.Requests()-before != 4 || len(g.Members) != 200 {
		t.Errorf("%d calls found %d members", c.Requests()-before, len(g.Members))
	}
}
