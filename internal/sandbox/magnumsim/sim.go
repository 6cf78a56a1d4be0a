// Package magnumsim simulates one OpenStack project: Keystone, Magnum with any of
// its three drivers, and the parts of Nova and Heat that go with them.
//
// It is as unforgiving as Magnum: a resize is queued with no precondition, the nodes to remove
// are not checked, and the driver picks servers itself when they fall short. Time
// passes only in [Sim.Step]. Given a real Keystone and Magnum, it stands in front of
// them, and plays only Heat and Nova.
package magnumsim

import (
	"cmp"
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
)

// Driver is what builds a cluster's servers.
type Driver string

// The drivers.
const (
	// Heat skips the listed servers' indexes for good, and otherwise removes the highest.
	Heat Driver = "heat"
	// ClusterAPI removes listed servers first, those of earlier resizes too, and otherwise the oldest.
	ClusterAPI Driver = "cluster-api"
	// Helm ignores nodes_to_remove, and removes the oldest. Each resize also sets every other
	// group to the count that it had when the request arrived.
	Helm Driver = "capi-helm"
)

// Region is the only one.
const Region = "RegionOne"

// Config describes a project. All of it is optional.
type Config struct {
	// Driver is Heat by default.
	Driver Driver
	// MaxVersion is the highest minor microversion, 10 by default. From 13 on,
	// reply headers use the service's long name.
	MaxVersion int
	// PageSize limits every list, and is 1000 by default.
	PageSize int
	Timings  Timings
	// Shuffle applies the resizes that are due at one Step in a random order.
	Shuffle bool
	// RegionalIDs puts the region into provider IDs.
	RegionalIDs bool
	// NoCloudController is Heat's default. Nodes get no provider ID, and that of a deleted server stays, NotReady.
	NoCloudController bool
	// LacksReader withholds the role that the default policy asks of every read from Magnum 18.
	LacksReader bool
	Seed        uint64
	Clock       clock.PassiveClock
	// Kubernetes is where the workers of a cluster that Joins register.
	Kubernetes kubernetes.Interface
	// Keystone and Magnum, if set, are the roots of real services to pass requests to.
	Keystone, Magnum *url.URL
}

// Timings are how long things take.
type Timings struct {
	// Queue is from the 202 until the conductor saves the count.
	Queue time.Duration
	// Phase is how long each stage of an injected fault stays visible.
	Phase         time.Duration
	Build, Delete time.Duration
}

// Accounts are the ways to authenticate. Users and the project are in the domain Default, whose ID is default.
type Accounts struct {
	UserID, Username, Password                     string
	ProjectID, ProjectName                         string
	CredentialID, CredentialName, CredentialSecret string
	TrusteeID, TrusteePassword, TrustID            string
}

// Sim is the project. It serves HTTP, with Keystone under /identity.
type Sim struct {
	cfg      Config
	accounts Accounts
	routes   *http.ServeMux

	mu       sync.Mutex
	random   *rand.Rand
	clusters []*Cluster
	servers  []*Server
	queue    []queued
	// tokens holds the expiry of each.
	tokens   map[string]time.Time
	front    front
	writes   []Write
	removals []Removal
	// driven counts the resizes that have reached a driver.
	driven int
}

// New returns a project without clusters.
func New(cfg Config) *Sim {
	cfg.Driver, cfg.MaxVersion, cfg.PageSize = cmp.Or(cfg.Driver, Heat), cmp.Or(cfg.MaxVersion, 10), cmp.Or(cfg.PageSize, 1000)
	if cfg.Clock == nil {
		cfg.Clock = clock.RealClock{}
	}
	s := &Sim{cfg: cfg, random: rand.New(rand.NewPCG(cfg.Seed, 0)), tokens: map[string]time.Time{}, routes: http.NewServeMux()}
	s.accounts = Accounts{
		UserID: s.word(32), Username: "demo", Password: cryptorand.Text(), ProjectID: s.word(32), ProjectName: "demo",
		CredentialID: s.word(32), CredentialName: "sluice", CredentialSecret: cryptorand.Text(),
		TrusteeID: s.word(32), TrusteePassword: cryptorand.Text(), TrustID: s.word(32),
	}
	s.route()
	return s
}

// Accounts returns what the simulated Keystone accepts.
func (s *Sim) Accounts() Accounts { return s.accounts }

func (s *Sim) word(n int) string {
	const letters = "bcdfghjklmnpqrstvwxz24567"
	b := make([]byte, n)
	for i := range b {
		b[i] = letters[s.random.IntN(len(letters))]
	}
	return string(b)
}

func (s *Sim) uuid() string {
	r := s.random
	return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Uint64()>>16)
}

// ClusterSpec describes a cluster.
type ClusterSpec struct {
	// Name need not be unique.
	Name string
	// Workers is the size of default-worker.
	Workers int
	// TemplateLabels are those of its template, which it has not inherited.
	TemplateLabels map[string]string
	// Joins makes its workers register in [Config.Kubernetes].
	Joins bool
}

// Cluster is one Magnum cluster. All clusters hand out the same private addresses.
type Cluster struct {
	UUID, Name, StackID string

	sim       *Sim
	joins     bool
	status    string
	labels    map[string]string
	template  map[string]string
	groups    []*group
	addresses int
}

// Taint is one of a group's, from microversion 1.14.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect string `json:"effect"`
}

// GroupSpec describes a node group.
type GroupSpec struct {
	Name string
	// Role is worker by default.
	Role string
	// Flavor is a name or an ID, m1.large by default.
	Flavor string
	// Image is an ID. Without one, the group names its image, and its servers boot from volumes.
	Image string
	// A Max of 0 means no limit.
	Count, Min, Max int
	// Labels are settings of the driver.
	Labels map[string]string
	// NodeLabels and NodeTaints go on its Nodes. Magnum shows them from microversion 1.14.
	NodeLabels map[string]string
	NodeTaints []Taint
}

// Group is a node group as Magnum's database has it.
type Group struct {
	GroupSpec
	UUID, StackID  string
	IsDefault      bool
	Status, Reason string
	Addresses      []string
}

type group struct {
	Group
	cluster *Cluster
	stack   stack
	// fault waits for the next resize, and script holds the stages of one under way.
	fault   Fault
	script  []func()
	stageAt time.Time
}

// AddCluster makes a cluster with one master, whose servers all run.
func (s *Sim) AddCluster(spec ClusterSpec) *Cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &Cluster{
		UUID: s.uuid(), Name: spec.Name, sim: s, joins: spec.Joins, status: "CREATE_COMPLETE", labels: map[string]string{},
		template: spec.TemplateLabels,
	}
	c.StackID = map[Driver]string{
		Heat: s.uuid(), ClusterAPI: "kube-" + s.word(5), Helm: slug(spec.Name) + "-" + s.word(12),
	}[s.cfg.Driver]
	s.clusters = append(s.clusters, c)
	name := stackName(truncate(c.Name, 30), s.word(12))
	c.add(Group{
		GroupSpec: GroupSpec{Name: "default-master", Role: "master", Count: 1, Min: 1}, IsDefault: true, StackID: c.StackID,
	}, name)
	c.add(Group{GroupSpec: GroupSpec{Name: "default-worker", Count: spec.Workers}, IsDefault: true, StackID: c.StackID}, name)
	return c
}

// AddGroup makes a group whose servers all run.
func (c *Cluster) AddGroup(spec GroupSpec) {
	s := c.sim
	s.mu.Lock()
	defer s.mu.Unlock()
	g := Group{GroupSpec: spec}
	if s.cfg.Driver == Heat {
		g.StackID = s.uuid()
	}
	c.add(g, stackName(truncate(c.Name, 20)+"-"+truncate(spec.Name, 9), s.word(12)))
}

func (c *Cluster) add(record Group, heatName string) {
	s := c.sim
	g := &group{Group: record, cluster: c, stack: stack{name: heatName, set: s.word(5)}}
	g.UUID, g.Role, g.Flavor = s.uuid(), cmp.Or(g.Role, "worker"), cmp.Or(g.Flavor, "m1.large")
	c.groups = append(c.groups, g)
	s.scale(g, g.Count, nil, NoFault)
	for _, server := range g.stack.members {
		server.Status = active
	}
	g.stack.status = "CREATE_COMPLETE"
	s.poll(g)
}

func truncate(text string, n int) string { return text[:min(n, len(text))] }

func stackName(base, id string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '_' || r == '.':
			return '-'
		case r == '-' || isAlphanumeric(r):
			return r
		}
		return -1
	}, strings.ToLower(base+"-"+id))
}

func slug(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !isAlphanumeric(r) }), "-")
}

func isAlphanumeric(r rune) bool { return r >= 'a' && r <= 'z' || r >= '0' && r <= '9' }

// find takes a name or a UUID, and returns nil if there is no such group.
func (c *Cluster) find(ref string) *group {
	if i := slices.IndexFunc(c.groups, func(g *group) bool { return g.Name == ref || g.UUID == ref }); i >= 0 {
		return c.groups[i]
	}
	return nil
}

// Group returns a group's record, or a zero one.
func (c *Cluster) Group(name string) Group {
	c.sim.mu.Lock()
	defer c.sim.mu.Unlock()
	if g := c.find(name); g != nil {
		return g.Group
	}
	return Group{}
}

// Servers returns those of a group that Nova still has, oldest first.
func (c *Cluster) Servers(name string) []Server {
	c.sim.mu.Lock()
	defer c.sim.mu.Unlock()
	var servers []Server
	for _, server := range c.sim.servers {
		if server.group == c.find(name) {
			servers = append(servers, *server)
		}
	}
	return servers
}

// SetStatus sets the cluster's. Under some, the conductor drops every resize.
func (c *Cluster) SetStatus(status string) {
	c.sim.mu.Lock()
	defer c.sim.mu.Unlock()
	c.status = status
}

// SetLabel sets one of the cluster's.
func (c *Cluster) SetLabel(key, value string) {
	c.sim.mu.Lock()
	defer c.sim.mu.Unlock()
	c.labels[key] = value
}

// Fault is what goes wrong with a resize.
type Fault int

// The faults.
const (
	NoFault Fault = iota
	// DriverFails shows the new count, and then the old one with UPDATE_FAILED. The driver has noted the servers to remove.
	DriverFails
	// QuotaExceeded keeps the new count, builds nothing, and ends in UPDATE_FAILED,
	// except that the ClusterAPI driver stays in progress.
	QuotaExceeded
	// NoValidHost is the same, but leaves servers in ERROR.
	NoValidHost
	// FirstBuildFails is NoValidHost for the first new server alone.
	FirstBuildFails
	// Stuck builds nothing, and stays in progress.
	Stuck
	// NeverRegisters builds servers that run but never become Nodes, and stays in progress.
	NeverRegisters
	// FlipBack shows the new count, the old one as complete, and then goes on.
	FlipBack
	// FailsHalfway keeps the new count, notes the servers to remove, builds and deletes nothing, and ends
	// as QuotaExceeded does. Heat also does this when the caller's token expires during its work.
	FailsHalfway
)

// Inject sets what goes wrong with the next resize of a group, which must exist.
func (c *Cluster) Inject(name string, fault Fault) {
	c.sim.mu.Lock()
	defer c.sim.mu.Unlock()
	c.find(name).fault = fault
}

// SetCount resizes a group, which must exist, as someone else would: at once, and
// listing no servers to remove. It appears in Removals, but not in Writes.
func (c *Cluster) SetCount(name string, count int) {
	c.sim.mu.Lock()
	defer c.sim.mu.Unlock()
	g := c.find(name)
	g.Count, g.Status, c.status = count, updating, updating
	c.sim.scale(g, count, nil, NoFault)
}

// DeleteServer deletes one in Nova, behind the driver's back.
func (s *Sim) DeleteServer(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, server := range s.servers {
		if server.ID == id {
			server.Deleting, server.due = true, s.cfg.Clock.Now()
		}
	}
}

// RenameServer renames one in Nova. Its Node keeps the old name.
func (s *Sim) RenameServer(id, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, server := range s.servers {
		if server.ID == id {
			server.renamed = name
		}
	}
}

// SetImage changes the image of a group's next servers.
func (c *Cluster) SetImage(name, id string) {
	c.sim.mu.Lock()
	defer c.sim.mu.Unlock()
	c.find(name).Image = id
}
