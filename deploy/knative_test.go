package deploy_test

import (
	"encoding/json"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/sandbox/chart"
)

var knativeVariants = []string{"knative", "knative-full", "knative-to-zero"}

func triggers(t *testing.T, variant string) map[string]chart.Trigger {
	return must(chart.Specs[chart.Trigger](render(t, variant), "Trigger"))(t)
}

func seconds(t *testing.T, iso string) time.Duration {
	if !regexp.MustCompile(`^PT[0-9.]+S$`).MatchString(iso) {
		t.Fatalf("%q is not an ISO 8601 duration in seconds", iso)
	}
	return must(time.ParseDuration(strings.ToLower(iso[2:])))(t)
}

func variable(pod corev1.PodTemplateSpec, name string) string {
	for _, v := range pod.Spec.Containers[0].Env {
		if v.Name == name {
			return v.Value
		}
	}
	return ""
}

// rolesOf returns the ClusterRoles that are bound to a ServiceAccount.
func rolesOf(t *testing.T, objects chart.Objects, account string) (roles []string) {
	for _, o := range objects.Of("ClusterRoleBinding") {
		var binding rbacv1.ClusterRoleBinding
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &binding); err != nil {
			t.Fatal(err)
		}
		if slices.Contains(binding.Subjects, rbacv1.Subject{Kind: "ServiceAccount", Namespace: chart.Namespace, Name: account}) {
			roles = append(roles, binding.RoleRef.Name)
		}
	}
	return roles
}

func TestEventsGoToTheBrokerOnlyIfAsked(t *testing.T) {
	for variant, want := range map[string]string{"knative": "", "knative-events": "Broker"} {
		binding := must(chart.Specs[chart.SinkBinding](render(t, variant), "SinkBinding"))(t)["sluice"]
		if binding.Sink.Ref.Kind != want || want != "" && binding.Subject.Kind != "Service" {
			t.Errorf("%s: the function is bound as %+v", variant, binding)
		}
	}
}

// outgoing lists the types that a replica sends.
func outgoing() []string { return append(events.TransitionTypes(), events.TypeDecision) }

func TestEveryOutgoingTypeIsRegistered(t *testing.T) {
	for variant, at := range map[string]chart.Reference{
		"knative": {}, "knative-events": {APIVersion: "eventing.knative.dev/v1", Kind: "Broker", Name: "sluice"},
	} {
		registered := must(chart.Specs[chart.EventType](render(t, variant), "EventType"))(t)
		for _, name := range outgoing() {
			got := registered[name]
			want := chart.EventType{
				Type: name, Source: events.Source, Schema: events.SchemaID(name), Description: got.Description, Reference: at,
			}
			if got != want || got.Description == "" {
				t.Errorf("%s: got %+v, want %+v with a description", variant, got, want)
			}
		}
		if len(registered) != len(outgoing()) {
			t.Errorf("%s registers %q", variant, slices.Sorted(maps.Keys(registered)))
		}
	}
}

// Eventing restarts the adapter of an empty selector whenever a namespace comes or goes.
func TestOnlyAnAdapterThatWasAskedForDependsOnEveryNamespace(t *testing.T) {
	workloads := []string{"Pod", "Deployment", "StatefulSet", "Job", "CronJob", "PodTemplate"}
	for variant, want := range map[string][]string{"knative": nil, "knative-to-zero": nil, "knative-full": workloads} {
		var kinds []string
		objects := render(t, variant).Of("ApiServerSource")
		specs := must(chart.Specs[chart.APIServerSource](objects, "ApiServerSource"))(t)
		for _, o := range objects {
			source := specs[o.GetName()]
			if s := source.NamespaceSelector; s == nil || len(s.MatchLabels)+len(s.MatchExpressions) > 0 {
				continue
			}
			for _, r := range source.Resources {
				kinds = append(kinds, r.Kind)
			}
			if o.GetAnnotations()["features.knative.dev/apiserversource-skip-permissions-check"] != "true" {
				t.Errorf("%s: Eventing would review the permissions of %s in every namespace", variant, o.GetName())
			}
		}
		if !slices.Equal(kinds, want) {
			t.Errorf("%s: the watches of %q restart with the namespaces, want %q", variant, kinds, want)
		}
	}
}

// The CRDs let these mistakes through. Only Knative's webhooks and controllers would find them.
func TestEventingIsWiredAndDeliveryIsShort(t *testing.T) {
	for _, variant := range knativeVariants {
		t.Run(variant, func(t *testing.T) {
			objects := render(t, variant)
			exists := func(r chart.Reference) {
				t.Helper()
				if !slices.ContainsFunc(objects.Of(r.Kind), func(o *unstructured.Unstructured) bool {
					return o.GetAPIVersion() == r.APIVersion && o.GetName() == r.Name
				}) {
					t.Errorf("%+v does not exist", r)
				}
			}
			serve, pass := must(objects.Pods())(t)[chart.Serve], 25*time.Second
			if set := variable(serve, "SLUICE_PASS_TIMEOUT"); set != "" {
				pass = must(time.ParseDuration(set))(t)
			}
			short := func(d chart.Delivery) {
				t.Helper()
				if d.BackoffPolicy != "exponential" || d.Retry < 1 ||
					seconds(t, d.BackoffDelay)<<d.Retry > time.Second || seconds(t, d.Timeout) <= pass {
					t.Errorf("the delivery %+v retries for long, or cuts a pass short", d)
				}
			}
			short(must(chart.Specs[chart.Broker](objects, "Broker"))(t)["sluice"].Delivery)
			for name, trigger := range triggers(t, variant) {
				short(trigger.Delivery)
				exists(trigger.Subscriber.Ref)
				exists(chart.Reference{APIVersion: "eventing.knative.dev/v1", Kind: "Broker", Name: trigger.Broker})
				if !(chart.Filter{All: trigger.Filters}).Valid() {
					t.Errorf("%s has the filters %+v", name, trigger.Filters)
				}
				// Eventing would shorten a longer name with a hash.
				account, audience := name+"-oidc-eventing.knative.dev-trigger", variable(serve, "SLUICE_AUTH_AUDIENCE")
				roles := rolesOf(t, objects, account)
				if trigger.Subscriber.Audience != audience ||
					audience != "" && !slices.Contains(roles, "sluice-sender") || len(account) > 63 {
					t.Errorf("%s would not be admitted", name)
				}
				if slices.Contains(roles, "sluice-plan-reader") ||
					strings.Contains(variable(serve, "SLUICE_AUTH_SUBJECTS"), account) {
					t.Errorf("%s would get replies, which the Broker's filter passes on", name)
				}
			}

			watches := must(chart.Specs[chart.APIServerSource](objects, "ApiServerSource"))(t)
			for name, source := range watches {
				exists(source.Sink.Ref)
				exists(chart.Reference{APIVersion: "v1", Kind: "ServiceAccount", Name: source.ServiceAccountName})
				if source.Mode != "Resource" {
					t.Errorf("%s is %+v", name, source)
				}
				for _, r := range source.Resources {
					event := http.Header{"Ce-Type": {events.KnativeResourcePrefix + "update"}, "Ce-Kind": {r.Kind}}
					if to := chart.Route(triggers(t, variant), event); len(to) != 1 {
						t.Errorf("a %s goes to %q", r.Kind, to)
					}
				}
			}
			pings := must(chart.Specs[chart.PingSource](objects, "PingSource"))(t)
			for _, ping := range pings {
				exists(ping.Sink.Ref)
				if !regexp.MustCompile(`^\*/[1-5]?[0-9]( \*){5}$`).MatchString(ping.Schedule) {
					t.Errorf("the schedule %q is not every few seconds", ping.Schedule)
				}
			}
			bindings := must(chart.Specs[chart.SinkBinding](objects, "SinkBinding"))(t)
			for _, binding := range bindings {
				exists(binding.Sink.Ref)
				exists(binding.Subject)
			}
			want := map[string][3]int{"knative": {1, 1, 0}, "knative-full": {0, 1, 3}, "knative-to-zero": {1, 0, 0}}
			if want[variant] != [3]int{len(bindings), len(pings), len(watches)} {
				t.Errorf("there are %d bindings, %d PingSources and %d ApiServerSources", len(bindings), len(pings), len(watches))
			}
		})
	}
}

func TestTheFunctionIsWarmAndLocalAndNeedsOnlyThePriorityFlag(t *testing.T) {
	service := render(t, "knative").Of("Service")[0]
	pod := must(render(t, "knative").Pods())(t)[chart.Serve]
	if service.GetLabels()["networking.knative.dev/visibility"] != "cluster-local" ||
		pod.Annotations["autoscaling.knative.dev/min-scale"] != "1" {
		t.Errorf("the labels are %v, and the template's annotations %v", service.GetLabels(), pod.Annotations)
	}
	spec, _, _ := unstructured.NestedMap(service.Object, "spec", "template", "spec")
	if got := slices.Sorted(maps.Keys(spec)); !slices.Equal(got,
		[]string{"containers", "enableServiceLinks", "priorityClassName", "serviceAccountName", "timeoutSeconds"}) {
		t.Errorf("the pod has the fields %q", got)
	}
	for _, variant := range knativeVariants {
		pod := must(render(t, variant).Pods())(t)[chart.Serve]
		c := pod.Spec.Containers[0]
		if len(c.Ports) != 1 || c.Ports[0].Name != "http1" || c.Ports[0].ContainerPort != 8080 ||
			c.Lifecycle != nil || variable(pod, "PORT") != "" ||
			c.ReadinessProbe.PeriodSeconds == 0 && c.ReadinessProbe.TimeoutSeconds+c.ReadinessProbe.FailureThreshold > 0 ||
			pod.Spec.TerminationGracePeriodSeconds != nil || pod.Spec.TopologySpreadConstraints != nil {
			t.Errorf("%s: Serving would refuse %+v", variant, pod.Spec)
		}
		if pod.Spec.PriorityClassName != "system-cluster-critical" {
			t.Errorf("%s: the priority class is %q", variant, pod.Spec.PriorityClassName)
		}
	}
}

func TestEachEventReachesOneTriggerAndOurOwnNone(t *testing.T) {
	all := triggers(t, "knative")
	routes := map[string]string{
		events.TypeNode: "sluice-node", events.TypePodPending: "sluice-pod", events.TypeDeploymentChange: "sluice-deployment",
		events.TypeTick: "sluice-tick", events.TypeKnativePing: "sluice-tick", "com.example.order": "",
	}
	for _, eventType := range outgoing() {
		routes[eventType] = ""
	}
	for eventType, want := range routes {
		// An override may put any extension on an event.
		if got := strings.Join(chart.Route(all, http.Header{"Ce-Type": {eventType}, "Ce-Kind": {"Node"}}), " "); got != want {
			t.Errorf("%s goes to %q, want %q", eventType, got, want)
		}
	}
	t.Run("Recorded", func(t *testing.T) {
		recorded := os.DirFS("../functions/testdata")
		files := must(fs.Glob(recorded, "*.json"))(t)
		if len(files) == 0 {
			t.Fatal("no event is recorded")
		}
		for _, file := range files {
			var request struct{ Headers map[string]string }
			if err := json.Unmarshal(must(fs.ReadFile(recorded, file))(t), &request); err != nil {
				t.Fatal(err)
			}
			header := http.Header{}
			for name, value := range request.Headers {
				header.Set(name, value)
			}
			kind, _, _ := strings.Cut(strings.TrimPrefix(file, "ref-"), "-")
			if got := chart.Route(all, header); !slices.Equal(got, []string{"sluice-" + kind}) {
				t.Errorf("%s goes to %q", file, got)
			}
		}
	})
}

func TestEachServedKindIsWatchedWithPermissionAndReachesOneTrigger(t *testing.T) {
	served := []string{
		"scheduling.volcano.sh/v1beta1/PodGroup",
		"autoscaling.x-k8s.io/v1/ProvisioningRequest", "autoscaling.x-k8s.io/v1beta1/CapacityBuffer",
		"resource.k8s.io/v1/DeviceClass", "resource.k8s.io/v1/ResourceSlice",
		"resource.k8s.io/v1/ResourceClaim", "resource.k8s.io/v1/ResourceClaimTemplate",
	}
	objects := must(chart.ForTest(t).RenderFor(served, variants["knative-full"]...))(t)
	all := must(chart.Specs[chart.Trigger](objects, "Trigger"))(t)
	granted := permissions(t, "knative-full", "sluice-source") // they do not depend on what is served
	var watched []string
	for name, source := range must(chart.Specs[chart.APIServerSource](objects, "ApiServerSource"))(t) {
		for _, r := range source.Resources {
			watched = append(watched, r.APIVersion+"/"+r.Kind)
			// Without one of these, an adapter does not start, or exits. Cluster API's kinds have Roles of their own.
			resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(r.APIVersion, r.Kind))
			for _, verb := range []string{"get", "list", "watch"} {
				if name != "sluice-cluster-api" && !slices.Contains(granted, verb+" "+resource.Resource+"."+resource.Group) {
					t.Errorf("the ApiServerSource %s may not %s %s", name, verb, resource.GroupResource())
				}
			}
			header := http.Header{"Ce-Type": {"dev.knative.apiserver.resource.update"}, "Ce-Kind": {r.Kind}}
			if got := chart.Route(all, header); len(got) != 1 {
				t.Errorf("a change of a %s goes to %q", r.Kind, got)
			}
		}
	}
	for _, kind := range served {
		if !slices.Contains(watched, kind) {
			t.Errorf("no source watches %s", kind)
		}
	}
}
