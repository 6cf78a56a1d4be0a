package source

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/google/uuid"

	"sluice.dev/sluice/events"
)

const eventSource = "/sluice/source"

// eventFor makes one event of notes of one type.
func eventFor(batch []note, now time.Time) (event.Event, error) {
	e := event.New()
	e.SetSource(eventSource)
	e.SetID(uuid.NewString())
	e.SetTime(now)
	e.SetType(batch[0].eventType)
	if e.Type() != events.TypeTick {
		ref := batch[0].change.Ref
		e.SetSubject(strings.TrimPrefix(ref.Namespace+"/"+ref.Name, "/"))
		if e.Type() == events.TypeDeploymentChange {
			err := e.SetData(event.ApplicationJSON, events.DeploymentChange(batch[0].change))
			return e, err
		}
		err := e.SetData(event.ApplicationJSON, ref)
		return e, err
	}
	var tick events.Tick
	for _, n := range batch {
		if n.change.Kind != "" {
			tick.Changed = append(tick.Changed, n.change)
		}
	}
	slices.SortFunc(tick.Changed, func(a, b events.Change) int { return cmp.Compare(a.Kind, b.Kind) })
	err := e.SetData(event.ApplicationJSON, tick)
	return e, err
}
