package bill

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// shares is the price of every node, divided among its pods.
type shares struct {
	survey        *pool.Survey
	selector      labels.Selector
	pools         map[*pool.Pool]poolShare
	unpricedNodes int
	other         float64
	// byOwner saves looking up the workload of each pod. The ReplicaSets of a Deployment share an entry.
	byOwner, workloads map[snapshot.OwnerKey]*Workload
}

type poolShare struct {
	nodes int
	idle  float64
}

func divide(s *pool.Survey, selector labels.Selector) *shares {
	sh := &shares{
		survey: s, selector: selector, pools: map[*pool.Pool]poolShare{},
		byOwner: map[snapshot.OwnerKey]*Workload{}, workloads: map[snapshot.OwnerKey]*Workload{},
	}
	for i, n := range s.Nodes {
		if len(s.SelectedBy[i]) == 0 {
			sh.unpricedNodes++
			continue
		}
		p := s.SelectedBy[i][0]
		share := sh.pools[p]
		share.nodes++
		if p.Priced() {
			share.idle += sh.addNode(n, p.Price)
		} else {
			sh.unpricedNodes++
		}
		sh.pools[p] = share
	}
	return sh
}

// addNode charges each pod by what it requests of the node's CPU, memory and accelerators, and returns the rest.
func (sh *shares) addNode(n *snapshot.Node, price float64) (idle float64) {
	var requested float64
	for _, pod := range n.Pods {
		requested += cost.Size(&pod.Shape.Requests)
	}
	// Pods can request more than a node has left to offer, and still pay for no more than the node.
	size := max(cost.Size(&n.Allocatable), requested)
	if size == 0 {
		return price
	}
	for _, pod := range n.Pods {
		amount := price * cost.Size(&pod.Shape.Requests) / size
		if sh.selector != nil && !sh.selector.Matches(pod.Labels.Set) {
			sh.other += amount
			continue
		}
		w := sh.workloadOf(pod)
		w.Pods++
		w.PerHour += amount
	}
	return price * (1 - requested/size)
}

func (sh *shares) workloadOf(pod *snapshot.Pod) *Workload {
	owner := pod.OwnerKey()
	// A static pod's owner is its Node.
	if owner.Kind == "" || owner.Kind == "Node" {
		owner.Owner = snapshot.Owner{Kind: "Pod", Name: pod.Name}
	}
	if w := sh.byOwner[owner]; w != nil {
		return w
	}
	key := owner
	if c := sh.survey.WorkloadOf(pod); c != nil {
		key.Owner = snapshot.Owner{Kind: c.Kind, Name: c.Name}
	}
	w := sh.workloads[key]
	if w == nil {
		w = &Workload{Namespace: key.Namespace, Kind: key.Kind, Name: key.Name}
		sh.workloads[key] = w
	}
	sh.byOwner[owner] = w
	return w
}

func (sh *shares) lists() ([]Namespace, []Workload) {
	workloads := make([]Workload, 0, len(sh.workloads))
	for _, w := range sh.workloads {
		workloads = append(workloads, *w)
	}
	slices.SortFunc(workloads, func(a, b Workload) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name))
	})
	namespaces := []Namespace{}
	for i, w := range workloads {
		if i == 0 || w.Namespace != workloads[i-1].Namespace {
			namespaces = append(namespaces, Namespace{Name: w.Namespace})
		}
		n := &namespaces[len(namespaces)-1]
		n.Pods += w.Pods
		n.PerHour += w.PerHour
		workloads[i].PerHour = round(w.PerHour)
	}
	for i := range namespaces {
		namespaces[i].PerHour = round(namespaces[i].PerHour)
	}
	slices.SortStableFunc(namespaces, func(a, b Namespace) int { return cmp.Compare(b.PerHour, a.PerHour) })
	slices.SortStableFunc(workloads, func(a, b Workload) int { return cmp.Compare(b.PerHour, a.PerHour) })
	return namespaces, workloads
}
