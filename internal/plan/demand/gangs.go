package demand

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Gang is the waiting pods of a PodGroup, whose scheduler binds none until it can bind enough.
type Gang struct {
	Object string
	// Needed must all get a node. Further ones get theirs like any other pod, once those have.
	Needed, Further []*snapshot.Pod
	// TurnedDown is one that the scheduler has found no node for.
	TurnedDown *snapshot.Pod
}

// Gangs returns those that need nodes now, high priority and old ones first. It reports the others.
func Gangs(c *state.Cluster) []*Gang {
	waiting := map[*snapshot.PodGroup][]*snapshot.Pod{}
	var groups []*snapshot.PodGroup
	for _, pod := range c.Survey.Unbound {
		group := c.Survey.GangOf(pod)
		if group == nil || pod.Terminating || pod.DaemonOrMirror {
			continue
		}
		if waiting[group] == nil {
			groups = append(groups, group)
		}
		waiting[group] = append(waiting[group], pod)
	}
	if len(groups) == 0 {
		return nil
	}
	bound := boundMembers(&c.View)
	var gangs []*Gang
	for _, group := range groups {
		if gang := gangOf(c, group, waiting[group], bound[group]+group.Succeeded); gang != nil {
			gangs = append(gangs, gang)
		}
	}
	slices.SortStableFunc(gangs, func(a, b *Gang) int {
		x, y := a.TurnedDown, b.TurnedDown
		return cmp.Or(cmp.Compare(y.Shape.Priority, x.Shape.Priority), x.Created.Compare(y.Created))
	})
	return gangs
}

func boundMembers(v *state.View) map[*snapshot.PodGroup]int {
	bound := map[*snapshot.PodGroup]int{}
	for _, n := range v.Survey.Nodes {
		for _, pod := range n.Pods {
			if group := v.Survey.GangOf(pod); group != nil && !pod.Terminating {
				bound[group]++
			}
		}
	}
	return bound
}

// gangOf returns nil if no node is to be added for the group now.
func gangOf(c *state.Cluster, group *snapshot.PodGroup, waiting []*snapshot.Pod, placed int) *Gang {
	// Volcano marks only some members: those that it could have placed are "Schedulable".
	first := slices.IndexFunc(waiting, func(pod *snapshot.Pod) bool { return pod.Unschedulable })
	if first < 0 {
		return nil
	}
	gang := &Gang{Object: reason.Object("podgroup", group.Namespace, group.Name), TurnedDown: waiting[first]}
	for _, pod := range waiting {
		if refusal := refusalOf(&c.View, pod); refusal != nil {
			c.ReportStuck(Entries(waiting, c.BackingOff(refusal.Object, refusal.Failure).Reason())...)
			return nil
		}
	}
	started := placed > 0
	var members []*snapshot.Pod
	for _, pod := range waiting {
		if placeIfNominated(c, pod) {
			placed++
		} else if needsNode(c, pod, true) {
			members = append(members, pod)
		}
	}
	needed := max(0, group.MinMembers-placed)
	// Members that have finished count for the scheduler, and are not in the snapshot.
	if needed > len(members) && !started {
		c.ReportWaiting(Entries(members, reason.For(events.CodeAllOrNone, gang.Object,
			"PodGroup %s needs %d pods, and only %d can be scheduled", group.Name, group.MinMembers, placed+len(members)))...)
		return nil
	}
	slices.SortStableFunc(members, func(a, b *snapshot.Pod) int { return cmp.Compare(b.Shape.Priority, a.Shape.Priority) })
	needed = min(needed, len(members))
	gang.Needed, gang.Further = members[:needed], members[needed:]
	return gang
}
