package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
)

// Outbox holds the events for the sink. They are written together with the transitions that they tell of, so no crash loses one.
type Outbox struct {
	// Events have yet to be delivered, oldest first.
	// +listType=atomic
	// +optional
	Events []OutgoingEvent `json:"events,omitempty"`
	// ClaimedUntil is set while one replica delivers them. Any other may take over after it.
	// +optional
	ClaimedUntil metav1.MicroTime `json:"claimedUntil,omitzero"`
	// Backoff is set while the sink takes no event at all.
	// +optional
	Backoff *Backoff `json:"backoff,omitempty"`
	// Announced lists the states that the sink has been told of, and that still last.
	// +listType=atomic
	// +optional
	Announced []Announced `json:"announced,omitempty"`
	// Resizes says how each open operation came about, for the event that tells of its end.
	// +listType=atomic
	// +optional
	Resizes []ResizeOrigin `json:"resizes,omitempty"`
}

// OutgoingEvent is a CloudEvent. Every delivery of it is the same.
type OutgoingEvent struct {
	// ID is a digest of the Ledger that it was added to, and of what it says.
	ID string `json:"id"`
	// Type is its CloudEvents type.
	Type string `json:"type"`
	// Subject is the object that it is about, such as "pool/gpu".
	Subject string `json:"subject"`
	// Time is when the transition was seen.
	Time metav1.MicroTime `json:"time"`
	// Pool is the Pool concerned.
	// +optional
	Pool string `json:"pool,omitempty"`
	// Reason is the code of its first reason.
	// +optional
	Reason events.Code `json:"reason,omitempty"`
	// DryRun says that it only would have happened.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`
	// Cause is what brought it about.
	// +optional
	Cause Cause `json:"cause,omitzero"`
	// Data is its JSON.
	Data string `json:"data"`
	// Failures counts the deliveries that failed while the sink might have taken other events.
	// +optional
	Failures int `json:"failures,omitempty"`
	// RetryAt is when it is then tried again.
	// +optional
	RetryAt metav1.MicroTime `json:"retryAt,omitzero"`
}

// Cause is the event that a pass ran for.
type Cause struct {
	// Event is its ID.
	// +optional
	Event string `json:"event,omitempty"`
	// TraceParent is the pass's place in a W3C trace.
	// +optional
	TraceParent string `json:"traceParent,omitempty"`
	// TraceState goes with it.
	// +optional
	TraceState string `json:"traceState,omitempty"`
}

// Announced is a state that the sink has been told of, such as a stuck pod or a pause.
type Announced struct {
	// Type is that of the event which told of it.
	Type string `json:"type"`
	// Subject is that event's too.
	Subject string `json:"subject"`
	// Gist is what must change for it to be news again.
	// +optional
	Gist string `json:"gist,omitempty"`
	// Since is when it began.
	Since metav1.MicroTime `json:"since"`
	// Pool is the event's attribute, which the event about its end repeats.
	// +optional
	Pool string `json:"pool,omitempty"`
	// Reason likewise.
	// +optional
	Reason events.Code `json:"reason,omitempty"`
	// Pods are a few of the stuck pods, by which they are known when their reasons change.
	// +listType=atomic
	// +optional
	Pods []string `json:"pods,omitempty"`
}

// ResizeOrigin is how an operation came about.
type ResizeOrigin struct {
	// Key is the operation's.
	Key string `json:"key"`
	// Reasons are the first that the plan gave.
	// +listType=atomic
	// +optional
	Reasons []ObjectReason `json:"reasons,omitempty"`
	// Cause is the event whose pass opened it.
	// +optional
	Cause Cause `json:"cause,omitzero"`
}

// ObjectReason is a reason with the object to look at.
type ObjectReason struct {
	Reason `json:",inline"`

	// Object is such as "pod/shop/web-1".
	// +optional
	Object string `json:"object,omitempty"`
}
