package bench

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// offer is an empty pool of the market. Its nodes reserve 160m and 1.5 GiB.
type offer struct{ cores, gibi int }

var offers = []offer{{2, 8}, {8, 16}, {8, 64}}

// shapes are the CPU and memory of the mixed workload's pods, smallest first.
var shapes = [][2]string{{"100m", "128Mi"}, {"250m", "1Gi"}, {"500m", "6Gi"}, {"1", "1Gi"}, {"2", "4Gi"}}

const podsPerShape = 60

func (o offer) name() string { return fmt.Sprintf("c%d-m%d", o.cores, o.gibi) }

func (o offer) price() float64 { return listPrice(float64(o.cores), float64(o.gibi)) }

func (o offer) allocatable() corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(o.cores)*1000-160, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(o.gibi<<10-1536)<<20, resource.BinarySI),
	}
}

func marketFlavors() (flavors []ovhsim.Flavor) {
	for _, o := range offers {
		flavors = append(flavors, ovhsim.Flavor{Name: o.name(), VCPUs: o.cores, RAMGB: o.gibi})
	}
	return flavors
}

// marketPools has one tainted node, on which the autoscaler itself would run.
func marketPools() []ovhsim.PoolSpec {
	pools := []ovhsim.PoolSpec{{Name: "system", Desired: 1, Min: 1, Max: 1, Template: ovhsim.Template{
		Taints: []corev1.Taint{{Key: "CriticalAddonsOnly", Effect: corev1.TaintEffectNoSchedule}},
	}}}
	for _, o := range offers {
		pools = append(pools, ovhsim.PoolSpec{Name: o.name(), Flavor: o.name(), Max: 100, ShapeNode: func(n *corev1.Node) {
			maps.Copy(n.Status.Allocatable, o.allocatable())
		}})
	}
	return pools
}

// describeOffer gives a Pool of the market its price and the size of its nodes.
func describeOffer(pool *api.Pool) {
	for _, o := range offers {
		if o.name() == pool.Name {
			pool.Spec.PricePerHour, pool.Spec.Template.Allocatable = api.Decimal(fmt.Sprintf("%.3f", o.price())), o.allocatable()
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
	var ascending [][2]string
	for _, shape := range shapes {
		ascending = append(ascending, slices.Repeat([][2]string{shape}, podsPerShape)...)
	}
	descending, shuffled := slices.Clone(ascending), slices.Clone(ascending)
	slices.Reverse(descending)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })

	var bills, rounds []float64
	for i, pods := range [][][2]string{ascending, descending, shuffled} {
		if i > 0 {
			t.clear()
			if err := t.reset(ctx); err != nil {
				return err
			}
		}
		bill, err := t.scaleUp(ctx, pods, how)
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
func (t *turn) scaleUp(ctx context.Context, pods [][2]string, how meeting) (float64, error) {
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
	for _, shape := range pods {
		if err := t.addPod(ctx, shape[0], shape[1]); err != nil {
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
		pool, _ := t.cloud.Pool(o.name())
		price += o.price() * float64(pool.Desired)
	}
	return price
}

func listPrice(cores, gibi float64) float64 { return 0.02*cores + 0.004*gibi }
