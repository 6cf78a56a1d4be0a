package state

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// Node is a real node during planning. Its exported fields do not change once the Cluster is built.
type Node struct {
	*snapshot.Node
	// Fit is the node as pods see it: a fresh one as it is going to be.
	Fit *fit.Node
	// SelectedBy are the Pools that select it. Pool is nil unless there is exactly one.
	SelectedBy []*pool.Pool
	Pool       *Pool
	Groups     []*Group
	// Starting says that it is fresh, and takes no pods yet.
	Starting bool
	// NeverUsable says what has kept it from taking pods ever since it registered, once its time to start is over.
	NeverUsable string
	// UnneededSince is when its timer started, or zero.
	UnneededSince time.Time

	// record is the group that has listed its removal.
	record *api.Group
	dead   bool
	// inService says that it may take pods.
	inService bool
	// kept is why the report says that it stays, and stranded why one of its pods gets no other node.
	kept, stranded []events.Reason
	blocked        blockedRemoval
	// replacing is the cause for which it is the node's turn to be replaced, and postponed why it is not.
	replacing events.Code
	postponed []events.Reason
	// deadline is when its removal is forced, or zero.
	deadline time.Time
	forced   bool
	outlook  Outlook
	// avoided says that the pods which a replacement is evicting now should go elsewhere.
	avoided bool
	// partialDelivery says that it came for a gang or a request whose other nodes did not.
	partialDelivery bool
	// utilization is negative until it is asked for.
	utilization float64
}

func (c *Cluster) addNodes() {
	byPool := make(map[*pool.Pool]*Pool, len(c.Pools))
	for _, p := range c.Pools {
		byPool[p.Pool] = p
		p.spansZones = inSeveralZones(p.Nodes)
	}
	nodes := make([]Node, len(c.Survey.Nodes)) // one allocation for all
	foreseen := make([]*snapshot.Node, len(nodes))
	c.Nodes = make([]*Node, len(nodes))
	for i, actual := range c.Survey.Nodes {
		n := &nodes[i]
		*n = Node{Node: actual, SelectedBy: c.Survey.SelectedBy[i], utilization: -1}
		if len(n.SelectedBy) == 1 {
			n.Pool = byPool[n.SelectedBy[0]]
		}
		foreseen[i], n.Starting = c.foresee(n)
		n.NeverUsable = c.neverUsable(n)
		if n.Pool != nil && !n.usable() {
			n.Pool.unusable = append(n.Pool.unusable, n)
		}
		c.Nodes[i] = n
	}
	c.showToPods(foreseen)
}

// showToPods makes Fit anew, of one node for each of Nodes.
func (c *Cluster) showToPods(foreseen []*snapshot.Node) {
	c.Fit = fit.New(c.Survey.Snapshot, foreseen)
	c.devicesUsed = c.Fit.DevicesUsed
	for i, n := range c.Nodes {
		n.Fit = c.Fit.Nodes()[i]
	}
}

// foresee returns a node as pods should see it.
func (c *Cluster) foresee(n *Node) (later *snapshot.Node, starting bool) {
	later = n.Node
	if n.DrainTainted || n.OwnTaints.Retiring {
		// Such a node either takes no pod in the plan, or has its taint lifted.
		later = new(*n.Node)
		later.Taints = slices.DeleteFunc(slices.Clone(n.Taints), closedBySluice)
	}
	if n.Pool == nil || !c.isFresh(n.Node) || c.failedWhileFresh(n) {
		return later, false
	}
	forecast := n.Pool.learned.Foresee(n.Pool.Pool, later)
	if forecast.Starting || forecast.Unlabelled {
		c.WakeAt(c.StartsBy(n.Node))
	}
	return forecast.Node, forecast.Starting
}

func closedBySluice(t corev1.Taint) bool { return t.Key == api.DrainTaint || t.Key == api.RetireTaint }

// isFresh reports whether a node is young enough to be still starting.
func (v *View) isFresh(n *snapshot.Node) bool { return v.Now.Before(v.StartsBy(n)) }

// StartsBy is when a node will have had time to start: later while the provider is still building it.
func (v *View) StartsBy(n *snapshot.Node) time.Time {
	return Latest(n.Created.Add(v.Timing.ProvisionTimeout), v.slowBuilds[n.Name])
}

func slowBuildsOf(l *api.LedgerSpec) map[string]time.Time {
	until := map[string]time.Time{}
	for i := range l.Groups {
		for _, b := range l.Groups[i].Reading.SlowBuilds {
			until[b.Node] = b.Until.Time
		}
	}
	return until
}

// readRecords tells each node what the Ledger has on it.
func (c *Cluster) readRecords() {
	for g := range c.Records() {
		for i := range g.Removals {
			if n := c.NodeOf(&g.Removals[i]); n != nil {
				n.record = g
				c.HadRemovals = true
			}
		}
		for _, timer := range g.Unneeded {
			for _, name := range timer.Nodes {
				// A timer older than the node belongs to an earlier one of that name.
				if n := c.Node(name); n != nil && !timer.Since.Time.Before(n.Created) {
					n.UnneededSince = timer.Since.Time
				}
			}
		}
	}
}

// Node returns the one of that name, or nil.
func (v *View) Node(name string) *Node {
	i, ok := slices.BinarySearchFunc(v.Nodes, name, func(n *Node, name string) int { return strings.Compare(n.Name, name) })
	if !ok {
		return nil
	}
	return v.Nodes[i]
}

// Excluded reports whether anyone has taken the node out of the cloud's load balancers.
func (n *Node) Excluded() bool {
	_, labelled := n.Labels[corev1.LabelNodeExcludeBalancers]
	return labelled
}

// PodsLeft counts the pods that must be gone before the node may go.
func (v *View) PodsLeft(n *Node) int {
	count := 0
	for _, pod := range n.Pods {
		if pod.Holds(v.Now) {
			count++
		}
	}
	return count
}

// Utilization is requests over allocatable: of accelerators alone on a node that
// has them, and else the largest of CPU, memory and claimed devices. Expendable pods do not count, nor do
// those stuck in deletion. Those without requests count as the scheduler scores them.
// The node's Pool may leave out DaemonSets.
func (v *View) Utilization(n *Node) float64 {
	if n.utilization < 0 {
		n.utilization = v.utilizationOf(n.Node, n.Pool != nil && n.Pool.Spec.ScaleDown.IgnoreDaemonSets)
	}
	return n.utilization
}

// UtilizationWithoutDaemons is what Utilization would be if the node's Pool left them out.
func (v *View) UtilizationWithoutDaemons(n *Node) float64 { return v.utilizationOf(n.Node, true) }

func (v *View) utilizationOf(n *snapshot.Node, ignoreDaemons bool) float64 {
	requested := n.Requested.Plus(&n.PodSummary().Assumed, 1)
	if ignoreDaemons {
		for _, pod := range slices.Concat(n.PodSummary().Daemons, n.PodSummary().Ending) {
			if pod.DaemonOrMirror && !pod.Shape.Expendable() {
				requested = requested.Plus(&pod.Shape.Requests, -1)
			}
		}
	}
	if n.PodSummary().LowestPriority < snapshot.ExpendableBelow {
		for _, pod := range n.Pods {
			if pod.Shape.Expendable() {
				requested = requested.Plus(&pod.Shape.Requests, -1)
			}
		}
	}
	for _, pod := range n.PodSummary().Ending {
		if !pod.DaemonOrMirror && !pod.Holds(v.Now) && !pod.Shape.Expendable() {
			requested = requested.Plus(&pod.Shape.Requests, -1).Plus(&pod.Shape.Assumed, -1)
		}
	}
	share := func(used, of int64) float64 { return float64(used) / float64(max(1, of)) }
	ofAccelerators := -1.0
	for _, e := range n.Allocatable.Extended {
		if cost.IsAccelerator(e.Name) {
			ofAccelerators = max(ofAccelerators, share(requested.Get(e.Name), e.Amount))
		}
	}
	ofOthers := max(share(requested.CPU, n.Allocatable.CPU), share(requested.Memory, n.Allocatable.Memory))
	for _, driver := range n.Devices.All() {
		used := v.devicesUsed(n, driver, func(pod *snapshot.Pod) bool {
			return pod.Shape.Expendable() || pod.DaemonOrMirror && ignoreDaemons || !pod.DaemonOrMirror && !pod.Holds(v.Now)
		})
		if cost.IsAccelerator(snapshot.DeviceResource(driver.Name)) {
			ofAccelerators = max(ofAccelerators, used)
		} else {
			ofOthers = max(ofOthers, used)
		}
	}
	if ofAccelerators >= 0 {
		return ofAccelerators
	}
	return ofOthers
}

// PodsIn returns the pods of the wanted namespaces, by namespace.
func (v *View) PodsIn(wanted func(namespace string) bool) map[string][]*snapshot.Pod {
	byNamespace := map[string][]*snapshot.Pod{}
	collect := func(pods []*snapshot.Pod) {
		for _, pod := range pods {
			if wanted(pod.Namespace) {
				byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], pod)
			}
		}
	}
	collect(v.Survey.Unbound)
	collect(v.Survey.OnUnknownNodes)
	for _, n := range v.Survey.Nodes {
		collect(n.Pods)
	}
	return byNamespace
}
