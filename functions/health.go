package functions

import (
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
)

// Health serves the probes, under both Kubernetes' and Knative Functions' names.
// Liveness never depends on the API server: a restart would not bring it back.
// Why it is not ready is logged, and replied only to a trusted caller.
func Health(ready func() error, trusted func(*http.Request) bool, log *slog.Logger) http.Handler {
	var logged atomic.Value
	check := func() error {
		err := ready()
		state := fmt.Sprint(err)
		previous := logged.Swap(state)
		if err != nil && previous != state {
			log.Info("not ready", "error", err)
		}
		return err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch r.URL.Path {
		case "/healthz", "/health/liveness":
		case "/readyz", "/health/readiness":
			err = check()
		default:
			refuse(w, http.StatusNotFound, fmt.Errorf("nothing is served at %s", r.URL.Path))
			return
		}
		if !allow(w, r, http.MethodGet, http.MethodHead) {
			return
		}
		if err != nil {
			unavailable(w, err, trusted(r))
			return
		}
		fmt.Fprintln(w, "ok")
	})
}
