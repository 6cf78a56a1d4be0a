package bench

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
	"sluice.dev/sluice/internal/sandbox/workload"
)

const (
	// haste is how much faster than life the day is played. A node's boot then stands for three minutes.
	haste = 120
	// The load changes in steps of a quarter of an hour.
	daySteps, dayStep = 96, 15 * time.Minute / haste
	daySample         = 50 * time.Millisecond
)

// service is a Deployment whose replicas follow the time of day.
type service struct {
	name, cpu, memory string
	// It has trough replicas twelve hours from its peak.
	trough, peak int
	peakHour     float64
}

var services = []service{
	{"web", "250m", "1Gi", 6, 48, 14},
	{"api", "1", "1Gi", 3, 20, 11},
	{"cache", "500m", "6Gi", 3, 14, 16},
	{"queue", "100m", "128Mi", 10, 50, 20},
	{"nightly", "2", "4Gi", 2, 10, 2},
}

// scriptDay returns each service's replicas at each step: its curve, a tenth of noise, and now and then a surge.
func scriptDay(seed uint64) (script [daySteps][]int) {
	r := rand.New(rand.NewPCG(seed, 1))
	for _, s := range services {
		surge := 0
		for step := range script {
			surge--
			if r.IntN(40) == 0 {
				surge = 2 + r.IntN(3)
			}
			height := (1 + math.Cos(2*math.Pi*(float64(step)/daySteps-s.peakHour/24))) / 2
			replicas := (float64(s.trough) + float64(s.peak-s.trough)*height*height) * (0.9 + 0.2*r.Float64())
			if surge > 0 {
				replicas += float64(s.peak) / 2
			}
			script[step] = append(script[step], max(2, int(replicas)))
		}
	}
	return script
}

// dayTotals are in the day's own time.
type dayTotals struct {
	// bill is what the nodes cost, and requested what the pods' requests alone would at the same prices.
	bill, requested float64
	waitedMinutes   float64
}

// replayDay plays a day of arrivals and departures on the market, with every timer that has a setting shortened alike.
func replayDay(ctx context.Context, t *turn) error {
	short := func(d time.Duration) string { return (d / haste).String() }
	delay := short(10 * time.Minute)
	t.env = []string{
		"SLUICE_OVH_SETTLE=" + short(time.Minute), "SLUICE_ATTEMPT_LIFETIME=1s", "SLUICE_POLL=" + short(10*time.Second),
		"SLUICE_TAINT_DELAY=" + short(10*time.Second), "SLUICE_GATHER=" + short(10*time.Second),
		"SLUICE_TICK_GAP=" + short(10*time.Second), "SLUICE_PROVISION_TIMEOUT=" + short(15*time.Minute),
	}
	t.common = []string{
		"--scale-down-unneeded-time=" + delay, "--scale-down-delay-after-add=" + delay, "--scan-interval=" + short(10*time.Second),
		"--unremovable-node-recheck-timeout=" + short(5*time.Minute), "--node-delete-delay-after-taint=" + short(10*time.Second),
		"--scale-down-delay-after-failure=" + short(3*time.Minute),
	}
	t.flags = []string{"--scan-interval=" + short(10*time.Second), "--enable-proactive-scaleup"}
	scaleDown := api.ScaleDown{After: api.Duration(delay), AfterGrow: api.Duration(delay)}
	err := t.open(ctx, ovhsim.Timings{ToNode: boot, ToDelete: boot / 3}, scaleDown)
	if err != nil {
		return err
	}
	evicted := map[string]bool{}
	err = t.watchPods(ctx, func(_, pod *corev1.Pod) {
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget }) {
			t.mu.Lock()
			defer t.mu.Unlock()
			evicted[pod.Name] = true
		}
	})
	if err != nil {
		return err
	}
	for _, s := range services {
		if err := t.addDeployment(ctx, s.name, s.cpu, s.memory); err != nil {
			return err
		}
	}
	t.runCloud(ctx)
	if err := t.launchReady(ctx); err != nil {
		return err
	}
	var totals dayTotals
	for _, replicas := range scriptDay(1) {
		if err := t.playStep(ctx, replicas, &totals); err != nil {
			return err
		}
	}
	t.record("day-bill", fmt.Sprintf("%d resizes", len(t.cloud.Writes())), totals.bill)
	t.setFloor("day-bill", totals.requested)
	t.record("day-waited", "", totals.waitedMinutes)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.record("day-evictions", "", float64(len(evicted)))
	return nil
}

func (t *turn) playStep(ctx context.Context, replicas []int, totals *dayTotals) error {
	began := time.Now()
	for i, s := range services {
		if err := t.scale(ctx, s.name, replicas[i]); err != nil {
			return err
		}
		cpu, memory := resource.MustParse(s.cpu), resource.MustParse(s.memory)
		price := workload.ListPrice(cpu.AsApproximateFloat64(), memory.AsApproximateFloat64()/(1<<30))
		totals.requested += price * float64(replicas[i]) * (dayStep * haste).Hours()
	}
	for last := began; time.Since(began) < dayStep; {
		if err := sleep(ctx, daySample); err != nil {
			return err
		}
		span := time.Since(last)
		last = last.Add(span)
		totals.bill += t.marketPrice() * (span * haste).Hours()
		totals.waitedMinutes += float64(t.count(func(pod *corev1.Pod) bool { return !bound(pod) })) * (span * haste).Minutes()
	}
	return nil
}
