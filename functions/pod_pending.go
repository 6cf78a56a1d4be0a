package functions

import (
	"slices"

	"github.com/cloudevents/sdk-go/v2/event"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
)

func podPending(e *event.Event) (*engine.Trigger, error) { return shortForm(kube.Pods, e) }

// podReferenceMatters skips only a new pod: the scheduler's verdict comes as an
// update, and a reference does not tell that update from any other.
func podReferenceMatters(c change) bool { return c != added }

type pod struct {
	Metadata struct {
		objectMeta
		Annotations protections `json:"annotations"`
	} `json:"metadata"`
	Spec   podSpec `json:"spec"`
	Status struct {
		Phase      corev1.PodPhase `json:"phase"`
		Conditions []condition     `json:"conditions"`
	} `json:"status"`
}

func podResource(c change, e *event.Event) (*engine.Trigger, error) {
	p, err := decodeData[pod](e)
	if err != nil {
		return nil, err
	}
	return lookAt(kube.Pods, p.Metadata.Ref, c == deleted || p.leaving() || p.unschedulable() || p.affectsScaleDown())
}

// protections are the annotations that say whether a pod may be evicted.
type protections struct {
	SafeToEvict  string `json:"cluster-autoscaler.kubernetes.io/safe-to-evict"`
	SafeVolumes  string `json:"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"`
	DaemonSetPod string `json:"cluster-autoscaler.kubernetes.io/daemonset-pod"`
	DoNotDisrupt string `json:"karpenter.sh/do-not-disrupt"`
	// Window protects even when it is empty.
	Window *string `json:"sluice.dev/eviction-window"`
}

// affectsScaleDown reports that a bound pod is an autoscaler, or is annotated for one.
// An event carries no earlier state, so any event may be the one that made it so.
func (p *pod) affectsScaleDown() bool {
	if p.Spec.NodeName == "" {
		return false
	}
	return p.Metadata.Annotations != protections{} || looksLikeAutoscaler("", p.Metadata.Labels, p.Spec)
}

// leaving reports that the pod frees its capacity, or no longer needs any.
func (p *pod) leaving() bool {
	return p.Metadata.DeletionTimestamp != "" || p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func (p *pod) unschedulable() bool {
	return p.Spec.NodeName == "" && slices.Contains(p.Status.Conditions, condition{
		Type: string(corev1.PodScheduled), Status: string(corev1.ConditionFalse), Reason: corev1.PodReasonUnschedulable,
	})
}
