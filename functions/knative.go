package functions

import (
	"errors"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
)

// change is what an ApiServerSource saw happen to an object.
type change int

const (
	added change = iota
	updated
	deleted
)

// typeMeta and objectMeta are the little that handlers read of any object.
// Decoding the real API types would cost several times as much.
type typeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

type objectMeta struct {
	events.Ref
	Generation        int64     `json:"generation"`
	DeletionTimestamp string    `json:"deletionTimestamp"`
	Labels            appLabels `json:"labels"`
}

type condition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
	Reason string `json:"reason"`
}

// watchedKind returns the kind if a plan reads it, else nil. The group counts,
// since other projects also have kinds named Node or Pool.
func (t typeMeta) watchedKind() (*kube.Kind, error) {
	if t.Kind == "" {
		return nil, errors.New("data: kind is missing")
	}
	group, _, grouped := strings.Cut(t.APIVersion, "/")
	if !grouped {
		group = ""
	}
	var found *kube.Kind
	for _, kind := range cluster.Kinds {
		named := kind.Name == t.Kind && (t.APIVersion == "" || group == kind.GroupVersion.Group)
		// A kind may be watched in two versions.
		if named && (found == nil || t.APIVersion == kind.GroupVersion.String()) {
			found = kind
		}
	}
	return found, nil
}

// resourceHandler handles Resource mode, where the data is the whole object.
func resourceHandler(c change) handler {
	return func(e *event.Event) (*engine.Trigger, error) {
		t, err := resourceType(e)
		if err != nil {
			return nil, err
		}
		if t.ofClusterAPI() {
			return clusterAPIResource(t.Kind, e)
		}
		kind, err := t.watchedKind()
		if err != nil {
			return nil, err
		}
		switch kind {
		case nil:
			_, err := decodeData[struct{}](e)
			return nil, err
		case kube.Pods:
			return podResource(c, e)
		case kube.Deployments:
			return deploymentResource(c, e)
		case kube.Nodes:
			return nodeResource(e)
		default:
			return anyResource(kind, e)
		}
	}
}

// resourceType prefers the adapter's extensions, which save a reading of the data.
func resourceType(e *event.Event) (typeMeta, error) {
	var t typeMeta
	t.Kind, _ = e.Extensions()["kind"].(string)
	t.APIVersion, _ = e.Extensions()["apiversion"].(string)
	if t.Kind == "" || t.APIVersion == "" {
		return decodeData[typeMeta](e)
	}
	return t, nil
}

// anyResource asks for a pass whatever became of the object.
func anyResource(kind *kube.Kind, e *event.Event) (*engine.Trigger, error) {
	obj, err := decodeData[struct {
		Metadata events.Ref `json:"metadata"`
	}](e)
	if err != nil {
		return nil, err
	}
	return lookAt(kind, obj.Metadata, true)
}

// referenceHandler handles Reference mode, where the data only names the object.
func referenceHandler(c change) handler {
	return func(e *event.Event) (*engine.Trigger, error) {
		ref, err := decodeData[struct {
			typeMeta
			events.Ref
		}](e)
		if err != nil {
			return nil, err
		}
		if ref.ofClusterAPI() {
			return rereadGroups(ref.Kind, ref.Ref, true)
		}
		kind, err := ref.watchedKind()
		if kind == nil {
			return nil, err
		}
		return lookAt(kind, ref.Ref, kind != kube.Pods || podReferenceMatters(c))
	}
}
