package engine

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

// Pulse is the reason of a Kubernetes Event about the Ledger that shows that
// CloudEvents arrive. A pass that changes nothing leaves no other trace.
type Pulse string

// The pulses. Each is written once in a PulsePeriod, by the first pass of its kind.
const (
	PulseTick  Pulse = "TickReceived"
	PulseEvent Pulse = "EventReceived"
)

// PulsePeriod is the length of the periods, which are aligned to the clock.
const PulsePeriod = repeatAfter

// EventName is the name, in the default namespace, of the pulse for the period around t.
func (p Pulse) EventName(t time.Time) string {
	kind := "event"
	if p == PulseTick {
		kind = "tick"
	}
	return fmt.Sprintf("sluice.pulse.%s.%d", kind, t.Truncate(PulsePeriod).Unix())
}

// pulse queues the pulses that a trigger stands for. A source's tick may list changes, and is then both.
func (p *pass) pulse(t Trigger) {
	beat := func(pulse Pulse, message string) {
		about := corev1.ObjectReference{APIVersion: api.GroupVersion.String(), Kind: kube.Ledgers.Name, Name: api.LedgerName}
		p.queue(pulse.EventName(p.now()), about, false, string(pulse), func() string { return message })
	}
	if t.Tick {
		beat(PulseTick, "ticks are arriving")
	}
	if len(t.Hints)+len(t.Reread) > 0 {
		beat(PulseEvent, "events about objects are arriving")
	}
}
