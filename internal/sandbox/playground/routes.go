package playground

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/sandbox/world"
)

// maxReplicas is far beyond what the pools hold, and keeps a slip of the finger from filling memory.
const maxReplicas = 500

// controls are the routes that only the sandbox has.
type controls struct {
	world *world.World
	// touched is called whenever the newcomer has set the world in motion.
	touched func()
}

// routes serves the controls under /sandbox, and the product everywhere else.
func routes(w *world.World, touched func()) http.Handler {
	c := controls{w, touched}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /sandbox", c.show)
	mux.HandleFunc("GET /sandbox/{$}", c.show)
	mux.HandleFunc("POST /sandbox/scale/{deployment}/{replicas}", c.scale)
	mux.HandleFunc("POST /sandbox/remove/{node}", c.remove)
	product := w.Handler()
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/sandbox") {
			mux.ServeHTTP(rw, r)
			return
		}
		product.ServeHTTP(rw, r)
		if o := events.Outcome(rw.Header().Get(events.OutcomeHeader)); o == events.OutcomeDecided || o == events.OutcomeNoChange {
			touched()
		}
	})
}

func (c controls) show(w http.ResponseWriter, r *http.Request) {
	state, err := c.world.Look(r.Context())
	if err != nil {
		fail(w, err)
		return
	}
	reply(w, state.String())
}

func (c controls) scale(w http.ResponseWriter, r *http.Request) {
	name, ok := objectName(w, r, "deployment")
	if !ok {
		return
	}
	replicas, err := strconv.Atoi(r.PathValue("replicas"))
	if err != nil || replicas < 0 || replicas > maxReplicas {
		http.Error(w, fmt.Sprintf("replicas is %.60q: want a number from 0 to %d", r.PathValue("replicas"), maxReplicas),
			http.StatusBadRequest)
		return
	}
	if err := c.world.Scale(r.Context(), name, replicas); err != nil {
		fail(w, err)
		return
	}
	c.touched()
	reply(w, fmt.Sprintf("%s/%s is scaled to %d. GET /sandbox shows the pool follow.\n", world.Namespace, name, replicas))
}

func (c controls) remove(w http.ResponseWriter, r *http.Request) {
	name, ok := objectName(w, r, "node")
	if !ok {
		return
	}
	if err := c.world.RequestRemoval(r.Context(), name); err != nil {
		fail(w, err)
		return
	}
	c.touched()
	reply(w, name+" is annotated sluice.dev/remove. If it stays, GET /v1/plan says why.\n")
}

// objectName answers 400 unless the path's segment could name a Kubernetes object.
func objectName(w http.ResponseWriter, r *http.Request, segment string) (string, bool) {
	name := r.PathValue(segment)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		http.Error(w, fmt.Sprintf("%.60q cannot name a %s: GET /sandbox lists them", name, segment), http.StatusBadRequest)
		return "", false
	}
	return name, true
}

func reply(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	fmt.Fprint(w, text)
}

func fail(w http.ResponseWriter, err error) {
	if apierrors.IsNotFound(err) {
		http.Error(w, display.Escape(err.Error())+": GET /sandbox lists what there is", http.StatusNotFound)
		return
	}
	http.Error(w, display.Escape(err.Error()), http.StatusServiceUnavailable)
}
