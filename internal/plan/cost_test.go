package plan_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/sandbox/workload"
)

var costSeeds = flag.Int("cost-seeds", 1, "how many workloads of each family TestCostOfFamilies plays, in each way")

// arrival is how the nodes of a scale-up come up.
type arrival struct {
	name string
	// A node registers a minute after its request, at random within spread, and gap after the one before. It takes pods startup later.
	spread, gap, startup time.Duration
	// refusal is the scheduler's.
	refusal time.Duration
	// creation is the time between two pods. With none, all are unschedulable before the first plan.
	creation time.Duration
	// lag turns steering on. It is the time from a look at the cluster to its nominations, and to the next look.
	lag time.Duration
}

// A scheduler at its default of 50 requests a second takes 20 ms to turn a pod down.
var (
	atRandom = arrival{name: "at random", spread: 30 * time.Second, startup: 20 * time.Second, refusal: 20 * time.Millisecond}
	arrivals = []arrival{
		{name: "together", refusal: 5 * time.Millisecond},
		{name: "back to back", gap: 20 * time.Millisecond, refusal: 5 * time.Millisecond},
		{name: "pool by pool", gap: 2 * time.Second, refusal: 5 * time.Millisecond},
		atRandom,
		atRandom.with("running", func(a *arrival) { a.creation = 20 * time.Millisecond }),
		atRandom.with("steered", func(a *arrival) { a.lag = 100 * time.Millisecond }),
	}
)

func (a arrival) with(name string, edit func(*arrival)) arrival {
	a.name += ", " + name
	edit(&a)
	return a
}

// market plays the real planner against the model of the scheduler, until every pod is bound.
type market struct {
	scheduler
	workload.Workload
	how arrival
	// agenda is sorted by time.
	agenda []appointment
	wakeAt time.Time
	// steering says that nominations are asked for, and writing that some are on their way.
	steering, writing bool
	// rounds holds the price of each scale-up.
	rounds []float64
	story  string
}

type appointment struct {
	at time.Time
	do func()
}

func (m *market) at(t time.Time, do func()) {
	m.agenda = append(m.agenda, appointment{t, do})
	slices.SortStableFunc(m.agenda, func(a, b appointment) int { return a.at.Compare(b.at) })
}

func playMarket(t *testing.T, l workload.Workload, order workload.Order, how arrival, seed uint64) *market {
	m := &market{Workload: l, how: how, scheduler: scheduler{world: newWorld(t), random: rand.New(rand.NewPCG(seed, 7)), refusal: how.refusal}}
	m.steer = how.lag > 0
	for _, o := range l.Offers {
		m.pool(o.Name()).Spec.PricePerHour = api.Decimal(fmt.Sprintf("%.3f", o.Price()))
		maps.Copy(m.group(o.Name()).Reading.Template.Allocatable, o.Allocatable().List())
	}
	for k, i := range l.Pods(order) {
		m.agenda = append(m.agenda, appointment{start.Add(time.Duration(k) * how.creation), func() { m.createPod(k, l.Shapes[i]) }})
	}
	for planned := (time.Time{}); len(m.agenda)+len(m.queue)+len(m.parked) > 0; {
		if m.now.Sub(start) > time.Hour {
			t.Fatalf("%d pods still wait after %s", len(m.parked), m.story)
		}
		for len(m.agenda) > 0 && !m.agenda[0].at.After(m.now) {
			due := m.agenda[0]
			m.agenda = m.agenda[1:]
			due.do()
		}
		// Plans are slow, so there is one for every change only where that matters: at the start of a burst.
		pause := min(5*time.Second, max(100*time.Millisecond, m.now.Sub(start)/2))
		if m.steering && !m.writing {
			m.nominatePods()
		}
		settled := len(m.queue) == 0 && len(m.agenda) == 0
		woken := !m.wakeAt.IsZero() && !m.now.Before(m.wakeAt) || m.steer && !m.steering && len(m.hosts) == 1
		if settled || woken || m.now.Sub(planned) > pause && (how.creation > 0 || len(m.queue) == 0) {
			m.decide()
			planned = m.now
		}
		switch {
		case len(m.queue) > 0:
			m.after(m.tryNext())
		case len(m.agenda) > 0:
			m.now = api.Earliest(m.agenda[0].at, m.wakeAt)
		default:
			m.now = api.Earliest(m.now.Add(time.Minute), m.wakeAt)
		}
	}
	return m
}

func (m *market) createPod(k int, shape workload.Shape) {
	pod := add(m.world, &corev1.Pod{ObjectMeta: m.meta("shop", fmt.Sprintf("pod-%03d", k)), Spec: shape.Spec("")})
	pod.CreationTimestamp = metav1.NewTime(m.now.Truncate(time.Second))
	m.queue = append(m.queue, &queued{pod: pod, size: shape.Size, created: m.now})
}

func (m *market) decide() {
	out := plan.Make(m.input())
	m.steering = out.Steering
	m.ledger, m.wakeAt = out.Ledger, time.Time{}
	if out.Plan.WakeAt != nil {
		m.wakeAt = *out.Plan.WakeAt
	}
	var price float64
	var added []int
	registers := m.now.Add(time.Minute)
	for _, i := range m.random.Perm(len(m.Offers)) {
		o := m.Offers[i]
		nodes := max(0, m.group(o.Name()).Unsent())
		price += o.Price() * float64(nodes)
		for range nodes {
			registers = registers.Add(m.how.gap)
			m.at(registers.Add(time.Duration(m.random.Float64()*float64(m.how.spread))), func() { m.registerNode(o) })
		}
	}
	for _, o := range m.Offers {
		added = append(added, m.group(o.Name()).Unsent())
	}
	if price > 0 {
		m.rounds = append(m.rounds, price)
		m.story += fmt.Sprint(added)
	}
	m.confirm()
}

func (m *market) nominatePods() {
	nominations := plan.Nominations(m.input())
	if len(nominations) > 0 || len(m.queue) > 0 {
		m.writing = true
		m.at(m.now.Add(m.how.lag), func() { m.write(nominations) })
	}
}

// write passes over a pod that has changed since the plan.
func (m *market) write(nominations []plan.Nomination) {
	m.writing = false
	for _, q := range slices.Concat(m.queue, m.parked) {
		for _, n := range nominations {
			if n.Pod.Name == q.pod.Name && fmt.Sprint(n.Pod.Queued) == q.pod.ResourceVersion {
				m.version++
				q.pod.ResourceVersion = fmt.Sprint(m.version)
				nominate(q.pod, n.Node, api.FieldManager)
			}
		}
	}
}

func (m *market) registerNode(o workload.Offer) {
	n := m.register(o.Name(), fmt.Sprint("node-", len(m.hosts)), m.now.Truncate(time.Second))
	h := &host{node: n, size: o.Allocatable(), free: o.Allocatable()}
	m.hosts = append(m.hosts, h)
	m.nodeChanged(h)
	if m.how.startup == 0 {
		return
	}
	n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}}
	m.at(m.now.Add(m.how.startup), func() {
		n.Spec.Taints, n.Status.Conditions[0].LastTransitionTime = nil, metav1.NewTime(m.now)
		m.nodeChanged(h)
	})
}

// tally sums up several plays.
type tally struct {
	plays, rounds, mostRounds int
	ratio, worstRatio, wait   float64
}

func (s *tally) add(m *market, bound float64) {
	var total float64
	for _, price := range m.rounds {
		total += price
	}
	s.plays, s.rounds, s.mostRounds = s.plays+1, s.rounds+len(m.rounds), max(s.mostRounds, len(m.rounds))
	s.ratio, s.worstRatio = s.ratio+total/bound, max(s.worstRatio, total/bound)
	s.wait += m.waited.Seconds() / float64(len(m.Pods(workload.SmallestFirst)))
}

func (s *tally) String() string {
	n := float64(s.plays)
	return fmt.Sprintf("%.3f times the bound (worst %.3f), %.1f rounds (most %d), pods wait %.0f s",
		s.ratio/n, s.worstRatio, float64(s.rounds)/n, s.mostRounds, s.wait/n)
}

func orders(seed uint64) []workload.Order {
	return []workload.Order{workload.SmallestFirst, workload.LargestFirst, workload.Shuffled(seed)}
}

func TestMixedWorkloadIsBoundInThreeRoundsWhenNodesArriveApart(t *testing.T) {
	for _, how := range arrivals[3:5] {
		var all tally
		for _, order := range orders(1) {
			all.add(playMarket(t, workload.Mixed, order, how, 1), workload.BestPacking)
		}
		if all.mostRounds > 3 || all.ratio > 1.5*float64(all.plays) {
			t.Errorf("%s: %s; want at most 3 rounds, and 1.5 times the best packing", how.name, &all)
		}
	}
}

func TestCostOfFamilies(t *testing.T) {
	for _, family := range []struct {
		name string
		draw func(workload.Generator) workload.Workload
	}{
		{"mixed", func(workload.Generator) workload.Workload { return workload.Mixed }},
		{"assorted", workload.Generator.Assorted}, {"a few large", workload.Generator.FewLarge},
		{"opposed", workload.Generator.Opposed}, {"GPUs", workload.Generator.WithGPUs},
	} {
		var drawn []workload.Workload
		var bounds []float64
		for seed := range uint64(*costSeeds) {
			l := family.draw(workload.Seeded(seed + 1))
			drawn, bounds = append(drawn, l), append(bounds, workload.LowerBound(l))
		}
		for _, how := range arrivals {
			t.Run(family.name+"/"+how.name, func(t *testing.T) {
				var all tally
				for i, l := range drawn {
					m := playMarket(t, l, orders(uint64(i))[i%3], how, uint64(i))
					all.add(m, bounds[i])
					t.Logf("seed %d: bound %.2f, nodes by round and pool %s", i+1, bounds[i], m.story)
				}
				t.Log(&all)
				if all.ratio < float64(all.plays) || all.worstRatio > 2 {
					t.Error("want from 1 to 2 times the bound")
				}
			})
		}
	}
}
