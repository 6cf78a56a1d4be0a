// Package memcluster is a Kubernetes cluster that needs only Go. It serves the
// API over loopback HTTP, so real client-go code runs against it unchanged, and
// it has a small scheduler, Deployment controller and disruption controller.
// Package kubelet makes its pods run. One suite of tests holds this cluster and
// a real control plane to the same behaviour.
//
// It has no authentication, server-side apply, watch bookmarks, schemas for
// custom resources, quotas or priority classes, and checks only a few fields of
// built-in kinds. The scheduler ignores pod affinity, topology spread, ports,
// volumes and preemption. A changed Deployment replaces all its pods at once.
package memcluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/clock"
)

// Options are all optional.
type Options struct {
	// Clock stamps objects. The default is the real one.
	Clock clock.PassiveClock
	// Paused controllers do nothing until [Cluster.Resume].
	Paused []Controller
	// Manual runs the controllers only inside [Cluster.Settle].
	Manual bool
	// CountedUIDs replaces random UIDs, so that the same writes give the same objects.
	CountedUIDs bool
	// Mutate edits each new object, as a webhook would. Neither it nor Extender may call the cluster.
	Mutate func(metav1.Object)
	// Extender may refuse a pod a node that the scheduler would allow, by saying why.
	Extender func(*corev1.Pod, *corev1.Node) (refusal string)
}

// Cluster is a running in-memory cluster. It starts with the namespaces default
// and kube-system; as on a real cluster, others must be created before use.
type Cluster struct {
	url        string
	server     *http.Server
	requests   atomic.Int64
	stop       context.CancelFunc
	background sync.WaitGroup

	// mu makes each request, and each controller's pass, one atomic step.
	mu     sync.Mutex
	store  *store
	paused map[Controller]bool
}

func newCluster(opts Options) (*Cluster, error) {
	if opts.Clock == nil {
		opts.Clock = clock.RealClock{}
	}
	c := &Cluster{store: newStore(opts.Clock), paused: map[Controller]bool{}}
	c.store.mutate, c.store.extender = opts.Mutate, opts.Extender
	if opts.CountedUIDs {
		c.store.newUID = func() types.UID { return types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012x", c.store.version+1)) }
	}
	for _, controller := range opts.Paused {
		c.paused[controller] = true
	}
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem} {
		if _, err := c.store.create(namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
			return nil, fmt.Errorf("create namespace %s: %w", name, err)
		}
	}
	return c, nil
}

// Start serves a new cluster on a free loopback port.
func Start(opts Options) (*Cluster, error) {
	c, err := newCluster(opts)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen on loopback: %w", err)
	}
	c.url = "http://" + listener.Addr().String()
	c.server = &http.Server{Handler: http.HandlerFunc(c.serveHTTP), ReadHeaderTimeout: time.Minute}

	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.background.Go(func() {
		if err := c.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			stop()
		}
	})
	if !opts.Manual {
		c.background.Go(func() { c.runControllers(ctx) })
	}
	return c, nil
}

// Config returns client settings with no rate limit.
func (c *Cluster) Config() *rest.Config { return &rest.Config{Host: c.url, QPS: -1} }

// DirectConfig is Config without the socket, which costs more than most requests do. It cannot watch.
func (c *Cluster) DirectConfig() *rest.Config {
	return &rest.Config{Host: c.url, QPS: -1, Transport: direct{c}}
}

type direct struct{ cluster *Cluster }

func (d direct) RoundTrip(req *http.Request) (*http.Response, error) {
	served := *req
	if served.Body == nil {
		served.Body = http.NoBody
	}
	defer served.Body.Close()
	answer := httptest.NewRecorder()
	d.cluster.serveHTTP(answer, &served)
	return answer.Result(), nil
}

// ChangedAt returns the resourceVersion of the last write to a resource, such as pods. Zero means that there was none.
func (c *Cluster) ChangedAt(resource string) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.store.changedAt[resource]
}

// WriteKubeconfig writes a kubeconfig through which other processes can connect.
func (c *Cluster) WriteKubeconfig(path string) error {
	const name = "sluice-memory"
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.url}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name}},
		CurrentContext: name,
	}, path)
	if err != nil {
		return fmt.Errorf("write kubeconfig: %w", err)
	}
	return nil
}

// Requests counts the HTTP requests received so far. A watch counts once, and
// the cluster's own controllers make none.
func (c *Cluster) Requests() int64 { return c.requests.Load() }

// Compact forgets all history, so that older watches and list pages get 410 Gone.
func (c *Cluster) Compact() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store.history = nil
}

// Close stops the controllers and drops every connection. Calling it again is harmless.
func (c *Cluster) Close() {
	c.stop()
	_ = c.server.Close() // reports only a listener that is closed already
	c.background.Wait()
}
