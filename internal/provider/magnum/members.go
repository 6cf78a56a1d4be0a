package magnum

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/reason"
)

type server struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Status    string    `json:"status"`
	TaskState string    `json:"OS-EXT-STS:task_state"`
	Launched  string    `json:"OS-SRV-USG:launched_at"`
	Created   time.Time `json:"created"`
	// Image is an empty string for a server that boots from a volume.
	Image    json.RawMessage `json:"image"`
	Networks map[string][]struct {
		Address string `json:"addr"`
	} `json:"addresses"`
	Fault struct {
		Message string `json:"message"`
	} `json:"fault"`
}

func (s server) addresses() []string {
	var all []string
	for _, network := range s.Networks {
		for _, a := range network {
			all = append(all, a.Address)
		}
	}
	return all
}

func (s server) deleting() bool {
	return s.TaskState == "deleting" || s.TaskState == "soft-deleting" || s.Status == "DELETED" || s.Status == "SOFT_DELETED"
}

type serverPage struct {
	Servers []server `json:"servers"`
	Links   links    `json:"servers_links"`
}

func (p serverPage) Items() ([]server, string) {
	if len(p.Servers) == 0 || !p.Links.hasNext() {
		return p.Servers, ""
	}
	return p.Servers, p.Servers[len(p.Servers)-1].ID
}

// servers lists those of the project whose name begins with prefix.
func (p *Provider) servers(ctx context.Context, prefix string) ([]server, error) {
	query := url.Values{}
	if prefix != "" {
		query.Set("name", "^"+regexp.QuoteMeta(prefix))
	}
	servers, err := list[server, serverPage](ctx, p.client, serviceNova, "servers/detail", query)
	if err != nil {
		return nil, fmt.Errorf("list Nova's servers: %w", err)
	}
	return servers, nil
}

type groupPage struct {
	Groups []nodeGroup `json:"nodegroups"`
	Next   string      `json:"next"`
}

func (p groupPage) Items() ([]nodeGroup, string) {
	if len(p.Groups) == 0 || p.Next == "" {
		return p.Groups, ""
	}
	return p.Groups, p.Groups[len(p.Groups)-1].UUID
}

// serverID is empty for a Node that is not known to be an OpenStack server.
func serverID(n provider.Node) string {
	id := n.SystemUUID
	if n.ProviderID != "" {
		if !strings.HasPrefix(n.ProviderID, "openstack://") {
			return ""
		}
		id = n.ProviderID[strings.LastIndex(n.ProviderID, "/")+1:]
	}
	if !isUUID(id) {
		return ""
	}
	return strings.ToLower(id)
}

// byServer indexes Nodes by the server that they claim to run on.
type byServer map[string][]provider.Node

func indexNodes(nodes []provider.Node) byServer {
	index := byServer{}
	for _, n := range nodes {
		if id := serverID(n); id != "" {
			index[id] = append(index[id], n)
		}
	}
	return index
}

func (b byServer) has(s server) bool { return len(b[s.ID]) > 0 }

// FindMembers finds the group's servers in Nova. What makes a server a member is what
// the cloud says of it, never that it was asked about: a Pool may select any Node.
func (p *Provider) FindMembers(
	ctx context.Context, group provider.Group, nodes []provider.Node, machines []string,
) (provider.Group, error) {
	if group.ID == "" {
		return group, nil // Magnum is too old to have groups
	}
	id, err := p.lastIdentity(ctx)
	if err != nil {
		return group, err
	}
	if id.stack == "" {
		return group, nil // nothing has been built yet
	}
	servers, err := p.servers(ctx, id.prefix())
	if err != nil {
		return group, err
	}
	// Reading the group again, after the servers, also shows whether it changed around them.
	g, err := p.readGroup(ctx, group.ID)
	if err != nil {
		return group, err
	}
	own, err := p.serversOf(ctx, id, g, servers)
	if err != nil {
		return group, err
	}
	index := indexNodes(nodes)
	if group.Blocked == nil && len(index) > 0 && !slices.ContainsFunc(servers, index.has) {
		group.Blocked, err = p.foreign(ctx, index)
		if err != nil {
			return group, err
		}
	}
	failed := removableFailures(id, g, own, index, machines)
	doubt := cmp.Or(p.countInDoubt(id, group, g, own, machines), p.serverInDoubt(id, g, own, index, failed))

	// A Heat group that is going to zero has no address left to tie its departing servers to it.
	// They must not seem gone for that.
	for _, s := range servers {
		isOwn := func(o server) bool { return o.ID == s.ID }
		if slices.Contains(machines, s.ID) && heatStack(s, id.heatBase(g)) != "" && !slices.ContainsFunc(own, isOwn) {
			own = append(own, s)
			failed[s.ID] = s.neverLaunched() && !s.deleting()
			doubt = reason.New(events.CodeMembersInDoubt, "server %s is no longer shown to belong to the node group", s.ID)
		}
	}
	if group.GrowOnly == nil {
		group.GrowOnly = doubt
	}
	group.Members, group.Building = nil, building(id, g, own, servers)
	p.addMembers(&group, g, own, index, machines, failed)
	p.findLeftoverNodes(ctx, &group, id, g, nodes, servers)
	return group, nil
}

// lastIdentity reads the cluster only if it has never been read.
func (p *Provider) lastIdentity(ctx context.Context) (identity, error) {
	if id := p.identity.Load(); id != nil {
		return *id, nil
	}
	c, err := p.readCluster(ctx)
	return c.identity(), err
}

// addMembers sorts a group's servers into members and failed builds. Removable are those of the latter that are both.
func (p *Provider) addMembers(
	group *provider.Group, g nodeGroup, own []server, index byServer, machines []string, removable map[string]bool,
) {
	failedWhole := group.Failure != nil
	for _, s := range own {
		switch {
		case removable[s.ID]:
			group.Members = append(group.Members, provider.Member{
				ID: s.ID, Name: s.Name, Created: s.Created, State: provider.Failed, Failure: p.buildFailure(s),
			})
		// Any other server without a Node may be unknown to the driver, and cannot be listed for removal.
		// Leaving it out makes it one that the cloud owes.
		case index.has(s) || slices.Contains(machines, s.ID):
			group.Members = append(group.Members, member(s, g, index[s.ID]))
		case s.neverLaunched() && !failedWhole:
			// The Cluster API drivers never report a failed build. Its server stays, and says nothing of later ones.
			group.Failure = cmp.Or(group.Failure, p.buildFailure(s))
			group.FailedBuilds++
		}
	}
}

// building returns the group's servers that Nova is still at work on. While a Heat group grows
// from zero, no address ties a server to it. Its name is enough to justify waiting.
func building(id identity, g nodeGroup, own, all []server) []provider.Member {
	if len(own) == 0 && id.driver() == DriverHeat && g.Status == statusUpdating {
		own = filter(all, func(s server) bool { return heatStack(s, id.heatBase(g)) != "" })
	}
	var members []provider.Member
	for _, s := range own {
		if s.Status == "BUILD" && !s.deleting() {
			members = append(members, provider.Member{ID: s.ID, Name: s.Name, State: provider.Creating, Created: s.Created})
		}
	}
	return members
}

func (p *Provider) serversOf(ctx context.Context, id identity, g nodeGroup, servers []server) ([]server, error) {
	switch {
	case g.Role == "master":
		return nil, nil
	case id.driver() == DriverHeat:
		own := heatMembers(id.heatBase(g), g.NodeAddresses, servers)
		if len(own) == 0 {
			own = failedFromZero(id, g, servers)
		}
		return own, nil
	}
	groups, err := list[nodeGroup, groupPage](ctx, p.client, serviceMagnum, p.clusterPath()+"/nodegroups", url.Values{})
	if err != nil {
		return nil, fmt.Errorf("list the node groups of %s: %w", p.cfg, err)
	}
	return machineMembers(id, g, groups, servers), nil
}

// foreign is for Nodes of which none is named after the cluster. They are another
// cluster's if their servers exist. If not, they prove nothing, and Verify decides.
func (p *Provider) foreign(ctx context.Context, index byServer) (*api.Reason, error) {
	all, err := p.servers(ctx, "")
	if i := slices.IndexFunc(all, index.has); i >= 0 {
		return reason.New(events.CodeWrongCluster, "this cluster's Nodes run on servers, such as %q, that are not named after %s; %s",
			p.client.secrets.Clean(all[i].Name), p.cfg, checkSettings), nil
	}
	return nil, err
}

// countInDoubt says why a shrink might take another server than those it names. Heat deletes
// the highest index for a name that it cannot match, and may rebuild or drop a dead member on the way.
func (p *Provider) countInDoubt(id identity, group provider.Group, g nodeGroup, own []server, toRemove []string) *api.Reason {
	live := filter(own, func(s server) bool { return !s.deleting() })
	// An update that failed halfway leaves the servers to remove beyond the size, and may be sent again.
	leftOver := 0
	if g.Status == statusFailed {
		leftOver = len(filter(live, func(s server) bool { return slices.Contains(toRemove, s.ID) }))
	}
	switch {
	case *g.Count != group.Size:
		return reason.New(events.CodeMembersInDoubt, "the node group went from size %d to %d while it was read", group.Size, *g.Count)
	case len(live) < group.Size:
		return reason.New(events.CodeMembersInDoubt,
			"the node group has size %d, but Nova shows %d of its servers; "+
				"a member that was deleted by hand or is not yet built cannot be listed for removal, so no node is removed; "+
				"if that lasts, %s",
			group.Size, len(live), p.remedy(id, g, nil))
	case len(live) > group.Size+leftOver:
		return reason.New(events.CodeMembersInDoubt,
			"the node group has size %d, but Nova shows %d of its servers, so no node is removed", group.Size, len(live))
	}
	return nil
}

// serverInDoubt says the same of a server that is not exactly one Node, and so may not be known to the driver.
func (p *Provider) serverInDoubt(id identity, g nodeGroup, own []server, index byServer, removable map[string]bool) *api.Reason {
	for _, s := range own {
		name := p.client.secrets.Clean(s.Name)
		switch nodes := len(index[s.ID]); {
		case s.deleting() || removable[s.ID]:
		case nodes == 0:
			return reason.New(events.CodeMembersInDoubt, "server %s (%s) has no Node, so no node is removed; if it never gets one, %s",
				name, s.ID, p.remedy(id, g, &s))
		case nodes > 1:
			return reason.New(events.CodeMembersInDoubt, "server %s (%s) has %d Nodes; none is removed until each server has one",
				name, s.ID, nodes)
		}
	}
	return nil
}

// drift says how a server differs from those that its group would build, as far as Nova and Magnum both show it by ID.
func (s server) drift(g nodeGroup) string {
	var image struct {
		ID string `json:"id"`
	}
	if err := json.Unmarshal(s.Image, &image); err != nil || !isUUID(image.ID) || !isUUID(g.Image) || strings.EqualFold(image.ID, g.Image) {
		return ""
	}
	return fmt.Sprintf("its image is %s, and the node group's is %s", image.ID, g.Image)
}

func member(s server, g nodeGroup, nodes []provider.Node) provider.Member {
	m := provider.Member{ID: s.ID, ProviderID: "openstack:///" + s.ID, Created: s.Created, Drift: s.drift(g)}
	// The Node's own spelling counts: its provider ID may hold a region, or be missing.
	if len(nodes) > 0 {
		m.Name, m.ProviderID = nodes[0].Name, nodes[0].ProviderID
	}
	if s.deleting() {
		m.State = provider.Deleting
	}
	return m
}

// Verify passes if one of the Nodes is a server of the configured cluster, or if
// there is neither a Node nor a worker.
func (p *Provider) Verify(ctx context.Context, nodes []provider.Node) error {
	c, err := p.readCluster(ctx)
	if err != nil {
		return err
	}
	if len(nodes) == 0 {
		if c.Workers > 0 {
			return fmt.Errorf("%w: there is no Node here, but %s has %d workers; %s",
				provider.ErrWrongCluster, p.cfg, c.Workers, checkSettings)
		}
		return nil
	}
	servers, err := p.servers(ctx, c.identity().prefix())
	if err != nil {
		return err
	}
	if proven := provenServers(c, servers); !slices.ContainsFunc(proven, indexNodes(nodes).has) {
		return fmt.Errorf("%w: none of the %d Nodes here is among the %d servers shown to belong to %s; %s",
			provider.ErrWrongCluster, len(nodes), len(proven), p.cfg, checkSettings)
	}
	return nil
}
