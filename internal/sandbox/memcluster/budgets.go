package memcluster

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// disruptionTimeout is how long a pod counts as evicted if it is not then deleted.
const disruptionTimeout = 2 * time.Minute

// evict deletes a pod if its budget allows. As on a real server, the budget is
// charged before the preconditions are checked, so a wrong UID still costs a
// disruption until disruptionTimeout. A dry run costs none.
func (s *store) evict(namespace, name string, opts metav1.DeleteOptions, dryRun bool) error {
	e, err := s.get(pods, namespace, name)
	if err != nil {
		return err
	}
	if pod := e.object.(*corev1.Pod); isActive(pod) && pod.Status.Phase != corev1.PodPending {
		if err := s.chargeBudget(pod, dryRun); err != nil {
			return err
		}
	}
	if dryRun {
		return nil
	}
	_, err = s.delete(pods, namespace, name, opts)
	return err
}

func (s *store) chargeBudget(pod *corev1.Pod, dryRun bool) error {
	var budget *policyv1.PodDisruptionBudget
	for _, candidate := range all[*policyv1.PodDisruptionBudget](s, budgets) {
		if !coverage(candidate)(pod) {
			continue
		}
		if budget != nil {
			return statusError(http.StatusInternalServerError, "",
				"This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.")
		}
		budget = candidate.DeepCopy()
	}
	switch {
	case budget == nil, !isReady(pod) && admitsUnready(budget):
		return nil
	case budget.Status.ObservedGeneration < budget.Generation:
		return budgetRefusal(10, fmt.Sprintf("The disruption budget %s is still being processed by the server.", budget.Name))
	case budget.Status.DisruptionsAllowed <= 0:
		return budgetRefusal(0, fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently",
			budget.Name, budget.Status.DesiredHealthy, budget.Status.CurrentHealthy))
	case dryRun:
		return nil
	}
	budget.Status.DisruptionsAllowed--
	if budget.Status.DisruptedPods == nil {
		budget.Status.DisruptedPods = map[string]metav1.Time{}
	}
	budget.Status.DisruptedPods[pod.Name] = s.now()
	_, err := s.updateStatus(budgets, budget)
	return err
}

// admitsUnready says whether a pod that is not ready may go free of charge.
func admitsUnready(budget *policyv1.PodDisruptionBudget) bool {
	return ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow ||
		budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy
}

func budgetRefusal(retryAfterSeconds int, cause string) error {
	err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", retryAfterSeconds)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: cause}}
	return err
}

func coverage(budget *policyv1.PodDisruptionBudget) func(*corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return func(pod *corev1.Pod) bool {
		return err == nil && pod.Namespace == budget.Namespace && selector.Matches(labels.Set(pod.Labels))
	}
}

func (s *store) syncBudgets() error {
	for _, budget := range all[*policyv1.PodDisruptionBudget](s, budgets) {
		budget = new(*budget)
		budget.Status = s.budgetStatus(budget)
		if _, err := s.updateStatus(budgets, budget); err != nil {
			return fmt.Errorf("update PodDisruptionBudget %s: %w", keyOf(budget), err)
		}
	}
	return nil
}

func (s *store) budgetStatus(budget *policyv1.PodDisruptionBudget) policyv1.PodDisruptionBudgetStatus {
	status := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation}
	var covered []*corev1.Pod
	covers := coverage(budget)
	for _, e := range s.objects[pods] {
		pod := e.object.(*corev1.Pod)
		if !covers(pod) {
			continue
		}
		covered = append(covered, pod)
		switch evictedAt, evicted := budget.Status.DisruptedPods[pod.Name]; {
		case pod.DeletionTimestamp != nil:
		case evicted && s.clock.Since(evictedAt.Time) < disruptionTimeout:
			if status.DisruptedPods == nil {
				status.DisruptedPods = map[string]metav1.Time{}
			}
			status.DisruptedPods[pod.Name] = evictedAt
		case isReady(pod):
			status.CurrentHealthy++
		}
	}
	status.ExpectedPods, status.DesiredHealthy = s.budgetTarget(budget.Spec, covered)
	if status.ExpectedPods > 0 {
		status.DisruptionsAllowed = max(0, status.CurrentHealthy-status.DesiredHealthy)
	}
	return status
}

// budgetTarget returns zeros, which allow no disruption, when it cannot tell.
func (s *store) budgetTarget(spec policyv1.PodDisruptionBudgetSpec, covered []*corev1.Pod) (expected, desired int32) {
	if spec.MinAvailable != nil && spec.MinAvailable.Type == intstr.Int {
		return int32(len(covered)), spec.MinAvailable.IntVal
	}
	expected = s.expectedReplicas(covered)
	amount, err := intstr.GetScaledValueFromIntOrPercent(cmp.Or(spec.MinAvailable, spec.MaxUnavailable), int(expected), true)
	switch {
	case err != nil:
		return 0, 0
	case spec.MinAvailable != nil:
		return expected, int32(amount)
	}
	return expected, max(0, expected-int32(amount))
}

// expectedReplicas adds up the scale of the pods' controllers. Pods without one
// are left out, and a controller without a scale makes the sum unknown: zero.
func (s *store) expectedReplicas(covered []*corev1.Pod) int32 {
	var sum int32
	counted := map[types.UID]bool{}
	for _, pod := range covered {
		ref := metav1.GetControllerOfNoCopy(pod)
		if ref == nil || counted[ref.UID] {
			continue
		}
		counted[ref.UID] = true
		if set, _ := s.controllerOf(pod, replicaSets); set != nil {
			sum += *set.(*appsv1.ReplicaSet).Spec.Replicas
		} else if set, _ := s.controllerOf(pod, statefulSets); set != nil {
			sum += *set.(*appsv1.StatefulSet).Spec.Replicas
		} else {
			return 0
		}
	}
	return sum
}
