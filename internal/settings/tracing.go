package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"sluice.dev/sluice/internal/tracing/otlp"
)

// tracingSettings are the variables of OpenTelemetry that its SDK for Go leaves to the program. It reads the others itself.
//
// +settings - Logs and traces
type tracingSettings struct {
	// Disabled turns tracing off if `true`.
	Disabled string `envconfig:"OTEL_SDK_DISABLED"`
	// Exporter is `otlp`, for a collector on localhost, or `none`.
	Exporter string `envconfig:"OTEL_TRACES_EXPORTER"`
	// Endpoint is the collector, such as `http://collector:4318`. It turns tracing on.
	Endpoint string `envconfig:"OTEL_EXPORTER_OTLP_ENDPOINT"`
	// TracesEndpoint overrides OTEL_EXPORTER_OTLP_ENDPOINT.
	TracesEndpoint string `envconfig:"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"`
	// Protocol is `http/protobuf`, the default, or `grpc`.
	Protocol otlp.Protocol `envconfig:"OTEL_EXPORTER_OTLP_PROTOCOL"`
	// TracesProtocol overrides OTEL_EXPORTER_OTLP_PROTOCOL.
	TracesProtocol otlp.Protocol `envconfig:"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"`
}

// Tracing says how traces are exported. The protocol is empty if they are not.
func Tracing() (otlp.Protocol, error) {
	s, err := load[tracingSettings]("")
	endpoint := cmp.Or(s.TracesEndpoint, s.Endpoint)
	exporter := strings.ToLower(s.Exporter)
	if err != nil || strings.EqualFold(s.Disabled, "true") || exporter == "none" || exporter+endpoint == "" {
		return "", err
	}
	if exporter != "" && exporter != "otlp" {
		return "", fmt.Errorf("OTEL_TRACES_EXPORTER is %.60q: want otlp or none", s.Exporter)
	}
	// The value stays out of the error, as a URL may hold a password.
	if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return "", errors.New("OTEL_EXPORTER_OTLP_ENDPOINT, or its variable for traces, is not a URL such as http://collector:4318")
	}
	protocol := cmp.Or(s.TracesProtocol, s.Protocol, otlp.HTTP)
	if protocol != otlp.HTTP && protocol != otlp.GRPC {
		return "", fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %.60q: want %s or %s", protocol, otlp.HTTP, otlp.GRPC)
	}
	return protocol, nil
}
