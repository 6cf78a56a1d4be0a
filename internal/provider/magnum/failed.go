package magnum

import (
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/reason"
)

// Only Heat can be told to remove a server that could not be built, and only by its index: the
// UUID that it matches is an output of the member's stack, which a failed one need not have.
// magnum-cluster-api fails any resize that lists servers while a Machine has none.

func (s server) neverLaunched() bool { return s.Status == "ERROR" && s.Launched == "" }

func (p *Provider) buildFailure(s server) *api.Reason {
	clean := p.client.secrets.Clean
	return reason.New(codeOfFault(s.Fault.Message), "server %s could not be built: %s", clean(s.Name), clean(s.Fault.Message))
}

// removableFailures returns, by ID, the servers of a group that could not be built and can be listed for removal.
func removableFailures(id identity, g nodeGroup, own []server, index byServer, leaving []string) map[string]bool {
	names := map[string]int{}
	for _, s := range own {
		names[s.Name]++
	}
	removable := map[string]bool{}
	for _, s := range own {
		// Until the update has failed, Heat may build the index anew. And of two with one index, the other may go.
		givenUp := id.driver() == DriverHeat && (g.Status == statusFailed || slices.Contains(leaving, s.ID))
		removable[s.ID] = givenUp && s.neverLaunched() && !s.deleting() && !index.has(s) && names[s.Name] == 1
	}
	return removable
}

// failedFromZero returns the servers of a Heat group of which none could be built, and so none has an address to
// tie it to the group. No server that a shrink could harm is among them, whichever stack of that name they are in.
func failedFromZero(id identity, g nodeGroup, servers []server) []server {
	base := id.heatBase(g)
	named := filter(servers, func(s server) bool { return heatStack(s, base) != "" })
	inDoubt := slices.ContainsFunc(named, func(s server) bool {
		return !s.neverLaunched() || heatStack(s, base) != heatStack(named[0], base)
	})
	if g.Status != statusFailed || len(named) != *g.Count || inDoubt {
		return nil
	}
	return named
}

// heatIndex returns what ends the name of one of Heat's servers.
func heatIndex(name string) string { return name[strings.LastIndex(name, "-")+1:] }

// nodesToRemove spells the members to remove as the driver matches them.
func nodesToRemove(group provider.Group, ids []string) []string {
	spelt := slices.Clone(ids)
	for _, m := range group.Members {
		if i := slices.Index(ids, m.ID); i >= 0 && m.State == provider.Failed {
			spelt[i] = heatIndex(m.Name)
		}
	}
	return spelt
}

// remedy tells a person how to take out one member that has no Node. Its server is nil if Nova has none.
func (p *Provider) remedy(id identity, g nodeGroup, s *server) string {
	resize := func(options string) string {
		return fmt.Sprintf("`openstack coe cluster resize --nodegroup %s %s%s %d`",
			p.client.secrets.Clean(g.Name), options, p.cfg.Cluster, *g.Count-1)
	}
	switch {
	case id.driver() != DriverHeat:
		return "run " + resize("") + ", as Cluster API removes a Machine without a Node first"
	case s != nil:
		return "run " + resize("--nodes-to-remove "+heatIndex(s.Name)+" ")
	}
	return "find its index with `openstack stack resource list -n 1 " + p.client.secrets.Clean(g.StackID) + "`, and run " +
		resize("--nodes-to-remove <index> ")
}
