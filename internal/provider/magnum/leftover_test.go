package magnum_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
)

func TestNodeIsLeftOverOnlyIfItWasThisGroupsAndNovaItselfSaysSo(t *testing.T) {
	c := newCloud(t, magnumsim.Config{})
	c.AddGroup(workers, 2, 0, 9)
	nodes := c.Nodes(workers)
	const unknown = "6f1c0b52-8a0e-4c57-9d55-0d7a3c1e9b21"
	nodes = append(nodes,
		provider.Node{Name: "of-another-project", ProviderID: "openstack:///" + unknown},
		provider.Node{Name: nodes[1].Name + ".novalocal", SystemUUID: unknown})
	gone := c.cluster.Servers(workers)[0].ID
	c.DeleteServer(gone)
	c.Advance(time.Second)
	if got := c.observe(c.provider(), workers, nodes).LeftoverNodes; !slices.Equal(got, nodes[:1]) {
		t.Errorf("got %+v, want the Node of the deleted server alone", got)
	}

	c.intercept("/servers/"+gone, http.NotFound)
	if g := c.observe(c.provider(), workers, nodes); len(g.LeftoverNodes) > 0 || g.ChangesAt.IsZero() {
		t.Errorf("after a proxy's 404: got %+v, want no Node and another read", g)
	}
}
