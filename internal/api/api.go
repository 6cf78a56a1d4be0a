// Package api defines Sluice's custom resources: their data, their validation, and helpers
// that read them. The CRDs in deploy/crds and the deep-copy functions are generated from these types.
//
// +groupName=sluice.dev
// +versionName=v1alpha1
// +kubebuilder:object:generate=true
package api

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sluice.dev/sluice/events"
)

// GroupVersion is where the resources are served.
var GroupVersion = schema.GroupVersion{Group: "sluice.dev", Version: "v1alpha1"}

// Annotations, taints and labels on Nodes.
const (
	// RemoveAnnotation, set to "true", asks for a Node's removal now.
	RemoveAnnotation = "sluice.dev/remove"
	// ReplaceAnnotation asks for the same, and for a new node first where its pods or the minimum need one.
	ReplaceAnnotation = "sluice.dev/replace"
	// DrainTaint keeps new pods off a node that is being removed. Its value is the drain's ID.
	DrainTaint = "sluice.dev/draining"
	// CondemnedTaint is on a node that any later resize may delete. Sluice never lifts it.
	CondemnedTaint = "sluice.dev/condemned"
	// RetireTaint keeps new pods off the nodes of a retiring Pool.
	RetireTaint = "sluice.dev/retiring"
	// UnneededTaint steers evicted pods, softly, away from the nodes that go next.
	UnneededTaint = "sluice.dev/unneeded"
	// ExcludedBySluice is Sluice's value of the label that takes a Node out of the cloud's
	// load balancers. The label with any other value is someone else's.
	ExcludedBySluice = "sluice"
)

// Annotations and labels on other objects.
const (
	// PauseAnnotation, set to "true" on the namespace kube-system, stops all scaling.
	// It is kept there so that it outlives the Ledger and every Pool.
	PauseAnnotation = "sluice.dev/paused"
	// IgnoreAnnotation, set to "true" on the Deployment of a Cluster Autoscaler, says
	// that it serves none of Sluice's pools.
	IgnoreAnnotation = "sluice.dev/ignore"
	// AllowDowntimeAnnotation, set to "true" on a pod, lets it be evicted however few of its siblings are Ready.
	AllowDowntimeAnnotation = "sluice.dev/allow-downtime"
	// RestartAnnotation on a Deployment's pod template holds the ID of the drain that last restarted it.
	RestartAnnotation = "sluice.dev/restarted-for"
	// AllowDataLossAnnotation, set to "true" on a PersistentVolumeClaim or PersistentVolume,
	// lets the only node that reaches the volume be removed.
	AllowDataLossAnnotation = "sluice.dev/allow-data-loss"
	// ScaleAheadAnnotation, set to "true" on a CronJob, has nodes Ready when it starts.
	ScaleAheadAnnotation = "sluice.dev/scale-ahead"
	// TemporaryLabel, set to "true", identifies a PodDisruptionBudget that Sluice has made.
	TemporaryLabel = "sluice.dev/temporary"
)

// Reason is a stored explanation.
type Reason struct {
	// Code is one of the documented reason codes.
	Code events.Code `json:"code"`
	// Message is for people.
	Message string `json:"message"`
}

// NeverShrinks reports whether a group's reason to only grow, which may be nil, is for good. The other reasons pass.
func NeverShrinks(growOnly *Reason) bool {
	return growOnly != nil && growOnly.Code == events.CodeVictimsIgnored
}
