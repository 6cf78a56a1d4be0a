package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/sandbox/ovhsim"
	"sluice.dev/sluice/internal/sandbox/workload"
)

// trial is one way for a workload to meet Sluice. By default its pods are all
// unschedulable before Sluice starts, and the Nodes of a scale-up register together.
type trial struct {
	order workload.Order
	// running starts Sluice before the first pod.
	running bool
	// deployments makes a Deployment of each shape, in place of bare pods.
	deployments bool
	// gap is the time between two Nodes.
	gap time.Duration
	// nodeless leaves out the tainted node on which Sluice itself would run. With no
	// node at all the scheduler retries each pod on a timer, and so in no known order.
	nodeless bool
	// start has Nodes come up as on a real cloud.
	start *ovhsim.Start
	// steered turns steering on, and daemons adds a DaemonSet.
	steered, daemons bool
	env              []string
}

// scaleUpFor returns what Sluice has spent once the scheduler has bound every pod.
func scaleUpFor(t *testing.T, l workload.Workload, how trial) bill {
	t.Helper()
	_, b := scaleUpIn(t, l, how)
	return b
}

// scaleUpIn also returns the world, in which Sluice runs on.
func scaleUpIn(t *testing.T, l workload.Workload, how trial) (*world, bill) {
	t.Helper()
	s := market(l.Offers, how.gap)
	s.env = append([]string{"SLUICE_GATHER=10s"}, how.env...) // the default, since it decides what shares a scale-up
	if !how.nodeless {
		// In a zone of its own, it would hold every zone spread at one pod.
		s.pools = append(s.pools, ovhsim.PoolSpec{Name: "system", Desired: 1, Zone: l.Offers[0].Zone, Template: ovhsim.Template{
			Taints: []corev1.Taint{{Key: "CriticalAddonsOnly", Effect: corev1.TaintEffectNoSchedule}},
		}})
	}
	if how.start != nil {
		s.start, s.together = how.start, false
	}
	if how.steered {
		s.values, s.env = []string{"steer=true"}, append(s.env, "SLUICE_STEER=true")
	}
	w := newWorld(t, s)
	if how.daemons {
		w.addDaemonSet("agent", "100m", corev1.Toleration{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists})
	}
	if slices.ContainsFunc(l.Shapes, func(s workload.Shape) bool { return s.Urgent }) {
		w.addPriorityClass()
	}
	w.addOffers(l.Offers)
	w.await("the cluster has its own node", func() bool { return how.nodeless || len(w.nodes("system")) == 1 })
	pods := l.Pods(how.order)
	var pools []string
	for _, o := range l.Offers {
		pools = append(pools, o.Name())
	}

	var till *till
	if how.running {
		till = w.installWithTill()
		for _, pool := range pools {
			w.awaitSettled(pool, 0)
		}
	}
	w.create(l.Shapes, pods, how.deployments)
	if !how.running {
		w.awaitCensus("", "every pod is unschedulable", func(c census) bool { return c.unschedulable == len(pods) })
		till = w.installWithTill()
	}
	began := time.Now()
	// A bare pod that is preempted is gone.
	var daemons census
	w.awaitCensus("", "every pod is bound", func(c census) bool {
		if how.daemons {
			daemons = w.count("agent")
		}
		return c.all-c.bound == daemons.unschedulable && (c.all >= len(pods) || !how.deployments)
	})
	if daemons.unschedulable > 0 {
		t.Logf("%d of the DaemonSet's pods were crowded out", daemons.unschedulable)
	}
	if preempted := len(pods) - w.count("").all; preempted > 0 {
		t.Logf("%d pods were preempted", preempted)
	}
	took := time.Since(began)
	empty := w.awaitDelivery(pools...)

	b, bound := till.bill(l.Offers), workload.LowerBound(l)
	t.Logf("%d pods bound in %s for %.3f, %.2f times the lower bound of %.3f, in %d rounds, with %d nodes empty: %s",
		len(pods), took.Round(time.Second), b.total, b.total/bound, bound, len(b.rounds), len(empty), b.text)
	if b.total < bound*(1-1e-9) && w.count("").all >= len(pods) {
		t.Errorf("the bill of %.3f is below the lower bound of %.3f, so one of them is wrong", b.total, bound)
	}
	for _, violation := range w.cloud.Violations() {
		t.Error(violation)
	}
	b.empty, b.bound = empty, bound
	return w, b
}

func (w *world) create(shapes []workload.Shape, pods []int, deployments bool) {
	w.t.Helper()
	for k, i := range pods {
		app := fmt.Sprint("shape", i)
		if !deployments {
			meta := metav1.ObjectMeta{Name: fmt.Sprintf("pod%03d-%s", k, app), Labels: map[string]string{"app": app}}
			_, err := w.core.CoreV1().Pods(namespace).Create(w.t.Context(),
				&corev1.Pod{ObjectMeta: meta, Spec: shapes[i].Spec(app)}, metav1.CreateOptions{})
			w.check(err)
		} else if slices.Index(pods, i) == k {
			w.addDeployment(app, int32(shapes[i].Count), shapes[i].Spec(app))
		}
	}
}
