//go:build unix

package functions

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice.dev/sluice/events"
)

// BenchmarkIrrelevantEvent also reports CPU time, garbage collection included,
// which other work on the machine disturbs less than it does ns/op.
func BenchmarkIrrelevantEvent(b *testing.B) {
	reference := recorded(b, "ref-pod-update.json")
	reference.Headers["Ce-Type"] = events.KnativeRefPrefix + "add"

	// The recorded pod, grown to 4 KB with environment variables.
	resource := recorded(b, "pod-update-scheduled.json")
	const variable = `{"name":"SOME_SETTING","value":"some value"},`
	env := `"env":[` + strings.Repeat(variable, (4096-len(resource.Body))/len(variable)+1) + `{"name":"A"}],"image":`
	resource.Body = bytes.Replace(resource.Body, []byte(`"image":`), []byte(env), 1)

	b.Run("Reference", func(b *testing.B) { benchmarkIrrelevant(b, reference.binary()) })
	b.Run("Resource4KB", func(b *testing.B) { benchmarkIrrelevant(b, resource.binary()) })
	b.Run("Resource4KBStructured", func(b *testing.B) { benchmarkIrrelevant(b, resource.structured()) })
}

func benchmarkIrrelevant(b *testing.B, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		b.Fatal(err)
	}
	s := &spy{}
	handler, w := NewHandler(s, Options{}), headerOnly{}
	b.ReportAllocs()
	b.SetBytes(int64(len(body)))
	began := cpuTime(b)
	for b.Loop() {
		r.Body = io.NopCloser(bytes.NewReader(body))
		handler.ServeHTTP(w, r)
	}
	b.ReportMetric(float64(cpuTime(b)-began)/float64(b.N), "cpu-ns/op")
	if got := w.Header().Get(events.OutcomeHeader); got != string(events.OutcomeIrrelevant) || len(s.triggers) > 0 {
		b.Fatalf("got %s after %d passes", got, len(s.triggers))
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

type headerOnly http.Header

func (h headerOnly) Header() http.Header       { return http.Header(h) }
func (headerOnly) Write(p []byte) (int, error) { return len(p), nil }
func (headerOnly) WriteHeader(int)             {}
