package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// Survey is a snapshot with its nodes sorted into Pools. It is recomputed whole
// from each snapshot, so a node that changes Pools leaves no stale count behind.
type Survey struct {
	*snapshot.Snapshot
	// Pools are sorted by name.
	Pools []*Pool
	// claims holds, for each of the snapshot's nodes, the Pools that select it.
	claims [][]*Pool
}

// Pool is a Pool with its settings parsed.
type Pool struct {
	*api.Pool
	// Key is that of its provider group.
	Key string
	// Nodes are those it selects, sorted by name.
	Nodes []*snapshot.Node
	// Invalid says why it cannot be used. Nothing is ordered for such a Pool.
	Invalid *api.Reason
	// Overridden is set if a takeover or release has changed the spec above from the stored one.
	Overridden *api.Reason
	// Adopted is what its status is to remember about that takeover or release.
	Adopted *api.Adoption

	// selector is nil if the provider's own marks on Nodes decide.
	selector     labels.Selector
	price        float64
	after        time.Duration
	afterGrow    time.Duration
	unreadyAfter time.Duration
	utilization  float64
	minSaving    float64
	// billing is zero, and headroom nil, unless set.
	billing   time.Duration
	headroom  *snapshot.Resources
	schedules []schedule
	budgets   []budget
}

// NewSurvey is NewSurveyUnder for a cluster without a Ledger.
func NewSurvey(snap *snapshot.Snapshot) *Survey { return NewSurveyUnder(snap, &api.LedgerSpec{}) }

// NewSurveyUnder sorts a snapshot's nodes into its Pools, which have the modes that are in force.
func NewSurveyUnder(snap *snapshot.Snapshot, l *api.LedgerSpec) *Survey {
	s := &Survey{Snapshot: snap, claims: make([][]*Pool, len(snap.Nodes))}
	for _, stored := range snap.Pools {
		if stored.DeletionTimestamp != nil {
			continue
		}
		o := overrideOf(stored, snap.Handovers, l)
		p := parsePool(o.pool)
		p.Overridden, p.Adopted = o.why, o.adopted
		s.Pools = append(s.Pools, p)
	}
	markDuplicates(s.Pools)

	index := newSelectorIndex(s.Pools)
	block := make([]*Pool, 0, len(snap.Nodes))
	for i, n := range snap.Nodes {
		start := len(block)
		block = index.match(block, n)
		s.claims[i] = block[start:len(block):len(block)]
		for _, p := range s.claims[i] {
			p.Nodes = append(p.Nodes, n)
		}
	}
	return s
}

// PoolOf returns the Pool in charge of a provider group, or nil.
func (s *Survey) PoolOf(key string) *Pool {
	for _, p := range s.Pools {
		if p.Key == key && (p.Invalid == nil || p.Invalid.Code != events.CodeDuplicateGroup) {
			return p
		}
	}
	return nil
}

// Allows reports whether the Pool, as it is now, would order a group's open operation.
func (p *Pool) Allows(g *api.Group, now time.Time) bool {
	op := g.Operation
	switch {
	case p.Invalid != nil || p.Spec.Mode == api.ModeObserve:
		return false
	case op.Grows():
		return op.To <= int(*p.Spec.MaxNodes) && !p.Spec.Retire
	}
	// The minimum is one of usable nodes, which a machine that never registered is not.
	drained := slices.ContainsFunc(g.Removals, func(v api.NodeRemoval) bool { return v.Phase == api.PhaseSent && v.UID != "" })
	least, _ := p.minimumAt(now)
	return p.Spec.Mode != api.ModeGrowOnly && (!drained || op.To >= least)
}

func parsePool(pool *api.Pool) *Pool {
	p := &Pool{Pool: pool, Key: pool.Spec.Provider.Key()}
	if own := pool.Spec.Provider.NodeLabels(); own != nil {
		p.selector = labels.SelectorFromValidatedSet(own)
	}
	if err := p.parse(); err != nil {
		p.Invalid = &api.Reason{Code: events.CodeInvalidPool, Message: err.Error()}
	}
	return p
}

// parse repeats what the CRD validates, because a file has passed no API server.
func (p *Pool) parse() error {
	spec := &p.Spec
	switch {
	case p.Key == "":
		return errors.New("spec.provider: must name exactly one group")
	case spec.MaxNodes == nil:
		return errors.New("spec.maxNodes: is required")
	case spec.MinNodes < 0 || spec.MinNodes > *spec.MaxNodes:
		return fmt.Errorf("spec.minNodes: must be from 0 to maxNodes (%d)", *spec.MaxNodes)
	case !slices.Contains([]api.Mode{"", api.ModeActive, api.ModeGrowOnly, api.ModeObserve}, spec.Mode):
		return fmt.Errorf("spec.mode: %q is not Active, GrowOnly or Observe", spec.Mode)
	}
	for i, t := range spec.Template.Taints {
		if !slices.Contains([]corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}, t.Effect) {
			return fmt.Errorf("spec.template.taints[%d].effect: %q is not NoSchedule, PreferNoSchedule or NoExecute", i, t.Effect)
		}
	}
	if s := spec.Selector; s != nil && len(s.MatchLabels)+len(s.MatchExpressions) > 0 {
		selector, err := metav1.LabelSelectorAsSelector(s)
		if err != nil {
			return fmt.Errorf("spec.selector: %w", err)
		}
		p.selector = selector
	}
	var err error
	if p.price, err = spec.PricePerHour.Value(unpriced); err != nil {
		return fmt.Errorf("spec.pricePerHour: %w", err)
	}
	if p.after, err = spec.ScaleDown.After.Value(api.DefaultScaleDownAfter); err != nil {
		return fmt.Errorf("spec.scaleDown.after: %w", err)
	}
	if p.afterGrow, err = spec.ScaleDown.AfterGrow.Value(p.after); err != nil {
		return fmt.Errorf("spec.scaleDown.afterGrow: %w", err)
	}
	if p.unreadyAfter, err = spec.ScaleDown.UnreadyAfter.Value(api.DefaultUnreadyAfter); err != nil {
		return fmt.Errorf("spec.scaleDown.unreadyAfter: %w", err)
	}
	if p.utilization, err = spec.ScaleDown.Utilization.Value(api.DefaultUtilization); err != nil || p.utilization > 1 {
		return fmt.Errorf("spec.scaleDown.utilization: %q is not a number from 0 to 1", spec.ScaleDown.Utilization)
	}
	if p.minSaving, err = spec.ScaleDown.MinSaving.Value(api.DefaultMinSaving); err != nil || p.minSaving == 0 || p.minSaving > 1 {
		return fmt.Errorf("spec.scaleDown.minSaving: %q is not a number above 0 and up to 1", spec.ScaleDown.MinSaving)
	}
	if p.billing, err = spec.BillingIncrement.Value(0); err != nil {
		return fmt.Errorf("spec.billingIncrement: %w", err)
	}
	if p.headroom, err = parseHeadroom(spec.Headroom); err != nil {
		return err
	}
	if p.schedules, err = parseSchedules(spec.Schedules, *spec.MaxNodes); err != nil {
		return err
	}
	p.budgets, err = parseBudgets("spec.scaleDown.budgets", spec.ScaleDown.Budgets)
	return err
}

// promise is what the Pool says of its next node: its template, and the labels that it selects by.
func (p *Pool) promise() api.NodeTemplate {
	t := p.Spec.Template
	if p.Spec.Selector != nil {
		t.Labels = labels.Merge(p.Spec.Selector.MatchLabels, t.Labels)
	}
	return t
}

// markDuplicates leaves each group to the oldest Pool that names it.
func markDuplicates(pools []*Pool) {
	byAge := slices.Clone(pools)
	slices.SortStableFunc(byAge, func(a, b *Pool) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	owners := map[string]*Pool{}
	for _, p := range byAge {
		owner := cmp.Or(owners[p.Key], p)
		owners[p.Key] = owner
		if owner != p && p.Key != "" {
			p.Invalid = &api.Reason{Code: events.CodeDuplicateGroup, Message: fmt.Sprintf("pool %s already names the group %s", owner.Name, p.Key)}
		}
	}
}

// selectorIndex finds the Pools that select a node without trying them all.
type selectorIndex struct {
	keys    []string
	byLabel map[[2]string][]*Pool
	rest    []*Pool
}

func newSelectorIndex(pools []*Pool) selectorIndex {
	index := selectorIndex{byLabel: map[[2]string][]*Pool{}}
pools:
	for _, p := range pools {
		var requirements labels.Requirements
		if p.selector != nil {
			requirements, _ = p.selector.Requirements()
		}
		for _, r := range requirements {
			if value, ok := p.selector.RequiresExactMatch(r.Key()); ok {
				if !slices.Contains(index.keys, r.Key()) {
					index.keys = append(index.keys, r.Key())
				}
				label := [2]string{r.Key(), value}
				index.byLabel[label] = append(index.byLabel[label], p)
				continue pools
			}
		}
		index.rest = append(index.rest, p)
	}
	return index
}

// match appends the Pools that select a node.
func (x selectorIndex) match(out []*Pool, n *snapshot.Node) []*Pool {
	set := labels.Set(n.Labels)
	try := func(pools []*Pool) {
		for _, p := range pools {
			if p.selector == nil && n.From(p.Spec.Provider) || p.selector != nil && p.selector.Matches(set) {
				out = append(out, p)
			}
		}
	}
	for _, key := range x.keys {
		try(x.byLabel[[2]string{key, set[key]}])
	}
	try(x.rest)
	return out
}
