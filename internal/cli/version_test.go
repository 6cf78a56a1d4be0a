package cli

import (
	"runtime/debug"
	"testing"
)

func TestVersionIsTheStampOrElseTheModules(t *testing.T) {
	module := func(v string) *debug.BuildInfo { return &debug.BuildInfo{Main: debug.Module{Version: v}} }
	for want, got := range map[string]build{
		"v2.0.0": buildOf("v2.0.0", module("v1.0.0")),
		"v1.0.0": buildOf("", module("v1.0.0")),
		"devel":  buildOf("", module("(devel)")),
	} {
		if got.Version != want {
			t.Errorf("got %q, want %q", got.Version, want)
		}
	}
}
