package handover_test

import (
	"strings"
	"testing"

	"sluice.dev/sluice/internal/api"
)

func TestStandingDownRestoresNothingAndALaterReleaseStillCan(t *testing.T) {
	r := newRig(t)
	r.takeOver(retireOld)
	swept, writes := r.litter(), r.bodies()
	private, err := r.driver.WithoutRestoring(r.ctx)
	r.must(err)
	h, err := private.BeginRelease(r.ctx, timeout)
	r.must(err)
	is(t, "progress", private.Progress(&h.Spec), "[1/4] Putting the Pools in mode Observe")
	for steps := 0; h != nil && steps < 100; steps++ {
		h, err = private.Step(r.ctx)
		r.must(err)
		r.pass(stride)
	}
	is(t, "ended", h == nil, true)

	swept()
	contains(t, r.state(), "replicas=0")
	is(t, "a Pool is Active", strings.Contains(r.state(), "Active"), false)
	is(t, "writes", r.bodies(), writes)
	is(t, "phase", r.record().Spec.Phase, api.HandoverDone)
	r.release()
	is(t, "state", r.state(), before)
}

func TestStandingDownIsRefusedDuringATakeover(t *testing.T) {
	r := newRig(t)
	r.begin(retireOld)
	_, err := r.driver.WithoutRestoring(r.ctx)
	fails(t, err, "under way")
}

func TestPhasesThatAnotherCallerTookAreShown(t *testing.T) {
	r := newRig(t)
	at := func(phase api.HandoverPhase) *api.Handover {
		return &api.Handover{Spec: api.HandoverSpec{Phase: phase}}
	}
	passed := func(from, to *api.Handover) string { return strings.Join(r.driver.Passed(from, to), "; ") }
	is(t, "the next", passed(at(api.HandoverStopping), at(api.HandoverWaiting)), "")
	is(t, "one further", passed(at(api.HandoverStopping), at(api.HandoverDisabling)), "[2/6] Waiting until it is gone")
	is(t, "done", passed(at(api.HandoverClearing), at(api.HandoverDone)), "[6/6] Activating the Pools")
	is(t, "released", passed(at(api.HandoverEnabling), nil), "[7/7] Restoring the old autoscaler's replicas")
	is(t, "turned round", passed(at(api.HandoverStopping), at(api.HandoverClosing)), "")
	is(t, "deleted", passed(at(api.HandoverStopping), nil), "")
}
