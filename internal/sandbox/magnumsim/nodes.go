package magnumsim

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// syncNodes registers the servers that have come up, and deletes the Nodes of those that go.
func (s *Sim) syncNodes(ctx context.Context, now time.Time) error {
	nodes := map[*Server]*corev1.Node{}
	var joining, leaving []*Server
	s.mu.Lock()
	for _, m := range s.servers {
		switch {
		case s.cfg.Kubernetes == nil || !m.group.cluster.joins || m.group.Role == "master":
		case m.Deleting && m.registered && !now.Before(m.due):
			leaving = append(leaving, m)
		// Heat gives an index, and so a name, to a new server only once the old one is gone.
		case !m.registered &&
			slices.ContainsFunc(s.servers, func(old *Server) bool { return old.registered && old.Name == m.Name }):
		case !m.Deleting && !m.registered && m.Status == active && m.fault != NeverRegisters:
			joining, nodes[m] = append(joining, m), s.node(m, now)
		}
	}
	s.mu.Unlock()

	var errs []error
	for _, m := range joining {
		_, err := s.cfg.Kubernetes.CoreV1().Nodes().Create(ctx, nodes[m], metav1.CreateOptions{})
		s.mu.Lock()
		m.registered = err == nil || apierrors.IsAlreadyExists(err)
		s.mu.Unlock()
		errs = append(errs, err)
	}
	for _, m := range leaving {
		errs = append(errs, s.deregister(ctx, m))
	}
	return errors.Join(errs...)
}

// deregister drains nothing, and notes the pods that die.
func (s *Sim) deregister(ctx context.Context, m *Server) error {
	core := s.cfg.Kubernetes.CoreV1()
	pods, err := core.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + m.Name})
	if err != nil {
		return err
	}
	var killed []string
	for _, pod := range pods.Items {
		owner := metav1.GetControllerOf(&pod)
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed &&
			(owner == nil || owner.Kind != "DaemonSet") {
			killed = append(killed, pod.Name)
		}
	}
	if err := s.endNode(ctx, m.Name); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m.registered = false
	for i := range s.removals {
		if s.removals[i].Server.ID == m.ID {
			s.removals[i].Pods = killed
		}
	}
	return nil
}

// endNode does what becomes of a Node whose server is gone.
func (s *Sim) endNode(ctx context.Context, name string) error {
	nodes := s.cfg.Kubernetes.CoreV1().Nodes()
	if !s.cfg.NoCloudController {
		return nodes.Delete(ctx, name, metav1.DeleteOptions{})
	}
	node, err := nodes.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	node.Status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Reason: "NodeStatusUnknown",
		LastTransitionTime: metav1.NewTime(s.cfg.Clock.Now()),
	}}
	_, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}

func (s *Sim) node(m *Server, now time.Time) *corev1.Node {
	g := m.group
	f := findFlavor(g.Flavor)
	labels := map[Driver]map[string]string{
		Heat:       {"magnum.openstack.org/nodegroup": g.Name, "magnum.openstack.org/role": g.Role},
		ClusterAPI: {"node.cluster.x-k8s.io/nodegroup": g.Name, "node-role.kubernetes.io/" + g.Role: ""},
		Helm:       {"capi.stackhpc.com/node-group": slug(g.Name)},
	}[s.cfg.Driver]
	maps.Copy(labels, map[string]string{
		corev1.LabelHostname: m.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		corev1.LabelInstanceTypeStable: f.Name, corev1.LabelTopologyRegion: Region,
	})
	maps.Copy(labels, g.NodeLabels)
	// The guest's kernel keeps some memory, and the kubelet 100 MiB for evictions.
	memory := int64(f.RAM) * 97 / 100
	resources := func(mebibytes int64) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewQuantity(int64(f.VCPUs), resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(mebibytes<<20, resource.BinarySI),
			corev1.ResourcePods:   *resource.NewQuantity(110, resource.DecimalSI),
		}
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.Name, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: m.ProviderID},
		Status: corev1.NodeStatus{
			Capacity: resources(memory), Allocatable: resources(memory - 100),
			NodeInfo: corev1.NodeSystemInfo{SystemUUID: m.ID, Architecture: "amd64", OperatingSystem: "linux"},
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
			}},
		},
	}
	if s.cfg.NoCloudController {
		node.Spec.ProviderID = ""
	}
	for _, t := range g.NodeTaints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{
			Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect),
		})
	}
	return node
}
