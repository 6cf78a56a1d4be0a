package magnumsim

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

const (
	building, active, failed = "BUILD", "ACTIVE", "ERROR"

	updating, updated, updateFailed = "UPDATE_IN_PROGRESS", "UPDATE_COMPLETE", "UPDATE_FAILED"

	quotaText  = "Forbidden: Quota exceeded for cores: Requested 4, but already used 20 of 20 cores"
	noHostText = "No valid host was found. There are not enough hosts available."
)

// Server is one of Nova's. Its Node has the same name.
type Server struct {
	ID, Name, ProviderID, Address string
	Status                        string
	Deleting                      bool
	// Condemned says that a resize has named it to a driver, which never forgets that.
	Condemned bool
	Created   time.Time

	group *group
	index int
	// renamed, if set, is its name in Nova.
	renamed string
	image   string
	fault   Fault
	// due is when its building or deletion ends.
	due        time.Time
	registered bool
}

// stack is a group as its driver has it.
type stack struct {
	// name is Heat's, and set is the random part of a MachineSet's.
	name, set      string
	want           int
	status, reason string
	fault          Fault
	// members keeps a server that was deleted in Nova: the driver does not know.
	members []*Server
	skipped []int
}

// condemn notes the servers that a resize lists for removal.
func (s *Sim) condemn(g *group, toRemove []string) {
	for _, m := range g.stack.members {
		// A driver never learns the UUID of a server that could not be built.
		byID := m.Status != failed && slices.Contains(toRemove, m.ID)
		named := byID || s.cfg.Driver == Heat && slices.Contains(toRemove, strconv.Itoa(m.index))
		m.Condemned = m.Condemned || named && s.cfg.Driver != Helm
	}
}

// scale is the driver's part of a resize.
func (s *Sim) scale(g *group, count int, toRemove []string, fault Fault) {
	st := &g.stack
	st.want, st.status, st.reason, st.fault = count, updating, "", fault
	s.condemn(g, toRemove)
	if fault == FailsHalfway {
		return
	}
	named := func(m *Server) bool { return m.Condemned }
	var keep []*Server
	var indexes []int // of the servers to build
	if s.cfg.Driver == Heat {
		keep, indexes = st.chooseByIndex(named)
	} else {
		keep = slices.Clone(st.members)
		if s.cfg.Driver == ClusterAPI {
			keep = slices.Concat(slices.DeleteFunc(slices.Clone(keep), func(m *Server) bool { return !named(m) }),
				slices.DeleteFunc(keep, named))
		}
		keep = keep[max(0, len(keep)-count):]
		indexes = make([]int, count-len(keep))
	}
	for _, m := range st.members {
		if !slices.Contains(keep, m) && !m.Deleting {
			m.Deleting, m.due = true, s.cfg.Clock.Now().Add(s.cfg.Timings.Delete)
			s.removals = append(s.removals, Removal{Server: *m, Named: named(m) || slices.Contains(toRemove, m.ID)})
		}
	}
	st.members = keep
	if fault == QuotaExceeded || fault == Stuck {
		return
	}
	for i, index := range indexes {
		if fault == FirstBuildFails && i > 0 {
			fault = NoFault
		}
		st.members = append(st.members, s.build(g, index, fault))
	}
}

// chooseByIndex is Heat's rule: the members are the first indexes that were never listed for removal.
func (st *stack) chooseByIndex(named func(*Server) bool) (keep []*Server, missing []int) {
	for _, m := range st.members {
		if named(m) {
			st.skipped = append(st.skipped, m.index)
		}
	}
	for index := 0; len(keep)+len(missing) < st.want; index++ {
		switch i := slices.IndexFunc(st.members, func(m *Server) bool { return m.index == index }); {
		case slices.Contains(st.skipped, index):
		case i >= 0 && st.members[i].Status != failed:
			keep = append(keep, st.members[i])
		default:
			missing = append(missing, index)
		}
	}
	return keep, missing
}

func (s *Sim) build(g *group, index int, fault Fault) *Server {
	c, now := g.cluster, s.cfg.Clock.Now()
	c.addresses++
	server := &Server{
		ID: s.uuid(), Address: fmt.Sprintf("10.0.%d.%d", c.addresses/250, 2+c.addresses%250), Status: building, Created: now,
		group: g, index: index, image: g.Image, fault: fault, due: now.Add(s.cfg.Timings.Build),
	}
	server.ProviderID = "openstack:///" + server.ID
	if s.cfg.RegionalIDs {
		server.ProviderID = "openstack://" + Region + "/" + server.ID
	}
	switch master := g.Role == "master"; {
	case s.cfg.Driver == Heat && master:
		server.Name = fmt.Sprintf("%s-master-%d", g.stack.name, index)
	case s.cfg.Driver == Heat:
		server.Name = fmt.Sprintf("%s-node-%d", g.stack.name, index)
	case master:
		server.Name = c.StackID + "-control-plane-" + s.word(5)
	default:
		server.Name = c.StackID + "-" + slug(g.Name) + "-" + g.stack.set + "-" + s.word(5)
	}
	s.servers = append(s.servers, server)
	return server
}

// work lets Nova finish what is due, and the drivers see it.
func (s *Sim) work(now time.Time) {
	s.servers = slices.DeleteFunc(s.servers, func(m *Server) bool { return m.Deleting && !m.registered && !now.Before(m.due) })
	pending := map[*group]bool{}
	for _, m := range s.servers {
		if m.Status == building && !now.Before(m.due) {
			m.Status = active
			if m.fault == NoValidHost || m.fault == FirstBuildFails {
				m.Status = failed
			}
		}
		pending[m.group] = pending[m.group] || m.Status == building || m.Deleting
	}
	for _, c := range s.clusters {
		for _, g := range c.groups {
			switch st := &g.stack; {
			case st.status != updating || pending[g] || st.fault == Stuck || st.fault == NeverRegisters:
			case st.fault != NoFault && s.cfg.Driver == ClusterAPI: // its poller knows no failure
			case st.fault == QuotaExceeded:
				st.status, st.reason = updateFailed, quotaText
			case st.fault == FailsHalfway:
				st.status, st.reason = updateFailed, "Unauthorized: The request you have made requires authentication."
			case st.fault == NoValidHost || st.fault == FirstBuildFails:
				st.status, st.reason = updateFailed, "Went to status ERROR due to "+noHostText
			default:
				st.status, st.reason = updated, "Stack UPDATE completed successfully"
			}
		}
	}
}

func (st *stack) addresses() []string {
	addresses := []string{}
	for _, m := range st.members {
		if m.Status == active {
			addresses = append(addresses, m.Address)
		}
	}
	return addresses
}
