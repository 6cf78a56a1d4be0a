// Package extension has what Sluice reads of the kinds that a cluster may not serve and that
// k8s.io/api lacks. The types are partial, so write them only by a patch.
//
// +kubebuilder:object:generate=true
package extension

import "k8s.io/apimachinery/pkg/runtime/schema"

// Where the kinds are served.
var (
	Volcano          = schema.GroupVersion{Group: "scheduling.volcano.sh", Version: "v1beta1"}
	SchedulerPlugins = schema.GroupVersion{Group: "scheduling.x-k8s.io", Version: "v1alpha1"}
	SchedulingAlpha  = schema.GroupVersion{Group: "scheduling.k8s.io", Version: "v1alpha2"}
	SchedulingBeta   = schema.GroupVersion{Group: "scheduling.k8s.io", Version: "v1beta1"}
	Provisioning     = schema.GroupVersion{Group: "autoscaling.x-k8s.io", Version: "v1"}
	Buffering        = schema.GroupVersion{Group: "autoscaling.x-k8s.io", Version: "v1beta1"}
)

// LocalRef names an object in the same namespace.
type LocalRef struct {
	Name string `json:"name"`
}
