package engine

import (
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish"
)

// pulse queues the pulses that a trigger stands for. A source's tick may list changes, and is then both.
func (p *pass) pulse(t Trigger) {
	beat := func(pulse publish.Heartbeat, message string) {
		about := corev1.ObjectReference{APIVersion: api.GroupVersion.String(), Kind: kube.Ledgers.Name, Name: api.LedgerName}
		p.queue(pulse.EventName(p.now()), about, false, string(pulse), func() string { return message })
	}
	if t.Tick {
		beat(publish.HeartbeatTick, "ticks are arriving")
	}
	if len(t.Hints)+len(t.Reread) > 0 {
		beat(publish.HeartbeatEvent, "events about objects are arriving")
	}
}
