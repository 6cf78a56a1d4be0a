//go:build knative

package e2e

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/chart"
)

// adapterConfig is what Eventing's controller makes of an ApiServerSource.
type adapterConfig struct {
	Namespaces    []string       `json:"namespaces"`
	AllNamespaces bool           `json:"allNamespaces"`
	Resources     []adapterWatch `json:"resources"`
	Mode          string         `json:"mode"`
}

type adapterWatch struct {
	GVR schema.GroupVersionResource `json:"gvr"`
}

func (w *world) startAdapter(path, sink string) {
	sources, err := chart.Specs[chart.APIServerSource](w.rendered, "ApiServerSource")
	w.check(err)
	spec := sources["sluice"]
	config := adapterConfig{Namespaces: []string{chart.Namespace}, AllNamespaces: spec.NamespaceSelector != nil, Mode: spec.Mode}
	for _, r := range spec.Resources {
		resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(r.APIVersion, r.Kind))
		config.Resources = append(config.Resources, adapterWatch{resource})
	}
	text, err := json.Marshal(config)
	w.check(err)
	account := w.credentials[spec.ServiceAccountName]
	_, err = w.startProgram(path, []string{
		"HOME=" + w.dir, "KUBECONFIG=" + account.Kubeconfig, "K_SINK=" + sink, "K_SOURCE_CONFIG=" + string(text),
		"NAME=sluice", "NAMESPACE=" + chart.Namespace, "SYSTEM_NAMESPACE=knative-eventing",
	})
	w.check(err)
	w.await("the adapter watches", func() bool {
		requests, err := w.plane.Requests(account.Name)
		w.check(err)
		watched := map[string]bool{}
		for _, r := range requests {
			if r.Verb == "watch" {
				watched[r.Resource] = true
			}
		}
		return len(watched) == len(spec.Resources)
	})
}

func TestThroughKnativesAdapterAPoolGrowsAndShrinks(t *testing.T) {
	path := os.Getenv("SLUICE_TEST_KNATIVE_ADAPTER")
	if path == "" {
		t.Fatal("set SLUICE_TEST_KNATIVE_ADAPTER to the path of Eventing's apiserver_receive_adapter")
	}
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces,
		func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }) {
		t.Fatalf("the adapter listens on every interface, so run this in a network namespace with only loopback: found %v, %v",
			interfaces, err)
	}
	w := newWorld(t, setup{pools: generalPool(1), values: []string{"shape=knative"}})
	triggers, err := chart.Specs[chart.Trigger](w.rendered, "Trigger")
	w.check(err)
	server := w.serve(onKnative)

	// This stands in for the Broker: it applies the chart's filters, and passes on the status.
	broker := w.listen(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the replica refuses part of one
		names := chart.Route(triggers, r.Header)
		if len(names) != 1 {
			t.Errorf("%v goes to the Triggers %q", r.Header, names)
			return
		}
		answer := w.post(server, event{header: r.Header, body: body})
		if answer.outcome() == events.OutcomeInvalid {
			t.Errorf("%v got %s", r.Header, answer)
		}
		if answer.status != http.StatusOK && answer.status != http.StatusAccepted {
			rw.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	w.startAdapter(path, broker)
	ping := func() (stop func()) {
		return w.background(func(ctx context.Context) {
			for ; ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
				w.request(http.MethodPost, broker, binaryEvent(events.TypeKnativePing, nil))
			}
		})
	}

	old := w.nodes(general)[0]
	w.occupy(old)
	w.addPool(general, api.PoolSpec{MinNodes: 1, ScaleDown: api.ScaleDown{After: "1s"}})
	stop := ping()
	w.awaitSettled(general, 1)
	stop()

	// With no ticks, only the adapter can tell of the pod.
	w.addPod("web", podSpec(wholeNode))
	w.awaitRunning("web")
	w.await("one of the adapter's events has led to a decision", func() bool {
		return slices.ContainsFunc(server.logged("event handled"), func(l logLine) bool {
			return strings.HasPrefix(l.Type, events.KnativeResourcePrefix) && l.Outcome == string(events.OutcomeDecided)
		})
	})
	ping()
	w.awaitSettled(general, 2)
	w.deletePod("on-" + old)
	w.awaitSettled(general, 1)
	w.wantResizes(resize(general, 1, 2), resize(general, 2, 1, old))
	t.Logf("%d of the adapter's events got a pass", len(slices.DeleteFunc(server.logged("event handled"), func(l logLine) bool {
		return !strings.HasPrefix(l.Type, events.KnativeResourcePrefix)
	})))
}
