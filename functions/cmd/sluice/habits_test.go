package main

import (
	"bytes"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish/history"
)

func TestThePluginNamesItselfAndCompletesNames(t *testing.T) {
	client, err := kube.NewClient(isolate(t).Config())
	if err != nil {
		t.Fatal(err)
	}
	for _, obj := range []kube.Object{
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}},
		&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c"}}},
		},
		&api.Pool{ObjectMeta: metav1.ObjectMeta{Name: "general"}},
	} {
		if err := client.Create(t.Context(), kube.KindOf(obj), obj, obj); err != nil {
			t.Fatal(err)
		}
	}
	if err := history.Append(t.Context(), client, []api.Removal{{Node: "n0"}, {Node: "n\n2"}}); err != nil {
		t.Fatal(err)
	}
	as := func(program, line string) string {
		var out bytes.Buffer
		cmd := invokedAs("/bin/"+program, strings.Split(line, " "))
		cmd.SetOut(&out)
		cmd.SetErr(io.Discard)
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	if help := as("kubectl-sluice", "status --help"); !strings.Contains(help, "kubectl sluice status [flags]") {
		t.Errorf("got %s", help)
	}
	for line, want := range map[string]string{
		"explain ":      "deployment/ job/ node/ pod/ pool/ statefulset/ :6",
		"explain pool/": "pool/general :4", "history ": "n0 n1 :4", "history --pool ": "general :4",
		"explain node/":   "node/n0 node/n1 :4",
		"explain node n1": "n1 :4", "explain pod/def": "pod/default/ :6",
		"explain pod/default/": "pod/default/web :4", "explain -n default pod/": "pod/web :4",
		"explain pod ": "web :4", "explain node/n1 ": ":4",
		"takeover --retire ": "general :4", "discover -o ": "yaml json :4",
	} {
		if got := strings.Join(strings.Fields(as("kubectl_complete-sluice", line)), " "); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestOperatorsCommandsNameWhatIsWrongWithTheirInput(t *testing.T) {
	isolate(t)
	for line, want := range map[string]string{
		"explain": "want pod/NAMESPACE/NAME", "explain svc/a": "want pod/",
		"explain node/a/b": "want pod/", "explain po web -n shop": `no pod "shop/web"`,
		"explain no/x": `no Node "x"`, "status -o wide": "not one of text, json and yaml", "status --context nowhere": "nowhere",
		"explain pool/x": `no Pool "x"`, "explain deployment.apps/x": `no Deployment "default/x"`, "explain jobs.apps/x": "want pod/",
		"nodes -l a=(": "--selector", "nodes -w --offline -f x": "--watch follows", "status --fixes -w": "none of the others",
		"history -f x": "add --offline", "history --since -1h": "negative", "status --offline": "needs at least one -f",
		"discover": "no cloud is configured", "discover --autoscaler a/b": "no Deployment",
		"doctor --service-account x": "NAMESPACE/NAME", "status -l a=(": "--selector",
	} {
		if _, err := run(t, "", strings.Fields(line)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}
