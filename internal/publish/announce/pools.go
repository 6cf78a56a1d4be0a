package announce

import (
	"fmt"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
)

// findResizes tells of each confirmed size that has changed, and notes how the open operations came about.
func (f *finder) findResizes() {
	for i := range f.Decision.Ledger.Groups {
		g := &f.Decision.Ledger.Groups[i]
		if before := f.Before.Spec.Group(g.Key); before != nil && before.Known() && before.Size != g.Size {
			f.tellResize(before, g)
		}
		if g.Operation != nil {
			f.news.Resizes = append(f.news.Resizes, f.originOf(g.Pool, g.Operation))
		}
	}
}

// originOf is this round, unless an earlier one has opened the operation.
func (f *finder) originOf(pool string, op *api.Operation) api.ResizeOrigin {
	known := f.Before.Spec.Outbox.Resizes
	if i := slices.IndexFunc(known, func(o api.ResizeOrigin) bool { return o.Key == op.Key }); i >= 0 {
		return known[i]
	}
	var reasons []api.ObjectReason
	for _, planned := range f.Decision.Plan.Resizes {
		if planned.Pool != pool || planned.From != op.From {
			continue
		}
		for _, why := range brief(planned.Reasons) {
			reasons = append(reasons, api.ObjectReason{Reason: reason.Stored(why), Object: why.Object})
		}
	}
	return api.ResizeOrigin{Key: op.Key, Reasons: reasons, Cause: f.Cause}
}

func (f *finder) tellResize(before, after *api.Group) {
	object := reason.Pool(after.Pool)
	data := events.PoolResized{Pool: after.Pool, From: before.Size, To: after.Size, Reasons: []events.Reason{}}
	t := transition{eventType: events.TypePoolResized, subject: object, pool: after.Pool}
	switch op := before.Operation; {
	case op != nil && op.To == after.Size:
		origin := f.originOf(after.Pool, op)
		data.Key = op.Key
		t.cause = origin.Cause
		for _, why := range origin.Reasons {
			data.Reasons = append(data.Reasons, reason.About(why.Object, why.Reason))
		}
	case before.GivenUp != nil && *before.GivenUp == after.Size:
		data.Reasons = append(data.Reasons, reason.For(events.CodeLateRequest, object, "a request that had been given up has landed"))
	default:
		data.Reasons = append(data.Reasons, reason.For(events.CodeSizeAdopted, object, "someone else has resized the pool"))
	}
	t.reason, t.data = firstCode(data.Reasons), dataOf(data)
	f.tell(t)
}

func (f *finder) findFailedPools() {
	var states []state
	for _, p := range f.Decision.Pools {
		name := p.Pool.Name
		for _, failure := range p.Failures {
			gist := fmt.Sprint(failure.Reason.Code, " ", failure.Count)
			again := func(s state) bool { return s.subject == reason.Pool(name) && s.gist == gist }
			if slices.ContainsFunc(states, again) {
				continue
			}
			states = append(states, state{subject: reason.Pool(name), gist: gist, event: func() transition {
				data := events.PoolFailed{
					Pool: name, Failures: failure.Count, Reasons: brief([]events.Reason{reason.About(reason.Pool(name), failure.Reason)}),
				}
				if failure.RetryAt.After(f.Now) {
					data.RetryAt = new(failure.RetryAt.UTC())
				}
				return transition{pool: name, reason: failure.Reason.Code, data: dataOf(data)}
			}})
		}
	}
	f.follow(events.TypePoolFailed, states, len(states))
}
