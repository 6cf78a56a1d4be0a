//go:build knative && linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/chart"
	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const (
	toBroker = "knative.eventsToBroker=true"
	// everything is a user's Trigger without a filter, so it sees the sources' events too.
	everything = `{apiVersion: eventing.knative.dev/v1, kind: Trigger, metadata: {name: everything, namespace: sluice},
  spec: {broker: sluice, subscriber: {uri: "http://everything.invalid/"}}}`
	// often keeps a test short where timers wait for the PingSource.
	often = "knative.schedule=*/2 * * * * *"
)

var sourcePods = labels.Set{chart.ComponentLabel: chart.Source}

func adapterPods(source string) labels.Set {
	return labels.Set{"eventing.knative.dev/sourceName": source}
}

func (p *process) runs() bool { return !p.Gone() }

// handled returns what the replicas have logged of events whose type begins so.
func (k knative) handled(prefix string) (lines []logLine) {
	for _, replica := range k.containers.processes(functionPods, "sluice") {
		lines = append(lines, replica.logged("event handled")...)
	}
	return slices.DeleteFunc(lines, func(l logLine) bool { return !strings.HasPrefix(l.Type, prefix) })
}

func (k knative) awaitBothSources() {
	k.t.Helper()
	k.await("sluice source and the PingSource have reached the function", func() bool {
		return len(k.handled(events.TypePodPending)) > 0 && len(k.handled(events.TypeKnativePing)) > 0
	})
}

// awaitResized waits for the event about one resize of the general pool.
func (k knative) awaitResized(sink *subscriber, from, to int) (found cloudevent.Event) {
	k.t.Helper()
	k.await(fmt.Sprintf("the sink is told of the resize from %d to %d", from, to), func() bool {
		return slices.ContainsFunc(sink.got(events.TypePoolResized), func(e cloudevent.Event) bool {
			var data events.PoolResized
			k.check(e.DataAs(&data))
			found = e
			return data.Pool == general && data.From == from && data.To == to
		})
	})
	return found
}

// growAndShrink follows a pod from pending to a resize to the user's sink, and then an empty node likewise.
func (k knative) growAndShrink(sink *subscriber) {
	old := k.nodes(general)[0]
	k.occupy(old)
	k.addPool(general, api.PoolSpec{MinNodes: 1, ScaleDown: api.ScaleDown{After: "1s"}})
	k.awaitSettled(general, 1)

	k.addPod("web", podSpec(wholeNode))
	k.awaitRunning("web")
	grown := k.awaitResized(sink, 1, 2)
	if attributes := grown.Extensions(); grown.Source() != events.Source || grown.DataSchema() != events.SchemaID(grown.Type()) ||
		attributes[events.AttributePool] != general ||
		!slices.ContainsFunc(sink.got(), func(e cloudevent.Event) bool { return e.ID() == attributes[events.AttributeCause] }) {
		k.t.Errorf("the event is not as registered, or its cause did not pass the Broker: %s", grown)
	}

	k.deletePod("on-" + old)
	k.awaitSettled(general, 1)
	k.awaitResized(sink, 2, 1)
	k.await("the sink is told of the node", func() bool { return len(sink.got(events.TypeNodeRemoved)) == 1 })
	k.wantResizes(resize(general, 1, 2), resize(general, 2, 1, old))
	if got := sink.got(events.TypePoolResized); len(got) != 2 {
		k.t.Errorf("two resizes were told as %v", got)
	}
	for _, own := range append(events.TransitionTypes(), events.TypeDecision) {
		if lines := k.handled(own); len(lines) > 0 {
			k.t.Errorf("Sluice's own events came back: %+v", lines)
		}
	}
}

func (k knative) addNamespace(name string) {
	k.t.Helper()
	_, err := k.core.CoreV1().Namespaces().Create(k.t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	k.check(err)
}

// growAmongNamespaces has a pod wait while 1,000 namespaces come and some go.
func (k knative) growAmongNamespaces(sink *subscriber) {
	for i := range 1000 {
		k.addNamespace(fmt.Sprint("preview-", i))
		if i%100 == 0 {
			k.check(k.core.CoreV1().Namespaces().Delete(k.t.Context(), fmt.Sprint("preview-", i), metav1.DeleteOptions{}))
		}
		if i == 500 {
			k.addPod("among", podSpec(wholeNode))
		}
	}
	k.awaitRunning("among")
	k.await("the sink is told of a third resize", func() bool { return len(sink.got(events.TypePoolResized)) == 3 })
}

// reviews counts the SubjectAccessReviews of Eventing's controller.
func (k knative) reviews() int {
	requests, err := k.plane.Requests(controlplane.ServiceAccountUser("knative-eventing", "eventing-controller"))
	k.check(err)
	return len(slices.DeleteFunc(requests, func(r controlplane.Request) bool { return r.Resource != "subjectaccessreviews" }))
}

func guidesTrigger(t *testing.T) string {
	page, err := os.ReadFile("../../docs/guides/knative.md")
	block := regexp.MustCompile("(?s)```yaml\n(.*?kind: Trigger\n.*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatalf("the guide has no Trigger: %v", err)
	}
	return string(block[1])
}

func TestOnTheRealKnativeWithTheDefaultSources(t *testing.T) {
	const gpu = "gpu"
	k := newKnative(t, ovhsim.PoolSpec{Name: general, Desired: 1}, ovhsim.PoolSpec{Name: gpu})
	k.helmInstall(toBroker)
	sink := k.subscribe(everything)

	k.step("a pending pod leads to a resize, and that to an event", func(k knative) {
		k.growAndShrink(sink)
		k.awaitBothSources()
	})
	k.step("namespaces restart nothing", func(k knative) {
		before := len(k.containers.processes(sourcePods, "sluice"))
		k.growAmongNamespaces(sink)
		restarts, adapters := len(k.containers.processes(sourcePods, "sluice"))-before, k.containers.processes(nil, "receive-adapter")
		if restarts > 0 || len(adapters) > 0 || k.reviews() > 0 {
			k.t.Errorf("the source restarted %d times, %d adapters ran, and Eventing made %d reviews", restarts, len(adapters), k.reviews())
		}
	})
	k.step("the guide's Trigger takes the failures of one pool", func(k knative) {
		pager := k.subscribe(guidesTrigger(k.t))
		pager.refusals.Store(4) // one more than the Broker tries, so Sluice must send it again
		k.cloud.Inject(ovhsim.Fault{Method: http.MethodPut, Status: http.StatusBadRequest, Count: ovhsim.Forever})
		k.setMinNodes(general, 3)
		k.await("the other pool has failed", func() bool { return len(sink.got(events.TypePoolFailed)) > 0 })
		k.addPool(gpu, api.PoolSpec{MinNodes: 1})
		k.await("the webhook is called", func() bool { return len(pager.got()) > 0 })
		for _, e := range pager.got() {
			var data events.PoolFailed
			k.check(e.DataAs(&data))
			if e.Type() != events.TypePoolFailed || data.Pool != gpu {
				k.t.Errorf("the webhook got %s", e)
			}
		}
	})
}

func TestOnTheRealKnativeWithItsOwnSources(t *testing.T) {
	k := newKnative(t, generalPool(1)...)
	k.helmInstall(toBroker, often, "knative.source=knative")
	sink := k.subscribe(everything)

	k.step("a pending pod leads to a resize, and that to an event", func(k knative) {
		k.growAndShrink(sink)
		for _, kind := range []string{"Pod", "Node", "Pool"} {
			if !slices.ContainsFunc(sink.got(), func(e cloudevent.Event) bool { return e.Extensions()["kind"] == kind }) {
				k.t.Errorf("no adapter has told of a %s", kind)
			}
		}
		if !slices.ContainsFunc(k.handled(events.KnativeResourcePrefix),
			func(l logLine) bool { return l.Outcome == string(events.OutcomeDecided) }) {
			k.t.Error("none of the adapters' events has led to a decision")
		}
	})
	k.step("namespaces restart only the adapter for workloads", func(k knative) {
		adapters := func(source string) int { return len(k.containers.pods(chart.Namespace, adapterPods(source))) }
		nodes, workloads := adapters("sluice"), adapters("sluice-workloads")
		k.addNamespace("first")
		k.await("one namespace has restarted that adapter", func() bool { return adapters("sluice-workloads") > workloads })
		k.growAmongNamespaces(sink)
		if adapters("sluice") != nodes {
			k.t.Errorf("the adapter for nodes restarted %d times", adapters("sluice")-nodes)
		}
		k.t.Logf("%d restarts, %d reviews", adapters("sluice-workloads")-workloads, k.reviews())
	})
}

func TestOnTheRealKnativeAPendingPodWakesTheFunction(t *testing.T) {
	k := newKnative(t, generalPool(1)...)
	k.helmInstall(toBroker, "knative.source=sluice", "knative.minScale=0", `podAnnotations.autoscaling\.knative\.dev/window=6s`)
	sink := k.subscribe(everything)
	k.occupy(k.nodes(general)...)
	k.addPool(general, api.PoolSpec{})
	k.awaitSettled(general, 1)
	asleep := func() bool {
		return !slices.ContainsFunc(k.containers.processes(functionPods, "sluice"), (*process).runs)
	}
	k.await("Serving has scaled the function to zero", asleep)

	k.addPod("web", podSpec(wholeNode))
	k.awaitRunning("web")
	k.awaitResized(sink, 1, 2)
	k.await("the function is at zero again", asleep)
	k.wantResizes(resize(general, 1, 2))
}

func TestOnTheRealKnativeWithOIDC(t *testing.T) {
	k := newKnative(t, generalPool(1)...)
	k.enableOIDC()
	k.helmInstall(toBroker, often, "auth.enabled=true")
	k.growAndShrink(k.subscribe(everything))
	k.awaitBothSources()
	for _, url := range []string{"http://" + functionHost, "http://broker-ingress.knative-eventing" + serviceSuffix + "/sluice/sluice"} {
		if status := k.services.postAsPod(url, tickEvent()); status != http.StatusUnauthorized {
			t.Errorf("%s answers an event without a token with %d", url, status)
		}
	}
}

func TestOnTheRealKnativeAReleaseIsUpgraded(t *testing.T) {
	k := newKnative(t, generalPool(1)...)
	k.step("the webhooks refuse what the CRDs let through", func(k knative) {
		for values, field := range map[string]string{
			"knative.schedule=99 * * * *":                             "spec.schedule",
			"nodeSelector.a=b,knative.podSpecFeatures={nodeselector}": "nodeSelector",
		} {
			objects, err := chart.ForTest(k.t).Render(chartValues([]string{values})...)
			k.check(err)
			var refusals []error
			for _, o := range objects.Of("Service", "PingSource") {
				refusals = append(refusals, k.plane.Validate(k.t.Context(), o))
			}
			if text := fmt.Sprint(refusals); !strings.Contains(text, "denied the request") || !strings.Contains(text, field) {
				k.t.Errorf("%s got %s", values, text)
			}
		}
	})

	k.helmInstall(often, "knative.source=knative")
	sink := k.subscribe(everything)
	k.addPool(general, api.PoolSpec{MinNodes: 1})
	k.awaitSettled(general, 1)
	helm := chart.ForTest(t)
	image := func(digit string) string { return "image.digest=sha256:" + strings.Repeat(digit, 64) }

	k.helmUpgrade(helm)
	k.await("the adapters have made way for the source", func() bool {
		return len(k.handled(events.TypeTick)) > 0 &&
			!slices.ContainsFunc(k.containers.processes(nil, "receive-adapter"), (*process).runs)
	})
	k.helmUpgrade(helm, image("1"), toBroker)
	k.setMinNodes(general, 2)
	k.awaitResized(sink, 1, 2)

	// The SinkBinding has written to the Service's containers, which are one field to the API server.
	k.helmUpgrade(helm.Forcing(), image("2"), toBroker)
	k.setMinNodes(general, 3)
	k.awaitResized(sink, 2, 3)
}
