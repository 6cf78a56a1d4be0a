package snapshot

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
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
	Current  bool
	Template *corev1.PodTemplateSpec
}

// DeploymentOf converts a Deployment.
func DeploymentOf(d *appsv1.Deployment) *Deployment {
	out := &Deployment{
		Controller: deploymentController(d), Selector: selectorOf(d.Spec.Selector, labels.Nothing()), Reported: int(d.Status.Replicas),
		Autoscaler: LooksLikeAutoscaler(d.Name, d.Labels, &d.Spec.Template.Spec) || LooksLikeAutoscaler("", d.Spec.Template.Labels, &corev1.PodSpec{}),
	}
	out.Ignored = out.Unclear.permits(d.Annotations, api.IgnoreAnnotation)
	observed := d.Status.ObservedGeneration >= d.Generation
	if out.Met = out.Replicas <= 0 || observed && int(d.Status.UpdatedReplicas) >= out.Replicas; out.Met {
		return out
	}
	out.Template, out.Paused = new(d.Spec.Template), d.Spec.Paused
	out.Current = observed && d.Status.Replicas > 0 && d.Status.UpdatedReplicas >= d.Status.Replicas
	if out.Recreate = d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType; !out.Recreate {
		surge := new(intstr.FromString("25%"))
		if rolling := d.Spec.Strategy.RollingUpdate; rolling != nil && rolling.MaxSurge != nil {
			surge = rolling.MaxSurge
		}
		out.Surge, _ = intstr.GetScaledValueFromIntOrPercent(surge, out.Replicas, true) // nonsense is no surge
	}
	return out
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

// PDB is a PodDisruptionBudget.
type PDB struct {
	Namespace, Name string
	Selector        labels.Selector
	// Allowed is how many of its pods may be evicted now.
	Allowed int
	// UnreadyMayGo says that its unready pods may be evicted whatever Allowed is.
	UnreadyMayGo bool
	// Temporary says that Sluice has made it, and UID is then set.
	Temporary bool
	UID       types.UID
}

// PDBOf converts a PodDisruptionBudget.
func PDBOf(b *policyv1.PodDisruptionBudget) *PDB {
	out := &PDB{Namespace: b.Namespace, Name: b.Name, Selector: selectorOf(b.Spec.Selector, labels.Everything())}
	if b.Status.ObservedGeneration >= b.Generation {
		out.Allowed = int(b.Status.DisruptionsAllowed)
		out.UnreadyMayGo = b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
	}
	if policy := b.Spec.UnhealthyPodEvictionPolicy; policy != nil && *policy == policyv1.AlwaysAllow {
		out.UnreadyMayGo = true
	}
	if out.Temporary = b.Labels[api.TemporaryLabel] == "true"; out.Temporary {
		out.UID = b.UID
	}
	return out
}

// selectorOf returns ifInvalid, the cautious reading, for a selector that does not parse.
func selectorOf(s *metav1.LabelSelector, ifInvalid labels.Selector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return ifInvalid
	}
	return selector
}
