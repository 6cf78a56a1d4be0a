package main

import (
	"bytes"
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"sluice.dev/sluice/events"
)

// traceCollector takes OTLP by both protocols, and passes on each pass as "service trace parent".
type traceCollector struct {
	collector.UnimplementedTraceServiceServer
	passes chan string
}

func (c *traceCollector) Export(_ context.Context, r *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	for _, spans := range r.GetResourceSpans() {
		var service string
		for _, a := range spans.GetResource().GetAttributes() {
			if a.GetKey() == "service.name" {
				service = a.GetValue().GetStringValue()
			}
		}
		for _, span := range spans.GetScopeSpans()[0].GetSpans() {
			if span.GetName() == "pass" {
				c.passes <- service + " " + hex.EncodeToString(span.GetTraceId()) + " " + hex.EncodeToString(span.GetParentSpanId())
			}
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func (c *traceCollector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collector.ExportTraceServiceRequest
	body, err := io.ReadAll(r.Body)
	if err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	_, _ = c.Export(r.Context(), &request)
}

func (c *traceCollector) listen(t *testing.T, protocol string) (url string) {
	if protocol != "grpc" {
		server := httptest.NewServer(c)
		t.Cleanup(server.Close)
		return server.URL
	}
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	collector.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

func TestAPassReachesTheCollectorInItsEventsTrace(t *testing.T) {
	const trace, parent = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			isolate(t)
			c := &traceCollector{passes: make(chan string, 100)}
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", c.listen(t, protocol))
			t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
			t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
			url, _ := start(t, "serve")
			attribute := `{"traceparent":"00-` + trace + "-" + parent + `-01",`
			event := bytes.Replace(events.Sample(events.TypeNode), []byte("{"), []byte(attribute), 1)
			eventually(t, "a pass", func() bool { return status(t, url, event) == http.StatusAccepted })
			eventually(t, "its span", func() bool { return len(c.passes) > 0 })
			if got, want := <-c.passes, strings.Join([]string{"sluice", trace, parent}, " "); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
