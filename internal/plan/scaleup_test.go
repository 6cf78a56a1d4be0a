package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// zoned adds a pool whose nodes are in a zone of the same name.
func (w *world) zoned(zone string) *api.Pool {
	p := w.pool(zone)
	w.group(zone).Reading.Template.Labels[corev1.LabelTopologyZone] = zone
	return p
}

func spreadOverZones(p *corev1.Pod) {
	p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selecting(p.Labels["app"]),
	}}
}

func onePerNode(p *corev1.Pod) {
	p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: selecting(p.Labels["app"])}},
	}}
}

func TestHardSpreadGrowsBothZonesInOneDecision(t *testing.T) {
	for requests, want := range map[string][]string{"3": {"a 1>5", "b 1>5"}, "0.5": {"a 1>2", "b 1>2"}} {
		w := newWorld(t)
		for _, zone := range []string{"a", "b"} {
			w.zoned(zone)
			w.node(zone, "n"+zone)
			w.running("n"+zone, "other-"+zone, "4")
		}
		w.pendingMany("web", 8, requests, spreadOverZones)
		w.plan().resizes(want...).stuck()
		w.confirm()
		w.plan().resizes().stuck()
	}
}

func TestSpreadBuysOnlyInTheZoneThatHoldsTheOthersBack(t *testing.T) {
	w := newWorld(t)
	w.zoned("a")
	w.zoned("b")
	w.node("a", "na")
	w.node("b", "nb")
	w.running("nb", "other-0", "4")
	w.pendingMany("web", 8, "1", spreadOverZones)
	w.plan().resizes("b 1>2").stuck()
}

func TestSpreadStopsWhereAZoneCannotGrow(t *testing.T) {
	w := newWorld(t)
	w.zoned("a")
	w.zoned("b").Spec.MaxNodes = new(int32(1))
	w.node("b", "nb")
	w.pendingMany("web", 4, "3", spreadOverZones)
	w.plan().resizes("a 0>2").stuck("web-0003 TopologySpread AtMaxNodes")
}

func TestAntiAffinityBuysANodeForEachReplica(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	for i := range 3 {
		name := fmt.Sprint("n", i)
		w.node("general", name)
		onePerNode(w.running(name, "web-"+name, "0.1"))
	}
	w.pendingMany("web", 21, "0.1", onePerNode)
	w.plan().resizes("general 3>24").stuck()
	w.confirm()
	w.plan().resizes()
}

func TestPodsThatStayApartRideOnNodesThatOthersNeed(t *testing.T) {
	w := newWorld(t)
	w.sizedPool("tiny", "1/4Gi")
	w.pool("general")
	w.pendingMany("agent", 4, "0.5", onePerNode)
	w.pendingMany("web", 4, "3")
	w.plan().resizes("general 0>4").stuck()
}

func TestZonalVolumeGrowsItsZoneBeforeTheDriverHasLabelledAnyNode(t *testing.T) {
	w := newWorld(t)
	w.zoned("a")
	w.zoned("b")
	add(w, &corev1.PersistentVolume{ObjectMeta: w.meta("", "pv"), Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "cinder.csi.openstack.org", VolumeHandle: "1"}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "topology.cinder.csi.openstack.org/zone", Operator: corev1.NodeSelectorOpIn, Values: []string{"b"}}},
		}}}},
	}})
	claim := add(w, &corev1.PersistentVolumeClaim{ObjectMeta: w.meta("shop", "data"), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "pv"}})
	claim.Annotations["pv.kubernetes.io/bind-completed"], claim.Status.Phase = "yes", corev1.ClaimBound
	w.pending("db-0", "1").Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
	}}}
	w.plan().resizes("b 0>1").stuck()
	w.confirm()
	w.after(time.Minute).register("b", "n1", w.now)
	w.plan().resizes().stuck().unneeded()
}

func TestFreshNodeIsRoomForABoundedTime(t *testing.T) {
	taint := func(key string) func(*corev1.Node) {
		return func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}} }
	}
	for name, hold := range map[string]func(*corev1.Node){
		"not Ready":        func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionFalse },
		"known taint":      taint("node.cilium.io/agent-not-ready"),
		"declared taint":   taint("startup-taint.cluster-autoscaler.kubernetes.io/dns"),
		"undeclared taint": taint("example.com/booting"),
		"device not yet":   func(n *corev1.Node) { delete(n.Status.Allocatable, "nvidia.com/gpu") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sizedPool("gpu", "4/16Gi nvidia.com/gpu=1").Spec.ScaleDown.After = "0s"
			w.sizedPool("spare", "8/32Gi nvidia.com/gpu=1")
			w.pending("train-0", "1 nvidia.com/gpu=1")
			w.plan().resizes("gpu 0>1")
			w.confirm()
			hold(w.after(3*time.Minute).register("gpu", "n1", w.now))
			until := w.now.Add(timing.ProvisionTimeout)
			w.after(4*time.Minute).plan().resizes().stuck().drains().keeps("n1", events.CodeNodeStarting).wakesAt(until)
			w.now = until
			if out := w.plan(); len(out.Plan.Resizes) != 1 {
				t.Errorf("the node still counts as room: %+v", out.Plan)
			}
		})
	}
}

func TestStatusTaintIsNoRoomAndNoTemplate(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.group("general").Size++
	w.register("general", "n1", w.now).Spec.Taints = []corev1.Taint{{Key: "status-taint.cluster-autoscaler.kubernetes.io/x", Effect: corev1.TaintEffectNoSchedule}}
	w.pending("web-0", "1")
	w.plan().resizes("general 1>2")
}

func TestNodeThatTurnsOutDifferentIsNotBoughtTwice(t *testing.T) {
	for name, tc := range map[string]struct {
		promise api.NodeTemplate
		want    func(*corev1.Pod)
		actual  func(*corev1.Node)
		code    string
	}{
		"smaller than the provider said": {
			want:   func(p *corev1.Pod) { p.Spec.Containers = podSpec("1/15Gi").Containers },
			actual: func(n *corev1.Node) { n.Status.Allocatable = resources("4/14Gi pods=110") }, code: "InsufficientResources",
		},
		"smaller than the Pool said": {
			promise: api.NodeTemplate{Allocatable: resources("8/32Gi")},
			want:    func(p *corev1.Pod) { p.Spec.Containers = podSpec("6").Containers }, code: "InsufficientResources",
		},
		"without the Pool's label": {
			promise: api.NodeTemplate{Labels: map[string]string{"disk": "ssd"}},
			want:    func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"disk": "ssd"} }, code: "NodeSelector",
		},
		"without the Pool's device": {
			promise: api.NodeTemplate{Allocatable: resources("nvidia.com/gpu=1")},
			want:    func(p *corev1.Pod) { p.Spec.Containers = podSpec("1 nvidia.com/gpu=1").Containers }, code: "InsufficientResources",
		},
		"with a lasting taint": {
			actual: func(n *corev1.Node) {
				n.Spec.Taints = []corev1.Taint{{Key: "ci", Effect: corev1.TaintEffectNoSchedule}}
			}, code: "Taint",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			pool := w.pool("general")
			pool.Spec.Template = tc.promise
			if pod := w.pending("web-0", "1"); tc.want != nil {
				tc.want(pod)
			}
			w.plan().resizes("general 0>1")
			w.confirm()
			node := w.after(3*time.Minute).register("general", "n1", w.now)
			if tc.actual != nil {
				tc.actual(node)
			}
			w.after(time.Minute).plan().resizes()
			w.after(timing.ProvisionTimeout).plan().resizes().stuck("web-0 " + tc.code)

			w.remove(node)
			w.group("general").Size = 0
			w.after(29 * time.Minute).plan().resizes().stuck("web-0 " + tc.code)

			// A new description from the provider is worth another try.
			w.group("general").Reading.ID = "made anew"
			w.plan().resizes("general 0>1")
		})
	}
}

func TestEmptyPoolRemembersItsLastNode(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	node := w.node("general", "n1")
	node.Labels["disk"], node.Status.Allocatable = "ssd", resources("4/18Gi pods=110")
	w.plan()
	w.remove(node)
	w.group("general").Size = 0
	w.pending("web-0", "1/17Gi").Spec.NodeSelector = map[string]string{"disk": "ssd"}
	w.plan().resizes("general 0>1")
}

func TestWhatOneNodeGotByHandIsNoPartOfTheTemplate(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	special := w.node("general", "n1")
	special.Labels["special"], special.Spec.Taints = "yes", []corev1.Taint{{Key: "mine", Effect: corev1.TaintEffectNoSchedule}}
	w.node("general", "n2")
	w.running("n2", "db-0", "4")
	w.pending("web-0", "1")
	w.pending("odd-0", "1").Spec.NodeSelector = map[string]string{"special": "yes"}
	w.plan().resizes("general 2>3").stuck("odd-0 NodeSelector")
}

func TestNominatedPodHoldsItsNodeAndBuysNothing(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "0s"
	w.node("general", "n1")
	w.running("n1", "preempted-0", "2").DeletionTimestamp = &metav1.Time{Time: w.now.Add(-time.Hour)}
	w.pending("p", "3").Status.NominatedNodeName = "n1"
	w.plan().resizes().drains().keeps("n1", events.CodeNeededForPod)
	w.pending("q", "3")
	w.plan().resizes("general 1>2").drains().stuck()
}

func TestRoomOfAnEndingPodIsAwaitedBriefly(t *testing.T) {
	for name, edit := range map[string]func(*corev1.Pod){"room": func(p *corev1.Pod) { p.Spec.Containers = podSpec("3").Containers }, "anti-affinity": onePerNode} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general")
			w.node("general", "n1")
			old := w.running("n1", "web-0", "1")
			edit(old)
			edit(w.pending("web-1", "1"))
			old.DeletionTimestamp = &metav1.Time{Time: w.now.Add(10 * time.Minute)}
			w.plan().resizes("general 1>2")
			old.DeletionTimestamp = &metav1.Time{Time: w.now.Add(30 * time.Second)}
			w.plan().resizes().stuck().wakesAt(w.now.Add(time.Minute))
			w.after(time.Minute).plan().resizes("general 1>2")
		})
	}
}

func TestPodsThatBuyNothingSayWhy(t *testing.T) {
	for code, edit := range map[string]func(*corev1.Pod){
		"Expendable":  func(p *corev1.Pod) { p.Spec.Priority = new(int32(-11)) },
		"Unsupported": func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} },
	} {
		w := newWorld(t)
		w.pool("general")
		edit(w.pending("web-0", "1"))
		w.plan().resizes().stuck("web-0 " + code)
	}
}

func TestPlaceholderAtTheCutoffStillBuys(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.pending("placeholder-0", "1").Spec.Priority = new(int32(-10))
	w.plan().resizes("general 0>1")
}

func TestScaleUpDelayHoldsBackOnePod(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	pod := w.pending("web-0", "1")
	pod.CreationTimestamp, pod.Annotations[autoscalerKey+"pod-scale-up-delay"] = metav1.NewTime(w.now), "600s"
	w.plan().resizes().stuck().wakesAt(start.Add(10 * time.Minute))
	w.after(10 * time.Minute).plan().resizes("general 0>1")
}

func TestFailedPoolHandsItsPodsToTheNextAtOnce(t *testing.T) {
	w := newWorld(t)
	w.pool("first").Spec.Priority = 1
	second := w.pool("second")
	w.pending("web-0", "3")
	w.plan().resizes("first 0>1")
	w.confirm()

	g, failure := w.group("first"), api.Reason{Code: events.CodeOutOfStock, Message: "no b3-16 left"}
	g.Reading.NeverRegistered = []api.FailedMachine{{Machine: "m1", Name: "first-1", Reason: failure}}
	g.GrowBackoff = &api.Backoff{Until: api.At(w.now.Add(timing.Backoff)), Failures: 1, Reason: failure}
	w.plan().resizes("second 0>1", "first 1>0 first-1")

	second.Spec.MaxNodes = new(int32(0))
	out := w.plan().stuck("web-0 OutOfStock AtMaxNodes")
	if got := out.Plan.Stuck[0].Reasons[0].Message; !strings.Contains(got, failure.Message) {
		t.Errorf("the reason hides the provider's error: %s", got)
	}
}

func TestMachineThatNeverRegistersIsReplaced(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MinNodes = 3
	w.node("general", "n1")
	w.node("general", "n2")
	g, failure := w.group("general"), api.Reason{Code: events.CodeNeverRegistered}
	g.Size, g.Reading.Min = 3, 3
	w.plan().resizes()

	g = w.group("general")
	g.Reading.NeverRegistered = []api.FailedMachine{{Machine: "m3", Name: "n3", Reason: failure}}
	g.GrowBackoff = &api.Backoff{Until: api.At(w.now.Add(timing.Backoff)), Failures: 1, Reason: failure}
	w.plan().resizes("general 3>4").drains()
	w.confirm()
	w.plan().resizes("general 4>3 n3").keeps("n1", events.CodeAtMinNodes).keeps("n2", events.CodeAtMinNodes)
}

func TestPlainPodGetsNoGPUAndEachPoolItsOwnCoolDown(t *testing.T) {
	w := newWorld(t)
	w.sizedPool("a-gpu", "4/16Gi nvidia.com/gpu=1").Spec.ScaleDown.AfterGrow = "30m"
	w.pool("cpu")
	pod := w.pending("web-0", "1")
	w.plan().resizes("cpu 0>1")

	w.remove(pod)
	for _, pool := range []string{"a-gpu", "cpu"} {
		w.node(pool, pool+"-1")
		w.group(pool).GrewAt = api.At(w.now)
	}
	w.plan().unneeded("a-gpu-1", "cpu-1")
	w.after(10 * time.Minute).plan().drains("cpu-1 Empty").unneeded("a-gpu-1")
	w.after(20 * time.Minute).plan().drains("a-gpu-1 Empty")
}

func TestPriceBeatsSizeAndPriorityBeatsPrice(t *testing.T) {
	w := newWorld(t)
	small, large := w.pool("small"), w.sizedPool("large", "8/32Gi")
	w.pendingMany("web", 2, "3")
	small.Spec.PricePerHour, large.Spec.PricePerHour = "0.10", "0.15"
	w.plan().resizes("large 0>1")
	large.Spec.PricePerHour = "0.25"
	w.plan().resizes("small 0>2")
	large.Spec.Priority = 1
	w.plan().resizes("large 0>1")
}

func TestEqualPoolsAreBalancedAcrossZones(t *testing.T) {
	w := newWorld(t)
	for _, zone := range []string{"a", "b", "c"} {
		w.zoned(zone)
	}
	w.node("a", "n1").Status.Allocatable = resources("4/16380Mi pods=110")
	w.running("n1", "db-0", "4")
	w.pendingMany("web", 8, "3")
	w.plan().resizes("a 1>3", "b 0>3", "c 0>3")
}

// mixedWorkload is five shapes that no one pool suits, queued smallest first.
func mixedWorkload(w *world) {
	for pool, spec := range map[string][2]string{"s": {"1840m/6656Mi", "0.072"}, "c": {"7840m/14848Mi", "0.224"}, "m": {"7840m/64000Mi", "0.416"}} {
		w.sizedPool(pool, spec[0]).Spec.PricePerHour = api.Decimal(spec[1])
	}
	version := 0
	for i, requests := range []string{"100m/128Mi", "250m/1Gi", "500m/6Gi", "1/1Gi", "2/4Gi"} {
		w.pendingMany(fmt.Sprint("app", i), 60, requests, func(p *corev1.Pod) {
			version++
			p.ResourceVersion, p.OwnerReferences[0].Kind = fmt.Sprint(version), "Job"
		})
	}
}

func TestPurchaseIsNotToppedUpBeforeItLands(t *testing.T) {
	w := newWorld(t)
	mixedWorkload(w)
	first := w.plan().stuck()
	if len(first.Plan.Resizes) == 0 || len(first.Plan.Waiting) == 0 {
		t.Fatalf("want a staged purchase, got %+v", first.Plan.Resizes)
	}
	w.confirm()
	w.after(time.Minute).plan().resizes().stuck()

	w.after(time.Minute).register("c", "c1", w.now)
	w.plan().resizes().wakesAt(w.now.Add(30 * time.Second))
	if out := w.after(30 * time.Second).plan(); len(out.Plan.Resizes) == 0 || len(out.Plan.Waiting) > 0 {
		t.Errorf("slow nodes hold up the second round: %+v", out.Plan.Resizes)
	}
}

func TestNewDemandDoesNotWaitForAWave(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.pending("web-0", "3")
	w.plan().resizes("general 0>1")
	w.confirm()
	w.after(time.Second).pending("web-1", "3").CreationTimestamp = metav1.NewTime(w.now)
	w.plan().resizes("general 1>2")
}

func TestBurstAfterAPurchaseSharesTheNext(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.pending("first-0", "3")
	w.plan().resizes("general 0>1")
	w.confirm()
	w.after(time.Second).pendingMany("web", 10, "3", func(p *corev1.Pod) { p.CreationTimestamp = metav1.NewTime(w.now) })
	w.plan().resizes().wakesAt(w.now.Add(2 * time.Second))
	w.after(2 * time.Second).plan().resizes("general 1>11")
}
