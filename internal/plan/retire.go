package plan

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// closing reports whether a pool's nodes are to take no more pods. A passing
// fault, such as an outage, does not open them again.
func (p *planner) closing(pl *pool) bool {
	return pl != nil && pl.Spec.Retire && pl.Invalid == nil && !pl.observed() && pl.Spec.Mode != api.ModeGrowOnly &&
		!p.paused && p.rival == nil && pl.group.Reading.Blocked == nil && (pl.group.Reading.GrowOnly == nil || pl.group.Reading.GrowOnly.Code != events.CodeVictimsIgnored)
}

// retire takes the nodes of retiring pools out of the scratch cluster. It returns
// the pods of those for which the nodes in service have no room: they are demand,
// so that their room is bought before any of them is evicted.
func (p *planner) retire() []*snapshot.Pod {
	var homeless []*snapshot.Pod
	var movers *movers
	tally := newRemovalTally()
	for _, n := range p.nodes {
		if n.judged || !p.closing(n.pool) || p.offLimits(n) != nil || p.protection(n) != nil || len(n.sim.Placed) > 0 {
			continue
		}
		if movers == nil {
			movers = p.newMovers(p.refuges)
		}
		if !tally.allows(n) {
			continue
		}
		tally.add(n)
		p.sim.Remove(n.sim)
		if n.vacated = true; movers.rehouse(false, n) != nil {
			n.homeless = true
			homeless = append(homeless, p.moving(n)...)
		}
	}
	return homeless
}

// pendingSibling holds a retirement back while pods that it may have evicted find no node.
func (p *planner) pendingSibling(n *node) *events.Reason {
	if p.pendingOwners == nil {
		p.pendingOwners = map[workload]*snapshot.Pod{}
		for _, pod := range p.Survey.Unbound {
			if pod.Unschedulable && !pod.Terminating && pod.Owner.Kind != "" {
				p.pendingOwners[workload{pod.Namespace, pod.Owner}] = pod
			}
		}
	}
	for _, pod := range n.Pods {
		if sibling := p.pendingOwners[workload{pod.Namespace, pod.Owner}]; sibling != nil && !pod.DaemonOrMirror {
			return because(events.CodeWaitingForRoom, podObject(sibling), "pod %s of the same workload has no node yet", sibling.Key())
		}
	}
	return nil
}

// workload is a controller.
type workload struct {
	namespace string
	snapshot.Owner
}

// scalable lists the controllers whose size a budget with maxUnavailable can read.
var scalable = []string{"ReplicaSet", "ReplicationController", "StatefulSet"}

// planBudgets gives each workload on a retiring pool that has no budget a
// temporary one, and lists all other temporary ones for deletion.
func (p *planner) planBudgets() {
	wanted := map[string]TemporaryBudget{}
	p.unguarded = map[workload]bool{}
	seen := map[workload]bool{}
	var byNamespace map[string][]*snapshot.Pod
	for _, n := range p.nodes {
		if !p.closing(n.pool) {
			continue
		}
		if byNamespace == nil {
			byNamespace = p.podsIn(func(string) bool { return true })
		}
		for _, pod := range n.Pods {
			w := workload{pod.Namespace, pod.Owner}
			if seen[w] || pod.DaemonOrMirror || !slices.Contains(scalable, pod.Owner.Kind) {
				continue
			}
			seen[w] = true
			b, ok := p.budgetFor(pod, byNamespace[pod.Namespace])
			if !ok {
				continue
			}
			key := b.Namespace + "/" + b.Name
			if _, known := wanted[key]; !known {
				b.Pool = n.pool.Pool.Pool
				wanted[key] = b
			}
			p.unguarded[w] = !slices.ContainsFunc(p.budgets.of(pod), func(old *snapshot.PDB) bool { return old.Name == b.Name })
		}
	}
	for _, b := range p.Survey.PDBs {
		key := b.Namespace + "/" + b.Name
		if _, stays := wanted[key]; b.Temporary && !stays {
			p.out.OldBudgets = append(p.out.OldBudgets, b)
		}
		delete(wanted, key)
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		p.out.NewBudgets = append(p.out.NewBudgets, wanted[key])
	}
}

// budgetFor returns the temporary budget for a pod's workload, unless that would
// put any pod under two budgets, which the Eviction API refuses, or cover a stranger.
func (p *planner) budgetFor(pod *snapshot.Pod, neighbours []*snapshot.Pod) (TemporaryBudget, bool) {
	name := ownerName(pod)
	var common labels.Set
	for _, other := range neighbours {
		if other.Owner.Kind != pod.Owner.Kind || ownerName(other) != name {
			continue
		}
		if common == nil {
			// Without the labels of one revision or one pod, the selector holds still.
			common = maps.Clone(other.Labels.Set)
			maps.DeleteFunc(common, func(key, _ string) bool { return slices.Contains(passingLabels, key) })
		}
		maps.DeleteFunc(common, func(key, value string) bool { return other.Labels.Set[key] != value })
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", pod.Owner.Kind, name, common))
	b := TemporaryBudget{
		Namespace: pod.Namespace, Name: fmt.Sprintf("sluice-%s-%x", strings.Trim(name[:min(len(name), 40)], ".-"), sum[:4]),
		Selector: &metav1.LabelSelector{MatchLabels: common},
	}
	selector := labels.SelectorFromValidatedSet(common)
	return b, len(common) > 0 && !slices.ContainsFunc(neighbours, func(other *snapshot.Pod) bool {
		return selector.Matches(other.Labels.Set) && (other.Owner.Kind != pod.Owner.Kind || ownerName(other) != name ||
			slices.ContainsFunc(p.budgets.of(other), func(b *snapshot.PDB) bool { return !b.Temporary }))
	})
}

const templateHash = "pod-template-hash"

var passingLabels = []string{templateHash, "controller-revision-hash", "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"}

// ownerName is the name of a pod's Deployment, or else of its controller.
func ownerName(pod *snapshot.Pod) string {
	if hash := pod.Labels.Set[templateHash]; hash != "" {
		return strings.TrimSuffix(pod.Owner.Name, "-"+hash)
	}
	return pod.Owner.Name
}

// guarded reports whether every pod of a node that should have a temporary budget has it.
func (p *planner) guarded(n *node) bool {
	return len(p.unguarded) == 0 || !slices.ContainsFunc(n.Pods, func(pod *snapshot.Pod) bool { return p.unguarded[workload{pod.Namespace, pod.Owner}] })
}

// planMarks lists the nodes whose taints must change. While pods are being moved,
// the nodes that go next get a soft taint: the scheduler would otherwise prefer
// them for being empty, and each pod would move again and again.
func (p *planner) planMarks() {
	draining, moving := false, false
	for _, n := range p.nodes {
		v := n.victim()
		draining = draining || v != nil && (v.Phase != api.PhaseRemoved || p.Now.Sub(v.Since.Time) < p.Timing.ProvisionTimeout)
		moving = moving || (v != nil && v.Cancellable() || n.vacated && n.due) && n.Workloads > 0
	}
	for _, n := range p.nodes {
		want := snapshot.OwnTaints{Retiring: p.closing(n.pool) && !n.pool.group.IsNonMember(n.Name), Unneeded: n.OwnTaints.Unneeded}
		want.Condemned = n.OwnTaints.Condemned
		want.Excluded = p.wantsExclusion(n)
		if v := n.victim(); v != nil && !v.Cancellable() {
			want = n.OwnTaints
			want.Condemned = want.Condemned || v.Condemned && n.record.Reading.RemembersRemovals
		} else if v == nil && !p.out.Partial {
			want.Unneeded = n.shunned || draining && moving && n.vacated && !want.Retiring && !n.pool.observed()
		}
		if want != n.OwnTaints {
			p.out.Marks = append(p.out.Marks, NodeMarks{Node: n.Node, Want: want})
		}
	}
}
