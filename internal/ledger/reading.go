package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	apiequality "k8s.io/apimachinery/pkg/api/equality"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
)

func identity(n *snapshot.Node) provider.Node {
	return provider.Node{Name: n.Name, ProviderID: n.ProviderID}
}

// updateReading stores what a read says about the group's bounds, template and machines.
func (e *entry) updateReading(obs Observation, c Cluster) {
	old := e.Reading
	next := e.newReading(obs, c)
	memberIndex := provider.IndexMembers(obs.Group.Members)
	e.followRemovals(memberIndex, c, obs)
	next.GrowOnly = cmp.Or(next.GrowOnly, e.surplusInDoubt(obs), aboveMax(obs.Group))

	pooled := e.matchNodes(&next, memberIndex, c.Nodes)
	next.LeftoverNodes = leftoverNodes(obs.Group, c.Nodes)
	capNonMembers(&next)
	e.followBuilds(&next, obs, pooled)
	failure := e.countMissing(&next, obs, memberIndex, pooled, c.Snapshot)
	e.cancelRegistered(next.NeverRegistered)

	if failure != nil && !c.Orphaned && !e.GrowBackoff.Active(e.now) {
		event := "ScaleUpFailed"
		if failure.Code == events.CodeNeverRegistered {
			event = "ScaleUpTimedOut"
		}
		e.backOff(&e.GrowBackoff, event, *failure)
	}
	if next.Blocked != nil && (old.Blocked == nil || old.Blocked.Code != next.Blocked.Code) {
		e.note(true, string(next.Blocked.Code), "%s", next.Blocked.Message)
	}
	if !apiequality.Semantic.DeepEqual(old.Facts, next.Facts) {
		next.ChangedAt = api.At(e.now)
	}
	e.Reading = next
	e.Reading.Nodes = Registered(e.Group, c.Nodes)
}

// newReading holds what the provider says of the group as a whole.
func (e *entry) newReading(obs Observation, c Cluster) api.Reading {
	group := obs.Group
	switch {
	case group.TemplateUnread == nil:
	case group.ID == e.Reading.ID && e.Reading.Template.Allocatable != nil:
		group.Template = e.Reading.Template
	case group.Size == 0:
		group.Remark = cmp.Or(group.Remark, group.TemplateUnread)
	}
	return api.Reading{
		At:         api.At(obs.At),
		ChangedAt:  e.Reading.ChangedAt,
		ChangesAt:  api.At(group.ChangesAt),
		Generation: c.Generation,
		Facts: api.Facts{
			ID:                  group.ID,
			Min:                 group.Min,
			Max:                 group.Max,
			Blocked:             group.Blocked,
			GrowOnly:            group.GrowOnly,
			Remark:              group.Remark,
			BusySince:           api.At(e.busySince(obs)),
			Busy:                e.busy(obs),
			Annotated:           len(group.AnnotatedBy) > 0,
			Shrinking:           shrinking(group),
			RemembersRemovals:   group.RemembersRemovals,
			OneResizePerCluster: group.OneResizePerCluster,
			BilledMonthly:       group.BilledMonthly,
			HealSeconds:         int(group.HealsAfter.Seconds()),
			Template:            group.Template,
			Unschedulable:       group.Unschedulable,
		},
	}
}

// matchNodes records what the members say of the Pool's Nodes, and returns the machines that have one of them.
func (e *entry) matchNodes(next *api.Reading, memberIndex provider.MemberIndex, nodes []*snapshot.Node) map[string]bool {
	pooled := make(map[string]bool, len(nodes))
	for _, n := range nodes {
		m := memberIndex.Find(identity(n))
		if (m == nil || m.State == provider.Deleting) && e.Removal(n.Name) == nil {
			next.NonMembers = append(next.NonMembers, n.Name)
		}
		if m == nil {
			continue
		}
		pooled[m.ID] = true
		if m.Outdated {
			next.Outdated = append(next.Outdated, n.Name)
		}
		noteDrift(next, n.Name, m.Drift)
		if boot := n.Created.Sub(m.Created); boot < e.ProvisionTimeout { // a later Node is not the machine's first
			next.BootSeconds = max(next.BootSeconds, int(boot/time.Second))
		}
	}
	return pooled
}

// leftoverNodes returns those of the Pool's Nodes that have outlived their machine.
func leftoverNodes(group provider.Group, nodes []*snapshot.Node) []string {
	var names []string
	for _, n := range nodes {
		if slices.ContainsFunc(group.LeftoverNodes, func(left provider.Node) bool { return left.Name == n.Name }) {
			names = append(names, n.Name)
		}
	}
	return names
}

// maxNonMembers bounds a group's list. A wrong selector can pick every Node of the cluster, for every Pool.
const maxNonMembers = 200

// capNonMembers blocks the group if the list is cut, as those that it leaves out would pass for members.
func capNonMembers(next *api.Reading) {
	count := len(next.NonMembers)
	if count <= maxNonMembers {
		return
	}
	next.NonMembers = next.NonMembers[:maxNonMembers]
	next.Blocked = cmp.Or(next.Blocked, &api.Reason{Code: events.CodeNotAMember, Message: fmt.Sprintf(
		"the Pool selects %d Nodes that the provider does not list in its group, so it is not resized: check spec.selector",
		count)})
}

// maxDrifts bounds the ways in which a group's nodes have drifted, and maxDrifted the nodes of each. The rest show later.
const maxDrifts, maxDrifted = 5, 200

func noteDrift(next *api.Reading, node, how string) {
	i := slices.IndexFunc(next.Drifted, func(d api.Drifted) bool { return d.How == how })
	switch {
	case how == "":
	case i < 0 && len(next.Drifted) < maxDrifts:
		next.Drifted = append(next.Drifted, api.Drifted{How: how, Nodes: []string{node}})
	case i >= 0 && len(next.Drifted[i].Nodes) < maxDrifted:
		next.Drifted[i].Nodes = append(next.Drifted[i].Nodes, node)
	}
}

// aboveMax says why no shrink can be sent, if one machine fewer is still more than the provider takes.
func aboveMax(g provider.Group) *api.Reason {
	if g.Size <= g.Max || g.Admits(g.Size-1) {
		return nil
	}
	return &api.Reason{Code: events.CodeAboveProviderMax, Message: fmt.Sprintf(
		"the group has size %d, and the provider takes none above %d: "+
			"raise its maximum there, and lower the Pool's maxNodes instead",
		g.Size, g.Max)}
}

// Registered counts the Nodes that stand for machines in the group's target.
func Registered(g *api.Group, nodes []*snapshot.Node) int {
	count := 0
	for _, n := range nodes {
		if g.Counts(n.Name) {
			count++
		}
	}
	return count
}

// CarryReadings is for reads that have changed a record from before to after, since a plan made planned
// of it. If they only confirm what the plan assumed, it copies them into planned. Otherwise it returns
// false: the plan is void. All three records have the same groups.
func CarryReadings(planned, before, after *api.LedgerSpec) bool {
	for i := range after.Groups {
		if !confirms(before.Groups[i], &after.Groups[i]) {
			return false
		}
	}
	for i := range after.Groups {
		planned.Groups[i].Reading = after.Groups[i].Reading
	}
	return true
}

// confirms reports whether two records of a group differ only in what no plan depends on.
func confirms(before api.Group, after *api.Group) bool {
	before.Reading.At = after.Reading.At
	before.Reading.ChangesAt = after.Reading.ChangesAt
	before.Reading.Nodes = after.Reading.Nodes
	before.Reading.OverdueAt = after.Reading.OverdueAt
	before.Reading.Nodeless = after.Reading.Nodeless
	before.Reading.Doubted = after.Reading.Doubted
	return apiequality.Semantic.DeepEqual(&before, after)
}
