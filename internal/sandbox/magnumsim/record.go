package magnumsim

import (
	"fmt"
	"slices"
)

// Write is one request for a resize that bore a good token.
type Write struct {
	// Group is a name, if the request led to a group.
	Group    string
	Count    int
	ToRemove []string
	Status   int
	// Applied says that the simulated conductor took it up, when the count was Before.
	Applied bool
	Before  int
}

// Removal is a server that a driver deleted.
type Removal struct {
	Server Server
	// Named says that this resize, or an earlier one, listed it for removal.
	Named bool
	// Pods were still running on it, those of DaemonSets apart.
	Pods []string
}

// Requests counts all that have arrived, those for Heat apart.
func (s *Sim) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.front.requests
}

// Driven counts the resizes that have reached a driver.
func (s *Sim) Driven() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.driven
}

// Writes returns all so far, in the order of their arrival.
func (s *Sim) Writes() []Write {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.writes)
}

// Removals returns all so far.
func (s *Sim) Removals() []Removal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.removals)
}

// Violations lists the harm that clients have done.
func (s *Sim) Violations() []string {
	var found []string
	for _, w := range s.Writes() {
		if w.Applied && (w.Count < w.Before || len(w.ToRemove) > 0) && w.Count != w.Before-len(w.ToRemove) {
			found = append(found,
				fmt.Sprintf("a resize request was outdated: it took %s from %d to %d with %d nodes to remove",
					w.Group, w.Before, w.Count, len(w.ToRemove)))
		}
	}
	for _, r := range s.Removals() {
		if !r.Named {
			found = append(found, fmt.Sprintf("server %s went without being named", r.Server.Name))
		}
		if len(r.Pods) > 0 {
			found = append(found, fmt.Sprintf("server %s went while it ran %q", r.Server.Name, r.Pods))
		}
	}
	return found
}
