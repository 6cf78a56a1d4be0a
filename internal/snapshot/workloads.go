package snapshot

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/api"
)

// Deployment is an apps/v1 Deployment.
type Deployment struct {
	*Controller
	Selector labels.Selector
	// Reported is how many pods its status counts.
	Reported int
	// Autoscaler says that it looks like the Cluster Autoscaler, and Ignored that
	// an operator has declared it harmless.
	Autoscaler, Ignored bool
	Unclear             Unclear
	// Met says that the controller has seen this spec and made all of its pods.
	// The fields below are set only if it has not.
	Met bool

	// Surge is how many pods beyond Replicas a rollout may run.
	Surge int
	// Recreate says that a rollout ends all old pods before it makes new ones.
	Recreate bool
	Paused   bool
	// Current says that its status counts no pod of an older template.
	Current bool
	// Template is also set if it wants no pod, for a CapacityBuffer.
	Template *corev1.PodTemplateSpec
}

// DeploymentOf converts a Deployment.
func DeploymentOf(d *appsv1.Deployment) *Deployment {
	template := &d.Spec.Template
	out := &Deployment{
		Controller: deploymentController(d),
		Selector:   selectorOf(d.Spec.Selector, labels.Nothing()),
		Reported:   int(d.Status.Replicas),
		Autoscaler: deploysAutoscaler(d),
	}
	out.Ignored = out.Unclear.permits(d.Annotations, api.IgnoreAnnotation)
	observed := d.Status.ObservedGeneration >= d.Generation
	out.Met = out.Replicas <= 0 || observed && int(d.Status.UpdatedReplicas) >= out.Replicas
	if !out.Met || out.Replicas <= 0 {
		out.Template = new(*template)
	}
	if out.Met {
		return out
	}
	out.Paused = d.Spec.Paused
	out.Current = observed && d.Status.Replicas > 0 && d.Status.UpdatedReplicas >= d.Status.Replicas
	out.Recreate = d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	if !out.Recreate {
		out.Surge = maxSurge(d.Spec.Strategy.RollingUpdate, out.Replicas)
	}
	return out
}

// maxSurge resolves a rollout's maxSurge, rounding up. A value that does not parse is no surge.
func maxSurge(rolling *appsv1.RollingUpdateDeployment, replicas int) int {
	surge := new(intstr.FromString("25%"))
	if rolling != nil && rolling.MaxSurge != nil {
		surge = rolling.MaxSurge
	}
	pods, _ := intstr.GetScaledValueFromIntOrPercent(surge, replicas, true)
	return pods
}

// DaemonSet is an apps/v1 DaemonSet.
type DaemonSet struct {
	Namespace, Name string
	Template        *corev1.PodTemplateSpec
}

// DaemonSetOf converts a DaemonSet.
func DaemonSetOf(d *appsv1.DaemonSet) *DaemonSet {
	return &DaemonSet{Namespace: d.Namespace, Name: d.Name, Template: new(d.Spec.Template)}
}

// selectorOf returns ifInvalid, the cautious reading, for a selector that does not parse.
func selectorOf(s *metav1.LabelSelector, ifInvalid labels.Selector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return ifInvalid
	}
	return selector
}
