package kube_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/kube"
)

func TestFirstRequestsShareOneConnectionAndRunSideBySide(t *testing.T) {
	const requests = 16
	var (
		connections       atomic.Int32
		arrived, finished sync.WaitGroup
	)
	arrived.Add(requests)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived.Done()
		arrived.Wait()
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, node("a", 1))
	}))
	server.EnableHTTP2 = true
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.StartTLS()
	defer server.Close()
	client, err := kube.NewClient(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil {
		t.Fatal(err)
	}
	for range requests {
		finished.Go(func() {
			if err := client.Get(t.Context(), kube.Nodes, "", "a", kube.Nodes.New()); err != nil {
				t.Error(err)
			}
		})
	}
	finished.Wait()
	if connections.Load() != 1 {
		t.Errorf("%d connections were opened, want 1", connections.Load())
	}
}
