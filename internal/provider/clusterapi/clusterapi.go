// Package clusterapi resizes Cluster API's MachineDeployments and standalone
// MachineSets, and grows its MachinePools, at v1beta2 or v1beta1. It reads the
// management cluster live, as plain JSON, and writes two things: the scale
// subresource, under a precondition, and the annotation that makes a Machine the next to go.
package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

// Provider reaches the groups of one management cluster.
type Provider struct {
	config Config
	client *client
	// served is the index in versions of the one that answered last.
	served atomic.Int32
	// routes holds the route of each kind of infrastructure template, by its reference without a name.
	routes sync.Map
}

var (
	_ provider.Provider        = (*Provider)(nil)
	_ provider.GroupVerifier   = (*Provider)(nil)
	_ provider.Tidier          = (*Provider)(nil)
	_ provider.LeftoverClearer = (*Provider)(nil)
)

// New sets nothing up before the first call, so an unused provider is free.
func New(c Config) *Provider {
	c.Settle = cmp.Or(c.Settle, defaultSettle)
	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	c.MarkDelay = cmp.Or(c.MarkDelay, defaultMarkDelay)
	if c.Clock == nil {
		c.Clock = clock.RealClock{}
	}
	return &Provider{config: c, client: newClient(c)}
}

// Settle implements [provider.Provider].
func (p *Provider) Settle() time.Duration { return p.config.Settle }

// Read implements [provider.Provider].
func (p *Provider) Read(ctx context.Context, ref api.ProviderRef) (provider.Group, error) {
	if ref.Cloud() != api.CloudClusterAPI {
		return provider.Group{}, fmt.Errorf("%w: the reference names no Cluster API object", provider.ErrNotFound)
	}
	v, err := p.look(ctx, ref.ClusterAPI.Defaulted())
	if err != nil {
		return provider.Group{}, err
	}
	group := v.group()
	p.describeNode(ctx, v, v.model(), &group)
	if group.Blocked == nil {
		group.Blocked = p.mixedGrowth(ctx, v, group)
	}
	return group, nil
}

// view is a group with all that belongs to it, as read at one time.
type view struct {
	ref     api.ClusterAPIRef
	version string
	now     time.Time
	object  *scalable
	// trustMarks is the setting of that name.
	trustMarks bool
	// cluster is nil if it does not exist.
	cluster *cluster
	// sets are the MachineSets that own the Machines. A standalone one is its own.
	sets     map[types.UID]*scalable
	machines []*machine
	// orphans match the selector and have no owner, so a MachineSet will adopt them.
	orphans []*machine
}

func (v *view) route(kind, name string) route { return routeOf(v.version, v.ref.Namespace, kind, name) }

func title(ref api.ClusterAPIRef) string { return ref.Kind + " " + ref.Namespace + "/" + ref.Name }

// inServedVersion calls f with one version after the other, until one serves the kind.
func (p *Provider) inServedVersion(kind string, f func(version string) error) (err error) {
	first := int(p.served.Load())
	for i := range versions {
		next := (first + i) % len(versions)
		err = f(versions[next])
		if !unserved(err) {
			p.served.Store(int32(next))
			return err
		}
	}
	return fmt.Errorf("%w: the management cluster serves neither %s/%s nor %s for %ss (is SLUICE_MANAGEMENT_KUBECONFIG right?)",
		provider.ErrNotFound, Group, versions[0], versions[1], kind)
}

// look reads the group's own object first, so that its resourceVersion is no
// newer than anything that a decision rests on.
func (p *Provider) look(ctx context.Context, ref api.ClusterAPIRef) (*view, error) {
	v := &view{ref: ref, now: p.config.Clock.Now(), sets: map[types.UID]*scalable{}, trustMarks: p.config.TrustMarks}
	err := p.inServedVersion(ref.Kind, func(version string) error {
		v.version = version
		object, err := get[scalable](ctx, p.client, v.route(ref.Kind, ref.Name))
		v.object = &object
		return err
	})
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w in the management cluster", provider.ErrNotFound)
	} else if err == nil && (v.object.UID == "" || v.object.Spec.ClusterName == "") {
		err = errors.New("the answer has no uid or no spec.clusterName")
	}
	if err == nil {
		reads, ctx := errgroup.WithContext(ctx)
		reads.Go(func() error { return p.readCluster(ctx, v) })
		reads.Go(func() error { return p.readMachines(ctx, v) })
		err = reads.Wait()
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", title(ref), err)
	}
	return v, nil
}

func (p *Provider) readCluster(ctx context.Context, v *view) error {
	c, err := get[cluster](ctx, p.client, v.route(KindCluster, v.object.Spec.ClusterName))
	if err == nil {
		v.cluster = &c
	} else if !apierrors.IsNotFound(err) {
		return fmt.Errorf("get its Cluster: %w", err)
	}
	return nil
}

// readMachines finds them as Cluster API does: by the selector, and then by owner.
func (p *Provider) readMachines(ctx context.Context, v *view) error {
	if v.ref.Kind == api.MachinePool {
		return p.readPoolMachines(ctx, v)
	}
	selector, err := metav1.LabelSelectorAsSelector(&v.object.Spec.Selector)
	if err != nil {
		return fmt.Errorf("spec.selector: %w", err)
	}
	if v.ref.Kind == api.MachineSet {
		v.sets[v.object.UID] = v.object
	} else {
		sets, _, err := list[scalable](ctx, p.client, v.route(api.MachineSet, ""), selector.String())
		if err != nil {
			return err
		}
		for i := range sets {
			if set := &sets[i]; set.controller().UID == v.object.UID {
				v.sets[set.UID] = set
			}
		}
	}
	machines, _, err := list[machine](ctx, p.client, v.route(KindMachine, ""), selector.String())
	for i := range machines {
		switch m := &machines[i]; {
		case v.sets[m.controller().UID] != nil:
			v.machines = append(v.machines, m)
		case m.controller().UID == "" && !m.deleting() && m.Spec.ClusterName == v.object.Spec.ClusterName:
			v.orphans = append(v.orphans, m)
		}
	}
	return err
}
