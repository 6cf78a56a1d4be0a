package plan_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// tier adds a PoolGroup of the nodes with that tier label, and gives the label to these pools.
func (w *world) tier(name string, pools ...string) *api.PoolGroup {
	for _, pool := range pools {
		w.group(pool).Reading.Template.Labels["tier"] = name
	}
	return add(w, &api.PoolGroup{ObjectMeta: w.meta("", name), Spec: api.PoolGroupSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"tier": name}},
	}})
}

func (o outcome) groups(want ...string) outcome {
	o.t.Helper()
	var got []string
	for _, g := range o.Plan.PoolGroups {
		got = append(got, withCodes(fmt.Sprintf("%s %d+%d", g.Name, g.Nodes, g.Ordered), g.Reasons))
	}
	return o.equal("groups", got, want)
}

func TestGroupMaximumHoldsAcrossItsPools(t *testing.T) {
	for name, edits := range map[string]int{"plain pods": 0, "pods that stay apart": 1} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("a")
			w.pool("b")
			w.tier("worker", "a", "b").Spec.MaxNodes = new(int32(4))
			w.loaded("a", "n1", "4")
			for _, pod := range w.pendingMany("api", 4, "3") {
				if edits > 0 {
					onePerNode(pod)
				}
			}
			w.plan().resizes("a 1>2", "b 0>2").stuck("api-0003 GroupLimit GroupLimit").groups("worker 1+3")
			w.confirm()
			w.plan().resizes().groups("worker 1+3")
			w.pool("outside").Spec.Priority = -1
			w.plan().resizes("outside 0>1").stuck()
		})
	}
}

func TestGroupLimitsCountResources(t *testing.T) {
	w := newWorld(t)
	w.sizedPool("gpu", "4/16Gi nvidia.com/gpu=2")
	w.pool("cpu").Spec.MinNodes = 9
	w.tier("worker", "gpu", "cpu").Spec.Limits = resources("cpu=16 nvidia.com/gpu=3")
	out := w.plan().resizes("cpu 0>4")
	if used := out.Groups[0].Status.Used; used.Cpu().Value() != 16 {
		t.Errorf("used %v", used)
	}

	w = newWorld(t)
	w.sizedPool("gpu", "4/16Gi nvidia.com/gpu=2")
	w.pool("cpu")
	w.tier("worker", "gpu", "cpu").Spec.Limits = resources("nvidia.com/gpu=3")
	w.pendingMany("train", 3, "0.1 nvidia.com/gpu=1")
	w.pendingMany("web", 3, "3")
	w.plan().resizes("cpu 0>2", "gpu 0>1").stuck("train-0002 InsufficientResources GroupLimit")
}

func TestGroupCapInMoney(t *testing.T) {
	capped := func(limit, priceOfB api.Decimal) *world {
		w := newWorld(t)
		w.pool("a").Spec.PricePerHour = "0.1"
		w.pool("b").Spec.PricePerHour = priceOfB
		w.tier("worker", "a", "b").Spec.MaxPricePerHour = limit
		w.loaded("a", "n1", "4")
		w.pendingMany("api", 3, "3")
		return w
	}
	// Three tenths are no more than 0.3, though as binary fractions they would be.
	w := capped("0.3", "0.25")
	out := w.plan().resizes("a 1>3").stuck("api-0002 GroupLimit GroupLimit").mentions("past its 0.30 an hour")
	if got := out.Groups[0].Status.PricePerHour; got != "0.3" {
		t.Errorf("the status shows %q of the cap as used", got)
	}
	w.confirm()
	w.plan().resizes()

	capped("0.3", "").plan().resizes("a 1>3").stuck("api-0002 GroupLimit NoPrice").groups("worker 1+2 NoPrice")

	w = capped("100", "")
	w.loaded("b", "n2", "4")
	out = w.plan().resizes().groups("worker 2+0 NoPrice").mentions("none of its pools grows")
	if used := out.Plan.PoolGroups[0].PricePerHour; used != nil {
		t.Errorf("a use of %v is shown, though a node has no price", *used)
	}

	capped("12 EUR", "0.1").plan().resizes().groups("worker 1+0 InvalidPool")
}

func TestTightGroupGetsLargerNodes(t *testing.T) {
	w := newWorld(t)
	w.pool("small").Spec.PricePerHour = "1"
	w.sizedPool("large", "16/64Gi").Spec.PricePerHour = "9"
	w.tier("worker", "small", "large").Spec.MaxNodes = new(int32(2))
	w.pendingMany("web", 6, "3")
	w.plan().resizes("large 0>1", "small 0>1").stuck()
}

func TestStrictestOfAllBudgetsWins(t *testing.T) {
	w := newWorld(t)
	for _, pool := range []string{"a", "b", "c"} {
		w.pool(pool).Spec.ScaleDown.After = "0s"
	}
	w.tier("worker", "a", "b").Spec.Budgets = []api.Budget{{Nodes: intstr.FromString("3")}, {Nodes: intstr.FromString("50%")}}
	for _, node := range []string{"a1", "a2", "b1", "b2", "c1"} {
		w.node(node[:1], node)
	}
	w.plan().drains("a1 Empty", "a2 Empty", "c1 Empty").keeps("b1", events.CodeBudgetExhausted)
	w.plan().drains()
}

func TestRelabelledNodeLeavesItsGroupInTheSamePlan(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.tier("worker", "general")
	w.tier("infra")
	node := w.node("general", "n1")
	w.node("general", "n2")
	w.plan().groups("worker 2+0", "infra 0+0")
	node.Labels["tier"] = "infra"
	w.plan().groups("worker 1+0", "infra 1+0")
}

func TestAGroupThatCannotBeReadHoldsWhateverItMightCover(t *testing.T) {
	expression := func(key string, operator metav1.LabelSelectorOperator, values ...string) func(*api.PoolGroupSpec) {
		return func(s *api.PoolGroupSpec) {
			required := metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: values}
			s.Selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{required}}
		}
	}
	for name, spoil := range map[string]func(*api.PoolGroupSpec){
		"operator":       expression("tier", "in", "worker"),
		"no values":      expression("tier", "In"),
		"key":            expression("tier ", "In", "worker"),
		"label":          func(s *api.PoolGroupSpec) { s.Selector.MatchLabels["tier"] = "worker,infra" },
		"no selector":    func(s *api.PoolGroupSpec) { s.Selector = nil },
		"resource":       func(s *api.PoolGroupSpec) { s.Limits = resources("cpus=8") },
		"negative limit": func(s *api.PoolGroupSpec) { s.Limits = resources("cpu=-8") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general").Spec.ScaleDown.After = "0s"
			group := w.tier("worker", "general")
			sound := group.Spec.DeepCopy()
			spoil(&group.Spec)
			w.node("general", "n1").Spec.Unschedulable = true
			w.pending("web-0", "1")
			out := w.plan().resizes().drains().stuck("web-0 InvalidPool")
			out.keeps("n1", events.CodeInvalidPool).groups("worker 1+0 InvalidPool")
			if hold := out.Pools[0].Hold; hold == nil || !strings.Contains(hold.Message, "PoolGroup worker") {
				t.Errorf("the Pool is held by %v", hold)
			}
			group.Spec = *sound
			w.plan().resizes("general 1>2").drains("n1 Empty")
		})
	}
}

func TestAGroupThatCannotBeReadSparesWhatItCannotCover(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "0s"
	w.tier("worker", "general")
	bad := w.tier("bad")
	bad.Spec.MaxNodes, bad.Spec.Selector.MatchExpressions = new(int32(0)), []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Near"}}
	w.node("general", "n1").Spec.Unschedulable = true
	w.pending("web-0", "1")
	w.plan().groups("worker 1+1", "bad 0+0 InvalidPool").resizes("general 1>2").drains("n1 Empty")
}
