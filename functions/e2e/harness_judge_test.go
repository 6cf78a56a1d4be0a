package e2e

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// resize request spells a write to the cloud, for comparing and for reading.
func resize(pool string, from, to int, toRemove ...string) string {
	text := fmt.Sprintf("%s %d->%d", pool, from, to)
	if len(toRemove) > 0 {
		text += " without " + strings.Join(slices.Sorted(slices.Values(toRemove)), ",")
	}
	return text
}

func describe(write ovhsim.Write) string {
	if write.Desired == nil {
		return write.Method + " " + write.Pool + " " + write.Body
	}
	return resize(write.Pool, write.Before, *write.Desired, write.RemovedNames...)
}

func (w *world) resizes() []string {
	var all []string
	for _, write := range w.cloud.Writes() {
		all = append(all, describe(write))
	}
	return all
}

// wantResize requests checks that the cloud has received these writes and no other, and
// that none did harm.
func (w *world) wantResizes(want ...string) {
	w.t.Helper()
	if got := w.resizes(); !slices.Equal(got, want) {
		w.t.Errorf("the cloud received %q, want %q", got, want)
	}
	for _, violation := range w.cloud.Violations() {
		w.t.Error(violation)
	}
}

// requests returns what Sluice has asked of the API server, from the audit log.
// It leaves out the reviews of callers, which change nothing and recur by the clock.
func (w *world) requests() []controlplane.Request {
	w.t.Helper()
	requests, err := w.plane.Requests(sluiceUsers...)
	w.check(err)
	return slices.DeleteFunc(requests, isReview)
}

// isBookkeeping reports whether a request may be for an earlier pass, whose usage is recorded in the background.
func isBookkeeping(r controlplane.Request) bool { return r.Resource == "histories" }

func isReview(r controlplane.Request) bool {
	return r.Resource == "tokenreviews" || r.Resource == "subjectaccessreviews" || r.URI == "/openid/v1/jwks"
}

// evicted returns the names of the pods that Sluice has asked to evict.
func (w *world) evicted() []string {
	w.t.Helper()
	var pods []string
	for _, r := range w.requests() {
		if r.Subresource == "eviction" && !strings.Contains(r.URI, "dryRun") {
			pods = append(pods, r.Name)
		}
	}
	return pods
}

// wantNoChange checks that while f runs, Sluice writes to neither the cluster nor the cloud.
func (w *world) wantNoChange(f func()) {
	w.t.Helper()
	version := func() string {
		if l := w.ledger(); l != nil {
			return l.ResourceVersion
		}
		return "none"
	}
	// The audit log does not tell a heartbeat from another Event.
	recorded := func() int {
		list, err := w.core.CoreV1().Events("").List(w.t.Context(), metav1.ListOptions{
			FieldSelector: "source=sluice,involvedObject.kind!=Ledger",
		})
		w.check(err)
		return len(list.Items)
	}
	before, requests, resizes, told := version(), len(w.requests()), len(w.resizes()), recorded()
	f()
	if n := recorded() - told; n > 0 {
		w.t.Errorf("%d Events were written", n)
	}
	if after := version(); after != before {
		w.t.Errorf("the Ledger went from version %s to %s", before, after)
	}
	for _, r := range w.requests()[requests:] {
		if r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" && r.Resource != "events" && !isBookkeeping(r) {
			w.t.Errorf("the API server received %s %s", r.Verb, r.URI)
		}
	}
	if sent := w.resizes()[resizes:]; len(sent) > 0 {
		w.t.Errorf("the cloud received %q", sent)
	}
}
