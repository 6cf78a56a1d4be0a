package fit_test

import (
	"flag"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/snapshot"
)

func TestMain(m *testing.M) {
	// The command line is read later, and wins.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// machine changes a cluster at random, and keeps the changes that still stand.
type machine struct {
	snap    *snapshot.Snapshot
	cluster *fit.Cluster
	pods    []*snapshot.Pod
	// probes has the first probe made for each class.
	probes      map[fit.Class]*fit.Probe
	changes     []func(*fit.Cluster)
	checkpoints []fit.Checkpoint
}

func (m *machine) change(do func(*fit.Cluster)) {
	m.checkpoints, m.changes = append(m.checkpoints, m.cluster.Checkpoint()), append(m.changes, do)
	do(m.cluster)
}

func (m *machine) node(t *rapid.T) int {
	return rapid.IntRange(0, len(m.cluster.Nodes())-1).Draw(t, "node")
}

func (m *machine) pod(t *rapid.T) *snapshot.Pod {
	return m.pods[rapid.IntRange(0, len(m.pods)-1).Draw(t, "pod")]
}

func (m *machine) add(t *rapid.T) {
	n := *m.cluster.Nodes()[m.node(t)].Node
	n.Name, n.Labels = "new-"+strconv.Itoa(len(m.changes)), maps.Clone(n.Labels)
	n.Labels[hostKey], n.Labels[zoneKey] = n.Name, rapid.SampledFrom([]string{"a", "b", "d"}).Draw(t, "zone")
	added := n.WithPods(n.Pods[:rapid.IntRange(0, len(n.Pods)).Draw(t, "pods")])
	m.change(func(c *fit.Cluster) { c.Add(added) })
}

func (m *machine) rollback(t *rapid.T) {
	if len(m.checkpoints) > 0 {
		i := len(m.checkpoints) - rapid.IntRange(1, len(m.checkpoints)).Draw(t, "steps")
		m.cluster.Rollback(m.checkpoints[i])
		m.checkpoints, m.changes = m.checkpoints[:i], m.changes[:i]
	}
}

// check asks about one pod only, so that counting begins at any point of the history.
func (m *machine) check(t *rapid.T) {
	pod := m.pod(t)
	class := m.cluster.ClassOf(pod)
	if m.probes[class] == nil {
		m.probes[class] = m.cluster.Probe(pod)
	}
	replayed := fit.New(m.snap, m.snap.Nodes)
	for _, do := range m.changes {
		do(replayed)
	}
	var flat []*snapshot.Node
	bindsClaims := false
	for _, n := range m.cluster.Nodes() {
		if n.Removed {
			flat = append(flat, drained(n.Node))
			continue
		}
		flat = append(flat, n.WithPods(slices.Concat(n.Pods, n.Placed)))
		bindsClaims = bindsClaims || slices.ContainsFunc(n.Placed, m.bindsClaims)
	}
	rebuilt := fit.New(m.snap, flat)
	probe := m.probes[class]
	for i, n := range m.cluster.Nodes() {
		got := probe.Fits(n)
		if want := verdictOf(replayed.Probe(pod), replayed.Nodes()[i]); verdictOf(probe, n) != want {
			t.Fatalf("%s %s on %s, but without the detours it %s", pod.Name, verdictOf(probe, n), n.Name, want)
		}
		if n.Removed {
			if got || probe.FitsByPreempting(n, math.MaxInt32) {
				t.Fatalf("%s fits on the removed node %s", pod.Name, n.Name)
			}
			continue
		}
		if want := rebuilt.Probe(pod).Fits(rebuilt.Nodes()[i]); got != want && !bindsClaims {
			t.Fatalf("Fits(%s, %s) is %t, but %t in a new cluster of the same pods", pod.Name, n.Name, got, want)
		}
		if why := probe.Why(n); got != (why == nil) {
			t.Fatalf("Fits(%s, %s) is %t, and Why is %v", pod.Name, n.Name, got, why)
		}
		suits := probe.Suits(n.Node) && n.Free.Lacks(&pod.Shape.Requests) == ""
		if probe.Plain() && got != suits || got && probe.Blocked() != nil || got && !suits && !m.bindsClaims(pod) {
			t.Fatalf("Fits(%s, %s) is %t; suits with capacity %t, plain %t, blocked %v",
				pod.Name, n.Name, got, suits, probe.Plain(), probe.Blocked())
		}
	}
}

// drained returns a node as the scheduler sees it at the end of its drain.
func drained(n *snapshot.Node) *snapshot.Node {
	empty := n.WithPods(nil)
	empty.Taints = append(slices.Clone(n.Taints), corev1.Taint{
		Key: api.DrainTaint, Value: "id", Effect: corev1.TaintEffectNoSchedule,
	})
	return empty
}

// bindsClaims reports whether placing the pod leaves a trace that a list of pods does not show.
func (m *machine) bindsClaims(pod *snapshot.Pod) bool {
	if len(pod.Shape.Claims) > 0 {
		return true
	}
	return pod.Mounts != nil && (len(pod.Mounts.Templates) > 0 || slices.ContainsFunc(pod.Mounts.PVCs, func(name string) bool {
		claim := m.snap.PVC(pod.Namespace, name)
		return claim != nil && !claim.Bound
	}))
}

func TestAnyHistoryGivesTheVerdictsOfANewCluster(t *testing.T) {
	for th := range themes {
		rapid.Check(t, func(t *rapid.T) {
			first := rapid.SampledFrom([]int{0, 0, 0, firstDeviceSeed}).Draw(t, "first")
			snap := generate(int(th) + int(themes)*(first+rapid.IntRange(0, 1000).Draw(t, "case"))).snapshot()
			m := &machine{snap: snap, pods: slices.Clone(snap.Unbound), probes: map[fit.Class]*fit.Probe{}}
			for _, n := range snap.Nodes {
				m.pods = append(m.pods, n.Pods...)
			}
			m.cluster = fit.New(snap, snap.Nodes)
			place := func(t *rapid.T) {
				pod, i := m.pod(t), m.node(t)
				m.change(func(c *fit.Cluster) { c.Place(pod, c.Nodes()[i]) })
			}
			t.Repeat(map[string]func(*rapid.T){
				"": m.check, "add": m.add, "rollback": m.rollback, "place": place, "place more": place,
				"remove": func(t *rapid.T) {
					i := m.node(t)
					m.change(func(c *fit.Cluster) { c.Remove(c.Nodes()[i]) })
				},
				"restore": func(t *rapid.T) {
					i := m.node(t)
					m.change(func(c *fit.Cluster) { c.Restore(c.Nodes()[i]) })
				},
			})
		})
	}
}
