package kube_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/kube"
)

// journal notes all that a follower is told.
type journal struct{ lines []string }

func (j *journal) note(parts ...string) { j.lines = append(j.lines, strings.Join(parts, " ")) }

func (j *journal) ListSelector() string    { return "spec.unschedulable=false" }
func (j *journal) Relist() kube.Listing    { return j }
func (j *journal) Add(obj kube.Object)     { j.note("listed", obj.GetName()) }
func (j *journal) Commit(v kube.Version)   { j.note("commit", v.String()) }
func (j *journal) Changed(obj kube.Object) { j.note("changed", obj.GetName()) }
func (j *journal) Deleted(obj kube.Object) { j.note("deleted", obj.GetName()) }
func (j *journal) Reached(v kube.Version)  { j.note("reached", v.String()) }
func (j *journal) Failed(err error)        { j.note(map[bool]string{true: "up", false: "down"}[err == nil]) }

func node(name string, version int) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Node","metadata":{"name":%q,"resourceVersion":"%d"}}`, name, version)
}

func page(version int, next, item string) string {
	const list = `{"apiVersion":"v1","kind":"NodeList","metadata":{"resourceVersion":"%d","continue":%q},"items":[%s]}`
	return fmt.Sprintf(list, version, next, item)
}

func event(kind, object string) string { return fmt.Sprintf(`{"type":%q,"object":%s}`, kind, object) }

// exchange is a part of the query that a request must have, and the reply.
type exchange struct{ query, reply string }

// follow plays a script, and stops at the first request after it.
func follow(t *testing.T, script []exchange, want ...string) {
	t.Parallel()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	left := make(chan exchange, len(script))
	for _, e := range script {
		left <- e
	}
	close(left)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e, ok := <-left
		if !ok {
			stop()
			<-r.Context().Done()
			return
		}
		if !strings.Contains(r.URL.RawQuery, e.query) {
			t.Errorf("got the query %s, want one with %s", r.URL.RawQuery, e.query)
		}
		if query := r.URL.Query(); query.Has("fieldSelector") == query.Has("watch") {
			t.Errorf("got the query %s, want the follower's selector on listings alone", r.URL.RawQuery)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, e.reply)
	}))
	defer server.Close()
	client, err := kube.NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	var j journal
	client.Follow(ctx, kube.Nodes, &j)
	if !slices.Equal(j.lines, want) {
		t.Errorf("got  %q\nwant %q", j.lines, want)
	}
}

func TestFollowListsInPagesAndResumesWhereItsWatchEnded(t *testing.T) {
	follow(t, []exchange{
		{"resourceVersion=0", "cut short"},
		{"limit=", page(5, "more", node("a", 1))},
		{"continue=more", page(5, "", node("b", 2))},
		{"resourceVersion=5", event("MODIFIED", node("a", 6)) + event("BOOKMARK", node("", 8))},
		{"resourceVersion=8", event("DELETED", node("b", 9))},
	}, "down", "listed a", "listed b", "commit 5", "up", "changed a", "reached 8", "down", "up", "deleted b", "down")
}

func TestFollowListsAgainWhenItsVersionIsGone(t *testing.T) {
	follow(t, []exchange{
		{"resourceVersion=0", page(5, "", node("a", 1))},
		{"resourceVersion=5", event("ERROR", `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired",`+
			`"code":410}`)},
		{"limit=", page(20, "", node("b", 12))},
	}, "listed a", "commit 5", "up", "down", "listed b", "commit 20")
}

func TestWatchThatEndsAtOnceCountsAsDown(t *testing.T) {
	follow(t, []exchange{{"resourceVersion=0", page(5, "", "")}, {"resourceVersion=5", ""}}, "commit 5", "up", "down")
}
