package handover

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/provider"
)

// parallelism bounds a step's concurrent requests.
const parallelism = 16

const terraformFix = "if Terraform or the like manages the group, make the change there"

var errNotConfigured = errors.New("the provider is not configured")

// verify checks that the clouds of these groups are configured, and hold this cluster.
// Where only a group can show that, it is left to read. It returns the cluster's Nodes.
func (d *Driver) verify(ctx context.Context, refs []api.ProviderRef) ([]provider.Node, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	all, err := kube.All[*corev1.Node](ctx, d.Client, kube.Nodes)
	if err != nil {
		return nil, err
	}
	nodes := provider.NodesOf(all)
	verified := map[api.Cloud]bool{}
	for _, ref := range refs {
		cloud := ref.Cloud()
		if d.Providers[cloud] == nil {
			return nil, fmt.Errorf("group %s: %w: see the SLUICE_%s_* variables",
				ref.Key(), errNotConfigured, strings.ToUpper(string(cloud)))
		}
		if _, byGroup := d.Providers[cloud].(provider.GroupVerifier); !byGroup && !verified[cloud] {
			if err := d.Providers[cloud].Verify(ctx, nodes); err != nil {
				return nil, err
			}
		}
		verified[cloud] = true
	}
	return nodes, nil
}

// read returns a group with its members. Nodes are from verify, and machines
// are the IDs of members whose Nodes may be gone.
func (d *Driver) read(
	ctx context.Context, ref api.ProviderRef, nodes []provider.Node, machines []string,
) (provider.Group, error) {
	cloud := d.Providers[ref.Cloud()]
	g, err := provider.ReadWhole(ctx, cloud, ref, nodes, machines)
	if verifier, ok := cloud.(provider.GroupVerifier); ok && err == nil {
		err = verifier.VerifyGroup(ctx, g, nodes)
	}
	return g, err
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
			groups = append(groups, group{pool: p})
			refs = append(refs, p.Provider)
		}
	}
	nodes, err := d.verify(ctx, refs)
	if err != nil {
		return nil, err
	}
	return groups, parallel.Try(parallelism, len(groups), func(i int) (err error) {
		g := &groups[i]
		g.Group, err = d.read(ctx, refs[i], nodes, nil)
		missing := errors.Is(err, provider.ErrNotFound)
		if err != nil && !missing {
			return fmt.Errorf("pool %s: %w", g.pool.Name, err)
		}
		g.gone = missing || g.pool.GroupID != "" && g.ID != g.pool.GroupID
		return nil
	})
}

// change is a setting that a group does not show yet.
type change struct {
	group
	to provider.Tuning
}

func (c change) String() string {
	switch {
	case c.to.Min != nil:
		return fmt.Sprintf("a minimum of %d for %s", *c.to.Min, c.pool.Provider.Key())
	case *c.to.Autoscale:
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
	wait := &pending{what: "the provider to show " + changes[0].String(), fix: terraformFix}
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
	s.spec.QuietUntil = api.At(expiry.Add(s.Timings.LongestSettle()))
	s.spec.Message = wait.Error()
	if err := s.save(ctx); err != nil {
		return err
	}
	var failed error
	for _, c := range changes {
		if failed == nil {
			failed = s.Providers[c.pool.Provider.Cloud()].(provider.Tuner).Tune(ctx, c.Group, c.to)
		}
	}
	// The permit is spent, so nobody need wait for it to run out.
	s.spec.QuietUntil = api.At(api.Earliest(expiry, s.now()).Add(s.Timings.LongestSettle()))
	if failed != nil {
		_ = s.save(ctx) // if this fails too, the repeat only comes later
		return failed
	}
	return wait
}
