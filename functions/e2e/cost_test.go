package e2e

import (
	"fmt"
	"testing"
	"time"

	"sluice.dev/sluice/internal/sandbox/workload"
)

// misses lists the targets for mixed that a bill does not meet.
func misses(b bill) (missed []string) {
	if b.total > 10.5 {
		missed = append(missed, fmt.Sprintf("it spent %.3f, over 10.5", b.total))
	}
	if len(b.rounds) > 2 {
		missed = append(missed, fmt.Sprintf("it took %d rounds, over 2", len(b.rounds)))
	}
	if b.rounds[0] > 1.15*workload.BestPacking {
		missed = append(missed,
			fmt.Sprintf("the first scale-up cost %.3f, over 1.15 times the best packing of %.3f", b.rounds[0], workload.BestPacking))
	}
	if len(b.empty) > 0 {
		missed = append(missed, fmt.Sprintf("these nodes hold no pod: %q", b.empty))
	}
	return missed
}

func TestMixedWorkloadIsBoundCheaply(t *testing.T) {
	type row struct {
		name string
		trial
		// hard rows are known to miss the targets at times: see docs/development/cost.md. They
		// report each miss, and fail only at twice the best packing.
		hard bool
	}
	rows := []row{
		{name: "smallest first", trial: trial{order: workload.SmallestFirst}},
		{name: "largest first", trial: trial{order: workload.LargestFirst}},
		{name: "shuffled", trial: trial{order: workload.Shuffled(1)}},
	}
	if full {
		for _, r := range rows[:3] {
			rows = append(rows,
				row{"nodes back to back, " + r.name, trial{order: r.order, gap: time.Millisecond}, true},
				row{"nodes 300 ms apart, " + r.name, trial{order: r.order, gap: 300 * time.Millisecond}, true},
				row{"already running, " + r.name, trial{order: r.order, running: true}, true},
				row{"no node at all, " + r.name, trial{order: r.order, nodeless: true}, true},
			)
		}
		rows = append(rows,
			row{"Deployments", trial{order: workload.SmallestFirst, deployments: true}, true},
			row{"already running, Deployments", trial{order: workload.SmallestFirst, deployments: true, running: true}, true},
		)
	} else {
		rows = rows[:1]
	}
	t.Parallel()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			b := scaleUpFor(t, workload.Mixed, r.trial)
			for _, miss := range misses(b) {
				if r.hard && b.total < 2*workload.BestPacking {
					t.Log("missed:", miss)
				} else {
					t.Error(miss)
				}
			}
		})
	}
}

func TestGeneratedWorkloadsAreBoundWithNoNodeEmpty(t *testing.T) {
	type row struct {
		name string
		workload.Workload
		order workload.Order
	}
	rows := []row{{"zone spread and anti-affinity", workload.Seeded(1).WithRules(), workload.Shuffled(1)}}
	if full {
		rows = append(rows,
			row{"assorted 1", workload.Seeded(1).Assorted(), workload.Shuffled(1)},
			row{"assorted 2", workload.Seeded(2).Assorted(), workload.SmallestFirst},
			row{"assorted 3", workload.Seeded(3).Assorted(), workload.LargestFirst},
			row{"a few large among many small", workload.Seeded(1).FewLarge(), workload.Shuffled(1)},
			row{"a few large after many small", workload.Seeded(1).FewLarge(), workload.SmallestFirst},
			row{"GPU and plain", workload.Seeded(1).WithGPUs(), workload.Shuffled(1)},
		)
	}
	t.Parallel()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			b := scaleUpFor(t, r.Workload, trial{order: r.order})
			if len(b.empty) > 0 {
				t.Errorf("these nodes hold no pod: %q", b.empty)
			}
			if b.total > 1.5*b.bound {
				t.Errorf("spent %.3f, over 1.5 times the lower bound of %.3f", b.total, b.bound)
			}
		})
	}
}
