package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

// followBuilds records the machines that may be slow to build. One that is counts as capacity
// until the build timeout, or for a provision timeout after its build has ended, to register.
func (e *entry) followBuilds(next *api.Reading, obs Observation, registered map[string]bool) {
	building := map[string]bool{}
	for _, m := range obs.Group.Building {
		building[m.ID] = true
		// Polls are frequent enough to see every build that comes near the provision timeout.
		age, until := obs.At.Sub(e.created(m)), e.created(m).Add(e.ProvisionTimeout)
		if age >= e.ProvisionTimeout/2 {
			until = e.created(m).Add(max(e.BuildTimeout, e.ProvisionTimeout))
		}
		next.SlowBuilds = append(next.SlowBuilds, api.SlowBuild{Machine: m.ID, Node: m.Name, Until: api.At(until)})
		if age >= e.ProvisionTimeout && obs.At.Before(until) {
			addProblem(next, api.Reason{Code: events.CodeSlowBuild, Message: fmt.Sprintf(
				"the provider is still building machine %s after %s; it counts as capacity until %s",
				cmp.Or(m.Name, m.ID), e.ProvisionTimeout, until.UTC().Format(time.RFC3339))})
		}
	}
	for _, b := range e.Reading.SlowBuilds {
		if !building[b.Machine] && !registered[b.Machine] && obs.At.Before(b.Until.Time) {
			b.Until = api.At(api.Earliest(b.Until.Time, obs.At.Add(e.ProvisionTimeout)))
			next.SlowBuilds = append(next.SlowBuilds, b)
		}
	}
	slices.SortFunc(next.SlowBuilds, func(a, b api.SlowBuild) int { return strings.Compare(a.Machine, b.Machine) })
}

// slowBuildUntil is zero for a machine that is not among them.
func slowBuildUntil(builds []api.SlowBuild, machine string) time.Time {
	for _, b := range builds {
		if b.Machine == machine {
			return b.Until.Time
		}
	}
	return time.Time{}
}

// unlistedBuilds counts the slow builds that are still awaited, and are no members yet.
func unlistedBuilds(builds []api.SlowBuild, obs Observation) int {
	count := 0
	for _, b := range builds {
		member := slices.ContainsFunc(obs.Group.Members, func(m provider.Member) bool { return m.ID == b.Machine })
		if !member && obs.At.Before(b.Until.Time) {
			count++
		}
	}
	return count
}

// addProblem keeps one example of each kind, to bound the record.
func addProblem(r *api.Reading, problem api.Reason) {
	if !slices.ContainsFunc(r.Problems, func(p api.Reason) bool { return p.Code == problem.Code }) {
		r.Problems = append(r.Problems, problem)
	}
}
