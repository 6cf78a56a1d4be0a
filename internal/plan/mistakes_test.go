package plan_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

func TestAMistakeTurnsOffOnlyItsOwnFeature(t *testing.T) {
	for field, c := range map[string]struct {
		spoil    func(*api.PoolSpec)
		unneeded []string
	}{
		"spec.pricePerHour":          {func(s *api.PoolSpec) { s.PricePerHour = "1,000" }, []string{"empty", "idle"}},
		"spec.scaleDown.minSaving":   {func(s *api.PoolSpec) { s.ScaleDown.MinSaving = "0" }, []string{"empty", "idle"}},
		"spec.scaleDown.utilization": {func(s *api.PoolSpec) { s.ScaleDown.Utilization = "60" }, []string{"empty"}},
		"spec.template.allocatable.pods": {
			func(s *api.PoolSpec) { s.Template.Allocatable = resources("pods=-1") }, []string{"empty", "idle"},
		},
	} {
		t.Run(field, func(t *testing.T) {
			w := newWorld(t)
			c.spoil(&w.pool("general").Spec)
			for _, name := range []string{"busy", "empty", "idle"} {
				w.node("general", name)
			}
			w.running("busy", "db-0", "3")
			w.running("idle", "web-0", "0.5")
			reasons := w.plan().unneeded(c.unneeded...).Plan.Pools[0].Reasons
			if len(reasons) != 1 || reasons[0].Code != events.CodeInvalidValue ||
				!strings.HasPrefix(reasons[0].Message, field+": ") {
				t.Errorf("reasons %+v", reasons)
			}
			w.pendingMany("job", 3, "3")
			w.plan().resizes("general 3>4")
		})
	}
}

func TestAScheduleAboveTheMaximumAsksForTheMaximum(t *testing.T) {
	w := newWorld(t)
	spec := &w.pool("general").Spec
	spec.MaxNodes = new(int32(2))
	spec.Schedules = []api.Schedule{{Window: api.Window{Cron: "@daily", Duration: "1d"}, MinNodes: 5}}
	w.plan().resizes("general 0>2")
}

func TestAGroupsUnreadableBudgetStopsRemovalsAndNoGrowth(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "0s"
	night := api.Window{Cron: "@daily", Duration: "6h", TimeZone: "Paris"}
	w.tier("worker", "general").Spec.Budgets = []api.Budget{{Window: night, Nodes: intstr.FromInt32(5)}}
	w.node("general", "n1").Spec.Unschedulable = true
	w.pending("web-0", "1")
	w.plan().resizes("general 1>2").drains().keeps("n1", events.CodeBudgetExhausted).groups("worker 1+1 InvalidValue")
}

func TestALimitOnAResourceThatNoNodeHasIsReported(t *testing.T) {
	w := newWorld(t)
	w.sizedPool("gpu", "4/16Gi nvidia.com/gpu=1")
	group := w.tier("worker", "gpu")
	group.Spec.Limits = resources("cpu=8 nvidia.com/gpus=2")
	w.plan().groups("worker 0+0 UnknownResource")
	group.Spec.Limits = resources("cpu=8 nvidia.com/gpu=2")
	w.plan().groups("worker 0+0")
}
