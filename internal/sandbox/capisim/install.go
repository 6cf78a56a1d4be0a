package capisim

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/sandbox/controlplane"
)

// logTail is how much of the reconcilers' log a failed test shows.
const logTail = 4000

// routine matches the lines that come of having no way into the workload cluster.
var routine = regexp.MustCompile(`.*"Unable to retrieve Node status".*\n`)

var (
	crdDir      = sync.OnceValues(func() (string, error) { return script("crds") })
	reconcilers = sync.OnceValues(func() (string, error) { return script("build") })
)

// script runs .ci/capi, which knows the module that holds Cluster API.
func script(command string) (string, error) {
	_, here, _, _ := runtime.Caller(0)
	cmd := exec.Command(filepath.Join(filepath.Dir(here), "../../../.ci/capi"), command)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf(".ci/capi %s: %w\n%s", command, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

const infrastructureCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[2]s.` + infrastructureGroup + `
  labels: {cluster.x-k8s.io/v1beta2: v1}
spec:
  group: ` + infrastructureGroup + `
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// InstallCRDs installs Cluster API's own CRDs, cut down to one version because
// no conversion webhook runs, and those of a made-up infrastructure provider.
// MachinePools are left to [InstallMachinePools].
func InstallCRDs(ctx context.Context, plane *controlplane.Plane, version string) error {
	files := fstest.MapFS{}
	for _, kind := range []string{"SimMachine", templateKind} {
		files[kind+".yaml"] = &fstest.MapFile{Data: fmt.Appendf(nil, infrastructureCRD, kind, plural(kind))}
	}
	return install(ctx, plane, version, files, "Cluster", MachineDeployment, MachineSet, Machine)
}

// InstallMachinePools adds Cluster API's CRD of that kind.
func InstallMachinePools(ctx context.Context, plane *controlplane.Plane, version string) error {
	return install(ctx, plane, version, fstest.MapFS{}, MachinePool)
}

func install(ctx context.Context, plane *controlplane.Plane, version string, files fstest.MapFS, kinds ...string) error {
	dir, err := crdDir()
	if err != nil {
		return err
	}
	for _, kind := range kinds {
		data, err := os.ReadFile(filepath.Join(dir, group+"_"+plural(kind)+".yaml"))
		if err == nil {
			data, err = onlyVersion(data, version)
		}
		if err != nil {
			return fmt.Errorf("read the CRD of %s: %w", kind, err)
		}
		files[kind+".yaml"] = &fstest.MapFile{Data: data}
	}
	return plane.InstallCRDs(ctx, files)
}

func onlyVersion(data []byte, version string) ([]byte, error) {
	var crd unstructured.Unstructured
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return nil, err
	}
	all, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	kept := slices.DeleteFunc(all, func(v any) bool { return v.(map[string]any)["name"] != version })
	if len(kept) != 1 {
		return nil, fmt.Errorf("it has no version %s", version)
	}
	kept[0].(map[string]any)["storage"] = true
	if err := unstructured.SetNestedSlice(crd.Object, kept, "spec", "versions"); err != nil {
		return nil, err
	}
	return crd.MarshalJSON()
}

// RunReconcilers runs Cluster API's own MachineDeployment and MachineSet
// reconcilers until the test ends. They need v1beta2. The first build takes minutes.
func RunReconcilers(t testing.TB, plane *controlplane.Plane) {
	t.Helper()
	binary, err := reconcilers()
	if err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	cmd := exec.Command(binary, plane.Kubeconfig)
	cmd.Env, cmd.Stderr = []string{"HOME=" + plane.Dir}, &log
	lifeline, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatalf("start the reconcilers: %v", err)
	}
	t.Cleanup(func() {
		_ = lifeline.Close() // fails only if they have already gone
		if err := cmd.Wait(); err != nil {
			t.Errorf("the reconcilers ended with %v", err)
		}
		if t.Failed() {
			text := routine.ReplaceAllString(log.String(), "")
			t.Logf("the reconcilers' log ends:\n%s", text[max(0, len(text)-logTail):])
		}
	})
}
