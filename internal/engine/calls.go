package engine

import (
	"time"
)

const (
	// parallelism bounds a pass's concurrent requests to the API server.
	parallelism = 16
	// slowCallGrace is the least time that slower cloud calls get once one has returned.
	slowCallGrace = 200 * time.Millisecond
)

// calls runs a pass's cloud calls side by side, so that a slow group does not
// hold up the others. Only the pass's own goroutine uses it.
type calls struct {
	busy map[string]bool
	done chan func()
}

func newCalls() calls { return calls{busy: map[string]bool{}, done: make(chan func())} }

func (c *calls) anyBusy() bool { return len(c.busy) > 0 }

// start runs call for a group. What it returns is run later, by await.
func (c *calls) start(group string, call func() func()) {
	c.busy[group] = true
	go func() {
		finish := call()
		c.done <- func() {
			delete(c.busy, group)
			finish()
		}
	}()
}

// await takes in the result of one call, and of all others that are not much slower.
func (c *calls) await() {
	began := time.Now()
	finish := <-c.done
	finish()
	c.awaitUntil(time.After(max(slowCallGrace, 2*time.Since(began))))
}

// awaitBriefly takes in the results of the quick calls.
func (c *calls) awaitBriefly() { c.awaitUntil(time.After(slowCallGrace)) }

// awaitAll takes in every result.
func (c *calls) awaitAll() { c.awaitUntil(nil) }

func (c *calls) awaitUntil(timeout <-chan time.Time) {
	for c.anyBusy() {
		select {
		case finish := <-c.done:
			finish()
		case <-timeout:
			return
		}
	}
}
