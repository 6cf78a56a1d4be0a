package functions

import (
	"github.com/cloudevents/sdk-go/v2/event"

	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
)

func nodeChanged(e *event.Event) (*engine.Trigger, error) { return shortForm(kube.Nodes, e) }

// nodeResource lets every event through. An event carries no earlier state, so
// a heartbeat looks the same as a node that has just become Ready.
func nodeResource(e *event.Event) (*engine.Trigger, error) { return anyResource(kube.Nodes, e) }
