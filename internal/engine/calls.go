package engine

import (
	"slices"
	"time"
)

const (
	// parallelism bounds a pass's concurrent requests to the API server.
	parallelism = 16
	// slowCallGrace is the least time that slower cloud calls get once one has returned.
	slowCallGrace = 200 * time.Millisecond
	// patience is the longest that a pass which has other work waits for a cloud call.
	patience = time.Second
	// firstReadPatience is the same for the first read of a group, which has a login and caches to fill.
	firstReadPatience = 3 * time.Second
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
// It returns false if there is none within the pass's patience.
func (c *calls) await() bool {
	began := time.Now()
	select {
	case finish := <-c.done:
		finish()
	case <-time.After(patience):
		return false
	}
	c.awaitWhile(c.anyBusy, time.After(min(max(slowCallGrace, 2*time.Since(began)), patience)))
	return true
}

// awaitBriefly takes in the results of the quick calls.
func (c *calls) awaitBriefly() { c.awaitWhile(c.anyBusy, time.After(slowCallGrace)) }

// awaitAll takes in every result.
func (c *calls) awaitAll() { c.awaitWhile(c.anyBusy, nil) }

// awaitGroups takes in results until these groups have theirs. A nil timeout never comes.
func (c *calls) awaitGroups(groups []string, timeout <-chan time.Time) {
	c.awaitWhile(func() bool { return slices.ContainsFunc(groups, func(key string) bool { return c.busy[key] }) }, timeout)
}

func (c *calls) awaitWhile(busy func() bool, timeout <-chan time.Time) {
	for busy() {
		select {
		case finish := <-c.done:
			finish()
		case <-timeout:
			return
		}
	}
}
