package engine_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/magnum"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

type magnumCloud struct {
	*magnumsim.Sim
	cluster *magnumsim.Cluster
	driver  magnumsim.Driver
	url     string
	// refuseResizes answers them with 403, as a policy does to a reader.
	refuseResizes atomic.Bool
	// failFlavors answers their list with 500.
	failFlavors atomic.Bool
	// loginsToFail counts the next logins that Keystone answers with 503.
	loginsToFail atomic.Int32
}

func (m *magnumCloud) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if m.refuseResizes.Load() && strings.HasSuffix(req.URL.Path, "/resize") {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	if strings.HasSuffix(req.URL.Path, "/auth/tokens") && m.loginsToFail.Add(-1) >= 0 {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	if m.failFlavors.Load() && strings.HasSuffix(req.URL.Path, "/flavors/detail") {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	m.Sim.ServeHTTP(w, req)
}

// newMagnumRig has a Magnum cluster whose servers take that long to build. Its default
// worker is in no Pool. The test fails if a server goes unnamed, or with pods.
func newMagnumRig(t *testing.T, driver magnumsim.Driver, build time.Duration, edits ...func(*magnumsim.Config)) *rig {
	r := newRig(t, ovhsim.Behaviour{})
	cfg := magnumsim.Config{
		Driver: driver, MaxVersion: 14, Clock: r.clock, Kubernetes: r.typed,
		Timings: magnumsim.Timings{Queue: 2 * time.Second, Phase: 2 * time.Second, Build: build, Delete: 10 * time.Second},
	}
	for _, edit := range edits {
		edit(&cfg)
	}
	sim := magnumsim.New(cfg)
	cluster := sim.AddCluster(magnumsim.ClusterSpec{Name: "shop", Workers: 1, Joins: true})
	r.magnum = &magnumCloud{Sim: sim, cluster: cluster, driver: driver}
	server := httptest.NewServer(r.magnum)
	t.Cleanup(server.Close)
	r.magnum.url = server.URL
	t.Cleanup(func() {
		for _, removal := range sim.Removals() {
			if !removal.Named || len(removal.Pods) > 0 {
				t.Errorf("server %s went: sent for deletion %t, with the pods %q",
					removal.Server.Name, removal.Named, removal.Pods)
			}
		}
	})
	r.restart()
	return r
}

func (r *rig) connectMagnum() provider.Provider {
	r.t.Helper()
	m := r.magnum
	p, err := magnum.New(magnum.Config{
		Cluster: m.cluster.UUID, Driver: magnum.Driver(m.driver), Settle: settle, Clock: r.clock, Timeout: time.Minute,
		Credentials: magnum.Credentials{
			AuthURL:      m.url + magnumsim.IdentityPath,
			CredentialID: m.Accounts().CredentialID, CredentialSecret: m.Accounts().CredentialSecret,
		},
	})
	r.must(err)
	return p
}

// nodeGroup is pool, for Magnum. Its nodes have the label that demand selects.
func (r *rig) nodeGroup(spec magnumsim.GroupSpec, edits ...func(*api.PoolSpec)) []magnumsim.Server {
	r.t.Helper()
	spec.NodeLabels = map[string]string{"nodepool": spec.Name}
	r.magnum.cluster.AddGroup(spec)
	r.stepWorld()
	r.skip(time.Hour)
	r.createPool(spec.Name, append(edits, inMagnum(spec.Name))...)
	r.quiesce()
	return r.magnum.cluster.Servers(spec.Name)
}

func inMagnum(group string) func(*api.PoolSpec) {
	return func(s *api.PoolSpec) { s.Provider = api.ProviderRef{Magnum: &api.MagnumRef{NodeGroup: group}} }
}

// resizes lists what Magnum received, as "group=size".
func (r *rig) resizes() (list []string) {
	for _, w := range r.magnum.Writes() {
		list = append(list, fmt.Sprintf("%s=%d", w.Group, w.Count))
	}
	return list
}

// inService reports whether a Node exists and is open to pods.
func (r *rig) inService(name string) bool {
	return slices.ContainsFunc(r.nodes(), func(n corev1.Node) bool {
		closed := slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
			return t.Effect == corev1.TaintEffectNoSchedule
		})
		return n.Name == name && !closed
	})
}

func (r *rig) hasNode(name string) bool {
	return slices.ContainsFunc(r.nodes(), func(n corev1.Node) bool { return n.Name == name })
}

// runClosed lets d pass, and fails the test as soon as the node is open to pods.
func (r *rig) runClosed(node string, d time.Duration) {
	r.t.Helper()
	if r.runUntil(d, func() bool { return r.inService(node) }) {
		r.t.Fatalf("node %s is back in service at %s", node, r.now().Format(time.TimeOnly))
	}
}
