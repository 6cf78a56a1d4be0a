package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// syncs are the ways in which a GitOps tool applies a manifest.
var syncs = [][]string{
	{"apply", "--server-side", "--force-conflicts", "--field-manager=kustomize-controller"},
	{"apply"},
	{"replace"},
}

func (w *world) sync(how []string, manifest string) {
	w.t.Helper()
	path := filepath.Join(w.dir, "git.yaml")
	w.check(os.WriteFile(path, []byte(manifest), 0o600))
	w.kubectlWithPlugin(append(slices.Clone(how), "-f", path)...)
}

// handToFlux does what Flux does before it applies: it takes what kubectl owns for its own, and so drops it.
func (w *world) handToFlux(kind *kube.Kind, name string) {
	w.t.Helper()
	obj := kind.New()
	w.check(w.custom.Get(w.t.Context(), kind, "", name, obj))
	entries := slices.DeleteFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == "kustomize-controller"
	})
	for i := range entries {
		if e := &entries[i]; strings.HasPrefix(e.Manager, "kubectl") {
			e.Manager, e.Operation = "kustomize-controller", metav1.ManagedFieldsOperationApply
		}
	}
	text, err := json.Marshal(entries)
	w.check(err)
	w.patch(kind, name, fmt.Sprintf(`{"metadata":{"managedFields":%s}}`, text))
}

func poolManifest(name string, mode api.Mode, minNodes int) string {
	const format = "---\n{apiVersion: sluice.dev/v1alpha1, kind: Pool, metadata: {name: %s}, " +
		"spec: {provider: {ovh: {nodePool: %[1]s}}, mode: %s, minNodes: %d, maxNodes: 9}}\n"
	return fmt.Sprintf(format, name, mode, minNodes)
}

// wantMode has a replica take a pass, and checks the mode that it went by.
func (w *world) wantMode(server *process, pool string, want api.Mode, after any) {
	w.t.Helper()
	w.deliver(server, tickEvent())
	plan := w.decodePlan(w.get(server, "/v1/plan").body)
	i := slices.IndexFunc(plan.Pools, func(p events.Pool) bool { return p.Name == pool })
	if got := api.Mode(plan.Pools[i].Mode); got != want {
		w.t.Fatalf("after %v, pool %s is in mode %s, want %s", after, pool, got, want)
	}
}

func TestASyncUndoesNoTakeoverAndNoRelease(t *testing.T) {
	const old = "old"
	w := newWorld(t, setup{
		pools: []ovhsim.PoolSpec{{Name: general, Desired: 1}, {Name: old, Desired: 1}},
		env:   []string{"SLUICE_ATTEMPT_LIFETIME=4s", "SLUICE_GATHER=0s"},
	})
	w.mayBeDenied = "handover step failed"
	discovered := func(size int) string {
		return poolManifest(general, api.ModeObserve, size) + poolManifest(old, api.ModeObserve, 1)
	}
	w.sync(syncs[0], discovered(1))
	w.succeed("takeover", "--retire", old, "--yes")
	for _, how := range syncs {
		w.sync(how, discovered(2))
	}
	server := w.serve()
	w.tickUntilSettled(server, general, 2)
	w.tickUntilSettled(server, old, 0)
	if c := w.condition(general, api.ConditionDegraded); c.Reason != "Overridden" {
		t.Errorf("the Pool does not tell of the stale manifest: %+v", c)
	}
	for _, how := range syncs {
		w.kubectlWithPlugin("patch", "pools.sluice.dev", general, "--type=merge", `-p={"spec":{"mode":"Active"}}`)
		w.deliver(server, tickEvent())
		w.handToFlux(kube.Pools, general)
		w.sync(how, discovered(2))
		w.wantMode(server, general, api.ModeActive, how)
	}

	// A manifest that has caught up decides again.
	w.sync(syncs[0], poolManifest(general, api.ModeActive, 2))
	w.wantMode(server, general, api.ModeActive, "Git has caught up")
	w.sync(syncs[0], poolManifest(general, api.ModeObserve, 2))
	w.wantMode(server, general, api.ModeObserve, "a later commit")
	// So does a person's edit.
	w.kubectlWithPlugin("patch", "pools.sluice.dev", old, "--type=merge", `-p={"spec":{"mode":"GrowOnly","retire":false}}`)
	w.kubectlWithPlugin("patch", "pools.sluice.dev", old, "--type=merge", `-p={"spec":{"mode":"Observe"}}`)
	w.wantMode(server, old, api.ModeObserve, "kubectl patch")

	w.succeed("release", "--yes")
	sent := w.resizes()
	for _, how := range syncs {
		w.sync(syncs[0], poolManifest(general, api.ModeObserve, 2))
		w.sync(how, poolManifest(general, api.ModeActive, 3))
		w.wantMode(server, general, api.ModeObserve, how)
	}
	w.wantResizes(sent...)
	if plan := w.succeed("takeover", "--pool", general, "--yes"); strings.Contains(plan, "Overridden") {
		t.Errorf("the takeover's plan goes by the release: %s", plan)
	}
	w.tickUntilSettled(server, general, 3)
}

func TestASyncUndoesNoPause(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1)})
	w.addPool(general, api.PoolSpec{MinNodes: 1})
	server := w.serve()
	w.tickUntilSettled(server, general, 1)
	manifest := func(annotations string) string {
		return "{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, labels: {team: platform}, annotations: {" +
			annotations + "}}}"
	}
	annotate := func(value string) {
		w.kubectlWithPlugin("annotate", "--overwrite", "namespace", metav1.NamespaceSystem, api.PauseAnnotation+"="+value)
	}
	wantPaused := func(want bool, after ...any) {
		t.Helper()
		w.deliver(server, tickEvent())
		if got := w.heldBy(general, events.CodePaused); got != want {
			t.Fatalf("after %v, paused is %t", after, got)
		}
	}

	// While no manifest describes the namespace, only a person can have removed the annotation.
	annotate("true")
	wantPaused(true, "kubectl annotate")
	w.kubectlWithPlugin("annotate", "namespace", metav1.NamespaceSystem, api.PauseAnnotation+"-")
	wantPaused(false, "its removal")

	w.sync(syncs[0], manifest(""))
	for _, how := range syncs {
		annotate("true")
		wantPaused(true, "kubectl annotate")
		w.handToFlux(kube.Namespaces, metav1.NamespaceSystem)
		w.sync(how, manifest(""))
		wantPaused(true, how)
		annotate("false")
		wantPaused(false, "kubectl annotate")
	}

	w.succeed("pause")
	w.setMinNodes(general, 2)
	for _, annotations := range []string{"", api.PauseAnnotation + `: "false"`} {
		w.sync([]string{"replace"}, manifest(annotations))
		wantPaused(true, "sluice pause, and a sync of", annotations)
	}
	w.operate(nil, "status", 0, "PAUSED")
	w.wantResizes()
	w.succeed("resume")
	w.tickUntilSettled(server, general, 2)

	// A pause that comes from Git ends there too.
	w.sync(syncs[0], manifest(api.PauseAnnotation+`: "true"`))
	wantPaused(true, "a commit that pauses")
	w.sync(syncs[0], manifest(""))
	wantPaused(false, "its revert")
}
