package drain_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/memcluster"
	"sluice.dev/sluice/internal/snapshot"
)

// site is one tainted node that is being removed.
type site struct {
	drain.Drainer
	t       *testing.T
	config  *rest.Config
	removal *api.NodeRemoval
}

func newSite(t *testing.T) *site {
	s := &site{t: t}
	c, err := memcluster.Start(memcluster.Options{Manual: true})
	s.must(err)
	t.Cleanup(c.Close)
	s.config = c.Config()
	s.Client, err = kube.NewClient(s.config)
	s.must(err)
	n := &corev1.Node{}
	s.must(s.Client.Create(t.Context(), kube.Nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}, n))
	s.removal = &api.NodeRemoval{Node: n.Name, UID: n.UID, DrainID: "one"}
	_, err = s.Taint(t.Context(), s.removal)
	s.must(err)
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) node() *snapshot.Node {
	store, err := cluster.Load(s.t.Context(), s.Client)
	s.must(err)
	return store.Snapshot().Node("n")
}

// addPod also makes its controller, if that is a ReplicaSet.
func (s *site) addPod(name, ownerKind string, edits ...func(*corev1.Pod)) {
	owner := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: "absent"}}
	if ownerKind == "ReplicaSet" {
		owner.UID, owner.Spec.Selector = "", &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
		owner.Spec.Template = corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "pause"}}},
		}
		s.must(s.Client.Create(s.t.Context(), kube.ReplicaSets, owner.DeepCopy(), owner))
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, Labels: map[string]string{"app": name},
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: ownerVersions[ownerKind], Kind: ownerKind, Name: name, UID: owner.UID, Controller: new(true)},
			},
		},
		Spec: corev1.PodSpec{NodeName: "n", Containers: []corev1.Container{{Name: "main", Image: "pause"}}},
	}
	for _, edit := range edits {
		edit(pod)
	}
	s.must(s.Client.Create(s.t.Context(), kube.Pods, pod, &corev1.Pod{}))
}

func (s *site) patch(kind *kube.Kind, name, patch string) {
	s.must(s.Client.Patch(s.t.Context(), kind, "default", name, []byte(patch), kind.New()))
}

func TestOneDrainNeverTouchesAnothersTaint(t *testing.T) {
	s := newSite(t)
	_, err := s.Taint(t.Context(), &api.NodeRemoval{Node: "n", UID: s.removal.UID, DrainID: "two"})
	s.must(err)
	_, err = s.Lift(t.Context(), "n", "two")
	s.must(err)
	if n := s.node(); len(n.Taints) == 0 || n.DrainID != "one" {
		t.Errorf("got taints %v", n.Taints)
	}
}

func TestLaterNodeOfTheSameNameIsNotTainted(t *testing.T) {
	s := newSite(t)
	_, err := s.Lift(t.Context(), "n", "one")
	s.must(err)
	_, err = s.Taint(t.Context(), &api.NodeRemoval{Node: "n", UID: "earlier", DrainID: "one"})
	s.must(err)
	if s.node().DrainTainted {
		t.Error("the node is tainted")
	}
}

func TestNothingIsEvictedFromANodeThatChangedSinceThePlan(t *testing.T) {
	for name, change := range map[string]func(*site){
		"a new pod":         func(s *site) { s.addPod("new", "ReplicaSet") },
		"the taint is gone": func(s *site) { s.patch(kube.Nodes, "n", `{"spec":{"taints":null}}`) },
		"other labels":      func(s *site) { s.patch(kube.Pods, "web", `{"metadata":{"labels":{"app":"db"}}}`) },
		"a pinned pod": func(s *site) {
			s.patch(kube.Pods, "web", `{"metadata":{"annotations":{"karpenter.sh/do-not-disrupt":"true"}}}`)
		},
		"a pod that has joined a gang": func(s *site) {
			s.patch(kube.Pods, "web", `{"metadata":{"annotations":{"scheduling.k8s.io/group-name":"g"}}}`)
		},
		"a pod with a window": func(s *site) {
			s.patch(kube.Pods, "web", `{"metadata":{"annotations":{"sluice.dev/eviction-window":"{cron: '@daily', duration: 1h}"}}}`)
		},
		"a new DaemonSet pod with a window": func(s *site) {
			s.addPod("logs", "DaemonSet", annotated(api.EvictionWindowAnnotation, ""))
		},
		"a delayed deletion": func(s *site) {
			s.patch(kube.Nodes, "n", `{"metadata":{"annotations":{"delay-deletion.cluster-autoscaler.kubernetes.io/backup":""}}}`)
		},
		"a pinned node": func(s *site) {
			s.patch(kube.Nodes, "n", `{"metadata":{"annotations":{"karpenter.sh/do-not-disrupt":"true"}}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.addPod("web", "ReplicaSet")
			planned := s.node()
			change(s)
			_, err := s.Evict(t.Context(), s.removal, planned, drain.Orders{}, time.Now())
			if !errors.Is(err, drain.ErrChanged) ||
				slices.ContainsFunc(s.node().Pods, func(p *snapshot.Pod) bool { return p.Terminating }) {
				t.Errorf("got error %v, want ErrChanged and no eviction", err)
			}
		})
	}
}

func TestNodeIsEmptyOnlyOnceItsEvictedPodsHaveHadTheirGrace(t *testing.T) {
	s, now := newSite(t), time.Now()
	s.addPod("web", "ReplicaSet")
	s.addPod("logs", "DaemonSet")
	planned := s.node()
	outcome, err := s.Evict(t.Context(), s.removal, planned, drain.Orders{}, now)
	if err != nil || len(outcome.Evicted) != 1 || outcome.Evicted[0].Name != "web" {
		t.Fatalf("evicted %v with error %v, want web alone", outcome.Evicted, err)
	}
	if err := s.ConfirmEmpty(t.Context(), s.removal, planned, now); !errors.Is(err, drain.ErrChanged) {
		t.Errorf("within the grace period: got %v, want ErrChanged", err)
	}
	s.must(s.ConfirmEmpty(t.Context(), s.removal, planned, now.Add(time.Hour)))
}

func TestUnregisteredMachineThatHasRegisteredIsNotEmpty(t *testing.T) {
	s := newSite(t)
	s.must(s.ConfirmEmpty(t.Context(), &api.NodeRemoval{Node: "absent"}, nil, time.Now()))
	if err := s.ConfirmEmpty(t.Context(), &api.NodeRemoval{Node: "n"}, nil, time.Now()); !errors.Is(err, drain.ErrChanged) {
		t.Errorf("got %v, want ErrChanged", err)
	}
}

var ownerVersions = map[string]string{
	"ReplicaSet": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "Job": "batch/v1", "ReplicationController": "v1",
}
