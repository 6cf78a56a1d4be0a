package faults

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// deadSpell is a time in which the sink answers nothing. No other fault strikes then, so none excuses a late resize.
type deadSpell struct {
	from, until string
	// resizes are due at these times.
	resizes []time.Time
}

var deadSpells = []deadSpell{
	{"03:55", "04:15", []time.Time{timeOf("04:00").Add(api.DefaultScaleDownAfter + 5*time.Second)}}, // and the taint's delay
	{"06:55", "08:10", []time.Time{timeOf("07:00"), timeOf("08:00")}},
}

func (d *day) killSinkFor(spell deadSpell) {
	d.at(timeOf(spell.from), func() { d.receiver.dead, d.stormy = true, false })
	d.at(timeOf(spell.until), func() {
		d.receiver.dead, d.stormy = false, true
		for _, due := range spell.resizes {
			prompt := func(w ovhsim.Write) bool { return w.Time.Sub(due).Abs() < time.Second }
			if !slices.ContainsFunc(d.resized(), prompt) {
				d.violate("undelayed", "with a dead sink, there was no resize within a second of %s", clockTime(due))
			}
		}
	})
}

func TestTheSinkSeesEachTransitionOfTheDayUnderOneID(t *testing.T) {
	for seed := *first; seed < *first+max(1, *days); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			d, o := playDay(t, seed, dayLog(), func(d *day) {
				d.stormy, d.receiver.echoes = true, true
				for _, f := range []fact{crash, repeatedEvent, lateEvent, kubeLostReply} {
					d.enabled[f] = true
				}
				for _, spell := range deadSpells {
					d.killSinkFor(spell)
				}
				for range 3 {
					d.startReplica()
				}
			})
			if o.violation != "" {
				t.Fatalf("seed %d: %s", seed, o.violation)
			}
			t.Logf("%d requests to the sink, %d kills", len(d.receiver.posts), o.facts[crash])
			for _, f := range append([]fact{killedUnsent, killedUnrecorded, echoed}, sinkFaults...) {
				if t.Logf("%5d %s", o.facts[f], f); o.facts[f] == 0 && *days == 0 {
					t.Errorf("the day did not have this: %s", f)
				}
			}
		})
	}
}
