package engine_test

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

var seeds = flag.Int("seeds", 8, "how many random histories to play")

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// A seed fixes the history, but not how the replicas interleave.
func TestRandomHistoriesHarmNobodyAndConverge(t *testing.T) {
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) { playHistory(t, rand.New(rand.NewPCG(uint64(seed), 0))) })
	}
}

func playHistory(t *testing.T, random *rand.Rand) {
	const least, most = 1, 7
	// The longest read lag, write delay and step of the clock add up to less than settle.
	r := newRig(t, ovhsim.Behaviour{
		MisfitStatus: pick(random, 0, 409), BadVictimStatus: pick(random, 0, 422),
		SpareSurplusVictims: pick(random, false, true), ClampSize: pick(random, false, true), ReadyBeforeNode: pick(random, false, true),
		ReadLag: pick(random, 0, 10*time.Second, 25*time.Second), ReadLagJitter: pick(random, false, true),
		NodeLinger: pick(random, 0, 30*time.Second),
	})
	for range random.IntN(3) {
		r.addReplica()
	}
	pools := []string{"a", "b"}
	for _, name := range pools {
		r.pool(ovhsim.PoolSpec{Name: name, Desired: 3}, func(s *api.PoolSpec) {
			s.MinNodes, s.MaxNodes, s.ScaleDown.After = least, new(int32(most)), "30s"
		})
	}
	need := map[string]int{}
	for range 20 {
		pool, p := pick(random, pools...), pick(random, r.replicas...)
		switch random.IntN(8) {
		case 0, 1, 2:
			need[pool] = random.IntN(most + 2)
			r.demand(pool, need[pool])
		case 3:
			r.remove(pick(random, r.nodes()...).Name)
		case 4, 5:
			r.sim.Inject(randomFault(random))
		case 6:
			p.once(http.MethodPut, ledgerPath, pick[spoiler](random, dropRequest, loseReply))
		case 7:
			p.once(http.MethodPatch, nodePath, pick[spoiler](random, dropRequest, loseReply))
		}
		r.run(pick(random, 0, 2*time.Second, 10*time.Second, 40*time.Second))
	}

	r.sim.ClearFaults()
	for _, p := range r.replicas {
		p.clearTraps()
	}
	r.rest()
	for _, w := range r.sim.Writes() {
		if *w.Desired < least || *w.Desired > most {
			t.Errorf("a write left the bounds: %+v", w)
		}
	}
	for _, name := range pools {
		pool, _ := r.sim.Pool(name)
		is(t, "size of "+name, pool.Desired, min(max(need[name], least), most))
		is(t, "recorded size of "+name, r.group(name).Size, pool.Desired)
		is(t, "warning for "+name, r.warning(name), "")
	}
}

func randomFault(random *rand.Rand) ovhsim.Fault {
	delay := time.Duration(1+random.IntN(25)) * time.Second
	return pick(random,
		ovhsim.Fault{Method: http.MethodPut, LoseReply: true},
		ovhsim.Fault{Method: http.MethodPut, Status: 500, Count: 1 + random.IntN(5)},
		ovhsim.Fault{Method: http.MethodPut, Status: 400},
		ovhsim.Fault{Method: http.MethodPut, Status: 504, ApplyAfter: delay},
		ovhsim.Fault{Method: http.MethodPut, Status: 504, ApplyAfter: delay, ApplyAfterNextWrite: true},
		ovhsim.Fault{Method: http.MethodPut, ApplyAfter: delay, ApplyAfterNextWrite: true},
		ovhsim.Fault{Status: 429, RetryAfter: delay},
		ovhsim.Fault{Method: http.MethodGet, Status: 503, Count: 1 + random.IntN(6)},
	)
}
