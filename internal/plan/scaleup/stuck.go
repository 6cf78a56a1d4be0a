package scaleup

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/estimate"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

const (
	// maxReasons is how many reasons a plan words for all shapes of stuck pods together.
	maxReasons = 50_000
	// One shape gets the reasons of at least minPoolReasons pools, and at most maxPoolReasons.
	minPoolReasons, maxPoolReasons = 3, 200
)

// reportStuck gives, for each batch, every pool's reason for not taking it. The lasting reason
// comes before the passing one: raising the maximum of a pool whose nodes do not fit would not help.
func (s *podScaleUp) reportStuck(stuck []*demand.Batch) {
	if len(stuck) == 0 {
		return
	}
	most := min(max(maxReasons/len(stuck), minPoolReasons), maxPoolReasons)
	for i, reasons := range s.whyStuck(stuck, most) {
		demand.ReportStuck(s.Cluster, stuck[i].Pods, reasons...)
	}
	if len(s.Pools) > most {
		s.ReportCutShort(reason.For(events.CodeLeftOut, "",
			"stuck pods have the reasons of %d of the %d pools", most, len(s.Pools)))
	}
}

// whyStuck returns, for each batch, the reasons of at most so many pools.
func (s *podScaleUp) whyStuck(stuck []*demand.Batch, most int) (all [][]events.Reason) {
	var listed [][]*state.Pool
	misfits := make([][]*api.Reason, len(stuck))
	s.WhatIf(func() {
		if slices.ContainsFunc(stuck, func(b *demand.Batch) bool { return !b.Probe.Plain() }) {
			// What keeps such pods out may be the others, so judge them with those in place.
			estimate.Apply(s.Cluster, estimate.Request{Batches: s.batches})
		}
		listed = s.poolsToList(stuck, most)
		for i, b := range stuck {
			for _, p := range listed[i] {
				misfits[i] = append(misfits[i], s.misfit(b, p))
			}
		}
	})
	for i := range stuck {
		var reasons []events.Reason
		for k, p := range listed[i] {
			if misfit := misfits[i][k]; misfit != nil {
				reasons = append(reasons, reason.About(p.Object, *misfit))
			} else {
				reasons = append(reasons, s.whyNoNewNode(p))
			}
		}
		if len(s.Pools) == 0 {
			reasons = append(reasons, reason.For(events.CodeNoPool, "", "there is no Pool to grow"))
		}
		if more := len(s.Pools) - len(listed[i]); more > 0 {
			reasons = append(reasons, reason.For(events.CodeLeftOut, "",
				"the reasons of %s are left out", reason.Count(more, "more pool")))
		}
		all = append(all, reasons)
	}
	return all
}

// poolsToList chooses so many pools for each batch. Those whose nodes would fit come first, as they have a limit to raise.
func (s *podScaleUp) poolsToList(stuck []*demand.Batch, most int) [][]*state.Pool {
	if len(s.Pools) <= most {
		return slices.Repeat([][]*state.Pool{s.Pools}, len(stuck))
	}
	listed := make([][]*state.Pool, len(stuck))
	for _, p := range s.Pools {
		if p.Template == nil {
			continue
		}
		s.WhatIf(func() {
			n := s.AddSpecimen(p)
			for i, b := range stuck {
				if len(listed[i]) < most && b.Probe.Fits(n) {
					listed[i] = append(listed[i], p)
				}
			}
		})
	}
	for i, fitting := range listed {
		for _, p := range s.Pools[:most] {
			if len(listed[i]) < most && !slices.Contains(fitting, p) {
				listed[i] = append(listed[i], p)
			}
		}
	}
	return listed
}

// misfit says why a new node of a pool is no place for a batch, if so.
func (s *podScaleUp) misfit(b *demand.Batch, p *state.Pool) (why *api.Reason) {
	if p.Template == nil {
		return cmp.Or(p.Hold, reason.New(events.CodeNoTemplate,
			"pool %s has no node to learn from; set cpu and memory in spec.template.allocatable", p.Name))
	}
	s.WhatIf(func() { why = b.Probe.Why(s.AddSpecimen(p)) })
	switch {
	case why != nil:
		return reason.New(why.Code, "on a new node of pool %s, %s", p.Name, why.Message)
	case !p.GrowsFor(b.Shape()):
		return reason.New(events.CodeAcceleratorPool, "pool %s has accelerators, and grows only for pods that request them, select it "+
			"or tolerate its taint; set its spec.growForAnyPod to allow others", p.Name)
	}
	return nil
}

// whyNoNewNode explains a pool that did not grow for a pod which would fit.
func (s *podScaleUp) whyNoNewNode(p *state.Pool) events.Reason {
	block := s.Heed(s.CannotGrow(p))
	switch {
	case block != nil:
		return block.Reason()
	case p.CanAdd(nil) <= 0:
		return p.AtLimit()
	}
	return reason.For(events.CodeTopologySpread, p.Object,
		"with the other waiting pods placed, the pod's rules allow no further node of pool %s", p.Name)
}
