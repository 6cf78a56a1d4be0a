package main

import (
	"strings"
	"testing"
)

func TestHandoverCommandsRefuseBadInput(t *testing.T) {
	isolate(t)
	for args, want := range map[string]string{
		"takeover --yes":            "no Pool to take over",
		"takeover general":          "general",
		"takeover --timeout 0s":     "--timeout",
		"takeover --autoscaler one": "NAMESPACE/NAME",
		"release":                   "pass --yes",
	} {
		if _, err := run(t, "yes\n", strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
