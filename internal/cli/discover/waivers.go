package discover

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Each try is a plan of the whole cluster, so their number is bounded.
const (
	// maxRounds bounds the search for pods to waive. Each round finds one on every node.
	maxRounds = 30
	// maxWaivers is the most namespaces that get one.
	maxWaivers = 20
)

// Planner plans for a snapshot, without a cloud or a Ledger.
type Planner func(*snapshot.Snapshot) (events.Plan, error)

// Waivers is a PoolGroup that the operator may want: its entries of safeToEvict would free nodes.
type Waivers struct {
	// Group has no entries yet.
	Group   *api.PoolGroup
	Entries []NotedWaiver
	Notes   []string
}

// NotedWaiver is one entry, with what it frees and what it costs.
type NotedWaiver struct {
	api.Waiver
	Note string
}

// harms say what an eviction does, for each reason that a waiver is proposed for. A Job
// ends by itself, and a workload's only replica with a claim is for its owner to decide on.
var harms = map[events.Code]string{
	events.CodeLocalStorage:  "lose their data on the node",
	events.CodeNotReplicated: "may not be replaced",
	events.CodeSystemPod:     "have no PodDisruptionBudget",
}

// appLabels are the labels that tell a namespace's workloads apart, best first.
var appLabels = []string{"app.kubernetes.io/name", "app", "k8s-app"}

// blocking is the pods of one namespace that keep nodes.
type blocking struct {
	pods  []*snapshot.Pod
	harms []string
}

// waiverSearch tries waivers on a cluster that has the proposed Pools.
type waiverSearch struct {
	snap    snapshot.Snapshot
	planner Planner
	// byNamespace holds the pods that have been found so far.
	byNamespace map[string]*blocking
	// err is the first error of a plan. Plans are empty from then on.
	err error
}

// proposeWaivers returns nil if none would free a node.
func proposeWaivers(snap *snapshot.Snapshot, proposed []Noted, planner Planner) (*Waivers, error) {
	s := newWaiverSearch(snap, proposed, planner)
	complete := s.findBlockingPods()
	if len(s.byNamespace) == 0 {
		return nil, s.err
	}
	already := s.nodesThatGo(nil)
	freedBy := func(namespaces ...string) int { return s.nodesThatGo(namespaces) - already }
	namespaces := slices.Sorted(maps.Keys(s.byNamespace))
	total := freedBy(namespaces...)

	var entries []NotedWaiver
	for _, namespace := range slices.Clone(namespaces) {
		others := slices.DeleteFunc(slices.Clone(namespaces), func(name string) bool { return name == namespace })
		alone, byOthers := freedBy(namespace), freedBy(others...)
		if alone <= 0 && byOthers >= total {
			namespaces, total = others, byOthers
			continue
		}
		frees := "Frees " + reason.Count(alone, "node")
		if alone <= 0 {
			frees = "Frees " + reason.Count(total-byOthers, "node") + " together with the others"
		}
		entries = append(entries, NotedWaiver{s.waiverOf(namespace), frees + ". " + s.byNamespace[namespace].cost()})
	}
	if s.err != nil || total <= 0 {
		return nil, s.err
	}
	w := &Waivers{Group: s.emptyGroup(), Entries: entries, Notes: []string{
		fmt.Sprintf("These waivers would free %s. Uncomment them if the pods can bear an eviction.", reason.Count(total, "node")),
	}}
	if !complete {
		w.Notes = append(w.Notes, "More pods keep nodes. Run discover again once these are applied.")
	}
	return w, nil
}

// newWaiverSearch puts every Pool in mode Observe and lifts all budgets, so
// that neither the running autoscaler nor the pace hides a node that could go.
func newWaiverSearch(snap *snapshot.Snapshot, proposed []Noted, planner Planner) *waiverSearch {
	s := &waiverSearch{snap: *snap, planner: planner, byNamespace: map[string]*blocking{}}
	pools, groups := slices.Clone(snap.Pools), slices.Clone(snap.PoolGroups)
	for _, o := range proposed {
		switch object := o.Object.(type) {
		case *api.Pool:
			pools = append(pools, object)
		case *api.PoolGroup:
			groups = append(groups, object)
		}
	}
	for i := range pools {
		pools[i] = pools[i].DeepCopy()
		spec := &pools[i].Spec
		spec.Mode, spec.ScaleDown.Budgets, spec.ScaleDown.Replace = api.ModeObserve, nil, false
		spec.ScaleDown.After = "1h" // so that every node which can go is listed as unneeded
	}
	for i := range groups {
		groups[i] = groups[i].DeepCopy()
		groups[i].Spec.Budgets = nil
	}
	slices.SortFunc(pools, func(a, b *api.Pool) int { return cmp.Compare(a.Name, b.Name) })
	s.snap.Pools, s.snap.PoolGroups, s.snap.Handovers = pools, groups, nil
	return s
}

// emptyGroup selects every node, and has a name that no other has.
func (s *waiverSearch) emptyGroup() *api.PoolGroup {
	taken := map[string]bool{}
	for _, g := range s.snap.PoolGroups {
		taken[g.Name] = true
	}
	return &api.PoolGroup{
		TypeMeta: typeOf(kube.PoolGroups), ObjectMeta: metav1.ObjectMeta{Name: freeName("safe-to-evict", taken)},
		Spec: api.PoolGroupSpec{Selector: &metav1.LabelSelector{}},
	}
}

// planWith plans with the waivers of some namespaces.
func (s *waiverSearch) planWith(namespaces []string) (plan events.Plan) {
	if s.err != nil {
		return plan
	}
	group := s.emptyGroup()
	for _, namespace := range namespaces {
		group.Spec.SafeToEvict = append(group.Spec.SafeToEvict, s.waiverOf(namespace))
	}
	snap := s.snap
	snap.PoolGroups = append(slices.Clip(snap.PoolGroups), group)
	plan, s.err = s.planner(&snap)
	return plan
}

func (s *waiverSearch) nodesThatGo(namespaces []string) int {
	plan := s.planWith(namespaces)
	return len(plan.Unneeded) + len(plan.Drains)
}

// findBlockingPods waives the pods that a plan names, until it names no more. It reports whether it got that far.
func (s *waiverSearch) findBlockingPods() (complete bool) {
	for range maxRounds {
		found, leftOut := false, false
		for _, kept := range s.planWith(slices.Sorted(maps.Keys(s.byNamespace))).Kept {
			pod, harm := s.blockingPod(kept)
			switch {
			case pod == nil:
			case s.byNamespace[pod.Namespace] == nil && len(s.byNamespace) == maxWaivers:
				leftOut = true
			default:
				found = true
				s.add(pod, harm)
			}
		}
		if !found {
			return !leftOut
		}
	}
	return false
}

// blockingPod returns nil unless a node stays for a pod that a waiver is proposed for.
func (s *waiverSearch) blockingPod(kept events.Kept) (pod *snapshot.Pod, harm string) {
	for _, why := range kept.Reasons {
		if harms[why.Code] == "" {
			continue
		}
		pods := s.snap.Node(kept.Node).Pods
		if i := slices.IndexFunc(pods, func(pod *snapshot.Pod) bool { return reason.Pod(pod) == why.Object }); i >= 0 {
			return pods[i], harms[why.Code]
		}
	}
	return nil, ""
}

func (s *waiverSearch) add(pod *snapshot.Pod, harm string) {
	b := cmp.Or(s.byNamespace[pod.Namespace], &blocking{})
	s.byNamespace[pod.Namespace] = b
	b.pods = append(b.pods, pod)
	if !slices.Contains(b.harms, harm) {
		b.harms = append(b.harms, harm)
	}
}

func (s *waiverSearch) waiverOf(namespace string) api.Waiver {
	return api.Waiver{Namespaces: []string{namespace}, Selector: s.byNamespace[namespace].selector()}
}

// selector picks the pods' workloads by a label that they all have. It is nil if there is none.
func (b *blocking) selector() *metav1.LabelSelector {
	for _, key := range appLabels {
		var values []string
		for _, pod := range b.pods {
			values = append(values, pod.Labels.Set[key])
		}
		slices.Sort(values)
		if values[0] != "" {
			in := metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: slices.Compact(values)}
			return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{in}}
		}
	}
	return nil
}

// cost words what the waiver accepts.
func (b *blocking) cost() string {
	text := fmt.Sprintf("Pods such as %s %s.", b.pods[0].Key(), strings.Join(b.harms, ", or "))
	if b.selector() == nil {
		text += " They share no label, so this waives the whole namespace."
	}
	return text
}
