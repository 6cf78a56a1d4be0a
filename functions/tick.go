package functions

import (
	"fmt"

	"github.com/cloudevents/sdk-go/v2/event"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/engine"
)

// MaxChanges is how many objects one tick may list. Each can cost the pass a
// request, and the newest change of each kind says all there is to say.
const MaxChanges = 64

func tick(e *event.Event) (*engine.Trigger, error) {
	trigger := &engine.Trigger{Tick: true}
	if !hasData(e) {
		return trigger, nil
	}
	data, err := decodeData[events.Tick](e)
	if err != nil {
		return nil, err
	}
	if len(data.Changed) > MaxChanges {
		return nil, fmt.Errorf("data: changed lists %d objects, and the limit is %d", len(data.Changed), MaxChanges)
	}
	for i, changed := range data.Changed {
		if changed.Kind == "" {
			return nil, fmt.Errorf("data: changed[%d]: kind is missing", i)
		}
		kind := cluster.KindNamed(changed.Kind)
		if kind == nil {
			continue // during an upgrade the source may watch more kinds than we read
		}
		hint, err := hintFor(kind, changed.Ref)
		if err != nil {
			return nil, fmt.Errorf("data: changed[%d]: %w", i, err)
		}
		trigger.Hints = append(trigger.Hints, hint)
	}
	return trigger, nil
}

// ping takes no meaning from the data, which is whatever the PingSource was
// given. Data that claims to be JSON must still be so.
func ping(e *event.Event) (*engine.Trigger, error) {
	if e.DataMediaType() == event.ApplicationJSON && hasData(e) {
		if _, err := decodeData[struct{}](e); err != nil {
			return nil, err
		}
	}
	return &engine.Trigger{Tick: true}, nil
}
