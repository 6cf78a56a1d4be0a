package fit

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/plan/devices"
	"sluice.dev/sluice/internal/snapshot"
)

// inventory is who has which device. A cluster has none until a resource claim or a node's devices are asked about.
type inventory struct {
	allocator *devices.Allocator
	resolved  map[*snapshot.Pod]*claims
	// generated are the claims that were made from templates, and allocated what all claims hold.
	generated map[podEntry]*snapshot.Claim
	allocated map[devicePool][]allocation
	// unbound holds the pods that have no node. The scheduler allocates a claim before it binds the pod.
	unbound map[types.UID]bool

	// unused and initial hold the stocks that nodes start from: without their pods, and with them.
	unused  map[*snapshot.Devices]*devices.Stock
	initial map[nodeContent]*devices.Stock
	// lingering holds the devices that count as free in an initial stock, though a claim has yet to release them.
	lingering map[nodeContent][]devices.Result
	// hosts holds, for a claim that was not allocated, the nodes of the placed pods that name it.
	hosts map[*snapshot.Claim][]*Node
	// before has, for each placed pod with claims, its node's stock until then.
	before []*devices.Stock
}

type podEntry struct {
	pod  types.UID
	name string
}

type devicePool struct{ driver, name string }

type allocation struct {
	result devices.Result
	claim  *snapshot.Claim
}

// nodeContent is equal for the new nodes of a pool.
type nodeContent struct {
	devices *snapshot.Devices
	pods    *snapshot.PodSummary
}

func (c *Cluster) inventory() *inventory {
	if c.devices != nil {
		return c.devices
	}
	x := &inventory{
		allocator: devices.NewAllocator(c.snap), resolved: map[*snapshot.Pod]*claims{},
		generated: map[podEntry]*snapshot.Claim{}, allocated: map[devicePool][]allocation{},
		unused: map[*snapshot.Devices]*devices.Stock{}, initial: map[nodeContent]*devices.Stock{}, hosts: map[*snapshot.Claim][]*Node{},
		unbound: map[types.UID]bool{}, lingering: map[nodeContent][]devices.Result{},
	}
	for _, pod := range c.snap.Unbound {
		x.unbound[pod.UID] = true
	}
	for _, claim := range c.snap.Claims {
		if claim.Owner != "" {
			x.generated[podEntry{claim.Owner, claim.Entry}] = claim
		}
		for _, result := range claim.Devices {
			pool := devicePool{result.Driver, result.Pool}
			x.allocated[pool] = append(x.allocated[pool], allocation{result, claim})
		}
	}
	c.devices = x
	return x
}

func (c *Cluster) unusedStock(of *snapshot.Devices) *devices.Stock {
	x := c.inventory()
	if x.unused[of] == nil {
		x.unused[of] = devices.NewStock(of)
	}
	return x.unused[of]
}

// stockOf returns a node's devices as its pods, and those placed, leave them.
func (c *Cluster) stockOf(n *Node) *devices.Stock {
	if n.stock == nil {
		n.stock = c.initialStock(n.Node)
	}
	return n.stock
}

func (c *Cluster) initialStock(n *snapshot.Node) *devices.Stock {
	x, stock := c.inventory(), c.unusedStock(n.Devices)
	content := nodeContent{n.Devices, n.PodSummary()}
	if n.Devices == nil {
		return stock
	}
	if known := x.initial[content]; known != nil {
		return known
	}
	for _, a := range x.allocationsOn(n) {
		if x.outlivesPod(a.claim, n) {
			x.lingering[content] = append(x.lingering[content], a.result)
		} else {
			stock = stock.With([]devices.Result{a.result}, ownerOf(a.claim, n))
		}
	}
	for _, pod := range n.PodSummary().WithClaims {
		stock = c.withUnseen(stock, pod, n)
	}
	x.initial[content] = stock
	return stock
}

func (x *inventory) allocationsOn(n *snapshot.Node) (all []allocation) {
	var last devicePool
	for _, slice := range n.Devices.Slices() {
		pool := devicePool{slice.Spec.Driver, slice.Spec.Pool.Name}
		if pool != last {
			all, last = append(all, x.allocated[pool]...), pool
		}
	}
	return all
}

// outlivesPod reports whether a claim on n was made for a pod that has ended, and no other uses it. Its devices
// are freed in a moment, but a plan can come sooner, and would add a node for the pod that waits for them.
// A pod need not list its claim: the scheduler makes one for an extended resource that a DeviceClass backs.
func (x *inventory) outlivesPod(claim *snapshot.Claim, n *snapshot.Node) bool {
	return claim.Owner != "" && !x.unbound[claim.Owner] && !slices.ContainsFunc(n.Pods, claim.UsedBy)
}

// withLingering returns n's stock with those devices taken too. For most nodes that is the same one.
func (c *Cluster) withLingering(n *Node) *devices.Stock {
	stock := c.stockOf(n)
	return stock.With(c.inventory().lingering[nodeContent{n.Devices, n.PodSummary()}], nil)
}

func ownerOf(claim *snapshot.Claim, n *snapshot.Node) *snapshot.Pod {
	pods := n.PodSummary().WithClaims
	if i := slices.IndexFunc(pods, func(pod *snapshot.Pod) bool { return pod.UID == claim.Owner }); i >= 0 && claim.Owner != "" {
		return pods[i]
	}
	return nil
}

// withUnseen takes devices for those of a pod's templates whose claims hold none on its node: the
// pod is a DaemonSet's on a new node, or comes from a file, or the watch of claims is behind.
func (c *Cluster) withUnseen(stock *devices.Stock, pod *snapshot.Pod, n *snapshot.Node) *devices.Stock {
	x := c.inventory()
	var asks []devices.Ask
	for _, ref := range pod.Shape.Claims {
		claim, template := x.generated[podEntry{pod.UID, ref.Name}], c.snap.ClaimTemplate(pod.Namespace, ref.Template)
		if template != nil && (claim == nil || !claim.Allocated || !withinReach(claim, n)) {
			asks = append(asks, devices.Ask{Name: ref.Name, Spec: template.Spec})
		}
	}
	if len(asks) == 0 {
		return stock
	}
	return stock.With(x.allocator.Try(x.allocator.Want(pod.Namespace, asks), stock).Devices, pod)
}

// hostOf returns the node on which a placed pod has had a claim allocated, or nil.
func (c *Cluster) hostOf(claim *snapshot.Claim) *Node {
	hosts := c.inventory().hosts[claim]
	if i := slices.IndexFunc(hosts, func(n *Node) bool { return !n.Removed }); i >= 0 {
		return hosts[i]
	}
	return nil
}

// stockAfter takes devices that are free now. If those are too few, it takes those of pods that have ended, or are ending.
func (c *Cluster) stockAfter(want *devices.Want, n *Node) *devices.Stock {
	allocator, stock := c.inventory().allocator, c.stockOf(n)
	if certain := c.withLingering(n); certain != stock {
		if outcome := allocator.Try(want, certain); outcome.Fits {
			return stock.With(outcome.Devices, nil)
		}
	}
	if outcome := allocator.Try(want, stock); outcome.Fits {
		return stock.After(outcome)
	}
	later := stock.Without(func(other *snapshot.Pod) bool { return other.Terminating })
	return stock.With(allocator.Try(want, later).Devices, nil)
}

// takeDevices gives a pod its devices on n.
func (c *Cluster) takeDevices(pod *snapshot.Pod, n *Node) {
	x, all, stock := c.inventory(), c.claimsOf(pod), c.stockOf(n)
	x.before = append(x.before, stock)
	if pod.Node == n.Name {
		n.stock = c.withUnseen(stock, pod, n.Node) // it is no successor
	} else {
		n.stock = c.stockAfter(c.wantOf(all, true), n)
	}
	for _, claim := range all.named {
		if !claim.Allocated {
			x.hosts[claim] = append(x.hosts[claim], n)
		}
	}
}

// returnDevices undoes the latest takeDevices.
func (c *Cluster) returnDevices(pod *snapshot.Pod, n *Node) {
	x := c.inventory()
	n.stock = pop(&x.before)
	for _, claim := range c.claimsOf(pod).named {
		if !claim.Allocated {
			shorten(x.hosts, claim)
		}
	}
}

// DevicesUsed returns the share of a driver's devices that is taken on a node of the snapshot. Those of ignored pods count as free.
func (c *Cluster) DevicesUsed(n *snapshot.Node, driver *snapshot.Driver, ignored func(*snapshot.Pod) bool) float64 {
	return c.initialStock(n).Without(ignored).Used(driver)
}
