package main

import (
	"strings"
	"testing"
)

func TestABadSettingStopsTheStartAndIsNamed(t *testing.T) {
	for _, c := range []struct{ command, variable, value string }{
		{"serve", "PORT", "70000"},
		{"serve", "SLUICE_LOG_LEVEL", "loud"},
		{"serve", "SLUICE_LOG_FORMAT", "xml"},
		{"serve", "SLUICE_AUTH_SUBJECTS", "alice"},
		{"serve", "SLUICE_POLL", "5"},
		{"serve", "SLUICE_PASS_TIMEOUT", "-1s"},
		{"serve", "OTEL_EXPORTER_OTLP_ENDPOINT", "collector:4318"},
		{"serve", "OTEL_TRACES_EXPORTER", "jaeger"},
		{"plan", "SLUICE_BACKOFF", "soon"},
		{"source", "K_SINK", ""},
		{"source", "SLUICE_RESYNC", "0s"},
		{"source", "SLUICE_HEALTH_PORT", "http"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			isolate(t)
			t.Setenv(c.variable, c.value)
			if _, err := run(t, "", c.command); err == nil || !strings.Contains(err.Error(), c.variable) {
				t.Errorf("got %v", err)
			}
		})
	}
}
