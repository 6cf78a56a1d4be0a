// Package api defines Sluice's custom resources. The CRDs in deploy/crds and
// the deep-copy functions are generated from these types.
//
// +groupName=sluice.dev
// +versionName=v1alpha1
// +kubebuilder:object:generate=true
package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sluice.dev/sluice/events"
)

// GroupVersion is where the resources are served.
var GroupVersion = schema.GroupVersion{Group: "sluice.dev", Version: "v1alpha1"}

// Marks on Nodes.
const (
	// RemoveAnnotation, set to "true", asks for a Node's removal now.
	RemoveAnnotation = "sluice.dev/remove"
	// DrainTaint keeps new pods off a victim. Its value is the drain's ID.
	DrainTaint = "sluice.dev/draining"
)

// AddToScheme registers the resources.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Pool{}, &PoolList{}, &Ledger{}, &LedgerList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// Reason is a stored explanation.
type Reason struct {
	// Code is one of the documented reason codes.
	Code events.Code `json:"code"`
	// Message is for people.
	Message string `json:"message"`
}
