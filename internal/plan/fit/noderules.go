package fit

import (
	"fmt"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"sluice.dev/sluice/internal/snapshot"
)

// nodeRules is a node selector, a node affinity and tolerations, ready for matching.
type nodeRules struct {
	shape    *snapshot.Shape
	affinity nodeaffinity.RequiredNodeAffinity
	// picky says that there is a selector or a node affinity at all.
	picky bool
	// scratch presents a node to the helpers, which want the API's type.
	scratch *corev1.Node
	// judged remembers, by index, the nodes that the cluster began with.
	judged []judgement
}

type judgement uint8

const (
	judged judgement = 1 << iota
	selected
	tolerated
)

func (c *Cluster) nodeRulesOf(shape *snapshot.Shape) *nodeRules {
	h := c.nodeRules[shape.NodeRules]
	if h == nil {
		h = &nodeRules{shape: shape, picky: len(shape.NodeSelector) > 0 || shape.Affinity != nil}
		if h.picky {
			h.affinity, h.scratch = nodeaffinity.NewRequiredNodeAffinity(shape.NodeSelector, shape.Affinity), &corev1.Node{}
		}
		c.nodeRules[shape.NodeRules] = h
	}
	return h
}

func (h *nodeRules) judge(n *Node) judgement {
	if n.index < len(h.judged) && h.judged[n.index] != 0 {
		return h.judged[n.index]
	}
	if n.judge == h {
		return n.judgement
	}
	j := judged
	if h.selects(n.Node) {
		j |= selected
	}
	if h.untolerated(n.Node) == nil {
		j |= tolerated
	}
	if n.added {
		n.judge, n.judgement = h, j
	} else {
		h.judged = append(h.judged, make([]judgement, max(0, n.index+1-len(h.judged)))...)
		h.judged[n.index] = j
	}
	return j
}

func (h *nodeRules) admits(n *Node) bool {
	return h.judge(n) == judged|selected|tolerated && !h.cordoned(n.Node)
}

func (h *nodeRules) untolerated(n *snapshot.Node) *corev1.Taint {
	for i := range n.Taints {
		if t := &n.Taints[i]; t.Effect != corev1.TaintEffectPreferNoSchedule && !h.tolerates(t) {
			return t
		}
	}
	return nil
}

var cordon = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

func (h *nodeRules) cordoned(n *snapshot.Node) bool { return n.Unschedulable && !h.tolerates(&cordon) }

func (h *nodeRules) tolerates(t *corev1.Taint) bool {
	// A server that admitted a toleration with Lt or Gt also honours it.
	return schedulinghelper.TolerationsTolerateTaint(logr.Discard(), h.shape.Tolerations, t, true)
}

func (h *nodeRules) selects(n *snapshot.Node) bool {
	if !h.picky {
		return true
	}
	h.scratch.Name, h.scratch.Labels = n.Name, n.Labels
	ok, _ := h.affinity.Match(h.scratch) // as in the scheduler, a term that does not parse matches nothing
	return ok
}

func (h *nodeRules) mismatch(n *snapshot.Node) string {
	missing := ""
	for key, want := range h.shape.NodeSelector {
		if got, ok := n.Labels[key]; (!ok || got != want) && (missing == "" || key < missing) {
			missing = key
		}
	}
	if missing == "" {
		return "the node does not match the pod's required node affinity"
	}
	return fmt.Sprintf("the node lacks the label %s=%s", missing, h.shape.NodeSelector[missing])
}
