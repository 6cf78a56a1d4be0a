package deploy_test

import (
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/chart"
	"sluice.dev/sluice/internal/sandbox/controlplane"
)

const shared = "../../shared/data/"

var (
	common = []string{
		"image.digest=sha256:" + strings.Repeat("0", 64), "image.pullSecrets={pull}",
		"settings.SLUICE_PASS_TIMEOUT=2m", "settings.OS_INSECURE=true",
		"credentials.envSecret=cloud", "credentials.fileSecret=files",
		"takeover.enabled=true", "takeover.autoscalers={kube-system/cluster-autoscaler}",
		"auth.enabled=true", "auth.subjects={alice}", "decisionSink=http://feed.invalid", "nodeSelector.pool=system",
		"tolerations[0].key=system", "tolerations[0].operator=Exists", "podLabels.team=platform", "podAnnotations.note=hello",
		"affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].weight=1",
		"affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].podAffinityTerm.topologyKey=zone",
		"networkPolicy.from[0].podSelector.matchLabels.app=prometheus", "networkPolicy.egress[0].ports[0].port=443",
		"monitoring.podMonitor=true", "monitoring.prometheusRule=true",
		"monitoring.dashboard=true", "monitoring.labels.release=prometheus",
	}
	selfManaged = []string{"clusterAPI.namespaces={default}", "clusterAPI.templates={openstackmachinetemplates}"}
	managed     = []string{"clusterAPI.kubeconfigSecret=write", "clusterAPI.sourceKubeconfigSecret=read"}
	allFeatures = []string{
		"shape=knative", "knative.brokerClass=Kafka",
		"knative.podSpecFeatures={affinity,nodeselector,priorityclassname,securitycontext,tolerations}",
	}

	// variants take every branch of the templates between them.
	variants = map[string][]string{
		"plain":              nil,
		"plain-bare":         {"networkPolicy.enabled=false", "priorityClassName=", "auth.enabled=false", "serve.replicas=1"},
		"plain-steered":      {"steer=true"},
		"plain-self-managed": slices.Concat(common, selfManaged),
		"plain-managed":      slices.Concat(common, managed),
		"knative":            {"shape=knative"},
		"knative-events":     {"shape=knative", "knative.eventsToBroker=true"},
		"knative-full":       slices.Concat(common, selfManaged, allFeatures, []string{"knative.source=knative", "clusterAPI.watchMachinePools=true"}),
		"knative-to-zero": slices.Concat(common, managed, allFeatures,
			[]string{"knative.source=sluice", "knative.minScale=0"}),
	}
	rendered sync.Map
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func render(t *testing.T, variant string) chart.Objects {
	t.Helper()
	objects, ok := rendered.Load(variant)
	if !ok {
		objects = must(chart.ForTest(t).Render(variants[variant]...))(t)
		rendered.Store(variant, objects)
	}
	return objects.(chart.Objects)
}

func sharedData(t *testing.T, name string) fs.FS {
	t.Helper()
	if _, err := os.Stat(shared + name); err != nil {
		t.Skipf("%s is not beside the repository", name)
	}
	return os.DirFS(shared + name)
}

func object(t *testing.T, text string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestARealAPIServerAcceptsEveryRendering(t *testing.T) {
	plane := controlplane.ForTest(t, controlplane.Options{NoScheduler: true, NoControllerManager: true})
	namespace := object(t,
		`{apiVersion: v1, kind: Namespace, metadata: {name: sluice, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	if err := plane.Apply(t.Context(), namespace); err != nil {
		t.Fatal(err)
	}
	validate := func(t *testing.T, knative bool) {
		for variant := range variants {
			for _, o := range render(t, variant) {
				// The CRDs of these are not at hand. The test against the real Knative has EventType's.
				if group := o.GroupVersionKind().Group; strings.HasSuffix(group, "knative.dev") != knative ||
					group == "monitoring.coreos.com" || o.GetKind() == "EventType" {
					continue
				}
				if err := plane.Validate(t.Context(), o); err != nil {
					t.Errorf("%s: %s %s: %v", variant, o.GetKind(), o.GetName(), err)
				}
			}
		}
	}
	t.Run("Kubernetes", func(t *testing.T) { validate(t, false) })
	t.Run("Knative", func(t *testing.T) {
		if err := plane.InstallCRDs(t.Context(), sharedData(t, "knative-crds")); err != nil {
			t.Fatal(err)
		}
		validate(t, true)
		typo := render(t, "knative").Of("Trigger")[0].DeepCopy()
		_ = unstructured.SetNestedField(typo.Object, "x", "spec", "subscriber", "audiance") // the path is of maps
		if err := plane.Validate(t.Context(), typo); err == nil || !strings.Contains(err.Error(), "audiance") {
			t.Errorf("a mistyped field got %v", err)
		}
	})
	t.Run("Manual", func(t *testing.T) { testManifestsOfTheManual(t, plane) })
	t.Run("RestartPolicy", func(t *testing.T) { testRestartPolicy(t, plane) })
	t.Run("RestrictedPodSecurity", func(t *testing.T) {
		admit := func(template corev1.PodTemplateSpec) error {
			pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
			pod.APIVersion, pod.Kind, pod.Namespace, pod.Name = "v1", "Pod", chart.Namespace, "pod"
			return plane.Validate(t.Context(), &unstructured.Unstructured{
				Object: must(runtime.DefaultUnstructuredConverter.ToUnstructured(pod))(t),
			})
		}
		for variant := range variants {
			for component, pod := range must(render(t, variant).Pods())(t) {
				if err := admit(pod); err != nil {
					t.Errorf("%s: %s: %v", variant, component, err)
				}
			}
		}
		lax := must(render(t, "plain").Pods())(t)[chart.Serve]
		lax.Spec.Containers[0].SecurityContext.Capabilities = nil
		if err := admit(lax); err == nil || !strings.Contains(err.Error(), "PodSecurity") {
			t.Errorf("a pod that keeps its capabilities got %v", err)
		}
	})
}

// permissions lists an account's own ClusterRole as "VERB RESOURCE.GROUP".
func permissions(t *testing.T, variant, account string) []string {
	var all []string
	for _, o := range render(t, variant).Of("ClusterRole") {
		var role rbacv1.ClusterRole
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &role); err != nil {
			t.Fatal(err)
		}
		if role.Name != account {
			continue
		}
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					all = append(all, verb+" "+resource+"."+strings.Join(rule.APIGroups, ","))
				}
			}
		}
	}
	slices.Sort(all)
	return all
}

func may(verbs string, kinds ...*kube.Kind) []string {
	var all []string
	for _, kind := range kinds {
		for verb := range strings.FieldsSeq(verbs) {
			all = append(all, verb+" "+kind.Resource+"."+kind.GroupVersion.Group)
		}
	}
	return all
}

func TestByDefaultTheAccountsHaveExactlyThePermissionsThatTheCodeUses(t *testing.T) {
	for account, want := range map[string][]string{
		"sluice-source": slices.Concat(may("list watch", cluster.Kinds...), may("list watch", kube.Ledgers)),
		"sluice": slices.Concat(
			may("get list watch", cluster.Kinds...), may("get create update", kube.Ledgers, kube.Histories),
			may("list patch", kube.Leases),
			may("create delete", kube.PDBs), may("patch delete", kube.Nodes),
			may("create", kube.Events, kube.TokenReviews, kube.AccessReviews),
			[]string{"create pods/eviction.", "update pools/status.sluice.dev", "update poolgroups/status.sluice.dev"},
			[]string{"patch provisioningrequests/status.autoscaling.x-k8s.io", "patch capacitybuffers/status.autoscaling.x-k8s.io"}),
	} {
		want = slices.Compact(slices.Sorted(slices.Values(want)))
		if !slices.Equal(permissions(t, "plain", account), want) {
			t.Errorf("%s may\n%q, want\n%q", account, permissions(t, "plain", account), want)
		}
	}
}

func TestSteeringBringsItsSettingAndOnePermission(t *testing.T) {
	want := slices.Sorted(slices.Values(append(permissions(t, "plain", "sluice"), "patch pods/status.")))
	if got := permissions(t, "plain-steered", "sluice"); !slices.Equal(got, want) {
		t.Errorf("the replicas may\n%q, want\n%q", got, want)
	}
	for variant, want := range map[string]int{"plain": 0, "plain-steered": 1} {
		got := 0
		for _, o := range render(t, variant).Of("Deployment") {
			got += strings.Count(fmt.Sprint(o.Object), "SLUICE_STEER")
		}
		if got != want {
			t.Errorf("%s sets SLUICE_STEER %d times, want %d", variant, got, want)
		}
	}
}

func TestTheSourceGetsNoCredentialThatCanWrite(t *testing.T) {
	for _, variant := range []string{"plain-managed", "knative-to-zero"} {
		pods := must(render(t, variant).Pods())(t)
		for component, want := range map[string]string{
			chart.Source: "read", chart.Serve: "cloud files write", chart.Uninstall: "cloud files write",
		} {
			var secrets []string
			for _, from := range pods[component].Spec.Containers[0].EnvFrom {
				secrets = append(secrets, from.SecretRef.Name)
			}
			for _, v := range pods[component].Spec.Volumes {
				if v.Secret != nil {
					secrets = append(secrets, v.Secret.SecretName)
				}
			}
			if got := strings.Join(secrets, " "); got != want {
				t.Errorf("%s: %s has the Secrets %q, want %q", variant, component, got, want)
			}
		}
	}
}

func TestApplyingARenderingDoesNotRunTheUninstall(t *testing.T) {
	job := render(t, "plain").Of("Job")[0]
	if suspended, _, _ := unstructured.NestedBool(job.Object, "spec", "suspend"); !suspended {
		t.Errorf("the Job %s would put every Pool in mode Observe", job.GetName())
	}
}

func TestMonitoringHasTheRulesAndTheDashboard(t *testing.T) {
	objects := render(t, "plain-managed")
	want := object(t, string(must(os.ReadFile("monitoring/alerts.yaml"))(t))).Object
	if got := objects.Of("PrometheusRule")[0].Object["spec"]; !reflect.DeepEqual(got, want) {
		t.Errorf("the rules are %v", got)
	}
	if got, _, _ := unstructured.NestedString(objects.Of("ConfigMap")[0].Object, "data",
		"sluice.json"); got != string(must(os.ReadFile("monitoring/dashboard.json"))(t)) {
		t.Errorf("the dashboard is %s", got)
	}
	toZero := string(must(render(t, "knative-to-zero").Of("PrometheusRule")[0].MarshalJSON())(t))
	if strings.Contains(toZero, "SluiceDown") || !strings.Contains(toZero, "SluiceNoTicks") {
		t.Errorf("for a function that scales to zero, the rules are %s", toZero)
	}
}

func TestBadValuesAreRefusedWithTheirName(t *testing.T) {
	for values, want := range map[string]string{
		"image.repository=":                   "set image.repository",
		"image.repository=example/sluice:1":   "repository",
		"replicas=3":                          "replicas",
		"shape=Knative":                       "shape",
		"knative.schedule=@every 10s":         "schedule",
		"settings.OVH_CLIENT_SECRET=x":        "credentials.envSecret",
		"settings.K_SINK=http://feed.invalid": "decisionSink",
		"settings.SLUICE_PASS_TIMEOUT=soon":   "SLUICE_PASS_TIMEOUT",
		"settings.SLUICE_STEER=true":          "value steer",
		"tolerations[0].operator=Exists":      "sluice.dev/*",
		"shape=knative,nodeSelector.a=b":      "kubernetes.podspec-nodeselector",
		"shape=knative,knative.minScale=4":    "knative.maxScale",
		"shape=knative,auth.subjects={alice}": "auth.enabled",
		"auth.enabled=yes":                    "enabled",
		"takeover.autoscalers={a/b}":          "takeover.enabled",
		"monitoring.podMonitor=true":          "networkPolicy.from",
	} {
		// The error begins with the command, which has the values in it.
		_, err := chart.ForTest(t).Render(values)
		if err == nil {
			t.Errorf("%s was accepted", values)
		} else if _, cause, _ := strings.Cut(err.Error(), "Error: "); !strings.Contains(cause, want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
}
