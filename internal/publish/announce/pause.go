package announce

import (
	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// wholeCluster is the subject of a pause and of its end.
const wholeCluster = "cluster"

func (f *finder) findPause() {
	told := f.announced(events.TypePaused)
	switch paused := f.Decision.Paused; {
	case paused && len(told) > 0:
		f.keep(told...)
	case paused:
		data := events.Paused{Resizing: []string{}}
		for _, g := range f.Decision.Ledger.Groups {
			if g.Operation != nil {
				data.Resizing = append(data.Resizing, g.Pool)
			}
		}
		f.tell(transition{eventType: events.TypePaused, subject: wholeCluster, data: dataOf(data)})
		f.keep(api.Announced{Type: events.TypePaused, Subject: wholeCluster, Since: api.At(f.Now)})
	case len(told) > 0:
		f.tell(transition{eventType: events.TypeResumed, subject: wholeCluster, data: dataOf(events.Resumed{Since: told[0].Since.UTC()})})
	}
}
