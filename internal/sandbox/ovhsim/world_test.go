package ovhsim_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ovh/go-ovh/ovh"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const clusterPath = "/cloud/project/project/kube/cluster"

// A world is a simulator with the pool "general", reached through go-ovh.
type world struct {
	*ovhsim.Sim
	t        *testing.T
	clock    *clocktesting.FakeClock
	kube     *cluster
	url      string
	api      *ovh.Client
	poolPath string
	first    []ovhsim.Machine // the pool's initial machines
}

type resize struct {
	Desired int      `json:"desiredNodes"`
	Remove  []string `json:"nodesToRemove,omitempty"`
}

type poolReply struct {
	ID, Status, SizeStatus                     string
	DesiredNodes, CurrentNodes, AvailableNodes int
	MinNodes, MaxNodes                         int
	Autoscale                                  bool
}

type nodeReply struct {
	ID, Name, Status string
	InstanceID       *string
	DeletedAt        *time.Time
}

func newWorld(t *testing.T, cfg ovhsim.Config, spec ovhsim.PoolSpec) *world {
	t.Helper()
	for _, name := range []string{
		"APPLICATION_KEY", "APPLICATION_SECRET", "CONSUMER_KEY", "CLIENT_ID", "CLIENT_SECRET", "ACCESS_TOKEN",
	} {
		t.Setenv("OVH_"+name, "")
	}
	w := &world{t: t, clock: clocktesting.NewFakeClock(time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)), kube: &cluster{}}
	cfg.Clock = w.clock
	if cfg.Kubernetes == nil {
		cfg.Kubernetes = w.kube
	}
	w.Sim = ovhsim.New(cfg)
	server := httptest.NewServer(w.Sim)
	t.Cleanup(server.Close)
	w.url = server.URL
	w.api = w.client(w.Credentials())

	spec.Name = "general"
	pool, err := w.AddPool(spec)
	w.must(err)
	w.poolPath, w.first = clusterPath+"/nodepool/"+pool.ID, w.Machines("general")
	w.after(0)
	return w
}

func (w *world) client(c ovhsim.Credentials) *ovh.Client {
	w.t.Helper()
	client, err := ovh.NewClient(w.url+"/1.0", c.ApplicationKey, c.ApplicationSecret, c.ConsumerKey)
	w.must(err)
	return client
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// after moves the clock and takes a Step.
func (w *world) after(d time.Duration) {
	w.t.Helper()
	w.clock.Step(d)
	w.must(w.Step(w.t.Context()))
}

func (w *world) put(desired int, remove ...string) error {
	return w.api.Put(w.poolPath, resize{desired, remove}, nil)
}

func (w *world) pool() (p poolReply) {
	w.t.Helper()
	w.must(w.api.Get(w.poolPath, &p))
	return p
}

func (w *world) nodes(query string) (nodes []nodeReply) {
	w.t.Helper()
	w.must(w.api.Get(w.poolPath+"/nodes"+query, &nodes))
	return nodes
}

// removed gives each removal as an index into the initial machines.
func (w *world) removed() []int {
	var indexes []int
	for _, r := range w.Removals() {
		indexes = append(indexes, slices.IndexFunc(w.first, func(m ovhsim.Machine) bool { return m.ID == r.Machine.ID }))
	}
	return indexes
}

// status is 200 for no error, and zero for an error that is not the API's.
func status(err error) int {
	if err == nil {
		return 200
	}
	if apiErr, ok := errors.AsType[*ovh.APIError](err); ok {
		return apiErr.Code
	}
	return 0
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func equalLists[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// cluster is a Kubernetes side in memory. Pods named "guarded" refuse eviction.
type cluster struct {
	mu    sync.Mutex
	nodes []corev1.Node
	pods  []corev1.Pod
	calls int
	err   error // returned by ListPods
}

func (c *cluster) call() (done func()) {
	c.mu.Lock()
	c.calls++
	return c.mu.Unlock
}

func (c *cluster) node(name string) *corev1.Node {
	if i := slices.IndexFunc(c.nodes, func(n corev1.Node) bool { return n.Name == name }); i >= 0 {
		return &c.nodes[i]
	}
	return nil
}

func (c *cluster) run(name, node string) *corev1.Pod {
	c.pods = append(c.pods, corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: corev1.PodSpec{NodeName: node},
	})
	return &c.pods[len(c.pods)-1]
}

func (c *cluster) ListNodes(context.Context) ([]corev1.Node, error) {
	defer c.call()()
	return (&corev1.NodeList{Items: c.nodes}).DeepCopy().Items, nil
}

func (c *cluster) CreateNode(_ context.Context, node *corev1.Node) error {
	defer c.call()()
	c.nodes = append(c.nodes, *node)
	return nil
}

func (c *cluster) UpdateNode(_ context.Context, node *corev1.Node) error {
	defer c.call()()
	*c.node(node.Name) = *node
	return nil
}

func (c *cluster) DeleteNode(_ context.Context, name string) error {
	defer c.call()()
	c.nodes = slices.DeleteFunc(c.nodes, func(n corev1.Node) bool { return n.Name == name })
	return nil
}

func (c *cluster) ListPods(_ context.Context, node string) ([]corev1.Pod, error) {
	defer c.call()()
	return slices.DeleteFunc(slices.Clone(c.pods), func(p corev1.Pod) bool { return p.Spec.NodeName != node }), c.err
}

func (c *cluster) EvictPod(ctx context.Context, pod *corev1.Pod) error {
	if pod.Name == "guarded" {
		return apierrors.NewTooManyRequests("disruption budget", 10)
	}
	return c.DeletePod(ctx, pod)
}

func (c *cluster) DeletePod(_ context.Context, pod *corev1.Pod) error {
	defer c.call()()
	c.pods = slices.DeleteFunc(c.pods, func(p corev1.Pod) bool { return p.Name == pod.Name })
	return nil
}
