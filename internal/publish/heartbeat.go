package publish

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Heartbeat is the reason of a Kubernetes Event about the Ledger that shows that
// CloudEvents arrive. A pass that changes nothing leaves no other trace.
type Heartbeat string

// The heartbeats. Each is written once in a HeartbeatPeriod, by the first pass of its kind.
const (
	HeartbeatTick  Heartbeat = "TickReceived"
	HeartbeatEvent Heartbeat = "EventReceived"
)

// HeartbeatPeriod is the length of the periods, which are aligned to the clock.
const HeartbeatPeriod = repeatAfter

// EventName is the name, in the default namespace, of the heartbeat for the period around t.
func (h Heartbeat) EventName(t time.Time) string {
	kind := "event"
	if h == HeartbeatTick {
		kind = "tick"
	}
	return fmt.Sprintf("sluice.pulse.%s.%d", kind, t.Truncate(HeartbeatPeriod).Unix())
}

// AddHeartbeat notes that a tick, or an event about objects, has arrived.
func (r *Report) AddHeartbeat(h Heartbeat) {
	message := "events about objects are arriving"
	if h == HeartbeatTick {
		message = "ticks are arriving"
	}
	recorder := r.now()
	recorder.queue(h.EventName(recorder.time), ledgerRef, corev1.EventTypeNormal, string(h), func() string { return message })
}
