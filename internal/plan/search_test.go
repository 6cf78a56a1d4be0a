package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan"
)

// besideDearerNodes adds nodes that waste more than the oversized one, and that no swap can free.
func (o oversized) besideDearerNodes(count int) oversized {
	dear := o.sizedPool("dear", "2/8Gi")
	dear.Spec.PricePerHour, dear.Spec.ScaleDown.Replace, dear.Spec.ScaleDown.Utilization = "2", true, "0"
	for i := range count {
		n := o.node("dear", fmt.Sprint("dear-", i))
		o.running(n.Name, fmt.Sprint("own-", i), "1.5").Spec.NodeSelector = map[string]string{"nodepool": "dear"}
	}
	return o
}

func wantCutShort(t *testing.T, p events.Plan, want string) {
	t.Helper()
	if len(p.CutShort) != 1 || p.CutShort[0].Code != events.CodeSearchLimit || !strings.Contains(p.CutShort[0].Message, want) {
		t.Errorf("the plan is cut short by %+v, want one SearchLimit with %q", p.CutShort, want)
	}
}

func TestASwapIsFoundBesideDearerNodesThatCannotGo(t *testing.T) {
	if cut := newOversized(t).besideDearerNodes(32).plan().replacements("Proposed" + theSwap).Plan.CutShort; len(cut) > 0 {
		t.Errorf("the plan tried every node, and says %+v", cut)
	}

	in := newOversized(t).besideDearerNodes(300).input()
	in.Timeless = true
	if cut := (outcome{t, plan.Make(in)}).replacements("Buying" + theSwap).Plan.CutShort; len(cut) > 0 {
		t.Errorf("a plan of files tried every node, and says %+v", cut)
	}
}

func TestEveryNodeGetsItsTurnWhateverTheIntervalOfPasses(t *testing.T) {
	in := newOversized(t).besideDearerNodes(220).input()
	for _, interval := range []time.Duration{time.Minute, 3 * time.Minute, 5 * time.Minute, time.Hour} {
		found := false
		for pass := 0; pass < 15 && !found; pass++ {
			in.Now = in.Now.Add(interval)
			made := plan.Make(in).Plan
			wantCutShort(t, made, "96 of 221 nodes")
			found = len(made.Replacements) > 0
		}
		if !found {
			t.Errorf("15 passes, one every %s, did not find the swap", interval)
		}
	}
}

func TestThePlanSaysWhenASwapSawOnlySomeDestinations(t *testing.T) {
	w := newOversized(t)
	w.small.Spec.MaxNodes = new(int32(0))
	w.running("big", "db-0", "8")
	w.pool("general")
	for i := range 65 {
		w.running(w.node("general", fmt.Sprint("n", i)).Name, fmt.Sprint("other-", i), "3")
	}
	wantCutShort(t, w.plan().replacements().Plan, "only 64 nodes")
}

func TestThePlanSaysWhenNotAllUnneededNodesHaveATimer(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(3000))
	for i := range 2001 {
		w.node("general", fmt.Sprint("n", i))
	}
	wantCutShort(t, plan.Make(w.input()).Plan, "2001 unneeded nodes")
}

func TestThePlanSaysWhenThePackerGaveUp(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(100))
	for i := range 700 {
		w.pending(fmt.Sprint("job-", i), fmt.Sprint(500+i, "m"))
	}
	wantCutShort(t, plan.Make(w.input()).Plan, "too many kinds")
}
