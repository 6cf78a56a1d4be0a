package kubelet_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/memcluster"
)

// fixture holds one pod, bound to a Node that does not exist yet.
type fixture struct {
	*testing.T
	client  corev1client.CoreV1Interface
	clock   *clocktesting.FakeClock
	kubelet *kubelet.Kubelet
}

func newFixture(t *testing.T, stopAfter string) *fixture {
	f := &fixture{T: t, clock: clocktesting.NewFakeClock(time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC))}
	cluster, err := memcluster.Start(memcluster.Options{Clock: f.clock})
	f.ok(err)
	t.Cleanup(cluster.Close)
	f.client = corev1client.NewForConfigOrDie(cluster.Config())
	f.kubelet, err = kubelet.New(cluster.Config(), kubelet.Options{Clock: f.clock})
	f.ok(err)
	_, err = f.client.Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "pod", Annotations: map[string]string{kubelet.StopAfterAnnotation: stopAfter}},
		Spec:       corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}, metav1.CreateOptions{})
	f.ok(err)
	return f
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) setNode(ready corev1.ConditionStatus) {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node"},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}
	_, err := f.client.Nodes().UpdateStatus(f.Context(), node, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = f.client.Nodes().Create(f.Context(), node, metav1.CreateOptions{})
	}
	f.ok(err)
}

func (f *fixture) deletePod() {
	f.ok(f.client.Pods("default").Delete(f.Context(), "pod", metav1.DeleteOptions{}))
}

func (f *fixture) state() string {
	pod, err := f.client.Pods("default").Get(f.Context(), "pod", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "Gone"
	}
	f.ok(err)
	if pod.DeletionTimestamp != nil {
		return "Terminating"
	}
	return string(pod.Status.Phase)
}

func (f *fixture) syncTo(want string) {
	f.Helper()
	before := f.state()
	changed, err := f.kubelet.Sync(f.Context())
	f.ok(err)
	if got := f.state(); got != want || (changed == 1) != (got != before) {
		f.Fatalf("pod went from %s to %s with %d changes, want %s", before, got, changed, want)
	}
}

func TestPodRunsOnlyOnAReadyNode(t *testing.T) {
	f := newFixture(t, "0s")
	f.syncTo("Pending")
	f.setNode(corev1.ConditionFalse)
	f.syncTo("Pending")
	f.setNode(corev1.ConditionTrue)
	f.syncTo("Running")
	f.syncTo("Running")
}

func TestPodStopsAfterItsDelayOnTheInjectedClock(t *testing.T) {
	f := newFixture(t, "90s")
	f.setNode(corev1.ConditionTrue)
	f.deletePod()
	f.syncTo("Terminating")
	f.clock.Step(89 * time.Second)
	f.syncTo("Terminating")
	f.clock.Step(time.Second)
	f.syncTo("Gone")
}

func TestHeldPodGoesOnlyWithItsNode(t *testing.T) {
	for _, value := range []string{kubelet.Never, "unreadable"} {
		t.Run(value, func(t *testing.T) {
			f := newFixture(t, value)
			f.setNode(corev1.ConditionTrue)
			f.deletePod()
			f.syncTo("Terminating")
			f.clock.Step(24 * time.Hour)
			f.syncTo("Terminating")
			f.ok(f.client.Nodes().Delete(t.Context(), "node", metav1.DeleteOptions{}))
			f.syncTo("Gone")
		})
	}
}

func TestRunNoticesALateNodeAndAMovingClock(t *testing.T) {
	f := newFixture(t, "1h")
	done := make(chan error)
	go func() { done <- f.kubelet.Run(t.Context()) }()
	t.Cleanup(func() { f.ok(<-done) })
	await := func(want string) {
		for deadline := time.Now().Add(time.Minute); f.state() != want; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("pod is %s, want %s", f.state(), want)
			}
			f.clock.Step(10 * time.Minute)
		}
	}
	f.setNode(corev1.ConditionTrue)
	await("Running")
	f.deletePod()
	await("Gone")
}
