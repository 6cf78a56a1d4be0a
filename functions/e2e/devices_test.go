package e2e

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/kube"
)

// claimsGetANodeFromZero has two pods claim a device each, of a node that has two. The test plays the driver.
func claimsGetANodeFromZero(w *world, server *process, resizes []string) {
	const pool, driver = "devices", "gpu.example.com"
	create := func(obj kube.Object) { w.check(w.custom.Create(w.t.Context(), kube.KindOf(obj), obj, obj)) }
	w.patch(kube.Pools, pool, fmt.Sprintf(`{"spec":{"template":{"devices":[{"driver":%q,"count":2}]}}}`, driver))
	create(&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.DeviceClassSpec{
		Selectors: []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", driver)}}},
	}})
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}}
	template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{
		{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu"}},
	}
	w.createObject(template)
	spec := podSpec("100m")
	spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: &template.Name}}
	pods := []string{"train-0", "train-1"}
	for _, name := range pods {
		w.addPod(name, spec)
	}

	// The node is Ready, and has no devices yet.
	w.awaitGrowth(pool, 1)
	w.tellOf(server, template)
	resizes = append(resizes, resize(pool, 0, 1))
	w.wantResizes(resizes...)

	node := w.nodes(pool)[0]
	create(&resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: resourcev1.ResourceSliceSpec{
		Driver: driver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1},
		Devices: []resourcev1.Device{{Name: "gpu-0"}, {Name: "gpu-1"}},
	}})
	for _, name := range pods {
		if on := w.awaitRunning(name); on != node {
			w.t.Errorf("pod %s runs on %s, and the devices are on %s", name, on, node)
		}
	}
	w.await("the Ledger has the devices", func() bool { return len(w.group(pool).LearnedTemplate.Devices) > 0 })

	for _, name := range pods {
		w.deletePod(name)
	}
	w.patch(kube.Pools, pool, `{"spec":{"scaleDown":{"after":"0s"}}}`)
	w.await("the node has gone", func() bool { return len(w.nodes(pool)) == 0 })
	w.wantResizes(append(resizes, resize(pool, 1, 0, node))...)
}
