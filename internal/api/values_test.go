package api

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

func TestNumbersMeanWhatPeopleMeant(t *testing.T) {
	for text, want := range map[Decimal]float64{"": 7, "0,093": 0.093, " 1,5 ": 1.5, "1000,125": 1000.125, "12": 12, ".5": 0.5} {
		if got, err := text.Value(7); err != nil || got != want {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
	for text, want := range map[Decimal]float64{"": 0.5, "60%": 0.6, "60 %": 0.6, "12,5%": 0.125, "0,6": 0.6, "100%": 1, "0": 0} {
		if got, err := text.Share(0.5); err != nil || got != want {
			t.Errorf("the share %q is %v, %v", text, got, err)
		}
	}
	for text, want := range map[Decimal]string{
		"1,000": "could mean 1.000 or 1000", "1,234.5": "must be", "$0.09": "must be", "-1": "must be", "NaN": "must be",
		"1e308": "must be", "5%": "must be",
	} {
		if _, err := text.Value(0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
	for _, text := range []Decimal{"60", "101%", "%", "-5%", "half", "true"} {
		if got, err := text.Share(0.5); err == nil {
			t.Errorf("the share %q is read as %v", text, got)
		}
	}
}

func TestDurationsTakeDaysAndWeeks(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[Duration]time.Duration{
		"": time.Minute, "0": 0, "1d": day, "1d12h": 36 * time.Hour, "1.5d": 36 * time.Hour, "2w": 14 * day,
		"1m0.5s20ms": 60520 * time.Millisecond, "99999999999d": maxDuration,
	} {
		if got, err := text.Value(time.Minute); err != nil || got != want {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
	for _, text := range []Duration{"10", "-1h", "1M", "10min", "1 day", "d", "1h30"} {
		if got, err := text.Value(0); err == nil {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func TestEveryTimeThatACRDAcceptsIsRead(t *testing.T) {
	nine := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{
		"2026-01-05T09:00:00Z": 0, "2026-01-05t09:00:00z": 0, "2026-01-05T10:30:00+01:30": 0, "2026-01-04T03:00:00-30:00": 0,
		"2026-01-05T09:00:00.5Z": 500 * time.Millisecond, "2026-01-05T09:00:00,123456789Z": 123456 * time.Microsecond,
	} {
		var l Ledger
		stored := `{"spec":{"wakeAt":"` + text + `"},"status":{"conditions":[{"lastTransitionTime":"` + text + `"}]}}`
		if err := json.Unmarshal([]byte(stored), &l, Decoding); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if l.Spec.WakeAt.Sub(nine) != want || l.Status.Conditions[0].LastTransitionTime.Sub(nine) != want {
			t.Errorf("%s is read as %+v", text, l)
		}
	}
}

func TestNoNumberThatACRDAcceptedHidesAPool(t *testing.T) {
	const stored = `{"spec":{"maxNodes":99999999999,"priority":-99999999999,"headroom":{"cpu":"1e1.5","memory":"1e-999999999"},
		"scaleDown":{"budgets":[{"nodes":99999999999}]}},"status":{"nodes":99999999999}}`
	var p Pool
	if err := json.Unmarshal([]byte(stored), &p, Decoding); err != nil {
		t.Fatal(err)
	}
	s := p.Spec
	if *s.MaxNodes != math.MaxInt32 || s.Priority != math.MinInt32 || s.ScaleDown.Budgets[0].Nodes.IntVal != math.MaxInt32 ||
		s.Headroom.Cpu().Sign() >= 0 || s.Headroom.Memory().Sign() >= 0 {
		t.Errorf("got %+v", s)
	}
}
