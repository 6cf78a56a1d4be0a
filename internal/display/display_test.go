package display

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/events"
)

const (
	hostile = "x\u007f\u009b2J\x1b[0m\n\u202e\u2028\xff é"
	escaped = `x\x7f\u009b2J\x1b[0m\n\u202e\u2028\xff é`
)

func TestHostileTextIsSpeltOutInJSONAndLogs(t *testing.T) {
	text, err := JSON(events.Reason{Message: hostile})
	var read events.Reason
	if err := errors.Join(err, json.Unmarshal(text, &read)); err != nil || read.Message != escaped {
		t.Errorf("got %s, %v", text, err)
	}

	var out bytes.Buffer
	log := slog.New(slog.NewJSONHandler(&out, &slog.HandlerOptions{ReplaceAttr: EscapeAttr}))
	log.Warn(hostile, "pod", hostile, "error", errors.New(hostile))
	var line struct{ Msg, Pod, Error string }
	if err := json.Unmarshal(out.Bytes(), &line); err != nil || line.Msg != escaped || line.Pod != escaped ||
		line.Error != escaped {
		t.Errorf("got %s, %v", &out, err)
	}
}

func TestAMessageIsEscapedOnceAndBounded(t *testing.T) {
	if got := Message(Message(hostile)); got != escaped {
		t.Errorf("got %q", got)
	}
	if got := Message(strings.Repeat("\x7f", MaxMessage)); len(got) != MaxMessage || !strings.HasSuffix(got, "...") {
		t.Errorf("got %d bytes", len(got))
	}
}

func stuckPlan(pods, pools int) events.Plan {
	plan := events.NewPlan(time.Now())
	plan.Resizes = []events.Resize{{Pool: "general", Remove: []string{"n1"}}}
	reasons := slices.Repeat([]events.Reason{{Code: events.CodeTaint, Message: strings.Repeat("x", 100)}}, pools)
	for i := range pods {
		plan.Stuck = append(plan.Stuck, events.Stuck{Pod: fmt.Sprintf("shop/web-%04d", i), Reasons: reasons})
	}
	plan.Stuck = append(plan.Stuck, events.Stuck{Pod: "shop/zoo", Reasons: []events.Reason{{Code: events.CodeVolume}}})
	return plan
}

func TestALargePlanSharesReasonsAndThenSaysWhatItLeavesOut(t *testing.T) {
	ordinary := Shorten(stuckPlan(100, 20), MaxDecisionBytes)
	if len(ordinary.Stuck) != 101 || len(ordinary.Stuck[99].Reasons) != 20 || len(ordinary.CutShort) > 0 {
		t.Errorf("an ordinary plan was shortened: %v", ordinary.CutShort)
	}

	large := stuckPlan(5000, 200)
	shared := Shorten(large, MaxPlanBytes)
	last := shared.Stuck[len(shared.Stuck)-1]
	if sizeOf(shared) > MaxPlanBytes || len(shared.Stuck) != 5001 || len(shared.Stuck[0].Reasons) != 200 ||
		last.SameAs != "shop/web-0000" || len(last.Reasons) != 1 {
		t.Errorf("%d bytes list %d pods, the last as %+v", sizeOf(shared), len(shared.Stuck), last)
	}

	cut := Shorten(large, MaxDecisionBytes)
	note := fmt.Sprintf("stuck lists %d of its 5001 entries", len(cut.Stuck))
	if sizeOf(cut) > MaxDecisionBytes || len(cut.CutShort) != 1 || !strings.HasPrefix(cut.CutShort[0].Message, note) ||
		cut.Stuck[1].Pod != "shop/zoo" || len(cut.Resizes) != 1 {
		t.Errorf("%d bytes say %v", sizeOf(cut), cut.CutShort)
	}
	if len(large.Stuck[4999].Reasons) != 200 || len(large.CutShort) > 0 {
		t.Error("the plan itself was changed")
	}
}
