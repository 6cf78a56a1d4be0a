package faults

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/memcluster"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// cluster is Kubernetes, and a copy of its true state.
type cluster struct {
	api     memcluster.Local
	client  *kube.Client
	typed   kubernetes.Interface
	kubelet *kubelet.Kubelet

	// history has the change that made each version.
	history []memcluster.Change
	nodes   map[string]*corev1.Node
	pods    map[string]*corev1.Pod
	// temporary holds the names of the temporary budgets.
	temporary map[string]bool
	// ledger is nil while there is none.
	ledger *api.Ledger
	// reconciling says that the controllers are about to run.
	reconciling bool
}

func (s *sim) buildCluster() {
	var err error
	s.nodes, s.pods, s.temporary = map[string]*corev1.Node{}, map[string]*corev1.Pod{}, map[string]bool{}
	s.api, err = memcluster.NewLocal(memcluster.Options{CountedUIDs: true, Mutate: s.mutate, Extender: s.extendScheduler})
	s.must(err)
	config := &rest.Config{Host: "http://" + kubeHost, Transport: direct{s.api}, QPS: -1}
	s.client, err = kube.NewClient(config)
	s.must(err)
	core, err := corev1client.NewForConfig(config)
	s.must(err)
	s.typed = kubernetes.New(core.RESTClient()) // the clouds need no other group
	s.kubelet, err = kubelet.New(config, kubelet.Options{})
	s.must(err)
}

// follow passes the latest changes to all whom they concern.
func (s *sim) follow() {
	changes, err := s.api.ChangesSince(len(s.history))
	s.must(err)
	for _, c := range changes {
		s.history = append(s.history, c)
		if s.cause != "" {
			s.noteEmptyNodes()
		}
		s.mirror(c)
		s.broadcast(c)
	}
}

func keep[T any](objects map[string]T, c memcluster.Change, value T) {
	objects[c.Object.GetName()] = value
	if c.Type == watch.Deleted {
		delete(objects, c.Object.GetName())
	}
}

func (s *sim) mirror(c memcluster.Change) {
	switch c.Resource {
	case kube.Ledgers.Resource:
		s.noteDrains()
		old := s.ledger
		s.ledger = nil
		if c.Type != watch.Deleted {
			s.ledger = &api.Ledger{}
			s.must(json.Unmarshal(c.JSON, s.ledger))
			s.noteDrains()
			s.tracef("Ledger: %s", summary(s.ledger))
			s.judgeSizes(old)
			s.judgePermits(old)
			if s.cause != "" {
				s.judgeReplacements()
			}
			if r := s.ledger.Spec.Replacement; r != nil && len(r.Started) > 0 {
				s.facts[replaced] = 1
			}
		}
		return
	case kube.Handovers.Resource:
		s.noteHandover(c)
	case kube.Nodes.Resource:
		node := c.Object.(*corev1.Node)
		s.tracef("node %s %s, taints %s", node.Name, c.Type, taintsOf(node))
		if id := drainOf(node); id != "" && id != drainOf(s.nodes[node.Name]) {
			s.judgeTaint(node.Name, id)
			s.raceTaint(node.Name)
		}
		keep(s.nodes, c, node)
		if c.Type == watch.Deleted {
			delete(s.silent, node.Name) // its pods are collected
		}
	case kube.Pods.Resource:
		pod := c.Object.(*corev1.Pod)
		s.tracef("pod %s %s, on %q, terminating %t", pod.Name, c.Type, pod.Spec.NodeName, pod.DeletionTimestamp != nil)
		s.judgeServing(c, pod)
		if old := s.pods[pod.Name]; old != nil && old.DeletionTimestamp == nil && !s.asked[pod.UID].IsZero() &&
			(pod.DeletionTimestamp != nil || c.Type == watch.Deleted) {
			s.noteEvicted(pod)
		}
		if pod.Labels["app"] == oldAutoscaler {
			s.oldAutoscalerSeen = time.Now()
		}
		keep(s.pods, c, pod)
	case kube.PDBs.Resource:
		if c.Object.GetLabels()[api.TemporaryLabel] != "" {
			s.facts[temporaryBudget] = 1
			keep(s.temporary, c, true)
		}
	case kube.Deployments.Resource:
		s.noteReplicas(c.Object.(*appsv1.Deployment))
		s.noteRestart(c.Object.(*appsv1.Deployment))
	default:
		return
	}
	if !s.reconciling {
		s.reconciling = true
		s.after(s.within(300*time.Millisecond), s.reconcile)
	}
}

// reconcile runs the controllers and the kubelets until they have nothing to do.
func (s *sim) reconcile() {
	for changed := true; changed; changed = s.runKubelets() {
		s.must(s.api.Settle(s.ctx))
		s.follow()
	}
	s.reconciling = false
}

func (s *sim) runKubelets() bool {
	bound := slices.DeleteFunc(sorted(s.pods), func(p *corev1.Pod) bool { return p.Spec.NodeName == "" || s.silent[p.Spec.NodeName] })
	changed, err := s.kubelet.SyncKnown(s.ctx, bound, s.nodes)
	s.must(err)
	return changed > 0
}

func sorted[T any](objects map[string]T) (list []T) {
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		list = append(list, objects[name])
	}
	return list
}

// poolNodes leaves out the default worker of a Magnum cluster.
func (s *sim) poolNodes() []*corev1.Node {
	return slices.DeleteFunc(sorted(s.nodes), func(n *corev1.Node) bool { return n.Labels["pool"] == "" })
}

func (s *sim) podsOn(node string) (names []string) {
	for name, pod := range s.pods {
		if pod.Spec.NodeName == node {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// drainOf returns the ID in a Node's drain taint, if there is such a Node and taint.
func drainOf(n *corev1.Node) string {
	if n != nil {
		for _, t := range n.Spec.Taints {
			if t.Key == api.DrainTaint {
				return t.Value
			}
		}
	}
	return ""
}

func taintsOf(n *corev1.Node) (taints []string) {
	for _, t := range n.Spec.Taints {
		taints = append(taints, t.ToString())
	}
	return taints
}

// listedNodes spares ovhsim a listing over HTTP at each of its steps.
type listedNodes struct {
	ovhsim.Kubernetes
	sim *sim
}

func (l listedNodes) ListNodes(context.Context) ([]corev1.Node, error) {
	l.sim.follow()
	nodes := make([]corev1.Node, 0, len(l.sim.nodes))
	for _, n := range l.sim.nodes {
		nodes = append(nodes, *n) // it edits only the cordon, and needs no order
	}
	return nodes, nil
}
