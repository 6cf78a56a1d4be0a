package faults

import (
	"flag"
	"io"
	"os"
	"slices"
	"testing"
	"time"
)

var (
	days     = flag.Uint64("days", 0, "play the scripted day in every way, and with so many seeds of faults")
	traceDay = flag.Bool("trace-day", false, "print the trace of each day that is played")
)

const (
	// knativeIdle is Knative Serving's stable window and its grace period.
	knativeIdle = 60*time.Second + 30*time.Second
	// coldStart is how long the function's pod takes to listen.
	coldStart = 2 * time.Second
	// exitGrace is how long sluice serve goes on delivering events after SIGTERM.
	exitGrace = 2 * time.Second
)

// scaler starts the function for a request when none runs, and stops it when it has been idle.
type scaler struct {
	*sim
	idleFor time.Duration
	// held are the requests that wait for a start.
	held []delivery
	// requests counts all, so that an idle time knows whether it has lasted.
	requests int

	starts int
	// ran is the time from each start to its stop, and since is the last start, or zero after its stop.
	ran   time.Duration
	since time.Time
}

// holds reports whether a request has to wait for a start.
func (k *scaler) holds(d delivery) bool {
	k.requests++
	if len(k.serving) > 0 {
		return false
	}
	k.held = append(k.held, d)
	if len(k.held) > 1 {
		return true
	}
	k.starts, k.since = k.starts+1, time.Now()
	k.after(coldStart, func() {
		k.startReplica()
		held := k.held
		k.held = nil
		for _, d := range held {
			k.deliver(d)
		}
	})
	return true
}

// idle follows a replica's last answer.
func (k *scaler) idle(r *replica) {
	requests := k.requests
	k.after(k.idleFor, func() {
		if k.requests != requests {
			return
		}
		k.tracef("p%d is stopped", r.id)
		k.serving = slices.DeleteFunc(k.serving, func(other *replica) bool { return other == r })
		started := k.since
		k.since = time.Time{}
		r.work(func() func() {
			r.finish(exitGrace)
			return func() {
				r.exit()
				k.ran += time.Since(started)
			}
		})
	})
}

// share is the part of the day for which the function ran.
func (k *scaler) share() float64 {
	ran := k.ran
	if !k.since.IsZero() {
		ran += midnight.Add(dayLength).Sub(k.since)
	}
	return float64(ran) / float64(dayLength)
}

func dayLog() io.Writer {
	if *traceDay {
		return os.Stdout
	}
	return nil
}

func TestTheDayEndsAlikeWhenTheFunctionScalesToZero(t *testing.T) {
	for _, way := range []struct {
		name            string
		warm            int
		idleFor, resync time.Duration
		usual           bool
	}{
		{name: "warm", warm: 2},
		{name: "idle", idleFor: knativeIdle},
		{name: "seldom", idleFor: knativeIdle, resync: 15 * time.Minute},
		{name: "at once", resync: 2 * dayLength, usual: true},
	} {
		if !way.usual && *days == 0 {
			continue
		}
		t.Run(way.name, func(t *testing.T) {
			t.Parallel()
			d, o := playDay(t, *first, dayLog(), func(d *day) {
				d.resync = way.resync
				if way.warm == 0 {
					d.scaler = &scaler{sim: d.sim, idleFor: way.idleFor}
				}
				for range way.warm {
					d.startReplica()
				}
			})
			if o.violation != "" {
				t.Fatalf("seed %d: %s", *first, o.violation)
			}
			if k := d.scaler; k != nil {
				t.Logf("the function ran for %.1f%% of the day, was started %d times and made %d passes", 100*k.share(), k.starts, o.facts[passed])
			}
		})
	}
}
