package publish

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/reason"
)

// conditions are those of one object, as of one of its generations.
type conditions struct {
	list       *[]metav1.Condition
	generation int64
	now        time.Time
}

func (c conditions) set(kind string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(c.list, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: display.Message(message),
		ObservedGeneration: c.generation, LastTransitionTime: metav1.NewTime(c.now),
	})
}

func (r *Round) describeGroup(s *api.PoolGroupStatus, state plan.GroupState) {
	kept := s.Conditions
	*s = *state.Status.DeepCopy()
	s.ObservedGeneration = state.Group.Generation
	s.Conditions = kept

	c := conditions{&s.Conditions, s.ObservedGeneration, r.PlannedAt}
	if len(state.Problems) > 0 {
		c.set(api.ConditionReady, metav1.ConditionFalse, string(state.Problems[0].Code), reason.Sentence(state.Problems))
	} else {
		c.set(api.ConditionReady, metav1.ConditionTrue, "Enforced", "")
	}
}

func (r *Round) describePool(s *api.PoolStatus, state plan.PoolState, report events.Pool) {
	p := state.Pool
	g := &api.Group{}
	if p.Key != "" && r.Survey.PoolOf(p.Key) == p {
		g = r.Decision.Ledger.Group(p.Key)
	}
	*s = api.PoolStatus{
		ObservedGeneration: p.Generation,
		Mode:               p.OwnMode(),
		Nodes:              int32(len(p.Nodes)),
		ReadyNodes:         int32(report.ReadyNodes),
		ToReplace:          int32(report.ToReplace),
		Size:               int32(g.Size),
		Target:             int32(g.Target),
		Draining:           int32(len(g.Removals)),
		MinNodes:           int32(state.Min),
		MaxNodes:           int32(state.Max),
		Ledger:             string(r.After.UID),
		Adopted:            p.Adopted,
		Conditions:         s.Conditions,
	}
	for _, n := range p.Nodes {
		if g.IsOutdated(n.Name) {
			s.OutdatedNodes++
		} else {
			s.UpToDateNodes++
		}
	}
	if g.LearnedTemplate != nil {
		s.Learned = *g.LearnedTemplate.Learned.DeepCopy()
	}
	if g.Operation != nil {
		s.Operation = g.Operation.Key
	}

	c := conditions{&s.Conditions, p.Generation, r.PlannedAt}
	meta.RemoveStatusCondition(c.list, api.ConditionFailing)
	c.setReady(state.Hold, s.Mode)
	c.setScaling(state, g)
	c.setDegraded(report.Reasons)
	r.setPinned(c, p.Name)
}

func (c conditions) setReady(hold *api.Reason, mode api.Mode) {
	if hold != nil {
		c.set(api.ConditionReady, metav1.ConditionFalse, string(hold.Code), hold.Message)
	} else {
		c.set(api.ConditionReady, metav1.ConditionTrue, string(mode), "")
	}
}

func (c conditions) setScaling(state plan.PoolState, g *api.Group) {
	coming := g.Target - g.Lost() - ledger.Registered(g, state.Pool.Nodes)
	switch {
	case coming > 0 && state.Hold == nil:
		c.set(api.ConditionScaling, metav1.ConditionTrue, "Growing",
			fmt.Sprintf("%d of %d nodes have yet to register", coming, g.Target))
	case len(g.Removals) > 0:
		c.set(api.ConditionScaling, metav1.ConditionTrue, "Shrinking", reason.Count(len(g.Removals), "node")+" leaving")
	default:
		c.set(api.ConditionScaling, metav1.ConditionFalse, "Steady", "")
	}
}

func (c conditions) setDegraded(reasons []events.Reason) {
	troubles := slices.DeleteFunc(slices.Clone(reasons), func(reason events.Reason) bool {
		return reason.Code == events.CodeSettling
	})
	if len(troubles) > 0 {
		c.set(api.ConditionDegraded, metav1.ConditionTrue, string(troubles[0].Code), reason.Sentence(troubles))
	} else {
		c.set(api.ConditionDegraded, metav1.ConditionFalse, "Healthy", "")
	}
}
