//go:build measure

package e2e

import (
	"fmt"
	"testing"
	"time"

	"sluice.dev/sluice/internal/sandbox/ovhsim"
	"sluice.dev/sluice/internal/sandbox/workload"
)

func TestSteeredWorkloads(t *testing.T) {
	ranked := workload.Seeded(1).Opposed()
	ranked.Shapes[1].Urgent, ranked.Shapes[2].Urgent = true, true
	near := workload.Seeded(1).Opposed()
	near.Shapes[2].Near, near.Shapes[2].Count = "shape0", 12
	for _, r := range []struct {
		name string
		workload.Workload
		daemons bool
	}{
		{"a DaemonSet", workload.Seeded(1).Opposed(), true},
		{"two priorities", ranked, false},
		{"affinity", near, false},
		{"zone spread and anti-affinity", workload.Seeded(1).WithRules(), false},
	} {
		for _, steered := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, steered=%t", r.name, steered), func(t *testing.T) {
				b := scaleUpFor(t, r.Workload, trial{
					order: workload.Shuffled(1), steered: steered, daemons: r.daemons,
					start: &ovhsim.Start{Spread: 15 * time.Second, Least: 2 * time.Second, Most: 4 * time.Second},
				})
				if steered && b.total > 1.5*b.bound {
					t.Errorf("spent %.3f, over 1.5 times the lower bound of %.3f", b.total, b.bound)
				}
			})
		}
	}
}
