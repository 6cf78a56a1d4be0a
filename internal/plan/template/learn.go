package template

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// assumedDisk stands in for ephemeral storage until a node has shown its own.
const assumedDisk = 10 << 30

// knowledge is what is known of a pool's nodes, short of the Pool's own template.
type knowledge struct {
	// stored is what the Ledger remembers. The next three fields are its own, brought up to date.
	stored        api.LearnedTemplate
	tried, proven bool
	attachLimits  map[string]int

	labels      map[string]string
	taints      []corev1.Taint
	allocatable snapshot.Resources
	// providerTaints are those that the provider puts on every node.
	providerTaints []corev1.Taint
	// sampled says that a live node went into it, and matured that one of those was mature.
	sampled, matured bool
}

// recall starts from what the Ledger remembers, unless the provider has since changed its description.
func recall(p *pool.Pool, g *api.Group, now time.Time) *knowledge {
	facts := &g.Reading.Facts
	providerDigest := digestOf(facts.ID, facts.Template)
	specDigest := digestOf("", p.StatedTemplate())

	var stored api.LearnedTemplate
	if old := g.LearnedTemplate; old != nil && old.Provider == providerDigest {
		stored = *old
	}
	if stored.Spec != specDigest {
		stored = api.LearnedTemplate{
			Provider: providerDigest, Spec: specDigest, Since: api.At(now), Node: stored.Node, AttachLimits: stored.AttachLimits,
		}
	}
	k := &knowledge{
		stored: stored, tried: stored.Tried, proven: stored.Proven, attachLimits: stored.AttachLimits,
		providerTaints: taintsOf(facts.Template.Taints),
	}

	node := stored.Node
	if k.remembersNode() {
		k.labels = maps.Clone(node.Labels)
	} else {
		node = facts.Template
		k.labels = map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
		maps.Copy(k.labels, p.Spec.Provider.NodeLabels())
		maps.Copy(k.labels, node.Labels)
	}
	k.taints = taintsOf(node.Taints)
	k.allocatable = snapshot.ResourcesOf(node.Allocatable)
	return k
}

func digestOf(id string, t api.NodeTemplate) string {
	data, err := json.Marshal(t)
	utilruntime.Must(err)
	sum := sha256.Sum256(append(data, id...))
	return hex.EncodeToString(sum[:6])
}

func (k *knowledge) remembersNode() bool { return len(k.stored.Node.Allocatable) > 0 }

// learn takes in nodes, newest first. Those added since the templates last changed count over the others.
func (k *knowledge) learn(nodes []*snapshot.Node, mature bool) {
	firstOld := slices.IndexFunc(nodes, func(n *snapshot.Node) bool { return n.Created.Unix() < k.stored.Since.Unix() })
	switch {
	case firstOld != 0:
		k.tried = true
		k.proven = k.proven || mature
		if firstOld > 0 {
			nodes = nodes[:firstOld]
		}
	case k.tried && k.remembersNode():
		return // a newer node has been seen, and is gone
	}

	labels, taints, allocatable := inCommon(nodes)
	if mature {
		k.labels = labels
		k.taints = union(taints, k.providerTaints)
		k.allocatable = allocatable
	} else {
		k.learnFreshLabels(labels)
		k.allocatable = withDevices(allocatable, &k.allocatable)
	}
	if limits := nodes[0].AttachLimits; limits != nil {
		k.attachLimits = limits
	}
	k.sampled = true
	k.matured = k.matured || mature
}

// learnFreshLabels adds no key to those of mature nodes: a fresh node may yet lose it.
func (k *knowledge) learnFreshLabels(labels map[string]string) {
	if k.labels == nil {
		k.labels = map[string]string{}
	}
	for key, value := range labels {
		if _, known := k.labels[key]; known || !k.matured {
			k.labels[key] = value
		}
	}
}

// inCommon returns the labels and taints that all nodes have, and the size of the first.
// What only some of them have was put there by hand, and a new node will not have it.
func inCommon(nodes []*snapshot.Node) (map[string]string, []corev1.Taint, snapshot.Resources) {
	newest := nodes[0]
	labels := maps.Clone(newest.Labels)
	delete(labels, corev1.LabelHostname)
	if newest.OwnTaints.Excluded {
		delete(labels, corev1.LabelNodeExcludeBalancers)
	}
	taints := slices.DeleteFunc(slices.Clone(newest.Taints), IsStateTaint)
	allocatable := newest.Allocatable
	for _, n := range nodes[1:] {
		maps.DeleteFunc(labels, func(key, value string) bool {
			other, ok := n.Labels[key]
			return !ok || other != value
		})
		taints = slices.DeleteFunc(taints, func(t corev1.Taint) bool { return !HasTaint(n.Taints, t) })
		allocatable = withDevices(allocatable, &n.Allocatable)
	}
	return labels, taints, allocatable
}

// record returns what the Ledger is to remember.
func (k *knowledge) record() *api.LearnedTemplate {
	node := k.stored.Node
	if k.sampled {
		var taints []api.Taint
		for _, t := range k.taints {
			taints = append(taints, api.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
		node = api.NodeTemplate{Labels: k.labels, Taints: taints, Allocatable: k.allocatable.List()}
	}
	return &api.LearnedTemplate{
		Provider: k.stored.Provider, Spec: k.stored.Spec, Since: k.stored.Since,
		Tried: k.tried, Proven: k.proven, Node: node, AttachLimits: k.attachLimits,
	}
}

// under returns the node with the Pool's own template laid over it, or nil if its size is unknown.
func (k *knowledge) under(stated api.NodeTemplate, cordoned bool) *snapshot.Node {
	allocatable := k.allocatableUnder(stated.Allocatable)
	if allocatable.CPU == 0 || allocatable.Memory == 0 {
		return nil
	}
	labels := map[string]string{}
	maps.Copy(labels, k.labels)
	for key, value := range stated.Labels {
		_, seen := k.labels[key]
		if disproved := k.proven || k.tried && seen; !disproved {
			labels[key] = value
		}
	}
	return &snapshot.Node{
		Labels: labels, Taints: union(taintsOf(stated.Taints), k.taints), Allocatable: allocatable,
		AttachLimits: k.attachLimits, Ready: true, Planned: true, Unschedulable: cordoned,
	}
}

func (k *knowledge) allocatableUnder(stated corev1.ResourceList) snapshot.Resources {
	allocatable := k.allocatable.With(stated)
	if k.tried {
		smaller := corev1.ResourceList{}
		allocatable.Each(func(name corev1.ResourceName, amount int64) {
			if actual := k.allocatable.Get(name); actual < amount && (actual > 0 || k.proven) {
				smaller[name] = snapshot.Quantity(name, actual)
			}
		})
		allocatable = allocatable.With(smaller)
	}
	allocatable.Pods = cmp.Or(allocatable.Pods, snapshot.DefaultPodSlots)
	if _, diskStated := stated[corev1.ResourceEphemeralStorage]; !diskStated && !k.sampled && !k.remembersNode() {
		allocatable.Disk = cmp.Or(allocatable.Disk, assumedDisk)
	}
	return allocatable
}

// withDevices returns r with the extended resources that it lacks and other has.
func withDevices(r snapshot.Resources, other *snapshot.Resources) snapshot.Resources {
	for _, e := range other.Extended {
		if r.Get(e.Name) == 0 {
			r = r.Plus(&snapshot.Resources{Extended: []snapshot.Extended{e}}, 1)
		}
	}
	return r
}
