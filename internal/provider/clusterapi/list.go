package clusterapi

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

const (
	optionPrefix      = Group + "/autoscaling-options-"
	controlPlaneLabel = Group + "/control-plane"
)

var _ provider.Lister = (*Provider)(nil)

// List implements [provider.Lister]. It looks only in the namespaces that the
// Nodes or the settings name, so it needs no permission across the management cluster.
func (p *Provider) List(ctx context.Context, nodes []provider.Node) (all []provider.Listed, err error) {
	err = p.inServedVersion(func(version string) error {
		namespace, name, err := p.findCluster(ctx, version, nodes)
		if err != nil {
			return err
		}
		all = nil
		for _, kind := range []string{api.MachineDeployment, api.MachineSet} {
			objects, _, err := list[scalable](ctx, p.client, routeOf(version, namespace, kind, ""), "")
			if err != nil {
				return err
			}
			for i := range objects {
				if o := &objects[i]; o.Spec.ClusterName == name && o.isWorkerGroup(kind) {
					all = append(all, o.listed(api.ClusterAPIRef{Namespace: namespace, Kind: kind, Name: o.Name}))
				}
			}
		}
		return nil
	})
	return all, err
}

// findCluster returns the Cluster with a Machine that is one of the Nodes. The
// settings are believed only of a Cluster without a running Machine to compare.
func (p *Provider) findCluster(ctx context.Context, version string, nodes []provider.Node) (namespace, name string, err error) {
	ours, namespaces := map[string]bool{}, map[string]bool{}
	for _, n := range nodes {
		ours[n.ProviderID], namespaces[n.Namespace] = n.ProviderID != "", true
	}
	statedNamespace, stated, _ := strings.Cut(p.config.Cluster, "/")
	delete(namespaces, "")
	if stated != "" {
		namespaces = map[string]bool{statedNamespace: true}
	}
	believed := stated != ""
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		machines, _, err := list[machine](ctx, p.client, routeOf(version, namespace, KindMachine, ""), "")
		if err != nil {
			return "", "", err
		}
		for i := range machines {
			switch m := &machines[i]; {
			case stated != "" && m.Spec.ClusterName != stated:
			case ours[m.Spec.ProviderID]:
				return namespace, m.Spec.ClusterName, nil
			case m.Status.NodeRef.Name != "" && !m.deleting():
				believed = false
			}
		}
	}
	if believed {
		return statedNamespace, stated, nil
	}
	return "", "",
		fmt.Errorf("%w: none of the %d Nodes here is a Machine of Cluster API; "+
			"check SLUICE_MANAGEMENT_KUBECONFIG and SLUICE_CLUSTERAPI_CLUSTER",
			provider.ErrWrongCluster, len(nodes))
}

func (s *scalable) isWorkerGroup(kind string) bool {
	_, masters := s.Spec.Template.Metadata.Labels[controlPlaneLabel]
	part := kind == api.MachineSet && (s.controller().Kind == api.MachineDeployment || s.Labels[deploymentLabel] != "")
	return !masters && !part && !s.deleting()
}

func (s *scalable) listed(ref api.ClusterAPIRef) provider.Listed {
	l := provider.Listed{
		Ref: api.ProviderRef{ClusterAPI: &ref}, Name: s.Name,
		IDs: []string{ref.Kind + "/" + ref.Namespace + "/" + ref.Name}, Size: s.size(),
	}
	least, most, invalid := (&view{ref: ref, object: s}).bounds()
	l.Min = least
	if most != math.MaxInt32 {
		l.Max = &most
	}
	if invalid != nil {
		l.Notes = append(l.Notes, invalid.Message)
	}
	if s.has(managedByAnnotation) && s.Annotations[managedByAnnotation] != "false" {
		l.Notes = append(l.Notes, "it has the annotation "+managedByAnnotation+", so Sluice will not resize it")
	}
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		option, ok := strings.CutPrefix(key, optionPrefix)
		switch value := strings.TrimSpace(s.Annotations[key]); {
		case !ok:
		case option == "scaledownunneededtime":
			l.ScaleDown.After = api.Duration(value)
		case option == "scaledownunreadytime":
			l.ScaleDown.UnreadyAfter = api.Duration(value)
		case option == "scaledownutilizationthreshold":
			l.ScaleDown.Utilization = api.Decimal(value)
		case option == "ignoredaemonsetsutilization":
			l.IgnoreDaemonSets = value
		default:
			l.Notes = append(l.Notes, "not carried over: the annotation "+key)
		}
	}
	return l
}
