package pool

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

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
	// errNegative has the words of the API server.
	errNegative = errors.New("should be greater than or equal to 0")
)

// Parse reads a Pool. It repeats what the CRD validates, because a file has passed no API server.
// A mistake in what the pool is, or may do, makes it Invalid. Any other turns off one feature.
func Parse(object *api.Pool) *Pool {
	p := &Pool{Pool: object, Key: object.Spec.Provider.Key(), Price: unpriced}
	if nodeLabels := object.Spec.Provider.NodeLabels(); nodeLabels != nil {
		p.selector = labels.SelectorFromValidatedSet(nodeLabels)
	}
	if err := cmp.Or(p.validate(), p.parseSelector()); err != nil {
		p.Invalid = reason.New(events.CodeInvalidPool, "%v", err)
	}
	p.parseSavings()
	p.parseScaleDown()
	p.parseEviction()
	p.parseHeadroom()
	p.parseSchedules()
	p.parseAllocatable()
	p.checkDevices()
	p.parseLifecycle()
	return p
}

func (p *Pool) validate() error {
	spec := &p.Spec
	switch {
	case p.Key == "":
		return errors.New("spec.provider: must name exactly one group")
	case spec.MaxNodes == nil:
		return errors.New("spec.maxNodes: is required")
	case *spec.MaxNodes < 0:
		return inField("spec.maxNodes", errNegative)
	case spec.MinNodes < 0:
		return inField("spec.minNodes", errNegative)
	case spec.MinNodes > *spec.MaxNodes:
		return errors.New("spec.minNodes must not exceed maxNodes")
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

func mistakeOf(err error, effect string) *api.Reason {
	return reason.New(events.CodeInvalidValue, "%v; until that is mended, %s", err, effect)
}

// note records a mistake, with what follows from it.
func (p *Pool) note(err error, effect string) *api.Reason {
	mistake := mistakeOf(err, effect)
	p.Mistakes = append(p.Mistakes, *mistake)
	return mistake
}

// keepNodesIf records a mistake in a setting that might have kept a node. It does nothing for nil.
func (p *Pool) keepNodesIf(err error) {
	if err != nil {
		p.KeepsNodes = cmp.Or(p.KeepsNodes, p.note(err, "the pool only grows"))
	}
}

func (p *Pool) parseSavings() {
	spec := &p.Spec.ScaleDown
	p.ScaleDown.Replace = spec.Replace
	price, err := p.Spec.PricePerHour.Value(unpriced)
	if err != nil {
		p.note(inField("spec.pricePerHour", err), "cost follows node size, and no node is replaced")
		price = unpriced
		p.ScaleDown.Replace = false
	}
	p.Price = price

	p.ScaleDown.MinSaving, err = spec.MinSaving.Share(api.DefaultMinSaving)
	if err == nil && p.ScaleDown.MinSaving == 0 {
		err = errors.New("must be above 0")
	}
	if err != nil {
		p.note(inField("spec.scaleDown.minSaving", err), "no node is replaced")
		p.ScaleDown.Replace = false
	}

	p.ScaleDown.Utilization, err = spec.Utilization.Share(api.DefaultUtilization)
	if err != nil {
		p.note(inField("spec.scaleDown.utilization", err), "only empty nodes are unneeded")
	}
}

func (p *Pool) parseScaleDown() {
	duration := func(field string, text api.Duration, fallback time.Duration) time.Duration {
		span, err := text.Value(fallback)
		p.keepNodesIf(inField(field, err))
		return span
	}
	spec, parsed := &p.Spec.ScaleDown, &p.ScaleDown
	parsed.After = duration("spec.scaleDown.after", spec.After, api.DefaultScaleDownAfter)
	parsed.AfterGrow = duration("spec.scaleDown.afterGrow", spec.AfterGrow, parsed.After)
	parsed.UnreadyAfter = duration("spec.scaleDown.unreadyAfter", spec.UnreadyAfter, api.DefaultUnreadyAfter)
	p.BillingIncrement = duration("spec.billingIncrement", p.Spec.BillingIncrement, 0)

	var err error
	parsed.Budgets, err = parseBudgets("spec.scaleDown.budgets", spec.Budgets)
	p.keepNodesIf(err)
}

func (p *Pool) parseHeadroom() {
	list, err := usableAmounts("spec.headroom", p.Spec.Headroom)
	p.keepNodesIf(err)
	if len(list) > 0 {
		p.Headroom = new(snapshot.ResourcesOf(list))
	}
}

func (p *Pool) parseAllocatable() {
	var err error
	p.allocatable, err = usableAmounts("spec.template.allocatable", p.Spec.Template.Allocatable)
	if err != nil {
		p.note(err, "the nodes and the provider say how much a new node has")
	}
}

func (p *Pool) checkDevices() {
	for i := range p.Spec.Template.Devices {
		if err := p.Spec.Template.Devices[i].Validate(); err != nil {
			p.note(fmt.Errorf("spec.template.devices[%d].%w", i, err), "the entry is left out")
		}
	}
}

// usableAmounts leaves out those that are negative, as are those that could not be decoded. It names the first.
func usableAmounts(field string, list corev1.ResourceList) (usable corev1.ResourceList, err error) {
	usable = maps.Clone(list)
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if amount := list[name]; amount.Sign() < 0 {
			delete(usable, name)
			err = cmp.Or(err, inField(field+"."+string(name), api.ErrAmount))
		}
	}
	return usable, err
}

func (p *Pool) parseSchedules() {
	for i, spec := range p.Spec.Schedules {
		s, err := parseSchedule(spec)
		if err != nil {
			p.keepNodesIf(fmt.Errorf("spec.schedules[%d].%w", i, err))
			continue
		}
		if most := int(ptr.Deref(p.Spec.MaxNodes, 0)); s.nodes > most {
			p.note(fmt.Errorf("spec.schedules[%d].minNodes: must not exceed maxNodes", i), "it counts as maxNodes")
			s.nodes = most
		}
		p.schedules = append(p.schedules, s)
	}
}

// inField puts the name of a field before an error. It leaves nil as it is.
func inField(field string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", field, err)
}
