package providertest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"sluice.dev/sluice/internal/provider"
)

var cases = []struct {
	name string
	run  func(*fixture)
}{
	{"ReadDescribesOneGroup", readDescribesOneGroup},
	{"ListNamesThisClustersWorkers", listNamesThisClustersWorkers},
	{"GrowKeepsEveryMachineAndTheBounds", growKeepsEveryMachineAndTheBounds},
	{"ShrinkRemovesExactlyTheListedMachines", shrinkRemovesExactlyTheListedMachines},
	{"GroupGoesToZeroAndBack", groupGoesToZeroAndBack},
	{"NodeOfAnotherGroupIsNoMember", nodeOfAnotherGroupIsNoMember},
	{"MachineIsAMemberUntilItIsGone", machineIsAMemberUntilItIsGone},
	{"RefusedRequestSendsNothing", refusedRequestSendsNothing},
	{"BlockedGroupIsReadButNotWritten", blockedGroupIsReadButNotWritten},
	{"GroupIsNotFoundUntilItExists", groupIsNotFoundUntilItExists},
	{"WrongCredentialsAreUnauthorized", wrongCredentialsAreUnauthorized},
	{"VerifyTellsThisClusterFromAnother", verifyTellsThisClusterFromAnother},
	{"ThrottlingSilencesTheProviderUntilItEnds", throttlingSilencesTheProviderUntilItEnds},
	{"LostReplyIsNotResent", lostReplyIsNotResent},
	{"CancelledContextSendsNothing", cancelledContextSendsNothing},
	{"CancellingEndsAStalledAuthentication", func(f *fixture) { cancellingEndsAStalledCall(f, false) }},
	{"CancellingEndsAStalledResize", func(f *fixture) { cancellingEndsAStalledCall(f, true) }},
	{"ConcurrentCallsKeepToTheirGroups", concurrentCallsKeepToTheirGroups},
}

func readDescribesOneGroup(f *fixture) {
	other, g := f.add("other", 2, 0, 4), f.add("workers", 3, 1, 9)
	if g.ID == "" || g.ID == other.ID || g.Min != 1 || g.Max != 9 || g.Blocked != nil || g.Failure != nil || g.Unschedulable {
		f.Errorf("got %+v, want a healthy group of 1 to 9 with an ID of its own", g)
	}
	f.wantRunning("workers", 3)
	for key, want := range f.cloud.Ref("workers").NodeLabels() {
		if got := g.Template.Labels[key]; got != want {
			f.Errorf("the template has %s=%q, but the default selector wants %q", key, got, want)
		}
	}
	if f.provider.Settle() <= 0 {
		f.Errorf("Settle is %s", f.provider.Settle())
	}
	f.wantWrites(0)
}

func growKeepsEveryMachineAndTheBounds(f *fixture) {
	g := f.add("workers", 2, 1, 5)
	old := f.cloud.Nodes("workers")
	f.resize(g, 5)
	f.wantRunning("workers", 5)
	if got := f.cloud.Nodes("workers"); !slices.Equal(got[:2], old) {
		f.Errorf("the Nodes are %v, want them to start with %v", got, old)
	}
	if after := f.read("workers"); after.ID != g.ID || after.Min != 1 || after.Max != 5 || after.Blocked != nil {
		f.Errorf("the resize changed more than the size: %+v", after)
	}
	f.wantWrites(1)
}

func shrinkRemovesExactlyTheListedMachines(f *fixture) {
	f.add("other", 2, 0, 9)
	g := f.add("workers", 5, 0, 9)
	// Neither the oldest nor the newest, which a cloud might pick by itself.
	n := f.cloud.Nodes("workers")
	if f.limits.GrowOnly {
		f.wantGrowOnly(g, f.ids(g, n[1], n[3])...)
		return
	}
	f.resize(g, 3, f.ids(g, n[1], n[3])...)
	if got, want := f.cloud.Nodes("workers"), []provider.Node{n[0], n[2], n[4]}; !slices.Equal(got, want) {
		f.Errorf("the survivors are %v, want %v", got, want)
	}
	f.wantRunning("workers", 3)
	f.wantRunning("other", 2)
	f.wantWrites(1)
}

func groupGoesToZeroAndBack(f *fixture) {
	g := f.add("workers", 2, 0, 9)
	all := f.ids(g, f.cloud.Nodes("workers")...)
	switch {
	case f.limits.NoZero:
		if err := f.send(g, 0, all...); g.Min != 1 || g.Remark == nil || !refused(err) {
			f.Errorf("got minimum %d, remark %+v and %v; want a floor of 1 that is explained and kept", g.Min, g.Remark, err)
		}
		f.wantWrites(0)
		return
	case f.limits.GrowOnly:
		f.wantGrowOnly(g, all...)
		f.resize(f.add("empty", 0, 0, 9), 1)
		f.wantRunning("empty", 1)
		return
	}
	f.resize(g, 0, all...)
	f.wantRunning("workers", 0)
	f.resize(f.read("workers"), 1)
	f.wantRunning("workers", 1)
	f.wantWrites(2)
}

// A Pool's selector can match any Node.
func nodeOfAnotherGroupIsNoMember(f *fixture) {
	f.cloud.AddGroup("workers-large", 2, 0, 9)
	f.cloud.AddGroup("workers", 2, 0, 9)
	own, others := f.cloud.Nodes("workers"), f.cloud.Nodes("workers-large")
	g, err := f.observe(f.cloud.Ref("workers"), slices.Concat(others, own))
	if err != nil || g.Blocked != nil || len(g.Members) != 2 {
		f.Fatalf("got %+v and %v, want a group of two", g, err)
	}
	f.ids(g, own...)
	for _, n := range others {
		if m := provider.IndexMembers(g.Members).Find(n); m != nil {
			f.Errorf("Node %s of another group is taken for member %+v", n.Name, m)
		}
	}
}

// A shrink is confirmed by the absence of its machines, which a deleted Node must not feign.
func machineIsAMemberUntilItIsGone(f *fixture) {
	g := f.add("workers", 3, 0, 9)
	ref, n := f.cloud.Ref("workers"), f.cloud.Nodes("workers")
	target := f.ids(g, n[0])[0]
	live := func(nodes []provider.Node) bool {
		now, err := f.observe(ref, nodes, target)
		f.wantError("read", err, nil)
		return slices.ContainsFunc(now.Members, func(m provider.Member) bool {
			return m.ID == target && m.State != provider.Deleting
		})
	}
	if !live(n[1:]) {
		f.Error("a machine seems gone because its Node is")
	}
	if f.limits.GrowOnly {
		return
	}
	f.resize(g, 2, target)
	if live(n) {
		f.Error("a deleted machine seems alive because its Node lingers")
	}
}

func refusedRequestSendsNothing(f *fixture) {
	foreign := f.add("other", 1, 0, 9).Members[0].ID
	g := f.add("workers", 4, 2, 6)
	ids := f.ids(g, f.cloud.Nodes("workers")...)
	before := f.cloud.Requests()
	for name, request := range map[string]provider.ResizeRequest{
		"outdated size":       {From: 3, To: 5},
		"no change":           {From: 4, To: 4},
		"unnamed shrink":      {From: 4, To: 3},
		"too few machines":    {From: 4, To: 2, Remove: ids[:1]},
		"too many machines":   {From: 4, To: 3, Remove: ids[:2]},
		"grow with a removal": {From: 4, To: 5, Remove: ids[:1]},
		"repeated machine":    {From: 4, To: 2, Remove: []string{ids[0], ids[0]}},
		"foreign machine":     {From: 4, To: 3, Remove: []string{foreign}},
		"above maximum":       {From: 4, To: 7},
		"below minimum":       {From: 4, To: 1, Remove: ids[:3]},
	} {
		if _, err := f.provider.Resize(f.Context(), g, request); !refused(err) {
			f.Errorf("%s: got %v, want a RefusedError", name, err)
		}
	}
	if sent := f.cloud.Requests() - before; sent != 0 {
		f.Errorf("%d requests were sent", sent)
	}
}

func blockedGroupIsReadButNotWritten(f *fixture) {
	f.add("workers", 2, 0, 9)
	f.cloud.Block("workers")
	f.cloud.Advance(f.provider.Settle())
	g := f.read("workers")
	if g.Blocked == nil || g.Blocked.Code == "" || g.Blocked.Message == "" {
		f.Fatalf("Blocked is %+v, want a code and a message", g.Blocked)
	}
	f.wantRunning("workers", 2)
	if grow, shrink := f.send(g, 3), f.send(g, 1, g.Members[0].ID); !refused(grow) || !refused(shrink) {
		f.Errorf("got %v and %v, want two RefusedErrors", grow, shrink)
	}
	f.wantWrites(0)
}

func groupIsNotFoundUntilItExists(f *fixture) {
	f.add("other", 1, 0, 9)
	_, err := f.provider.Read(f.Context(), f.cloud.Ref("workers"))
	f.wantError("read", err, provider.ErrNotFound)
	f.cloud.AddGroup("workers", 2, 0, 9)
	f.wantRunning("workers", 2)
}

func wrongCredentialsAreUnauthorized(f *fixture) {
	g := f.add("workers", 2, 0, 9)
	f.provider = f.cloud.Unauthorized()
	_, err := f.provider.Read(f.Context(), f.cloud.Ref("workers"))
	f.wantError("read", err, provider.ErrUnauthorized)
	f.wantError("verify", f.provider.Verify(f.Context(), f.cloud.Nodes("workers")), provider.ErrUnauthorized)
	err = f.send(g, 3)
	f.wantError("resize", err, provider.ErrUnauthorized)
	if !refused(err) {
		f.Errorf("resize: got %v, want a RefusedError", err)
	}
	f.wantWrites(0)
}

func verifyTellsThisClusterFromAnother(f *fixture) {
	verify := func(nodes ...provider.Node) error { return f.provider.Verify(f.Context(), nodes) }
	foreign := provider.Node{Name: "foreign", ProviderID: "elsewhere:///1"}
	f.cloud.AddGroup("empty", 0, 0, 9)
	f.wantError("no Nodes and no machines", verify(), nil)
	f.wantError("a Node but no machines", verify(foreign), provider.ErrWrongCluster)

	f.cloud.AddGroup("workers", 3, 0, 9)
	own := f.cloud.Nodes("workers")
	f.wantError("its own Nodes", verify(own...), nil)
	f.wantError("one of its own among others", verify(foreign, own[2]), nil)
	f.wantError("another cluster's Node", verify(foreign), provider.ErrWrongCluster)
	f.wantError("a namesake", verify(provider.Node{Name: own[0].Name, ProviderID: foreign.ProviderID}), provider.ErrWrongCluster)
	f.wantError("machines but no Nodes", verify(), provider.ErrWrongCluster)
	f.wantWrites(0)
}

func throttlingSilencesTheProviderUntilItEnds(f *fixture) {
	g := f.add("workers", 2, 0, 9)
	f.cloud.Throttle(30 * time.Second)
	if err := f.send(g, 3); pauseOf(err) != 30*time.Second || refused(err) {
		f.Fatalf("got %v, want a pause of 30s", err)
	}
	f.cloud.Advance(20 * time.Second)
	before := f.cloud.Requests()
	_, readErr := f.provider.Read(f.Context(), f.cloud.Ref("workers"))
	for _, err := range []error{readErr, f.provider.Verify(f.Context(), f.cloud.Nodes("workers")), f.send(g, 3)} {
		if pauseOf(err) != 10*time.Second {
			f.Errorf("during the pause: got %v, want 10s left", err)
		}
	}
	if sent := f.cloud.Requests() - before; sent != 0 {
		f.Errorf("%d requests were sent during the pause", sent)
	}
	f.cloud.Advance(10 * time.Second)
	f.wantRunning("workers", 2)
	f.resize(g, 3)
	f.wantRunning("workers", 3)
}

func lostReplyIsNotResent(f *fixture) {
	// The read leaves a connection open, which is when HTTP clients like to resend.
	g := f.add("workers", 3, 0, 9)
	n := f.cloud.Nodes("workers")
	to, toRemove, survivors := 2, f.ids(g, n[0]), n[1:]
	if f.limits.GrowOnly {
		to, toRemove, survivors = 4, nil, n
	}
	f.cloud.LoseReply()
	if err := f.send(g, to, toRemove...); err == nil || refused(err) || notSent(err) || pauseOf(err) != 0 {
		f.Errorf("got %v, want an error that leaves the outcome open", err)
	}
	f.cloud.Advance(f.provider.Settle())
	f.wantWrites(1)
	if got := f.cloud.Nodes("workers"); len(got) != to || !slices.Equal(got[:len(survivors)], survivors) {
		f.Errorf("the Nodes are %v, want %d that start with %v", got, to, survivors)
	}
}

func cancelledContextSendsNothing(f *fixture) {
	g := f.add("workers", 2, 0, 9)
	ctx, cancel := context.WithCancel(f.Context())
	cancel()
	before := f.cloud.Requests()
	for _, p := range []provider.Provider{f.provider, f.cloud.Provider()} {
		_, err := p.Read(ctx, f.cloud.Ref("workers"))
		f.wantError("read", err, context.Canceled)
		f.wantError("verify", p.Verify(ctx, nil), context.Canceled)
		_, err = p.Resize(ctx, g, provider.ResizeRequest{Key: "key", From: 2, To: 3})
		f.wantError("resize", err, context.Canceled)
	}
	if sent := f.cloud.Requests() - before; sent != 0 {
		f.Errorf("%d requests were sent", sent)
	}
}

func cancellingEndsAStalledCall(f *fixture, write bool) {
	g := f.add("workers", 2, 0, 9)
	arrived := f.cloud.Stall()
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	go func() {
		select {
		case <-arrived:
			cancel()
		case <-ctx.Done():
		}
	}()
	var err error
	if write {
		_, err = f.provider.Resize(ctx, g, provider.ResizeRequest{Key: "key", From: 2, To: 3})
	} else {
		_, err = f.cloud.Provider().Read(ctx, f.cloud.Ref("workers"))
	}
	f.wantError("stalled call", err, context.Canceled)
	if refused(err) {
		f.Errorf("got %v, though the request may still land", err)
	}
}

func concurrentCallsKeepToTheirGroups(f *fixture) {
	const groups = 8
	name := func(i int) string { return fmt.Sprint("group-", i) }
	for i := range groups {
		f.cloud.AddGroup(name(i), i+1, 0, 20)
	}
	first, err := f.observe(f.cloud.Ref(name(0)), f.cloud.Nodes(name(0)))
	f.wantError("read", err, nil)
	var wg sync.WaitGroup
	for i := range groups {
		ref, nodes := f.cloud.Ref(name(i)), f.cloud.Nodes(name(i))
		wg.Go(func() { f.wantError("verify", f.provider.Verify(f.Context(), nodes), nil) })
		wg.Go(func() {
			g, err := f.observe(ref, nodes)
			if err == nil {
				err = f.send(g, g.Size+2)
			}
			f.wantError("read and grow", err, nil)
		})
		if first.OneResizePerCluster {
			wg.Wait()
			f.cloud.Advance(f.provider.Settle())
		}
	}
	wg.Wait()
	f.cloud.Advance(f.provider.Settle())
	for i := range groups {
		f.wantRunning(name(i), i+3)
	}
	f.wantWrites(groups)
}
