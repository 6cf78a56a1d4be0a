package ledger_test

import (
	"testing"
	"time"

	"sluice.dev/sluice/internal/provider"
)

func (r *record) wantLost(when string, want int) {
	r.t.Helper()
	if r.Lost() != want {
		r.t.Fatalf("%s: %d machines are lost, want %d", when, r.Lost(), want)
	}
}

func TestMachineWhoseNodeHasJustGoneIsNotYetLost(t *testing.T) {
	for name, c := range map[string]struct {
		state provider.State
		// age is the machine's at the last read that found its Node. The Node goes five minutes later.
		age time.Duration
	}{
		"old and running":       {provider.Running, time.Hour},
		"old and failed":        {provider.Failed, time.Hour},
		"overdue between reads": {provider.Running, 12 * time.Minute},
		"young and failed":      {provider.Failed, 5 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecord(t)
			members := append(running("a"), provider.Member{ID: "b", Name: "b", State: c.state, Created: r.now.Add(-c.age)})
			r.read(2, members...)
			r.wait(5 * time.Minute)
			r.setNodes("a")
			r.read(2, members...)
			r.wantLost("at once", 0)
			r.wait(rules.Settle - time.Second)
			r.read(2, members...)
			r.wantLost("within the settle time", 0)
			if at, wake := rules.NextRead(r.Group, r.side, true); !wake || at.After(r.now.Add(time.Second)) ||
				r.GrowBackoff != nil {
				t.Errorf("next read in %s, waking %t, back-off %v; want a wake-up in a second, and none",
					at.Sub(r.now), wake, r.GrowBackoff)
			}
			for range 2 {
				r.wait(time.Second)
				r.read(2, members...)
				r.wantLost("once reads can be trusted", 1)
			}
		})
	}
}

func TestANewMachineThatFailsIsLostAtOnce(t *testing.T) {
	r := newRecord(t)
	r.growToThree()
	failed := provider.Member{ID: "c", State: provider.Failed, Created: r.now}
	r.wait(rules.Poll)
	r.read(3, append(running("a", "b"), failed)...)
	r.wantLost("at the first read", 1)
}

func TestEachMachineHasItsOwnDoubt(t *testing.T) {
	r := newRecord(t, machine("c", provider.Failed))
	members := []provider.Member{machine("a", provider.Running), machine("b", provider.Failed), machine("c", provider.Failed)}
	r.setNodes("a", "c")
	r.read(3, members...)
	r.wantLost("when one Node has come as another went", 0)

	r.wait(rules.Settle - time.Second)
	r.setNodes("a")
	r.read(3, members...)
	r.wait(time.Second)
	r.read(3, members...)
	r.wantLost("a settle time after the first went", 1)
}

func TestTheDoubtCountsFromWhenTheNodeWasMissed(t *testing.T) {
	r := newRecord(t)
	slow := r.check(2, running("a", "b")...)
	r.wait(8 * time.Second)
	r.setNodes("a")
	r.observe(slow)
	r.wait(rules.Settle - time.Second)
	r.read(2, running("a", "b")...)
	r.wantLost("a settle time after the slow read began", 0)
}
