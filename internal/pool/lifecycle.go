package pool

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
)

// Repair is [api.Repair], parsed.
type Repair struct {
	Condition corev1.NodeConditionType
	Status    corev1.ConditionStatus
	After     time.Duration
}

var conditionStatuses = []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown}

// parseLifecycle reads the settings that replace nodes, or force their removal. A mistake turns its own one off.
func (p *Pool) parseLifecycle() {
	p.ExpireAfter = p.optionalSpan("spec.expireAfter", p.Spec.ExpireAfter, "no node expires")
	p.ForceAfter = p.optionalSpan("spec.scaleDown.forceAfter", p.Spec.ScaleDown.ForceAfter, "no removal is forced")
	for i, spec := range p.Spec.Repair {
		repair, err := parseRepair(spec)
		if err != nil {
			p.note(fmt.Errorf("spec.repair[%d].%w", i, err), "that rule replaces no node")
			continue
		}
		p.Repairs = append(p.Repairs, repair)
	}
	if p.Spec.MaxSurge < 0 {
		p.note(inField("spec.maxSurge", errNegative), "it counts as 0")
	}
	p.MaxSurge = max(0, int(p.Spec.MaxSurge))
}

// optionalSpan returns zero, which is never, for a span that is not set or cannot be read.
func (p *Pool) optionalSpan(field string, text api.Duration, effect string) time.Duration {
	span, err := text.Value(0)
	if err != nil {
		p.note(inField(field, err), effect)
	}
	return span
}

// troubleConditions are those of Kubernetes' own that every healthy node has as False.
var troubleConditions = []corev1.NodeConditionType{
	corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable,
}

// parseRepair's error begins with the name of the field.
func parseRepair(spec api.Repair) (Repair, error) {
	status := cmp.Or(spec.Status, corev1.ConditionTrue)
	switch {
	case spec.Condition == "":
		return Repair{}, errors.New("condition: is required")
	case !slices.Contains(conditionStatuses, status):
		return Repair{}, fmt.Errorf("status: %.40q is not True, False or Unknown", status)
	case spec.Condition != string(corev1.NodeReady) && slices.Contains([]string{"ready", "notready"}, strings.ToLower(spec.Condition)):
		return Repair{}, errors.New("condition: no node has that condition: write Ready, with status False or Unknown")
	case spec.Condition == string(corev1.NodeReady) && status == corev1.ConditionTrue:
		return Repair{}, errors.New("status: a node whose condition Ready is True is healthy: set status to False or Unknown")
	case slices.Contains(troubleConditions, corev1.NodeConditionType(spec.Condition)) && status == corev1.ConditionFalse:
		return Repair{}, errors.New("status: a node with that condition False is healthy: set status to True")
	}
	after, err := spec.After.Value(api.DefaultRepairAfter)
	return Repair{Condition: corev1.NodeConditionType(spec.Condition), Status: status, After: after}, inField("after", err)
}
