package snapshot

import (
	"math"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// defaultBackoffLimit is the API server's default for a Job.
const defaultBackoffLimit = 6

// signalExitCodes are those of a container that SIGTERM or SIGKILL has ended.
var signalExitCodes = []int32{143, 137}

// Retries says how many evictions a Job survives. Each counts as a failed pod, unless the Job says otherwise.
type Retries struct {
	// Left is how many more pods may fail.
	Left int
	// PerIndex is how often each index may fail.
	PerIndex int
	// Never says why the Job may not survive any eviction, if so.
	Never string
}

// JobOf converts a Job.
func JobOf(j *batchv1.Job) *Controller {
	template := &j.Spec.Template
	if j.Status.CompletionTime != nil {
		template = nil
	}
	c := newController(KindJob, &j.ObjectMeta, nil, template)
	c.Replicas = 0
	c.Retries = retriesOf(j)
	c.Parallelism = int(ptr.Deref(j.Spec.Parallelism, 1))
	c.Creating = creatingOfJob(j)
	return c
}

func retriesOf(j *batchv1.Job) *Retries {
	r := &Retries{Left: math.MaxInt32, PerIndex: math.MaxInt32}
	action := actionOnEviction(j.Spec.PodFailurePolicy)
	switch {
	case j.Spec.ActiveDeadlineSeconds != nil:
		r.Never = "a pod that starts again may miss its activeDeadlineSeconds"
	case j.Spec.Completions == nil && j.Status.Succeeded > 0:
		r.Never = "it makes no more pods once one has succeeded"
	case action == batchv1.PodFailurePolicyActionFailJob || action == batchv1.PodFailurePolicyActionFailIndex:
		r.Never = "its podFailurePolicy says " + string(action)
	case action == batchv1.PodFailurePolicyActionCount:
		limit := int32(defaultBackoffLimit)
		if j.Spec.BackoffLimitPerIndex != nil {
			limit = math.MaxInt32
			r.PerIndex = int(*j.Spec.BackoffLimitPerIndex)
		}
		uncounted := ptr.Deref(j.Status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{})
		r.Left = int(ptr.Deref(j.Spec.BackoffLimit, limit)-j.Status.Failed) - len(uncounted.Failed)
	}
	return r
}

// actionOnEviction returns what a Job may do about an evicted pod. The first rule that
// matches decides. A pod's exit code is not known beforehand, so a rule on the codes
// of the signals counts against the eviction, and never for it.
func actionOnEviction(policy *batchv1.PodFailurePolicy) batchv1.PodFailurePolicyAction {
	if policy == nil {
		return batchv1.PodFailurePolicyActionCount
	}
	for _, rule := range policy.Rules {
		if slices.ContainsFunc(rule.OnPodConditions, matchesEviction) {
			return rule.Action
		}
		if rule.Action != batchv1.PodFailurePolicyActionIgnore && matchesSignal(rule.OnExitCodes) {
			return rule.Action
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

func matchesEviction(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
	return c.Type == corev1.DisruptionTarget && (c.Status == "" || c.Status == corev1.ConditionTrue)
}

func matchesSignal(codes *batchv1.PodFailurePolicyOnExitCodesRequirement) bool {
	return codes != nil && slices.ContainsFunc(signalExitCodes, func(code int32) bool {
		return slices.Contains(codes.Values, code) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
	})
}
