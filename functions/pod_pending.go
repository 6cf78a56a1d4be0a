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
	Metadata objectMeta `json:"metadata"`
	Spec     struct {
		NodeName string `json:"nodeName"`
	} `json:"spec"`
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
	return lookAt(kube.Pods, p.Metadata.Ref, c == deleted || p.leaving() || p.unschedulable())
}

// leaving reports that the pod gives up its room, or its claim to some.
func (p *pod) leaving() bool {
	return p.Metadata.DeletionTimestamp != "" || p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func (p *pod) unschedulable() bool {
	return p.Spec.NodeName == "" && slices.Contains(p.Status.Conditions, condition{
		Type: string(corev1.PodScheduled), Status: string(corev1.ConditionFalse), Reason: corev1.PodReasonUnschedulable,
	})
}
