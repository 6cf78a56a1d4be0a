//go:build knative && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/sandbox/chart"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// manifests are Knative's own, below the directory of its checkouts.
var manifests = []string{
	"eventing/config/core/*.yaml", "eventing/config/core/*/*.yaml", "eventing/config/400-config-eventing-*.yaml",
	"eventing/config/channels/in-memory-channel/*.yaml", "eventing/config/channels/in-memory-channel/*/*.yaml",
	"eventing/config/brokers/mt-channel-broker/*/*.yaml",
	"serving/config/core/[12]*.yaml", "serving/config/core/300-imagecache.yaml", "serving/config/core/*/*.yaml",
}

// knative is a world in which the real Knative runs.
type knative struct {
	*world
	containers *containers
	services   *services
}

// newKnative starts one, without Sluice's pods. Knative's own run on one more pool, and avoid the given ones.
func newKnative(t *testing.T, pools ...ovhsim.PoolSpec) knative {
	t.Helper()
	programs, sources := os.Getenv("SLUICE_TEST_KNATIVE_PROGRAMS"), os.Getenv("SLUICE_TEST_KNATIVE_SOURCES")
	if programs == "" || sources == "" {
		t.Fatal("set SLUICE_TEST_KNATIVE_PROGRAMS and SLUICE_TEST_KNATIVE_SOURCES, as docs/development/chart.md says")
	}
	requireLoopbackOnly(t)
	for i := range pools {
		pools[i].Template.Taints = []corev1.Taint{{Key: "workloads", Effect: corev1.TaintEffectPreferNoSchedule}}
	}
	w := newWorld(t, setup{
		pools:           append(pools, ovhsim.PoolSpec{Name: "system", Desired: 1}),
		apiServerFlags:  []string{"--service-cluster-ip-range=" + serviceRange},
		controllerFlags: []string{"--controllers=clusterrole-aggregation,endpoint,endpointslice,endpointslicemirroring"},
		noChart:         true,
		kubelets:        kubelet.Options{Probed: hasProgram},
	})
	c := &containers{w: w, programs: programs}
	k := knative{w, c, &services{containers: c}}
	k.services.start(hostOf(w.plane.Config().Host), hostOf(k.storeCloudSecret()))
	k.applyKnative(sources)
	w.background(c.run)
	w.background(k.services.admitIngress)
	k.awaitWebhooks()
	return k
}

// hostOf returns the host and port of a URL.
func hostOf(url string) string { return strings.Split(url, "/")[2] }

// storeCloudSecret returns the cloud's URL.
func (k knative) storeCloudSecret() string {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: cloudSecret}, StringData: map[string]string{}}
	for _, variable := range k.env {
		if name, value, _ := strings.Cut(variable, "="); strings.Contains(name, "OVH_") {
			secret.StringData[name] = value
		}
	}
	_, err := k.core.CoreV1().Secrets(chart.Namespace).Create(k.t.Context(), secret, metav1.CreateOptions{})
	k.check(err)
	return secret.StringData["OVH_ENDPOINT"]
}

// applyKnative changes nothing in Knative's manifests but the one flag that the chart asks for.
func (k knative) applyKnative(sources string) {
	var objects chart.Objects
	for _, pattern := range manifests {
		files, _ := filepath.Glob(filepath.Join(sources, pattern))
		if len(files) == 0 {
			k.t.Fatalf("%s has no %s", sources, pattern)
		}
		for _, file := range files {
			text, err := os.ReadFile(file)
			k.check(err)
			parsed, err := chart.Parse(text)
			k.check(err)
			objects = append(objects, parsed...)
		}
	}
	objects = objects.Where(func(o *unstructured.Unstructured) bool {
		unused := []string{"Deployment job-sink", "StatefulSet request-reply"}
		return !slices.Contains(unused, o.GetKind()+" "+o.GetName())
	})
	k.check(k.plane.Apply(k.t.Context(), append(objects.Of("Namespace"), objects...)...))
	k.setFeature("knative-serving", "kubernetes.podspec-priorityclassname", "enabled")
}

func (k knative) setFeature(namespace, flag, value string) {
	k.t.Helper()
	_, err := k.core.CoreV1().ConfigMaps(namespace).Patch(k.t.Context(), "config-features", types.MergePatchType,
		fmt.Appendf(nil, `{"data":{%q:%q}}`, flag, value), metav1.PatchOptions{})
	k.check(err)
}

// enableOIDC has Eventing find the API server's keys by its address, as there is no kubernetes.default.svc. It then asks without a token.
func (k knative) enableOIDC() {
	k.t.Helper()
	_, err := k.core.RbacV1().ClusterRoleBindings().Create(k.t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "public-keys"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:service-account-issuer-discovery"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:unauthenticated"}},
	}, metav1.CreateOptions{})
	k.check(err)
	k.setFeature("knative-eventing", "oidc-discovery-base-url", k.plane.Config().Host)
	k.setFeature("knative-eventing", "authentication-oidc", "enabled")
}

// awaitWebhooks waits until they have registered. Before that, the API server would admit anything.
func (k knative) awaitWebhooks() {
	k.services.exposeWebhook("knative-eventing", "eventing-webhook")
	k.services.exposeWebhook("knative-eventing", "inmemorychannel-webhook")
	k.services.exposeWebhook("knative-serving", "webhook")
	registry := k.core.AdmissionregistrationV1()
	k.await("Knative's webhooks have registered", func() bool {
		mutating, err := registry.MutatingWebhookConfigurations().List(k.t.Context(), metav1.ListOptions{})
		k.check(err)
		validating, err := registry.ValidatingWebhookConfigurations().List(k.t.Context(), metav1.ListOptions{})
		k.check(err)
		return !slices.ContainsFunc(mutating.Items, func(c admissionv1.MutatingWebhookConfiguration) bool {
			return c.Webhooks[0].ClientConfig.CABundle == nil
		}) && !slices.ContainsFunc(validating.Items, func(c admissionv1.ValidatingWebhookConfiguration) bool {
			return c.Webhooks[0].ClientConfig.CABundle == nil
		})
	})
}

// chartValues adds what every release here has. Serving would look a tag up in the registry, but not a digest.
func chartValues(values []string) []string {
	all := append([]string{"shape=knative", "image.digest=sha256:" + strings.Repeat("0", 64)}, baseValues...)
	for _, timing := range timings {
		all = append(all, "settings."+timing)
	}
	return append(all, values...)
}

// helmInstall and helmUpgrade return once Knative calls the release ready.
func (k knative) helmInstall(values ...string) {
	k.t.Helper()
	k.check(chart.ForTest(k.t).Install(k.plane.Kubeconfig, chartValues(values)...))
	k.awaitRelease(values)
}

func (k knative) helmUpgrade(helm chart.Helm, values ...string) {
	k.t.Helper()
	k.check(helm.Upgrade(k.plane.Kubeconfig, chartValues(values)...))
	k.awaitRelease(values)
}

func (k knative) awaitRelease(values []string) {
	k.t.Helper()
	objects, err := chart.ForTest(k.t).Render(chartValues(values)...)
	k.check(err)
	k.awaitReady(objects.Of("Service", "Broker", "Trigger", "EventType", "SinkBinding", "PingSource", "ApiServerSource")...)
}

// awaitReady waits for objects of Knative's.
func (k knative) awaitReady(objects ...*unstructured.Unstructured) {
	k.t.Helper()
	for _, o := range objects {
		resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
		var state struct {
			Status struct {
				ObservedGeneration int64              `json:"observedGeneration"`
				Conditions         []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}
		if poll(k.t.Context(), func() bool {
			stored, err := k.services.objects.Resource(resource).Namespace(o.GetNamespace()).Get(k.t.Context(), o.GetName(), metav1.GetOptions{})
			k.check(err)
			k.check(runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &state))
			return state.Status.ObservedGeneration == stored.GetGeneration() &&
				meta.IsStatusConditionTrue(state.Status.Conditions, "Ready")
		}) != nil {
			k.t.Fatalf("the %s %s is not ready: %+v", o.GetKind(), o.GetName(), state.Status)
		}
	}
}

// step is [world.step].
func (k knative) step(name string, f func(k knative)) {
	k.world.step(name, func(w *world) { f(knative{w, k.containers, k.services}) })
}
