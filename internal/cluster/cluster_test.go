package cluster_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/memcluster"
	"sluice.dev/sluice/internal/snapshot"
)

func node(name string) *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}} }

func pod(name, on string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: corev1.PodSpec{NodeName: on}}
}

// sketch writes a snapshot as "node[pods] ... unbound[pods] orphaned[pods]".
func sketch(snap *snapshot.Snapshot) string {
	var parts []string
	add := func(place string, pods []*snapshot.Pod, always bool) {
		var names []string
		for _, p := range pods {
			names = append(names, p.Name)
		}
		if always || len(pods) > 0 {
			parts = append(parts, place+"["+strings.Join(names, ",")+"]")
		}
	}
	for _, n := range snap.Nodes {
		add(n.Name, n.Pods, true)
	}
	add("unbound", snap.Unbound, false)
	add("orphaned", snap.OnUnknownNodes, false)
	return strings.Join(parts, " ")
}

func TestSnapshotsFollowPodsAndNeverChangeAfterwards(t *testing.T) {
	finished := pod("q", "m")
	finished.Status.Phase = corev1.PodSucceeded
	s := cluster.NewStore()
	var snaps []*snapshot.Snapshot
	for _, obj := range []kube.Object{pod("q", "m"), node("n"), node("m"), pod("p", ""), pod("p", "m"), finished} {
		s.Put(obj)
		snaps = append(snaps, s.Snapshot())
	}
	var got []string
	for _, snap := range snaps {
		got = append(got, sketch(snap))
	}
	want := []string{"orphaned[q]", "n[] orphaned[q]", "m[q] n[]", "m[q] n[] unbound[p]", "m[p,q] n[]", "m[p] n[]"}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// world is a cluster with the node a, and a cache whose watches start only after release.
type world struct {
	*cluster.Cache
	t       *testing.T
	server  *memcluster.Cluster
	typed   kubernetes.Interface
	release func()
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func newWorld(t *testing.T) *world {
	t.Parallel()
	w, released := &world{t: t}, make(chan struct{})
	w.release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(w.release)
	var err error
	w.server, err = memcluster.Start(memcluster.Options{Manual: true})
	w.must(err)
	t.Cleanup(w.server.Close)
	w.typed = kubernetes.NewForConfigOrDie(w.server.Config())
	w.add("a")
	config := w.server.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport(func(req *http.Request) (*http.Response, error) {
			if req.URL.Query().Has("watch") {
				<-released
			}
			return next.RoundTrip(req)
		})
	})
	client, err := kube.NewClient(config)
	w.must(err)
	w.Cache = cluster.Watch(t.Context(), client)
	w.must(w.AwaitReady(t.Context()))
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) add(name string) kube.Version {
	n, err := w.typed.CoreV1().Nodes().Create(w.t.Context(), node(name), metav1.CreateOptions{})
	w.must(err)
	return kube.ParseVersion(n.ResourceVersion)
}

func (w *world) deleteA() {
	w.must(w.typed.CoreV1().Nodes().Delete(w.t.Context(), "a", metav1.DeleteOptions{}))
}

// eventually gives a wait that may give up on a busy machine more tries.
func (w *world) eventually(wait func() error) {
	w.t.Helper()
	err := wait()
	for end := time.Now().Add(30 * time.Second); err != nil && time.Now().Before(end); {
		err = wait()
	}
	w.must(err)
}

func TestRelistForgetsWhatWasDeletedInTheGap(t *testing.T) {
	w := newWorld(t)
	w.deleteA()
	version := w.add("b")
	w.server.Compact()
	w.release()
	w.eventually(func() error { return w.AwaitVersion(t.Context(), kube.Nodes, version) })
	if got := sketch(w.View().Snapshot); got != "b[]" {
		t.Errorf("got %s, want b alone", got)
	}
}

func TestEveryWaitGivesUpOnACacheThatIsBehindAndEndsOnceItIsNot(t *testing.T) {
	for name, prepare := range map[string]func(*world) func() error{
		"a version": func(w *world) func() error {
			v := w.add("b")
			return func() error { return w.AwaitVersion(w.t.Context(), kube.Nodes, v) }
		},
		"an object without a version": func(w *world) func() error {
			w.add("b")
			return func() error { return w.AwaitObject(w.t.Context(), kube.Nodes, "", "b", 0) }
		},
		"a deleted object": func(w *world) func() error {
			w.deleteA()
			return func() error { return w.AwaitObject(w.t.Context(), kube.Nodes, "", "a", 0) }
		},
		"a kind that lost an object": func(w *world) func() error {
			w.deleteA()
			return func() error { return w.AwaitAll(w.t.Context(), kube.Nodes) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			wait := prepare(w)
			if err := wait(); err == nil || !strings.Contains(err.Error(), "behind") {
				t.Errorf("got %v, want to hear that the cache is behind", err)
			}
			w.release()
			w.eventually(wait)
		})
	}
}

func TestChangeThatNoPlanCouldTellKeepsTheGeneration(t *testing.T) {
	w := newWorld(t)
	w.release()
	for _, step := range []struct {
		patch   string
		matters bool
	}{{`{"metadata":{"annotations":{"note":"x"}}}`, false}, {`{"metadata":{"labels":{"zone":"x"}}}`, true}} {
		before := w.Generation()
		w.must(w.typed.CoreV1().RESTClient().Patch("application/merge-patch+json").Resource("nodes").Name("a").
			Body([]byte(step.patch)).Do(t.Context()).Error())
		w.eventually(func() error { return w.AwaitObject(t.Context(), kube.Nodes, "", "a", 0) })
		if moved := w.Generation() != before; moved != step.matters {
			t.Errorf("after %s, the generation moved: %t", step.patch, moved)
		}
	}
}
