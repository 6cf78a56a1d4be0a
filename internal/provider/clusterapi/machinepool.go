package clusterapi

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

// outOfReach reports that a kind is not served, or may not be read. Nothing but a Pool that names a MachinePool needs that kind.
func outOfReach(err error) bool { return unserved(err) || apierrors.IsForbidden(err) }

// readPoolMachines finds none unless the infrastructure provider has opted in to them.
func (p *Provider) readPoolMachines(ctx context.Context, v *view) error {
	// The value of poolLabel is a hash if the name is long, so the owner decides.
	selector := clusterLabel + "=" + v.object.Spec.ClusterName + "," + poolLabel
	machines, _, err := list[machine](ctx, p.client, v.route(KindMachine, ""), selector)
	for i := range machines {
		if m := &machines[i]; m.controller().UID == v.object.UID {
			v.machines = append(v.machines, m)
		}
	}
	return err
}

// describePool takes the members from spec.providerIDList. A Machine comes after its instance,
// if at all, and only adds to what is known of it.
func (v *view) describePool(g *provider.Group) {
	g.GrowOnly = provider.NeverShrinks(api.ProviderRef{ClusterAPI: &v.ref})
	machines := make(map[string]*machine, len(v.machines))
	for _, m := range v.machines {
		machines[m.Spec.ProviderID] = m
	}
	listed := make(map[string]bool, len(v.object.Spec.ProviderIDs))
	for _, id := range v.object.Spec.ProviderIDs {
		if id == "" || listed[id] {
			continue
		}
		listed[id] = true
		// One without a Node counts as Running too: the other states would propose its removal.
		member := provider.Member{ID: id, ProviderID: id}
		if m := machines[id]; m != nil {
			known := v.member(m)
			member.Name, member.Created, member.Failure = known.Name, known.Created, known.Failure
			if m.deleting() {
				member.State = provider.Deleting
			}
			if m.building() {
				g.Building = append(g.Building, member)
			}
		}
		g.Members = append(g.Members, member)
	}
}

// withoutMachines returns a MachinePool less the labels of its template, which reach a Node only by way of a Machine.
func (s *scalable) withoutMachines() *scalable {
	bare := *s
	bare.Spec.Template.Metadata.Labels = nil
	return &bare
}
