package e2e

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
	"sluice.dev/sluice/internal/sandbox/workload"
)

// full adds the slow rows to the tables.
var full = os.Getenv("SLUICE_TEST_FULL") == "1"

// market returns a cloud whose Nodes register a second and a half after their
// order, and at least gap apart. With no gap they register together.
func market(offers []workload.Offer, gap time.Duration) setup {
	s := setup{boot: 1100 * time.Millisecond, together: gap == 0}
	for _, o := range offers {
		s.flavors = append(s.flavors, ovhsim.Flavor{Name: o.Flavor(), VCPUs: int(o.Cores), RAMGB: int(o.Gibi), GPUs: int(o.GPUs)})
		s.pools = append(s.pools,
			ovhsim.PoolSpec{Name: o.Name(), Flavor: o.Flavor(), Zone: o.Zone, ShapeNode: func(n *corev1.Node) {
				for name, amount := range o.Allocatable().List() {
					n.Status.Capacity[name], n.Status.Allocatable[name] = amount, amount
				}
				time.Sleep(gap) // the cloud registers one Node at a time
			}})
	}
	return s
}

func (w *world) addOffers(offers []workload.Offer) {
	w.t.Helper()
	for _, o := range offers {
		w.addPool(o.Name(), api.PoolSpec{
			MaxNodes: new(int32(100)), PricePerHour: api.Decimal(fmt.Sprintf("%.3f", o.Price())),
			Template: api.NodeTemplate{Allocatable: o.Allocatable().List()},
		})
	}
}

// till sorts the writes to the cloud into rounds of scale-up.
type till struct {
	mu sync.Mutex
	// decisions counts the events that Sluice has answered with one. A pass sends before it answers.
	decisions, last int
	rounds          [][]ovhsim.Write
}

// installWithTill is install, with the replies counted on their way to the source.
func (w *world) installWithTill() *till {
	w.t.Helper()
	t := &till{}
	w.cloud.SetHooks(nil, t.ring)
	server, err := url.Parse(w.serve().url)
	w.check(err)
	w.source(w.listen(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(server) },
		ModifyResponse: func(r *http.Response) error {
			t.mu.Lock()
			defer t.mu.Unlock()
			if r.StatusCode == http.StatusOK {
				t.decisions++
			}
			return nil
		},
		ErrorHandler: func(rw http.ResponseWriter, _ *http.Request, _ error) { rw.WriteHeader(http.StatusServiceUnavailable) },
	}))
	return t
}

// ring starts a new round for another pass, or for a pool that this round has already resized.
func (t *till) ring(write ovhsim.Write) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := len(t.rounds)
	if n == 0 || t.last != t.decisions ||
		slices.ContainsFunc(t.rounds[n-1], func(w ovhsim.Write) bool { return w.Pool == write.Pool }) {
		t.rounds, t.last, n = append(t.rounds, nil), t.decisions, n+1
	}
	t.rounds[n-1] = append(t.rounds[n-1], write)
}

// bill is what the cloud was asked for.
type bill struct {
	// rounds holds the price of each.
	rounds []float64
	total  float64
	text   string
	// bound is a price that no scale-up can beat.
	bound float64
	// empty are the nodes that hold no pod.
	empty []string
}

func (t *till) bill(offers []workload.Offer) bill {
	t.mu.Lock()
	defer t.mu.Unlock()
	var b bill
	for _, round := range t.rounds {
		var price float64
		var added []string
		for _, write := range round {
			o := offers[slices.IndexFunc(offers, func(o workload.Offer) bool { return o.Name() == write.Pool })]
			price += o.Price() * float64(write.After-write.Before)
			added = append(added, fmt.Sprintf("%d of %s", write.After-write.Before, write.Pool))
		}
		slices.Sort(added)
		b.rounds, b.total = append(b.rounds, price), b.total+price
		b.text += fmt.Sprintf("[%.3f: %s]", price, strings.Join(added, ", "))
	}
	return b
}

// census counts the pods of the namespace.
type census struct {
	all, bound, unschedulable int
	onNode                    map[string]int
}

// count may be called from any goroutine. An empty app means all pods.
func (w *world) count(app string) census {
	var options metav1.ListOptions
	if app != "" {
		options.LabelSelector = "app=" + app
	}
	c := census{onNode: map[string]int{}}
	list, err := w.core.CoreV1().Pods(namespace).List(w.t.Context(), options)
	if err != nil {
		w.t.Errorf("list pods: %v", err)
		return c
	}
	for _, p := range list.Items {
		c.all++
		if p.Spec.NodeName != "" {
			c.bound++
			c.onNode[p.Spec.NodeName]++
		} else if slices.ContainsFunc(p.Status.Conditions,
			func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }) {
			c.unschedulable++
		}
	}
	return c
}

// awaitCensus looks less often than await, since it lists many pods.
func (w *world) awaitCensus(app, what string, cond func(census) bool) {
	w.t.Helper()
	w.await(what, func() bool {
		time.Sleep(5 * pollInterval)
		return cond(w.count(app))
	})
}

// awaitDelivery waits until all that was decided for these pools has arrived, and
// returns the nodes that hold no pod.
func (w *world) awaitDelivery(pools ...string) (empty []string) {
	w.t.Helper()
	w.await("every requested node has arrived", func() bool {
		return !slices.ContainsFunc(pools, func(pool string) bool {
			actual, _ := w.cloud.Pool(pool)
			return w.group(pool).Target != actual.Desired || len(w.nodes(pool)) != actual.Desired
		})
	})
	onNode := w.count("").onNode
	for _, pool := range pools {
		empty = append(empty, slices.DeleteFunc(w.nodes(pool), func(node string) bool { return onNode[node] > 0 })...)
	}
	return empty
}
