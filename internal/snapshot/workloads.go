package snapshot

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// DeploymentOf converts a Deployment.
func (in *Interner) DeploymentOf(d *appsv1.Deployment) *Deployment {
	out := &Deployment{
		Namespace: d.Namespace, Name: d.Name, Generation: d.Generation, Replicas: 1,
		Selector: selectorOf(d.Spec.Selector, labels.Nothing()),
		Template: in.TemplateOf(Owner{Kind: "ReplicaSet", Name: d.Name}, d.Namespace, &d.Spec.Template),
	}
	if d.Spec.Replicas != nil {
		out.Replicas = int(*d.Spec.Replicas)
	}
	if d.DeletionTimestamp != nil {
		out.Replicas = 0
	}
	out.Met = d.Status.ObservedGeneration >= d.Generation && int(d.Status.UpdatedReplicas) >= out.Replicas
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			out.Refused = c.Reason + ": " + c.Message
		}
	}
	return out
}

// DaemonSetOf converts a DaemonSet.
func (in *Interner) DaemonSetOf(d *appsv1.DaemonSet) *DaemonSet {
	return &DaemonSet{
		Namespace: d.Namespace, Name: d.Name,
		Template: in.TemplateOf(Owner{Kind: "DaemonSet", Name: d.Name}, d.Namespace, &d.Spec.Template),
	}
}

// BudgetOf converts a PodDisruptionBudget.
func BudgetOf(b *policyv1.PodDisruptionBudget) *Budget {
	out := &Budget{Namespace: b.Namespace, Name: b.Name, Selector: selectorOf(b.Spec.Selector, labels.Everything())}
	if b.Status.ObservedGeneration >= b.Generation {
		out.Allowed = int(b.Status.DisruptionsAllowed)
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
