package e2e

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"

	"sluice.dev/sluice/deploy"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// user is the operator, who runs the commands. Replicas and sources have the chart's accounts.
const user = "sluice"

// timings are short where a test must sit them out, and long where they only
// bound something that a loaded machine makes slow.
var timings = []string{
	"SLUICE_OVH_SETTLE=1s", "SLUICE_CLUSTERAPI_SETTLE=1s", "SLUICE_POLL=200ms", "SLUICE_TAINT_DELAY=300ms",
	"SLUICE_GATHER=20s", "SLUICE_ATTEMPT_LIFETIME=20s", "SLUICE_OVH_TIMEOUT=30s", "SLUICE_PASS_TIMEOUT=60s",
}

// setup describes a world.
type setup struct {
	// pools exist in the cloud, with their Nodes, before the test begins. The
	// default flavor offers 3830m of CPU.
	pools     []ovhsim.PoolSpec
	flavors   []ovhsim.Flavor
	behaviour ovhsim.Behaviour
	// boot is added to the time from a scale-up to its Nodes.
	boot time.Duration
	// together has the Nodes that are due register at one moment, not one after the other.
	together bool
	// start has them come up as on a real cloud.
	start *ovhsim.Start
	// apiServerFlags and controllerFlags override those of the API server and the controller manager.
	apiServerFlags, controllerFlags []string
	// kubelets says how pods are played.
	kubelets kubelet.Options
	// env is given to every process, and overrides the defaults.
	env []string
	// values are the chart's, as for --set.
	values []string
	// previous has the cluster begin with the CRDs and the chart of the previous release.
	previous bool
	// noChart leaves installing it to the test.
	noChart bool
}

// world is a cluster and its cloud, as one test or subtest sees them.
type world struct {
	t *testing.T
	*shared
}

type shared struct {
	plane *controlplane.Plane
	// account is the operator's.
	account controlplane.Account
	release
	// previous is empty unless the setup asks for it.
	previous previousRelease
	// core and custom act as the administrator.
	core   kubernetes.Interface
	custom *kube.Client
	cloud  *ovhsim.Sim
	dir    string
	env    []string

	mu        sync.Mutex
	processes []*process
	secrets   []string
	// shown holds what Sluice has told its callers.
	shown []string
}

// newWorld starts a world of its own for a test, which runs beside the others.
// No Pool exists yet, and no sluice runs.
func newWorld(t *testing.T, s setup) *world {
	t.Helper()
	t.Parallel()
	w := &world{t, &shared{dir: t.TempDir()}}
	w.check(dependOnSources())
	w.acquirePlane(s)

	credentials := w.startCloud(s)
	w.env = slices.Concat([]string{
		"HOME=" + w.dir, "SLUICE_HOST=127.0.0.1", "PORT=0", "SLUICE_HEALTH_PORT=0",
	}, credentials, timings, s.env)
	w.runMachines(s.kubelets)
	t.Cleanup(w.finish)
	return w
}

// acquirePlane gives the world a control plane with the CRDs and the chart, which no other test uses meanwhile.
func (w *world) acquirePlane(s setup) {
	w.t.Helper()
	usual := !s.together && !s.previous && !s.noChart && len(s.apiServerFlags)+len(s.controllerFlags)+len(s.values) == 0
	var reusable *reusablePlane
	if usual {
		reusable = takeIdlePlane()
	}
	if reusable != nil {
		w.plane, w.release = reusable.Plane, reusable.release
	} else {
		w.plane = controlplane.StartForTest(w.t, planeOptions(s))
	}
	w.t.Cleanup(func() {
		if reusable != nil && !w.t.Failed() {
			err := reusable.giveBack()
			if err == nil {
				return
			}
			w.t.Log("the control plane is not used again:", err)
		}
		w.check(w.plane.Stop())
	})

	w.connect()
	if reusable != nil {
		w.credentials = map[string]controlplane.Account{}
		w.authenticate("sluice", "sluice-source")
		return
	}
	if s.previous {
		w.previous = buildPreviousRelease(w.t)
		w.check(w.plane.InstallCRDs(w.t.Context(), w.previous.crds()))
		w.installPreviousChart()
		return
	}
	w.check(w.plane.InstallCRDs(w.t.Context(), deploy.CRDs()))
	if s.noChart {
		w.createChartNamespace()
		return
	}
	w.applyChart(s.values...)
	if usual {
		reusable = w.newReusablePlane()
	}
}

func planeOptions(s setup) controlplane.Options {
	options := controlplane.Options{
		Users:                  []controlplane.User{{Name: user}},
		APIServerFlags:         s.apiServerFlags,
		ControllerManagerFlags: append([]string{"--kube-api-qps=200", "--kube-api-burst=400"}, s.controllerFlags...),
	}
	if s.together {
		options.SchedulerFlags = []string{"--kube-api-qps=1000", "--kube-api-burst=2000"}
	}
	return options
}

func (w *world) connect() {
	w.t.Helper()
	var err error
	w.account, err = w.plane.Account(user)
	w.check(err)
	w.core, err = kubernetes.NewForConfig(w.plane.Config())
	w.check(err)
	w.custom, err = kube.NewClient(w.plane.Config())
	w.check(err)
	w.keepSecret(w.account.Config.BearerToken)
}

// startCloud returns the variables that lead to it.
func (w *world) startCloud(s setup) []string {
	credentials := ovhsim.Credentials{
		ApplicationKey: "e2e-key", ApplicationSecret: rand.Text(), ConsumerKey: rand.Text(),
		ClientID: "e2e-client", ClientSecret: rand.Text(), AccessToken: rand.Text(),
	}
	w.keepSecret(credentials.ApplicationSecret, credentials.ConsumerKey, credentials.ClientSecret, credentials.AccessToken)
	cluster := ovhsim.NewKubernetes(w.core)
	if s.together {
		cluster = &gate{Kubernetes: cluster, plane: w.plane}
	}
	if s.start != nil {
		starter := ovhsim.NewStarter(w.core, *s.start)
		w.t.Cleanup(starter.Stop)
		cluster = starter
	}
	const stage = 100 * time.Millisecond
	w.cloud = ovhsim.New(ovhsim.Config{
		Credentials: credentials, Flavors: s.flavors, Behaviour: s.behaviour, Kubernetes: cluster,
		Timings: ovhsim.Timings{ToInstance: stage, ToNode: stage + s.boot, ToReady: stage, ToDelete: 2 * stage},
	})
	for _, spec := range s.pools {
		_, err := w.cloud.AddPool(spec)
		w.check(err)
	}
	w.check(w.cloud.Step(w.t.Context()))
	return []string{
		"OVH_ENDPOINT=" + w.serveCloud(w.cloud) + "/1.0",
		"SLUICE_OVH_PROJECT=" + w.cloud.ProjectID(), "SLUICE_OVH_CLUSTER=" + w.cloud.ClusterID(),
		"OVH_APPLICATION_KEY=" + credentials.ApplicationKey,
		"OVH_APPLICATION_SECRET=" + credentials.ApplicationSecret, "OVH_CONSUMER_KEY=" + credentials.ConsumerKey,
	}
}

// serveCloud returns the URL of a loopback server. Each bearer token that it sees becomes a secret.
func (w *world) serveCloud(cloud http.Handler) string {
	return w.listen(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
			w.keepSecret(token)
		}
		cloud.ServeHTTP(rw, r)
	}))
}

// listen serves a handler on loopback until the test ends, and returns its URL.
func (w *world) listen(handler http.Handler) string {
	server := httptest.NewServer(handler)
	w.t.Cleanup(func() {
		_ = server.Listener.Close() // or a watch could come back, and hold up Close
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// runMachines keeps the cloud building and the kubelets running pods.
func (w *world) runMachines(options kubelet.Options) {
	kubelets, err := kubelet.New(w.plane.Config(), options)
	w.check(err)
	w.background(func(ctx context.Context) { w.cloud.Run(ctx, 100*time.Millisecond) })
	w.background(func(ctx context.Context) {
		if err := kubelets.Run(ctx); err != nil {
			w.t.Errorf("run the kubelets: %v", err)
		}
	})
}

// background runs f until stop is called or the test ends. Both wait for it.
func (w *world) background(f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { f(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	w.t.Cleanup(stop)
	return stop
}

// step runs a subtest in the same world. What it starts ends with it.
func (w *world) step(name string, f func(w *world)) {
	w.t.Run(name, func(t *testing.T) { f(&world{t, w.shared}) })
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) keepSecret(secrets ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.secrets = append(w.secrets, secrets...)
}

// show has a text searched for secrets when the test ends.
func (w *world) show(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shown = append(w.shown, text)
}

// finish holds every test to the promise that no secret is given away.
func (w *world) finish() {
	w.mu.Lock()
	texts, secrets := slices.Clone(w.shown), slices.Compact(slices.Sorted(slices.Values(w.secrets)))
	for _, p := range w.processes {
		texts = append(texts, p.Output(), p.Log())
	}
	w.mu.Unlock()
	for line := range strings.Lines(strings.Join(texts, "\n")) {
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(line, secret) }) {
			w.t.Errorf("a secret was given away: %s", line)
		}
	}
	w.wantNoDenial()
	if w.t.Failed() {
		w.t.Log(w.diagnosis())
	}
}
