package fit_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// seeds returns the cases to run. The quick subset is those that are the first
// to take some constraint both ways.
func seeds(t *testing.T) []int {
	var seeds []int
	if text := os.Getenv("SLUICE_TEST_ORACLE_CASES"); text != "" {
		cases, err := strconv.Atoi(text)
		if err != nil || cases < 1 {
			t.Fatalf("SLUICE_TEST_ORACLE_CASES is %q: want a number of cases", text)
		}
		for seed := range cases {
			seeds = append(seeds, seed)
			if seed%5 == 0 {
				seeds = append(seeds, firstDeviceSeed+seed/5)
			}
		}
		return seeds
	}
	cov := coverage{}
	search := func(first int, of []constraint) {
		for seed := first; seed < first+500 && len(cov.gaps(of)) > 0; seed++ {
			w, gaps, trial := generate(seed), cov.gaps(of), maps.Clone(cov)
			trial.add(w, judge(w.snapshot()), gaps)
			if len(trial.gaps(of)) < len(gaps) {
				seeds, cov = append(seeds, seed), trial
			}
		}
	}
	search(0, podConstraints)
	search(firstDeviceSeed, deviceConstraints)
	return seeds
}

func TestVerdictsAgreeWithTheScheduler(t *testing.T) {
	s := startScheduler(t)
	cov, counts, repeated, disagreements := coverage{}, map[verdict]int{}, 0, 0
	cases := seeds(t)
	for _, seed := range cases {
		w := generate(seed)
		theirs, differences := s.compare(w, 0)
		if len(differences) > 0 {
			// The scheduler watches each kind apart, and may have met a pod before its surroundings.
			t.Logf("case %d is repeated, since %s", seed, differences[0])
			repeated++
			theirs, differences = s.compare(w, time.Second)
		}
		disagreements += len(differences)
		if len(differences) > 0 {
			t.Errorf("case %d:\n%s", seed, strings.Join(differences, "\n"))
			continue
		}
		for _, byNode := range theirs {
			for _, v := range byNode {
				counts[v]++
			}
		}
		if seed < firstDeviceSeed {
			cov.add(w, theirs, podConstraints)
		} else {
			cov.add(w, theirs, deviceConstraints)
		}
	}
	t.Logf("%d cases (%d repeated), %d verdicts (%d fit, %d by preempting, %d misfit), %d disagreements\n%s",
		len(cases), repeated, counts[fits]+counts[preempts]+
			counts[misfit], counts[fits], counts[preempts], counts[misfit], disagreements, cov)
	for _, c := range cov.gaps(constraints) {
		t.Errorf("%s never decided verdicts both ways", c.name)
	}
}

// compare returns the scheduler's verdicts, and where any of our three ways to them differs.
func (s *scheduler) compare(w *world, pause time.Duration) (theirs map[string]verdicts, differences []string) {
	defer s.clear()
	theirs, messages := s.ask(w, pause)
	store, err := cluster.Load(s.t.Context(), s.client)
	must(s.t, err)
	served := store.Snapshot()
	const stepwise = "built step by step"
	for way, ours := range map[string]map[string]verdicts{
		"as served": judge(served), "as written": judge(w.snapshot()), stepwise: judgeStepwise(served),
	} {
		for pod, byNode := range theirs {
			for node, want := range byNode {
				if way == stepwise && want == preempts {
					want = misfit // placed pods are never preempted
				}
				if got := ours[pod][node]; got != want {
					differences = append(differences,
						fmt.Sprintf("%s, %s %s on %s; to the scheduler it %s (%s)", way, pod, got, node, want, messages[pod]))
				}
			}
		}
	}
	slices.Sort(differences)
	return theirs, differences
}

// judgeStepwise reaches the snapshot's state by a detour, with probes that were in use from the start.
func judgeStepwise(snap *snapshot.Snapshot) map[string]verdicts {
	c := fit.New(snap, snap.Nodes)
	probes := map[string]*fit.Probe{}
	for _, pod := range snap.Unbound {
		probes[pod.Name] = c.Probe(pod)
	}
	ask := func() map[string]verdicts {
		all := map[string]verdicts{}
		for name, probe := range probes {
			all[name] = verdicts{}
			for _, n := range c.Nodes() {
				if !n.Removed {
					all[name][n.Name] = verdictOf(probe, n)
				}
			}
		}
		return all
	}
	ask()
	for _, old := range slices.Clone(c.Nodes()) {
		checkpoint := c.Checkpoint()
		twin := c.Add(old.Node)
		for _, pod := range snap.Unbound {
			c.Place(pod, twin)
		}
		ask()
		c.Rollback(checkpoint)

		c.Remove(old)
		n := c.Add(old.WithPods(nil))
		for _, pod := range old.Pods {
			c.Place(pod, n)
		}
		c.Remove(n)
		ask()
		c.Restore(n)
	}
	placeNominated(c, snap)
	return ask()
}
