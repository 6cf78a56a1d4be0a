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
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// assumedDisk stands in for ephemeral storage until a node has shown its own.
	assumedDisk = 10 << 30
	// memory is how long an empty pool is held to the taints and the size of its last nodes.
	memory = 30 * 24 * time.Hour
)

// knowledge is what is known of a pool's nodes.
type knowledge struct {
	// stored is what the Ledger remembers. The next seven fields are its own, brought up to date.
	stored        api.LearnedTemplate
	tried, proven bool
	newest        time.Time
	attachLimits  map[string]int
	shortfall     api.NodeTemplate
	daemons       snapshot.Resources
	expires       time.Time

	// devices is what the nodes' drivers have published.
	devices *snapshot.Devices
	// deviceTaints holds, by driver, those that each device of a new node is expected to come with.
	deviceTaints map[string][][]resourcev1.DeviceTaint

	labels      map[string]string
	taints      []corev1.Taint
	allocatable snapshot.Resources

	// provider and stated are what the provider and the Pool say.
	provider, stated api.NodeTemplate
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
			Provider: providerDigest, Spec: specDigest, Since: api.At(now), Newest: stored.Newest, AttachLimits: stored.AttachLimits,
			Devices: stored.Devices, Learned: api.Learned{Node: stored.Node, Expires: stored.Expires},
		}
	}
	k := &knowledge{
		stored: stored, tried: stored.Tried, proven: stored.Proven, newest: stored.Newest.Time, attachLimits: stored.AttachLimits,
		shortfall: stored.Shortfall, daemons: snapshot.ResourcesOf(stored.Daemons), expires: stored.Expires.Time,
		provider: withDeviceCounts(facts.Template), stated: withDeviceCounts(p.StatedTemplate()),
	}

	node := stored.Node
	if k.remembersNode() {
		k.labels = maps.Clone(node.Labels)
	} else {
		node = k.provider
		k.labels = map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
		maps.Copy(k.labels, p.Spec.Provider.NodeLabels())
		maps.Copy(k.labels, node.Labels)
	}
	k.taints = taintsOf(node.Taints)
	k.allocatable = snapshot.ResourcesOf(node.Allocatable)
	if k.remembersNode() && k.newest.IsZero() {
		k.doubtTaints() // schema 1 did not tell a pool's own taints from those put on by hand
	}
	return k
}

func digestOf(id string, t api.NodeTemplate) string {
	data, err := json.Marshal(t)
	utilruntime.Must(err)
	sum := sha256.Sum256(append(data, id...))
	return hex.EncodeToString(sum[:6])
}

func (k *knowledge) remembersNode() bool { return len(k.stored.Node.Allocatable) > 0 }

// underSpec reports whether a node was added since the provider's and the Pool's templates last changed.
func (k *knowledge) underSpec(n *snapshot.Node) bool {
	return n.Created.Unix() >= k.stored.Since.Unix()
}

// current returns those of some nodes, newest first, that were added under today's templates. If there are none,
// it returns them all, unless such a node has been seen and is gone.
func (k *knowledge) current(nodes []*snapshot.Node) []*snapshot.Node {
	firstOld := slices.IndexFunc(nodes, func(n *snapshot.Node) bool { return !k.underSpec(n) })
	switch {
	case firstOld > 0:
		return nodes[:firstOld]
	case firstOld == 0 && k.tried && k.remembersNode():
		return nil
	}
	return nodes
}

// learnMature takes in nodes that have had time to start, newest first.
func (k *knowledge) learnMature(nodes []*snapshot.Node) {
	newest := nodes[0]
	common := inCommon(nodes)
	k.labels = common.Labels
	// A taint that some node lacks is not the pool's. One is added only by a new node: see confirmTaints.
	k.taints = union(slices.DeleteFunc(k.taints, func(t corev1.Taint) bool { return !HasTaint(common.Taints, t) }),
		taintsOf(k.provider.Taints))
	if !newest.Created.Before(k.newest) {
		k.allocatable = withAccelerators(common.Allocatable, &k.allocatable)
	}
	k.proven = k.proven || k.underSpec(newest)
	k.matured = true
	k.noteSample(newest)
}

// learnFresh takes only the size of nodes that may yet lose a taint, or gain a label or a device.
func (k *knowledge) learnFresh(nodes []*snapshot.Node) {
	common := inCommon(nodes)
	if k.labels == nil {
		k.labels = map[string]string{}
	}
	for key, value := range common.Labels {
		if _, known := k.labels[key]; known || !k.matured {
			k.labels[key] = value
		}
	}
	k.allocatable = withAccelerators(withDevices(common.Allocatable, &k.allocatable), &k.allocatable)
	k.noteSample(nodes[0])
}

func (k *knowledge) noteSample(newest *snapshot.Node) {
	k.tried = k.tried || k.underSpec(newest)
	k.sampled = true
	if newest.AttachLimits != nil {
		k.attachLimits = newest.AttachLimits
	}
}

// expire forgets, in time, what an empty pool's nodes have taught.
func (k *knowledge) expire(empty bool, now time.Time) {
	switch {
	case !empty || !k.remembersNode():
		k.expires = time.Time{}
	case k.expires.IsZero():
		k.expires = now.Add(memory)
	case !now.Before(k.expires):
		k.forget()
	}
}

// forget drops all that could keep an empty pool from being tried again. A further label cannot.
func (k *knowledge) forget() {
	k.tried, k.proven = false, false
	k.labels = labels.Merge(k.provider.Labels, k.labels)
	k.taints = taintsOf(k.provider.Taints)
	k.allocatable = k.allocatable.AtLeast(new(snapshot.ResourcesOf(k.provider.Allocatable)))
	k.shortfall = api.NodeTemplate{}
	k.daemons = snapshot.Resources{}
}

// record returns what the Ledger is to remember.
func (k *knowledge) record(deviceBytes int) *api.LearnedTemplate {
	var node api.NodeTemplate
	if k.sampled || k.remembersNode() {
		node = api.NodeTemplate{Labels: k.labels, Taints: storedTaints(k.taints), Allocatable: k.allocatable.List()}
	}
	return &api.LearnedTemplate{
		Provider: k.stored.Provider, Spec: k.stored.Spec, Since: k.stored.Since,
		Tried: k.tried, Proven: k.proven, Newest: api.At(k.newest), AttachLimits: k.attachLimits, Devices: k.packedDevices(deviceBytes),
		Learned: api.Learned{Node: node, Daemons: k.daemons.List(), Shortfall: k.shortfall, Expires: api.At(k.expires)},
	}
}

// expected returns the node with the Pool's own template laid over it.
func (k *knowledge) expected() *snapshot.Node {
	expected := labels.Merge(k.labels, nil)
	for key, value := range k.stated.Labels {
		if _, seen := k.labels[key]; !seen || !k.tried {
			expected[key] = value
		}
	}
	taints := k.taints
	if k.stated.Taints != nil && !k.proven {
		taints = taintsOf(k.provider.Taints)
	}
	return &snapshot.Node{
		Labels: expected, Taints: union(taintsOf(k.stated.Taints), taints), Allocatable: k.expectedAllocatable(),
		AttachLimits: k.attachLimits, Ready: true, Planned: true,
	}
}

func (k *knowledge) expectedAllocatable() snapshot.Resources {
	allocatable := withAccelerators(k.allocatable, new(snapshot.ResourcesOf(k.provider.Allocatable))).With(k.stated.Allocatable)
	if k.tried {
		// A stated size is often the flavor's, of which the kubelet keeps a part.
		allocatable.CPU = smaller(allocatable.CPU, k.allocatable.CPU)
		allocatable.Memory = smaller(allocatable.Memory, k.allocatable.Memory)
		allocatable.Disk = smaller(allocatable.Disk, k.allocatable.Disk)
		allocatable.Pods = smaller(allocatable.Pods, k.allocatable.Pods)
	}
	allocatable.Pods = cmp.Or(allocatable.Pods, snapshot.DefaultPodSlots)
	if _, diskStated := k.stated.Allocatable[corev1.ResourceEphemeralStorage]; !diskStated && !k.sampled && !k.remembersNode() {
		allocatable.Disk = cmp.Or(allocatable.Disk, assumedDisk)
	}
	return allocatable
}

// smaller takes an actual amount of zero for unknown.
func smaller(stated, actual int64) int64 { return min(stated, cmp.Or(actual, stated)) }
