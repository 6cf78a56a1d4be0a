//go:build (knative || kueue) && linux

package e2e

import (
	"net"
	"slices"
	"testing"
)

// requireLoopbackOnly ends a test that could be reached from elsewhere, or reach it.
func requireLoopbackOnly(t *testing.T) {
	t.Helper()
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces,
		func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }) {
		t.Fatalf("the programs of this test listen on every interface, so run this in a network namespace with only loopback: found %v, %v",
			interfaces, err)
	}
}
