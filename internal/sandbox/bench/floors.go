package bench

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice.dev/sluice/internal/sandbox/child"
	"sluice.dev/sluice/internal/sandbox/controlplane"
)

// A floor is what a row takes with no autoscaler at all: the control plane's own part, measured in the same turn.

// setFloor gives the turn's latest figure of a measure the median of these samples.
func (t *turn) setFloor(measure string, samples ...float64) {
	for i := range t.figures {
		if t.figures[i].Measure == measure && len(samples) > 0 {
			t.figures[i].Floor = median(samples)
		}
	}
}

// timeListing returns the seconds that the API server takes to serve all Nodes and pods from its cache. Nothing is decoded.
func (w *world) timeListing(ctx context.Context) (float64, error) {
	began := time.Now()
	var lists errgroup.Group
	for _, resource := range []string{"nodes", "pods"} {
		lists.Go(func() error {
			request := w.core.CoreV1().RESTClient().Get().Resource(resource).Param("resourceVersion", "0")
			body, err := request.SetHeader("Accept-Encoding", "identity").Stream(ctx)
			if err != nil {
				return err
			}
			defer body.Close()
			_, err = io.Copy(io.Discard, body)
			return err
		})
	}
	err := lists.Wait()
	return time.Since(began).Seconds(), err
}

// startListener starts a process that receives each change to a pod as it comes, and decodes nothing.
func (t *turn) startListener() (*child.Process, error) {
	dir, err := controlplane.Locate()
	if err != nil {
		return nil, err
	}
	const watch = "/api/v1/pods?watch=true&resourceVersion=0&timeoutSeconds=600"
	listener, err := child.Start(child.Command{
		Name: "kubectl", Path: filepath.Join(dir, "kubectl"), Env: []string{"HOME=" + t.plane.Dir}, Dir: t.plane.Dir,
		LogFile: filepath.Join(t.plane.Dir, "listener.log"), OutputFile: os.DevNull,
		Args: []string{"--kubeconfig", t.plane.Kubeconfig, "--request-timeout=10m", "get", "--raw", watch},
	})
	if err != nil {
		return nil, err
	}
	t.cleanups = append(t.cleanups, listener.Kill)
	return listener, nil
}

// floorTable has the measures for which Sluice and the tuned peer both have a floor.
func floorTable(r Results) string {
	var lines strings.Builder
	for _, m := range compared {
		ours, _ := r.find(m.name, Sluice)
		theirs, _ := r.find(m.name, PeerTuned)
		if ours.Floor == 0 || theirs.Floor == 0 {
			continue
		}
		fmt.Fprintf(&lines, "| %s | %.2f | %s | %s | %s |\n", m.title, ours.Value/theirs.Value,
			m.unit.format(ours.Floor), m.unit.format(ours.Value-ours.Floor), m.unit.format(theirs.Value-theirs.Floor))
	}
	if lines.Len() == 0 {
		return ""
	}
	return "\n| Work | Sluice over tuned | Floor | Sluice, above it | Tuned peer, above its own |\n|---|---|---|---|---|\n" + lines.String()
}
