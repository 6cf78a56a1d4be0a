// Package ovhsim simulates OVHcloud Managed Kubernetes over HTTP, for the real
// go-ovh client. Like the service, it takes absolute sizes with no
// precondition and removes the newest nodes when nobody names others. Unlike
// the service, it records every write and removal, so a test can tell whether
// a client harmed a bystander. It follows OVHcloud's schema and guides and was
// never compared with the live service; Behaviour holds the open questions.
//
// A write changes the desired sizes at once. Machines are built, drained and
// destroyed only in Step.
package ovhsim

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Statuses of pools and machines.
const (
	StatusInstalling  = "INSTALLING"
	StatusReady       = "READY"
	StatusRedeploying = "REDEPLOYING"
	StatusUpscaling   = "UPSCALING"
	StatusDownscaling = "DOWNSCALING"
	StatusDeleting    = "DELETING"
	StatusDeleted     = "DELETED"
	StatusQuotaError  = "USER_QUOTA_ERROR"
	StatusOutOfStock  = "FLAVOR_OUT_OF_STOCK_ERROR"
)

// Sim is one cluster. Serve it on loopback; its endpoint is the server's URL
// plus "/1.0". All methods are safe for concurrent use, also from hooks,
// except that a hook must not call Step.
type Sim struct {
	cfg     Config // Behaviour and the write hooks are guarded by mu
	flavors map[string]Flavor
	created time.Time
	routes  *http.ServeMux

	stepping sync.Mutex // one Step at a time; requests never wait for it

	mu         sync.Mutex
	ids, ages  *rand.Rand // apart, so that reads do not change node names
	nameOffset uint64
	sequence   int
	pools      []*pool
	machines   []*machine // oldest first
	history    []*machine // gone, in order of deletion
	lingering  []*machine // gone, but the Node is still to be deleted
	views      []view
	texts      map[string]nodeText // by ID
	tokens     map[string]time.Time
	faults     []*Fault
	held       []*write
	calls      map[call]int
	queries    int
	writes     []*write
	removals   []*removal
}

// Pool is the true state of a node pool, without read lag.
type Pool struct {
	ID, Name, Flavor, Zone string
	Status                 string
	Desired, Min, Max      int
	Current, Available     int
	Autoscale              bool
}

// Machine is the true state of what OVHcloud calls a node.
type Machine struct {
	ID         string
	Name       string // also the name of its Kubernetes Node
	Pool       string // the pool's name
	InstanceID string // empty early in creation
	Status     string
	Registered bool // it has had a Node since it was last installed
	Doomed     bool // its removal has been requested, whatever its status says
	CreatedAt  time.Time
}

// ProviderID is the spec.providerID of the machine's Node, or empty without an instance.
func (m Machine) ProviderID() string {
	if m.InstanceID == "" {
		return ""
	}
	return "openstack:///" + m.InstanceID
}

type pool struct {
	PoolSpec
	id                   string
	template             *Template // replaced, never edited, so machines compare pointers
	autoscaling          autoscalingBody
	floatingIPs          *floatingIPsBody
	failure              Failure
	failAbove            int
	deleting             bool
	createdAt, updatedAt time.Time
}

type machine struct {
	Machine
	outdated bool
	pool     *pool
	sequence int
	failure  Failure
	template *Template // as last put on the Node
	removal  *removal

	instanceAt, nodeAt, readyAt      time.Time // when each stage is due
	notReadySince, deletingAt        time.Time
	updatedAt, deployedAt, deletedAt time.Time
}

// New returns a cluster without pools.
func New(cfg Config) *Sim {
	cfg = cfg.withDefaults()
	// Sibling clusters must not share IDs, even with one seed.
	identity := fnv.New64a()
	identity.Write([]byte(cfg.ProjectID + "/" + cfg.ClusterID))
	s := &Sim{
		cfg:     cfg,
		flavors: map[string]Flavor{},
		created: cfg.Clock.Now(),
		ids:     rand.New(rand.NewPCG(cfg.Seed, identity.Sum64())),
		ages:    rand.New(rand.NewPCG(cfg.Seed, 1)),
		tokens:  map[string]time.Time{},
		calls:   map[call]int{},
		texts:   map[string]nodeText{},
	}
	for _, f := range slices.Concat(builtinFlavors, cfg.Flavors) {
		f.Category, f.DiskGB = cmp.Or(f.Category, "b"), cmp.Or(f.DiskGB, 50)
		s.flavors[f.Name] = f
	}
	s.nameOffset = s.ids.Uint64()
	s.routes = s.newRoutes()
	s.publish()
	return s
}

// ProjectID is the project in request paths.
func (s *Sim) ProjectID() string { return s.cfg.ProjectID }

// ClusterID is the cluster in request paths.
func (s *Sim) ClusterID() string { return s.cfg.ClusterID }

// Credentials are the ones that the simulator accepts.
func (s *Sim) Credentials() Credentials { return s.cfg.Credentials }

// SetBehaviour replaces the switches.
func (s *Sim) SetBehaviour(b Behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cfg.Behaviour = b
	s.publish()
}

// SetHooks replaces Config.BeforeWrite and Config.AfterWrite. Either may be nil.
func (s *Sim) SetHooks(before, after func(Write)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cfg.BeforeWrite, s.cfg.AfterWrite = before, after
}

// AddPool adds a pool as if it had always been there: its machines are READY
// and visible to lagging reads at once. Their Nodes register on the next Step.
func (s *Sim) AddPool(spec PoolSpec) (Pool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	spec.Flavor, spec.Max = cmp.Or(spec.Flavor, "b3-16"), cmp.Or(spec.Max, defaultMaxNodes)
	p, err := s.newPool(spec)
	if err != nil {
		return Pool{}, fmt.Errorf("add pool %q: %w", spec.Name, err)
	}
	now := s.cfg.Clock.Now()
	var nodes []nodeBody
	for range p.Desired {
		m := s.newMachine(p, NoFailure)
		m.InstanceID, m.Status = s.newID(), StatusReady
		m.instanceAt, m.nodeAt, m.readyAt, m.deployedAt = now, now, now, now
		nodes = append(nodes, s.nodeBody(m))
	}
	for i := range s.views {
		s.views[i].pools = append(s.views[i].pools, s.poolBody(p))
		s.views[i].nodes = append(s.views[i].nodes, nodes...)
	}
	return s.describe(p), nil
}

func (s *Sim) newPool(spec PoolSpec) (*pool, error) {
	_, flavorKnown := s.flavors[spec.Flavor]
	switch {
	case spec.Name == "":
		return nil, errors.New("a pool needs a name")
	case s.poolNamed(spec.Name) != nil:
		return nil, errors.New("the name is taken")
	case !flavorKnown:
		return nil, fmt.Errorf("unknown flavor %q", spec.Flavor)
	case spec.Min < 0 || spec.Desired < spec.Min || spec.Desired > spec.ceiling():
		return nil, fmt.Errorf("size %d is outside %d..%d", spec.Desired, spec.Min, spec.ceiling())
	}
	t := spec.Template
	now := s.cfg.Clock.Now()
	p := &pool{
		PoolSpec: spec, id: s.newID(), createdAt: now, updatedAt: now,
		autoscaling: autoscalingBody{Threshold: 0.5, UnneededSeconds: 600, UnreadySeconds: 1200},
		template: &Template{
			Labels: maps.Clone(t.Labels), Annotations: maps.Clone(t.Annotations),
			Finalizers: slices.Clone(t.Finalizers), Taints: slices.Clone(t.Taints), Unschedulable: t.Unschedulable,
		},
	}
	s.pools = append(s.pools, p)
	return p, nil
}

// Pools returns every pool, oldest first.
func (s *Sim) Pools() []Pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var pools []Pool
	for _, p := range s.pools {
		pools = append(pools, s.describe(p))
	}
	return pools
}

// Pool returns the pool of that name.
func (s *Sim) Pool(name string) (Pool, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.poolNamed(name)
	if p == nil {
		return Pool{}, false
	}
	return s.describe(p), true
}

// Machines returns the machines of the named pool, or of all pools for "",
// oldest first. DELETING machines are included until they are gone.
func (s *Sim) Machines(poolName string) []Machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	var machines []Machine
	for _, m := range s.machines {
		if poolName == "" || m.Pool == poolName {
			machines = append(machines, m.Machine)
		}
	}
	return machines
}

// SetDesired resizes a pool as someone in the console would. A shrink takes
// the newest nodes. It appears in Removals, but not in Writes or Violations.
func (s *Sim) SetDesired(poolName string, size int) error {
	return s.editPool(poolName, func(p *pool) error {
		if size < p.Min || size > p.ceiling() {
			return fmt.Errorf("resize pool %q: size %d is outside %d..%d", poolName, size, p.Min, p.ceiling())
		}
		s.resize(p, size, nil, ByOutsider)
		return nil
	})
}

// ReleaseVersion reports a pool's present machines as not up to date, as a new patch version does.
func (s *Sim) ReleaseVersion(poolName string) error {
	return s.editPool(poolName, func(p *pool) error {
		for _, m := range s.machines {
			m.outdated = m.outdated || m.pool == p
		}
		return nil
	})
}

// SetAutoscale hands a pool to OVHcloud's own autoscaler, or takes it back.
// That autoscaler's decisions are the caller's to play, with SetDesired.
func (s *Sim) SetAutoscale(poolName string, on bool) error {
	return s.editPool(poolName, func(p *pool) error {
		p.Autoscale, p.updatedAt = on, s.cfg.Clock.Now()
		return nil
	})
}

func (s *Sim) editPool(name string, edit func(*pool) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.poolNamed(name)
	if p == nil {
		return fmt.Errorf("no pool is named %q", name)
	}
	defer s.publish()
	return edit(p)
}

func (s *Sim) describe(p *pool) Pool {
	b := s.poolBody(p)
	return Pool{
		ID: p.id, Name: p.Name, Flavor: p.Flavor, Zone: p.Zone, Status: b.Status,
		Desired: p.Desired, Min: p.Min, Max: p.Max, Current: b.CurrentNodes, Available: b.AvailableNodes,
		Autoscale: p.Autoscale,
	}
}

func (s *Sim) poolNamed(name string) *pool {
	return find(s.pools, func(p *pool) bool { return p.Name == name })
}

func (s *Sim) poolWithID(id string) *pool {
	return find(s.pools, func(p *pool) bool { return p.id == id })
}

func (s *Sim) machineWithID(id string) *machine {
	return find(s.machines, func(m *machine) bool { return m.ID == id })
}

func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

func (s *Sim) newID() string {
	a, b := s.ids.Uint64(), s.ids.Uint64()
	return fmt.Sprintf("%08x-%04x-4%03x-8%03x-%012x", a>>32, a>>16&0xffff, a&0xfff, b>>52, b&(1<<48-1))
}
