package fit_test

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// firstDeviceSeed begins the cases that have devices, beside the constraints of their theme.
const firstDeviceSeed = 100_000

const gpuDriver, nicDriver = "gpu.example.com", "nic.example.com"

func selectors(expressions ...string) (list []resourcev1.DeviceSelector) {
	for _, e := range expressions {
		list = append(list, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: e}})
	}
	return list
}

func deviceClass(name, driver string) *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       resourcev1.DeviceClassSpec{Selectors: selectors(fmt.Sprintf("device.driver == %q", driver))},
	}
}

// addDevices gives most nodes devices, some of them taken, and the subjects claims.
func (g *generator) addDevices() {
	for _, n := range g.nodes {
		if g.chance(85) {
			g.addSlice(n.Name, gpuDriver, 1+g.IntN(4))
		}
		if g.chance(50) {
			g.addSlice(n.Name, nicDriver, 1+g.IntN(2))
		}
	}
	for _, slice := range g.slices {
		for _, device := range slice.Spec.Devices {
			if g.chance(35) {
				g.allocate(slice, device.Name)
			}
		}
	}
	for _, p := range g.subjects {
		for range pick(g, 1, 1, 1, 2) {
			g.addResourceClaim(p)
		}
	}
}

func (g *generator) addSlice(node, driver string, devices int) {
	slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: g.name("slice")}, Spec: resourcev1.ResourceSliceSpec{
		Driver: driver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, Generation: 2, ResourceSliceCount: 1},
	}}
	for i := range devices {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{
			Name: fmt.Sprint("device-", i),
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
				"model": {StringValue: new(pick(g, "a", "b"))}, "example.com/bus": {IntValue: new(pick[int64](g, 0, 1))},
			},
			Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: amounts("m", pick(g, "16Gi", "80Gi"))["m"]}},
		})
	}
	g.slices = append(g.slices, slice)
	if g.chance(30) {
		old := slice.DeepCopy()
		old.Name, old.Spec.Pool.Generation, old.Spec.Devices[0].Name = g.name("outdated"), 1, "gone"
		slice.Spec.Devices[0].Attributes["model"] = resourcev1.DeviceAttribute{StringValue: new("c")}
		g.slices = append(g.slices, old)
	}
}

// allocate adds a claim that holds a device, or has admin access to it. The scheduler takes it from no consumer but a pod.
func (g *generator) allocate(slice *resourcev1.ResourceSlice, device string) {
	claim := g.newResourceClaim("shop", "held", resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{exactly("r", "gpu", 1)}})
	result := resourcev1.DeviceRequestAllocationResult{Request: "r", Driver: slice.Spec.Driver, Pool: slice.Spec.Pool.Name, Device: device}
	if g.chance(30) {
		result.AdminAccess, claim.Spec.Devices.Requests[0].Exactly.AdminAccess = new(true), new(true)
	}
	onNode := corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{in("metadata.name", *slice.Spec.NodeName)}}
	claim.Status = resourcev1.ResourceClaimStatus{
		ReservedFor: []resourcev1.ResourceClaimConsumerReference{{APIGroup: "example.com", Resource: "users", Name: "user", UID: "user"}},
		Allocation: &resourcev1.AllocationResult{
			Devices:      resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{result}},
			NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{onNode}},
		},
	}
}

func (g *generator) newResourceClaim(namespace, kind string, devices resourcev1.DeviceClaim) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: g.name(kind)}, Spec: resourcev1.ResourceClaimSpec{Devices: devices},
	}
	g.resourceClaims = append(g.resourceClaims, claim)
	return claim
}

func exactly(name, class string, count int64, expressions ...string) resourcev1.DeviceRequest {
	return resourcev1.DeviceRequest{
		Name: name, Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class, Count: count, Selectors: selectors(expressions...)},
	}
}

// deviceClaim returns what a claim of that kind asks for.
func (g *generator) deviceClaim(kind string) resourcev1.DeviceClaim {
	model := fmt.Sprintf("device.attributes[%q].model == %q", gpuDriver, pick(g, "a", "b"))
	large := fmt.Sprintf("device.capacity[%q].memory.compareTo(quantity('40Gi')) > 0", gpuDriver)
	claim := resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{exactly("r", "gpu", pick[int64](g, 0, 2, 3))}}
	switch first := &claim.Requests[0]; kind {
	case "selecting":
		*first = exactly("r", "gpu", pick[int64](g, 1, 1, 2), pick(g, model, large))
	case "all":
		first.Exactly.AllocationMode, first.Exactly.Count = resourcev1.DeviceAllocationModeAll, 0
	case "matching":
		claim.Requests = []resourcev1.DeviceRequest{exactly("r", "gpu", 1), exactly("s", pick(g, "gpu", "nic"), 1)}
		claim.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName("example.com/bus"))}}
	case "alternative":
		*first = resourcev1.DeviceRequest{Name: "r", FirstAvailable: []resourcev1.DeviceSubRequest{
			{Name: "large", DeviceClassName: "gpu", Selectors: selectors(large)}, {Name: "two", DeviceClassName: "gpu", Count: 2},
		}}
	case "admin":
		first.Exactly.AdminAccess = new(true)
	case "broken":
		first.Exactly.DeviceClassName = "absent"
	}
	return claim
}

// addResourceClaim gives a pod an entry whose name begins with its kind.
func (g *generator) addResourceClaim(p *corev1.Pod) {
	kind := pick(g, "counted", "selecting", "all", "matching", "alternative", "admin", "held", "shared", "broken")
	entry := corev1.PodResourceClaim{Name: g.name(kind)}
	held := slices.DeleteFunc(slices.Clone(g.resourceClaims), func(c *resourcev1.ResourceClaim) bool { return c.Status.Allocation == nil })
	switch {
	case (kind == "held" || kind == "admin") && (p.Namespace != "shop" || len(held) == 0):
		return
	case kind == "held":
		name := pick(g, held...).Name
		if slices.ContainsFunc(p.Spec.ResourceClaims, func(c corev1.PodResourceClaim) bool { return strings.HasPrefix(c.Name, kind) }) {
			return
		}
		entry.ResourceClaimName = &name
	case kind == "shared":
		entry.ResourceClaimName = &g.newResourceClaim(p.Namespace, kind, g.deviceClaim(kind)).Name
	default:
		entry.ResourceClaimTemplateName = &entry.Name
		g.templates = append(g.templates, &resourcev1.ResourceClaimTemplate{
			ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: entry.Name},
			Spec:       resourcev1.ResourceClaimTemplateSpec{Spec: resourcev1.ResourceClaimSpec{Devices: g.deviceClaim(kind)}},
		})
	}
	p.Spec.ResourceClaims = append(p.Spec.ResourceClaims, entry)
}

func withoutResourceClaims(kind string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.ResourceClaims = slices.DeleteFunc(p.Spec.ResourceClaims, func(c corev1.PodResourceClaim) bool {
			return strings.HasPrefix(c.Name, kind)
		})
	}
}

func fromTemplates(strip func(*resourcev1.DeviceClaim)) func(*world) {
	return func(w *world) {
		for _, t := range w.templates {
			strip(&t.Spec.Spec.Devices)
		}
	}
}

func fromRequests(strip func(*resourcev1.ExactDeviceRequest)) func(*world) {
	return fromTemplates(func(c *resourcev1.DeviceClaim) {
		if r := c.Requests[0].Exactly; r != nil {
			strip(r)
		}
	})
}

func fromAllocations(strip func(*resourcev1.DeviceAllocationResult)) func(*world) {
	return func(w *world) {
		for _, c := range w.resourceClaims {
			if c.Status.Allocation != nil {
				strip(&c.Status.Allocation.Devices)
			}
		}
	}
}

var deviceConstraints = []constraint{
	{name: "device count", world: fromRequests(func(r *resourcev1.ExactDeviceRequest) { r.Count = 0 })},
	{name: "device selectors", world: fromRequests(func(r *resourcev1.ExactDeviceRequest) { r.Selectors = nil })},
	{name: "all devices", world: fromRequests(func(r *resourcev1.ExactDeviceRequest) { r.AllocationMode = "" })},
	{name: "matchAttribute", world: fromTemplates(func(c *resourcev1.DeviceClaim) { c.Constraints = nil })},
	{name: "firstAvailable", world: fromTemplates(func(c *resourcev1.DeviceClaim) {
		c.Requests[0].FirstAvailable = c.Requests[0].FirstAvailable[:min(1, len(c.Requests[0].FirstAvailable))]
	})},
	{name: "admin access asked for", world: fromRequests(func(r *resourcev1.ExactDeviceRequest) { r.AdminAccess = nil })},
	{name: "admin access held", world: fromAllocations(func(a *resourcev1.DeviceAllocationResult) { a.Results[0].AdminAccess = nil })},
	{name: "devices in use", world: fromAllocations(func(a *resourcev1.DeviceAllocationResult) { a.Results = nil })},
	{name: "outdated slices", world: func(w *world) {
		for _, s := range w.slices {
			s.Spec.Pool.Generation = 3 - s.Spec.Pool.Generation
		}
	}},
	{name: "allocated resource claims", subject: withoutResourceClaims("held")},
	{name: "shared resource claims", subject: withoutResourceClaims("shared")},
	{name: "missing device classes", subject: withoutResourceClaims("broken"), absolute: true},
}
