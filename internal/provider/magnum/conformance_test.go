package magnum_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/magnum"
	"sluice.dev/sluice/internal/provider/providertest"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
)

var drivers = []magnumsim.Driver{magnumsim.Heat, magnumsim.ClusterAPI, magnumsim.Helm}

// conform holds the real Magnum and the simulator to the same promises, so that they cannot drift apart.
func conform(t *testing.T, start func(*testing.T) *cloud) {
	providertest.Run(t, func(t *testing.T) providertest.Cloud { return start(t) })
	for _, c := range []struct {
		name string
		run  func(*testing.T, *cloud)
	}{
		{"ExpiredTokenIsRenewedOnceWithNoSecondWrite", expiredTokenIsRenewedOnceWithNoSecondWrite},
		{"FailedDriverCallShowsTheOldCountAndItsCause", failedDriverCallShowsTheOldCountAndItsCause},
		{"FailedBuildKeepsTheCountAndStopsShrinks", failedBuildKeepsTheCountAndStopsShrinks},
		{"StatusThatDropsAResizeBlocksTheGroup", statusThatDropsAResizeBlocksTheGroup},
		{"MastersAndUUIDsAreBlocked", mastersAndUUIDsAreBlocked},
		{"DefaultWorkerHasNoLimitAndNoMaster", defaultWorkerHasNoLimitAndNoMaster},
		{"MagnumsOwnRefusalIsFinal", magnumsOwnRefusalIsFinal},
		{"MissingClusterIsNotAMissingGroup", missingClusterIsNotAMissingGroup},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(t, start(t)) })
	}
}

func TestConformsWithEachDriverAndMicroversion(t *testing.T) {
	for _, driver := range drivers {
		for _, minor := range []int{9, 10, 14} {
			t.Run(fmt.Sprintf("%s/1.%d", driver, minor), func(t *testing.T) {
				cfg := magnumsim.Config{Driver: driver, MaxVersion: minor, Shuffle: true}
				if minor == 14 {
					cfg.PageSize, cfg.RegionalIDs = 2, true
				}
				conform(t, func(t *testing.T) *cloud { return newCloud(t, cfg) })
			})
		}
	}
}

func isRefused(err error) bool {
	_, ok := errors.AsType[*provider.RefusedError](err)
	return ok
}

func expiredTokenIsRenewedOnceWithNoSecondWrite(t *testing.T, c *cloud) {
	c.AddGroup(workers, 2, 0, 9)
	p := c.provider()
	g := c.read(p, workers)
	c.ExpireTokens()
	before := c.Requests()
	c.check(c.send(p, g, 3))
	if sent := c.Requests() - before; sent != 2 || c.Writes() != 1 {
		t.Errorf("%d requests made %d writes, want a token request and one write", sent, c.Writes())
	}
	c.Advance(time.Minute)
	c.ExpireTokens()
	g = c.read(p, workers)
	if g.Size != 3 {
		t.Errorf("the size is %d, want 3", g.Size)
	}
}

func failedDriverCallShowsTheOldCountAndItsCause(t *testing.T, c *cloud) {
	c.AddGroup("other", 1, 0, 9)
	c.AddGroup(workers, 2, 0, 9)
	p := c.provider()
	c.cluster.Inject(workers, magnumsim.DriverFails)
	c.check(c.send(p, c.read(p, workers), 4))
	c.Advance(time.Second)
	c.Advance(time.Second)
	g := c.read(p, workers)
	wantReason(t, "Failure", g.Failure, events.CodeResizeFailed, "the driver refused")
	if g.Size != 2 || len(g.Members) != 2 || g.Busy || g.Blocked != nil {
		t.Errorf("got %+v, want the old size and a group that can be written to", g)
	}
	if other := c.read(p, "other"); other.Failure != nil || other.Blocked != nil {
		t.Errorf("the failure spread to another group: %+v", other)
	}
	c.check(c.send(p, g, 3))
	c.Advance(time.Second)
	g = c.read(p, workers)
	if g.Size != 3 || g.Failure != nil {
		t.Errorf("got %+v, want a further resize to recover the group", g)
	}
}

func failedBuildKeepsTheCountAndStopsShrinks(t *testing.T, c *cloud) {
	c.AddGroup(workers, 2, 0, 9)
	p := c.provider()
	c.cluster.Inject(workers, magnumsim.QuotaExceeded)
	c.check(c.send(p, c.read(p, workers), 4))
	c.Advance(time.Second)
	g := c.read(p, workers)
	if c.cfg.Driver != magnumsim.ClusterAPI { // which never says
		wantReason(t, "Failure", g.Failure, events.CodeQuotaExceeded, "Quota exceeded for cores")
	}
	if g.Size != 4 || len(g.Members) != 2 || !isRefused(c.send(p, g, 3, g.Members[0].ID)) {
		t.Errorf("got %+v, want size 4 with two members that cannot be removed", g)
	}
}

func statusThatDropsAResizeBlocksTheGroup(t *testing.T, c *cloud) {
	c.AddGroup(workers, 2, 0, 9)
	p := c.provider()
	earlier := c.read(p, workers)
	for _, status := range []string{"CREATE_IN_PROGRESS", "CREATE_FAILED", "DELETE_IN_PROGRESS", "ROLLBACK_FAILED"} {
		c.setStatus(status)
		wantReason(t, "Blocked", c.read(p, workers).Blocked, events.CodeProviderBusy, status)
	}
	c.check(c.send(p, earlier, 3))
	c.Advance(time.Second)
	if g := c.read(p, workers); g.Size != 2 || c.Driven() != 0 {
		t.Errorf("the size is %d after %d driver calls, so Magnum did not drop the resize", g.Size, c.Driven())
	}
}

func mastersAndUUIDsAreBlocked(t *testing.T, c *cloud) {
	c.AddGroup(workers, 2, 0, 9)
	p := c.provider()
	masters := c.read(p, "default-master")
	wantReason(t, "Blocked", masters.Blocked, events.CodeUnsupportedGroup, "masters")
	byUUID := c.read(p, c.cluster.Group(workers).UUID)
	wantReason(t, "Blocked", byUUID.Blocked, events.CodeUnsupportedGroup, `"workers"`)
	if !isRefused(c.send(p, masters, 3)) || !isRefused(c.send(p, byUUID, 3)) || c.Writes() != 0 || len(masters.Members) > 0 {
		t.Errorf("%d writes were sent, and the masters are %+v", c.Writes(), masters.Members)
	}
}

// Under Heat it shares its stack with the masters.
func defaultWorkerHasNoLimitAndNoMaster(t *testing.T, c *cloud) {
	const name = "default-worker"
	p := c.provider()
	c.check(c.send(p, c.read(p, name), 2))
	c.Advance(time.Second)
	g := c.observe(p, name, append(c.Nodes("default-master"), c.Nodes(name)...))
	if g.Max < 1000 || len(g.Members) != 2 || provider.IndexMembers(g.Members).Find(c.Nodes("default-master")[0]) != nil {
		t.Errorf("got %+v, want two workers and no limit", g)
	}
}

func magnumsOwnRefusalIsFinal(t *testing.T, c *cloud) {
	c.AddGroup(workers, 1, 0, 3)
	p := c.provider()
	g := c.read(p, workers)
	g.Min, g.Max, g.GrowOnly = 0, 9, nil // as if all that had changed since the read
	if err := c.send(p, g, 4); !isRefused(err) || !strings.Contains(err.Error(), "outside the allowed range") {
		t.Errorf("above the maximum: got %v", err)
	}
	if c.Limits().NoZero {
		if err := c.send(p, g, 0, g.Members[0].ID); !isRefused(err) ||
			!strings.Contains(err.Error(), "to zero is not supported") {
			t.Errorf("to zero: got %v", err)
		}
	}
	for _, w := range c.Sim.Writes() {
		if w.Status != http.StatusBadRequest {
			t.Errorf("%+v was not refused", w)
		}
	}
}

func missingClusterIsNotAMissingGroup(t *testing.T, c *cloud) {
	p := c.with(func(cfg *magnum.Config) { cfg.Cluster = "no-such-cluster" })
	_, err := p.Read(t.Context(), c.Ref(workers))
	if !errors.Is(err, provider.ErrWrongCluster) || errors.Is(err, provider.ErrNotFound) ||
		!strings.Contains(err.Error(), "SLUICE_MAGNUM_CLUSTER") {
		t.Errorf("got %v, want a wrong cluster and the variable's name", err)
	}
}
