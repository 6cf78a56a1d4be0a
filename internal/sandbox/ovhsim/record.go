package ovhsim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Write is an authenticated PUT, POST or DELETE. BeforeWrite sees only the
// fields down to Before.
type Write struct {
	Time     time.Time // of arrival
	Method   string
	Pool     string   // the pool's name; empty if the request names none that exists
	Body     string   // as sent
	Desired  *int     // desiredNodes, if sent
	ToRemove []string // nodesToRemove as sent, or the node of a DELETE
	Before   int      // the pool's desired size before the write

	After        int      // and after it
	RemovedNames []string // the Node names of the listed nodes that were valid
	Status       int      // the HTTP status sent; zero if no reply was
	Applied      bool
	LandedAt     time.Time // when it was applied or refused; zero if dropped or still held back
	Refusal      string    // why it was refused
	Injected     bool      // a Fault or a Failure dropped, refused or held it back
	// Outdated marks a list that does not fit the decrease, or a listed node that is
	// unknown, foreign or DELETING, whether or not the write was accepted.
	Outdated bool
	Flaw     string // what makes it outdated
}

type write struct {
	Write
	poolID, nodeID string
	apply          operation
	due            time.Time // zero unless it is held back until a time
	afterNext      bool
}

func (w *write) snapshot() Write {
	c := w.Write
	c.ToRemove, c.RemovedNames = slices.Clone(c.ToRemove), slices.Clone(c.RemovedNames)
	if c.Desired != nil {
		c.Desired = new(*c.Desired)
	}
	return c
}

// A Cause says who requested a removal.
type Cause string

// The causes of a removal.
const (
	ByClient   Cause = "client"   // a write over HTTP
	ByOutsider Cause = "outsider" // SetDesired
	ByHealing  Cause = "healing"  // the Node stayed NotReady
)

// A Removal is recorded when it is requested, before the machine is gone.
type Removal struct {
	Time    time.Time
	Machine Machine // as it was just before
	Cause   Cause
	Named   bool // false: it went for being the newest
	// Pods, as namespace/name, were still on the Node when the removal was
	// requested, or began. Terminating pods count; DaemonSet, mirror and finished pods do not.
	Pods []string
	// Forced means that the drain was cut short with pods still refusing to go.
	Forced bool
	// Spared means that a grow took the machine back before its deletion began.
	Spared bool
}

// Harmful reports whether a client removed a node that it had not named or not drained.
func (r Removal) Harmful() bool { return r.Cause == ByClient && (!r.Named || len(r.Pods) > 0) }

type removal struct {
	Removal
	audited bool // Pods is filled in; the drain waits for this, as it destroys the evidence
}

// Calls counts all requests so far, token requests and refused ones included.
func (s *Sim) Calls() int { return s.CallsTo("", "") }

// CallsTo counts the requests that match a method and path as a Fault's would.
func (s *Sim) CallsTo(method, path string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	total := 0
	for c, n := range s.calls {
		if c.matches(method, path) {
			total += n
		}
	}
	return total
}

// Writes returns every write in order of arrival, applied or not.
func (s *Sim) Writes() []Write {
	s.mu.Lock()
	defer s.mu.Unlock()
	var writes []Write
	for _, w := range s.writes {
		writes = append(writes, w.snapshot())
	}
	return writes
}

// Removals returns every removal in the order it was requested.
func (s *Sim) Removals() []Removal {
	s.mu.Lock()
	defer s.mu.Unlock()
	var removals []Removal
	for _, r := range s.removals {
		c := r.Removal
		c.Pods = slices.Clone(c.Pods)
		removals = append(removals, c)
	}
	return removals
}

// Violations describes what clients did wrong: each write that was outdated or
// refused on its merits, and each harmful removal. A test in which repeated
// resize requests are expected can check Removal.Harmful alone.
func (s *Sim) Violations() []string {
	var found []string
	for i, w := range s.Writes() {
		switch {
		case w.Outdated:
			found = append(found, fmt.Sprintf("write %d to pool %q was outdated: %s", i+1, w.Pool, w.Flaw))
		case w.Refusal != "" && !w.Injected:
			found = append(found, fmt.Sprintf("write %d to pool %q was refused: %s", i+1, w.Pool, w.Refusal))
		}
	}
	for _, r := range s.Removals() {
		if !r.Harmful() {
			continue
		}
		if !r.Named {
			found = append(found, fmt.Sprintf("node %s was removed though nobody named it", r.Machine.Name))
		}
		if len(r.Pods) > 0 {
			found = append(found, fmt.Sprintf("node %s was removed while running %s", r.Machine.Name, strings.Join(r.Pods, ", ")))
		}
	}
	return found
}

// audit notes the pods on machines whose removal was just requested.
func (s *Sim) audit(ctx context.Context) error {
	s.mu.Lock()
	var open []*removal
	for _, m := range s.machines {
		if m.removal != nil && !m.removal.audited {
			open = append(open, m.removal)
		}
	}
	s.mu.Unlock()

	var errs []error
	for _, r := range open {
		pods, err := s.cfg.Kubernetes.ListPods(ctx, r.Machine.Name)
		if err != nil {
			errs = append(errs, fmt.Errorf("list pods of node %s: %w", r.Machine.Name, err))
			continue
		}
		var names []string
		for i := range pods {
			if isWorkload(&pods[i]) {
				names = append(names, pods[i].Namespace+"/"+pods[i].Name)
			}
		}
		s.mu.Lock()
		if !r.audited {
			r.Pods, r.audited = slices.Compact(slices.Sorted(slices.Values(append(r.Pods, names...)))), true
		}
		s.mu.Unlock()
	}
	return errors.Join(errs...)
}

// notify calls AfterWrite.
func (s *Sim) notify(writes ...*write) {
	for _, w := range writes {
		s.mu.Lock()
		hook, seen := s.cfg.AfterWrite, w.snapshot()
		s.mu.Unlock()
		if hook != nil {
			hook(seen)
		}
	}
}
