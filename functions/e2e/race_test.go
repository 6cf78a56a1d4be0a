package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// exodusSpec lets all the chosen nodes go at once, and no node go for being underused.
var exodusSpec = api.PoolSpec{
	ScaleDown: api.ScaleDown{Utilization: "0", Budgets: []api.Budget{{Nodes: intstr.FromInt32(exodusNodes)}}},
}

// exodus is a pool of 30 from which 20 nodes were asked to go at once.
type exodus struct {
	*world
	toRemove, bystanders []string
	// pods says where each pod ran before.
	pods     map[string]string
	replicas []*process
	race     *barrier
}

const (
	exodusPool, exodusNodes, exodusPods = 30, 20, 40
	exodusReplicas, exodusResizes       = 3, 4
)

// newExodus has a cloud that accepts any resize request, makes up a shortfall with the
// newest nodes, and answers reads from the past.
func newExodus(t *testing.T) *exodus {
	w := newWorld(t, setup{
		pools: generalPool(exodusPool),
		behaviour: ovhsim.Behaviour{
			ReadLag: 300 * time.Millisecond, ReadLagJitter: true, NodeLinger: 300 * time.Millisecond, PageSize: 12,
		},
	})
	w.addPool(general, exodusSpec)
	return exodusFrom(w, w.oldestFirst(general))
}

// exodusFrom puts a pod on each of the nodes, which are given oldest first.
func exodusFrom(w *world, nodes []string) *exodus {
	e := &exodus{world: w, toRemove: nodes[:exodusNodes], bystanders: nodes[exodusNodes:]}

	// With requests in the node's own proportions, the scheduler spreads evenly.
	spec := podSpec("400m")
	spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse("1500M")
	w.addDeployment("web", exodusPods, spec)
	w.await("every pod runs", func() bool { e.pods = w.running("web"); return len(e.pods) == exodusPods })
	if used := slices.Compact(slices.Sorted(maps.Values(e.pods))); len(used) != exodusPool {
		w.t.Fatalf("only %d nodes run a pod, and the test needs all to", len(used))
	}
	return e
}

// run returns when the pool has settled, or the cloud has been wronged.
func (e *exodus) run(chain ...interceptor) {
	e.start(e.settled, chain...)
	e.leave(func() bool { return len(e.cloud.Violations()) > 0 || e.over(e.settled) })
}

// start returns when the replicas know the pool. Their first send permits will meet at a barrier.
func (e *exodus) start(settled func(pool string, size int) bool, chain ...interceptor) {
	e.race = newBarrier(exodusReplicas)
	for i := range exodusReplicas {
		e.replicas = append(e.replicas, e.serve(e.proxy(fmt.Sprint(i), append([]interceptor{e.race.hold}, chain...)...)))
	}
	e.tickUntil(e.replicas[0], "the pool is known", func() bool { return settled(general, exodusPool) })
}

// leave asks for the chosen nodes' removal, and deals their events on top of deck until done.
func (e *exodus) leave(done func() bool, deck ...event) {
	// Every replica gets each event twice with its version and once without.
	for _, node := range e.toRemove {
		versioned := eventAbout(events.TypeNode, e.askToRemove(node))
		deck = append(deck, versioned, versioned, eventAbout(events.TypeNode, events.Ref{Name: node}), tickEvent())
	}
	var dealt sync.WaitGroup
	for i, p := range e.replicas {
		dealt.Add(1)
		stop := e.background(func(ctx context.Context) { e.deal(ctx, p, slices.Clone(deck), uint64(i), dealt.Done) })
		defer stop()
	}
	dealt.Wait()
	e.await("the chosen nodes are gone", done)
	if claims := e.race.contested(); len(claims) != exodusReplicas {
		e.t.Fatalf("%d replicas raced for the first resize request, want %d", len(claims), exodusReplicas)
	}
}

// over reports whether only the bystanders are left, and run every pod.
func (e *exodus) over(settled func(pool string, size int) bool) bool {
	return settled(general, len(e.bystanders)) && len(e.running("web")) == exodusPods
}

// deal sends the deck in a shuffled order, calls done, and goes on so until ctx ends.
func (e *exodus) deal(ctx context.Context, p *process, deck []event, seed uint64, done func()) {
	done = sync.OnceFunc(done)
	defer done()
	for random := rand.New(rand.NewPCG(seed, 0)); ; done() {
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, next := range deck {
			if r := e.deliver(p, next); ctx.Err() != nil {
				return
			} else if r.status != http.StatusOK && r.status != http.StatusAccepted {
				e.t.Errorf("%s answered %s", p.Name, r)
				return
			}
		}
	}
}

// judge lists all that went wrong.
func (e *exodus) judge() []string {
	faults := e.cloud.Violations()
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }

	writes := e.cloud.Writes()
	if len(writes) > exodusResizes {
		fault("it took %d resize requests, want at most %d", len(writes), exodusResizes)
	}
	for _, write := range writes {
		if write.Outdated || !write.Applied || write.Status != http.StatusOK {
			fault("a resize request was outdated or rejected: %s", describe(write))
		}
	}
	var removed []string
	for _, removal := range e.cloud.Removals() {
		removed = append(removed, removal.Machine.Name)
	}
	return append(faults, e.judgeCluster(removed)...)
}

// judgeCluster lists what is wrong with the nodes and pods, given the names of the machines that a cloud removed.
func (e *exodus) judgeCluster(removed []string) (faults []string) {
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	slices.Sort(removed)
	if !slices.Equal(removed, slices.Sorted(slices.Values(e.toRemove))) {
		fault("the cloud removed %q, want exactly the chosen nodes", removed)
	}
	if left := e.nodes(general); !slices.Equal(left, slices.Sorted(slices.Values(e.bystanders))) {
		fault("the nodes left are %q, want exactly the bystanders", left)
	}
	evicted, now := e.evicted(), e.running("web")
	for pod, node := range e.pods {
		switch target := slices.Contains(e.toRemove, node); {
		case target && !slices.Contains(evicted, pod):
			fault("pod %s on removed node %s was not evicted", pod, node)
		case !target && now[pod] != node:
			fault("pod %s on bystander %s was lost", pod, node)
		}
	}
	return faults
}

func TestThreeRacingReplicasRemoveExactlyTheTwentyNodesAskedFor(t *testing.T) {
	e := newExodus(t)
	e.run()
	for _, fault := range e.judge() {
		t.Error(fault)
	}
	t.Logf("resize requests: %d", len(e.resizes()))
}

func TestWithoutCompareAndSwapTheSameRaceIsJudgedAFailure(t *testing.T) {
	e := newExodus(t)
	e.run(e.lastWriterWins)
	faults := e.judge()
	if !slices.ContainsFunc(faults,
		func(fault string) bool { return strings.HasPrefix(fault, "a resize request was outdated") }) {
		t.Errorf("the judge found no outdated resize request, so the race proves nothing; it found %q", faults)
	}
	t.Logf("the judge found:\n%s", strings.Join(faults, "\n"))
}

// racers are two replicas whose send permits for one pending pod meet at a barrier.
type racers struct {
	*world
	race *barrier
}

func newRacers(t *testing.T) racers {
	w := newWorld(t, setup{pools: []ovhsim.PoolSpec{{Name: "a", Desired: 1}, {Name: "b", Desired: 1}}})
	for _, pool := range []string{"a", "b"} {
		w.addPool(pool, api.PoolSpec{})
		w.occupy(w.nodes(pool)...)
	}
	return racers{w, newBarrier(2)}
}

// compete gives both replicas the same event, and checks that one node is added.
func (r racers) compete(first, second *process) {
	r.tickUntilSettled(first, "a", 1)
	r.tickUntilSettled(first, "b", 1)
	pending := r.addPendingPod("web")
	var passes sync.WaitGroup
	for _, p := range []*process{first, second} {
		passes.Go(func() {
			if answer := r.deliver(p, pending); answer.status != http.StatusOK && answer.status != http.StatusAccepted {
				r.t.Errorf("%s answered %s", p.Name, answer)
			}
		})
	}
	passes.Wait()
	r.awaitRunning("web")
	grown := r.cloud.Writes()[0].Pool
	r.post(second, tickEvent())
	r.tickUntilSettled(first, grown, 2)
	r.wantResizes(resize(grown, 1, 2))
	if machines := len(r.cloud.Machines("")); machines != 3 {
		r.t.Errorf("the cloud has %d machines, want 3", machines)
	}
}

func TestTwoReplicasAndTwoEqualPoolsAddOneNode(t *testing.T) {
	r := newRacers(t)
	r.compete(r.serve(r.proxy("first", r.race.hold)), r.serve(r.proxy("second", r.race.hold)))
	if claims := r.race.contested(); len(claims) != 2 {
		t.Errorf("the send permits at the barrier were for %q, want two", claims)
	}
}

func TestTwoReplicasThatPreferDifferentPoolsAddOneNode(t *testing.T) {
	r := newRacers(t)
	// The second replica cannot read the pool that a tie goes to.
	preferred, _ := r.cloud.Pool("a")
	partial := r.serveCloud(http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		if strings.Contains(req.URL.Path, preferred.ID) {
			http.Error(rw, "no route to this pool", http.StatusBadGateway)
			return
		}
		r.cloud.ServeHTTP(rw, req)
	}))
	r.compete(r.serve(r.proxy("first", r.race.hold)), r.serve(r.proxy("second", r.race.hold), "OVH_ENDPOINT="+partial+"/1.0"))
	if claims := r.race.contested(); !slices.Equal(claims, []string{"a", "b"}) {
		t.Errorf("the send permits at the barrier were for %q, want one for each pool", claims)
	}
}
