package deploy_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/chart"
	"sluice.dev/sluice/internal/sandbox/controlplane"
)

func deployment(t *testing.T, namespace, name, annotations string) *unstructured.Unstructured {
	return object(t, fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %s, name: %s, labels: {team: a}, annotations: {note: a}, finalizers: [example.com/keep]}
spec:
  minReadySeconds: 1
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a, tier: a}, annotations: {%s}}
    spec: {containers: [{name: main, image: pause}]}`, namespace, name, annotations))
}

func restartFor(drain string) string {
	return fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, api.RestartAnnotation, drain)
}

// testRestartPolicy is given a control plane that has the chart's namespace.
func testRestartPolicy(t *testing.T, plane *controlplane.Plane) {
	// Someone has granted more than the chart does, so that only the policy stands in the way.
	subresources := []*unstructured.Unstructured{
		object(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: more},
  rules: [{apiGroups: [apps], resources: [deployments/scale, deployments/status], verbs: [patch]}]}`),
		object(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: more},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: more},
  subjects: [{kind: ServiceAccount, namespace: sluice, name: sluice}]}`),
	}
	workloads := []*unstructured.Unstructured{
		deployment(t, "default", "web", "checksum: a"), deployment(t, "default", "bare", ""),
		deployment(t, "default", "rolled-back", api.RestartAnnotation+": earlier"),
		deployment(t, "kube-system", "cluster-autoscaler", ""),
	}
	if err := plane.Apply(t.Context(), slices.Concat(render(t, "plain-managed").Access(), subresources, workloads)...); err != nil {
		t.Fatal(err)
	}
	sluice := kubernetes.NewForConfigOrDie(must(plane.ServiceAccount(t.Context(), chart.Namespace, "sluice"))(t).Config)
	admin := kubernetes.NewForConfigOrDie(plane.Config())
	patch := func(as kubernetes.Interface, key string, kind types.PatchType, body, subresource string) error {
		namespace, name, _ := strings.Cut(key, "/")
		return as.AppsV1().RESTClient().Patch(kind).Namespace(namespace).Resource("deployments").Name(name).
			Suffix(subresource).Param("fieldManager", api.FieldManager).Body([]byte(body)).Do(t.Context()).Error()
	}
	refused := func(err error) bool {
		return apierrors.IsInvalid(err) && strings.Contains(err.Error(), "Sluice may change only")
	}
	inForce := func(ctx context.Context) (bool, error) {
		options := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
		_, err := sluice.AppsV1().Deployments("default").Patch(ctx, "web", types.MergePatchType, []byte(`{"spec":{"paused":true}}`), options)
		return refused(err), nil
	}
	if err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, 30*time.Second, true, inForce); err != nil {
		t.Fatalf("the policy never came into force: %v", err)
	}

	for _, key := range []string{"default/web", "default/bare", "default/rolled-back"} {
		for _, drain := range []string{"first", "first", "second"} {
			if err := patch(sluice, key, types.MergePatchType, restartFor(drain), ""); err != nil {
				t.Errorf("restart %s for the %s drain: %v", key, drain, err)
			}
		}
	}
	if err := patch(sluice, "kube-system/cluster-autoscaler", types.MergePatchType, `{"spec":{"replicas":0}}`, ""); err != nil {
		t.Errorf("a takeover cannot scale its autoscaler: %v", err)
	}

	template := func(text string) string { return `{"spec":{"template":` + text + `}}` }
	image := template(`{"spec":{"containers":[{"name":"main","image":"other"}]}}`)
	for name, body := range map[string]string{
		"image":                    image,
		"service account":          template(`{"spec":{"serviceAccountName":"other"}}`),
		"replicas":                 `{"spec":{"replicas":2}}`,
		"a new field":              `{"spec":{"paused":true}}`,
		"a field removed":          `{"spec":{"minReadySeconds":null}}`,
		"strategy":                 `{"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":1}}}}`,
		"pod label":                template(`{"metadata":{"labels":{"tier":"b"}}}`),
		"pod finalizer":            template(`{"metadata":{"finalizers":["example.com/keep"]}}`),
		"pod annotation added":     template(`{"metadata":{"annotations":{"other":"a"}}}`),
		"pod annotation changed":   template(`{"metadata":{"annotations":{"checksum":"b"}}}`),
		"pod annotations removed":  template(`{"metadata":{"annotations":null}}`),
		"a restart and more":       template(`{"metadata":{"annotations":{"sluice.dev/restarted-for":"third","other":"a"}}}`),
		"label":                    `{"metadata":{"labels":{"team":"b"}}}`,
		"annotation":               `{"metadata":{"annotations":{"note":null}}}`,
		"ours, on the Deployment":  `{"metadata":{"annotations":{"sluice.dev/restarted-for":"third"}}}`,
		"finalizers removed":       `{"metadata":{"finalizers":null}}`,
		"owner":                    `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"a","uid":"a"}]}}`,
		"field managers forgotten": `{"metadata":{"managedFields":[{}]}}`,
	} {
		if err := patch(sluice, "default/web", types.MergePatchType, body, ""); !refused(err) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	applied := `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"},` + restartFor("second")[1:]
	for name, err := range map[string]error{
		"scale":                 patch(sluice, "default/web", types.MergePatchType, `{"spec":{"replicas":2}}`, "scale"),
		"status":                patch(sluice, "default/web", types.MergePatchType, `{"status":{"replicas":2}}`, "status"),
		"server-side apply":     patch(sluice, "default/web", types.ApplyPatchType, applied, ""),
		"strategic merge":       patch(sluice, "default/web", types.StrategicMergePatchType, image, ""),
		"JSON patch":            patch(sluice, "default/web", types.JSONPatchType, `[{"op":"remove","path":"/metadata/labels"}]`, ""),
		"an autoscaler's image": patch(sluice, "kube-system/cluster-autoscaler", types.MergePatchType, image, ""),
	} {
		if !refused(err) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if err := patch(admin, "default/web", types.MergePatchType, image, ""); err != nil {
		t.Errorf("the policy holds for someone else: %v", err)
	}
}

func TestThePermissionToRestartComesOnlyWithItsPolicy(t *testing.T) {
	const deployments, policies = "apps/v1/Deployment", "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy"
	all := []string{"ClusterRole", "ClusterRoleBinding", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}
	for name, c := range map[string]struct{ served, values, want []string }{
		"served":     {served: []string{deployments, policies}, want: all},
		"not served": {served: []string{deployments}},
		"turned off": {served: []string{deployments, policies}, values: []string{"restartDeployments=false"}},
	} {
		var got []string
		for _, o := range must(chart.ForTest(t).RenderFor(c.served, c.values...))(t) {
			if o.GetName() == "sluice-restart" {
				got = append(got, o.GetKind())
			}
		}
		slices.Sort(got)
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the chart has %q, want %q", name, got, c.want)
		}
	}
	want := []string{
		"get validatingadmissionpolicies.admissionregistration.k8s.io",
		"get validatingadmissionpolicybindings.admissionregistration.k8s.io", "patch deployments.apps",
	}
	if got := permissions(t, "plain", "sluice-restart"); !slices.Equal(got, want) {
		t.Errorf("the role may %q, want %q", got, want)
	}
}
