package functions

import (
	"slices"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider/clusterapi"
)

// ofClusterAPI reports whether groups are read from this kind. The group counts,
// since other projects also have a Cluster or a MachineSet.
func (t typeMeta) ofClusterAPI() bool {
	return strings.HasPrefix(t.APIVersion, clusterapi.Group+"/") && slices.Contains(clusterapi.Kinds, t.Kind)
}

// clusterAPIResource cannot tell a status update from a new annotation, which
// may pause a group and leaves its generation alone. So nearly all count.
func clusterAPIResource(kind string, e *event.Event) (*engine.Trigger, error) {
	obj, err := decodeData[struct {
		Metadata struct {
			events.Ref
			Labels struct {
				ControlPlane *string `json:"cluster.x-k8s.io/control-plane"`
			} `json:"labels"`
		} `json:"metadata"`
	}](e)
	if err != nil {
		return nil, err
	}
	return rereadGroups(kind, obj.Metadata.Ref, kind != clusterapi.KindMachine || obj.Metadata.Labels.ControlPlane == nil)
}

// rereadGroups asks for a pass that reads Cluster API's groups afresh. It carries
// no hint: they are read live, and perhaps from another cluster.
func rereadGroups(kind string, ref events.Ref, relevant bool) (*engine.Trigger, error) {
	trigger, err := lookAt(&kube.Kind{Name: kind, Namespaced: true}, ref, relevant)
	if trigger == nil {
		return nil, err
	}
	return &engine.Trigger{Reread: []api.Cloud{api.CloudClusterAPI}}, nil
}
