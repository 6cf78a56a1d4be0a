package magnum_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/magnum"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
)

func withEachDriver(t *testing.T, test func(*testing.T, *cloud)) {
	for _, driver := range drivers {
		t.Run(string(driver), func(t *testing.T) { test(t, newCloud(t, magnumsim.Config{Driver: driver})) })
	}
}

func TestServerDeletedByHandStopsEveryShrink(t *testing.T) {
	for _, driver := range []magnumsim.Driver{magnumsim.Heat, magnumsim.ClusterAPI} {
		c := newCloud(t, magnumsim.Config{Driver: driver})
		c.AddGroup(workers, 5, 0, 9)
		p, nodes := c.provider(), c.Nodes(workers)
		c.DeleteServer(c.cluster.Servers(workers)[0].ID)
		c.Advance(time.Second)
		for _, nodes := range [][]provider.Node{nodes, nodes[1:]} {
			g := c.observe(p, workers, nodes)
			wantReason(t, "GrowOnly", g.GrowOnly, events.CodeMembersInDoubt, "size 5, but Nova shows 4")
			if g.Blocked != nil || len(g.Members) != 4 || !isRefused(c.send(p, g, 4, g.Members[0].ID)) {
				t.Errorf("%s: got %+v, want four members that stay", driver, g)
			}
		}
	}
}

func TestServerWithoutANodeIsOwedAndStopsEveryShrink(t *testing.T) {
	c := newCloud(t, magnumsim.Config{})
	c.AddGroup(workers, 3, 0, 9)
	g := c.observe(c.provider(), workers, c.Nodes(workers)[:2])
	wantReason(t, "GrowOnly", g.GrowOnly, events.CodeMembersInDoubt, c.Nodes(workers)[2].Name)
	if len(g.Members) != 2 {
		t.Errorf("the members are %+v, want two", g.Members)
	}
}

func TestMembersFollowTheirServersThroughAResize(t *testing.T) {
	c := newCloud(t, magnumsim.Config{Timings: magnumsim.Timings{Build: time.Minute, Delete: time.Minute}})
	c.AddGroup(workers, 1, 0, 9)
	p := c.provider()
	want := func(when string, size int, busy bool, states ...provider.State) provider.Group {
		t.Helper()
		g := c.read(p, workers)
		var got []provider.State
		for _, m := range g.Members {
			got = append(got, m.State)
		}
		slices.Sort(got)
		if g.Size != size || g.Busy != busy || !slices.Equal(got, states) {
			t.Fatalf("%s: got size %d, busy %v and states %v; want %d, %v and %v", when, g.Size, g.Busy, got, size, busy, states)
		}
		return g
	}
	c.cluster.Inject(workers, magnumsim.FlipBack)
	c.check(c.send(p, c.read(p, workers), 2))
	want("queued", 1, false, provider.Running)
	c.Advance(0)
	want("taken up", 2, true, provider.Running)
	c.Advance(0)
	want("flipped back", 1, false, provider.Running)
	c.Advance(0)
	want("building", 2, true, provider.Running)
	c.Advance(time.Minute)
	g := want("built", 2, false, provider.Running, provider.Running)

	c.check(c.send(p, g, 1, g.Members[1].ID))
	c.Advance(0)
	want("deleting", 1, true, provider.Running, provider.Deleting)
	c.Advance(time.Minute)

	c.cluster.Inject(workers, magnumsim.NoValidHost)
	c.check(c.send(p, c.read(p, workers), 2))
	c.Advance(0)
	c.Advance(time.Minute)
	g = want("failed", 2, false, provider.Running, provider.Failed)
	wantReason(t, "the group's failure", g.Failure, events.CodeOutOfStock, "No valid host")
}

func TestFailedServerIsReportedWhileMagnumStillSaysInProgress(t *testing.T) {
	c := newCloud(t, magnumsim.Config{Driver: magnumsim.ClusterAPI})
	c.AddGroup(workers, 1, 0, 9)
	p := c.provider()
	c.cluster.Inject(workers, magnumsim.NoValidHost)
	c.check(c.send(p, c.read(p, workers), 2))
	c.Advance(time.Minute)
	g := c.read(p, workers)
	wantReason(t, "Failure", g.Failure, events.CodeOutOfStock, "could not be built: No valid host")
	if !g.Busy {
		t.Errorf("got %+v, want a busy group", g)
	}
	if g.FailedBuilds != 1 {
		t.Errorf("the failure covers %d builds, want only the one whose server is in ERROR", g.FailedBuilds)
	}
}

func TestStuckBuildStaysBusy(t *testing.T) {
	c := newCloud(t, magnumsim.Config{Driver: magnumsim.ClusterAPI})
	c.AddGroup(workers, 1, 0, 9)
	p := c.provider()
	c.cluster.Inject(workers, magnumsim.Stuck)
	c.check(c.send(p, c.read(p, workers), 2))
	c.Advance(24 * time.Hour)
	if g := c.read(p, workers); !g.Busy || g.Failure != nil || g.GrowOnly == nil {
		t.Errorf("got %+v, want a busy group that does not shrink", g)
	}
}

func TestGroupOfAnotherClusterIsBlocked(t *testing.T) {
	withEachDriver(t, func(t *testing.T, c *cloud) {
		ours := c.addCluster(magnumsim.ClusterSpec{Name: "staging"})
		c.add(ours, magnumsim.GroupSpec{Name: workers, Count: 2})
		c.AddGroup(workers, 2, 0, 9)
		p, nodes := c.provider(), nodesOf(ours, workers)
		g := c.observe(p, workers, nodes, ours.Servers(workers)[0].ID)
		wantReason(t, "Blocked", g.Blocked, events.CodeWrongCluster, "SLUICE_MAGNUM_CLUSTER")
		if err := p.Verify(t.Context(), nodes); !errors.Is(err, provider.ErrWrongCluster) ||
			provider.IndexMembers(g.Members).Find(nodes[0]) != nil {
			t.Errorf("got %v and the members %+v", err, g.Members)
		}
	})
}

// Under Heat, such twins differ only in their random stack names and in some addresses.
func TestClusterOfTheSameNameIsNotTakenForOurs(t *testing.T) {
	withEachDriver(t, func(t *testing.T, c *cloud) {
		twin := c.addCluster(magnumsim.ClusterSpec{Name: c.cluster.Name})
		c.add(twin, magnumsim.GroupSpec{Name: workers, Count: 2})
		c.AddGroup(workers, 3, 0, 9)
		p, theirs := c.provider(), nodesOf(twin, workers)
		g := c.observe(p, workers, theirs)
		memberIndex := provider.IndexMembers(g.Members)
		if err := p.Verify(t.Context(), theirs); !errors.Is(err, provider.ErrWrongCluster) ||
			memberIndex.Find(theirs[0]) != nil || memberIndex.Find(theirs[1]) != nil {
			t.Errorf("got %v and the members %+v", err, g.Members)
		}
		if g := c.read(p, workers); len(g.Members) != 3 || g.Blocked != nil || p.Verify(t.Context(), c.Nodes(workers)) != nil {
			t.Errorf("the twin hides the cluster's own servers: %+v", g)
		}
	})
}

func TestGroupsWhoseNamesBeginAlikeKeepTheirOwnServers(t *testing.T) {
	withEachDriver(t, func(t *testing.T, c *cloud) {
		names := []string{"GPU_Workers.a", "GPU_Workers.b", "gpu", "control"}
		all := c.Nodes("default-master")
		for _, name := range names {
			c.AddGroup(name, 2, 0, 9)
			all = append(all, c.Nodes(name)...)
		}
		for _, name := range names {
			g := c.observe(c.provider(), name, all)
			memberIndex := provider.IndexMembers(g.Members)
			if own := c.Nodes(name); len(g.Members) != 2 || memberIndex.Find(own[0]) == nil || memberIndex.Find(own[1]) == nil {
				t.Errorf("%s has the members %+v, want %v", name, g.Members, own)
			}
		}
	})
}

func TestSystemUUIDStandsInOnlyForAMissingProviderID(t *testing.T) {
	c := newCloud(t, magnumsim.Config{})
	c.AddGroup(workers, 1, 0, 9)
	server := c.cluster.Servers(workers)[0]
	for providerID, member := range map[string]bool{"": true, "elsewhere:///" + server.ID: false} {
		node := provider.Node{Name: server.Name, ProviderID: providerID, SystemUUID: strings.ToUpper(server.ID)}
		g := c.observe(c.provider(), workers, []provider.Node{node})
		if m := provider.IndexMembers(g.Members).Find(node); (m != nil && m.ID == server.ID) != member ||
			(g.GrowOnly == nil) != member {
			t.Errorf("with provider ID %q: got %+v and %+v", providerID, m, g.GrowOnly)
		}
	}
}

func TestOnlyADriverKnownToHonourNodesToRemoveShrinks(t *testing.T) {
	withEachDriver(t, func(t *testing.T, c *cloud) {
		c.AddGroup(workers, 2, 0, 9)
		for _, set := range []magnum.Driver{"", "homegrown", magnum.DriverHeat, magnum.DriverClusterAPI, magnum.DriverHelm} {
			g := c.read(c.with(func(cfg *magnum.Config) { cfg.Driver = set }), workers)
			if string(set) != string(c.cfg.Driver) || set == magnum.DriverHelm {
				wantReason(t, "GrowOnly under "+string(set), g.GrowOnly, events.CodeVictimsIgnored, "only grows")
			} else if g.GrowOnly != nil {
				t.Errorf("under %s: %+v", set, g.GrowOnly)
			}
			if g.Blocked != nil || len(g.Members) != 2 {
				t.Errorf("under %q: got %+v, want a group that can grow", set, g)
			}
		}
	})
}

func TestMagnumWithoutNodeGroupsIsBlockedByItsVersion(t *testing.T) {
	c := newCloud(t, magnumsim.Config{MaxVersion: 8})
	c.AddGroup(workers, 2, 0, 9)
	p := c.provider()
	wantReason(t, "Blocked", c.read(p, workers).Blocked, events.CodeUnsupportedGroup, "microversion 1.8")
	c.check(p.Verify(t.Context(), c.Nodes(workers)))
}
