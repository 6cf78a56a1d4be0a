// Package magnum resizes the node groups of an OpenStack Magnum cluster.
//
// Magnum queues an absolute size with no precondition, never checks the servers
// that a shrink names, and lists no members. So members are taken from Nova, a
// group shrinks only while every one of them is accounted for, and a write is
// sent once. Sizes and servers are never cached; flavors and the token for reads are.
package magnum

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/containerinfra/v1/clusters"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/cloudhttp"
)

const checkSettings = "check SLUICE_MAGNUM_CLUSTER, and the credentials' project and region"

// Provider reaches the node groups of one cluster.
type Provider struct {
	cfg    Config
	client *client
	// identity is that of the cluster as last read. It saves FindMembers a call.
	identity atomic.Pointer[identity]
	flavors  cloudhttp.Cache[flavorList]
}

var (
	_ provider.Provider     = (*Provider)(nil)
	_ provider.MemberFinder = (*Provider)(nil)
)

// New returns a Provider. It makes no network call, and reads no variable or file.
func New(cfg Config) (*Provider, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	if cfg.Clock == nil {
		cfg.Clock = clock.RealClock{}
	}
	p := &Provider{cfg: cfg, client: newClient(cfg)}
	p.flavors = cloudhttp.Cache[flavorList]{Clock: cfg.Clock, Load: cloudhttp.OrFailure(p.loadFlavors)}
	return p, nil
}

// Settle returns the configured settle time.
func (p *Provider) Settle() time.Duration { return p.cfg.Settle }

// Resize always names the group: without one, Magnum resizes default-worker.
func (p *Provider) Resize(ctx context.Context, group provider.Group, request provider.ResizeRequest) (provider.Receipt, error) {
	if err := request.Check(group); err != nil {
		return provider.Receipt{}, &provider.RefusedError{Err: err}
	}
	if !isUUID(group.ID) {
		return provider.Receipt{}, &provider.RefusedError{Err: errors.New("the group has no UUID")}
	}
	// Heat works on with the caller's token, and fails halfway if that expires.
	p.client.session.Clear()
	var receipt provider.Receipt
	err := p.client.call(ctx, serviceMagnum, func(sc *gophercloud.ServiceClient) error {
		result := clusters.Resize(ctx, sc, url.PathEscape(p.cfg.Cluster), clusters.ResizeOpts{
			NodeCount: &request.To, NodeGroup: group.ID, NodesToRemove: nodesToRemove(group, request.Remove),
		})
		receipt.RequestID = p.client.secrets.Clean(result.Header.Get(headerRequestID))
		return result.Err
	})
	if err == nil {
		return receipt, nil
	}
	status := statusOf(err)
	if status == http.StatusNotFound {
		// An administrator can read every project's clusters, but not resize them.
		err = fmt.Errorf("%w; are the credentials scoped to the cluster's own project?", err)
	}
	err = fmt.Errorf("set Magnum node group %s to %d: %w", group.ID, request.To, err)
	if status/100 == 4 && status != http.StatusRequestTimeout || errors.Is(err, provider.ErrUnauthorized) {
		err = &provider.RefusedError{Err: err}
	}
	return provider.Receipt{}, err
}
