package capisim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Server is what stands behind a Machine. Its Node has the Machine's name, unless it is Unmatched.
type Server struct {
	Name, Group, ProviderID string
	// Dud says that it never becomes a Node.
	Dud bool
	// Unmatched says that its Node has no provider ID, so that the Machine never gets a nodeRef.
	Unmatched bool
	// Annotation is the Machine's DeleteAnnotation when it was deleted, and Pods counts those still on its Node then.
	Annotation string
	Pods       int

	registered bool
}

func (s *Server) nodeName() string {
	if s.Unmatched {
		return "host-" + s.Name
	}
	return s.Name
}

// Servers returns those of a group, oldest first.
func (s *Sim) Servers(group string) []Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	var servers []Server
	for _, server := range s.servers {
		if server.Group == group {
			servers = append(servers, *server)
		}
	}
	return servers
}

// Removals returns every server that has been deleted.
func (s *Sim) Removals() []Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.removals)
}

// SpoilNext makes duds of the next n servers.
func (s *Sim) SpoilNext(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.duds = n
}

// OmitProviderIDs makes the servers built from now on Unmatched.
func (s *Sim) OmitProviderIDs(omit bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unmatched = omit
}

// HoldBuilds keeps new Machines in phase Provisioning, as bare metal does.
func (s *Sim) HoldBuilds(hold bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slow = hold
}

// HoldDeletions keeps deleted Machines from going, as a long drain does.
func (s *Sim) HoldDeletions(hold bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = hold
}

// Step does what is due. Settled says that nothing was, and that every group has
// as many Machines as it wants, besides those being deleted.
func (s *Sim) Step(ctx context.Context) (settled bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lists := map[string][]unstructured.Unstructured{}
	for _, kind := range []string{MachineDeployment, MachineSet, Machine} {
		list, err := s.Objects(kind).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		lists[kind] = list.Items
	}
	if s.config.Version == V1Beta1 {
		err = s.scale(ctx, lists)
	}
	settled, poolErr := s.fillPools(ctx)
	err = errors.Join(err, poolErr)
	live := map[string]int{}
	for _, m := range lists[Machine] {
		i := slices.IndexFunc(s.servers, func(server *Server) bool { return server.Name == m.GetName() })
		if i < 0 {
			i, s.servers = len(s.servers), append(s.servers, &Server{
				Name: m.GetName(), Group: m.GetLabels()[GroupLabel], ProviderID: "sim:///" + string(m.GetUID()), Dud: s.duds > 0,
				Unmatched: s.unmatched,
			})
			s.duds = max(0, s.duds-1)
		}
		server := s.servers[i]
		if m.GetDeletionTimestamp() == nil {
			live[server.Group]++
			if !server.registered {
				settled, err = false, errors.Join(err, s.build(ctx, &m, server))
			}
		} else if !s.held {
			settled, err = false, errors.Join(err, s.remove(ctx, &m, server))
		}
	}
	for _, g := range slices.Concat(lists[MachineDeployment], lists[MachineSet]) {
		settled = settled && (owner(&g).UID != "" || live[g.GetName()] == replicas(&g))
	}
	return settled, err
}

// Settle steps until all is settled, or ctx ends. Each step lists every object, and Cluster API's
// own reconcilers look at one only once a second, so the pause between steps grows.
func (s *Sim) Settle(ctx context.Context) error {
	for pause := 10 * time.Millisecond; ; pause = min(3*pause, 500*time.Millisecond) {
		if settled, err := s.Step(ctx); settled || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for the Machines: %w", ctx.Err())
		case <-time.After(pause):
		}
	}
}

func (s *Sim) build(ctx context.Context, m *unstructured.Unstructured, server *Server) error {
	condition := func(conditionType, status, message string) string {
		return fmt.Sprintf(`{type: %s, status: %q, reason: Simulated, message: %q, lastTransitionTime: %q}`,
			conditionType, status, message, time.Now().UTC().Format(time.RFC3339))
	}
	report := func(format string, args ...any) error {
		return unlessOvertaken(s.Patch(ctx, Machine, server.Name, "{status: {"+fmt.Sprintf(format, args...)+"}}", "status"))
	}
	const provisioning = `phase: Provisioning, conditions: [%s]`
	if s.slow {
		return report(provisioning, condition("InfrastructureReady", "False", "Writing the image to the host"))
	}
	var err error
	if server.Dud {
		err = report(provisioning, condition("InfrastructureReady", "False", "Quota exceeded for cores"))
		server.registered = err == nil
		return err
	}
	if err := s.register(ctx, m, server); err != nil {
		return err
	}
	if server.Unmatched {
		err = report(`phase: Provisioned`)
	} else {
		err = report(`phase: Running, nodeRef: {name: %s}, conditions: [%s, %s]`,
			server.Name, condition("Ready", "True", "Ready"), condition("Available", "True", "Available"))
	}
	server.registered = err == nil
	return err
}

// register gives a Machine its provider ID, and its Node.
func (s *Sim) register(ctx context.Context, m *unstructured.Unstructured, server *Server) error {
	err := s.Patch(ctx, Machine, server.Name, fmt.Sprintf(`{spec: {providerID: %q}}`, server.ProviderID))
	if err != nil || s.workload == nil {
		return unlessOvertaken(err)
	}
	node := s.node(owner(m), server)
	if server.Unmatched {
		node.Spec.ProviderID, node.Annotations = "", nil // Cluster API annotates only a Node that it has matched
	}
	_, err = s.workload.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return unlessOvertaken(err)
}

// node has the size of the default template, whichever the Machine was made from.
func (s *Sim) node(of metav1.OwnerReference, server *Server) *corev1.Node {
	resources := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
			corev1.ResourcePods: resource.MustParse("110"),
		}
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: server.nodeName(),
			Labels: map[string]string{
				GroupLabel: server.Group, corev1.LabelHostname: server.Name,
				corev1.LabelOSStable: "linux", corev1.LabelArchStable: "arm64",
			},
			Annotations: map[string]string{
				group + "/machine": server.Name, group + "/cluster-name": ClusterName,
				group + "/cluster-namespace": s.config.Namespace,
				group + "/owner-kind":        of.Kind, group + "/owner-name": of.Name,
			},
		},
		Spec: corev1.NodeSpec{ProviderID: server.ProviderID},
		Status: corev1.NodeStatus{
			Capacity: resources("4", "16Gi"), Allocatable: resources("3900m", "15Gi"),
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			}},
		},
	}
}

// remove drains nothing, so that pods left on a removed node show.
func (s *Sim) remove(ctx context.Context, m *unstructured.Unstructured, server *Server) error {
	server.Annotation = m.GetAnnotations()[DeleteAnnotation]
	if s.workload != nil {
		pods, err := s.workload.CoreV1().Pods("").List(ctx,
			metav1.ListOptions{FieldSelector: "spec.nodeName=" + server.nodeName()})
		if err != nil {
			return err
		}
		server.Pods = max(server.Pods, len(pods.Items))
		nodes := s.workload.CoreV1().Nodes()
		if err := unlessOvertaken(nodes.Delete(ctx, server.nodeName(), metav1.DeleteOptions{})); err != nil {
			return err
		}
	}
	if err := unlessOvertaken(s.Patch(ctx, Machine, server.Name, `{metadata: {finalizers: null}}`)); err != nil {
		return err
	}
	s.removals = append(s.removals, *server)
	s.servers = slices.DeleteFunc(s.servers, func(other *Server) bool { return other == server })
	return nil
}
