package fit

import (
	"fmt"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// rules is a shape made ready for matching.
type rules struct {
	affinity nodeaffinity.RequiredNodeAffinity
	// picky says that the shape has a selector or a node affinity at all.
	picky bool
}

// Probe tests one pod, or any that is like it, against the nodes of a cluster
// as they are at the time of each call.
type Probe struct {
	shape *snapshot.Shape
	*rules
	// scratch presents a node to the helpers, which want the API's type.
	scratch *corev1.Node
}

// Probe prepares to test a pod.
func (c *Cluster) Probe(pod *snapshot.Pod) *Probe {
	shape := pod.Shape
	r := c.rules[shape.ID]
	if r == nil {
		r = &rules{
			affinity: nodeaffinity.NewRequiredNodeAffinity(shape.NodeSelector, shape.Affinity),
			picky:    len(shape.NodeSelector) > 0 || shape.Affinity != nil,
		}
		c.rules[shape.ID] = r
	}
	return &Probe{shape: shape, rules: r}
}

// Class is equal for pods that are interchangeable in this cluster.
type Class struct {
	shape snapshot.ID
}

// ClassOf returns the class of a pod.
func (c *Cluster) ClassOf(pod *snapshot.Pod) Class { return Class{shape: pod.Shape.ID} }

// Plain reports whether the pod fits on exactly those nodes that suit it and have
// its requests free, wherever other pods go.
func (p *Probe) Plain() bool { return true }

// Fits reports whether the pod can be placed on n.
func (p *Probe) Fits(n *Node) bool {
	return !n.Removed && n.Free.Lacks(&p.shape.Requests) == "" && p.Suits(n.Node)
}

// Suits reports whether n is of a kind that the pod accepts, room and neighbours aside.
func (p *Probe) Suits(n *snapshot.Node) bool { return p.untolerated(n) == nil && p.selects(n) }

// Why returns the reason that the pod does not fit on n, or nil if it does.
func (p *Probe) Why(n *Node) *api.Reason {
	if !p.selects(n.Node) {
		return &api.Reason{Code: events.CodeNodeSelector, Message: p.mismatch(n.Node)}
	}
	if taint := p.untolerated(n.Node); taint != nil {
		return &api.Reason{Code: events.CodeTaint, Message: "the pod does not tolerate the taint " + taint.ToString()}
	}
	if name := n.Free.Lacks(&p.shape.Requests); name != "" {
		asked, free := snapshot.Quantity(name, p.shape.Requests.Get(name)), snapshot.Quantity(name, max(0, n.Free.Get(name)))
		return &api.Reason{
			Code:    events.CodeInsufficientResources,
			Message: fmt.Sprintf("the pod requests %s of %s, and the node has %s free", &asked, name, &free),
		}
	}
	return nil
}

var cordon = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

func (p *Probe) untolerated(n *snapshot.Node) *corev1.Taint {
	for i := range n.Taints {
		if t := &n.Taints[i]; t.Effect != corev1.TaintEffectPreferNoSchedule && !p.tolerates(t) {
			return t
		}
	}
	if n.Unschedulable && !p.tolerates(&cordon) {
		return &cordon
	}
	return nil
}

func (p *Probe) tolerates(t *corev1.Taint) bool {
	// A server that admitted a toleration with Lt or Gt also honours it.
	return schedulinghelper.TolerationsTolerateTaint(logr.Discard(), p.shape.Tolerations, t, true)
}

func (p *Probe) selects(n *snapshot.Node) bool {
	if !p.picky {
		return true
	}
	if p.scratch == nil {
		p.scratch = &corev1.Node{}
	}
	p.scratch.ObjectMeta = metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}
	ok, _ := p.affinity.Match(p.scratch) // as in the scheduler, a term that does not parse matches nothing
	return ok
}

func (p *Probe) mismatch(n *snapshot.Node) string {
	missing := ""
	for key, want := range p.shape.NodeSelector {
		if got, ok := n.Labels[key]; (!ok || got != want) && (missing == "" || key < missing) {
			missing = key
		}
	}
	if missing == "" {
		return "the node does not match the pod's required node affinity"
	}
	return fmt.Sprintf("the node lacks the label %s=%s", missing, p.shape.NodeSelector[missing])
}
