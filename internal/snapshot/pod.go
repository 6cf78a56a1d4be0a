package snapshot

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/api"
)

// The Cluster Autoscaler's pod annotations.
const (
	SafeToEvictAnnotation  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeLocalVolumes       = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	scaleUpDelay           = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
	evictDaemon            = "cluster-autoscaler.kubernetes.io/enable-ds-eviction"
	DaemonSetPodAnnotation = "cluster-autoscaler.kubernetes.io/daemonset-pod"
)

// slowKubeletMargin is the Cluster Autoscaler's allowance for a slow kubelet.
const slowKubeletMargin = 30 * time.Second

// Pod is a pod that has not finished.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	Labels          *Labels
	Shape           *Shape
	// Mounts is nil for a pod without PVCs.
	Mounts *Mounts
	// Membership is nil for a pod that names no PodGroup and no ProvisioningRequest.
	Membership *Membership
	// Owner is its controller, or zero.
	Owner   Owner
	Created time.Time

	// Node is where it is bound, or empty.
	Node string
	// Verdict is the scheduler's message about a pod that it has not bound.
	Verdict string
	// VerdictAt is when the scheduler bound it, or first turned it down, in Unix seconds. Zero is unknown.
	VerdictAt int64
	// Queued is an unschedulable pod's resourceVersion, which orders such pods as the scheduler tried them. Zero is unknown.
	Queued uint64
	// Nominated is the node on which the scheduler holds a place for it.
	Nominated string
	// Delay is how old it must be before a node is added for it.
	Delay time.Duration
	// Deadline is until when a terminating pod is waited for, well past its grace period.
	Deadline time.Time
	// EndsAt is when that grace period is over, in Unix seconds.
	EndsAt int64

	// Pinned is the annotation that forbids its eviction, if it has one.
	Pinned string
	// PinnedUntil is when that ends, in Unix seconds. Zero is never.
	PinnedUntil int64
	// EvictionWindow is the text of the annotation that says when it may be evicted, if it has one.
	EvictionWindow string
	// ReadySince is when it last became Ready, in Unix seconds. Zero is unknown.
	ReadySince int64
	// RestartedFor is the drain that last restarted its Deployment before it was made, if any.
	RestartedFor string
	// IndexFailures is how often its index of a Job has failed.
	IndexFailures int
	// LocalVolume names a volume whose data would be lost with the node.
	LocalVolume string
	Unclear     Unclear

	// The flags stand together, which saves a sixth of a pod's memory.

	// Unschedulable says that the scheduler has found no node for it.
	Unschedulable bool
	// Steered says that Nominated is Sluice's own doing.
	Steered bool
	// Gated says that the scheduler may not look at it yet.
	Gated bool
	// DaemonOrMirror says that it belongs to its node and goes with it: a DaemonSet or mirror pod.
	DaemonOrMirror bool
	// Terminating says that it has a deletion timestamp.
	Terminating bool
	// SafeToEvict says that its owner has waived the usual reasons to keep its node.
	SafeToEvict bool
	// Unready says that it runs and reports that it is not Ready.
	Unready bool
	// Pending says that its containers have yet to start.
	Pending bool
	// AllowsDowntime says that it may be evicted however few of its siblings are Ready.
	AllowsDowntime bool
	// Edited says that its spec has changed since its creation, as by a resize in place.
	Edited bool
	// Autoscaler says that it runs the Cluster Autoscaler's image, and is not annotated to be ignored.
	Autoscaler bool
	// Dismiss says that this DaemonSet pod is to be evicted before its node goes, so that it can shut down gracefully.
	Dismiss Dismissal
	// OnHostPath says that LocalVolume is a hostPath. Otherwise all such volumes are emptyDirs.
	OnHostPath bool
}

// Dismissal says when a DaemonSet's pod is evicted from a node that goes.
type Dismissal uint8

// The values follow the Cluster Autoscaler's defaults and its annotation.
const (
	DismissNever Dismissal = iota
	// DismissIfOccupied: only if the node had other pods to evict.
	DismissIfOccupied
	DismissAlways
)

// Key returns "namespace/name".
func (p *Pod) Key() string { return p.Namespace + "/" + p.Name }

// Holds reports whether the pod must be gone before its node may go.
func (p *Pod) Holds(now time.Time) bool {
	return !p.DaemonOrMirror && (!p.Terminating || now.Before(p.Deadline))
}

// Preempting reports whether the scheduler has nominated a node for the pod, as it does to preempt others there.
func (p *Pod) Preempting() bool { return p.Nominated != "" && !p.Steered }

// Ready reports whether the pod serves. One from a file without a status does.
func (p *Pod) Ready() bool { return p.Node != "" && !p.Terminating && !p.Pending && !p.Unready }

// ComparePods orders pods by namespace and name.
func ComparePods(a, b *Pod) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// Finished reports whether a pod has ended for good, and so uses no capacity.
func Finished(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

// Unschedulable reports whether the scheduler has tried a pod and found no node for it.
func Unschedulable(p *corev1.Pod) bool {
	return p.Spec.NodeName == "" && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
	})
}

// PodOf converts a pod.
func (in *Interner) PodOf(p *corev1.Pod) *Pod {
	pod := &Pod{
		Namespace:  in.text(p.Namespace),
		Name:       in.packed(p.Name),
		UID:        types.UID(in.packed(string(p.UID))),
		Labels:     in.labelsOf(p.Labels),
		Created:    p.CreationTimestamp.Time,
		Node:       in.text(p.Spec.NodeName),
		Mounts:     mountsOf(p),
		Membership: membershipOf(p),
		Pending:    p.Status.Phase == corev1.PodPending && p.Spec.NodeName != "",
		Edited:     p.Generation > 1,
		Autoscaler: runsAutoscaler(&p.Spec) && !api.Permits(p.Annotations, api.IgnoreAnnotation),
	}
	owner := ownerOf(p)
	pod.Owner = Owner{Kind: in.text(owner.Kind), Name: in.text(owner.Name)}
	pod.LocalVolume, pod.OnHostPath = localVolumeOf(p)
	pod.readAnnotations(p)
	pod.readReadiness(p)
	in.readVerdict(pod, p)
	if p.DeletionTimestamp != nil {
		pod.readTermination(p)
	}
	if pod.Node == "" {
		pod.readScheduling(p)
	}
	pod.Shape = in.shapeOf(p, pod.DaemonOrMirror && pod.Node != "")
	return pod
}

func (p *Pod) readReadiness(from *corev1.Pod) {
	for _, c := range from.Status.Conditions {
		switch {
		case c.Type != corev1.PodReady:
		case c.Status != corev1.ConditionTrue:
			p.Unready = true
		case !c.LastTransitionTime.IsZero():
			p.ReadySince = c.LastTransitionTime.Unix()
		}
	}
}

func (in *Interner) readVerdict(p *Pod, from *corev1.Pod) {
	i := slices.IndexFunc(from.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	if i < 0 {
		return
	}
	scheduled := &from.Status.Conditions[i]
	if !scheduled.LastTransitionTime.IsZero() {
		p.VerdictAt = scheduled.LastTransitionTime.Unix()
	}
	if p.Node == "" {
		p.Verdict = in.text(scheduled.Message)
	}
}

func (p *Pod) readTermination(from *corev1.Pod) {
	stated := cmp.Or(from.DeletionGracePeriodSeconds, from.Spec.TerminationGracePeriodSeconds)
	graceSeconds := min(ptr.Deref(stated, corev1.DefaultTerminationGracePeriodSeconds), 1<<31)
	p.Terminating = true
	p.EndsAt = from.DeletionTimestamp.Unix()
	p.Deadline = from.DeletionTimestamp.Add(time.Duration(graceSeconds)*time.Second + slowKubeletMargin)
}

func (p *Pod) readScheduling(from *corev1.Pod) {
	p.Unschedulable = Unschedulable(from)
	if p.Unschedulable {
		p.Queued, _ = strconv.ParseUint(from.ResourceVersion, 10, 64) // its last write is the scheduler's verdict
	}
	p.Gated = len(from.Spec.SchedulingGates) > 0
	p.Nominated = from.Status.NominatedNodeName
	if p.Nominated != "" {
		owners := api.Owners(&from.ObjectMeta, "status", "nominatedNodeName")
		p.Steered = len(owners) == 1 && owners[0].Manager == api.FieldManager
	}
	// As in the Cluster Autoscaler, a value that does not parse is no delay.
	p.Delay, _ = time.ParseDuration(strings.TrimSpace(from.Annotations[scaleUpDelay]))
}
