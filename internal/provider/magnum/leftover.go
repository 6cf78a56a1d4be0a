package magnum

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/cloudhttp"
)

// maxLookups bounds the servers that one read asks Nova about. The rest get their turn once those Nodes are gone.
const maxLookups = 20

// findLeftoverNodes lists the Nodes whose server is gone. Under Heat, a cluster has no cloud
// controller to delete them unless the cloud has cluster_user_trust on.
//
// To be missing from the list proves nothing, as a server may have been renamed. Nova must not know its ID.
// That would also hold for a Node of another project, so it must be named like a server of this group.
func (p *Provider) findLeftoverNodes(
	ctx context.Context, group *provider.Group, id identity, g nodeGroup, nodes []provider.Node, servers []server,
) {
	if id.driver() != DriverHeat || group.Blocked != nil {
		return
	}
	listed := map[string]bool{}
	for _, s := range servers {
		listed[s.ID] = true
		// A new server takes over the Node of its name.
		listed[s.Name] = listed[s.Name] || !s.neverLaunched()
	}
	suspects := slices.DeleteFunc(slices.Clone(nodes), func(n provider.Node) bool {
		name, _, _ := strings.Cut(n.Name, ".") // the host name may have a domain
		return serverID(n) == "" || listed[serverID(n)] || listed[name] || heatStack(server{Name: name}, id.heatBase(g)) == ""
	})
	for _, n := range suspects[:min(len(suspects), maxLookups)] {
		_, _, err := get[struct{}](ctx, p.client, serviceNova, "servers/"+serverID(n))
		switch {
		case isNovaNotFound(err):
			group.LeftoverNodes = append(group.LeftoverNodes, n)
		case err != nil:
			group.ChangesAt = p.cfg.Clock.Now().Add(provider.RetryAfter)
			return
		}
	}
}

// isNovaNotFound tells Nova's own answer from that of a proxy which has lost its route.
func isNovaNotFound(err error) bool {
	e, ok := errors.AsType[*cloudhttp.StatusError](err)
	return ok && statusOf(err) == http.StatusNotFound && e.Code == "itemNotFound"
}
