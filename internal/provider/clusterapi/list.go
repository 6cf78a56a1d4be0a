package clusterapi

import (
	"context"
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
	err = p.inServedVersion(KindMachine, func(version string) error {
		namespace, name, err := p.findCluster(ctx, version, nodes)
		if err != nil {
			return err
		}
		all = nil
		for _, kind := range []string{api.MachineDeployment, api.MachineSet, api.MachinePool} {
			objects, _, err := list[scalable](ctx, p.client, routeOf(version, namespace, kind, ""), "")
			if err != nil && (kind != api.MachinePool || !outOfReach(err)) {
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
	if never := provider.NeverShrinks(l.Ref); never != nil {
		l.Notes = append(l.Notes, never.Message)
	}
	if s.sizedElsewhere() {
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
