package functions

import (
	"fmt"
	"slices"

	"github.com/cloudevents/sdk-go/v2/event"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider/clusterapi"
)

func deploymentChanged(e *event.Event) (*engine.Trigger, error) {
	data, err := decodeData[events.DeploymentChange](e)
	switch {
	case err != nil:
		return nil, err
	case data.Kind == "" || data.Kind == kube.Deployments.Name:
		return lookAt(kube.Deployments, data.Ref, true)
	case slices.Contains(clusterapi.Kinds, data.Kind):
		return rereadGroups(data.Kind, data.Ref, true)
	}
	return nil, fmt.Errorf("data: kind is %.60q: want Deployment or one of %q", data.Kind, clusterapi.Kinds)
}

type deployment struct {
	Metadata objectMeta `json:"metadata"`
	Spec     struct {
		Replicas *int32 `json:"replicas"`
		Template struct {
			Metadata objectMeta `json:"metadata"`
			Spec     podSpec    `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64       `json:"observedGeneration"`
		Replicas           int32       `json:"replicas"`
		UpdatedReplicas    int32       `json:"updatedReplicas"`
		Conditions         []condition `json:"conditions"`
	} `json:"status"`
}

func deploymentResource(c change, e *event.Event) (*engine.Trigger, error) {
	d, err := decodeData[deployment](e)
	if err != nil {
		return nil, err
	}
	return lookAt(kube.Deployments, d.Metadata.Ref, c == deleted || !d.settled() || d.isAutoscaler())
}

// isAutoscaler reports that it looks like the Cluster Autoscaler. The event that
// brought that back may have been lost, so each one counts, however settled it looks.
func (d *deployment) isAutoscaler() bool {
	template := &d.Spec.Template
	return looksLikeAutoscaler(d.Metadata.Name, d.Metadata.Labels, template.Spec) ||
		looksLikeAutoscaler("", template.Metadata.Labels, podSpec{})
}

// settled reports that the controller has seen this spec and every pod of it
// exists. From then on the pods cause their own events.
func (d *deployment) settled() bool {
	failing := slices.ContainsFunc(d.Status.Conditions, func(c condition) bool {
		return c.Type == string(appsv1.DeploymentReplicaFailure) && c.Status == string(corev1.ConditionTrue)
	})
	return !failing && d.Metadata.DeletionTimestamp == "" &&
		d.Status.ObservedGeneration >= d.Metadata.Generation &&
		min(d.Status.Replicas, d.Status.UpdatedReplicas) >= ptr.Deref(d.Spec.Replicas, 1)
}
