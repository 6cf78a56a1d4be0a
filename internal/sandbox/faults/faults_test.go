package faults

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
)

// The usual run plays so many seeds. Until every fault and effect has occurred it goes on, up to the most.
const usual, most = 200, 600

var (
	first = flag.Uint64("first", 0, "the first seed")
	seeds = flag.Uint64("seeds", usual, "how many seeds to play; a single one prints its trace")
	with  = flag.String("with", "", "pass over the seeds that lack one of these faults, which commas separate")
)

func TestMain(m *testing.M) {
	retry.DefaultRetry.Jitter = 0 // the only dice of the replicas' own
	klog.SetLogger(logr.Discard())
	debug.SetGCPercent(600) // a world is small, and makes much garbage
	os.Exit(m.Run())
}

func TestSeeds(t *testing.T) {
	if *seeds == 1 {
		if o := play(t, *first, os.Stdout); o.violation != "" {
			t.Errorf("seed %d: %s", *first, o.violation)
		}
		return
	}
	var (
		next   atomic.Uint64
		mu     sync.Mutex
		played int
		facts  = map[fact]int{}
		began  = time.Now()
	)
	usualRun := *first == 0 && *seeds == usual && *with == ""
	due := func(n uint64) bool {
		mu.Lock()
		defer mu.Unlock()
		lacking := slices.ContainsFunc(slices.Concat(faults, troubleKinds, effects), func(f fact) bool { return facts[f] == 0 })
		return n <= *seeds || usualRun && lacking && n <= most
	}
	t.Run("workers", func(t *testing.T) {
		for range runtime.GOMAXPROCS(0) {
			t.Run("", func(worker *testing.T) {
				worker.Parallel()
				for n := next.Add(1); due(n) && !stopEarly(t); n = next.Add(1) {
					seed := *first + n - 1
					if !wanted(seed) {
						continue
					}
					o := play(worker, seed, nil)
					if o.violation != "" {
						t.Errorf("seed %d: %s\nreplay it with: make replay SEED=%d", seed, o.violation, seed)
					}
					mu.Lock()
					for f, count := range o.facts {
						facts[f] += count
					}
					played++
					if played%5000 == 0 {
						fmt.Printf("%d seeds in %s\n", played, time.Since(began).Round(time.Second))
					}
					mu.Unlock()
				}
			})
		}
	})
	t.Logf("%d seeds from %d in %s", played, *first, time.Since(began).Round(time.Millisecond))
	t.Logf("%9d %s", facts[cameTooLate], cameTooLate) // too rare to be expected
	for _, f := range slices.Concat(faults, troubleKinds, effects) {
		t.Logf("%9d %s", facts[f], f)
		if facts[f] == 0 && usualRun {
			t.Errorf("no seed had this: %s", f)
		}
	}
}

func wanted(seed uint64) bool {
	enabled := newScenario(diceOf(seed)).enabled
	return *with == "" || !slices.ContainsFunc(strings.Split(*with, ","), func(name string) bool { return !enabled[fact(name)] })
}

func stopEarly(t *testing.T) bool {
	return t.Failed() && flag.Lookup("test.failfast").Value.String() == "true"
}

func TestASeedReplaysExactly(t *testing.T) {
	digests := map[uint64]bool{}
	for seed := *first; seed < *first+max(1, *seeds/20); seed++ {
		var logs [2]lockedBuffer
		a, b := play(t, seed, &logs[0]), play(t, seed, &logs[1])
		if a.digest != b.digest {
			t.Errorf("seed %d went two ways:\n%s", seed, firstDifference(logs[0].String(), logs[1].String()))
		}
		if digests[a.digest] {
			t.Errorf("seed %d has the trace of another", seed)
		}
		digests[a.digest] = true
	}
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

// firstDifference leaves out the replicas' logs, whose lines of one instant come in any order.
func firstDifference(a, b string) string {
	trace := func(log string) []string {
		return append(slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool {
			return strings.HasPrefix(line, "time=")
		}), "the end")
	}
	x, y, i := trace(a), trace(b), 0
	for i < min(len(x), len(y))-1 && x[i] == y[i] {
		i++
	}
	return strings.Join(x[max(0, i-8):i], "\n") + "\none:   " + x[i] + "\nother: " + y[i]
}
