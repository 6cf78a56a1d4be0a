package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

const (
	// patience bounds every wait. Only a failing test sits it out.
	patience     = 90 * time.Second
	pollInterval = 50 * time.Millisecond
	// logTail is how many lines of each process a diagnosis quotes.
	logTail = 40
)

// poll rests for as long as its last look took, within limits. On a busy machine it would
// otherwise look without a pause, and take the CPU from what it waits for.
func poll(ctx context.Context, cond func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		began := time.Now()
		if cond() {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(max(time.Since(began), pollInterval), 5*pollInterval)):
		}
	}
}

// await ends the test unless cond comes true.
func (w *world) await(what string, cond func() bool) {
	w.t.Helper()
	if poll(w.t.Context(), cond) != nil {
		w.t.Fatalf("gave up waiting until %s", what)
	}
}

// tickUntil is await for a replica that has no source.
func (w *world) tickUntil(p *process, what string, cond func() bool) {
	w.t.Helper()
	var last reply
	if poll(w.t.Context(), func() bool { last = w.post(p, tickEvent()); return cond() }) != nil {
		w.t.Fatalf("gave up ticking until %s; the last reply was %s", what, last)
	}
}

// settled reports whether the cloud, the cluster, the Pool's status and the
// Ledger all agree on a pool's size, with nothing open and no timer running.
func (w *world) settled(pool string, size int) bool {
	w.t.Helper()
	l, status := w.ledger(), w.pool(pool).Status
	if l == nil || !l.Spec.WakeAt.IsZero() || int(status.Nodes) != size ||
		int(status.Target) != size || status.Operation != "" || status.Draining != 0 {
		return false
	}
	g := w.group(pool)
	actual, _ := w.cloud.Pool(pool)
	return g.Known() && g.Size == size && g.Target == size && g.Operation == nil && len(g.Removals) == 0 &&
		actual.Desired == size && len(w.cloud.Machines(pool)) == size && len(w.nodes(pool)) == size
}

func (w *world) awaitSettled(pool string, size int) {
	w.t.Helper()
	w.await(fmt.Sprintf("pool %s has settled at %d", pool, size), func() bool { return w.settled(pool, size) })
}

func (w *world) tickUntilSettled(p *process, pool string, size int) {
	w.t.Helper()
	w.tickUntil(p, fmt.Sprintf("pool %s has settled at %d", pool, size), func() bool { return w.settled(pool, size) })
}

// diagnosis describes the world after a failure.
func (w *world) diagnosis() string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.t.Context()), 10*time.Second)
	defer cancel()
	var b strings.Builder
	section := func(title string, err error) {
		fmt.Fprintf(&b, "\n== %s\n", title)
		if err != nil {
			fmt.Fprintln(&b, err)
		}
	}
	var l api.Ledger
	section("Ledger at "+time.Now().UTC().Format(time.RFC3339Nano), w.custom.Get(ctx, kube.Ledgers, "", api.LedgerName, &l))
	text, _ := yaml.Marshal(l.Spec)
	b.Write(text)

	var pools api.PoolList
	section("Pools", w.custom.List(ctx, kube.Pools, metav1.ListOptions{}, &pools))
	for _, p := range pools.Items {
		text, _ = yaml.Marshal(map[string]api.PoolStatus{p.Name: p.Status})
		b.Write(text)
	}
	nodes, err := w.core.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	section("Nodes", err)
	for _, n := range nodes.Items {
		fmt.Fprintln(&b, n.Name, n.Annotations, n.Spec.Taints)
	}
	pods, err := w.core.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	section("Pods", err)
	for _, p := range pods.Items {
		fmt.Fprintln(&b, p.Name, p.Status.Phase, p.Spec.NodeName)
	}
	pdbs, err := w.core.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	section("PodDisruptionBudgets", err)
	for _, pdb := range pdbs.Items {
		fmt.Fprintln(&b, pdb.Name, "allows", pdb.Status.DisruptionsAllowed, "and awaits the deletion of", pdb.Status.DisruptedPods)
	}
	section("Writes to the cloud", nil)
	for _, write := range w.cloud.Writes() {
		fmt.Fprintln(&b, write.Time.UTC().Format(time.RFC3339Nano), describe(write), write.Status, write.Refusal, write.Flaw)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.processes {
		section("Log of "+p.Name, nil)
		lines := slices.Collect(strings.Lines(p.Log()))
		// A stream of idle events would crowd out the rest.
		if len(lines) > logTail {
			lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, `"level":"DEBUG`) })
		}
		b.WriteString(strings.Join(lines[max(0, len(lines)-logTail):], ""))
	}
	return b.String()
}
