package handover

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

const gitOpsFix = "if Flux, Argo CD, Helm or an operator manages it, make the change there, " +
	"or set kustomize.toolkit.fluxcd.io/reconcile=disabled on it, or turn off Argo CD's self-heal"

// Candidate is a Deployment that may be the Cluster Autoscaler, as it is now.
type Candidate struct {
	api.Autoscaler
	// Chosen says that it is to be stopped, and Ignored that it has [api.IgnoreAnnotation].
	Chosen, Ignored bool

	// deployment is nil if there is none of that name.
	deployment *appsv1.Deployment
	// pods have not finished. Terminating ones still run.
	pods []corev1.Pod
}

func replicasOf(d *appsv1.Deployment) int32 { return ptr.Deref(d.Spec.Replicas, 1) }

func (c *Candidate) runs() bool { return c.Replicas > 0 || len(c.pods) > 0 }

// controllerLags reports whether the status of a Deployment with no replicas has yet to show that.
func (c *Candidate) controllerLags() bool {
	d := c.deployment
	return d != nil && (d.Status.ObservedGeneration < d.Generation || d.Status.Replicas > 0)
}

func (c *Candidate) owns(pod types.UID) bool {
	return slices.ContainsFunc(c.pods, func(p corev1.Pod) bool { return p.UID == pod })
}

// inspect reads a Deployment and its pods live.
func (d *Driver) inspect(ctx context.Context, a api.Autoscaler) (Candidate, error) {
	c := Candidate{Autoscaler: api.Autoscaler{Namespace: a.Namespace, Name: a.Name}}
	live := &appsv1.Deployment{}
	err := d.Client.Get(ctx, kube.Deployments, a.Namespace, a.Name, live)
	if err != nil && !apierrors.IsNotFound(err) {
		return c, fmt.Errorf("read Deployment %s: %w", a.Key(), err)
	}
	selector := labels.Nothing()
	if err == nil {
		seen := snapshot.DeploymentOf(live)
		c.deployment = live
		c.Replicas = replicasOf(live)
		c.Ignored = seen.Ignored
		selector = seen.Selector
	}
	list := &corev1.PodList{}
	beside := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.namespace", a.Namespace).String()}
	if c.deployment != nil {
		beside.LabelSelector = selector.String()
	}
	if err := d.Client.List(ctx, kube.Pods, beside, list); err != nil {
		return c, fmt.Errorf("list the pods of Deployment %s: %w", a.Key(), err)
	}
	c.pods = slices.DeleteFunc(list.Items, func(p corev1.Pod) bool {
		// Pods outlive a deleted Deployment, and its selector.
		owner := metav1.GetControllerOfNoCopy(&p)
		owned := owner != nil && owner.Name == a.Name+"-"+p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		return snapshot.Finished(&p) || !owned && !selector.Matches(labels.Set(p.Labels))
	})
	return c, nil
}

// candidates returns every Deployment that looks like the Cluster Autoscaler, at
// any size, and the others given. They are sorted.
func (d *Driver) candidates(ctx context.Context, others []api.Autoscaler) ([]Candidate, error) {
	all := slices.Clone(others)
	_, err := d.Client.ListAll(ctx, kube.Deployments, func(obj kube.Object) {
		if snapshot.DeploymentOf(obj.(*appsv1.Deployment)).Autoscaler {
			all = append(all, api.Autoscaler{Namespace: obj.GetNamespace(), Name: obj.GetName()})
		}
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b api.Autoscaler) int { return strings.Compare(a.Key(), b.Key()) })
	var found []Candidate
	for _, a := range slices.CompactFunc(all, func(a, b api.Autoscaler) bool { return a.Key() == b.Key() }) {
		c, err := d.inspect(ctx, a)
		if err != nil {
			return nil, err
		}
		found = append(found, c)
	}
	return found, nil
}

func indexOf(autoscalers []api.Autoscaler, key string) int {
	return slices.IndexFunc(autoscalers, func(a api.Autoscaler) bool { return a.Key() == key })
}

// holds reports whether a Lease is the candidate's. The holder is a host name: that
// of a pod, which may have gone, or under hostNetwork that of its node.
func (c *Candidate) holds(lease drain.OtherAutoscaler) bool {
	host, _, _ := strings.Cut(lease.Holder, "_")
	if lease.Namespace == c.Namespace && strings.HasPrefix(host, c.Name+"-") {
		return true
	}
	return slices.ContainsFunc(c.pods, func(p corev1.Pod) bool {
		return host != "" && (host == p.Name || host == p.Spec.Hostname || p.Spec.HostNetwork && host == p.Spec.NodeName)
	})
}

// scale sets a Deployment's replicas to what want makes of the present ones. One
// that does not exist is left at that.
func (d *Driver) scale(ctx context.Context, a api.Autoscaler, want func(present int32) (int32, error)) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live := &appsv1.Deployment{}
		if err := d.Client.Get(ctx, kube.Deployments, a.Namespace, a.Name, live); err != nil {
			return err
		}
		replicas, err := want(replicasOf(live))
		if err != nil || replicas == replicasOf(live) {
			return err
		}
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"replicas":%d}}`, live.ResourceVersion, replicas)
		return d.Client.Patch(ctx, kube.Deployments, a.Namespace, a.Name, patch, live)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("scale Deployment %s: %w", a.Key(), err)
	}
	return nil
}

// stopped returns nil only if, right now, none of the record's autoscalers can act.
func (s *step) stopped(ctx context.Context) error {
	var wait error
	for _, a := range s.spec.Autoscalers {
		c, err := s.inspect(ctx, a)
		switch {
		case err != nil:
			return err
		case c.Replicas > 0:
			return haltf("Deployment %s was scaled up again, to %d: %s", a.Key(), c.Replicas, gitOpsFix)
		case len(c.pods) > 0:
			// The Deployment's status would not do: it leaves out terminating pods.
			wait = &pending{
				what: fmt.Sprintf("pod %s/%s to be gone", a.Namespace, c.pods[0].Name),
				fix:  "it can resize pools while it runs, so look at its node and its finalizers",
			}
		case c.controllerLags():
			wait = &pending{
				what: fmt.Sprintf("the controller of Deployment %s to see its new size", a.Key()),
				fix:  "until then it may start a pod",
			}
		}
	}
	if wait != nil {
		return wait
	}
	leases, err := drain.OtherAutoscalers(ctx, s.Client, s.now())
	if err == nil && len(leases) > 0 {
		return &pending{
			what: fmt.Sprintf("Lease %s/%s to lapse", leases[0].Namespace, drain.AutoscalerLease), fix: leases[0].String(),
		}
	}
	return err
}
