package fit

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/devices"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// claims is a pod's resource claims, looked up. A pod that is bound stands for its successor.
type claims struct {
	namespace string
	// own are those of which each such pod gets its own, and want is their Want.
	own  []devices.Ask
	want *devices.Want
	// named exist, and take the pod to wherever their devices are, or come to be.
	named []*snapshot.Claim
	// fault says why no node will do.
	fault string
}

// claimsOf returns nil for a pod without any.
func (c *Cluster) claimsOf(pod *snapshot.Pod) *claims {
	if len(pod.Shape.Claims) == 0 {
		return nil
	}
	x := c.inventory()
	if known := x.resolved[pod]; known != nil {
		return known
	}
	all := &claims{namespace: pod.Namespace}
	for _, ref := range pod.Shape.Claims {
		all.fault = cmp.Or(all.fault, c.addClaim(all, pod, ref))
	}
	all.want = x.allocator.Want(pod.Namespace, all.own)
	x.resolved[pod] = all
	return all
}

func (c *Cluster) addClaim(all *claims, pod *snapshot.Pod, ref snapshot.ClaimRef) (fault string) {
	claim := c.snap.Claim(pod.Namespace, ref.Claim)
	if ref.Template != "" && pod.Node == "" {
		claim = c.inventory().generated[podEntry{pod.UID, ref.Name}]
	}
	switch {
	case claim == nil && ref.Template == "":
		return "ResourceClaim " + ref.Claim + " does not exist"
	case claim == nil:
		template := c.snap.ClaimTemplate(pod.Namespace, ref.Template)
		if template == nil {
			return "ResourceClaimTemplate " + ref.Template + " does not exist"
		}
		all.own = append(all.own, devices.Ask{Name: ref.Name, Spec: template.Spec})
	case claim.Deleting:
		return "ResourceClaim " + claim.Name + " is being deleted"
	case pod.Node != "" && claim.Node == pod.Node:
		return fmt.Sprintf("the pod's successor would share ResourceClaim %s, whose devices are on node %s", claim.Name, claim.Node)
	case pod.Node != "" && !claim.Allocated:
		return fmt.Sprintf("the pod runs with ResourceClaim %s, which does not show where its devices are", claim.Name)
	case ref.Template != "" && !claim.Allocated:
		all.own = append(all.own, devices.Ask{Name: ref.Name, Spec: claim.Spec})
	case !slices.Contains(all.named, claim):
		all.named = append(all.named, claim)
	}
	return ""
}

// claimsClass is equal for pods that use the same claims, or would each get the like.
type claimsClass struct {
	want *devices.Want
	rest string
}

func (all *claims) class() claimsClass {
	if all == nil {
		return claimsClass{}
	}
	class := claimsClass{want: all.want, rest: all.fault}
	for _, claim := range all.named {
		class.rest += "/" + claim.Name
	}
	return class
}

// wantOf returns what is left to allocate. With live, what placed pods have been given stands.
func (c *Cluster) wantOf(all *claims, live bool) *devices.Want {
	asks := slices.Clip(all.own)
	for _, claim := range all.named {
		if !claim.Allocated && (!live || c.hostOf(claim) == nil) {
			asks = append(asks, devices.Ask{Name: claim.Name, Spec: claim.Spec})
		}
	}
	if len(asks) == len(all.own) {
		return all.want
	}
	return c.inventory().allocator.Want(all.namespace, asks)
}

// elsewhere returns a claim whose devices n cannot use.
func (c *Cluster) elsewhere(all *claims, n *snapshot.Node, live bool) *snapshot.Claim {
	for _, claim := range all.named {
		if host := c.hostOf(claim); live && host != nil && host.Node != n || !withinReach(claim, n) {
			return claim
		}
	}
	return nil
}

func withinReach(claim *snapshot.Claim, n *snapshot.Node) bool {
	if claim.Reach == nil || claim.Node != "" && claim.Node != n.Name {
		return claim.Reach == nil
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}
	// As in the scheduler, a term that does not parse matches nothing.
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(claim.Reach).Match(node)
	return matches
}

// blockedByClaims returns the reason that no node could meet the pod's claims, or nil.
func (p *Probe) blockedByClaims() *api.Reason {
	if p.claims == nil {
		return nil
	}
	want := p.cluster.wantOf(p.claims, true)
	switch {
	case p.claims.fault != "" || want.Fault != "":
		return reason.New(events.CodeDevice, "%s", cmp.Or(p.claims.fault, want.Fault))
	case want.Unsupported != "":
		return reason.New(events.CodeUnsupported, "Sluice does not model %s", want.Unsupported)
	}
	return nil
}

// equipped reports whether n could meet the pod's claims if no pod had any of its devices.
func (p *Probe) equipped(n *snapshot.Node) bool {
	c := p.cluster
	return p.claims == nil || p.claims.fault == "" && c.elsewhere(p.claims, n, false) == nil &&
		c.inventory().allocator.Try(c.wantOf(p.claims, false), c.unusedStock(n.Devices)).Fits
}

// allocatable reports whether n meets the pod's claims.
func (p *Probe) allocatable(n *Node, gone *preemptible) bool {
	return p.claims == nil || p.claims.fault == "" && p.cluster.elsewhere(p.claims, n.Node, true) == nil && p.allocate(n, gone).Fits
}

// DevicesInDoubt reports whether the pod needs devices of its own, and nothing tells which of n's another pod has,
// or it fits only with some that have yet to be released.
func (p *Probe) DevicesInDoubt(n *Node) bool {
	if p.claims == nil || len(p.claims.own) == 0 {
		return false
	}
	c := p.cluster
	x := c.inventory()
	if certain := c.withLingering(n); certain != c.stockOf(n) && !x.allocator.Try(c.wantOf(p.claims, true), certain).Fits {
		return true
	}
	return slices.ContainsFunc(n.PodSummary().WithClaims, func(pod *snapshot.Pod) bool {
		return pod.Node == n.Name && slices.ContainsFunc(pod.Shape.Claims, func(ref snapshot.ClaimRef) bool {
			claim := c.snap.Claim(pod.Namespace, ref.Claim)
			if ref.Template != "" {
				claim = x.generated[podEntry{pod.UID, ref.Name}]
			}
			return (claim == nil || !claim.Allocated) && c.snap.ClaimTemplate(pod.Namespace, ref.Template) == nil
		})
	})
}

func (p *Probe) allocate(n *Node, gone *preemptible) *devices.Outcome {
	c := p.cluster
	want, stock := c.wantOf(p.claims, true), c.stockOf(n)
	if gone != nil && !gone.preempted { // the scheduler preempts no pod for its devices
		stock = stock.Without(gone.leaves)
	}
	outcome := c.inventory().allocator.Try(want, stock)
	if outcome.Err != nil && !n.Planned {
		// The scheduler then gives up on the pod, whatever other nodes have.
		want.Fault = fmt.Sprintf("on node %s, the scheduler would fail to allocate devices: %v", n.Name, outcome.Err)
	}
	return outcome
}

func (p *Probe) whyClaims(n *Node) *api.Reason {
	if p.claims == nil {
		return nil
	}
	if claim := p.cluster.elsewhere(p.claims, n.Node, true); claim != nil {
		return reason.New(events.CodeDevice, "the devices of ResourceClaim %s are elsewhere", claim.Name)
	}
	outcome := p.allocate(n, nil)
	switch blocked := p.blockedByClaims(); {
	case outcome.Fits || blocked != nil:
		return blocked
	case outcome.Err != nil:
		return reason.New(events.CodeDevice, "the pod's resource claims cannot be judged: %v", outcome.Err)
	case n.Devices == nil:
		return reason.New(events.CodeDevice, "the pod has a resource claim, and the node is not known to have devices")
	}
	return reason.New(events.CodeDevice, "too few free devices match the pod's resource claims")
}
