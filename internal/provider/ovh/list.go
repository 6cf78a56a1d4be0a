package ovh

import (
	"context"
	"fmt"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

var _ provider.Lister = (*Provider)(nil)

// tunedPool has the fields that only a listing needs.
type tunedPool struct {
	nodePool
	Autoscaling struct {
		Threshold       *float64 `json:"scaleDownUtilizationThreshold"`
		UnneededSeconds *int     `json:"scaleDownUnneededTimeSeconds"`
		UnreadySeconds  *int     `json:"scaleDownUnreadyTimeSeconds"`
	} `json:"autoscaling"`
}

// List implements [provider.Lister]. OVHcloud keeps the masters out of sight.
func (p *Provider) List(ctx context.Context, nodes []provider.Node) ([]provider.Listed, error) {
	if err := p.Verify(ctx, nodes); err != nil {
		return nil, err
	}
	pools, err := list[tunedPool](ctx, p.client, p.cluster+"/nodepool")
	if err != nil {
		return nil, fmt.Errorf("list the OVHcloud node pools: %w", err)
	}
	var all []provider.Listed
	for _, pool := range pools {
		if err := pool.validate(); err != nil {
			return nil, fmt.Errorf("list the OVHcloud node pools: %w", err)
		}
		if pool.Status != statusDeleting && pool.Status != statusDeleted {
			all = append(all, pool.listed())
		}
	}
	return all, nil
}

func (p tunedPool) listed() provider.Listed {
	g := p.group()
	l := provider.Listed{
		Ref: api.ProviderRef{OVH: &api.OVHRef{NodePool: p.Name}}, Name: p.Name,
		IDs: []string{p.Name}, Size: g.Size, Min: g.Min, Max: &g.Max,
		ScaleDown: api.ScaleDown{
			After: seconds(p.Autoscaling.UnneededSeconds), UnreadyAfter: seconds(p.Autoscaling.UnreadySeconds),
		},
	}
	if threshold := p.Autoscaling.Threshold; threshold != nil {
		l.ScaleDown.Utilization = api.Decimal(fmt.Sprint(*threshold))
	}
	if g.Autoscale {
		l.Notes = append(l.Notes, "OVHcloud's own autoscaler manages it until sluice takeover")
	} else {
		l.Notes = append(l.Notes, "autoscale is off, so no autoscaler resizes it today")
	}
	if p.MonthlyBilled {
		l.Notes = append(l.Notes, "it is billed monthly: every new node costs a month")
	}
	return l
}

func seconds(n *int) api.Duration {
	if n == nil {
		return ""
	}
	return api.Duration((time.Duration(*n) * time.Second).String())
}
