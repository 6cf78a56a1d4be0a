package discover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/registry"
	"sluice.dev/sluice/internal/snapshot"
)

// guessedMax is the least maximum of a group that is known only by its Nodes.
const guessedMax = 100

// ErrNoGroups means that there is nothing to make a Pool of.
var ErrNoGroups = errors.New("no node group of OVHcloud, Magnum or Cluster API was found: " +
	"set the cloud's credentials, or write Pools with a selector and give them with -f")

// Groups are a cluster's groups of workers.
type Groups struct {
	Listed []provider.Listed
	// FromLabels says that no cloud was asked, and that the groups are guessed from their Nodes.
	FromLabels bool
	// uninstalled says that the cluster has no CRDs of Sluice's.
	uninstalled bool
}

// FindGroups asks the clouds. A trial may have no way to any, so before Sluice is installed the Nodes will do.
func FindGroups(ctx context.Context, client *kube.Client, clouds map[api.Cloud]provider.Provider) (Groups, error) {
	found := Groups{uninstalled: kube.LacksCRDs(ctx, client)}
	if len(clouds) == 0 && !found.uninstalled {
		return found, fmt.Errorf("no cloud is configured: set one of %s, with its credentials", strings.Join(registry.Settings(), ", "))
	}
	nodes, err := kube.All[*corev1.Node](ctx, client, kube.Nodes)
	if err != nil {
		return found, err
	}
	found.Listed, err = listGroups(ctx, clouds, provider.NodesOf(nodes))
	// Cluster API needs no setting, and a read-only role seldom covers its objects.
	unasked := !registry.AnyExplicit(clouds) && (len(clouds) == 0 || errors.Is(err, provider.ErrUnauthorized))
	if found.uninstalled && unasked {
		found.Listed, found.FromLabels = groupsOf(nodes), true
		return found, nil
	}
	return found, err
}

func listGroups(ctx context.Context, clouds map[api.Cloud]provider.Provider, nodes []provider.Node) ([]provider.Listed, error) {
	var all []provider.Listed
	for _, cloud := range slices.Sorted(maps.Keys(clouds)) {
		lister, ok := clouds[cloud].(provider.Lister)
		// Magnum may build on Cluster API, and then owns the groups that are seen there.
		if !ok || registry.Of(cloud).Implicit && registry.AnyExplicit(clouds) {
			continue
		}
		groups, err := lister.List(ctx, nodes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cloud, err)
		}
		all = append(all, groups...)
	}
	return all, nil
}

// groupsOf sorts Nodes by what their provider has put on them.
func groupsOf(nodes []*corev1.Node) []provider.Listed {
	groups := map[string]provider.Listed{}
	for _, n := range nodes {
		ref, name := snapshot.NodeOf(n).LikelyGroup()
		if name == "" {
			continue
		}
		size := groups[ref.Key()].Size + 1
		groups[ref.Key()] = provider.Listed{
			Ref: ref, Name: name, IDs: []string{name}, Size: size, Max: new(max(guessedMax, 2*size)),
			Notes: []string{"the group is guessed from its Nodes, and so are its bounds: check both before you apply it"},
		}
	}
	return slices.Collect(maps.Values(groups))
}
