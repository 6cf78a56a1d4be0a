package pool

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

var (
	modes        = []api.Mode{"", api.ModeActive, api.ModeGrowOnly, api.ModeObserve}
	taintEffects = []corev1.TaintEffect{
		corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
	}
)

// Parse reads a Pool. It repeats what the CRD validates, because a file has passed no API server.
// It stops at the first field that is wrong.
func Parse(object *api.Pool) *Pool {
	p := &Pool{Pool: object, Key: object.Spec.Provider.Key()}
	if own := object.Spec.Provider.NodeLabels(); own != nil {
		p.selector = labels.SelectorFromValidatedSet(own)
	}
	steps := []func() error{
		p.validate, p.parseSelector, p.parsePrice, p.parseScaleDown, p.parseBilling, p.parseHeadroom, p.parseSchedules, p.parseBudgets,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			p.Invalid = reason.New(events.CodeInvalidPool, "%v", err)
			break
		}
	}
	return p
}

func (p *Pool) validate() error {
	spec := &p.Spec
	switch {
	case p.Key == "":
		return errors.New("spec.provider: must name exactly one group")
	case spec.MaxNodes == nil:
		return errors.New("spec.maxNodes: is required")
	case spec.MinNodes < 0 || spec.MinNodes > *spec.MaxNodes:
		return fmt.Errorf("spec.minNodes: must be from 0 to maxNodes (%d)", *spec.MaxNodes)
	case !slices.Contains(modes, spec.Mode):
		return fmt.Errorf("spec.mode: %q is not Active, GrowOnly or Observe", spec.Mode)
	}
	for i, t := range spec.Template.Taints {
		if !slices.Contains(taintEffects, t.Effect) {
			return fmt.Errorf("spec.template.taints[%d].effect: %q is not NoSchedule, PreferNoSchedule or NoExecute", i, t.Effect)
		}
	}
	return nil
}

func (p *Pool) parseSelector() error {
	spec := p.Spec.Selector
	if spec == nil || len(spec.MatchLabels)+len(spec.MatchExpressions) == 0 {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(spec)
	if err != nil {
		return inField("spec.selector", err)
	}
	p.selector = selector
	return nil
}

func (p *Pool) parsePrice() (err error) {
	p.Price, err = p.Spec.PricePerHour.Value(unpriced)
	return inField("spec.pricePerHour", err)
}

func (p *Pool) parseScaleDown() (err error) {
	spec, parsed := &p.Spec.ScaleDown, &p.ScaleDown
	parsed.After, err = spec.After.Value(api.DefaultScaleDownAfter)
	if err != nil {
		return inField("spec.scaleDown.after", err)
	}
	parsed.AfterGrow, err = spec.AfterGrow.Value(parsed.After)
	if err != nil {
		return inField("spec.scaleDown.afterGrow", err)
	}
	parsed.UnreadyAfter, err = spec.UnreadyAfter.Value(api.DefaultUnreadyAfter)
	if err != nil {
		return inField("spec.scaleDown.unreadyAfter", err)
	}
	parsed.Utilization, err = spec.Utilization.Value(api.DefaultUtilization)
	if err != nil || parsed.Utilization > 1 {
		return fmt.Errorf("spec.scaleDown.utilization: %q is not a number from 0 to 1", spec.Utilization)
	}
	parsed.MinSaving, err = spec.MinSaving.Value(api.DefaultMinSaving)
	if err != nil || parsed.MinSaving == 0 || parsed.MinSaving > 1 {
		return fmt.Errorf("spec.scaleDown.minSaving: %q is not a number above 0 and up to 1", spec.MinSaving)
	}
	return nil
}

func (p *Pool) parseBilling() (err error) {
	p.BillingIncrement, err = p.Spec.BillingIncrement.Value(0)
	return inField("spec.billingIncrement", err)
}

func (p *Pool) parseHeadroom() error {
	list := p.Spec.Headroom
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if amount := list[name]; amount.Sign() < 0 {
			return fmt.Errorf("spec.headroom.%s: %s is negative", name, &amount)
		}
	}
	if len(list) > 0 {
		p.Headroom = new(snapshot.ResourcesOf(list))
	}
	return nil
}

func (p *Pool) parseSchedules() (err error) {
	p.schedules, err = parseSchedules(p.Spec.Schedules, *p.Spec.MaxNodes)
	return err
}

func (p *Pool) parseBudgets() (err error) {
	p.ScaleDown.Budgets, err = parseBudgets("spec.scaleDown.budgets", p.Spec.ScaleDown.Budgets)
	return err
}

// inField puts the name of a field before an error. It leaves nil as it is.
func inField(field string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", field, err)
}
