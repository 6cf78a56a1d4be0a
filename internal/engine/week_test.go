package engine_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// A node has that many CPUs for pods of one CPU. The large one costs less for each.
var weekPools = []struct {
	name, flavor string
	cpus         int
	price        float64
}{{"large", "b3-32", 8, 0.32}, {"small", "b3-8", 2, 0.1}}

// stretch is a time of constant demand.
type stretch struct {
	from time.Time
	pods int
}

// loadOf returns days of demand from a Monday's midnight: 3 pods at night, 12 and then 20 from
// 08:00 to 18:00 on weekdays, 6 in the evening, and two bursts of 3 to 8 more a day, for 20 minutes.
func loadOf(monday time.Time, days int) (load []stretch) {
	const step = 20 * time.Minute
	random := rand.New(rand.NewPCG(7, 7))
	for day := range days {
		bursts := map[int]int{27 + random.IntN(12): 3 + random.IntN(6), 45 + random.IntN(21): 3 + random.IntN(6)}
		for slot := range 72 {
			pods := 3
			hour := slot / 3
			switch {
			case day%7 < 5 && hour >= 10 && hour < 16:
				pods = 20
			case day%7 < 5 && hour >= 8 && hour < 18:
				pods = 12
			case hour >= 8 && hour < 22:
				pods = 6
			}
			pods += bursts[slot]
			if len(load) == 0 || load[len(load)-1].pods != pods {
				load = append(load, stretch{monday.Add(time.Duration(day*72+slot) * step), pods})
			}
		}
	}
	return append(load, stretch{from: monday.Add(time.Duration(days) * 24 * time.Hour)})
}

// cheapestFor tries every mix of nodes.
func cheapestFor(pods int) float64 {
	large, small, best := weekPools[0], weekPools[1], math.Inf(1)
	for n := 0; n <= pods/large.cpus+1; n++ {
		rest := max(0, pods-n*large.cpus)
		best = min(best, float64(n)*large.price+float64((rest+small.cpus-1)/small.cpus)*small.price)
	}
	return best
}

// week is what a run has cost.
type week struct {
	// used is the price of the time that machines existed, and billed that of the hours they started.
	used, billed, bound float64
	pending             time.Duration
	evictions, added    int
	// flaps are the machines that came and went under one demand.
	flaps []string
}

func runWeek(t *testing.T, days int, edit func(pool string, s *api.PoolSpec)) (w week) {
	r := newTimedRig(t, ovhsim.Behaviour{}, ovhsim.Timings{
		ToInstance: 30 * time.Second, ToNode: 150 * time.Second, ToDelete: 20 * time.Second,
	})
	r.stride = time.Hour
	price := map[string]float64{}
	for _, p := range weekPools {
		price[p.name] = p.price
		r.pool(ovhsim.PoolSpec{Name: p.name, Flavor: p.flavor, ShapeNode: func(n *corev1.Node) {
			n.Status.Allocatable[corev1.ResourceCPU] = *resource.NewQuantity(int64(p.cpus), resource.DecimalSI)
		}}, func(s *api.PoolSpec) {
			s.ScaleDown, s.PricePerHour = api.ScaleDown{}, api.Decimal(fmt.Sprint(p.price))
			s.Template.Allocatable = corev1.ResourceList{
				corev1.ResourceCPU: *resource.NewQuantity(int64(p.cpus), resource.DecimalSI),
			}
			edit(p.name, s)
		})
	}
	load := loadOf(time.Date(2026, 1, 12, 0, 0, 0, 0, time.UTC), days)
	r.clock.SetTime(load[0].from)

	waiting, since := 0, r.now()
	for i, s := range load[:len(load)-1] {
		length := load[i+1].from.Sub(s.from)
		w.bound += cheapestFor(s.pods) * length.Hours()
		r.deploy("web", s.pods, podSpec("", "1"))
		r.runUntil(length, func() bool {
			w.pending, since = w.pending+time.Duration(waiting)*r.now().Sub(since), r.now()
			waiting = s.pods - r.available("web")
			return false
		})
	}

	charge := func(m ovhsim.Machine, until time.Time) {
		hours := until.Sub(m.CreatedAt).Hours()
		w.used += price[m.Pool] * hours
		w.billed += price[m.Pool] * math.Ceil(hours)
		w.added++
	}
	for _, removal := range r.sim.Removals() {
		charge(removal.Machine, removal.Time)
		if !slices.ContainsFunc(load, func(s stretch) bool {
			return s.from.After(removal.Machine.CreatedAt) &&
				!s.from.After(removal.Time)
		}) {
			w.flaps = append(w.flaps, fmt.Sprint(removal.Machine.Name, " ", removal.Machine.CreatedAt, " ", removal.Time))
		}
	}
	for _, m := range r.sim.Machines("") {
		charge(m, r.now())
	}
	w.evictions = len(r.evictions())
	equal(t, "violations", r.sim.Violations(), nil)
	return w
}

// TestADailyLoadWithEachFeature plays SLUICE_TEST_DAYS. Without that it plays one day, with no feature and with all.
func TestADailyLoadWithEachFeature(t *testing.T) {
	t.Parallel()
	days, err := strconv.Atoi(cmp.Or(os.Getenv("SLUICE_TEST_DAYS"), "1"))
	if err != nil {
		t.Fatal(err)
	}
	type feature struct {
		name string
		edit func(pool string, s *api.PoolSpec)
		// gains reports whether it has done its job, against the run without it.
		gains func(with, without week) bool
	}
	features := []feature{
		{"none", func(string, *api.PoolSpec) {}, func(w, _ week) bool { return w.used >= w.bound }},
		{"replace", func(_ string, s *api.PoolSpec) {
			s.ScaleDown.Replace = true
		}, func(w, off week) bool { return w.used < off.used }},
		{"headroom", func(pool string, s *api.PoolSpec) {
			if pool == "large" {
				s.Headroom = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")}
			}
		}, func(w, off week) bool { return w.pending < off.pending }},
		{"schedule", func(pool string, s *api.PoolSpec) {
			if pool == "large" {
				s.Schedules = []api.Schedule{{Window: api.Window{Cron: "50 7 * * 1-5", Duration: "8h"}, MinNodes: 3}}
			}
		}, func(w, off week) bool { return w.pending < off.pending }},
		{"billingIncrement", func(_ string, s *api.PoolSpec) { s.BillingIncrement = "1h" }, func(w, off week) bool {
			return w.used > off.used && w.billed <= off.billed
		}},
	}
	single := slices.Clone(features)
	features = append(features, feature{"all", func(pool string, s *api.PoolSpec) {
		for _, f := range single {
			f.edit(pool, s)
		}
	}, func(w, off week) bool { return w.pending < off.pending }})

	if os.Getenv("SLUICE_TEST_DAYS") == "" {
		features = slices.Delete(features, 1, len(single))
	}
	weeks := make([]week, len(features))
	t.Cleanup(func() {
		for i, f := range features {
			w := weeks[i]
			if w.bound == 0 {
				continue // -run has left it out
			}
			t.Logf("| %s | %.2f | %.2f | %.2f | %.0f | %d | %d |",
				f.name, w.used, w.used/w.bound, w.billed, w.pending.Seconds(), w.evictions, w.added)
			if !f.gains(w, weeks[0]) || len(w.flaps) > 0 {
				t.Errorf("%s gives %+v, against %+v", f.name, w, weeks[0])
			}
		}
		t.Logf("the lower bound is %.2f", weeks[0].bound)
	})
	for i, f := range features {
		t.Run(f.name, func(t *testing.T) { weeks[i] = runWeek(t, days, f.edit) })
	}
}
