package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan"
)

func saysCutShort(t *testing.T, p events.Plan, text string) {
	t.Helper()
	if !slices.ContainsFunc(p.CutShort, func(r events.Reason) bool { return strings.Contains(r.Message, text) }) {
		t.Errorf("the plan is cut short by %v, want %q", p.CutShort, text)
	}
}

func TestDeploymentsBeyondTheLedgersListAreStillInThePlan(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	for i := range 1000 {
		w.deployment(fmt.Sprintf("web%04d", i), 1, "10m")
	}
	w.plan()
	w.deployment("late", 1, "10m")
	out := w.plan()
	saysCutShort(t, out.Plan, "more than 1000 workloads")
	late := out.Plan.Ahead[slices.IndexFunc(out.Plan.Ahead, func(a events.Ahead) bool { return a.Deployment == "shop/late" })]
	if len(out.Ledger.Expected) != 1000 || late.Counted != 0 || late.Reasons[0].Code != events.CodeSearchLimit {
		t.Errorf("the Ledger lists %d, and the newest is %+v", len(out.Ledger.Expected), late)
	}

	offline := w.input()
	offline.Timeless = true
	if cut := plan.Make(offline).Plan.CutShort; len(cut) > 0 {
		t.Errorf("a plan that stores nothing is cut short: %v", cut)
	}
}

func TestHugeDeploymentsCrowdOutNoOther(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(1))
	w.deployment("a", 2147483647, "1")
	w.deployment("b", 2147483647, "1")
	w.deployment("c", 10, "1")
	out := plan.Make(w.input()).Plan
	saysCutShort(t, out, "at most 150000 replicas")
	if a := out.Ahead; a[0].Counted != 74995 || a[1].Counted != 74995 || a[2].Counted != 10 {
		t.Errorf("got %+v", a)
	}
}

func TestAStuckPodAmongManyPoolsIsToldOfTheLimitToRaise(t *testing.T) {
	w := newWorld(t)
	for i := range 210 {
		w.pool(fmt.Sprintf("small%03d", i))
	}
	w.sizedPool("xl", "16/64Gi").Spec.MaxNodes = new(int32(0))
	w.pendingMany("web", 2, "8")
	out := w.plan().Plan
	saysCutShort(t, out, "200 of the 211 pools")
	reasons := out.Stuck[0].Reasons
	if len(reasons) != 201 || reasons[0].Code != events.CodeAtMaxNodes || reasons[200].Code != events.CodeLeftOut {
		t.Errorf("got %d reasons, from %v", len(reasons), reasons[0])
	}
	if &out.Stuck[1].Reasons[0] != &reasons[0] {
		t.Error("pods that are alike do not share their reasons")
	}
}

func TestAClaimsNameIsEscapedInItsReason(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "x\u007f\u009b2J"}
	w.pending("web-0", "1").Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	if got := w.plan().Plan.Stuck[0].Reasons[0].Message; !strings.Contains(got, `x\x7f\u009b2J`) {
		t.Errorf("got %q", got)
	}
}

func TestTheLedgerListsABoundedNumberOfRemovals(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(2000))
	for i := range 1001 {
		w.node("general", fmt.Sprintf("n%04d", i)).Annotations[api.RemoveAnnotation] = "true"
	}
	out := plan.Make(w.input()).Plan
	if len(out.Drains) != 1000 || len(out.Kept) != 1 || out.Kept[0].Reasons[0].Code != events.CodeBudgetExhausted {
		t.Errorf("%d drains start, and %+v are kept", len(out.Drains), out.Kept)
	}
}

func TestNoSettingGrowsAClusterWithoutBound(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"a", "b"} {
		spec := &w.pool(name).Spec
		spec.MaxNodes, spec.Headroom = new(int32(2147483647)), resources("1e8")
	}
	out := outcome{t, plan.Make(w.input())}
	saysCutShort(t, out.resizes("a 0>20000").Plan, "beyond 20000 nodes")
}
