package fit_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// replica is a pod of one of many apps. Of every ten apps, one avoids itself by
// host, one spreads over zones, one over zones and hosts, and one labels each pod apart.
func replica(app, i int, node string) *corev1.Pod {
	name := fmt.Sprint("app-", app)
	p := newPod(fmt.Sprint(name, "-", i), node, "app", name, "tier", "backend", "revision", fmt.Sprint(app*7919))
	p.Namespace = fmt.Sprint("team-", app%37)
	p.Spec.Containers[0].Resources.Requests = amounts("cpu", fmt.Sprint(50+app%100, "m"), "memory", "256Mi")
	switch app % 10 {
	case 0:
		avoiding(p, term(hostKey, "app", name))
	case 1:
		spreading(p, zoneKey, "app", name)
	case 2:
		spreading(spreading(p, zoneKey, "app", name), hostKey, "app", name)
	case 3:
		p.Labels["index"] = fmt.Sprint(i)
	}
	if app%4 == 0 {
		p.Spec.NodeSelector = set("pool", fmt.Sprint(app%20))
	}
	return p
}

// large has 5,000 nodes with 150,000 pods of 1,000 apps, and 10,000 waiting pods of 100 of them.
var large = sync.OnceValue(func() *snapshot.Snapshot {
	store, random := cluster.NewStore(), rand.New(rand.NewPCG(1, 1))
	for i := range 5000 {
		name := fmt.Sprint("node-", i)
		store.Put(newNode(name, zoneKey, fmt.Sprint(i%3), "pool", fmt.Sprint(i%20)))
		for j := range 30 {
			store.Put(replica(random.IntN(1000), i*30+j, name))
		}
	}
	for i := range 10000 {
		store.Put(replica(i%100, 150000+i, ""))
	}
	return store.Snapshot()
})

// BenchmarkPlaceWaitingPods tries every class on every node, and adds nodes of 20 pools for the rest.
func BenchmarkPlaceWaitingPods(b *testing.B) {
	snap := large()
	for b.Loop() {
		c := fit.New(snap, snap.Nodes)
		var order []fit.Class
		classes := map[fit.Class][]*snapshot.Pod{}
		for _, pod := range snap.Unbound {
			class := c.ClassOf(pod)
			if classes[class] == nil {
				order = append(order, class)
			}
			classes[class] = append(classes[class], pod)
		}
		placed := 0
		for _, class := range order {
			pods := classes[class]
			probe := c.Probe(pods[0])
			fill := func(n *fit.Node) {
				for probe.Fits(n) && len(pods) > 0 {
					c.Place(pods[0], n)
					pods, placed = pods[1:], placed+1
				}
			}
			for _, n := range c.Nodes() {
				fill(n)
			}
			for i := 0; len(pods) > 0 && i < 2000; i++ {
				template := *snap.Nodes[i%60].WithPods(nil)
				template.Name, template.Labels = fmt.Sprint("new-", len(c.Nodes())), maps.Clone(template.Labels)
				template.Labels[hostKey] = template.Name
				checkpoint := c.Checkpoint()
				n := c.Add(&template)
				fill(n)
				if len(n.Placed) == 0 {
					c.Rollback(checkpoint)
				}
			}
		}
		b.ReportMetric(float64(placed), "placed")
	}
}

// BenchmarkOneWaitingPod tries a pod with two spread constraints on every node.
func BenchmarkOneWaitingPod(b *testing.B) {
	snap := *large()
	snap.Unbound = []*snapshot.Pod{new(snapshot.Interner).PodOf(replica(2, 0, ""))}
	for b.Loop() {
		c := fit.New(&snap, snap.Nodes)
		probe, fitting := c.Probe(snap.Unbound[0]), 0
		for _, n := range c.Nodes() {
			if probe.Fits(n) {
				fitting++
			}
		}
		b.ReportMetric(float64(fitting), "fitting")
	}
}

// BenchmarkVacateNodes tries to empty each node in turn into the others.
func BenchmarkVacateNodes(b *testing.B) {
	snap := large()
	for b.Loop() {
		c := fit.New(snap, snap.Nodes)
		nodes, probes, next, vacated := c.Nodes(), map[fit.Class]*fit.Probe{}, map[fit.Class]int{}, 0
		move := func(pod *snapshot.Pod) bool {
			class := c.ClassOf(pod)
			if probes[class] == nil {
				probes[class] = c.Probe(pod)
			}
			// Each class goes on from where it last found capacity, and gives up after one lap without.
			probe, start := probes[class], next[class]
			for i := 0; start >= 0 && i < len(nodes); i++ {
				at := (start + i) % len(nodes)
				if n := nodes[len(nodes)-1-at]; probe.Fits(n) {
					c.Place(pod, n)
					next[class] = at
					return true
				}
			}
			next[class] = -1
			return false
		}
	candidates:
		for _, n := range nodes {
			if len(n.Placed) > 0 {
				continue
			}
			checkpoint := c.Checkpoint()
			c.Remove(n)
			for _, pod := range n.Pods {
				if !move(pod) {
					c.Rollback(checkpoint)
					continue candidates
				}
			}
			vacated++
		}
		b.ReportMetric(float64(vacated), "vacated")
	}
}
