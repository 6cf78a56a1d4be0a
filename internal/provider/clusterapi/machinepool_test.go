package clusterapi

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/sandbox/capisim"
)

// TestMachinePools has Cluster API's own CRD on a real API server, and a stand-in for the controllers.
func TestMachinePools(t *testing.T) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			m := newManagement(t, version)
			if err := capisim.InstallCRDs(t.Context(), m.plane, version); err != nil {
				t.Fatal(err)
			}
			t.Run("KindMayBeInstalledLater", m.installPoolsWhileWatching)
			for name, run := range map[string]func(*scene){
				"GrowsUnderAPrecondition":        poolGrowsUnderAPrecondition,
				"NeverShrinks":                   poolNeverShrinks,
				"MachinesAddToTheList":           poolMachinesAddToTheList,
				"EmptyOneHasATemplate":           emptyPoolHasATemplate,
				"OneSizedElsewhereIsBlocked":     poolSizedElsewhereIsBlocked,
				"InstancesTellWhoseAClusterIs":   instancesTellWhoseAClusterIs,
				"OtherGroupsNeedNoRightsToThese": func(s *scene) { m.otherGroupsNeedNoRightsToPools(s) },
			} {
				t.Run(name, func(t *testing.T) {
					r := m.rig(t, api.MachinePool)
					r.AddGroup(workers, 2, 1, 9)
					run(&scene{rig: r, p: r.providerWith(r.config)})
				})
			}
		})
	}
}

func (m *management) installPoolsWhileWatching(t *testing.T) {
	r := m.rig(t, api.MachinePool)
	p := r.providerWith(r.config)
	if _, err := p.Read(t.Context(), r.Ref(workers)); !errors.Is(err, provider.ErrNotFound) ||
		!strings.Contains(err.Error(), "for MachinePools") {
		t.Errorf("got %v, want to hear that MachinePools are not served", err)
	}
	r.wantOnlyADeploymentServed()
	seen := r.watch(p)
	times := func() int {
		return len(slices.DeleteFunc(seen(), func(text string) bool { return text != "MachinePool "+workers }))
	}
	r.await("the watch has failed", func() bool { return slices.Contains(seen(), "MachinePool is down") })
	r.check(capisim.InstallMachinePools(t.Context(), m.plane, m.version))
	r.check(r.sim.AddGroup(t.Context(), r.kind, workers, 1))
	r.await("the pool is reported", func() bool { return times() == 1 })
	r.Advance(0)
	r.await("its instance is reported", func() bool { return times() == 2 })
}

// wantOnlyADeploymentServed adds an empty MachineDeployment, for which no Machine can vouch, so that MachinePools are asked for.
func (r *rig) wantOnlyADeploymentServed() {
	r.Helper()
	r.check(r.sim.AddGroup(r.Context(), api.MachineDeployment, "md", 0))
	p := r.providerWith(r.config)
	p.config.Cluster = r.namespace + "/" + capisim.ClusterName
	groups, err := p.List(r.Context(), nil)
	if err != nil || len(groups) != 1 || groups[0].Name != "md" {
		r.Fatalf("got %+v and the error %v, want only the MachineDeployment", groups, err)
	}
	g, err := p.Read(r.Context(), groups[0].Ref)
	r.check(err)
	r.check(p.VerifyGroup(r.Context(), g, nil))
}

func (m *management) otherGroupsNeedNoRightsToPools(s *scene) {
	g := s.read()
	admin, err := kubernetes.NewForConfig(m.plane.Config())
	s.check(err)
	_, err = admin.RbacV1().Roles(s.namespace).Patch(s.Context(), user, types.JSONPatchType,
		[]byte(`[{"op":"replace","path":"/rules/0/resources","value":["clusters","machinedeployments","machinesets","machines"]}]`),
		metav1.PatchOptions{})
	s.check(err)
	s.await("the pool cannot be verified", func() bool { return errors.Is(s.p.VerifyGroup(s.Context(), g, nil), provider.ErrUnauthorized) })
	s.wantOnlyADeploymentServed()
}

func poolGrowsUnderAPrecondition(s *scene) {
	grow := func(g provider.Group, to int) error {
		_, err := s.p.Resize(s.Context(), g, provider.ResizeRequest{Key: "k", From: g.Size, To: to})
		return err
	}
	g := s.read()
	if g.Size != 2 || g.Min != 1 || g.Max != 9 || g.Blocked != nil {
		s.Errorf("got %+v", g)
	}
	s.justBefore("/scale", func() { s.patch(s.kind, workers, `{status: {replicas: 77}}`, "status") })
	s.check(grow(g, 4))
	s.wantStale(grow(g, 3)) // which would lower the size
	s.wantRemoved(4)
	members := s.read().Members
	for _, n := range s.Nodes(workers) {
		if len(members) != 4 || provider.IndexMembers(members).Find(n) == nil {
			s.Errorf("node %s is not one of four members: %+v", n.Name, members)
		}
	}
}

func poolNeverShrinks(s *scene) {
	s.check(s.sim.AddPoolMachine(s.Context(), s.sim.Servers(workers)[0]))
	s.p.config.TrustMarks = true
	g := s.read()
	s.wantReason(g.GrowOnly, events.CodeVictimsIgnored, "MachinePool")
	if _, refused := errors.AsType[*provider.RefusedError](s.remove(g, "k", g.Members[0].ID)); !refused {
		s.Error("a shrink was not refused")
	}
	g.GrowOnly = nil
	s.wantStale(s.remove(g, "k", g.Members[0].ID))
	if s.Writes() != 0 {
		s.Errorf("there were %d writes", s.Writes())
	}
}

func poolMachinesAddToTheList(s *scene) {
	servers := s.sim.Servers(workers)
	first, second := servers[0], servers[1]
	s.patch(s.kind, workers, fmt.Sprintf(`{spec: {providerIDList: [%q, %q, %[2]q]}}`, first.ProviderID, second.ProviderID))
	s.check(s.sim.AddPoolMachine(s.Context(), first))
	s.check(s.sim.AddPoolMachine(s.Context(), capisim.Server{Name: "unlisted", Group: workers, ProviderID: "sim:///gone"}))
	s.patch(KindMachine, first.Name, `{status: {phase: Provisioning}}`, "status")
	g := s.read()
	if m := g.Members; len(m) != 2 || m[0].ID != first.ProviderID || m[0].State != provider.Running ||
		m[0].Created.IsZero() || !m[1].Created.IsZero() || len(g.Building) != 1 {
		s.Fatalf("got %+v", g)
	}
	s.check(s.sim.Objects(KindMachine).Delete(s.Context(), first.Name, metav1.DeleteOptions{}))
	if m := s.read().Members; m[0].State != provider.Deleting || m[1].State != provider.Running {
		s.Errorf("after a deletion: %+v", m)
	}
}

func emptyPoolHasATemplate(s *scene) {
	const tier = "node.cluster.x-k8s.io/tier"
	s.patch(s.kind, workers, `{spec: {replicas: 0, providerIDList: null, template: {metadata: {labels: {`+tier+`: web}}}}}`)
	s.annotate(s.kind, workers, capacityPrefix+"cpu", `"8"`)
	s.annotate(s.kind, workers, capacityPrefix+"labels", `"disk=ssd"`)
	if got := s.read().Template; got.Allocatable.Cpu().String() != "7820m" || got.Labels["disk"] != "ssd" || got.Labels[tier] != "" {
		s.Errorf("without Machines the template is %+v", got)
	}
	s.patch("SimMachineTemplate", capisim.DefaultTemplate, `{status: {infrastructureMachineKind: SimMachine}}`)
	if got := s.read().Template; got.Labels[tier] != "web" {
		s.Errorf("with Machines the template is %+v", got)
	}
}

func poolSizedElsewhereIsBlocked(s *scene) {
	class := map[string]string{capisim.V1Beta1: "class: c", capisim.V1Beta2: "classRef: {name: c}"}[s.version]
	topology := `{spec: {topology: {` + class + `, version: v1.34.0, workers: {machinePools: [{class: w, name: mp%s}]}}}}`
	s.patch(s.kind, workers, fmt.Sprintf(`{metadata: {labels: {%s: "", %s: mp}}}`, topologyLabel, topologyPoolLabel))
	s.patch(KindCluster, capisim.ClusterName, fmt.Sprintf(topology, ", replicas: 2"))
	s.wantReason(s.read().Blocked, events.CodeProviderAutoscaling, "spec.topology.workers.machinePools")
	s.patch(KindCluster, capisim.ClusterName, fmt.Sprintf(topology, ""))
	if blocked := s.read().Blocked; blocked != nil {
		s.Errorf("a topology without replicas blocks: %+v", blocked)
	}
	s.annotate(s.kind, workers, managedByAnnotation, "aks")
	s.wantReason(s.read().Blocked, events.CodeProviderAutoscaling, managedByAnnotation)
}

func instancesTellWhoseAClusterIs(s *scene) {
	s.AddGroup("sibling", 1, 0, 9)
	s.patch(s.kind, "sibling", `{spec: {clusterName: another}}`)
	groups, err := s.p.List(s.Context(), s.Nodes(workers))
	if err != nil || len(groups) != 1 || groups[0].Ref.Key() != s.Ref(workers).Key() ||
		!strings.Contains(strings.Join(groups[0].Notes, " "), "only grows") {
		s.Errorf("got %+v and the error %v, want only %s, with a note", groups, err, workers)
	}
	g := s.read()
	s.check(s.p.VerifyGroup(s.Context(), g, s.Nodes(workers)))
	s.p.config.Cluster = s.namespace + "/" + capisim.ClusterName
	if err := s.p.VerifyGroup(s.Context(), g, s.Nodes("sibling")); !errors.Is(err, provider.ErrWrongCluster) {
		s.Errorf("with another Cluster's Nodes: got %v, want ErrWrongCluster", err)
	}
}
