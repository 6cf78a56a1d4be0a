package needs

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// catalog knows the remedy for each blocker. Blockers with one cause share one remedy.
type catalog struct {
	now  time.Time
	snap *snapshot.Snapshot
	// alike holds all pods by namespace, in sets that have the same labels.
	alike     map[string][][]*snapshot.Pod
	workloads map[snapshot.OwnerKey]*workload
	// remedies holds nil for a cause that has none.
	remedies map[cause]*remedy
	// taken holds the objects that exist or are proposed, as reasons name them.
	taken map[string]bool
}

// cause is what a remedy is for: a workload's waivable blockers, which have no code here, or those of one code and object.
type cause struct {
	code   events.Code
	object string
}

// workload is a controller, or a pod that has none.
type workload struct {
	kind, namespace, name string
	// waivable are its blockers that a waiver ends, and annotated its pods that forbid their eviction.
	waivable  []plan.Blocker
	annotated []*snapshot.Pod
}

func (w *workload) String() string { return w.kind + " " + w.namespace + "/" + w.name }

// waivable are the codes that a waiver ends.
var waivable = []events.Code{
	events.CodeLocalStorage, events.CodeSystemPod, events.CodeNotReplicated, events.CodeOnlyReplica,
	events.CodeRunningJob, events.CodeJobCannotRetry, events.CodeGangMember,
}

func newCatalog(scene *engine.Scene, nodes []plan.Pinned) *catalog {
	c := &catalog{
		now: scene.Now, snap: scene.Survey.Snapshot, alike: map[string][][]*snapshot.Pod{},
		workloads: map[snapshot.OwnerKey]*workload{}, remedies: map[cause]*remedy{}, taken: map[string]bool{},
	}
	c.indexPods()
	for _, g := range c.snap.PoolGroups {
		c.taken[groupObject+g.Name] = true
	}
	for _, pdb := range c.snap.PDBs {
		c.taken[pdbObject(pdb.Namespace)+pdb.Name] = true
	}
	for _, n := range nodes {
		for _, b := range n.Blockers {
			switch {
			case b.Pod == nil:
			case slices.Contains(waivable, b.Code):
				w := c.workloadOf(b.Pod)
				w.waivable = append(w.waivable, b)
			case b.Code == events.CodeNotSafeToEvict:
				w := c.workloadOf(b.Pod)
				w.annotated = append(w.annotated, b.Pod)
			}
		}
	}
	return c
}

func (c *catalog) indexPods() {
	type likeness struct {
		namespace string
		labels    snapshot.ID
	}
	places := map[likeness]int{}
	add := func(pods []*snapshot.Pod) {
		for _, pod := range pods {
			key := likeness{pod.Namespace, pod.Labels.ID}
			i, known := places[key]
			if !known {
				i = len(c.alike[pod.Namespace])
				places[key] = i
				c.alike[pod.Namespace] = append(c.alike[pod.Namespace], nil)
			}
			c.alike[pod.Namespace][i] = append(c.alike[pod.Namespace][i], pod)
		}
	}
	add(c.snap.Unbound)
	add(c.snap.OnUnknownNodes)
	for _, n := range c.snap.Nodes {
		add(n.Pods)
	}
}

// selected returns the pods that a selector picks in a namespace.
func (c *catalog) selected(namespace string, selector labels.Selector) (pods []*snapshot.Pod) {
	for _, alike := range c.alike[namespace] {
		if selector.Matches(alike[0].Labels.Set) {
			pods = append(pods, alike...)
		}
	}
	return pods
}

const kindPod = "Pod"

func (c *catalog) workloadOf(pod *snapshot.Pod) *workload {
	key := pod.OwnerKey()
	if key.Kind == "" {
		key.Owner = snapshot.Owner{Kind: kindPod, Name: pod.Name}
	}
	if w := c.workloads[key]; w != nil {
		return w
	}
	top := key
	if controller := c.snap.WorkloadOf(pod); controller != nil {
		top.Owner = snapshot.Owner{Kind: controller.Kind, Name: controller.Name}
	}
	if c.workloads[top] == nil {
		c.workloads[top] = &workload{kind: top.Kind, namespace: top.Namespace, name: top.Name}
	}
	c.workloads[key] = c.workloads[top]
	return c.workloads[key]
}

// remedyFor returns nil if there is no change that a plan could try.
func (c *catalog) remedyFor(n *plan.Pinned, b plan.Blocker) *remedy {
	once := func(key cause, find func() *remedy) *remedy {
		if _, known := c.remedies[key]; !known {
			c.remedies[key] = find()
		}
		return c.remedies[key]
	}
	key := cause{b.Code, b.Object}
	switch b.Code {
	case events.CodePodDisruptionBudget:
		return once(key, func() *remedy { return c.openPDB(b.Object) })
	case events.CodeBudgetExhausted:
		return once(key, func() *remedy { return c.liftFreeze(b.Object) })
	case events.CodeOutsideWindow:
		if n.Awaits(b) {
			return awaitWindows(n.Node)
		}
	case events.CodeScaleDownDisabled:
		return &remedy{
			tier: risky, node: n.Node, what: fmt.Sprintf("Take the annotation %s off node %s", n.Pinned, n.Name),
			risk: "Someone has marked the node to stay. Decide whether that still holds.",
		}
	}
	if b.Pod == nil {
		return nil // such as the back-off after a failed drain, which has the code of what failed it
	}
	w := c.workloadOf(b.Pod)
	switch {
	case b.Code == events.CodeNotSafeToEvict:
		return once(cause{b.Code, w.String() + " " + b.Pod.Pinned}, func() *remedy { return unpin(w, b.Pod.Pinned) })
	case slices.Contains(waivable, b.Code):
		return once(cause{object: w.String()}, func() *remedy { return c.waive(w) })
	}
	return nil
}

// awaitWindows stands for the time at which the eviction windows of a node's pods are open.
func awaitWindows(n *snapshot.Node) *remedy {
	pods := slices.DeleteFunc(slices.Clone(n.Pods), func(pod *snapshot.Pod) bool { return pod.EvictionWindow == "" })
	return &remedy{tier: safe, onlyWaits: true, annotation: &annotation{pods: pods, edit: func(pod *snapshot.Pod) { pod.EvictionWindow = "" }}}
}

// unpin takes off the annotation by which a workload's pods forbid their eviction.
func unpin(w *workload, key string) *remedy {
	pods := slices.DeleteFunc(slices.Clone(w.annotated), func(pod *snapshot.Pod) bool { return pod.Pinned != key })
	r := &remedy{
		tier: risky, what: fmt.Sprintf("Take the annotation %s off %s", key, w),
		risk:       "Its owner has forbidden evictions. Decide with them whether that still holds.",
		annotation: &annotation{pods: pods, argument: key + "-", edit: func(pod *snapshot.Pod) { pod.Pinned = "" }},
	}
	if w.kind != kindPod {
		r.risk += " If so, take it off the pod template too."
	}
	return r
}

// liftFreeze returns a Pool or PoolGroup without the budgets of 0 that keep little-used nodes now.
func (c *catalog) liftFreeze(object string) *remedy {
	r := &remedy{
		tier: thawing, what: "Lift the freeze of " + object,
		risk: "Someone has stopped removals on purpose. Decide whether the freeze may end, for all that it stops.",
	}
	for _, stored := range c.snap.Pools {
		if object != reason.Pool(stored.Name) {
			continue
		}
		r.pool = stored.DeepCopy()
		parsed := pool.Parse(stored)
		parsed.Nodes = c.snap.Nodes[:1] // any size tells a budget of 0 from the others
		r.pool.Spec.ScaleDown.Budgets = withoutFreezes(stored.Spec.ScaleDown.Budgets, parsed.DisruptionsAt(c.now), c.now)
		return r
	}
	for _, stored := range c.snap.PoolGroups {
		if object != groupObject+stored.Name {
			continue
		}
		parsed := pool.ParseGroup(stored)
		if len(parsed.Mistakes) > 0 {
			return nil // a budget that cannot be read counts as 0, and is to be mended
		}
		r.group = stored.DeepCopy()
		r.group.Spec.Budgets = withoutFreezes(stored.Spec.Budgets, parsed.DisruptionsAt(c.now, 1), c.now)
		return r
	}
	return nil
}

func withoutFreezes(budgets []api.Budget, d pool.Disruptions, now time.Time) []api.Budget {
	left := []api.Budget{}
	for i, budget := range budgets {
		freezes := slices.ContainsFunc(d.InForce, func(a pool.Allowance) bool {
			return a.Index == i && a.LastingFreeze(now) && slices.ContainsFunc(pinnedCauses, a.Covers)
		})
		if !freezes {
			left = append(left, budget)
		}
	}
	return left
}

// pinnedCauses are those for which a pinned node would go.
var pinnedCauses = []events.Code{events.CodeEmpty, events.CodeUnderutilized}

// freeName returns a name for a new object, after a prefix such as "poolgroup/", that no other has.
func (c *catalog) freeName(prefix, wish string) string {
	const longest = 56
	wish = strings.Trim(wish[:min(len(wish), longest)], "-.")
	name := wish
	for n := 2; c.taken[prefix+name]; n++ {
		name = fmt.Sprint(wish, "-", n)
	}
	c.taken[prefix+name] = true
	return name
}

const groupObject = "poolgroup/"

func pdbObject(namespace string) string { return reason.Object("PodDisruptionBudget", namespace, "") }
