package pool

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// unpriced is the Price of a Pool that has none.
const unpriced = -1

// Pool is a Pool with its settings parsed and its defaults filled in.
type Pool struct {
	*api.Pool
	// Key is that of its provider group.
	Key string
	// Nodes are those it selects, sorted by name.
	Nodes []*snapshot.Node
	// Invalid says why it cannot be used. Such a Pool is not resized.
	Invalid *api.Reason
	// Mistakes are the optional values that cannot be used. None stops growth.
	Mistakes []api.Reason
	// KeepsNodes is the first of them that might have kept a node. None is removed while there is one.
	KeepsNodes *api.Reason
	// Overridden is set if a takeover or release has changed the spec above from the stored one.
	Overridden *api.Reason
	// Exercise is set while one is in force. The mode above is then Active, so that its node can come and go.
	Exercise *api.Exercise
	// unexercised is then the Pool with its own mode.
	unexercised *api.Pool
	// Adopted is what its status is to remember about that takeover or release.
	Adopted *api.Adoption

	// Price is that of a node for an hour. See [Pool.Priced].
	Price float64
	// ListPriced says that it comes from the provider's price list.
	ListPriced bool
	// PriceDoubt says why it may be wrong, if so. It is used all the same.
	PriceDoubt *api.Reason
	// BillingIncrement is zero unless set.
	BillingIncrement time.Duration
	// Headroom is nil unless set.
	Headroom  *snapshot.Resources
	ScaleDown ScaleDown
	Evicts    Evicts
	Waivers   Waivers
	// ExpireAfter and ForceAfter are zero for never.
	ExpireAfter, ForceAfter time.Duration
	Repairs                 []Repair
	MaxSurge                int

	// selector is nil if the provider's own labels and annotations on Nodes decide.
	selector    labels.Selector
	schedules   []schedule
	allocatable corev1.ResourceList
}

// ScaleDown is [api.ScaleDown], parsed.
type ScaleDown struct {
	After, AfterGrow, UnreadyAfter time.Duration
	Utilization, MinSaving         float64
	Replace                        bool
	Budgets                        []Budget
}

// Problems lists all that is wrong with the spec.
func (p *Pool) Problems() []api.Reason {
	if p.Invalid != nil {
		return []api.Reason{*p.Invalid}
	}
	return p.Mistakes
}

// StartsFirst reports whether a Deployment's lone replica leaves the pool's nodes by a restart.
func (p *Pool) StartsFirst() bool { return ptr.Deref(p.Spec.Eviction.StartFirst, true) }

// Priced reports whether the Pool has a price: its own, or else the provider's.
func (p *Pool) Priced() bool { return p.Price != unpriced }

// StatedTemplate is what the Pool says of its next node: its template, and the labels that it selects by.
func (p *Pool) StatedTemplate() api.NodeTemplate {
	t := p.Spec.Template
	t.Allocatable = p.allocatable
	if p.Spec.Selector != nil {
		t.Labels = labels.Merge(p.Spec.Selector.MatchLabels, t.Labels)
	}
	return t
}

// MinimumAt returns the Pool's own minimum, and when a schedule may next change it. Zero is never.
func (p *Pool) MinimumAt(now time.Time) (nodes int, until time.Time) {
	if p.Spec.Retire {
		return 0, time.Time{}
	}
	nodes = int(p.Spec.MinNodes)
	for _, s := range p.schedules {
		open, change := s.at(now)
		until = api.Earliest(until, change)
		if open {
			nodes = max(nodes, s.nodes)
		}
	}
	return nodes, until
}

// Allows reports whether the Pool, as it is now, would ask for a group's open operation.
func (p *Pool) Allows(g *api.Group, now time.Time) bool {
	op := g.Operation
	switch {
	case p.Invalid != nil || p.Spec.Mode == api.ModeObserve:
		return false
	case op.Grows():
		return op.To <= int(*p.Spec.MaxNodes)+p.MaxSurge && !p.Spec.Retire
	case p.Spec.Mode == api.ModeGrowOnly || p.KeepsNodes != nil:
		return false
	}
	// The minimum is one of usable nodes, which a machine that never registered is not.
	removesNode := slices.ContainsFunc(g.Removals, func(r api.NodeRemoval) bool { return r.Phase == api.PhaseSent && r.UID != "" })
	minimum, _ := p.MinimumAt(now)
	return !removesNode || op.To >= minimum
}
