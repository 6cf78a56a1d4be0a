package needs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// remedy is one change that ends some blockers. It has one of the fields after onlyWaits.
type remedy struct {
	tier       tier
	what, risk string
	// onlyWaits says that time brings it about. Every trial counts on it, and it is in no fix.
	onlyWaits bool

	// waiver is an entry for a new PoolGroup, which may be named after subject.
	waiver  *api.Waiver
	subject string
	// pdb is a new or changed PodDisruptionBudget, with the status that it would get.
	pdb *policyv1.PodDisruptionBudget
	// dropsMinAvailable says that the stored one has that field, and this one has not.
	dropsMinAvailable bool
	// pool and group are whole objects, changed.
	pool  *api.Pool
	group *api.PoolGroup
	// annotation is a change to running pods.
	annotation *annotation
	// node is one whose annotation is to be taken off.
	node *snapshot.Node
}

// annotation is set on pods of one namespace, or taken off them.
type annotation struct {
	pods []*snapshot.Pod
	// argument is that of kubectl annotate, and edit does the same to a pod.
	argument string
	edit     func(*snapshot.Pod)
}

func (r *remedy) commands() []string {
	if r.node != nil {
		return []string{fmt.Sprintf("kubectl annotate node %s %s-", display.ShellWord(r.node.Name), r.node.Pinned)}
	}
	if r.annotation == nil {
		return nil
	}
	pods := r.annotation.pods
	var names []string
	for _, pod := range pods {
		names = append(names, display.ShellWord(pod.Name))
	}
	return []string{fmt.Sprintf("kubectl annotate --overwrite pod -n %s %s %s",
		display.ShellWord(pods[0].Namespace), strings.Join(names, " "), r.annotation.argument)}
}

// waiverGroup returns a PoolGroup over all nodes.
func waiverGroup(name string, waivers []api.Waiver) *api.PoolGroup {
	return &api.PoolGroup{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       api.PoolGroupSpec{Selector: &metav1.LabelSelector{}, SafeToEvict: waivers},
	}
}

// applied returns a copy of a snapshot, as the remedies would leave it.
func applied(snap *snapshot.Snapshot, remedies []*remedy) *snapshot.Snapshot {
	changed := *snap
	changed.Pools, changed.PoolGroups = slices.Clone(snap.Pools), slices.Clone(snap.PoolGroups)
	changed.PDBs, changed.Nodes = slices.Clone(snap.PDBs), slices.Clone(snap.Nodes)
	var waivers []api.Waiver
	for _, r := range remedies {
		switch {
		case r.waiver != nil:
			waivers = append(waivers, *r.waiver)
		case r.pdb != nil:
			changed.PDBs = put(changed.PDBs, snapshot.PDBOf(r.pdb), comparePDBs)
		case r.pool != nil:
			changed.Pools = put(changed.Pools, r.pool, compareNames)
		case r.group != nil:
			changed.PoolGroups = put(changed.PoolGroups, r.group, compareNames)
		case r.node != nil:
			node := *changed.Node(r.node.Name)
			node.Pinned = ""
			changed.Nodes = put(changed.Nodes, &node, compareNodes)
		default:
			r.annotation.applyTo(&changed)
		}
	}
	// No stored object is without a name, so this one replaces none.
	changed.PoolGroups = put(changed.PoolGroups, waiverGroup("", waivers), compareNames)
	return &changed
}

func (a *annotation) applyTo(snap *snapshot.Snapshot) {
	for _, pod := range a.pods {
		node := snap.Node(pod.Node)
		pods := slices.Clone(node.Pods)
		i, _ := slices.BinarySearchFunc(pods, pod, snapshot.ComparePods)
		pods[i] = new(*pods[i])
		a.edit(pods[i])
		snap.Nodes = put(snap.Nodes, node.WithPods(pods), compareNodes)
	}
}

// put adds an item to a sorted list, in place of its like.
func put[T any](list []T, item T, compare func(a, b T) int) []T {
	i, found := slices.BinarySearchFunc(list, item, compare)
	if !found {
		return slices.Insert(list, i, item)
	}
	list[i] = item
	return list
}

func compareNames[O kube.Object](a, b O) int { return strings.Compare(a.GetName(), b.GetName()) }

func compareNodes(a, b *snapshot.Node) int { return strings.Compare(a.Name, b.Name) }

func comparePDBs(a, b *snapshot.PDB) int {
	return compareKeys(a.Namespace, a.Name, b.Namespace, b.Name)
}

func compareKeys(namespaceA, nameA, namespaceB, nameB string) int {
	return cmp.Or(strings.Compare(namespaceA, namespaceB), strings.Compare(nameA, nameB))
}
