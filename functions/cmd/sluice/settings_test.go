package main

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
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

func page(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestDocsNameEveryCommandAndFlag(t *testing.T) {
	docs := page(t, "commands.md")
	for _, cmd := range newCommand().Commands() {
		want := []string{cmd.CommandPath()}
		add := func(f *pflag.Flag) { want = append(want, "--"+f.Name) }
		cmd.LocalFlags().VisitAll(add)
		cmd.InheritedFlags().VisitAll(add)
		for _, text := range want {
			if !strings.Contains(docs, text) {
				t.Errorf("docs/commands.md lacks %s", text)
			}
		}
	}
}
