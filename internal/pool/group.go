package pool

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Group is a PoolGroup with its settings parsed.
type Group struct {
	*api.PoolGroup
	// Invalid says why it cannot be read. Its selector then matches all that it could have meant.
	Invalid *api.Reason
	// Mistakes are the budgets and waivers that cannot be used. They allow no removal, and stop no growth.
	Mistakes []api.Reason
	Limits   []Limit
	Budgets  []Budget
	Waivers  Waivers

	selector labels.Selector
}

// Limit is one upper bound of a PoolGroup.
type Limit struct {
	// Resource is empty for the number of nodes, and for their price.
	Resource corev1.ResourceName
	// Price says that the limit is on the price of an hour. See [Money].
	Price bool
	Max   int64
}

// A limit on price counts whole millionths, so that sums are exact. maxPrice keeps those of many nodes from overflowing.
const millionths, maxPrice = 1e6, 1e9

func priceUnits(price float64) int64 { return int64(math.Round(min(price, maxPrice) * millionths)) }

// Money is the sum that an amount of a limit on price stands for.
func Money(units int64) float64 { return float64(units) / millionths }

// Of is how much of the limit a node of a pool takes. The pool is nil if it has none.
func (l Limit) Of(n *snapshot.Node, p *Pool) int64 {
	switch {
	case l.Price && p != nil && p.Priced():
		return priceUnits(p.Price)
	case l.Price:
		return 0
	case l.Resource == "":
		return 1
	}
	return n.Allocatable.Get(l.Resource)
}

// ParseGroup reads as much of a PoolGroup as can be read.
func ParseGroup(object *api.PoolGroup) *Group {
	selector, selectorErr := widestSelector(object.Spec.Selector)
	limits, limitErr := parseLimits(&object.Spec)
	budgets, budgetErr := parseBudgets("spec.budgets", object.Spec.Budgets)
	g := &Group{PoolGroup: object, Limits: limits, Budgets: budgets, selector: selector}
	if err := cmp.Or(selectorErr, limitErr); err != nil {
		g.Invalid = reason.New(events.CodeInvalidPool, "%v", err)
	}
	if budgetErr != nil {
		g.Mistakes = append(g.Mistakes, *mistakeOf(budgetErr, "the budget is 0"))
	}
	waivers, waiverErrs := parseWaivers(object.Spec.SafeToEvict)
	for _, err := range waiverErrs {
		g.Mistakes = append(g.Mistakes, *mistakeOf(err, waivesNothing))
	}
	if g.Invalid == nil { // or else it may select more nodes than was meant
		g.Waivers = waivers
	}
	return g
}

// Selects reports whether a node with these labels is in the group.
func (g *Group) Selects(nodeLabels map[string]string) bool {
	return g.selector.Matches(labels.Set(nodeLabels))
}

// widestSelector leaves out the requirements that cannot be read. As all must hold,
// the rest match every node that the selector could have meant.
func widestSelector(spec *metav1.LabelSelector) (labels.Selector, error) {
	selector := labels.Everything()
	if spec == nil {
		return selector, errors.New("spec.selector: is required")
	}
	var parts []metav1.LabelSelector
	for _, key := range slices.Sorted(maps.Keys(spec.MatchLabels)) {
		parts = append(parts, metav1.LabelSelector{MatchLabels: map[string]string{key: spec.MatchLabels[key]}})
	}
	for _, expression := range spec.MatchExpressions {
		parts = append(parts, metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{expression}})
	}
	var firstErr error
	for i := range parts {
		part, err := metav1.LabelSelectorAsSelector(&parts[i])
		if err != nil {
			firstErr = cmp.Or(firstErr, fmt.Errorf("spec.selector: %w", err))
			continue
		}
		requirements, _ := part.Requirements()
		selector = selector.Add(requirements...)
	}
	return selector, firstErr
}

// parseLimits returns the limits up to the first that is wrong.
func parseLimits(spec *api.PoolGroupSpec) ([]Limit, error) {
	var limits []Limit
	if spec.MaxNodes != nil {
		if *spec.MaxNodes < 0 {
			return limits, inField("spec.maxNodes", errNegative)
		}
		limits = append(limits, Limit{Max: int64(*spec.MaxNodes)})
	}
	price, err := spec.MaxPricePerHour.Value(unpriced)
	if err != nil {
		return limits, inField("spec.maxPricePerHour", err)
	}
	if price != unpriced {
		limits = append(limits, Limit{Price: true, Max: priceUnits(price)})
	}
	amounts := snapshot.ResourcesOf(spec.Limits)
	for _, name := range slices.Sorted(maps.Keys(spec.Limits)) {
		amount := spec.Limits[name]
		switch {
		case !nodeResource(name):
			return limits, fmt.Errorf("spec.limits: no node has a resource %q; try cpu, memory, or a name such as nvidia.com/gpu", name)
		case amount.Sign() < 0:
			return limits, inField("spec.limits."+string(name), api.ErrAmount)
		}
		limits = append(limits, Limit{Resource: name, Max: amounts.Get(name)})
	}
	return limits, nil
}

// nodeResource reports whether a node can offer a resource of that name. All but Kubernetes' own have a domain.
func nodeResource(name corev1.ResourceName) bool {
	own := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods}
	return slices.Contains(own, name) || strings.Contains(string(name), "/") ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}
