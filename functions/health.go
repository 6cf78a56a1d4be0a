package functions

import (
	"fmt"
	"net/http"
)

// Health serves the probes, under both Kubernetes' and Knative Functions' names.
// Liveness never depends on the API server: a restart would not bring it back.
func Health(ready func() error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch r.URL.Path {
		case "/healthz", "/health/liveness":
		case "/readyz", "/health/readiness":
			err = ready()
		default:
			refuse(w, http.StatusNotFound, fmt.Errorf("nothing is served at %s", r.URL.Path))
			return
		}
		if !allow(w, r, http.MethodGet, http.MethodHead) {
			return
		}
		if err != nil {
			refuse(w, http.StatusServiceUnavailable, err)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}
