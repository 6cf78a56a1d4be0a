package magnum

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

var _ provider.Lister = (*Provider)(nil)

// List implements [provider.Lister]. It reads each group, because Magnum's list has false bounds.
func (p *Provider) List(ctx context.Context, nodes []provider.Node) ([]provider.Listed, error) {
	c, err := p.readCluster(ctx)
	if err != nil {
		return nil, err
	}
	if c.minor < hasNodeGroups {
		return nil, fmt.Errorf("this Magnum offers microversion 1.%d, and node groups need 1.9 (release Train)", c.minor)
	}
	if err := p.Verify(ctx, nodes); err != nil {
		return nil, err
	}
	groups, err := list[nodeGroup, groupPage](ctx, p.client, serviceMagnum, p.clusterPath()+"/nodegroups", url.Values{})
	if err != nil {
		return nil, fmt.Errorf("list the node groups of %s: %w", p.cfg, err)
	}
	var all []provider.Listed
	for _, brief := range groups {
		switch g, err := p.readGroup(ctx, brief.UUID); {
		case errors.Is(err, provider.ErrNotFound): // deleted meanwhile
		case err != nil:
			return nil, err
		case g.Role != "master" && !strings.HasPrefix(g.Status, "DELETE_"):
			all = append(all, p.listed(c, g))
		}
	}
	return all, nil
}

func (p *Provider) listed(c cluster, g nodeGroup) provider.Listed {
	block, _, _ := strings.Cut(g.UUID, "-")
	l := provider.Listed{
		Ref: api.ProviderRef{Magnum: &api.MagnumRef{NodeGroup: g.Name}}, Name: g.Name,
		IDs: []string{g.Name + "-" + block, g.Name, g.UUID}, Size: *g.Count, Min: g.Min,
	}
	if g.Max > 0 {
		l.Max = &g.Max
	}
	for _, r := range []*api.Reason{p.blocked(c, g, g.Name), p.ignoresNodesToRemove(c.identity())} {
		if r != nil {
			l.Notes = append(l.Notes, r.Message)
		}
	}
	return l
}
