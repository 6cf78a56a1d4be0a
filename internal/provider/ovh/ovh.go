// Package ovh resizes the node pools of OVHcloud Managed Kubernetes.
//
// The API takes an absolute size with no precondition, and deletes the newest
// nodes when a shrink names too few. So a write is checked first and sent once,
// and a reply that lacks a field is an error rather than a zero. Sizes and
// members are never cached; pool IDs, flavors, prices, the region and the token are.
package ovh

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/cloudhttp"
)

const checkSettings = "check SLUICE_OVH_PROJECT, SLUICE_OVH_CLUSTER and OVH_ENDPOINT"

// Provider reaches the node pools of one cluster.
type Provider struct {
	client  *client
	cluster string // the cluster's path

	listings  atomic.Uint64 // how many pool lists have begun
	directory cloudhttp.Cache[directory]
	flavors   cloudhttp.Cache[flavorList]
	region    cloudhttp.Cache[string]
	prices    cloudhttp.Cache[cloudhttp.Optional[priceList]]
}

var _ provider.Provider = (*Provider)(nil)

// New returns a Provider. It makes no network call, and reads no variable or
// file for its settings.
func New(cfg Config) (*Provider, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	if cfg.Clock == nil {
		cfg.Clock = clock.RealClock{}
	}
	if cfg.Transport == nil {
		cfg.Transport = cloudhttp.NewTransport(idleTimeout)
	}
	p := &Provider{
		client:  newClient(cfg),
		cluster: "/cloud/project/" + url.PathEscape(cfg.Project) + "/kube/" + url.PathEscape(cfg.Cluster),
	}
	p.directory = cloudhttp.Cache[directory]{Clock: cfg.Clock, Load: p.loadDirectory}
	p.flavors = cloudhttp.Cache[flavorList]{Clock: cfg.Clock, Load: cloudhttp.OrFailure(p.loadFlavors)}
	p.region = cloudhttp.Cache[string]{Clock: cfg.Clock, Load: p.loadRegion}
	p.prices = cloudhttp.Cache[cloudhttp.Optional[priceList]]{Clock: cfg.Clock, Load: cloudhttp.OrFailure(p.loadPrices)}
	return p, nil
}

// Settle returns the configured settle time.
func (p *Provider) Settle() time.Duration { return p.client.cfg.Settle }

func (p *Provider) poolPath(id string) string { return p.cluster + "/nodepool/" + url.PathEscape(id) }

// Resize sends only the size and the nodes to remove: any other field would overwrite
// what the pool's owner has set.
func (p *Provider) Resize(ctx context.Context, group provider.Group, request provider.ResizeRequest) (provider.Receipt, error) {
	if err := request.Check(group); err != nil {
		return provider.Receipt{}, &provider.RefusedError{Err: err}
	}
	if !isSegment(group.ID) {
		return provider.Receipt{}, &provider.RefusedError{Err: errors.New("the group has no ID")}
	}
	body := struct {
		DesiredNodes  int      `json:"desiredNodes"`
		NodesToRemove []string `json:"nodesToRemove,omitempty"`
	}{request.To, request.Remove}
	header, err := p.client.call(ctx, http.MethodPut, p.poolPath(group.ID), "", body, nil)
	if err == nil {
		return provider.Receipt{RequestID: p.client.clean(header.Get(headerQueryID))}, nil
	}
	status := statusOf(err).Status
	err = fmt.Errorf("set OVHcloud node pool %s to %d: %w", p.client.clean(group.ID), request.To, err)
	if status/100 == 4 && status != http.StatusRequestTimeout || errors.Is(err, provider.ErrUnauthorized) {
		err = &provider.RefusedError{Err: err}
	}
	return provider.Receipt{}, err
}

// Verify passes if one of the Nodes is a machine of the configured cluster, or
// if there is neither a Node nor a running machine.
func (p *Provider) Verify(ctx context.Context, nodes []provider.Node) error {
	machines, err := p.members(ctx, p.cluster+"/node", "")
	if err != nil {
		return fmt.Errorf("list the nodes of the OVHcloud cluster: %w", p.explainMissingCluster(err))
	}
	memberIndex := provider.IndexMembers(machines)
	if slices.ContainsFunc(nodes, func(n provider.Node) bool { return memberIndex.Find(n) != nil }) {
		return nil
	}
	if len(nodes) > 0 {
		return fmt.Errorf("%w: none of the %d Nodes here is among the %d machines of %s; %s",
			provider.ErrWrongCluster, len(nodes), len(machines), p.client.cfg, checkSettings)
	}
	if slices.ContainsFunc(machines, func(m provider.Member) bool { return m.State == provider.Running }) {
		return fmt.Errorf("%w: there is no Node here, but machines run in %s; %s",
			provider.ErrWrongCluster, p.client.cfg, checkSettings)
	}
	return nil
}

// explainMissingCluster is for routes on which only the project or the cluster can be missing.
func (p *Provider) explainMissingCluster(err error) error {
	if statusOf(err).Status != http.StatusNotFound {
		return err
	}
	return fmt.Errorf("%w: %s does not exist; %s: %w", provider.ErrWrongCluster, p.client.cfg, checkSettings, err)
}
