package main

import (
	"strings"
	"testing"
)

func TestAnUnstampedBinaryIsDevel(t *testing.T) {
	if out, err := run(t, "", "version", "-o", "yaml"); err != nil || !strings.Contains(out, "version: devel") {
		t.Errorf("got %q, %v", out, err)
	}
}
