package engine_test

import (
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func price(amount api.Decimal) func(*api.PoolSpec) {
	return func(s *api.PoolSpec) { s.PricePerHour = amount }
}

func TestMonthlyPoolGrowsOnlyForWhatNoHourlyPoolTakes(t *testing.T) {
	for name, tc := range map[string]struct {
		hourlyMax, monthlyPriority int32
		want                       []int
	}{
		"an hourly pool would do":  {hourlyMax: 9, want: []int{3, 0}},
		"the hourly pool runs out": {hourlyMax: 2, want: []int{2, 1}},
		"its priority says so":     {hourlyMax: 9, monthlyPriority: 1, want: []int{0, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			r.pool(ovhsim.PoolSpec{Name: "hourly"}, price("0.1"), func(s *api.PoolSpec) { s.MaxNodes = &tc.hourlyMax })
			priority := func(s *api.PoolSpec) { s.Priority = tc.monthlyPriority }
			r.pool(ovhsim.PoolSpec{Name: "monthly", MonthlyBilled: true}, price("0.05"), priority)
			r.deploy("web", 3, podSpec("", "3"))
			r.await("the pods are served", 5*time.Minute, r.allBound)
			equal(t, "sizes", []int{len(r.machines("hourly")), len(r.machines("monthly"))}, tc.want)
		})
	}
}

func TestMonthlyNodeTakesTheHourlyNodesPodsAndGoesAsItsMonthEnds(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.stride = 24 * time.Hour
	hourly := r.pool(ovhsim.PoolSpec{Name: "hourly", Desired: 1}, usualDelay)
	r.place(hourly[0], "web", 1, "1")
	r.pool(ovhsim.PoolSpec{Name: "monthly", Desired: 2, MonthlyBilled: true}, usualDelay)
	r.run(time.Hour)
	r.wantWrites("hourly=0")
	plan := r.replicas[0].pass(tick).Plan
	is(t, "nodes kept", len(plan.Kept), 2)
	for _, kept := range plan.Kept {
		is(t, "reason to keep "+kept.Node, kept.Reasons[0].Code, "PaidFor")
	}

	r.awaitWithin(2, 31*24*time.Hour)
	r.wantWrites("hourly=0", "monthly=1")
	is(t, "time of the removal", r.sim.Writes()[1].Time.UTC().Truncate(time.Minute),
		time.Date(2026, 1, 31, 20, 0, 0, 0, time.UTC))
}

func TestMonthlyNodeGoesAtOnceWhenAnOperatorSaysSo(t *testing.T) {
	for name, ask := range map[string]func(r *rig, node string){
		"annotation": func(r *rig, node string) { r.remove(node) },
		"retire":     func(r *rig, _ string) { r.editPool("monthly", retire) },
		"maxNodes":   func(r *rig, _ string) { r.editPool("monthly", func(s *api.PoolSpec) { s.MaxNodes = new(int32(0)) }) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			node := r.pool(ovhsim.PoolSpec{Name: "monthly", Desired: 1, MonthlyBilled: true}, usualDelay)[0]
			r.run(time.Hour)
			r.wantWrites()
			ask(r, node)
			r.run(time.Minute)
			r.wantWrites("monthly=0")
		})
	}
}

func TestNoReplacementAddsAMonthlyNode(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.pool(ovhsim.PoolSpec{Name: "hourly", Desired: 1}, usualDelay, price("0.1"), func(s *api.PoolSpec) {
		s.ScaleDown.Replace = true
	})
	r.pool(ovhsim.PoolSpec{Name: "monthly", MonthlyBilled: true}, price("0.05"))
	r.deploy("web", 1, podSpec("", "3"))
	r.run(time.Hour)
	r.wantWrites()
}
