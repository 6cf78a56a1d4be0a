package clusterapi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

// Verify proves nothing: one management cluster holds many clusters, and only
// a group says which is meant. See [Provider.VerifyGroup].
func (p *Provider) Verify(context.Context, []provider.Node) error {
	return fmt.Errorf("%w: Cluster API needs a group to tell", provider.ErrWrongCluster)
}

// VerifyGroup looks for one of the Nodes among all Machines and MachinePools of
// the group's Cluster, those of the control plane and of other groups too.
func (p *Provider) VerifyGroup(ctx context.Context, group provider.Group, nodes []provider.Node) error {
	h, err := handleOf(group)
	if err != nil {
		return err
	}
	name := h.Ref.Namespace + "/" + h.Cluster
	if p.config.Cluster != "" && p.config.Cluster != name {
		return fmt.Errorf("%w: %s belongs to Cluster %s, and SLUICE_CLUSTERAPI_CLUSTER is %s",
			provider.ErrWrongCluster, title(h.Ref), name, p.config.Cluster)
	}
	where := search{version: h.APIVersion, namespace: h.Ref.Namespace, cluster: h.Cluster, needsPools: h.Ref.Kind == api.MachinePool}
	switch found, running, err := p.findNodes(ctx, where, nodes); {
	case err != nil:
		return fmt.Errorf("verify Cluster %s: %w", name, err)
	case found != "":
		return nil
	case running:
		return fmt.Errorf("%w: %s belongs to Cluster %s, none of whose Machines is a Node of this cluster",
			provider.ErrWrongCluster, title(h.Ref), name)
	case len(nodes) > 0 && p.config.Cluster == "":
		return fmt.Errorf("%w: %s belongs to Cluster %s, which has no running Machine to compare; "+
			"if that is this cluster, set SLUICE_CLUSTERAPI_CLUSTER=%[3]s",
			provider.ErrWrongCluster, title(h.Ref), name)
	}
	return nil
}

// findCluster returns the Cluster with a machine that is one of the Nodes. The
// settings are believed only of a Cluster without a running machine to compare.
func (p *Provider) findCluster(ctx context.Context, version string, nodes []provider.Node) (namespace, name string, err error) {
	namespaces := map[string]bool{}
	for _, n := range nodes {
		namespaces[n.Namespace] = true
	}
	statedNamespace, stated, _ := strings.Cut(p.config.Cluster, "/")
	delete(namespaces, "")
	if stated != "" {
		namespaces = map[string]bool{statedNamespace: true}
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		switch found, running, err := p.findNodes(ctx, search{version: version, namespace: namespace, cluster: stated}, nodes); {
		case err != nil:
			return "", "", err
		case found != "":
			return namespace, found, nil
		case stated != "" && !running:
			return namespace, stated, nil
		}
	}
	return "", "",
		fmt.Errorf("%w: none of the %d Nodes here is a Machine of Cluster API; "+
			"check SLUICE_MANAGEMENT_KUBECONFIG and SLUICE_CLUSTERAPI_CLUSTER",
			provider.ErrWrongCluster, len(nodes))
}

// search says where to look for Nodes.
type search struct {
	version, namespace string
	// cluster is empty for every Cluster of the namespace.
	cluster string
	// needsPools makes it an error if MachinePools are out of reach.
	needsPools bool
}

// findNodes returns the Cluster that has one of the Nodes, or else whether any machine there has a Node.
// MachinePools are asked only if no Machine tells: a hosted control plane with only such pools may have none.
func (p *Provider) findNodes(ctx context.Context, in search, nodes []provider.Node) (cluster string, running bool, err error) {
	ours := map[string]bool{}
	for _, n := range nodes {
		ours[n.ProviderID] = n.ProviderID != ""
	}
	selector := ""
	if in.cluster != "" {
		selector = clusterLabel + "=" + in.cluster
	}
	machines, _, err := list[machine](ctx, p.client, routeOf(in.version, in.namespace, KindMachine, ""), selector)
	if err != nil {
		return "", false, err
	}
	for i := range machines {
		m := &machines[i]
		if ours[m.Spec.ProviderID] {
			return m.Spec.ClusterName, true, nil
		}
		running = running || m.Status.NodeRef.Name != "" && !m.deleting()
	}
	pools, _, err := list[scalable](ctx, p.client, routeOf(in.version, in.namespace, api.MachinePool, ""), "")
	if err != nil && (in.needsPools || !outOfReach(err)) {
		return "", false, err
	}
	for i := range pools {
		switch pool := &pools[i]; {
		case in.cluster != "" && pool.Spec.ClusterName != in.cluster:
		case slices.ContainsFunc(pool.Spec.ProviderIDs, func(id string) bool { return ours[id] }):
			return pool.Spec.ClusterName, true, nil
		case len(pool.Spec.ProviderIDs) > 0 && len(pool.Status.NodeRefs) > 0 && !pool.deleting():
			running = true
		}
	}
	return "", running, nil
}
