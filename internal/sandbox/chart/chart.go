// Package chart renders the Helm chart in deploy/chart with the real Helm, for tests.
package chart

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Namespace is where the release goes, and its name.
const Namespace = "sluice"

// Repository is where the image is said to be.
const Repository = "registry.invalid/sluice"

// The chart's components that have a pod.
const (
	Serve     = "server"
	Source    = "source"
	Uninstall = "uninstall"
)

// ComponentLabel says which component an object belongs to.
const ComponentLabel = "app.kubernetes.io/component"

// Helm is the program, with the chart that it works on.
type Helm struct {
	path, dir string
	force     bool
}

var locate = sync.OnceValues(func() (Helm, error) {
	module, err := output(exec.Command("go", "env", "GOMOD"))
	if err != nil {
		return Helm{}, err
	}
	root := filepath.Dir(string(module))
	path, err := output(exec.Command(filepath.Join(root, ".ci", "helm")))
	return Helm{path: string(path), dir: filepath.Join(root, "deploy", "chart")}, err
})

// ForTest finds or installs Helm. Without it the test is skipped, except under CI=true.
func ForTest(t testing.TB) Helm {
	t.Helper()
	helm, err := locate()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("this needs Helm: %v", err)
	} else if err != nil {
		t.Fatal(err)
	}
	return helm
}

// Path is that of the program.
func (h Helm) Path() string { return h.path }

// WithChart returns a Helm that works on the chart in another directory.
func (h Helm) WithChart(dir string) Helm {
	h.dir = dir
	return h
}

// Forcing returns a Helm whose upgrades take fields back from other managers.
func (h Helm) Forcing() Helm {
	h.force = true
	return h
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return bytes.TrimSpace(out), nil
}

// command sees no cluster but the one given, and none of the caller's HELM_* variables.
func (h Helm) command(kubeconfig string, args ...string) *exec.Cmd {
	cmd := exec.Command(h.path, append(args, "--namespace", Namespace)...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + filepath.Dir(kubeconfig)}
	return cmd
}

func (h Helm) release(verb string, values []string) []string {
	args := []string{verb, Namespace, h.dir, "--set=image.repository=" + Repository}
	for _, value := range values {
		args = append(args, "--set="+value)
	}
	return args
}

// Install runs helm install, adopting what exists. Values are as for --set.
func (h Helm) Install(kubeconfig string, values ...string) error {
	_, err := output(h.command(kubeconfig, append(h.release("install", values), "--take-ownership")...))
	return err
}

// Upgrade runs helm upgrade, adopting what exists. Values are as for --set.
func (h Helm) Upgrade(kubeconfig string, values ...string) error {
	args := append(h.release("upgrade", values), "--take-ownership", fmt.Sprint("--force-conflicts=", h.force))
	_, err := output(h.command(kubeconfig, args...))
	return err
}

// Check renders the chart as an install on that cluster would, and changes nothing.
func (h Helm) Check(kubeconfig string, values ...string) error {
	_, err := output(h.command(kubeconfig, append(h.release("template", values), "--dry-run=server")...))
	return err
}

// Uninstall runs helm uninstall, which waits for the hook.
func (h Helm) Uninstall(kubeconfig string) error {
	_, err := output(h.command(kubeconfig, "uninstall", Namespace, "--timeout=2m"))
	return err
}

// Objects are a rendering of the chart, with its hook and without its CRDs.
type Objects []*unstructured.Unstructured

// Render runs helm template. Values are as for --set.
func (h Helm) Render(values ...string) (Objects, error) { return h.RenderFor(nil, values...) }

// RenderFor is Render for a cluster that serves these kinds, such as "apps/v1/Deployment".
func (h Helm) RenderFor(kinds []string, values ...string) (Objects, error) {
	args := append(h.release("template", values), "--kube-version=1.34.0", "--api-versions="+strings.Join(kinds, ","))
	text, err := output(h.command(os.DevNull, args...))
	if err != nil {
		return nil, err
	}
	return Parse(text)
}

// Parse reads a stream of YAML documents.
func Parse(text []byte) (Objects, error) {
	var objects Objects
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		o := &unstructured.Unstructured{}
		switch err := decoder.Decode(&o.Object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, fmt.Errorf("read a manifest: %w", err)
		case len(o.Object) > 0:
			objects = append(objects, o)
		}
	}
}

// Where returns the objects that keep accepts.
func (objects Objects) Where(keep func(*unstructured.Unstructured) bool) Objects {
	return slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool { return !keep(o) })
}

// Of returns the objects of these kinds.
func (objects Objects) Of(kinds ...string) Objects {
	return objects.Where(func(o *unstructured.Unstructured) bool { return slices.Contains(kinds, o.GetKind()) })
}

// Access returns the accounts and their permissions with the policy that confines them, but for the hook's.
func (objects Objects) Access() Objects {
	return objects.Where(func(o *unstructured.Unstructured) bool {
		return o.GetLabels()[ComponentLabel] != Uninstall &&
			(o.GetKind() == "ServiceAccount" || strings.Contains(o.GetKind(), "Role") ||
				strings.HasPrefix(o.GetKind(), "ValidatingAdmissionPolicy"))
	})
}

// Pods returns the pod templates by component, without the fields that only Knative has.
func (objects Objects) Pods() (map[string]corev1.PodTemplateSpec, error) {
	pods := map[string]corev1.PodTemplateSpec{}
	for _, o := range objects {
		template, found, err := unstructured.NestedMap(o.Object, "spec", "template")
		if err == nil && found {
			var pod corev1.PodTemplateSpec
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(template, &pod)
			pods[pod.Labels[ComponentLabel]] = pod
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", o.GetKind(), o.GetName(), err)
		}
	}
	return pods, nil
}
