package plan_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
)

const (
	gpuDriver = "gpu.example.com"
	isModelA  = `device.attributes["gpu.example.com"].model == "a"`
)

func celSelectors(expressions ...string) (list []resourcev1.DeviceSelector) {
	for _, e := range expressions {
		list = append(list, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: e}})
	}
	return list
}

func gpus(count int64, expressions ...string) resourcev1.ResourceClaimSpec {
	request := &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu", Count: count, Selectors: celSelectors(expressions...)}
	return resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "gpu", Exactly: request}}}}
}

// deviceWorld has the empty pools cpu and gpu, and the claim templates one, two and model-a.
func deviceWorld(t *testing.T) (*world, *api.Pool) {
	w := newWorld(t)
	w.pool("cpu")
	add(w, &resourcev1.DeviceClass{
		ObjectMeta: w.meta("", "gpu"), Spec: resourcev1.DeviceClassSpec{Selectors: celSelectors(`device.driver == "gpu.example.com"`)},
	})
	w.claimTemplate("one", gpus(1))
	w.claimTemplate("two", gpus(2))
	w.claimTemplate("model-a", gpus(1, isModelA))
	return w, w.pool("gpu")
}

// statedDeviceWorld says that a node of pool gpu has two.
func statedDeviceWorld(t *testing.T) (*world, *api.Pool) {
	w, pool := deviceWorld(t)
	pool.Spec.Template.Devices = []api.Devices{{Driver: gpuDriver, Count: 2}}
	return w, pool
}

func (w *world) claimTemplate(name string, spec resourcev1.ResourceClaimSpec) *resourcev1.ResourceClaimTemplate {
	return add(w, &resourcev1.ResourceClaimTemplate{ObjectMeta: w.meta("shop", name), Spec: resourcev1.ResourceClaimTemplateSpec{Spec: spec}})
}

// publish plays the driver. Its devices are of model a.
func (w *world) publish(node string, devices int) *resourcev1.ResourceSlice {
	slice := add(w, &resourcev1.ResourceSlice{ObjectMeta: w.meta("", node+"-gpus"), Spec: resourcev1.ResourceSliceSpec{
		Driver: gpuDriver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1},
	}})
	for i := range devices {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{
			Name: fmt.Sprint("gpu-", i), Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"model": {StringValue: new("a")}},
		})
	}
	return slice
}

func (w *world) deviceNode(name string, devices int) (*corev1.Node, *resourcev1.ResourceSlice) {
	return w.node("gpu", name), w.publish(name, devices)
}

func fromTemplate(name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: &name}}
	}
}

func sharing(name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &name}}
	}
}

// allocated adds a claim that holds a device of a node.
func (w *world) allocated(name, node string, device int) *resourcev1.ResourceClaim {
	onNode := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	claim := add(w, &resourcev1.ResourceClaim{ObjectMeta: w.meta("shop", name), Spec: gpus(1)})
	claim.Status.Allocation = &resourcev1.AllocationResult{
		NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{onNode}}}},
		Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{
			{Request: "gpu", Driver: gpuDriver, Pool: node, Device: fmt.Sprint("gpu-", device)},
		}},
	}
	return claim
}

// holding adds a pod that has got a device through the template one.
func (w *world) holding(node, name string, device int) (*corev1.Pod, *resourcev1.ResourceClaim) {
	pod, claim := w.running(node, name, "100m"), w.allocated(name+"-gpu", node, device)
	fromTemplate("one")(pod)
	claim.OwnerReferences = []metav1.OwnerReference{{Kind: "Pod", Name: name, UID: pod.UID, Controller: new(true)}}
	claim.Annotations[resourcev1.PodResourceClaimAnnotation] = "gpu"
	return pod, claim
}

func TestClaimsGetAsManyNodesAsTheirDevicesNeed(t *testing.T) {
	w, _ := statedDeviceWorld(t)
	w.pendingMany("small", 5, "100m", fromTemplate("one"))
	w.pendingMany("large", 1, "100m", fromTemplate("two"))
	w.plan().resizes("gpu 0>4").stuck()
	w.confirm()
	w.after(time.Minute).plan().resizes().stuck()
}

func TestAPoolIsNotGuessedToHaveDevicesOrAttributes(t *testing.T) {
	w, pool := deviceWorld(t)
	w.pendingMany("ml", 1, "100m", fromTemplate("model-a"))
	w.plan().resizes().stuck("ml-0000 Device Device").mentions("not known to have devices")
	pool.Spec.Template.Devices = []api.Devices{{Driver: gpuDriver, Count: 1}}
	w.plan().resizes().stuck("ml-0000 Device Device").mentions("no such key: model")
	pool.Spec.Template.Devices[0].Attributes = map[string]api.DeviceAttribute{"model": {String: new("a")}}
	w.plan().resizes("gpu 0>1")
}

func TestTheProvidersDevicesDescribeAnEmptyPool(t *testing.T) {
	w, _ := deviceWorld(t)
	w.group("gpu").Reading.Template.Devices = []api.Devices{
		{Driver: gpuDriver, Count: 2, Capacity: map[string]api.DeviceCapacity{"memory": "80Gi"}},
	}
	w.claimTemplate("large", gpus(1, `device.capacity["gpu.example.com"].memory.isGreaterThan(quantity("40Gi"))`))
	w.pendingMany("ml", 3, "100m", fromTemplate("large"))
	w.plan().resizes("gpu 0>2")
}

func TestDevicesAreLearntFromASiblingWithoutItsClaimsOrTaints(t *testing.T) {
	w, _ := deviceWorld(t)
	_, slice := w.deviceNode("g1", 3)
	slice.Spec.Devices[2].Taints = []resourcev1.DeviceTaint{{Key: "broken", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
	w.holding("g1", "old-1", 0)
	w.pendingMany("ml", 1+3, "100m", fromTemplate("model-a"))
	w.plan().resizes("gpu 1>2")
}

func TestDevicesAreRememberedAtZeroWithinBounds(t *testing.T) {
	for name, c := range map[string]struct {
		serials int
		want    []string
	}{"few": {1, []string{"gpu 0>1"}}, "too much to store": {8, nil}} {
		t.Run(name, func(t *testing.T) {
			w, _ := deviceWorld(t)
			node, slice := w.deviceNode("g1", 128)
			for i, device := range slice.Spec.Devices {
				for k := range c.serials {
					serial := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i, k)))
					device.Attributes[resourcev1.QualifiedName(fmt.Sprint("serial", k))] = resourcev1.DeviceAttribute{StringValue: &serial}
				}
			}
			w.plan()
			w.remove(node)
			w.remove(slice)
			w.group("gpu").Size = 0
			w.after(time.Hour).plan()
			w.pendingMany("ml", 2, "100m", fromTemplate("model-a"))
			w.plan().resizes(c.want...)
		})
	}
}

func TestANodeIsComingUntilItsSlicesAppear(t *testing.T) {
	w, _ := statedDeviceWorld(t)
	w.pendingMany("ml", 2, "100m", fromTemplate("one"))
	w.plan().resizes("gpu 0>1")
	w.confirm()
	w.register("gpu", "g1", w.after(time.Minute).now)
	w.after(5 * time.Minute).plan().resizes().stuck().unneeded().unmet()

	slice := w.publish("g1", 2)
	slice.Spec.Pool.ResourceSliceCount = 2
	w.after(5 * time.Minute).plan().resizes().stuck().unneeded().unmet()

	w.after(6*time.Minute).plan().resizes().unmet("NodesMatch pool/gpu 1").
		mentions("has 0 of gpu.example.com/dra-devices where 2 was expected").
		stuck("ml-0000 Device Device", "ml-0001 Device Device")

	slice.Spec.Pool.ResourceSliceCount = 1
	w.after(time.Second).plan().resizes().stuck().unmet()
}

func TestPodsThatShareAClaimShareANode(t *testing.T) {
	w, _ := statedDeviceWorld(t)
	add(w, &resourcev1.ResourceClaim{ObjectMeta: w.meta("shop", "team"), Spec: gpus(2)})
	w.pendingMany("ml", 3, "1500m", sharing("team"))
	w.plan().resizes("gpu 0>1").stuck("ml-0002 Device Device")
}

func TestAnAllocatedClaimAddsNoNodeAndKeepsItsOwn(t *testing.T) {
	w, _ := deviceWorld(t)
	w.deviceNode("g1", 4)
	w.deviceNode("g2", 4)
	w.allocated("team", "g1", 0)
	sharing("team")(w.running("g1", "ml-1", "3"))
	w.pendingMany("more", 1, "3", sharing("team"))
	w.plan().resizes().stuck("more-0000 Device Device").unneeded("g2").keeps("g1", events.CodeDevice)
}

func TestUseIsJudgedByDevicesAndASuccessorGetsItsOwn(t *testing.T) {
	w, pool := deviceWorld(t)
	pool.Spec.ScaleDown.Utilization = "0.5"
	w.deviceNode("g1", 4)
	w.deviceNode("g2", 4)
	for i := range 3 {
		w.holding("g1", fmt.Sprint("ml-", i), i)
	}
	pod, _ := w.holding("g2", "ml-3", 0)
	pod.Spec.Containers[0].Resources.Requests = resources("3")
	w.plan().unneeded("g2").keeps("g1", events.CodeInUse)

	monitor := w.allocated("monitor", "g1", 3)
	monitor.Status.Allocation.Devices.Results[0].AdminAccess = new(true)
	w.plan().unneeded("g2")
	monitor.Status.Allocation.Devices.Results[0].AdminAccess = nil
	w.plan().unneeded().keeps("g2", events.CodeNoRoomElsewhere)
}

func TestARunningPodWhoseTemplateIsGoneKeepsItsNode(t *testing.T) {
	w, _ := deviceWorld(t)
	w.deviceNode("g1", 4)
	w.deviceNode("g2", 4)
	pod, _ := w.holding("g1", "ml-1", 0)
	fromTemplate("gone")(pod)
	w.plan().unneeded("g2").keeps("g1", events.CodeDevice)
}

func TestTheDevicesOfAnEndingPodAreWaitedFor(t *testing.T) {
	w, _ := deviceWorld(t)
	w.deviceNode("g1", 1)
	old, _ := w.holding("g1", "ml-old", 0)
	old.DeletionTimestamp = new(metav1.NewTime(w.now.Add(20 * time.Second)))
	w.pendingMany("ml", 2, "100m", fromTemplate("one"))
	w.plan().resizes("gpu 1>2").waiting("ml-0000 RoomFreeing")
}

func TestADaemonSetsClaimTakesADeviceOfEachNewNode(t *testing.T) {
	for admin, want := range map[bool]string{false: "gpu 0>4", true: "gpu 0>2"} {
		w, _ := statedDeviceWorld(t)
		template := w.claimTemplate("agent", gpus(1))
		template.Namespace, template.Spec.Spec.Devices.Requests[0].Exactly.AdminAccess = "kube-system", &admin
		w.daemonSet("agent", "10m").Spec.Template.Spec.ResourceClaims = []corev1.PodResourceClaim{
			{Name: "gpu", ResourceClaimTemplateName: new("agent")},
		}
		w.pendingMany("ml", 4, "100m", fromTemplate("one"))
		w.plan().resizes(want)
	}
}

func TestADaemonSetsRequestsCountThoughItsClaimIsUnknown(t *testing.T) {
	w := newWorld(t)
	w.pool("cpu")
	w.daemonSet("agent", "2").Spec.Template.Spec.ResourceClaims = []corev1.PodResourceClaim{
		{Name: "nic", ResourceClaimTemplateName: new("not-served")},
	}
	w.pendingMany("web", 2, "2")
	w.plan().resizes("cpu 0>2")
}

func TestReplicasThatDoNotExistYetGetDevices(t *testing.T) {
	w, _ := deviceWorld(t)
	w.deviceNode("g1", 2)
	live, _ := w.holding("g1", "ml-1", 0)
	spec := *live.Spec.DeepCopy()
	spec.NodeName = ""
	add(w, &appsv1.Deployment{ObjectMeta: w.meta("shop", "ml"), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(5)), Selector: selecting("ml"),
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: live.Labels}, Spec: spec},
	}})
	w.plan().resizes("gpu 1>3")
}

func TestAPoolWithDevicesDoesNotGrowForPlainPods(t *testing.T) {
	w, _ := statedDeviceWorld(t)
	w.group("cpu").Reading.Max = 0
	w.pending("web-1", "1")
	w.plan().resizes().mentions("pool gpu has accelerators")
}

func TestPartitionsAndSharesCountByTheirSize(t *testing.T) {
	quarter, whole := resource.MustParse("20Gi"), resource.MustParse("80Gi")
	t.Run("partitions", func(t *testing.T) {
		w, _ := deviceWorld(t)
		_, parts := w.deviceNode("g1", 6)
		for i := range parts.Spec.Devices {
			parts.Spec.Devices[i].ConsumesCounters = []resourcev1.DeviceCounterConsumption{
				{CounterSet: "card", Counters: map[string]resourcev1.Counter{"memory": {Value: quarter}}},
			}
		}
		parts.Spec.Pool.ResourceSliceCount = 2
		counters := add(w, parts.DeepCopy())
		counters.Name, counters.Spec.Devices = "g1-counters", nil
		counters.Spec.SharedCounters = []resourcev1.CounterSet{{Name: "card", Counters: map[string]resourcev1.Counter{"memory": {Value: whole}}}}
		for i := range 3 {
			w.holding("g1", fmt.Sprint("old-", i), i)
		}
		w.plan().keeps("g1", events.CodeInUse).mentions("75%")
		w.pendingMany("ml", 1+5, "100m", fromTemplate("one"))
		w.plan().resizes("gpu 1>3")
	})
	t.Run("shares", func(t *testing.T) {
		w, _ := deviceWorld(t)
		_, slice := w.deviceNode("g1", 1)
		slice.Spec.Devices[0].AllowMultipleAllocations = new(true)
		slice.Spec.Devices[0].Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: whole}}
		share := map[resourcev1.QualifiedName]resource.Quantity{"memory": quarter}
		for i := range 3 {
			_, claim := w.holding("g1", fmt.Sprint("old-", i), 0)
			result := &claim.Status.Allocation.Devices.Results[0]
			result.ShareID, result.ConsumedCapacity = new(types.UID(claim.Name)), share
		}
		w.plan().keeps("g1", events.CodeInUse).mentions("75%")
		w.claimTemplate("share", gpus(1)).Spec.Spec.Devices.Requests[0].Exactly.Capacity = &resourcev1.CapacityRequirements{Requests: share}
		w.pendingMany("ml", 1+5, "100m", fromTemplate("share"))
		w.plan().resizes("gpu 1>3")
	})
}

func TestAClaimThatIsNotModelledOrTooCostlyAddsNoNodeAndHoldsUpNoOther(t *testing.T) {
	digits := "[0,1,2,3,4,5,6,7,8,9]"
	// No 17 of the 32 devices are on one bus, which the allocator finds out by trying every subset.
	hopeless := gpus(17)
	hopeless.Devices.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName(gpuDriver + "/bus"))}}
	huge := gpus(1)
	huge.Devices.Requests[0].Exactly.Capacity = &resourcev1.CapacityRequirements{
		Requests: map[resourcev1.QualifiedName]resource.Quantity{"memory": *resource.NewScaledQuantity(1, 999_999_999)},
	}
	networked := gpus(1)
	networked.Devices.Requests[0].Exactly.DeviceClassName = "any"
	for name, c := range map[string]struct {
		spec resourcev1.ResourceClaimSpec
		says string
	}{
		"a costly selector":   {gpus(1, strings.Repeat(digits+".all(x, ", 5)+"x >= 0"+strings.Repeat(")", 5)), "this much work"},
		"an endless search":   {hopeless, "this much work"},
		"a huge capacity":     {huge, "so large a capacity"},
		"a malformed one":     {gpus(1, "device."), "does not compile"},
		"devices on a fabric": {networked, "not one node's own"},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := deviceWorld(t)
			_, slice := w.deviceNode("g1", 32)
			for i, device := range slice.Spec.Devices {
				device.Attributes["bus"] = resourcev1.DeviceAttribute{IntValue: new(int64(i % 2))}
			}
			fabric := w.publish("fabric", 1)
			fabric.Spec.Driver, fabric.Spec.NodeName, fabric.Spec.AllNodes = "fabric.example.com", nil, new(true)
			add(w, &resourcev1.DeviceClass{ObjectMeta: w.meta("", "any")})
			w.claimTemplate("odd", c.spec)
			w.pendingMany("odd", 1, "2", fromTemplate("odd"))
			w.pendingMany("ml", 33, "10m", fromTemplate("one"))
			out := w.plan().resizes("gpu 1>2").mentions(c.says)
			if stuck := out.Plan.Stuck; len(stuck) != 1 || stuck[0].Reasons[0].Code != events.CodeUnsupported {
				t.Errorf("stuck: %+v", stuck)
			}
		})
	}
}

func TestANamespaceThatUsesUpItsStepsLeavesOthersTheirs(t *testing.T) {
	w, _ := statedDeviceWorld(t)
	for i := range 30 {
		name := fmt.Sprint("long-", i)
		w.claimTemplate(name, gpus(3, fmt.Sprintf("device.driver != %q", name+strings.Repeat("x", 9000)))).Namespace = "lab"
		w.pendingMany(name, 1, "1", fromTemplate(name))[0].Namespace = "lab"
	}
	w.pendingMany("ml", 1, "100m", fromTemplate("one"))
	w.plan().resizes("gpu 0>1").mentions("this much work")
}

func TestASelectorThatFailsOnALiveNodeAddsNone(t *testing.T) {
	w, pool := deviceWorld(t)
	pool.Spec.Template.Devices = []api.Devices{
		{Driver: gpuDriver, Count: 1, Attributes: map[string]api.DeviceAttribute{"model": {String: new("a")}}},
	}
	w.node("cpu", "n1")
	w.publish("n1", 1).Spec.Devices[0].Attributes = nil
	w.pendingMany("ml", 1, "100m", fromTemplate("model-a"))
	w.plan().resizes().mentions("on node n1, the scheduler would fail")
}

func TestNoPodWithAClaimMovesToDevicesWhoseUseIsUnknown(t *testing.T) {
	for name, claim := range map[string]func(*corev1.Pod){"shared": sharing("unlisted"), "from a template": fromTemplate("gone")} {
		t.Run(name, func(t *testing.T) {
			w, _ := deviceWorld(t)
			w.deviceNode("g1", 4)
			w.deviceNode("g2", 1)
			w.holding("g1", "ml-1", 0)
			claim(w.running("g2", "other-1", "100m"))
			w.plan().unneeded().keeps("g1", events.CodeNoRoomElsewhere)
		})
	}
}

func TestABufferKeepsDevicesFree(t *testing.T) {
	w, _ := statedDeviceWorld(t)
	w.buffer(3, "100m")
	for _, obj := range w.objects {
		if template, ok := obj.(*corev1.PodTemplate); ok {
			template.Template.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("one")}}
		}
	}
	w.plan().resizes("gpu 0>2")
	w.confirm()
	for _, name := range []string{"g1", "g2"} {
		w.register("gpu", name, w.now)
		w.publish(name, 2)
	}
	w.after(time.Hour).plan().resizes().unneeded().keeps("g1", events.CodeHeadroom)
}

func TestTheDeviceOfAPodThatHasFinishedIsWaitedForButNotForEver(t *testing.T) {
	w, _ := deviceWorld(t)
	w.deviceNode("g1", 1)
	done, _ := w.holding("g1", "ml-done", 0)
	done.Status.Phase = corev1.PodSucceeded
	fromTemplate("one")(w.refused("ml-next", "100m"))
	w.plan().resizes().stuck()
	w.after(state.BindTimeout).plan().resizes("gpu 1>2")
}

func TestAClaimHoldsItsDeviceWhileItsPodIsBeingBound(t *testing.T) {
	w, _ := deviceWorld(t)
	w.deviceNode("g1", 1)
	first, _ := w.holding("g1", "ml-first", 0)
	first.Spec.NodeName = ""
	w.pendingMany("ml", 1, "100m", fromTemplate("one"))
	w.plan().resizes("gpu 1>2")
}

func TestNoPodIsEvictedForADeviceThatHasYetToBeReleased(t *testing.T) {
	w, _ := deviceWorld(t)
	w.deviceNode("g1", 2)
	_, slice := w.deviceNode("g2", 2)
	w.holding("g1", "ml-1", 0)
	stays, _ := w.holding("g2", "ml-2", 0)
	stays.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "false"
	done, claim := w.holding("g2", "ml-done", 1)
	done.Status.Phase = corev1.PodSucceeded
	w.plan().keeps("g1", events.CodeNoRoomElsewhere)
	w.remove(claim)
	w.plan().unneeded("g1")

	// One that the pod does not need keeps no node.
	slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: "gpu-2"})
	add(w, claim)
	w.plan().unneeded("g1")
}

func TestADeviceIsNotTakenToBeReleasedWhileAPodUsesItsClaim(t *testing.T) {
	for name, edit := range map[string]func(*world, *corev1.Pod){
		"an extended resource": func(_ *world, owner *corev1.Pod) { owner.Spec.ResourceClaims = nil },
		"shared by its owner": func(w *world, owner *corev1.Pod) {
			owner.Status.Phase = corev1.PodSucceeded
			sharing("ml-owner-gpu")(w.running("g1", "follower-1", "100m"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := deviceWorld(t)
			w.deviceNode("g1", 1)
			owner, _ := w.holding("g1", "ml-owner", 0)
			edit(w, owner)
			w.pendingMany("ml", 1, "100m", fromTemplate("one"))
			w.plan().resizes("gpu 1>2")
		})
	}
}

// urgentRemovals each make a day-old node go.
func urgentRemovals() map[events.Code]func(*world, *api.Pool, *corev1.Node) {
	all := maps.Clone(replacementCauses)
	all[events.CodeRemoveRequested] = func(_ *world, _ *api.Pool, n *corev1.Node) { n.Annotations[api.RemoveAnnotation] = "true" }
	all[events.CodeRetiring] = func(_ *world, p *api.Pool, _ *corev1.Node) { p.Spec.Retire = true }
	return all
}

func TestNoCauseEvictsAPodWhoseClaimNoOtherNodeMeets(t *testing.T) {
	all := gpus(0)
	all.Devices.Requests[0].Exactly.AllocationMode = resourcev1.DeviceAllocationModeAll
	admin := gpus(1, isModelA)
	admin.Devices.Requests[0].Exactly.AdminAccess = new(true)
	otherModel := func(_ *world, _ *corev1.Pod, slice *resourcev1.ResourceSlice) {
		slice.Spec.Devices[0].Attributes["model"] = resourcev1.DeviceAttribute{StringValue: new("b")}
		slice.Spec.Devices = slice.Spec.Devices[:1]
	}
	for name, c := range map[string]struct {
		claim resourcev1.ResourceClaimSpec
		spoil func(*world, *corev1.Pod, *resourcev1.ResourceSlice)
	}{
		"shared":       {gpus(1), func(_ *world, pod *corev1.Pod, _ *resourcev1.ResourceSlice) { sharing("ml-1-gpu")(pod) }},
		"no equal":     {gpus(1, isModelA), otherModel},
		"admin access": {admin, otherModel},
		"all devices":  {all, func(w *world, _ *corev1.Pod, _ *resourcev1.ResourceSlice) { w.allocated("team", "g2", 0) }},
		"slice gone":   {gpus(1), func(w *world, _ *corev1.Pod, slice *resourcev1.ResourceSlice) { w.remove(slice) }},
		"slice lags":   {gpus(1), func(_ *world, _ *corev1.Pod, s *resourcev1.ResourceSlice) { s.Spec.Pool.ResourceSliceCount = 2 }},
	} {
		for cause, makeDue := range urgentRemovals() {
			for _, spoilt := range []bool{false, true} {
				w, pool := deviceWorld(t)
				w.pool("other").Spec.MaxNodes = new(int32(1))
				w.node("other", "g2")
				slice := w.publish("g2", 2)
				n, _ := w.deviceNode("g1", 1)
				pod, _ := w.holding("g1", "ml-1", 0)
				fromTemplate(w.claimTemplate("own", c.claim).Name)(pod)
				makeDue(w, pool, n)
				if spoilt {
					c.spoil(w, pod, slice)
				}
				if o := w.plan(); spoilt == (len(o.Plan.Drains) > 0) {
					t.Errorf("%s, %s, spoilt %v: %+v", name, cause, spoilt, o.Plan)
				}
			}
		}
	}
}
