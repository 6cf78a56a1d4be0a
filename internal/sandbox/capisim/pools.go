package capisim

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// addPool creates a MachinePool. The default template stands for its infrastructure.
func (s *Sim) addPool(ctx context.Context, name string, size int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hasPools = true
	return s.create(ctx, MachinePool, `{metadata: {name: %s, labels: {%s/cluster-name: %[3]s}},
spec: {clusterName: %[3]s, replicas: %d, template: {spec: %s}}}`, name, group, ClusterName, size, s.poolMachineSpec())
}

func (s *Sim) poolMachineSpec() string {
	infrastructure := "apiGroup: " + infrastructureGroup
	if s.config.Version == V1Beta1 {
		infrastructure = "apiVersion: " + infrastructureGroup + "/v1"
	}
	return fmt.Sprintf(`{clusterName: %s, bootstrap: {dataSecretName: join}, infrastructureRef: {%s, kind: %s, name: %s}}`,
		ClusterName, infrastructure, templateKind, DefaultTemplate)
}

// AddPoolMachine gives a server of a MachinePool a Machine of its name, as happens where the infrastructure provider opts in.
func (s *Sim) AddPoolMachine(ctx context.Context, server Server) error {
	pool, err := s.Objects(MachinePool).Get(ctx, server.Group, metav1.GetOptions{})
	if err != nil {
		return err
	}
	err = s.create(ctx, Machine, `{metadata: {name: %s, labels: {%[2]s/cluster-name: %s, %[2]s/pool-name: %[4]s}, finalizers: [%[2]s/machine],
ownerReferences: [{apiVersion: %[5]s, kind: MachinePool, name: %[4]s, uid: %[6]q, controller: true}]}, spec: %[7]s}`,
		server.Name, group, ClusterName, server.Group, pool.GetAPIVersion(), pool.GetUID(), s.poolMachineSpec())
	if err != nil {
		return err
	}
	return s.Patch(ctx, Machine, server.Name, fmt.Sprintf(`{spec: {providerID: %q}}`, server.ProviderID))
}

// fillPools stands in for the MachinePool reconciler and for an infrastructure provider without Machines. It only adds servers.
func (s *Sim) fillPools(ctx context.Context) (settled bool, err error) {
	if !s.hasPools {
		return true, nil
	}
	pools, err := s.Objects(MachinePool).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	settled = true
	for _, pool := range pools.Items {
		ids, _, _ := unstructured.NestedStringSlice(pool.Object, "spec", "providerIDList")
		if len(ids) >= replicas(&pool) {
			continue
		}
		settled = false
		for i := len(ids); i < replicas(&pool); i++ {
			if err := s.addInstance(ctx, pool.GetName(), i); err != nil {
				return false, err
			}
		}
		if err := s.reportInstances(ctx, pool.GetName()); err != nil {
			return false, err
		}
	}
	return settled, nil
}

func (s *Sim) addInstance(ctx context.Context, pool string, index int) error {
	name := fmt.Sprintf("%s-%d", pool, index)
	server := &Server{Name: name, Group: pool, ProviderID: "sim:///" + s.config.Namespace + "/" + name, Dud: s.duds > 0, registered: true}
	s.servers, s.duds = append(s.servers, server), max(0, s.duds-1)
	if server.Dud || s.workload == nil {
		return nil
	}
	node := s.node(metav1.OwnerReference{Kind: MachinePool, Name: pool}, server)
	delete(node.Annotations, group+"/machine")
	_, err := s.workload.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return err
}

func (s *Sim) reportInstances(ctx context.Context, pool string) error {
	var ids, nodes []string
	for _, server := range s.servers {
		if server.Group != pool {
			continue
		}
		ids = append(ids, fmt.Sprintf("%q", server.ProviderID))
		if !server.Dud {
			nodes = append(nodes, "{name: "+server.Name+"}")
		}
	}
	if err := s.Patch(ctx, MachinePool, pool, "{spec: {providerIDList: ["+strings.Join(ids, ", ")+"]}}"); err != nil {
		return err
	}
	return s.Patch(ctx, MachinePool, pool, "{status: {nodeRefs: ["+strings.Join(nodes, ", ")+"]}}", "status")
}
