package drain_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

func annotated(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value) }
}

func wantPods(t *testing.T, pods []*snapshot.Pod, want ...string) {
	t.Helper()
	var got []string
	for _, pod := range pods {
		got = append(got, pod.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got pods %v, want %v", got, want)
	}
}

func TestPodsAreEvictedLargestFirstByAnyResource(t *testing.T) {
	s := newSite(t)
	requests := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	}
	for name, list := range map[string]corev1.ResourceList{"a": requests("100m", "1Gi"),
		"b": requests("1", "1Gi"), "c": requests("200m", "8Gi")} {
		s.addPod(name, "ReplicaSet", func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = list })
	}
	planned := s.node()
	planned.Allocatable = snapshot.ResourcesOf(requests("4", "16Gi"))
	outcome, err := s.Evict(t.Context(), s.removal, planned, drain.Orders{}, time.Now())
	s.must(err)
	wantPods(t, outcome.Evicted, "c", "b", "a")
}

// roundTripper lets a test stand between a client and the API server.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestEvictionUnderWayIsFinishedWhenTimeRunsOutAndNoOtherStarts(t *testing.T) {
	s := newSite(t)
	s.addPod("a", "ReplicaSet")
	s.addPod("b", "ReplicaSet")
	ctx, timeUp := context.WithCancel(t.Context())
	defer timeUp()
	s.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if strings.HasSuffix(req.URL.Path, "/eviction") {
				timeUp()
			}
			return next.RoundTrip(req)
		})
	})
	client, err := kube.NewClient(s.config)
	s.must(err)
	outcome, err := drain.Drainer{Client: client}.Evict(ctx, s.removal, s.node(), drain.Orders{}, time.Now())
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	wantPods(t, outcome.Evicted, "a")
}

func TestNothingIsEvictedFromANodeWithAPodThatNothingWouldReplace(t *testing.T) {
	for name, c := range map[string]struct {
		kind   string
		edit   func(*corev1.Pod)
		blocks bool
	}{
		"no such StatefulSet":           {"StatefulSet", func(*corev1.Pod) {}, true},
		"no such Job":                   {"Job", func(*corev1.Pod) {}, true},
		"no such ReplicationController": {"ReplicationController", func(*corev1.Pod) {}, true},
		"a later ReplicaSet":            {"ReplicaSet", func(p *corev1.Pod) { p.OwnerReferences[0].UID = "earlier" }, true},
		"a custom controller":           {"Rollout", func(p *corev1.Pod) { p.OwnerReferences[0].APIVersion = "argoproj.io/v1" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.addPod("a", "ReplicaSet")
			s.addPod("b", c.kind, c.edit)
			outcome, err := s.Evict(t.Context(), s.removal, s.node(), drain.Orders{}, time.Now())
			if !c.blocks {
				s.must(err)
				wantPods(t, outcome.Evicted, "a", "b")
			} else if !errors.Is(err, drain.ErrNoController) ||
				slices.ContainsFunc(s.node().Pods, func(p *snapshot.Pod) bool { return p.Terminating }) {
				t.Errorf("got error %v, want ErrNoController and no eviction", err)
			}
		})
	}
}

func TestProtectionThatWasExtendedSinceThePlanHolds(t *testing.T) {
	s := newSite(t)
	s.addPod("web", "ReplicaSet", annotated("karpenter.sh/do-not-disrupt", "1m"))
	pod := &corev1.Pod{}
	s.must(s.Client.Get(t.Context(), kube.Pods, "default", "web", pod))
	pod.Status.StartTime = new(metav1.NewTime(time.Now().Add(-time.Hour)))
	s.must(s.Client.UpdateStatus(t.Context(), kube.Pods, pod, &corev1.Pod{}))
	planned := s.node()
	s.patch(kube.Pods, "web", `{"metadata":{"annotations":{"karpenter.sh/do-not-disrupt":"2h"}}}`)
	if _, err := s.Evict(t.Context(), s.removal, planned, drain.Orders{}, time.Now()); !errors.Is(err, drain.ErrChanged) {
		t.Errorf("got %v, want ErrChanged", err)
	}
}

func TestDaemonSetPodsAreDismissedAsTheirAnnotationSays(t *testing.T) {
	const key = "cluster-autoscaler.kubernetes.io/enable-ds-eviction"
	s := newSite(t)
	s.addPod("always", "DaemonSet", annotated(key, "true"))
	s.addPod("never", "DaemonSet", annotated(key, "false"))
	s.addPod("plain", "DaemonSet")
	wantPods(t, drain.DaemonSetPods(s.removal, s.node()), "always")
	s.removal.Occupied = true
	wantPods(t, drain.DaemonSetPods(s.removal, s.node()), "always", "plain")
}

func TestOwnTaintsLeaveOtherTaintsCordonsAndLaterNodesAlone(t *testing.T) {
	s := newSite(t)
	s.patch(kube.Nodes, "n", `{"spec":{"unschedulable":true}}`)
	before := s.node()
	for _, want := range []snapshot.OwnTaints{{Retiring: true, Unneeded: true}, {Unneeded: true}, {}} {
		_, err := s.SetTaints(t.Context(), before, want)
		s.must(err)
		if n := s.node(); n.OwnTaints != want || !n.Unschedulable || n.DrainID != "one" {
			t.Fatalf("wanting %+v gave %+v", want, n)
		}
	}
	_, err := s.SetTaints(t.Context(), &snapshot.Node{Name: "n", UID: "earlier"}, snapshot.OwnTaints{Retiring: true})
	s.must(err)
	if got := s.node().Taints; !slices.Equal(got, before.Taints) {
		t.Errorf("got taints %v, want %v", got, before.Taints)
	}
}

func TestLaterBudgetOfTheSameNameIsNotDeleted(t *testing.T) {
	s := newSite(t)
	_, err := s.CreatePDB(t.Context(), "default", "b", &metav1.LabelSelector{}, &api.Pool{
		ObjectMeta: metav1.ObjectMeta{Name: "p", UID: "p"},
	})
	s.must(err)
	s.must(s.DeletePDB(t.Context(), &snapshot.PDB{Namespace: "default", Name: "b", UID: "earlier"}))
	s.must(s.Client.Get(t.Context(), kube.PDBs, "default", "b", &policyv1.PodDisruptionBudget{}))
}

func TestOnlyALeaseThatIsBeingRenewedShowsAnotherAutoscaler(t *testing.T) {
	now, ignore := time.Now(), map[string]string{api.IgnoreAnnotation: "true"}
	for name, c := range map[string]struct {
		lease                 string
		age                   time.Duration
		onLease, onDeployment map[string]string
		want                  int
	}{
		"within the margin":  {lease: drain.AutoscalerLease, age: time.Minute + drain.LeaseMargin - time.Second, want: 1},
		"lapsed":             {lease: drain.AutoscalerLease, age: time.Minute + drain.LeaseMargin},
		"another name":       {lease: "kube-scheduler"},
		"ignored":            {lease: drain.AutoscalerLease, onLease: ignore},
		"ignored Deployment": {lease: drain.AutoscalerLease, onDeployment: ignore},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.must(s.Client.Create(t.Context(), kube.Leases, &coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: c.lease, Annotations: c.onLease},
				Spec: coordinationv1.LeaseSpec{
					LeaseDurationSeconds: new(int32(60)), RenewTime: new(api.At(now.Add(-c.age))),
				},
			}, &coordinationv1.Lease{}))
			for namespace, annotations := range map[string]map[string]string{"kube-system": c.onDeployment, "default": ignore} {
				labels := map[string]string{"app": "x"}
				s.must(s.Client.Create(t.Context(), kube.Deployments, &appsv1.Deployment{
					ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "x", Annotations: annotations},
					Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels},
						Template: corev1.PodTemplateSpec{
							ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
								Containers: []corev1.Container{{Name: "main", Image: "pause"}},
							},
						}},
				}, &appsv1.Deployment{}))
			}
			if others, err := drain.OtherAutoscalers(t.Context(), s.Client, now); err != nil || len(others) != c.want {
				t.Errorf("got %v with error %v, want %d", others, err, c.want)
			}
		})
	}
}
