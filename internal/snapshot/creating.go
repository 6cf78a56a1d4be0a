package snapshot

import (
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/api"
)

// Creating is what a Job or a StatefulSet has yet to create.
type Creating struct {
	Template *corev1.PodTemplateSpec
	// Wanted is how many pods it wants at once, and Reported how many its status counts.
	Wanted, Reported int
	// AwaitsTermination says that a pod has no successor until it has ended.
	AwaitsTermination bool

	// The rest is a StatefulSet's.

	// Ordered says that it makes each pod only once the one before is Ready.
	Ordered      bool
	FirstOrdinal int
	// Claims are the templates from which each pod gets its PVCs.
	Claims []*PVC
}

// creatingOfJob returns nil if the Job has all the pods that it wants.
func creatingOfJob(j *batchv1.Job) *Creating {
	ending := slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && c.Type != batchv1.JobSuspended
	})
	// A Job that another controller manages, as MultiKueue does, may run in another cluster.
	elsewhere := ptr.Deref(j.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName
	if ending || elsewhere || ptr.Deref(j.Spec.Suspend, false) || j.DeletionTimestamp != nil || j.Status.CompletionTime != nil {
		return nil
	}
	succeeded := int(j.Status.Succeeded) + len(ptr.Deref(j.Status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{}).Succeeded)
	wanted := int(ptr.Deref(j.Spec.Parallelism, 1))
	switch {
	case j.Spec.Completions != nil:
		wanted = min(wanted, int(*j.Spec.Completions)-succeeded-countIndexes(ptr.Deref(j.Status.FailedIndexes, "")))
	case succeeded > 0:
		return nil // its queue of work is empty
	}
	if wanted <= int(j.Status.Active) {
		return nil
	}
	policy := batchv1.TerminatingOrFailed
	if j.Spec.PodFailurePolicy != nil {
		policy = batchv1.Failed
	}
	return &Creating{
		Template: new(j.Spec.Template), Wanted: wanted, Reported: int(j.Status.Active),
		AwaitsTermination: ptr.Deref(j.Spec.PodReplacementPolicy, policy) == batchv1.Failed,
	}
}

// countIndexes counts those of a list such as "1,3-5".
func countIndexes(list string) (n int) {
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr == nil && lastErr == nil {
			n += last - first + 1
		}
	}
	return n
}

// creatingOfStatefulSet returns nil if it has made all of its pods. One that wants none keeps its template, for a CapacityBuffer.
func creatingOfStatefulSet(s *appsv1.StatefulSet, replicas int) *Creating {
	if replicas > 0 && s.Status.ObservedGeneration >= s.Generation && int(s.Status.Replicas) >= replicas {
		return nil
	}
	c := &Creating{
		Template: new(s.Spec.Template), Wanted: replicas, Reported: int(s.Status.Replicas), AwaitsTermination: true,
		Ordered:      s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement,
		FirstOrdinal: int(ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start),
	}
	for _, claim := range s.Spec.VolumeClaimTemplates {
		// The controller puts the claim in the place of a volume of that name.
		replaced := func(v corev1.Volume) bool { return v.Name == claim.Name }
		c.Template.Spec.Volumes = slices.DeleteFunc(slices.Clone(c.Template.Spec.Volumes), replaced)
		claim.Namespace = s.Namespace
		c.Claims = append(c.Claims, PVCOf(&claim))
	}
	return c
}

// CronJob is a batch/v1 CronJob.
type CronJob struct {
	Namespace, Name string
	Unclear         Unclear
	// Job is its next run. It is nil, and the rest zero, unless nodes are to be Ready for that.
	Job                *Creating
	Schedule, TimeZone string
	// LastRun is when the last was due.
	LastRun time.Time
}

// CronJobOf converts a CronJob.
func CronJobOf(c *batchv1.CronJob) *CronJob {
	out := &CronJob{Namespace: c.Namespace, Name: c.Name}
	ahead := out.Unclear.permits(c.Annotations, api.ScaleAheadAnnotation)
	// The next run then takes the place of the present one, or does not happen.
	alone := c.Spec.ConcurrencyPolicy == batchv1.ForbidConcurrent || c.Spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent
	if !ahead || ptr.Deref(c.Spec.Suspend, false) || c.DeletionTimestamp != nil || alone && len(c.Status.Active) > 0 {
		return out
	}
	out.Job = creatingOfJob(&batchv1.Job{Spec: c.Spec.JobTemplate.Spec})
	out.Schedule, out.TimeZone = c.Spec.Schedule, ptr.Deref(c.Spec.TimeZone, "")
	out.LastRun = c.CreationTimestamp.Time
	if last := c.Status.LastScheduleTime; last != nil {
		out.LastRun = last.Time
	}
	return out
}
