package bench

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
	"sluice.dev/sluice/internal/sandbox/workload"
)

// offers are the empty pools of the market.
var offers = workload.Mixed.Offers

func marketFlavors() (flavors []ovhsim.Flavor) {
	for _, o := range offers {
		flavors = append(flavors, ovhsim.Flavor{Name: o.Flavor(), VCPUs: int(o.Cores), RAMGB: int(o.Gibi)})
	}
	return flavors
}

// marketPools has one tainted node, on which the autoscaler itself would run.
func marketPools() []ovhsim.PoolSpec {
	pools := []ovhsim.PoolSpec{{Name: "system", Desired: 1, Min: 1, Max: 1, Template: ovhsim.Template{
		Taints: []corev1.Taint{{Key: "CriticalAddonsOnly", Effect: corev1.TaintEffectNoSchedule}},
	}}}
	for _, o := range offers {
		pools = append(pools, ovhsim.PoolSpec{Name: o.Name(), Flavor: o.Flavor(), Max: 100, ShapeNode: func(n *corev1.Node) {
			maps.Copy(n.Status.Allocatable, o.Allocatable().List())
		}})
	}
	return pools
}

// describeOffer gives a Pool of the market its price and the size of its nodes.
func describeOffer(pool *api.Pool) {
	for _, o := range offers {
		if o.Name() == pool.Name {
			pool.Spec.PricePerHour = api.Decimal(fmt.Sprintf("%.3f", o.Price()))
			pool.Spec.Template.Allocatable = o.Allocatable().List()
		}
	}
}

// meeting is how the mixed workload, the contender and the new Nodes meet. By default all pods are
// unschedulable before the contender starts, and Nodes register back to back, Ready.
type meeting struct {
	// together shows the scheduler the Nodes of a scale-up at one moment.
	together bool
	// running starts the contender before the first pod.
	running bool
	// starting has Nodes register at random over 15 s, and take pods 2 to 4 s later.
	starting bool
	steered  bool
}

func costTogether(ctx context.Context, t *turn) error {
	return t.cost(ctx, "cost", meeting{together: true})
}

func costApart(ctx context.Context, t *turn) error { return t.cost(ctx, "cost-apart", meeting{}) }

func costRunning(ctx context.Context, t *turn) error {
	return t.cost(ctx, "cost-running", meeting{running: true})
}

func costStarting(ctx context.Context, t *turn) error {
	return t.cost(ctx, "cost-starting", meeting{starting: true})
}

func costSteered(ctx context.Context, t *turn) error {
	return t.cost(ctx, "cost-steered", meeting{starting: true, steered: true})
}

// cost adds nodes for the pods smallest first, largest first and shuffled.
func (t *turn) cost(ctx context.Context, measure string, how meeting) error {
	var bills, rounds []float64
	for i, order := range []workload.Order{workload.SmallestFirst, workload.LargestFirst, workload.Shuffled(1)} {
		if i > 0 {
			t.clear()
			if err := t.reset(ctx); err != nil {
				return err
			}
		}
		bill, err := t.scaleUp(ctx, order, how)
		if err != nil {
			return err
		}
		bills, rounds = append(bills, bill), append(rounds, float64(roundsOf(t.cloud.Writes())))
	}
	t.record(measure, fmt.Sprintf("Rounds: %v.", strings.Trim(fmt.Sprint(rounds), "[]")), bills...)
	if how.running {
		t.record("cost-running-rounds", "", rounds...)
	}
	return nil
}

// roundsOf counts scale-ups. Resizes of different pools within a second of a first one are one.
func roundsOf(writes []ovhsim.Write) (rounds int) {
	var began time.Time
	var pools []string
	for _, w := range writes {
		if w.After <= w.Before {
			continue
		}
		if w.Time.Sub(began) > time.Second || slices.Contains(pools, w.Pool) {
			rounds, began, pools = rounds+1, w.Time, nil
		}
		pools = append(pools, w.Pool)
	}
	return rounds
}

// scaleUp returns the hourly price of what the contender has requested when all pods are bound.
func (t *turn) scaleUp(ctx context.Context, order workload.Order, how meeting) (float64, error) {
	if err := t.open(ctx, ovhsim.Timings{ToNode: boot}, api.ScaleDown{}); err != nil {
		return 0, err
	}
	if err := t.watchPods(ctx, nil); err != nil {
		return 0, err
	}
	if how.steered {
		t.env = append(t.env, "SLUICE_STEER=true")
	}
	if how.starting {
		starter := ovhsim.NewStarter(t.core, ovhsim.Start{Spread: 15 * time.Second, Least: 2 * time.Second, Most: 4 * time.Second})
		t.door.Kubernetes, t.cleanups = starter, append(t.cleanups, starter.Stop)
	}
	t.door.hold = how.together
	if how.running {
		t.runCloud(ctx)
		if err := t.launchReady(ctx); err != nil {
			return 0, err
		}
	}
	pods := workload.Mixed.Pods(order)
	for _, shape := range pods {
		requests := workload.Mixed.Shapes[shape].List()
		if err := t.addPod(ctx, requests.Cpu().String(), requests.Memory().String()); err != nil {
			return 0, err
		}
	}
	if !how.running {
		if err := t.await(ctx, "every pod is unschedulable", func() bool { return t.count(unschedulable) == len(pods) }); err != nil {
			return 0, err
		}
		t.runCloud(ctx)
		if err := t.launch(); err != nil {
			return 0, err
		}
	}
	if err := t.await(ctx, "every pod is bound", func() bool { return t.count(bound) == len(pods) }); err != nil {
		return 0, err
	}
	err := sleep(ctx, time.Second) // a scale-up may be on its way
	return t.marketPrice(), err
}

// marketPrice is that of the nodes which are requested now, for an hour.
func (t *turn) marketPrice() (price float64) {
	for _, o := range offers {
		pool, _ := t.cloud.Pool(o.Name())
		price += o.Price() * float64(pool.Desired)
	}
	return price
}
