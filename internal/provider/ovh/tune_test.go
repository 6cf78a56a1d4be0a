package ovh_test

import (
	"errors"
	"net/http"
	"testing"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestTuneSendsOnlyWhatChanges(t *testing.T) {
	c := newCloud(t, byToken, ovhsim.Config{})
	c.add(ovhsim.PoolSpec{Name: "workers", Desired: 3, Min: 2, Max: 9, Autoscale: true})
	p := c.Provider()
	for i, step := range []struct {
		tuning    provider.Tuning
		body      string
		autoscale bool
		min, size int
	}{
		{provider.Tuning{Autoscale: new(false)}, `{"autoscale":false}`, false, 2, 3},
		{provider.Tuning{Min: new(0)}, `{"minNodes":0}`, false, 0, 3},
		{provider.Tuning{Min: new(3)}, `{"minNodes":3}`, false, 3, 3},
		{provider.Tuning{Min: new(5)}, `{"minNodes":5,"desiredNodes":5}`, false, 5, 5},
		{provider.Tuning{Autoscale: new(true)}, `{"autoscale":true}`, true, 5, 5},
	} {
		c.must(p.(provider.Tuner).Tune(t.Context(), c.read(p, "workers"), step.tuning))
		if writes := c.Sim.Writes(); len(writes) != i+1 || writes[i].Body != step.body {
			t.Fatalf("got %+v, want %s last", writes, step.body)
		}
		if g := c.read(p, "workers"); g.Autoscale != step.autoscale ||
			(g.Blocked != nil) != step.autoscale || g.Min != step.min || g.Size != step.size || g.Max != 9 {
			t.Fatalf("after %s, got %+v", step.body, g)
		}
	}
}

func TestTuneSendsNothingImpossibleAndRepeatsNothing(t *testing.T) {
	c, p, g := newWarm(t, byToken)
	tuner := p.(provider.Tuner)
	wantText(t, tuner.Tune(t.Context(), g, provider.Tuning{Min: new(10)}), "0 to 9")
	wantText(t, tuner.Tune(t.Context(), provider.Group{}, provider.Tuning{Autoscale: new(false)}), "no ID")
	c.Inject(ovhsim.Fault{Method: http.MethodPut, Status: http.StatusForbidden})
	if err := tuner.Tune(t.Context(), g, provider.Tuning{Autoscale: new(true)}); !errors.Is(err, provider.ErrUnauthorized) {
		t.Errorf("got %v", err)
	}
	if n := c.CallsTo(http.MethodPut, "/nodepool/*"); n != 1 {
		t.Errorf("%d requests were sent", n)
	}
}
