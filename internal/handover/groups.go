package handover

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
)

// parallelism bounds a step's concurrent requests.
const parallelism = 16

var errNotConfigured = errors.New("the provider is not configured")

// inParallel runs all n calls even if some fail, and returns the first error.
func inParallel(n int, f func(i int) error) error {
	var g errgroup.Group
	g.SetLimit(parallelism)
	for i := range n {
		g.Go(func() error { return f(i) })
	}
	return g.Wait()
}

func listAll[T kube.Object](ctx context.Context, client *kube.Client, kind *kube.Kind) ([]T, error) {
	var all []T
	_, err := client.ListAll(ctx, kind, func(obj kube.Object) { all = append(all, obj.(T)) })
	return all, err
}

// settle is the longest settle time of any provider.
func (d *Driver) settle() time.Duration {
	var settle time.Duration
	for _, p := range d.Providers {
		settle = max(settle, p.Settle())
	}
	return settle
}

// verify checks that the clouds of these groups are configured, and hold this cluster.
func (d *Driver) verify(ctx context.Context, refs []api.ProviderRef) error {
	if len(refs) == 0 {
		return nil
	}
	var nodes []provider.Node
	if _, err := d.Client.ListAll(ctx, kube.Nodes, func(n kube.Object) { nodes = append(nodes, provider.NodeOf(n.(*corev1.Node))) }); err != nil {
		return err
	}
	verified := map[api.Cloud]bool{}
	for _, ref := range refs {
		cloud := ref.Cloud()
		if d.Providers[cloud] == nil {
			return fmt.Errorf("group %s: %w: see the SLUICE_%s_* variables", ref.Key(), errNotConfigured, strings.ToUpper(string(cloud)))
		}
		if !verified[cloud] {
			if err := d.Providers[cloud].Verify(ctx, nodes); err != nil {
				return err
			}
		}
		verified[cloud] = true
	}
	return nil
}

// group is a recorded pool with what its provider says now.
type group struct {
	pool *api.HandoverPool
	provider.Group
	// gone says that the recorded group no longer exists, though another may have its name.
	gone bool
}

// readGroups reads the groups of the record's pools that match. The results point into spec.
func (d *Driver) readGroups(ctx context.Context, spec *api.HandoverSpec, match func(*api.HandoverPool) bool) ([]group, error) {
	var groups []group
	var refs []api.ProviderRef
	for i := range spec.Pools {
		if p := &spec.Pools[i]; match(p) {
			groups, refs = append(groups, group{pool: p}), append(refs, p.Provider)
		}
	}
	if err := d.verify(ctx, refs); err != nil {
		return nil, err
	}
	return groups, inParallel(len(groups), func(i int) (err error) {
		g := &groups[i]
		g.Group, err = d.Providers[refs[i].Cloud()].Read(ctx, refs[i])
		if err != nil && !errors.Is(err, provider.ErrNotFound) {
			return fmt.Errorf("pool %s: %w", g.pool.Name, err)
		}
		g.gone = err != nil || g.pool.GroupID != "" && g.ID != g.pool.GroupID
		return nil
	})
}

// change is a setting that a group does not show yet.
type change struct {
	group
	provider.Tuning
}

func (c change) String() string {
	switch {
	case c.Tuning.Min != nil:
		return fmt.Sprintf("a minimum of %d for %s", *c.Tuning.Min, c.pool.Provider.Key())
	case *c.Tuning.Autoscale:
		return "autoscale on for " + c.pool.Provider.Key()
	}
	return "autoscale off for " + c.pool.Provider.Key()
}

// tune sends changes, and is pending until a later step reads none that is left.
// As with a resize, only a write of the record that succeeded permits the
// requests, and none follows until they have settled. That write also carries
// the prior state which the caller has put in the record.
func (s *step) tune(ctx context.Context, changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	wait := &pending{what: "the provider to show " + changes[0].String(), fix: "if Terraform or the like manages the group, make the change there"}
	if s.opened.Before(s.spec.QuietUntil.Time) {
		return wait
	}
	for _, c := range changes {
		if _, ok := s.Providers[c.pool.Provider.Cloud()].(provider.Tuner); !ok {
			return haltf("this provider cannot set %s: do it by hand", c)
		}
		if c.Blocked != nil && c.Blocked.Code != events.CodeProviderAutoscaling {
			return &pending{what: "pool " + c.pool.Name + " to take changes", fix: c.Blocked.Message}
		}
	}
	expiry := s.opened.Add(s.Lifetime)
	s.spec.QuietUntil, s.spec.Message = api.At(expiry.Add(s.settle())), wait.Error()
	if err := s.save(ctx); err != nil {
		return err
	}
	var failed error
	for _, c := range changes {
		if failed == nil {
			failed = s.Providers[c.pool.Provider.Cloud()].(provider.Tuner).Tune(ctx, c.Group, c.Tuning)
		}
	}
	// The permit is spent, so nobody need wait for it to run out.
	s.spec.QuietUntil = api.At(api.Earliest(expiry, s.now()).Add(s.settle()))
	if failed != nil {
		_ = s.save(ctx) // if this fails too, the repeat only comes later
		return failed
	}
	return wait
}
