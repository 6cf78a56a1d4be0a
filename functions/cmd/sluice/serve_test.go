package main

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/kube"
)

func TestServeListensWhileTheAPIServerIsDown(t *testing.T) {
	isolate(t).Close()
	url, _ := start(t, "serve")
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 503, "/v1/plan": 503} {
		if got := status(t, url+path, nil); got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
	if got := status(t, url, events.Sample(events.TypeTick)); got != http.StatusServiceUnavailable {
		t.Errorf("a tick got %d", got)
	}
}

func TestSourceFeedsServe(t *testing.T) {
	client, err := kube.NewClient(isolate(t).Config())
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("SLUICE_LOG_LEVEL", "debug")
	serveURL, log := start(t, "serve")
	t.Setenv("K_SINK", serveURL)
	sourceURL, _ := start(t, "source")
	log.await(t, "event handled", events.TypeTick)

	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "example.com/web:1"}}},
	}
	if err := client.Create(t.Context(), kube.Pods, pod, &corev1.Pod{}); err != nil {
		t.Fatal(err)
	}
	log.await(t, "event handled", events.TypePodPending)
	for _, url := range []string{serveURL, sourceURL} {
		eventually(t, url+" to be ready", func() bool { return status(t, url+"/readyz", nil) == http.StatusOK })
	}
}
