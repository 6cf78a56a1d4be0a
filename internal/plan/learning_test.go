package plan_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan"
)

var byHand = corev1.Taint{Key: "maintenance", Effect: corev1.TaintEffectNoSchedule}

// deliver confirms a pool's growth, and registers one node three minutes later.
func (w *world) deliver(pool, name string) *corev1.Node {
	w.confirm()
	return w.after(3*time.Minute).register(pool, name, w.now)
}

// lose takes a node out of the cluster and of its pool.
func (w *world) lose(n *corev1.Node) {
	w.remove(n)
	w.group(n.Labels["nodepool"]).Size--
}

// offline plans as for files, of whose past nothing is known.
func (w *world) offline() outcome {
	in := w.input()
	in.Timeless = true
	return outcome{w.t, plan.Make(in)}
}

func TestATaintPutOnByHandIsNotThePools(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		for _, removed := range []bool{false, true} {
			w := newWorld(t)
			w.pool("general").Spec.ScaleDown.After = "1000h"
			var all []*corev1.Node
			for i := range nodes {
				all = append(all, w.node("general", fmt.Sprint("n", i)))
			}
			w.plan()
			for _, n := range all {
				n.Spec.Taints = []corev1.Taint{byHand}
			}
			w.after(time.Hour).plan()
			size := nodes
			if removed {
				for _, n := range all {
					w.lose(n)
				}
				size = 0
			}
			w.pendingMany("web", 2, "3")
			w.plan().resizes(fmt.Sprintf("general %d>%d", size, size+2)).unmet()
		}
	}
}

func TestATaintThatSluiceFindsOnAPoolsOnlyNodeIsPutToTheTest(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MinNodes = 1
	w.node("general", "n1").Spec.Taints = []corev1.Taint{byHand}
	w.pendingMany("web", 3, "3")
	w.plan().resizes("general 1>2").stuck("web-0001 OnTrial", "web-0002 OnTrial")
	if doubted := w.group("general").LearnedTemplate.Shortfall.Taints; len(doubted) != 1 {
		t.Errorf("what is in doubt does not show: %+v", doubted)
	}
	w.deliver("general", "n2")
	w.plan()
	w.after(time.Minute).plan().resizes("general 2>4")
}

func TestAPodThatWasThereBeforeATaintShowsThatItCameByHand(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1").Spec.Taints = []corev1.Taint{byHand}
	w.running("n1", "db-0", "1")
	w.pendingMany("web", 2, "3")
	w.offline().resizes("general 1>3")
	w.plan().resizes("general 1>3")
}

func TestAnEmptyListOfTaintsCountsOverTheNodes(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	for _, name := range []string{"n1", "n2"} {
		w.node("general", name).Spec.Taints = []corev1.Taint{byHand}
	}
	w.pending("web-0", "3")
	w.offline().resizes().stuck("web-0 Taint")
	w.plan().resizes().stuck("web-0 Taint")
	pool.Spec.Template.Taints = []api.Taint{}
	w.offline().resizes("general 2>3")
	w.plan().resizes("general 2>3")
}

func TestATaintThatPodsTolerateByNameIsThePoolsForAMonth(t *testing.T) {
	w := newWorld(t)
	w.pool("ci")
	n := w.node("ci", "n1")
	n.Spec.Taints = []corev1.Taint{{Key: "ci", Effect: corev1.TaintEffectNoSchedule}}
	job := w.running("n1", "job-0", "1")
	job.Spec.Tolerations = []corev1.Toleration{{Key: "ci", Operator: corev1.TolerationOpExists}}
	w.pending("web-0", "1")
	w.plan().resizes().stuck("web-0 Taint").unmet()
	w.remove(job)
	w.lose(n)
	w.plan().resizes()
	w.after(29 * 24 * time.Hour).plan().resizes()
	w.after(24 * time.Hour).plan().resizes("ci 0>1")
}

func TestATaintThatTheReleaseLearntIsPutToTheTest(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	n := w.node("general", "n1")
	w.plan()
	w.lose(n)
	learned := w.group("general").LearnedTemplate
	learned.Newest, learned.Node.Taints = metav1.MicroTime{}, []api.Taint{{Key: byHand.Key, Effect: byHand.Effect}}
	w.pendingMany("web", 2, "3")
	w.plan().resizes("general 0>1")
	w.plan().resizes("general 0>1")
}

// Each kind of fault is tried in a pool that is empty, and in one whose older nodes are sound.
func TestNewNodesThatFallShortAreTriedEverMoreRarely(t *testing.T) {
	for name, fault := range map[string]func(*corev1.Node){
		"a taint":   func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "cni/not-ready", Effect: "NoSchedule"}} },
		"no device": func(n *corev1.Node) { delete(n.Status.Allocatable, "nvidia.com/gpu") },
		"no label":  func(n *corev1.Node) { delete(n.Labels, "disk") },
	} {
		for old := range 3 {
			t.Run(fmt.Sprint(name, " beside ", old), func(t *testing.T) {
				w := newWorld(t)
				w.sizedPool("gpu", "4/16Gi nvidia.com/gpu=1")
				w.group("gpu").Reading.Template.Labels["disk"] = "ssd"
				for i := range old {
					w.node("gpu", fmt.Sprint("old", i))
					w.running(fmt.Sprint("old", i), fmt.Sprint("busy-", i), "4 nvidia.com/gpu=1")
				}
				w.pending("web-0", "1 nvidia.com/gpu=1").Spec.NodeSelector = map[string]string{"disk": "ssd"}
				added := 0
				for end := w.now.Add(24 * time.Hour); w.now.Before(end); w.after(10 * time.Minute) {
					if len(w.plan().Plan.Resizes) == 0 {
						continue
					}
					added++
					n := w.deliver("gpu", fmt.Sprint("new", added))
					fault(n)
					w.plan().resizes()
					w.after(timing.ProvisionTimeout).plan()
					w.lose(n)
				}
				if added < 3 || added > 5 {
					t.Errorf("%d nodes were added in a day, want 3 to 5", added)
				}
				w.plan().mentions("if its pool's nodes are meant to, say so in spec.template")

				// An edit of the Pool earns a try at once.
				w.objects[0].SetGeneration(7)
				w.plan().resizes(fmt.Sprintf("gpu %d>%d", old, old+1)).unmet()
			})
		}
	}
}

func TestOneOddNodeDoesNotTeachThePool(t *testing.T) {
	for name, odd := range map[string]string{"three GPUs": "4/16Gi nvidia.com/gpu=3", "less memory": "4/8Gi nvidia.com/gpu=4"} {
		for _, age := range []time.Duration{time.Minute, time.Hour} {
			if name == "less memory" && age < timing.ProvisionTimeout {
				continue // a fresh node's size is believed at once, so that a wrong one is not added again
			}
			w := newWorld(t)
			w.sizedPool("gpu", "4/16Gi nvidia.com/gpu=4")
			w.node("gpu", "sound")
			w.running("sound", "busy-0", "1 nvidia.com/gpu=4")
			n := w.node("gpu", "odd")
			n.CreationTimestamp, n.Status.Allocatable = metav1.NewTime(w.now.Add(-age)), resources(odd+" pods=110")
			w.pending("train-0", "1/12Gi nvidia.com/gpu=4")
			w.offline().resizes("gpu 2>3")
			w.plan().resizes("gpu 2>3")
		}
	}
}

func TestAPoolsOnlyNodeLosingAGPUDoesNotStopIt(t *testing.T) {
	for _, seenWhole := range []bool{false, true} {
		w := newWorld(t)
		w.sizedPool("gpu", "4/16Gi nvidia.com/gpu=4")
		n := w.node("gpu", "n1")
		if seenWhole {
			delete(w.group("gpu").Reading.Template.Allocatable, "nvidia.com/gpu") // only the node shows them
			w.plan()
		}
		n.Status.Allocatable = resources("4/16Gi nvidia.com/gpu=3 pods=110")
		w.pending("train-0", "1 nvidia.com/gpu=4")
		w.plan().resizes("gpu 1>2")
	}
}

func TestTwoNewNodesWithFewerGPUsAreBelievedAtOnce(t *testing.T) {
	w := newWorld(t)
	w.pool("gpu").Spec.Template.Allocatable = resources("nvidia.com/gpu=4")
	w.pending("train-0", "1 nvidia.com/gpu=4")
	for i := range 2 {
		w.after(time.Minute).plan().resizes(fmt.Sprintf("gpu %d>%d", i, i+1))
		w.deliver("gpu", fmt.Sprint("n", i)).Status.Allocatable = resources("4/16Gi nvidia.com/gpu=2 pods=110")
	}
	for range 10 {
		w.after(2 * time.Minute).plan().resizes().stuck("train-0 InsufficientResources")
	}
}

func (w *world) daemonPod(node, daemonSet, requests string) *corev1.Pod {
	p := w.running(node, daemonSet+"-"+node, requests)
	p.Namespace = "kube-system"
	p.OwnerReferences[0] = metav1.OwnerReference{APIVersion: "apps/v1", Kind: "DaemonSet", Name: daemonSet, Controller: new(true)}
	return p
}

func TestADaemonSetCountsAsItsPodsAreAdmitted(t *testing.T) {
	setUp := func() *world {
		w := newWorld(t)
		w.sizedPool("small", "4/4096Mi")
		w.sizedPool("large", "4/8192Mi")
		w.daemonSet("agent", "0/200Mi")
		w.pending("web-0", "1/3850Mi")
		return w
	}

	w := setUp()
	w.node("large", "n1")
	w.running("n1", "busy-0", "4")
	w.daemonPod("n1", "agent", "0/300Mi")
	w.plan().resizes("large 1>2")

	// Without a pod to show it, one node does, and is remembered.
	w = setUp()
	w.plan().resizes("small 0>1")
	n := w.deliver("small", "n1")
	pod := w.daemonPod("n1", "agent", "0/300Mi")
	w.plan()
	w.remove(pod)
	w.lose(n)
	w.after(7 * 24 * time.Hour).plan().resizes("large 0>1")
}

func spreadOver(key string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selecting("web"),
		}}
	}
}

func TestALabelOnWhichNodesDifferIsNotAbsent(t *testing.T) {
	for key, values := range map[string][2]string{corev1.LabelTopologyZone: {"x", "y"}, "rack": {"r1", "r2"}, "own": {"n0", "n1"}} {
		w := newWorld(t)
		w.pool("general")
		for i, value := range values {
			w.node("general", fmt.Sprint("n", i)).Labels[key] = value
			spreadOver(key)(w.running(fmt.Sprint("n", i), fmt.Sprint("web-", i), "3"))
		}
		spreadOver(key)(w.pending("web-2", "3"))
		w.offline().resizes("general 2>3")
		w.plan().resizes("general 2>3").stuck()
	}
}

func TestNoNodeIsAddedForALabelThatIsOneNodesOwn(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1").Labels["topology.topolvm.io/node"] = "n1"
	w.running("n1", "busy-0", "4")
	w.pending("db-0", "1").Spec.NodeSelector = map[string]string{"topology.topolvm.io/node": "n1"}
	w.plan().resizes().stuck("db-0 NodeSelector")
}

func TestReplicasAreAsTheirRuntimeClassMakesThem(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.pool("kata")
	w.group("kata").Reading.Template.Taints = []api.Taint{{Key: "kata", Effect: corev1.TaintEffectNoSchedule}}
	add(w, &nodev1.RuntimeClass{
		ObjectMeta: w.meta("", "kata"), Overhead: &nodev1.Overhead{PodFixed: resources("1")},
		Scheduling: &nodev1.Scheduling{
			NodeSelector: map[string]string{"nodepool": "kata"},
			Tolerations:  []corev1.Toleration{{Key: "kata", Operator: corev1.TolerationOpExists}},
		},
	})
	spec := &w.deployment("web", 8, "1").Spec.Template.Spec
	spec.RuntimeClassName = new("kata")
	w.plan().resizes("kata 0>4")

	spec.NodeSelector = map[string]string{"nodepool": "general"}
	out := w.plan().resizes()
	if code := out.Plan.Ahead[0].Reasons[0].Code; code != events.CodeCreationRefused {
		t.Errorf("a selector that admission refuses gives %s", code)
	}
}

func TestPodsThatRunOnANewNodeEndItsPoolsTrial(t *testing.T) {
	w := newWorld(t)
	w.pool("ci")
	taints := []corev1.Taint{{Key: "ci", Effect: corev1.TaintEffectNoSchedule}}
	old := w.node("ci", "n1")
	old.Spec.Taints = taints
	w.plan()
	w.lose(old)
	jobs := w.pendingMany("job", 3, "3", func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: "ci", Operator: corev1.TolerationOpExists}}
	})
	w.plan().resizes("ci 0>1")
	w.deliver("ci", "n2").Spec.Taints = taints
	w.bind(jobs[0], "n2")
	w.after(time.Minute).plan().resizes("ci 1>3")
}
