package snapshot

import (
	"cmp"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// The kinds of controller that replace an evicted pod.
const (
	KindDeployment            = "Deployment"
	KindReplicaSet            = "ReplicaSet"
	KindReplicationController = "ReplicationController"
	KindStatefulSet           = "StatefulSet"
	KindJob                   = "Job"
)

// KindCronJob makes Jobs, and no pods.
const KindCronJob = "CronJob"

// Controller is what a plan needs to know of an object that makes pods, and replaces an evicted one.
type Controller struct {
	Kind, Namespace, Name string
	// Deployment names the one that owns a ReplicaSet, if any.
	Deployment string

	// Replicas is how many pods it wants. A Job has none.
	Replicas int
	// MaxUnavailable is how many of them its own rollout takes down at once, or zero if it does not say.
	MaxUnavailable int
	// MinReady is how long a pod must have been Ready before a rollout goes on.
	MinReady time.Duration
	// Failure is the controller's message while it cannot create pods.
	Failure string
	// Surging is set for a Deployment whose lone replica a restart would keep serving.
	Surging *Surging
	// Retries and Parallelism are set for a Job.
	Retries     *Retries
	Parallelism int
	// Creating is set for a Job or a StatefulSet that lacks pods, by its status.
	Creating *Creating

	// Revision is the one from which a StatefulSet makes its next pod.
	Revision string
	// NodeName is set if its template binds every pod to that node.
	NodeName string
	// ToleratesDrain says that its template lets a pod be bound to a draining node.
	ToleratesDrain bool
	// Sizing is its template with nothing but the resources and resource claims. It is nil if it makes no pods.
	Sizing *corev1.PodTemplateSpec
}

func newController(kind string, meta *metav1.ObjectMeta, replicas *int32, template *corev1.PodTemplateSpec) *Controller {
	c := &Controller{Kind: kind, Namespace: meta.Namespace, Name: meta.Name, Replicas: int(ptr.Deref(replicas, 1))}
	if meta.DeletionTimestamp != nil {
		c.Replicas = 0
	}
	// Most ReplicaSets are old revisions without replicas.
	if c.Replicas > 0 && template != nil {
		c.NodeName = template.Spec.NodeName
		c.ToleratesDrain = toleratesDrain(template.Spec.Tolerations)
		c.Sizing = &corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			RuntimeClassName: template.Spec.RuntimeClassName,
			InitContainers:   sizingOf(template.Spec.InitContainers),
			Containers:       sizingOf(template.Spec.Containers),
			Resources:        template.Spec.Resources,
			ResourceClaims:   template.Spec.ResourceClaims,
		}}
	}
	return c
}

func sizingOf(containers []corev1.Container) []corev1.Container {
	var sizing []corev1.Container
	for i := range containers {
		c := &containers[i]
		sizing = append(sizing, corev1.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: c.RestartPolicy})
	}
	return sizing
}

// unavailableOf resolves a rollout's maxUnavailable, rounding down. A value that does not parse allows nothing.
func unavailableOf(value *intstr.IntOrString, replicas int) int {
	pods, _ := intstr.GetScaledValueFromIntOrPercent(value, replicas, false)
	return pods
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

func deploymentController(d *appsv1.Deployment) *Controller {
	c := newController(KindDeployment, &d.ObjectMeta, d.Spec.Replicas, &d.Spec.Template)
	c.MinReady = seconds(d.Spec.MinReadySeconds)
	if d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType {
		rolling := ptr.Deref(d.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		c.MaxUnavailable = unavailableOf(cmp.Or(rolling.MaxUnavailable, new(intstr.FromString("25%"))), c.Replicas)
	}
	c.Surging = surgingOf(d, c)
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			c.Failure = condition.Reason + ": " + condition.Message
		}
	}
	return c
}

// ReplicaSetOf converts a ReplicaSet.
func ReplicaSetOf(r *appsv1.ReplicaSet) *Controller {
	c := newController(KindReplicaSet, &r.ObjectMeta, r.Spec.Replicas, &r.Spec.Template)
	c.MinReady = seconds(r.Spec.MinReadySeconds)
	if owner := ownerOf(r); owner.Kind == KindDeployment {
		c.Deployment = owner.Name
	}
	for _, condition := range r.Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue {
			c.Failure = condition.Reason + ": " + condition.Message
		}
	}
	return c
}

// ReplicationControllerOf converts a ReplicationController.
func ReplicationControllerOf(r *corev1.ReplicationController) *Controller {
	c := newController(KindReplicationController, &r.ObjectMeta, r.Spec.Replicas, r.Spec.Template)
	c.MinReady = seconds(r.Spec.MinReadySeconds)
	for _, condition := range r.Status.Conditions {
		if condition.Type == corev1.ReplicationControllerReplicaFailure && condition.Status == corev1.ConditionTrue {
			c.Failure = condition.Reason + ": " + condition.Message
		}
	}
	return c
}

// StatefulSetOf converts a StatefulSet. Its maxUnavailable is left out: it takes a
// feature gate, and members that form a quorum are safe only one at a time.
func StatefulSetOf(s *appsv1.StatefulSet) *Controller {
	c := newController(KindStatefulSet, &s.ObjectMeta, s.Spec.Replicas, &s.Spec.Template)
	c.MinReady = seconds(s.Spec.MinReadySeconds)
	c.Revision = s.Status.UpdateRevision
	c.Creating = creatingOfStatefulSet(s, c.Replicas)
	return c
}

// Controller returns the controller of that kind and name, or nil.
func (s *Snapshot) Controller(kind, namespace, name string) *Controller {
	compare := func(c *Controller) int {
		return cmp.Or(strings.Compare(c.Namespace, namespace), strings.Compare(c.Name, name))
	}
	switch kind {
	case KindDeployment:
		if d := find(s.Deployments, func(d *Deployment) int { return compare(d.Controller) }); d != nil {
			return d.Controller
		}
	case KindReplicaSet:
		return find(s.ReplicaSets, compare)
	case KindReplicationController:
		return find(s.ReplicationControllers, compare)
	case KindStatefulSet:
		return find(s.StatefulSets, compare)
	case KindJob:
		return find(s.Jobs, compare)
	}
	return nil
}

// ControllerOf returns the controller that a pod names as its owner, or nil.
func (s *Snapshot) ControllerOf(pod *Pod) *Controller {
	return s.Controller(pod.Owner.Kind, pod.Namespace, pod.Owner.Name)
}

// WorkloadOf returns the Deployment that a pod belongs to, or else its controller, or nil.
// Where a ReplicaSet is missing, as it is from most files, the Deployments' selectors decide.
func (s *Snapshot) WorkloadOf(pod *Pod) *Controller {
	owner := s.ControllerOf(pod)
	switch {
	case pod.Owner.Kind != KindReplicaSet:
		return owner
	case owner != nil:
		return cmp.Or(s.Controller(KindDeployment, owner.Namespace, owner.Deployment), owner)
	}
	for _, d := range s.Deployments {
		if d.Namespace == pod.Namespace && d.Selector.Matches(pod.Labels.Set) {
			return d.Controller
		}
	}
	return nil
}
