package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

func (w *world) wantResize(text, want string) {
	w.t.Helper()
	resizes := w.decodePlan(text).Resizes
	if len(resizes) != 1 || resize(resizes[0].Pool, resizes[0].From, resizes[0].To, resizes[0].Remove...) != want {
		w.t.Errorf("the plan has the resizes %+v, want %s", resizes, want)
	}
}

// plan returns what a successful `sluice plan` prints.
func (w *world) plan(args ...string) string {
	w.t.Helper()
	p := w.run(nil, append([]string{"plan"}, args...)...)
	w.check(p.wait())
	return p.Output()
}

// whatIf returns the plan, as JSON, with one object laid over the cluster.
func (w *world) whatIf(object runtime.Object) string {
	w.t.Helper()
	manifest, err := yaml.Marshal(object)
	w.check(err)
	file := filepath.Join(w.t.TempDir(), "manifest.yaml")
	w.check(os.WriteFile(file, manifest, 0o600))
	return w.plan("-f", file, "-o", "json")
}

func TestALivePlanShowsWhatAPassWouldDoAndChangesNothing(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1)})
	w.addPool(general, api.PoolSpec{})
	w.occupy(w.nodes(general)...)
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: "job"}, Spec: podSpec(wholeNode),
	}
	look := func(name, want string, plan func(w *world) string) {
		w.step(name, func(w *world) { w.wantNoChange(func() { w.wantResize(plan(w), want) }) })
	}
	look("before there is a Ledger", resize(general, 1, 2), func(w *world) string { return w.whatIf(pod) })

	w.tickUntilSettled(w.serve(), general, 1)
	pending := w.addPendingPod("web")
	server := w.serve() // it starts with the pod in its caches
	look("the cluster alone", resize(general, 1, 2), func(w *world) string { return w.plan("-o", "json") })
	look("over HTTP", resize(general, 1, 2), func(w *world) string { return w.get(server, "/v1/plan").body })
	look("a pod from a file", resize(general, 1, 3), func(w *world) string { return w.whatIf(pod) })
	look("a Deployment from a file", resize(general, 1, 5), func(w *world) string {
		return w.whatIf(deployment("batch", 3, pod.Spec))
	})
	w.wantNoChange(func() {
		if text := w.plan(); !strings.Contains(text, "general: 1 -> 2") ||
			!strings.Contains(text, string(events.CodePendingPods)) {
			t.Errorf("the plan as text lacks the resize or its reason:\n%s", text)
		}
	})

	w.wantResize(w.deliver(server, pending).body, resize(general, 1, 2))
	w.wantResizes(resize(general, 1, 2))
}
