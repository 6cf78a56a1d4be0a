package announce

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
)

func (f *finder) findRemovedNodes() {
	for _, r := range f.Removed {
		data := events.NodeRemoved{
			Node: r.Node, Pool: r.Pool, Machine: r.Machine, Reasons: brief([]events.Reason{reason.About("", r.Reason)}),
		}
		f.tell(transition{
			eventType: events.TypeNodeRemoved, subject: reason.Node(r.Node), pool: r.Pool, reason: r.Reason.Code, data: dataOf(data),
		})
	}
}

func (f *finder) findBlockedNodes() {
	var states []state
	blocked := map[string]bool{}
	for _, n := range f.Decision.Blocked {
		subject, code := reason.Node(n.Node), firstCode(n.Reasons)
		gist := string(code)
		if n.Requested {
			gist += " requested"
		}
		blocked[subject] = true
		states = append(states, state{subject: subject, gist: gist, event: func() transition {
			n.Reasons = brief(n.Reasons)
			return transition{pool: n.Pool, reason: code, data: dataOf(n)}
		}})
	}
	// A pause, or another node's drain, hides what blocks a node. That is no end of it.
	for _, told := range f.announced(events.TypeNodeBlocked) {
		if !blocked[told.Subject] && f.staysUnused(told) {
			states = append(states, state{subject: told.Subject, gist: told.Gist})
		}
	}
	slices.SortFunc(states, bySubject)
	f.follow(events.TypeNodeBlocked, states, maxAnnounced)
}

// staysUnused reports whether the plan keeps a node for another reason than that it is in use.
func (f *finder) staysUnused(told api.Announced) bool {
	_, _, name := reason.Split(told.Subject)
	return slices.ContainsFunc(f.Decision.Plan.Kept, func(k events.Kept) bool {
		return k.Node == name && firstCode(k.Reasons) != events.CodeInUse
	})
}
