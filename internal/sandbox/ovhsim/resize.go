package ovhsim

import (
	"fmt"
	"slices"
	"time"
)

const (
	defaultMaxNodes   = 100
	antiAffinityNodes = 5
	namePrefixLength  = 24
)

func (p PoolSpec) ceiling() int {
	if p.AntiAffinity {
		return min(p.Max, antiAffinityNodes)
	}
	return p.Max
}

// members are the machines that count towards the pool's size, oldest first.
func (s *Sim) members(p *pool) []*machine {
	var members []*machine
	for _, m := range s.machines {
		if m.pool == p && m.removal == nil {
			members = append(members, m)
		}
	}
	return members
}

// resize removes the listed machines, then makes the pool match size by removing its
// newest machines or ordering more.
func (s *Sim) resize(p *pool, size int, toRemove []*machine, cause Cause) {
	if s.cfg.Behaviour.GrowSparesListed {
		s.spare(p, size-len(s.members(p)))
	}
	p.Desired, p.updatedAt = size, s.cfg.Clock.Now()
	for _, m := range toRemove {
		s.remove(m, cause, true)
	}
	if members := s.members(p); len(members) > size {
		for _, m := range slices.Backward(members[size:]) {
			s.remove(m, cause, false)
		}
	}
	s.fill(p)
}

// spare takes back up to n of a pool's listed machines whose deletion has not begun.
func (s *Sim) spare(p *pool, n int) {
	for _, m := range s.machines {
		if n > 0 && m.pool == p && m.Doomed && m.Status != StatusDeleting {
			m.removal.Spared = true
			m.removal, m.Doomed = nil, false
			n--
		}
	}
}

// fill adds the machines that the pool lacks, and reports whether it added any.
func (s *Sim) fill(p *pool) (ordered bool) {
	for n := len(s.members(p)); n < p.Desired; n++ {
		failure := NoFailure
		if n >= p.failAbove {
			failure = p.failure
		}
		if failure == QuotaOnPool || failure == QuotaRefused {
			break
		}
		if s.overQuota(s.flavors[p.Flavor]) {
			failure = QuotaOnMachines
		}
		s.newMachine(p, failure)
		ordered = true
	}
	return ordered
}

func (s *Sim) newMachine(p *pool, failure Failure) *machine {
	now := s.cfg.Clock.Now()
	s.sequence++
	// Multiplying by an odd number permutes 24-bit values, so names never collide in a cluster.
	suffix := (uint64(s.sequence)*0x9e3779 + s.nameOffset) & 0xffffff
	m := &machine{
		Machine: Machine{
			ID: s.newID(), Pool: p.Name, Status: StatusInstalling, CreatedAt: now,
			Name: fmt.Sprintf("%.*s-node-%06x", namePrefixLength, p.Name, suffix),
		},
		pool: p, sequence: s.sequence, failure: failure, updatedAt: now,
	}
	m.schedule(now.Add(s.cfg.Timings.ToInstance), s.cfg.Timings)
	s.machines = append(s.machines, m)
	return m
}

func (m *machine) schedule(instanceAt time.Time, t Timings) {
	m.instanceAt = instanceAt
	m.nodeAt = instanceAt.Add(t.ToNode)
	m.readyAt = m.nodeAt.Add(t.ToReady)
}

func (s *Sim) remove(m *machine, cause Cause, named bool) {
	now := s.cfg.Clock.Now()
	m.removal = &removal{
		Removal: Removal{Time: now, Machine: m.Machine, Cause: cause, Named: named},
		audited: s.cfg.Kubernetes == nil,
	}
	s.removals = append(s.removals, m.removal)
	m.Doomed, m.deletingAt = true, now
	if named {
		m.deletingAt = now.Add(s.cfg.Behaviour.DeletingLag)
	}
	s.beginDeleting(m, now)
}

// beginDeleting shows a removal that is due, and reports whether it did.
func (s *Sim) beginDeleting(m *machine, now time.Time) bool {
	if !m.Doomed || now.Before(m.deletingAt) || m.Status == StatusDeleting || m.Status == StatusDeleted {
		return false
	}
	m.Status, m.updatedAt = StatusDeleting, now
	m.removal.audited = s.cfg.Kubernetes == nil // pods may have come since the request
	return true
}

func (s *Sim) usage() Quota {
	var used Quota
	for _, m := range s.machines {
		if m.failure != QuotaOnMachines && m.failure != OutOfStock {
			f := s.flavors[m.pool.Flavor]
			used.Instances++
			used.Cores += f.VCPUs
			used.RAMGB += f.RAMGB
		}
	}
	return used
}

func (s *Sim) overQuota(f Flavor) bool {
	q := s.cfg.Quota
	if q == nil {
		return false
	}
	used := s.usage()
	over := func(total, limit int) bool { return limit > 0 && total > limit }
	return over(used.Instances+1, q.Instances) || over(used.Cores+f.VCPUs, q.Cores) || over(used.RAMGB+f.RAMGB, q.RAMGB)
}

// resolve finds the members that a nodesToRemove list names, and describes the
// first entry that names none.
func (s *Sim) resolve(p *pool, list []string) (toRemove []*machine, problem string) {
	for _, entry := range list {
		m := find(s.machines, func(m *machine) bool {
			return entry != "" && (entry == m.ID || entry == m.InstanceID || entry == m.ProviderID() ||
				s.cfg.Behaviour.NamesInList && entry == m.Name)
		})
		var flaw string
		switch {
		case m == nil:
			flaw = "is unknown"
		case m.pool != p:
			flaw = "is in another pool"
		case m.removal != nil:
			flaw = "is already DELETING"
		case slices.Contains(toRemove, m):
			flaw = "is listed twice"
		default:
			toRemove = append(toRemove, m)
		}
		if flaw != "" && problem == "" {
			problem = fmt.Sprintf("node %q %s", entry, flaw)
		}
	}
	return toRemove, problem
}
