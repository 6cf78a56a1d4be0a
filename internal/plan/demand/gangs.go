package demand

import (
	"cmp"
	"fmt"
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
	warnOfHeldGroups(c)
	if len(groups) == 0 {
		return nil
	}
	bound := boundMembers(&c.View)
	var gangs []*Gang
	for _, group := range groups {
		if gang := gangOf(c, group, waiting[group], bound[group]); gang != nil {
			gangs = append(gangs, gang)
		}
	}
	slices.SortStableFunc(gangs, func(a, b *Gang) int {
		x, y := a.TurnedDown, b.TurnedDown
		return cmp.Or(cmp.Compare(y.Shape.Priority, x.Shape.Priority), x.Created.Compare(y.Created))
	})
	return gangs
}

// warnOfHeldGroups tells of the groups that may wait for ever: Volcano makes a job's pods only once it has admitted the group.
func warnOfHeldGroups(c *state.Cluster) {
	var held []*snapshot.PodGroup
	for _, group := range c.Survey.VolcanoGroups {
		if !group.HeldSince.IsZero() && c.Now.Sub(group.HeldSince) >= state.BindTimeout {
			held = append(held, group)
		}
	}
	if len(held) > 0 {
		c.Warn(reason.For(events.CodeUnsupported, reason.Object("podgroup", held[0].Namespace, held[0].Name),
			"Volcano has not admitted %s with minResources, such as %s; nodes are added only for pods, "+
				"so unless a queue is full, turn its enqueue action off or raise its overcommit factor",
			reason.Count(len(held), "PodGroup"), held[0].Name))
	}
}

func boundMembers(v *state.View) map[*snapshot.PodGroup][]*snapshot.Pod {
	bound := map[*snapshot.PodGroup][]*snapshot.Pod{}
	for _, n := range v.Survey.Nodes {
		for _, pod := range n.Pods {
			if group := v.Survey.GangOf(pod); group != nil && !pod.Terminating {
				bound[group] = append(bound[group], pod)
			}
		}
	}
	return bound
}

// gangOf returns nil if no node is to be added for the group now.
func gangOf(c *state.Cluster, group *snapshot.PodGroup, waiting, placed []*snapshot.Pod) *Gang {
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
	started := len(placed)+group.Succeeded > 0
	var members []*snapshot.Pod
	for _, pod := range waiting {
		if placeIfNominated(c, pod) {
			placed = append(placed, pod)
		} else if needsNode(c, pod, true) {
			members = append(members, pod)
		}
	}
	// Members that have finished count for the scheduler, and are not in the snapshot.
	if why := incomplete(group, slices.Concat(placed, members)); why != "" && !started {
		c.ReportWaiting(Entries(members, reason.For(events.CodeAllOrNone, gang.Object, "%s", why))...)
		return nil
	}
	slices.SortStableFunc(members, func(a, b *snapshot.Pod) int { return cmp.Compare(b.Shape.Priority, a.Shape.Priority) })
	forTasks, others := splitByTasks(group, placed, members)
	needed := max(0, group.MinMembers-group.Succeeded-len(placed))
	if group.Succeeded == 0 { // nothing tells which tasks those were of
		needed = max(needed, len(forTasks))
	}
	members = slices.Concat(forTasks, others)
	needed = min(needed, len(members))
	gang.Needed, gang.Further = members[:needed], members[needed:]
	return gang
}

// incomplete says why these pods do not make up a group's minimum, or is empty.
func incomplete(group *snapshot.PodGroup, pods []*snapshot.Pod) string {
	if len(pods) < group.MinMembers {
		return fmt.Sprintf("PodGroup %s needs %d pods, and only %d can be scheduled", group.Name, group.MinMembers, len(pods))
	}
	has := countByTask(pods)
	for _, task := range group.Tasks {
		if has[task.Name] < task.Members {
			return fmt.Sprintf("PodGroup %s needs %s of task %.63s, and only %d can be scheduled",
				group.Name, reason.Count(task.Members, "pod"), task.Name, has[task.Name])
		}
	}
	return ""
}

// splitByTasks tells the first waiting members that make up each task's minimum from the others.
func splitByTasks(group *snapshot.PodGroup, placed, members []*snapshot.Pod) (forTasks, others []*snapshot.Pod) {
	lacking, has := map[string]int{}, countByTask(placed)
	for _, task := range group.Tasks {
		lacking[task.Name] = task.Members - has[task.Name]
	}
	for _, pod := range members {
		if task := pod.Membership.Task; lacking[task] > 0 {
			lacking[task]--
			forTasks = append(forTasks, pod)
		} else {
			others = append(others, pod)
		}
	}
	return forTasks, others
}

func countByTask(members []*snapshot.Pod) map[string]int {
	counts := map[string]int{}
	for _, pod := range members {
		counts[pod.Membership.Task]++
	}
	return counts
}
