package drain_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/memcluster"
	"sluice.dev/sluice/internal/snapshot"
)

// site is one tainted victim.
type site struct {
	drain.Drainer
	t      *testing.T
	victim *api.Victim
}

func newSite(t *testing.T) *site {
	s := &site{t: t}
	c, err := memcluster.Start(memcluster.Options{Manual: true})
	s.must(err)
	t.Cleanup(c.Close)
	s.Client, err = kube.NewClient(c.Config())
	s.must(err)
	n := &corev1.Node{}
	s.must(s.Client.Create(t.Context(), kube.Nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}, n))
	s.victim = &api.Victim{Node: n.Name, UID: n.UID, Drain: "one"}
	_, err = s.Taint(t.Context(), s.victim)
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

func (s *site) addPod(name, ownerKind string) {
	s.must(s.Client.Create(s.t.Context(), kube.Pods, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, Labels: map[string]string{"app": name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: ownerKind, Name: name, UID: "owner", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: "n", Containers: []corev1.Container{{Name: "main", Image: "pause"}}},
	}, &corev1.Pod{}))
}

func (s *site) patch(kind *kube.Kind, name, patch string) {
	s.must(s.Client.Patch(s.t.Context(), kind, "default", name, []byte(patch), kind.New()))
}

func TestOneDrainNeverTouchesAnothersTaint(t *testing.T) {
	s := newSite(t)
	_, err := s.Taint(t.Context(), &api.Victim{Node: "n", UID: s.victim.UID, Drain: "two"})
	s.must(err)
	_, err = s.Lift(t.Context(), "n", "two")
	s.must(err)
	if n := s.node(); len(n.Taints) == 0 || n.Drain != "one" {
		t.Errorf("got taints %v", n.Taints)
	}
}

func TestLaterNodeOfTheSameNameIsNotTainted(t *testing.T) {
	s := newSite(t)
	_, err := s.Lift(t.Context(), "n", "one")
	s.must(err)
	_, err = s.Taint(t.Context(), &api.Victim{Node: "n", UID: "earlier", Drain: "one"})
	s.must(err)
	if s.node().Marked {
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
		"a pinned node": func(s *site) {
			s.patch(kube.Nodes, "n", `{"metadata":{"annotations":{"karpenter.sh/do-not-disrupt":"true"}}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.addPod("web", "ReplicaSet")
			planned := s.node()
			change(s)
			_, err := s.Evict(t.Context(), s.victim, planned, time.Now())
			if !errors.Is(err, drain.ErrChanged) || slices.ContainsFunc(s.node().Pods, func(p *snapshot.Pod) bool { return p.Terminating }) {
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
	evicted, err := s.Evict(t.Context(), s.victim, planned, now)
	if err != nil || len(evicted) != 1 || evicted[0].Name != "web" {
		t.Fatalf("evicted %v with error %v, want web alone", evicted, err)
	}
	if err := s.ConfirmEmpty(t.Context(), s.victim, planned, now); !errors.Is(err, drain.ErrChanged) {
		t.Errorf("within the grace period: got %v, want ErrChanged", err)
	}
	s.must(s.ConfirmEmpty(t.Context(), s.victim, planned, now.Add(time.Hour)))
}

func TestStrandedMachineThatHasRegisteredIsNotEmpty(t *testing.T) {
	s := newSite(t)
	s.must(s.ConfirmEmpty(t.Context(), &api.Victim{Node: "absent"}, nil, time.Now()))
	if err := s.ConfirmEmpty(t.Context(), &api.Victim{Node: "n"}, nil, time.Now()); !errors.Is(err, drain.ErrChanged) {
		t.Errorf("got %v, want ErrChanged", err)
	}
}
