package api

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
)

// Repair names a node condition for which a node is replaced.
//
// +kubebuilder:validation:XValidation:rule="self.condition != 'Ready' || has(self.status) && self.status != 'True'",message="a node whose condition Ready is True is healthy: set status to False or Unknown"
// +kubebuilder:validation:XValidation:rule="!(self.condition in ['MemoryPressure', 'DiskPressure', 'PIDPressure', 'NetworkUnavailable']) || !has(self.status) || self.status != 'False'",message="a node with that condition False is healthy: set status to True"
type Repair struct {
	// Condition is the type of a node condition, such as KernelDeadlock.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	// +kubebuilder:validation:XValidation:rule="self == 'Ready' || !(self.lowerAscii() in ['ready', 'notready'])",message="no node has that condition: write Ready, with status False or Unknown"
	Condition string `json:"condition"`
	// Status is the condition's status that calls for a repair. The default is "True".
	// +kubebuilder:validation:Enum="True";"False";Unknown
	// +optional
	Status corev1.ConditionStatus `json:"status,omitempty"`
	// After is how long the condition must have lasted. The default is 10m.
	// +optional
	After Duration `json:"after,omitempty"`
}

// DefaultRepairAfter is the default of [Repair.After].
const DefaultRepairAfter = 10 * time.Minute

// BudgetReason is the code of a cause for which a node goes.
//
// +kubebuilder:validation:Enum=Empty;Underutilized;Replaced;Unready;Retiring;RemoveRequested;AboveMaxNodes;ReplaceRequested;Repair;Expired;Drifted;Exercise
type BudgetReason string

// BudgetReasons are all of them.
var BudgetReasons = []events.Code{
	events.CodeEmpty, events.CodeUnderutilized, events.CodeReplaced, events.CodeUnready, events.CodeRetiring,
	events.CodeRemoveRequested, events.CodeAboveMaxNodes, events.CodeReplaceRequested, events.CodeRepair, events.CodeExpired,
	events.CodeDrifted, events.CodeExercise,
}

// Instant is a time such as "2026-11-27T00:00:00Z", parsed on use like a [Decimal].
//
// +kubebuilder:validation:Format=date-time
type Instant string
