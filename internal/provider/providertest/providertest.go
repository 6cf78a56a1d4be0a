// Package providertest is the conformance suite that every provider must pass.
// A provider's tests wrap a simulated cloud in a [Cloud] and call [Run].
package providertest

import (
	"errors"
	"slices"
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

// Cloud is one simulated cluster, seen from behind its API. Its methods fail
// the test that made it, and are called from that test's goroutine only.
type Cloud interface {
	// Provider returns a new provider with the right settings.
	Provider() provider.Provider
	// Unauthorized returns a new provider whose credentials the cloud refuses.
	Unauthorized() provider.Provider

	// Ref names a group, whether or not it exists.
	Ref(name string) api.ProviderRef
	// AddGroup makes a group whose machines all run.
	AddGroup(name string, size, minSize, maxSize int)
	// Block puts a group in a state in which Sluice must not write to it.
	Block(name string)
	// Advance moves the cloud's and the provider's clock on by d. Once d is the
	// provider's settle time, the cloud has done what it was asked, and reads show it.
	Advance(d time.Duration)

	// Throttle answers the next request with a demand to wait for d.
	Throttle(d time.Duration)
	// LoseReply applies the next write, and breaks its connection.
	LoseReply()
	// Stall leaves all later requests unanswered. The channel is closed once one has arrived.
	Stall() <-chan struct{}

	// Size is the true desired size of a group.
	Size(name string) int
	// Nodes are those of the group's machines, oldest first.
	Nodes(name string) []provider.Node
	// Requests counts all requests that have arrived.
	Requests() int
	// Writes counts the authenticated writes among them.
	Writes() int
}

// Limits are the abilities that a cloud lacks. The suite then checks that the
// provider says so, and refuses what the cloud cannot do.
type Limits struct {
	// NoZero says that a group cannot go below one machine.
	NoZero bool
	// GrowOnly says that the cloud would not remove the machines that it is told to.
	GrowOnly bool
}

// Limited is a Cloud that lacks some abilities.
type Limited interface {
	Limits() Limits
}

// Run tests a provider. Each test gets a cloud without groups from newCloud.
func Run(t *testing.T, newCloud func(*testing.T) Cloud) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			cloud := newCloud(t)
			f := &fixture{T: t, cloud: cloud, provider: cloud.Provider()}
			if limited, ok := cloud.(Limited); ok {
				f.limits = limited.Limits()
			}
			c.run(f)
		})
	}
}

type fixture struct {
	*testing.T
	cloud    Cloud
	provider provider.Provider
	limits   Limits
}

// add makes a group and reads it.
func (f *fixture) add(name string, size, minSize, maxSize int) provider.Group {
	f.Helper()
	f.cloud.AddGroup(name, size, minSize, maxSize)
	return f.read(name)
}

func (f *fixture) read(name string) provider.Group {
	f.Helper()
	group, err := f.observe(f.cloud.Ref(name), f.cloud.Nodes(name))
	if err != nil {
		f.Fatalf("read %s: %v", name, err)
	}
	return group
}

// observe reads a group as the engine does. It may be called from any goroutine.
func (f *fixture) observe(ref api.ProviderRef, nodes []provider.Node, machines ...string) (provider.Group, error) {
	return provider.ReadWhole(f.Context(), f.provider, ref, nodes, machines)
}

// wantGrowOnly checks that a group gives its reason, and that a shrink by these machines is not sent.
func (f *fixture) wantGrowOnly(g provider.Group, toRemove ...string) {
	f.Helper()
	if g.GrowOnly == nil || g.GrowOnly.Code == "" || g.GrowOnly.Message == "" {
		f.Errorf("GrowOnly is %+v, want a code and a message", g.GrowOnly)
	}
	if err := f.send(g, g.Size-len(toRemove), toRemove...); !refused(err) {
		f.Errorf("shrink: got %v, want a RefusedError", err)
	}
	f.wantWrites(0)
}

func (f *fixture) send(g provider.Group, to int, toRemove ...string) error {
	_, err := f.provider.Resize(f.Context(), g, provider.ResizeRequest{Key: "key", From: g.Size, To: to, Remove: toRemove})
	return err
}

// resize sends a resize request that must be accepted, and lets it take effect.
func (f *fixture) resize(g provider.Group, to int, toRemove ...string) {
	f.Helper()
	if err := f.send(g, to, toRemove...); err != nil {
		f.Fatalf("resize from %d to %d: %v", g.Size, to, err)
	}
	f.cloud.Advance(f.provider.Settle())
}

// ids returns the members behind nodes, found as the engine finds them.
func (f *fixture) ids(g provider.Group, nodes ...provider.Node) []string {
	f.Helper()
	memberIndex := provider.IndexMembers(g.Members)
	var ids []string
	for _, n := range nodes {
		m := memberIndex.Find(n)
		if m == nil {
			f.Fatalf("Node %+v matches none of %+v", n, g.Members)
		}
		ids = append(ids, m.ID)
	}
	return ids
}

// wantRunning checks the cloud's truth, and that a Read agrees with it.
func (f *fixture) wantRunning(name string, size int) {
	f.Helper()
	g, nodes := f.read(name), f.cloud.Nodes(name)
	if f.cloud.Size(name) != size || len(nodes) != size || g.Size != size || len(g.Members) != size {
		f.Fatalf("%s has size %d and %d Nodes, and reads as size %d with %d members; want all %d",
			name, f.cloud.Size(name), len(nodes), g.Size, len(g.Members), size)
	}
	if ids := slices.Compact(slices.Sorted(slices.Values(f.ids(g, nodes...)))); len(ids) != size {
		f.Errorf("%d Nodes map to the members %q", size, ids)
	}
	for _, m := range g.Members {
		if m.ID == "" || m.State != provider.Running || m.Created.IsZero() || m.Failure != nil {
			f.Errorf("member %+v, want a running one with an ID and a creation time", m)
		}
	}
}

func (f *fixture) wantWrites(n int) {
	f.Helper()
	if got := f.cloud.Writes(); got != n {
		f.Errorf("the cloud got %d writes, want %d", got, n)
	}
}

func (f *fixture) wantError(action string, err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Errorf("%s: got %v, want %v", action, err, want)
	}
}

func refused(err error) bool {
	_, ok := errors.AsType[*provider.RefusedError](err)
	return ok
}

func notSent(err error) bool {
	_, ok := errors.AsType[*provider.NotSentError](err)
	return ok
}

// pauseOf is zero unless err is a ThrottledError.
func pauseOf(err error) time.Duration {
	if e, ok := errors.AsType[*provider.ThrottledError](err); ok {
		return e.RetryAfter
	}
	return 0
}
