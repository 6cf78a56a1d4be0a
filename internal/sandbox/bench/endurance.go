package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const beat = 5 * time.Second

// ordeal is the state of the endurance row. Its first replica is never killed.
type ordeal struct {
	*turn
	replicas []atomic.Pointer[process]
	source   *process
	sink     string
	// goroutines and memory are the first replica's, at each beat.
	goroutines, memory []float64
	passes             float64
}

// endure keeps a pool growing and shrinking while processes are killed, some in
// the middle of a resize, and the API server crashes once.
func endure(ctx context.Context, t *turn) error {
	// At the defaults, ten minutes would hold only a few shrinks.
	t.env = []string{
		"SLUICE_OVH_SETTLE=2s", "SLUICE_ATTEMPT_LIFETIME=5s", "SLUICE_POLL=1s", "SLUICE_TAINT_DELAY=1s", "SLUICE_GATHER=2s",
	}
	err := t.open(ctx, ovhsim.Timings{ToNode: boot, ToDelete: boot}, quickly)
	if err != nil {
		return err
	}
	if err := t.addDeployment(ctx, "work", "1500m", "1Gi"); err != nil {
		return err
	}
	t.runCloud(ctx)
	o := &ordeal{turn: t}
	o.replicas, o.sink, err = t.launchReplicas(ctx, 3)
	if err != nil {
		return err
	}
	o.source = t.processes[len(t.processes)-1]
	var writes atomic.Int64
	t.cloud.SetHooks(func(ovhsim.Write) {
		if writes.Add(1)%3 == 0 {
			o.replicas[1].Load().kill()
			o.replicas[2].Load().kill()
		}
	}, nil)
	if err := o.suffer(ctx); err != nil {
		return err
	}
	t.cloud.SetHooks(nil, nil)
	if err := o.recover(ctx); err != nil {
		return err
	}

	removals := t.cloud.Removals()
	harmful := slices.DeleteFunc(slices.Clone(removals), func(r ovhsim.Removal) bool { return !r.Harmful() })
	t.record("endurance-harm", fmt.Sprintf("%.0f minutes, %d kills, %d resizes, %d nodes removed",
		t.options.Endurance.Minutes(), len(t.processes)-len(t.living()),
		len(t.cloud.Writes()), len(removals)), float64(len(harmful)))
	early, late := drift(o.memory)
	t.record("endurance-memory", fmt.Sprintf("%.1f to %.1f MiB, over %.0f passes", early, late, o.passes), 100*(late/early-1))
	early, late = drift(o.goroutines)
	t.record("endurance-goroutines", fmt.Sprintf("%.0f to %.0f", early, late), 100*(late/early-1))
	return nil
}

func (o *ordeal) suffer(ctx context.Context) error {
	random, restarted := rand.New(rand.NewPCG(1, 1)), false
	for i, began := 0, time.Now(); time.Since(began) < o.options.Endurance; i++ {
		if i%4 == 0 {
			if err := o.scale(ctx, "work", i/4%2*10+random.IntN(10)); err != nil {
				return err
			}
		}
		// Half the kills come while the change is being handled.
		if err := sleep(ctx, time.Duration(random.Int64N(int64(100*time.Millisecond)))); err != nil {
			return err
		}
		if i%2 == 0 {
			[]*process{o.source, o.replicas[1].Load(), o.replicas[2].Load()}[random.IntN(3)].kill()
		}
		if !restarted && time.Since(began) > o.options.Endurance/2 {
			restarted = true
			o.plane.StopAPIServer()
			if err := sleep(ctx, beat); err != nil {
				return err
			}
			if err := o.plane.StartAPIServer(ctx); err != nil {
				return err
			}
		}
		if err := o.revive(); err != nil {
			return err
		}
		if err := sleep(ctx, beat); err != nil {
			return err
		}
		if err := o.scrape(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (o *ordeal) revive() (err error) {
	for i := range o.replicas {
		if o.replicas[i].Load().killed.Load() {
			p, err := o.startServe()
			if err != nil {
				return err
			}
			o.replicas[i].Store(p)
		}
	}
	if o.source.killed.Load() {
		o.source, err = o.startSource(o.sink)
	}
	return err
}

func (o *ordeal) scrape(ctx context.Context) error {
	page, err := o.replicas[0].Load().get(ctx, "/metrics")
	if err != nil {
		return err
	}
	var values [3]float64
	for i, name := range []string{"go_goroutines", "process_resident_memory_bytes", "sluice_pass_duration_seconds_count"} {
		values[i], err = metric(page, name)
		if err != nil {
			return err
		}
	}
	o.goroutines, o.memory, o.passes = append(o.goroutines, values[0]), append(o.memory, values[1]/(1<<20)), values[2]
	return nil
}

// recover wants the pool to grow for more pods than it has ever had, and then to give every node back.
func (o *ordeal) recover(ctx context.Context) error {
	const replicas = 24
	if err := o.revive(); err != nil {
		return err
	}
	if err := o.scale(ctx, "work", replicas); err != nil {
		return err
	}
	err := o.await(ctx, "every pod runs", func() bool {
		d, err := o.core.AppsV1().Deployments(work).Get(ctx, "work", metav1.GetOptions{})
		return err == nil && d.Status.ReadyReplicas == replicas
	})
	if err != nil {
		return err
	}
	if err := o.scale(ctx, "work", 0); err != nil {
		return err
	}
	return o.await(ctx, "the pool is back at its first size", func() bool { return o.size() == o.layout.full && o.settled(ctx) })
}

// metric reads a series that has no labels.
func metric(page, name string) (float64, error) {
	for line := range strings.Lines(page) {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("/metrics has no %s", name)
}
