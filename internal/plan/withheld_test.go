package plan_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// oneDeviceWorld says that a node of pool gpu has one.
func oneDeviceWorld(t *testing.T) *world {
	w, pool := deviceWorld(t)
	pool.Spec.Template.Devices = []api.Devices{{Driver: gpuDriver, Count: 1}}
	return w
}

func (w *world) taintNow(device *resourcev1.Device, key string) {
	device.Taints = []resourcev1.DeviceTaint{
		{Key: key, Effect: resourcev1.DeviceTaintEffectNoSchedule, TimeAdded: new(metav1.NewTime(w.now))},
	}
}

func (w *world) madeNow(claim *resourcev1.ResourceClaim, finalizers ...string) {
	claim.CreationTimestamp, claim.Finalizers = metav1.NewTime(w.now), finalizers
}

func TestNodesWhoseDevicesNoPodCanHaveAreNotAsExpected(t *testing.T) {
	for name, c := range map[string]struct {
		withhold func(w *world, node string, slice *resourcev1.ResourceSlice)
		says     string
	}{
		"tainted": {func(w *world, _ string, slice *resourcev1.ResourceSlice) {
			w.taintNow(&slice.Spec.Devices[0], "unhealthy")
		}, "device gpu-0 came with the taint unhealthy"},
		"claimed with no pod": {func(w *world, node string, _ *resourcev1.ResourceSlice) {
			w.madeNow(w.allocated("hold-"+node, node, 0))
		}, "ResourceClaim shop/hold-g0"},
		"claimed by a pod that selects the node": {func(w *world, node string, _ *resourcev1.ResourceSlice) {
			pod, claim := w.holding(node, "agent-"+node, 0)
			pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
			w.madeNow(claim, resourcev1.Finalizer)
		}, "ResourceClaim shop/agent-g0-gpu"},
		"claimed by a pod that bypasses the scheduler": {func(w *world, node string, _ *resourcev1.ResourceSlice) {
			sharing("hold-" + node)(w.running(node, "agent-"+node, "100m"))
			w.madeNow(w.allocated("hold-"+node, node, 0))
		}, "ResourceClaim shop/hold-g0"},
	} {
		t.Run(name, func(t *testing.T) {
			w := oneDeviceWorld(t)
			w.pendingMany("ml", 1, "100m", fromTemplate("one"))
			w.plan().resizes("gpu 0>1")
			w.confirm()
			node := w.register("gpu", "g0", w.after(time.Minute).now)
			slice := w.publish("g0", 1)
			c.withhold(w, "g0", slice)
			for range 14 {
				w.plan().resizes().stuck().unneeded().unmet()
				w.after(time.Minute)
			}
			w.after(2 * time.Minute).plan().resizes().unmet("NodesMatch pool/gpu 1").mentions(c.says).stuck("ml-0000 Device Device")

			// That outlasts the node.
			w.remove(node)
			w.remove(slice)
			w.group("gpu").Size = 0
			w.after(11 * time.Minute).plan().resizes().unmet("NodesMatch pool/gpu 1")
			w.pendingMany("more", 5, "100m", fromTemplate("one"))
			w.after(time.Hour).plan().resizes("gpu 0>1")
		})
	}
}

func TestDevicesThatOrdinaryPodsTakeAtOnceHoldNoGrowthBack(t *testing.T) {
	w := oneDeviceWorld(t)
	w.pendingMany("ml", 1, "100m", fromTemplate("one"))
	for i := range 3 {
		w.plan().resizes(fmt.Sprintf("gpu %d>%d", i, i+1)).unmet()
		w.confirm()
		node := w.register("gpu", fmt.Sprint("g", i), w.after(time.Minute).now)
		w.publish(node.Name, 1)
		_, claim := w.holding(node.Name, fmt.Sprint("urgent-", i), 0)
		w.madeNow(claim, resourcev1.Finalizer)
		w.after(10 * time.Minute)
	}
}

func TestADeviceTaintFromLaterInANodesLifeSaysNothingOfTheNext(t *testing.T) {
	w := oneDeviceWorld(t)
	_, slice := w.deviceNode("g1", 1)
	w.taintNow(&slice.Spec.Devices[0], "unhealthy")
	w.pendingMany("ml", 2, "100m", fromTemplate("one"))
	w.plan().resizes("gpu 1>3").unmet()
}

func TestADeviceTaintThatAClaimToleratesIsThePoolsOwn(t *testing.T) {
	w := oneDeviceWorld(t)
	tolerations := []resourcev1.DeviceToleration{{Key: "reserved", Operator: resourcev1.DeviceTolerationOpExists}}
	w.claimTemplate("tolerant", gpus(1)).Spec.Spec.Devices.Requests[0].Exactly.Tolerations = tolerations
	w.node("gpu", "g1").CreationTimestamp = metav1.NewTime(w.now)
	w.taintNow(&w.publish("g1", 1).Spec.Devices[0], "reserved")
	_, claim := w.holding("g1", "old-1", 0)
	claim.Status.Allocation.Devices.Results[0].Tolerations = tolerations

	w.pendingMany("plain", 1, "100m", fromTemplate("one"))
	w.after(time.Hour).plan().resizes().unmet().stuck("plain-0000 Device Device")
	w.pendingMany("ml", 2, "100m", fromTemplate("tolerant"))
	w.plan().resizes("gpu 1>3")
}

func TestARunningPodWhoseNamedClaimShowsNoDevicesKeepsItsNode(t *testing.T) {
	w, _ := deviceWorld(t)
	w.deviceNode("g1", 4)
	w.deviceNode("g2", 4)
	add(w, &resourcev1.ResourceClaim{ObjectMeta: w.meta("shop", "team"), Spec: gpus(1)})
	sharing("team")(w.running("g1", "ml-1", "100m"))
	w.holding("g2", "ml-2", 0)
	w.plan().keeps("g1", events.CodeDevice)
}

func TestAnOutdatedStatefulSetPodNeedsTheClaimsOfItsTemplate(t *testing.T) {
	w := underused(t)
	w.running("n2", "db-0", "2.7")
	set, pods := w.members("web", "n1")
	set.Status.UpdateRevision = "web-2"
	set.Spec.Template.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("one")}}
	pods[0].Labels["controller-revision-hash"] = "web-1"
	w.plan().drains().keeps("n1", events.CodeDevice)
	set.Spec.Template.Spec.ResourceClaims = nil
	w.plan().drains("n1 Underutilized")
}
