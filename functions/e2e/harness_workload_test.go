package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// shape is pods that are alike.
type shape struct {
	size
	count int
	// apart allows one to a node, and spread keeps the zones within one of each other.
	apart, spread bool
}

func (s shape) spec(app string) corev1.PodSpec {
	spec := podSpec("0")
	spec.Containers[0].Resources.Requests = s.list()
	if s.gpus > 0 {
		spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: s.list()[gpu]}
	}
	peers := &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	if s.apart {
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{LabelSelector: peers, TopologyKey: corev1.LabelHostname},
			},
		}}
	}
	if s.spread {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			LabelSelector: peers, TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule,
		}}
	}
	return spec
}

// workload is pods, smallest first, and the pools that they may have.
type workload struct {
	offers []offer
	shapes []shape
}

// order rearranges a list of pods, each given as the index of its shape.
type order func(pods []int)

func smallestFirst([]int) {}

func largestFirst(pods []int) { slices.Reverse(pods) }

func shuffled(seed uint64) order {
	return func(pods []int) {
		rand.New(rand.NewPCG(seed, 1)).Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	}
}

// trial is one way for a workload to meet Sluice. By default its pods are all
// unschedulable before Sluice starts, and the Nodes of a scale-up register together.
type trial struct {
	order order
	// running starts Sluice before the first pod.
	running bool
	// deployments makes a Deployment of each shape, in place of bare pods.
	deployments bool
	// gap is the time between two Nodes.
	gap time.Duration
	// nodeless leaves out the tainted node on which Sluice itself would run. With no
	// node at all the scheduler retries each pod on a timer, and so in no known order.
	nodeless bool
	env      []string
}

// scaleUpFor returns what Sluice has spent once the scheduler has bound every pod.
func scaleUpFor(t *testing.T, l workload, how trial) bill {
	t.Helper()
	_, b := scaleUpIn(t, l, how)
	return b
}

// scaleUpIn also returns the world, in which Sluice runs on.
func scaleUpIn(t *testing.T, l workload, how trial) (*world, bill) {
	t.Helper()
	s := market(l.offers, how.gap)
	s.env = append([]string{"SLUICE_GATHER=10s"}, how.env...) // the default, since it decides what shares a scale-up
	if !how.nodeless {
		// In a zone of its own, it would hold every zone spread at one pod.
		s.pools = append(s.pools, ovhsim.PoolSpec{Name: "system", Desired: 1, Zone: l.offers[0].zone, Template: ovhsim.Template{
			Taints: []corev1.Taint{{Key: "CriticalAddonsOnly", Effect: corev1.TaintEffectNoSchedule}},
		}})
	}
	w := newWorld(t, s)
	w.addOffers(l.offers)
	w.await("the cluster has its own node", func() bool { return how.nodeless || len(w.nodes("system")) == 1 })
	var pods []int
	for i, s := range l.shapes {
		pods = append(pods, slices.Repeat([]int{i}, s.count)...)
	}
	how.order(pods)
	var pools []string
	for _, o := range l.offers {
		pools = append(pools, o.name())
	}

	var till *till
	if how.running {
		till = w.installWithTill()
		for _, pool := range pools {
			w.awaitSettled(pool, 0)
		}
	}
	w.create(l.shapes, pods, how.deployments)
	if !how.running {
		w.awaitCensus("", "every pod is unschedulable", func(c census) bool { return c.unschedulable == len(pods) })
		till = w.installWithTill()
	}
	began := time.Now()
	w.awaitCensus("", "every pod is bound", func(c census) bool { return c.bound == len(pods) })
	took := time.Since(began)
	empty := w.awaitDelivery(pools...)

	b, bound := till.bill(l.offers), lowerBound(l)
	t.Logf("%d pods bound in %s for %.3f, %.2f times the lower bound of %.3f, in %d rounds, with %d nodes empty: %s",
		len(pods), took.Round(time.Second), b.total, b.total/bound, bound, len(b.rounds), len(empty), b.text)
	if b.total < bound*(1-1e-9) {
		t.Errorf("the bill of %.3f is below the lower bound of %.3f, so one of them is wrong", b.total, bound)
	}
	for _, violation := range w.cloud.Violations() {
		t.Error(violation)
	}
	b.empty, b.bound = empty, bound
	return w, b
}

func (w *world) create(shapes []shape, pods []int, deployments bool) {
	w.t.Helper()
	for k, i := range pods {
		app := fmt.Sprint("shape", i)
		if !deployments {
			meta := metav1.ObjectMeta{Name: fmt.Sprintf("pod%03d-%s", k, app), Labels: map[string]string{"app": app}}
			_, err := w.core.CoreV1().Pods(namespace).Create(w.t.Context(),
				&corev1.Pod{ObjectMeta: meta, Spec: shapes[i].spec(app)}, metav1.CreateOptions{})
			w.check(err)
		} else if slices.Index(pods, i) == k {
			w.addDeployment(app, int32(shapes[i].count), shapes[i].spec(app))
		}
	}
}
