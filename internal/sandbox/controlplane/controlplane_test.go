package controlplane

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"sluice.dev/sluice/internal/sandbox/child"
)

const widgetCRD = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func TestRealControlPlane(t *testing.T) {
	ctx := t.Context()
	plane := ForTest(t, Options{Users: []User{{Name: "counted"}, {Name: "guest", Restricted: true}}})
	must(t, plane.InstallCRDs(ctx, fstest.MapFS{"crds/widget.yaml": {Data: []byte(widgetCRD)}}))
	widgetsFor := func(kubeconfig string) dynamic.ResourceInterface {
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		must(t, err)
		return dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{
			Group: "example.com", Version: "v1", Resource: "widgets",
		})
	}
	widgets := widgetsFor(plane.Kubeconfig)
	widget := &unstructured.Unstructured{}
	widget.SetGroupVersionKind(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"})
	widget.SetName("a")
	_, err := widgets.Create(ctx, widget, metav1.CreateOptions{})
	must(t, err)

	t.Run("only a user's own requests are counted", func(t *testing.T) {
		guest, err := plane.Account("guest")
		must(t, err)
		if _, err := widgetsFor(guest.Kubeconfig).Get(ctx, "a", metav1.GetOptions{}); !apierrors.IsForbidden(err) {
			t.Errorf("restricted user got %v, want Forbidden", err)
		}
		counted, err := plane.Account("counted")
		must(t, err)
		_, err = widgetsFor(counted.Kubeconfig).Get(ctx, "a", metav1.GetOptions{})
		must(t, err)
		got, err := plane.Requests("counted")
		must(t, err)
		want := Request{Verb: "get", URI: "/apis/example.com/v1/widgets/a", Resource: "widgets", Name: "a"}
		if len(got) != 1 || got[0] != want {
			t.Errorf("got %+v, want only %+v", got, want)
		}
	})

	t.Run("data outlives the API server", func(t *testing.T) {
		plane.StopAPIServer()
		if err := plane.answers("/readyz")(ctx); err == nil {
			t.Fatal("a stopped API server answered")
		}
		taken, err := net.Listen("tcp4", fmt.Sprintf("127.0.0.1:%d", plane.apiPort))
		must(t, err)
		go refuse(taken)
		if err := plane.StartAPIServer(ctx); !errors.Is(err, errPortTaken) {
			t.Errorf("got %v, want the port clash recognised", err)
		}
		must(t, taken.Close())
		must(t, plane.StartAPIServer(ctx))
		_, err = widgets.Get(ctx, "a", metav1.GetOptions{})
		must(t, err)
	})

	t.Run("Stop leaves nothing behind", func(t *testing.T) {
		children := append([]*child.Process{plane.apiServer, plane.scheduler}, plane.others...)
		if len(children) != len(binaries) {
			t.Fatalf("%d processes run, want %d", len(children), len(binaries))
		}
		must(t, plane.Stop())
		for _, proc := range children {
			if err := proc.Signal(syscall.Signal(0)); !errors.Is(err, os.ErrProcessDone) {
				t.Errorf("%s is still there: %v", proc.Name, err)
			}
		}
		if _, err := os.Stat(plane.Dir); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("the work directory is still there: %v", err)
		}
	})
}

func TestAPIServerAloneAcceptsPods(t *testing.T) {
	plane := ForTest(t, Options{NoScheduler: true, NoControllerManager: true})
	if len(plane.others) != 1 || plane.scheduler != nil {
		t.Errorf("%d processes run beside the API server, want only etcd", len(plane.others))
	}
	_, err := corev1client.NewForConfigOrDie(plane.Config()).Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "a"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}, metav1.CreateOptions{})
	must(t, err)
}

func refuse(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		conn.Close()
	}
}

// scripts makes a directory in which every binary is the given shell script.
func scripts(t *testing.T, body string) string {
	t.Helper()
	root := t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, "bin"), 0o700))
	for _, name := range binaries {
		must(t, os.WriteFile(filepath.Join(root, "bin", name), []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	}
	return root
}

func TestFailedStartQuotesTheLog(t *testing.T) {
	_, err := Start(t.Context(), Options{BinDir: scripts(t, "echo disk on fire; exit 3")})
	wantError(t, err, "etcd exited while starting (exit status 3)")
	wantError(t, err, "disk on fire")
}

func TestPortClashIsRetried(t *testing.T) {
	script := "if [ -e tried ]; then echo second attempt; else : >tried; echo bind: address already in use; fi; exit 1"
	_, err := Start(t.Context(), Options{BinDir: scripts(t, script)})
	wantError(t, err, "second attempt")
}

func TestLocateSaysWhatIsMissing(t *testing.T) {
	root := scripts(t, "")
	bin := filepath.Join(root, "bin")
	for _, dir := range []string{root, bin} {
		t.Setenv(EnvVar, dir)
		if got, err := Locate(); err != nil || got != bin {
			t.Errorf("Locate in %s = %q, %v; want %q", dir, got, err, bin)
		}
	}
	must(t, os.Remove(filepath.Join(bin, schedulerBinary)))
	_, err := Locate()
	wantError(t, err, EnvVar+": no executable kube-scheduler in")
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	_, err := Start(t.Context(), Options{Users: []User{{Name: "a,b"}}})
	wantError(t, err, `user name "a,b"`)
	_, err = readCRDs(fstest.MapFS{"pod.yaml": {Data: []byte("kind: Pod")}})
	wantError(t, err, `pod.yaml holds a "Pod"`)
	_, err = readCRDs(fstest.MapFS{})
	wantError(t, err, "no *.yaml file")
}

// verdict records how a test would have ended.
type verdict struct {
	testing.TB
	ended chan string
}

func (v verdict) Skipf(format string, args ...any) {
	v.ended <- "skip: " + fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func (v verdict) Fatalf(format string, args ...any) {
	v.ended <- "fail: " + fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestMissingControlPlaneSkipsExceptInCI(t *testing.T) {
	t.Setenv(EnvVar, "")
	for ci, want := range map[string]string{"": "skip: ", "true": "fail: "} {
		t.Setenv("CI", ci)
		v := verdict{t, make(chan string)}
		var apart sync.WaitGroup // verdict ends that goroutine, not the test
		t.Cleanup(apart.Wait)
		apart.Go(func() { ForTest(v, Options{}) })
		if got := <-v.ended; !strings.HasPrefix(got, want) || !strings.Contains(got, "make test") {
			t.Errorf("CI=%q: got %q, want %q and how to get one", ci, got, want)
		}
	}
}
