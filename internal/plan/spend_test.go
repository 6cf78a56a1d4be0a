package plan_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// officeHours are 06:00 to 16:00 UTC on the day of start, a Monday.
var officeHours = api.Window{Cron: "0 7 * * 1-5", Duration: "10h", TimeZone: "Europe/Paris"}

func TestANodeThatIsPaidForStaysUntilShortlyBeforeItsNextCharge(t *testing.T) {
	w := newWorld(t)
	w.pool("hourly").Spec.BillingIncrement = "1h"
	w.pool("plain")
	for _, name := range []string{"hourly", "plain"} {
		w.node(name, name+"-1").CreationTimestamp = metav1.NewTime(start)
	}
	w.after(20*time.Minute).plan().unneeded("hourly-1", "plain-1")
	w.after(10 * time.Minute).plan().drains("plain-1 Empty").unneeded("hourly-1")
	w.after(25*time.Minute - time.Second).plan().drains().wakesAt(start.Add(55 * time.Minute))
	w.after(time.Second).plan().drains("hourly-1 Empty")
}

func TestTheNextChargeIsTheMachinesAndIsNotMissedForABudget(t *testing.T) {
	for name, c := range map[string]struct {
		nodes, boot int
		idleAt      time.Duration
		want        time.Duration
	}{
		"the delay runs past the charge":    {nodes: 1, idleAt: 52 * time.Minute, want: 115 * time.Minute},
		"the delay ends in its last moment": {nodes: 1, idleAt: 49*time.Minute + 30*time.Second, want: 115 * time.Minute},
		"the delay ends within the lead":    {nodes: 1, idleAt: 47 * time.Minute, want: 57 * time.Minute},
		"the machine is older":              {nodes: 1, boot: 180, want: 52 * time.Minute},
		"five must go one at a time":        {nodes: 5, want: 47 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			p := w.pool("a")
			p.Spec.BillingIncrement, p.Spec.ScaleDown.Budgets, w.group("a").Reading.BootSeconds = "1h", nil, c.boot
			for i := range c.nodes {
				w.node("a", strings.Repeat("n", i+1)).CreationTimestamp = metav1.NewTime(start)
			}
			w.moveToMagnum(p)
			if got := w.after(c.idleAt).plan().Plan.Unneeded[0].RemovableAt.Sub(start); got != c.want {
				t.Errorf("removable after %s, want %s", got, c.want)
			}
		})
	}
}

func TestHeadroomIsBoughtKeptAndRefilled(t *testing.T) {
	w := newWorld(t)
	w.pool("a").Spec.Headroom = resources("4")
	for _, name := range []string{"n1", "n2"} {
		w.running(w.node("a", name).Name, "full-"+name, "4")
	}
	if o := w.plan().resizes("a 2>3"); o.Plan.Resizes[0].Reasons[0].Code != events.CodeHeadroom {
		t.Errorf("the reasons are %+v", o.Plan.Resizes[0].Reasons)
	}
	w.confirm()
	w.plan().resizes()
	w.register("a", "n3", w.now)
	w.plan()
	w.after(time.Hour).plan().resizes().drains().unneeded().keeps("n3", events.CodeHeadroom)
	w.running("n3", "web-1", "1")
	w.plan().resizes("a 3>4")
}

func TestWaitingPodsAndTheirHeadroomAreOnePurchase(t *testing.T) {
	w := newWorld(t)
	w.pool("a").Spec.Headroom = resources("4/8Gi")
	w.pendingMany("web", 2, "4")
	w.plan().resizes("a 0>3")
	w.confirm()
	w.plan().resizes()
}

func TestNoNodeIsBoughtElsewhereForPodsThatTheRefillWillTake(t *testing.T) {
	w := newWorld(t)
	w.sizedPool("large", "8/32Gi").Spec.Headroom = resources("4")
	w.sizedPool("small", "2/8Gi")
	w.pendingMany("web", 3, "1")
	w.plan().resizes("large 0>1")
}

func TestOnlyWhatIsBeyondTheHeadroomGoes(t *testing.T) {
	w := newWorld(t)
	w.pool("a").Spec.Headroom = resources("6")
	w.pool("b")
	for _, name := range []string{"n1", "n2", "n3"} {
		w.node("a", name)
	}
	// Its pod would fit, but only into the headroom of another pool.
	w.running(w.node("b", "m1").Name, "web-1", "2/1Gi")
	w.running("m1", "web-2", "0/1Gi")
	w.running("n3", "db-1", "1")
	w.plan().resizes().unneeded("n1").keeps("m1", events.CodeHeadroom)
}

func TestADrainingNodeIsTakenBackForHeadroom(t *testing.T) {
	w := newWorld(t)
	w.pool("a").Spec.Headroom = resources("4")
	w.node("a", "n1")
	w.node("a", "n2")
	w.plan()
	w.after(10 * time.Minute).plan().drains("n1 Empty")
	w.running("n2", "web-1", "3")
	w.plan().calledOff("n1 Headroom").resizes()
	w.plan().resizes()
}

func TestHeadroomKeepsWithinLimitsAndSaysSo(t *testing.T) {
	for name, c := range map[string]struct {
		edit       func(*world, *api.Pool)
		want, text string
	}{
		"the maximum":         {func(_ *world, p *api.Pool) { p.Spec.MaxNodes = new(int32(2)) }, "a 0>2", "raise spec.maxNodes"},
		"a resource it lacks": {func(_ *world, p *api.Pool) { p.Spec.Headroom = resources("1 nvidia.com/gpu=1") }, "a 0>1", "adds no nvidia.com/gpu"},
		"a wrong selector":    {func(w *world, _ *api.Pool) { g := w.group("a"); g.Size, g.Reading.Unusable = 2, 2 }, "a 2>3", "did not become a Node"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			p := w.pool("a")
			p.Spec.Headroom = resources("12")
			c.edit(w, p)
			if o := w.plan().resizes(c.want); !strings.Contains(o.Plan.Pools[0].Reasons[0].Message, c.text) {
				t.Errorf("the reasons are %+v", o.Plan.Pools[0].Reasons)
			}
		})
	}
}

func TestAScheduleRaisesTheMinimumAndTheOrdinaryRulesLowerThePool(t *testing.T) {
	w := newWorld(t)
	w.pool("a").Spec.Schedules = []api.Schedule{{Window: officeHours, MinNodes: 3}}
	w.after(-4 * time.Hour).plan().resizes().wakesAt(start.Add(-3 * time.Hour))
	if o := w.after(time.Hour).plan().resizes("a 0>3"); o.Plan.Resizes[0].Reasons[0].Code != events.CodeSchedule {
		t.Errorf("the reasons are %+v", o.Plan.Resizes[0].Reasons)
	}
	w.confirm()
	for _, name := range []string{"n1", "n2", "n3"} {
		w.register("a", name, w.now)
	}
	w.after(time.Hour).plan().keeps("n1", events.CodeAtMinNodes).wakesAt(start.Add(7 * time.Hour))
	w.after(9*time.Hour).plan().drains().unneeded("n1", "n2", "n3")
	w.after(10*time.Minute).plan().drains("n1 Empty", "n2 Empty", "n3 Empty")
}

func TestABudgetsWindowStopsRemovalsAndItsEndWakesThem(t *testing.T) {
	closed := []api.Budget{{Window: officeHours, Nodes: intstr.FromInt32(0)}}
	for _, owner := range []string{"Pool", "PoolGroup"} {
		t.Run(owner, func(t *testing.T) {
			w := newWorld(t)
			p := w.pool("a")
			if p.Spec.ScaleDown.Budgets = closed; owner == "PoolGroup" {
				p.Spec.ScaleDown.Budgets = nil
				add(w, &api.PoolGroup{ObjectMeta: w.meta("", "all"), Spec: api.PoolGroupSpec{Selector: &metav1.LabelSelector{}, Budgets: closed}})
			}
			w.node("a", "n1")
			w.node("a", "n2")
			w.after(-3*time.Hour - 11*time.Minute).plan()
			w.after(10 * time.Minute).plan().drains("n1 Empty") // outside the window, the default of 10% holds
			w.after(time.Minute).plan().calledOff("n1 BudgetExhausted")
			w.plan()
			w.after(time.Hour).plan().drains().keeps("n2", events.CodeBudgetExhausted).wakesAt(start.Add(7 * time.Hour))
			w.after(9 * time.Hour).plan().drains("n2 Empty")
		})
	}
}

func TestABadSettingNamesItsFieldAndBreaksOnlyItsPool(t *testing.T) {
	schedule := func(cron, duration, zone string, nodes int32) func(*api.PoolSpec) {
		return func(s *api.PoolSpec) {
			s.Schedules = []api.Schedule{{Window: officeHours}, {Window: api.Window{Cron: cron, Duration: api.Duration(duration), TimeZone: zone}, MinNodes: nodes}}
		}
	}
	for _, c := range []struct {
		field string
		edit  func(*api.PoolSpec)
	}{
		{"spec.schedules[1].cron", schedule("0 25 * * *", "1h", "", 1)},
		{"spec.schedules[1].cron", schedule("0 0 30 2 *", "1h", "", 1)},
		{"spec.schedules[1].cron", schedule("@every 1h", "1h", "", 1)},
		{"spec.schedules[1].cron", schedule("TZ=UTC 0 7 * * *", "1h", "", 1)},
		{"spec.schedules[1].cron", schedule("", "", "", 1)},
		{"spec.schedules[1].duration", schedule("0 7 * * *", "", "", 1)},
		{"spec.schedules[1].timeZone", schedule("0 7 * * *", "1h", "Europe/Lutece", 1)},
		{"spec.schedules[1].timeZone", schedule("0 7 * * *", "1h", "Local", 1)},
		{"spec.schedules[1].minNodes", schedule("0 7 * * *", "1h", "", -1)},
		{"spec.scaleDown.after", func(s *api.PoolSpec) { s.ScaleDown.After = "10" }},
		{"spec.scaleDown.budgets[0].nodes", func(s *api.PoolSpec) { s.ScaleDown.Budgets[0].Nodes.StrVal = "120%" }},
		{"spec.scaleDown.budgets[0].cron", func(s *api.PoolSpec) { s.ScaleDown.Budgets[0].Duration = "1h" }},
		{"spec.billingIncrement", func(s *api.PoolSpec) { s.BillingIncrement = "hourly" }},
		{"spec.headroom.cpu", func(s *api.PoolSpec) { s.Headroom = corev1.ResourceList{"cpu": resources("-1")["cpu"]} }},
	} {
		w := newWorld(t)
		c.edit(&w.pool("general").Spec)
		w.node("general", "n1").Spec.Unschedulable = true
		w.pending("web-0", "1")
		reasons := w.plan().resizes("general 1>2").unneeded().keeps("n1", events.CodeInvalidValue).Plan.Pools[0].Reasons
		if len(reasons) != 1 || reasons[0].Code != events.CodeInvalidValue || !strings.HasPrefix(reasons[0].Message, c.field+": ") {
			t.Errorf("got %+v, want %s named", reasons, c.field)
		}
	}
}

func TestAFrozenNodeHoldsNoCapacityOnANodeThatCanGo(t *testing.T) {
	w := newWorld(t)
	dear := w.pool("dear")
	dear.Spec.PricePerHour, w.pool("cheap").Spec.PricePerHour = "1", "0.1"
	dear.Spec.ScaleDown.Budgets = []api.Budget{{Nodes: intstr.FromInt32(0), Until: "2026-02-01T00:00:00Z"}}
	w.running(w.node("dear", "d1").Name, "api-1", "1")
	w.running(w.node("cheap", "c1").Name, "web-1", "1")
	w.plan().unneeded("c1").keeps("d1", events.CodeBudgetExhausted)
	w.after(10 * time.Minute).plan().drains("c1 Underutilized")
}

func TestAFreezeOfUnneededNodesLetsThoseAboveTheMaximumGo(t *testing.T) {
	w := newWorld(t)
	p := w.pool("a")
	p.Spec.MaxNodes = new(int32(1))
	p.Spec.ScaleDown.Budgets = []api.Budget{{Nodes: intstr.FromInt32(0), Reasons: []api.BudgetReason{"Empty"}}}
	w.node("a", "n1")
	w.node("a", "n2")
	w.plan().drains("n1 AboveMaxNodes")
}
