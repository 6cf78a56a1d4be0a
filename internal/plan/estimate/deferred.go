package estimate

import (
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/fit"
)

// deferredNodes have the capacity for a batch's pods, and may yet take one once others are placed.
// They queue by zone, so that a zone which has its share costs one look, however many nodes it has.
type deferredNodes struct {
	batch  *demand.Batch
	queues [][]*fit.Node
	byZone map[string]int
}

// offer keeps a node if it is such a one.
func (d *deferredNodes) offer(n *fit.Node) {
	if len(d.batch.Pods) == 0 || !d.batch.Probe.Deferred(n) {
		return
	}
	zone := d.batch.Probe.ZoneOf(n)
	i, known := d.byZone[zone]
	if !known {
		i = len(d.queues)
		d.byZone[zone], d.queues = i, append(d.queues, nil)
	}
	d.queues[i] = append(d.queues[i], n)
}

// retry gives each queue's nodes a turn, until its zone has its share.
func (d *deferredNodes) retry(fill func(*fit.Node)) {
	for i := range d.queues {
		for range len(d.queues[i]) {
			n := d.queues[i][0]
			fill(n)
			deferred := d.batch.Probe.Deferred(n)
			if len(d.batch.Pods) == 0 {
				return
			}
			if deferred && d.batch.Probe.ZoneHasItsShare(n) {
				break
			}
			d.queues[i] = d.queues[i][1:]
			if deferred {
				d.queues[i] = append(d.queues[i], n)
			}
		}
	}
}
