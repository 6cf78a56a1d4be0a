package ovhsim

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
)

// Config describes the simulated cluster. The zero value works.
type Config struct {
	// Clock drives machines, read lag, faults and token expiry. Default: the wall clock.
	Clock clock.PassiveClock
	// SignatureClock answers /auth/time and judges request timestamps. It is
	// apart from Clock because go-ovh measures its offset once and then follows
	// the wall clock, so a jump would fail every later signature. Default: the wall clock.
	SignatureClock clock.PassiveClock

	ProjectID string // default "project"
	ClusterID string // default "cluster"
	Region    string // default "GRA7"
	Plan      Plan   // default PlanFree

	// Credentials default to DefaultCredentials. A method left empty is refused.
	Credentials   Credentials
	TokenLifetime time.Duration // of OAuth2 tokens; default one hour

	Timings   Timings
	Behaviour Behaviour
	// Seed fixes IDs, node names and the ages of lagging reads.
	Seed uint64
	// Flavors add to the built-in ones, or replace those of the same name.
	Flavors []Flavor
	// Quota, if set, is reported by the quota route. Machines beyond it end in USER_QUOTA_ERROR.
	Quota *Quota
	// Kubernetes is where Nodes register. Nil simulates the cloud alone.
	Kubernetes Kubernetes

	// BeforeWrite is called when an authenticated write arrives, before faults
	// are matched, so it may block, or Inject a fault that drops this very write.
	BeforeWrite func(Write)
	// AfterWrite is called once a write is applied or refused, before the reply.
	// For a write that a fault holds back, it is called when the write lands.
	AfterWrite func(Write)
	// OnError receives the errors of the Steps that Run takes.
	OnError func(error)
}

func (c Config) withDefaults() Config {
	if c.Clock == nil {
		c.Clock = clock.RealClock{}
	}
	if c.SignatureClock == nil {
		c.SignatureClock = clock.RealClock{}
	}
	c.ProjectID = cmp.Or(c.ProjectID, "project")
	c.ClusterID = cmp.Or(c.ClusterID, "cluster")
	c.Region = cmp.Or(c.Region, "GRA7")
	c.Plan = cmp.Or(c.Plan, PlanFree)
	c.Credentials = cmp.Or(c.Credentials, DefaultCredentials)
	c.TokenLifetime = cmp.Or(c.TokenLifetime, time.Hour)
	return c
}

// Plan decides how a node that stays NotReady is healed.
type Plan string

// The plans.
const (
	PlanFree     Plan = "free"     // reinstalled in place
	PlanStandard Plan = "standard" // replaced by a new machine
)

// Credentials are what the simulator accepts, for each way to authenticate.
type Credentials struct {
	ApplicationKey, ApplicationSecret, ConsumerKey string
	ClientID, ClientSecret                         string
	AccessToken                                    string
}

// DefaultCredentials open a simulator that was given none.
var DefaultCredentials = Credentials{
	ApplicationKey: "sandbox-key", ApplicationSecret: "sandbox-secret", ConsumerKey: "sandbox-consumer",
	ClientID: "sandbox-client", ClientSecret: "sandbox-client-secret",
	AccessToken: "sandbox-token",
}

// Timings say how long each stage takes. One Step passes every stage that is
// due, so with zero timings a machine is READY, or gone, after the next Step.
type Timings struct {
	ToInstance time.Duration // from the request to an instance ID
	ToNode     time.Duration // from the instance to a Kubernetes Node
	ToReady    time.Duration // from the Node to READY
	ToDelete   time.Duration // from the request to gone, unless the drain takes longer
}

// Behaviour has a switch for each point on which OVHcloud's documentation is
// silent or disagrees with itself. A client should be safe under all of them.
// The zero value accepts outdated resize requests, which is the most harmful reading.
type Behaviour struct {
	// MisfitStatus refuses a list whose length is not the decrease with this
	// status (400, 409, 422). Zero accepts it: the newest nodes make up the difference.
	MisfitStatus int
	// BadRemovalStatus refuses a list that names an unknown, foreign, repeated
	// or DELETING node with this status. Zero skips such entries.
	BadRemovalStatus int
	// SpareSurplusNodes removes no more listed nodes than the decrease.
	// Otherwise all of them go, and new machines take their place.
	SpareSurplusNodes bool
	// NamesInList lets nodesToRemove hold node names.
	NamesInList bool
	// ClampSize moves a size outside the pool's bounds to the nearest one, instead of answering 400.
	ClampSize bool
	// RepeatedDelete is what DELETE does to a node that is already DELETING.
	RepeatedDelete RepeatedDelete
	// DeleteIgnoresMin lets DELETE take a pool below minNodes.
	DeleteIgnoresMin bool
	// PutReply is the body of a successful PUT.
	PutReply PutReply

	// DeletingLag is how long a node listed for removal keeps its status, and takes pods, before it shows DELETING.
	DeletingLag time.Duration
	// GrowSparesListed lets a grow take back the listed nodes that do not show DELETING yet.
	GrowSparesListed bool

	// ReadLag makes reads show the pools and nodes as they were this long ago.
	ReadLag time.Duration
	// ReadLagJitter gives each read its own age up to ReadLag, so reads can go back in time.
	ReadLagJitter bool
	// PageSize splits node lists into pages. Zero sends them whole.
	PageSize int
	// MaxSkew is how far off a signed request's timestamp may be. Default: three minutes.
	MaxSkew time.Duration

	// ReadyBeforeNode reports READY as soon as the instance exists, before its Node does.
	ReadyBeforeNode bool
	// NodeLinger keeps a Node and its pods this long after the machine is gone.
	NodeLinger time.Duration
	// RAMInGiB counts a flavor's RAM in units of 2^30 bytes rather than 10^9.
	RAMInGiB bool
	// ProportionalReserve reserves what OVHcloud's older tables give, such as 1.98 GB of 7, rather than 1590 MB.
	ProportionalReserve bool
	// NoGPULabel leaves node.kubernetes.ovhcloud.com/gpu off GPU nodes.
	NoGPULabel bool
}

// RepeatedDelete is a reading of a second DELETE for one node.
type RepeatedDelete int

// The readings of a repeated DELETE.
const (
	DeleteCountsTwice RepeatedDelete = iota // the size drops again, and the newest node goes
	DeleteIgnored
	DeleteRefused
)

// PutReply is a body for a successful PUT.
type PutReply int

// The bodies of a successful PUT.
const (
	ReplyEmpty PutReply = iota
	ReplyNull
	ReplyPool
)

// Quota bounds the project's machines. A zero field is no limit.
type Quota struct {
	Instances, Cores, RAMGB int
}

// Flavor is a machine type.
type Flavor struct {
	Name        string
	Category    string // one letter; default "b"
	VCPUs, GPUs int
	RAMGB       int
	DiskGB      int // default 50
	Unavailable bool
	// PricePerHour is the list price. Zero leaves the flavor out of the catalog.
	PricePerHour float64
}

var builtinFlavors = []Flavor{
	{Name: "b2-7", VCPUs: 2, RAMGB: 7, PricePerHour: 0.0681},
	{Name: "b2-15", VCPUs: 4, RAMGB: 15, DiskGB: 100, PricePerHour: 0.129},
	{Name: "b2-30", VCPUs: 8, RAMGB: 30, DiskGB: 200, PricePerHour: 0.261},
	{Name: "b3-8", VCPUs: 2, RAMGB: 8, PricePerHour: 0.05},
	{Name: "b3-16", VCPUs: 4, RAMGB: 16, DiskGB: 100, PricePerHour: 0.1},
	{Name: "b3-32", VCPUs: 8, RAMGB: 32, DiskGB: 200, PricePerHour: 0.2},
	{Name: "c3-8", Category: "c", VCPUs: 4, RAMGB: 8, DiskGB: 100, PricePerHour: 0.09},
	{Name: "r3-16", Category: "r", VCPUs: 2, RAMGB: 16, PricePerHour: 0.065},
	{Name: "t1-45", Category: "t", VCPUs: 8, GPUs: 1, RAMGB: 45, DiskGB: 400, PricePerHour: 0.7},
}

// PoolSpec describes a node pool.
type PoolSpec struct {
	Name     string
	Flavor   string // default "b3-16"
	Zone     string // empty in a one-zone region, whose Nodes say "nova"
	Desired  int
	Min, Max int // Max defaults to 100

	Autoscale, AntiAffinity, MonthlyBilled bool

	Template Template
	// ShapeNode edits each Node just before it registers.
	ShapeNode func(*corev1.Node)
}

// Template is what a pool puts on its Nodes.
type Template struct {
	Labels, Annotations map[string]string
	Finalizers          []string
	Taints              []corev1.Taint
	Unschedulable       bool
}
