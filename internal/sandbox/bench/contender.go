package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"sluice.dev/sluice/internal/sandbox/controlplane"
)

// Contender is an autoscaler with its settings.
type Contender string

// The contenders.
const (
	Sluice      Contender = "sluice"
	PeerTuned   Contender = "tuned"
	PeerDefault Contender = "default"
)

var contenders = []Contender{Sluice, PeerTuned, PeerDefault}

var tunedFlags = []string{
	"--scan-interval=1s", "--frequent-loops-enabled", "--kube-client-qps=100", "--kube-client-burst=200",
	"--bypassed-scheduler-names=default-scheduler", "--leader-elect=false",
}

func (c Contender) title() string {
	if c == Sluice {
		return "Sluice"
	}
	return "Peer, " + string(c)
}

// period is the time over which samples are spread, so that they meet every phase of a loop.
func (c Contender) period() time.Duration {
	if c == PeerDefault {
		return 10 * time.Second
	}
	return time.Second
}

// samples is fewer for the contender whose samples take many seconds each.
func (c Contender) samples(usual, slow int) int {
	if c == PeerDefault {
		return slow
	}
	return usual
}

// launch starts one replica, and for Sluice its source at the same moment.
func (t *turn) launch() error {
	if t.contender != Sluice {
		_, err := t.startPeer()
		return err
	}
	server, err := t.startServe()
	if err == nil {
		_, err = t.startSource(server.url)
	}
	return err
}

// launchReady is launch, and waits until the contender has read its pools.
func (t *turn) launchReady(ctx context.Context) error {
	if err := t.launch(); err != nil {
		return err
	}
	return t.awaitReady(ctx)
}

func (t *turn) awaitReady(ctx context.Context) error {
	return t.await(ctx, "it has read its pools", func() bool {
		if t.contender != Sluice {
			return t.cloud.CallsTo(http.MethodGet, "nodepool") > 0
		}
		return !slices.ContainsFunc(t.living(), func(p *process) bool { return !p.ready(ctx) }) && t.settled(ctx)
	})
}

func (t *turn) startServe() (*process, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	credentials := t.cloud.Credentials()
	return t.start("serve", port, t.options.Sluice, []string{"serve"}, slices.Concat([]string{
		"KUBECONFIG=" + t.plane.Kubeconfig, "PORT=" + port, "OVH_ENDPOINT=" + t.endpoint,
		"SLUICE_OVH_PROJECT=" + t.cloud.ProjectID(), "SLUICE_OVH_CLUSTER=" + t.cloud.ClusterID(),
		"OVH_APPLICATION_KEY=" + credentials.ApplicationKey,
		"OVH_APPLICATION_SECRET=" + credentials.ApplicationSecret, "OVH_CONSUMER_KEY=" + credentials.ConsumerKey,
	}, t.env))
}

func (t *turn) startSource(sink string) (*process, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	return t.start("source", port, t.options.Sluice, []string{"source"},
		append([]string{"KUBECONFIG=" + t.plane.Kubeconfig, "SLUICE_HEALTH_PORT=" + port, "K_SINK=" + sink}, t.env...))
}

func (t *turn) startPeer() (*process, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	credentials := t.cloud.Credentials()
	config, err := json.Marshal(map[string]string{
		"project_id": t.cloud.ProjectID(), "cluster_id": t.cloud.ClusterID(),
		// With the other type, the peer ignores the endpoint and calls OVHcloud.
		"authentication_type": "consumer", "application_endpoint": t.endpoint,
		"application_key": credentials.ApplicationKey, "application_secret": credentials.ApplicationSecret,
		"application_consumer_key": credentials.ConsumerKey,
	})
	if err != nil {
		return nil, err
	}
	path := filepath.Join(t.plane.Dir, "cloud-"+port+".json")
	if err := os.WriteFile(path, config, 0o600); err != nil {
		return nil, err
	}
	flags := []string{
		"--cloud-provider=ovhcloud", "--cloud-config=" + path,
		"--kubeconfig=" + t.plane.Kubeconfig, "--address=127.0.0.1:" + port,
	}
	flags = append(flags, t.common...)
	if t.contender == PeerTuned {
		flags = slices.Concat(flags, tunedFlags, t.flags)
	}
	return t.start("peer", port, t.options.Peer, flags, nil)
}

// withoutPoolOptions hides each pool's autoscaling options. Given those, the peer allows
// a node no time at all to arrive, and backs off for minutes after its first resize.
func withoutPoolOptions(cloud http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		cloud.ServeHTTP(reply, r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(reply.Code)
		// the peer may have been killed
		_, _ = w.Write(bytes.ReplaceAll(reply.Body.Bytes(), []byte(`"autoscaling":`), []byte(`"hidden":`)))
	})
}

func freePort() (string, error) {
	ports, err := controlplane.FreePorts(1)
	if err != nil {
		return "", err
	}
	return fmt.Sprint(ports[0]), nil
}

// balance returns a URL that leads to each replica in turn. Like a Service just
// after a crash, it does not know which of them are dead.
func (t *turn) balance(replicas []atomic.Pointer[process]) string {
	var requests atomic.Int64
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			to, _ := url.Parse(replicas[int(requests.Add(1))%len(replicas)].Load().url) // start made it
			r.SetURL(to)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusServiceUnavailable) },
	})
	t.cleanups = append(t.cleanups, server.Close)
	return server.URL
}

// launchReplicas starts Sluice with several replicas, and returns them and their common URL.
func (t *turn) launchReplicas(ctx context.Context, n int) (replicas []atomic.Pointer[process], sink string, err error) {
	replicas = make([]atomic.Pointer[process], n)
	for i := range replicas {
		p, err := t.startServe()
		if err != nil {
			return nil, "", err
		}
		replicas[i].Store(p)
	}
	sink = t.balance(replicas)
	if _, err := t.startSource(sink); err != nil {
		return nil, "", err
	}
	return replicas, sink, t.awaitReady(ctx)
}
