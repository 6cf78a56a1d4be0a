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
