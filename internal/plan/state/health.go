package state

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/template"
	"sluice.dev/sluice/internal/snapshot"
)

// rebootTime is how long after it has registered a node may be silent and still count as starting. Some reboot once.
const rebootTime = 4 * time.Minute

// Down reports whether the node should be serving and is not.
func (n *Node) Down() bool { return !n.Ready && !n.Starting }

// Dead reports whether the node has been down for its pool's unreadyAfter. Nothing counts on its return.
func (n *Node) Dead() bool { return n.dead }

// judgeHealth notes which nodes of pools are dead, and which pools are down.
func (c *Cluster) judgeHealth() {
	byPool, byZone := map[*Pool]health{}, map[string]health{}
	for _, n := range c.Nodes {
		if n.Pool == nil || n.Starting || n.Leaving() && n.Ready || n.pastRecall() {
			continue
		}
		n.dead = n.Down() && !c.Await(n.ReadySince.Add(n.Pool.ScaleDown.UnreadyAfter))
		zone := n.Labels[corev1.LabelTopologyZone]
		byPool[n.Pool] = byPool[n.Pool].with(n)
		byZone[zone] = byZone[zone].with(n)
	}
	for _, p := range c.Pools {
		p.health = byPool[p]
		zone := p.nextNode().Labels[corev1.LabelTopologyZone]
		if zone != "" && byZone[zone].mostlyDown() {
			p.health = byZone[zone]
		}
	}
}

// pastRecall reports whether the node has been handed to the provider, so that it is unready for a known reason.
func (n *Node) pastRecall() bool {
	r := n.Removal()
	return r != nil && !r.Cancellable()
}

// health counts the nodes of a pool or a zone.
type health struct{ nodes, down int }

func (h health) with(n *Node) health {
	h.nodes++
	if n.Down() {
		h.down++
	}
	return h
}

func (h health) mostlyDown() bool { return 2*h.down > h.nodes }

// inOutage reports whether the pool's next node would likely go down like the others. One node says too little.
func (p *Pool) inOutage() bool { return p.health.mostlyDown() && p.health.down > 1 }

// Ailing reports whether most of the nodes of the pool, or of its zone, are down.
func (p *Pool) Ailing() bool { return p.health.mostlyDown() }

// failedWhileFresh reports whether a young node of a pool is unready because it broke, and not because it is starting.
func (c *Cluster) failedWhileFresh(n *Node) bool {
	if n.Ready {
		return false
	}
	if n.RanPodBefore(template.NotReady) {
		return true
	}
	// If others are silent too, the fault is the pool's, and a further node would be no better.
	alsoSilent := func(other *snapshot.Node) bool { return other != n.Node && other.Silent && c.isFresh(other) }
	return n.Silent && !slices.ContainsFunc(n.Pool.Nodes, alsoSilent) && !c.Await(n.Created.Add(rebootTime))
}

// neverUsable judges only the nodes that Sluice has seen starting. An older one may show the same signs for a moment.
func (v *View) neverUsable(n *Node) string {
	if n.Pool == nil || v.isFresh(n.Node) {
		return ""
	}
	signs := template.NeverStarted(n.Node, v.StartsBy(n.Node))
	if signs == "" || v.Timeless && n.Ready {
		return signs
	}
	e := v.Expectation(api.NodesStart, n.Pool.Object)
	if e != nil && slices.Contains(e.Nodes, n.Name) || e.Open() && n.Created.Unix() >= e.Since.Unix() {
		return signs
	}
	return ""
}

// Started reports whether the node is Ready, and shows no sign of starting.
func (n *Node) Started() bool { return n.Ready && !n.Starting && template.StillStarting(n.Node) == "" }

// Abandoned reports whether a pod is on a dead node, from which Kubernetes itself would evict it.
// Such a pod protects nothing, and needs no capacity elsewhere before the node goes.
func (v *View) Abandoned(pod *snapshot.Pod, n *Node) bool {
	if !n.dead {
		return false
	}
	tolerated, forEver := n.ToleratedFor(pod)
	return !forEver && !v.Now.Before(n.ReadySince.Add(tolerated))
}

// outOfOrder counts the pool's nodes that are no capacity and are not expected to become any.
func (p *Pool) outOfOrder() int {
	return len(slices.DeleteFunc(slices.Clone(p.unusable), func(n *Node) bool { return !n.outOfOrder() || !p.Record.Counts(n.Name) }))
}

func (n *Node) outOfOrder() bool { return n.dead || n.NeverUsable != "" }
