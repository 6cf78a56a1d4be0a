package kube

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/sandbox/controlplane"
)

// BenchmarkFirstListing lists 10,000 pods from a real API server: our way, and client-go's two.
// held-MiB is the most live heap that a listing holds, for a follower that keeps nothing.
func BenchmarkFirstListing(b *testing.B) {
	const pods = 10_000
	plane := controlplane.ForTest(b, controlplane.Options{NoScheduler: true, NoControllerManager: true})
	config := plane.Config()
	config.DisableCompression = true // it would slow client-go's ways alone
	client, err := NewClient(config)
	if err != nil {
		b.Fatal(err)
	}
	createPods(b, client, pods)

	listWhole := func(ctx context.Context, kind *Kind, _ string, add func(Object)) (Version, error) {
		list := kind.NewList()
		if err := client.List(ctx, kind, metav1.ListOptions{ResourceVersion: "0"}, list); err != nil {
			return 0, err
		}
		return 0, eachItem(list, add)
	}
	for _, way := range []struct {
		name string
		list listFunc
	}{{"streamed", client.listCached}, {"whole", listWhole}, {"paged", client.listPaged}} {
		b.Run(way.name, func(b *testing.B) {
			listAll := func(each func(listed int)) {
				listed := 0
				_, err := way.list(b.Context(), Pods, "", func(Object) {
					listed++
					each(listed)
				})
				if err != nil || listed != pods {
					b.Fatalf("listed %d pods: %v", listed, err)
				}
			}
			before, held := liveMiB(), 0.0
			listAll(func(listed int) {
				if listed%pageSize == 1 {
					held = max(held, liveMiB()-before)
				}
			})
			for b.Loop() {
				listAll(func(int) {})
			}
			b.ReportMetric(held, "held-MiB")
		})
	}
}

func createPods(b *testing.B, client *Client, count int) {
	resources := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{"cpu": resource.MustParse("100m"), "memory": resource.MustParse("1Gi")},
	}
	var creations errgroup.Group
	creations.SetLimit(32)
	for i := range count {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "default", Name: fmt.Sprint("web-", i), Labels: map[string]string{"app": "web"},
			},
			Spec: corev1.PodSpec{
				NodeName:   fmt.Sprint("node-", i/10),
				Containers: []corev1.Container{{Name: "web", Image: "web", Resources: resources}},
			},
		}
		creations.Go(func() error { return client.Create(b.Context(), Pods, pod, pod) })
	}
	if err := creations.Wait(); err != nil {
		b.Fatal(err)
	}
}

func liveMiB() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// BenchmarkFirstRequests makes a start's requests to a real API server, from a client without a connection.
func BenchmarkFirstRequests(b *testing.B) {
	const requests = 22
	plane := controlplane.ForTest(b, controlplane.Options{NoScheduler: true, NoControllerManager: true})
	for _, way := range []string{"one-connection", "client-go"} {
		b.Run(way, func(b *testing.B) {
			for b.Loop() {
				config := plane.Config()
				config.Dial = (&net.Dialer{}).DialContext // or client-go would reuse its last transport
				if way == "one-connection" {
					config.Wrap(newFirstDial)
				}
				client, err := rest.HTTPClientFor(config)
				if err != nil {
					b.Fatal(err)
				}
				var listings errgroup.Group
				for range requests {
					listings.Go(func() error { return get(client, config.Host+"/api/v1/limitranges?limit=1000") })
				}
				if err := listings.Wait(); err != nil {
					b.Fatal(err)
				}
				utilnet.CloseIdleConnectionsFor(client.Transport)
			}
		})
	}
}

func get(client *http.Client, url string) error {
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("get %s: %s", url, response.Status)
	}
	return nil
}
