package ovh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/cloudhttp"
)

// directoryLife is long because every Read checks the ID that it uses.
const directoryLife = 24 * time.Hour

var errMoved = errors.New("the pool is listed, but its ID leads to no pool of that name")

// directory maps pool names to IDs. Reads share it, so it holds no size: it may
// be older than they are.
type directory struct {
	listing uint64
	ids     map[string][]string
}

// Read returns the node pool that ref names. With warm caches it makes two
// calls at once, plus one for each further page of nodes.
func (p *Provider) Read(ctx context.Context, ref api.ProviderRef) (provider.Group, error) {
	if ref.OVH == nil {
		return provider.Group{}, fmt.Errorf("%w: the reference names no OVHcloud node pool", provider.ErrNotFound)
	}
	var (
		flavors              *cloudhttp.Entry[flavorList]
		region               *cloudhttp.Entry[string]
		flavorErr, regionErr error
		wg                   sync.WaitGroup
	)
	wg.Go(func() { flavors, flavorErr = p.flavors.Get(ctx) })
	wg.Go(func() { region, regionErr = p.region.Get(ctx) })
	pool, members, err := p.readByName(ctx, ref.OVH.NodePool)
	wg.Wait()
	err = cmp.Or(err, flavorErr, regionErr)
	if err != nil {
		return provider.Group{}, fmt.Errorf("read OVHcloud node pool %q: %w", ref.OVH.NodePool, err)
	}
	group := pool.group()
	f := flavors.Value.Value[pool.Flavor]
	group.Members, group.Template = members, pool.template(f, region.Value)
	group.Building = pool.building(f, members)
	if err := flavors.Value.Err; err != nil {
		group.MissTemplate(err, p.client.cfg.Clock.Now())
	}
	return group, nil
}

// readByName trusts an old directory when it leads to the pool. That the pool
// is missing or has moved, it believes only of a list begun after the Read.
func (p *Provider) readByName(ctx context.Context, name string) (nodePool, []provider.Member, error) {
	before := p.listings.Load()
	for {
		dir, err := p.directory.Get(ctx)
		if err != nil {
			return nodePool{}, nil, err
		}
		switch ids := dir.Value.ids[name]; len(ids) {
		case 0:
			err = provider.ErrNotFound
		case 1:
			pool, members, readErr := p.readByID(ctx, ids[0], name)
			if !errors.Is(readErr, errMoved) {
				return pool, members, readErr
			}
			err = readErr
		default:
			err = fmt.Errorf("%d pools have that name", len(ids))
		}
		if dir.Value.listing > before {
			return nodePool{}, nil, err
		}
		p.directory.Drop(dir)
	}
}

func (p *Provider) readByID(ctx context.Context, id, name string) (nodePool, []provider.Member, error) {
	var (
		members   []provider.Member
		memberErr error
		wg        sync.WaitGroup
	)
	wg.Go(func() { members, memberErr = p.members(ctx, p.poolPath(id)+"/nodes", id) })
	pool, _, err := get[nodePool](ctx, p.client, p.poolPath(id), "")
	wg.Wait()
	if err == nil {
		err = pool.validate()
	}
	if err == nil && memberErr != nil {
		err = fmt.Errorf("list its nodes: %w", memberErr)
	}
	if statusOf(err).Status == http.StatusNotFound || err == nil && (pool.Name != name || pool.ID != id) {
		err = errMoved
	}
	return pool, members, err
}

func (p *Provider) loadDirectory(ctx context.Context) (directory, time.Duration, error) {
	dir := directory{listing: p.listings.Add(1), ids: map[string][]string{}}
	pools, err := list[poolName](ctx, p.client, p.cluster+"/nodepool")
	if err != nil {
		return directory{}, 0, fmt.Errorf("list pools: %w", p.explainMissingCluster(err))
	}
	for _, pool := range pools {
		if pool.Name == "" || !isSegment(pool.ID) {
			return directory{}, 0, errors.New("list pools: the reply has a pool without id or name")
		}
		dir.ids[pool.Name] = append(dir.ids[pool.Name], pool.ID)
	}
	return dir, directoryLife, nil
}

// members lists the machines at path, which must all be of poolID if that is set.
func (p *Provider) members(ctx context.Context, path, poolID string) ([]provider.Member, error) {
	nodes, err := list[node](ctx, p.client, path)
	if err != nil {
		return nil, err
	}
	members, position := make([]provider.Member, 0, len(nodes)), make(map[string]int, len(nodes))
	for _, n := range nodes {
		i, repeated := position[n.ID]
		switch {
		case n.ID == "" || n.Status == "":
			return nil, errors.New("the reply has a node without id or status")
		case poolID != "" && n.NodePoolID != "" && n.NodePoolID != poolID:
			return nil, errors.New("the reply has a node of another pool")
		case repeated: // pages shift when the list changes; the later one is newer
			members[i] = n.member()
		case n.Status != statusDeleted:
			position[n.ID] = len(members)
			members = append(members, n.member())
		}
	}
	return members, nil
}
