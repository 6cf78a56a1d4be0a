package faults

import (
	"io"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// The day's pools. Each has a Deployment of its name, whose pods take a node each.
const (
	general  = "a"
	batch    = "b"
	scarce   = "c"
	observed = "d"
	// small is a Deployment of the general pool. One of its pods fits beside one of the others, and six on a node.
	small = "small"
)

const dayLength = 24 * time.Hour

// day is a scripted day with Sluice's default settings.
type day struct {
	*sim
	ovh ovhCloud
	// guarded is the node that a pod without a controller keeps.
	guarded string
}

// scene is one step of the script, with all that is to follow from it before the next.
type scene struct {
	at      string
	what    string
	do      func(*day)
	resizes []resize
	// tells are the transitions of which the cloud has no record.
	tells []string
}

type resize struct {
	pool     string
	from, to int
}

func scaling(name string, replicas int) func(*day) {
	return func(d *day) { d.scale(name, replicas) }
}

// oneByOne is how a pool of up to ten nodes shrinks under the default budget.
func oneByOne(pool string, from, to int) (steps []resize) {
	for size := from; size > to; size-- {
		steps = append(steps, resize{pool, size, size - 1})
	}
	return steps
}

var script = []scene{
	{at: "00:00", what: "Sluice starts"},
	{at: "02:00", what: "a schedule opens", resizes: []resize{{batch, 0, 2}}},
	{at: "04:00", what: "the schedule closes", resizes: oneByOne(batch, 2, 0)},
	{at: "07:00", what: "demand rises", do: scaling(general, 4), resizes: []resize{{general, 2, 4}}},
	{at: "08:00", what: "demand rises again", do: scaling(general, 6), resizes: []resize{{general, 4, 6}}},
	{at: "08:30", what: "small pods fill the gaps", do: scaling(small, 6)},
	{at: "10:00", what: "pods get stuck at a maximum", do: scaling(batch, 5), resizes: []resize{{batch, 0, 3}},
		tells: []string{"stuck at b: AtMaxNodes"}},
	{at: "11:00", what: "the maximum is raised", do: (*day).raiseMaximum, resizes: []resize{{batch, 3, 5}},
		tells: []string{"unstuck at b"}},
	{at: "12:00", what: "the batch ends", do: scaling(batch, 0), resizes: oneByOne(batch, 5, 0)},
	{at: "14:00", what: "a pool is out of stock", do: (*day).wantWhatIsOutOfStock,
		// It is tried at once, after 5 minutes and after 10 more. Each failed machine is given back.
		resizes: slices.Repeat([]resize{{scarce, 0, 1}, {scarce, 1, 0}}, 3),
		tells: []string{
			"failure 1 of c: OutOfStock", "stuck at c: OutOfStock", "unstuck at c",
			"failure 2 of c: OutOfStock", "stuck at c: OutOfStock", "unstuck at c",
			"failure 3 of c: OutOfStock", "stuck at c: OutOfStock",
		}},
	{at: "14:30", what: "there is stock again", do: (*day).restock, resizes: []resize{{scarce, 0, 1}},
		tells: []string{"unstuck at c"}},
	{at: "16:00", what: "a Pool in mode Observe would grow", do: scaling(observed, 2),
		tells: []string{"would resize d from 1 to 2"}},
	{at: "16:30", what: "it would grow further", do: scaling(observed, 3),
		tells: []string{"would resize d from 1 to 3"}},
	{at: "17:00", what: "it would shrink", do: scaling(observed, 0),
		tells: []string{"would remove a node of d"}},
	{at: "17:30", what: "it is as it should be", do: scaling(observed, 1)},
	{at: "18:00", what: "occupied nodes are drained", do: scaling(general, 1), resizes: oneByOne(general, 6, 2)},
	{at: "19:30", what: "a node is to go, and is blocked", do: (*day).requestGuardedNode,
		tells: []string{"node of a blocked by NotReplicated, requested true"}},
	{at: "20:30", what: "the node is free to go", do: (*day).deleteGuard, resizes: oneByOne(general, 2, 1)},
	{at: "21:00", what: "sluice pause", do: func(d *day) { d.pause(func() {}) },
		tells: []string{"paused"}},
	{at: "21:10", what: "demand rises in the pause", do: scaling(general, 3),
		tells: []string{"stuck at a: Paused"}},
	{at: "21:30", what: "sluice resume", do: func(d *day) { d.resume() }, resizes: []resize{{general, 1, 3}},
		tells: []string{"resumed", "unstuck at a"}},
	{at: "22:00", what: "the scarce node is no longer needed", do: scaling(scarce, 0), resizes: oneByOne(scarce, 1, 0)},
}

var midnight = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

func timeOf(hourAndMinute string) time.Time {
	clock, err := time.Parse("15:04", hourAndMinute)
	if err != nil {
		panic(err)
	}
	return midnight.Add(time.Duration(clock.Hour())*time.Hour + time.Duration(clock.Minute())*time.Minute)
}

// sceneAt returns the index of the scene that is on.
func sceneAt(t time.Time) int {
	next := slices.IndexFunc(script, func(sc scene) bool { return timeOf(sc.at).After(t) })
	if next < 0 {
		next = len(script)
	}
	return next - 1
}

// playDay plays the script under the invariants of every seed. Cast sets up the replicas.
func playDay(t *testing.T, seed uint64, log io.Writer, cast func(*day)) (*day, outcome) {
	d := &day{}
	sc := scenario{
		provider: api.CloudOVH, shape: pinned, scripted: true, enabled: map[fact]bool{},
		pools: []poolPlan{
			{name: general, size: 2, min: 1, max: 8, budget: 1},
			{name: batch, max: 3, budget: 1, scheduled: 2},
			{name: scarce, max: 2, budget: 1},
			{name: observed, size: 1, max: 4, budget: 1},
		},
	}
	return d, simulate(t, sc, diceOf(seed), log, func(s *sim) {
		d.sim = s
		d.receiver = &receiver{sim: s, causes: map[string]bool{}}
		d.build()
		cast(d)
		d.startSource()
		d.tell()
	})
}

func (d *day) build() {
	time.Sleep(time.Until(midnight.Add(-time.Hour)))
	d.buildCluster()
	d.ovh = ovhCloud{Sim: ovhsim.New(ovhsim.Config{
		Behaviour:  ovhsim.Behaviour{ReadLag: 5 * time.Second},
		Timings:    ovhsim.Timings{ToInstance: 30 * time.Second, ToNode: 2 * time.Minute, ToReady: 30 * time.Second, ToDelete: time.Minute},
		Kubernetes: listedNodes{ovhsim.NewKubernetes(d.typed), d.sim},
	})}
	d.cloud = d.ovh
	for _, p := range d.pools {
		_, err := d.ovh.AddPool(ovhsim.PoolSpec{Name: p.name, Desired: p.size, Template: ovhsim.Template{Labels: labelsOf(p.name)}})
		d.must(err)
	}
	d.must(d.cloud.Step(d.ctx))
	time.Sleep(time.Until(midnight))
	d.began = midnight

	for _, p := range d.pools {
		spec := api.PoolSpec{Provider: d.cloud.ref(p.name), MinNodes: int32(p.min), MaxNodes: new(int32(p.max))}
		switch p.name {
		case batch:
			spec.Schedules = []api.Schedule{{Window: api.Window{Cron: "0 2 * * *", Duration: "2h"}, MinNodes: int32(p.scheduled)}}
		case observed:
			spec.Mode = api.ModeObserve
		}
		d.create(kube.Pools, &api.Pool{ObjectMeta: metav1.ObjectMeta{Name: p.name}, Spec: spec})
		d.deploy(p.name, p.size, "3", labelsOf(p.name))
	}
	d.deploy(small, 0, "600m", labelsOf(general))
	d.reconcile()
}

func (d *day) tell() {
	for _, sc := range script {
		d.at(timeOf(sc.at), func() {
			d.tracef("%s %s", sc.at, sc.what)
			if sc.do != nil {
				sc.do(d)
			}
		})
	}
	d.every(cloudStep, func() {
		if d.moving() {
			d.stepCloud()
		}
	})
	d.at(midnight.Add(dayLength), func() {
		if why := d.unrest(); why != "" {
			d.violate("converges", "at the end of the day, %s", why)
		}
		d.judgeResizes()
		d.judgeSink()
		d.over = true
	})
}

// moving reports whether the cloud or the kubelets may have work. To ask them all day would take most of the time.
func (d *day) moving() bool {
	for _, pod := range d.pods {
		if pod.Spec.NodeName != "" && !serves(pod) {
			return true
		}
	}
	machines := d.ovh.Machines("")
	return len(machines) != len(d.nodes) ||
		slices.ContainsFunc(machines, func(m ovhsim.Machine) bool { return m.Doomed || m.Status != ovhsim.StatusReady })
}

func (d *day) raiseMaximum() {
	d.pools[1].max = 5
	d.patch(kube.Pools, batch, `{"spec":{"maxNodes":5}}`)
}

func (d *day) wantWhatIsOutOfStock() {
	d.must(d.ovh.Fail(scarce, ovhsim.OutOfStock))
	d.scale(scarce, 1)
}

func (d *day) restock() { d.must(d.ovh.Fail(scarce, ovhsim.NoFailure)) }

const guard = "guard"

func (d *day) requestGuardedNode() {
	for _, m := range d.ovh.Machines(general) {
		if len(d.podsOn(m.Name)) > 2 { // the one with only small pods
			d.guarded = m.Name
		}
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: guard}, Spec: podSpec("10m", nil)}
	pod.Spec.NodeName = d.guarded
	d.create(kube.Pods, pod)
	d.scale(small, 0)
	d.patch(kube.Nodes, d.guarded, `{"metadata":{"annotations":{%q:"true"}}}`, api.RemoveAnnotation)
}

func (d *day) deleteGuard() {
	d.must(d.client.Delete(d.ctx, kube.Pods, metav1.NamespaceDefault, guard, d.pods[guard].UID))
}

// resized returns the writes that changed a size, from the cloud's record.
func (d *day) resized() []ovhsim.Write {
	return slices.DeleteFunc(d.ovh.Writes(), func(w ovhsim.Write) bool { return !w.Applied || w.Before == w.After })
}

// judgeResizes holds the cloud's record to the script.
func (d *day) judgeResizes() {
	got := make([][]resize, len(script))
	for _, w := range d.resized() {
		i := sceneAt(w.Time)
		got[i] = append(got[i], resize{w.Pool, w.Before, w.After})
	}
	for i, sc := range script {
		if !slices.Equal(got[i], sc.resizes) {
			d.violate("as scripted", "%s, %s: the resizes were %v, want %v", sc.at, sc.what, got[i], sc.resizes)
		}
	}
	if i := slices.IndexFunc(d.ovh.Removals(), ovhsim.Removal.Harmful); i >= 0 {
		d.violate("drained", "the cloud reports harm: %+v", d.ovh.Removals()[i])
	}
	if d.facts[evicted] < 4 {
		d.violate("as scripted", "%d pods were evicted, too few for four occupied nodes", d.facts[evicted])
	}
}
