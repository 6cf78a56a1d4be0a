package announce

import (
	"fmt"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/reason"
)

// findDryRuns tells what the Pools in mode Observe would do, where that has changed.
func (f *finder) findDryRuns() {
	var resizes, drains []state
	for _, r := range f.Decision.Plan.Resizes {
		if !r.DryRun {
			continue
		}
		resizes = append(resizes, state{subject: reason.Pool(r.Pool), gist: fmt.Sprint(r.From, " ", r.To), event: func() transition {
			data := events.PoolResized{Pool: r.Pool, From: r.From, To: r.To, DryRun: true, Reasons: brief(r.Reasons)}
			return transition{pool: r.Pool, reason: firstCode(r.Reasons), dryRun: true, data: dataOf(data)}
		}})
	}
	for _, d := range f.Decision.Plan.Drains {
		if !d.DryRun {
			continue
		}
		drains = append(drains, state{subject: reason.Node(d.Node), event: func() transition {
			data := events.NodeRemoved{Node: d.Node, Pool: d.Pool, DryRun: true, Reasons: brief(d.Reasons)}
			return transition{pool: d.Pool, reason: firstCode(d.Reasons), dryRun: true, data: dataOf(data)}
		}})
	}
	f.follow(events.TypePoolResized, resizes, len(resizes))
	f.follow(events.TypeNodeRemoved, drains, maxAnnounced)
}
