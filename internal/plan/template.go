package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/fit"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// maxSamples is how many of a pool's newest nodes its template is drawn from.
	maxSamples = 8
	// assumedDisk stands in for ephemeral storage until a node has shown its own.
	assumedDisk = 10 << 30
)

// templateOf describes a pool's next node, without its DaemonSet pods, or returns
// nil if nothing does. It also updates what the group has learnt.
//
// Live nodes count over what the pool last had, and that over the provider's word.
// spec.template counts over them all, until a node bought under it proves it wrong.
func (p *planner) templateOf(pl *pool) *snapshot.Node {
	g := pl.group
	lesson := p.lessonOf(pl)
	var mature, fresh []*snapshot.Node
	for _, n := range pl.Nodes {
		switch {
		case n.Allocatable.CPU == 0 || !n.Ready && p.isFresh(n) || g.IsNonMember(n.Name) || g.IsOutdated(n.Name):
		case p.isFresh(n):
			fresh = keepNewest(fresh, n)
		default:
			mature = keepNewest(mature, n)
		}
	}
	if slices.ContainsFunc(mature, isReady) {
		mature = slices.DeleteFunc(mature, func(n *snapshot.Node) bool { return !n.Ready })
	}
	if len(mature) > 0 {
		pl.sample = mature[0]
		lesson.learn(mature, true)
	}
	// A fresh node may yet lose a taint or gain a label or a device, so it shows only its size.
	if len(fresh) > 0 {
		pl.sample = cmp.Or(pl.sample, fresh[0])
		lesson.learn(fresh, false)
	}
	if g.Known() {
		g.LearnedTemplate = lesson.record()
	}
	return lesson.under(pl.promise(), g.Reading.Unschedulable)
}

func isReady(n *snapshot.Node) bool { return n.Ready }

func keepNewest(nodes []*snapshot.Node, n *snapshot.Node) []*snapshot.Node {
	at := len(nodes)
	for at > 0 && n.Created.After(nodes[at-1].Created) {
		at--
	}
	if at == maxSamples {
		return nodes
	}
	return slices.Insert(nodes[:min(len(nodes), maxSamples-1)], at, n)
}

// lesson is what is known of a pool's nodes, short of the Pool's own template.
type lesson struct {
	api.LearnedTemplate
	labels      map[string]string
	taints      []corev1.Taint
	allocatable snapshot.Resources
	// promised are the taints that the provider puts on every node.
	promised []corev1.Taint
	// sampled says that a live node went into it, and settled a mature one.
	sampled, settled bool
}

// lessonOf starts from what the group has learnt, unless the provider has since
// changed its description.
func (p *planner) lessonOf(pl *pool) *lesson {
	facts, l := pl.group.Reading.Facts, &lesson{}
	if old := pl.group.LearnedTemplate; old != nil && old.Provider == digestOf(facts.ID, facts.Template) {
		l.LearnedTemplate = *old
	}
	if spec := digestOf("", pl.promise()); l.Spec != spec {
		l.Provider, l.Spec, l.Since, l.Tried, l.Proven = digestOf(facts.ID, facts.Template), spec, api.At(p.Now), false, false
	}
	known := l.Node
	if len(known.Allocatable) == 0 {
		known = facts.Template
		l.labels = map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
		maps.Copy(l.labels, pl.Spec.Provider.NodeLabels())
		maps.Copy(l.labels, known.Labels)
	} else {
		l.labels = maps.Clone(known.Labels)
	}
	l.taints, l.allocatable = taintsOf(known.Taints), snapshot.ResourcesOf(known.Allocatable)
	l.promised = taintsOf(facts.Template.Taints)
	return l
}

func digestOf(id string, t api.NodeTemplate) string {
	data, err := json.Marshal(t)
	utilruntime.Must(err)
	sum := sha256.Sum256(append(data, id...))
	return hex.EncodeToString(sum[:6])
}

// learn takes in nodes, newest first. What only some of them have was put there
// by hand, and a new node will not have it.
func (l *lesson) learn(nodes []*snapshot.Node, mature bool) {
	older := slices.IndexFunc(nodes, func(n *snapshot.Node) bool { return n.Created.Unix() < l.Since.Unix() })
	if older != 0 {
		l.Tried, l.Proven = true, l.Proven || mature
		if older > 0 {
			nodes = nodes[:older]
		}
	} else if l.Tried && l.learnt() {
		return // a newer node has been seen, and is gone
	}
	newest := nodes[0]
	labels, taints, allocatable := maps.Clone(newest.Labels), slices.DeleteFunc(slices.Clone(newest.Taints), passing), newest.Allocatable
	delete(labels, corev1.LabelHostname)
	if newest.OwnTaints.Excluded {
		delete(labels, corev1.LabelNodeExcludeBalancers)
	}
	for _, n := range nodes[1:] {
		maps.DeleteFunc(labels, func(key, value string) bool { other, ok := n.Labels[key]; return !ok || other != value })
		taints = slices.DeleteFunc(taints, func(t corev1.Taint) bool { return !hasTaint(n.Taints, t) })
		allocatable = withDevices(allocatable, &n.Allocatable)
	}
	if mature {
		l.labels, l.taints, l.allocatable = labels, union(taints, l.promised), allocatable
	} else {
		if l.labels == nil {
			l.labels = map[string]string{}
		}
		for key, value := range labels {
			if _, known := l.labels[key]; known || !l.settled {
				l.labels[key] = value
			}
		}
		l.allocatable = withDevices(allocatable, &l.allocatable)
	}
	if newest.AttachLimits != nil {
		l.AttachLimits = newest.AttachLimits
	}
	l.sampled, l.settled = true, l.settled || mature
}

func (l *lesson) learnt() bool { return len(l.Node.Allocatable) > 0 }

func (l *lesson) record() *api.LearnedTemplate {
	out := l.LearnedTemplate
	if l.sampled {
		out.Node = api.NodeTemplate{Labels: l.labels, Allocatable: l.allocatable.List()}
		for _, t := range l.taints {
			out.Node.Taints = append(out.Node.Taints, api.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
	}
	return &out
}

// under returns the node with the Pool's own template laid over it.
func (l *lesson) under(spec api.NodeTemplate, cordoned bool) *snapshot.Node {
	t := &snapshot.Node{
		Labels: map[string]string{}, Taints: union(taintsOf(spec.Taints), l.taints), Allocatable: l.allocatable.With(spec.Allocatable),
		AttachLimits: l.AttachLimits, Ready: true, Planned: true, Unschedulable: cordoned,
	}
	maps.Copy(t.Labels, l.labels)
	for key, value := range spec.Labels {
		if _, seen := l.labels[key]; !l.Proven && (!l.Tried || !seen) {
			t.Labels[key] = value
		}
	}
	if l.Tried {
		less := corev1.ResourceList{}
		t.Allocatable.Each(func(name corev1.ResourceName, amount int64) {
			if actual := l.allocatable.Get(name); actual < amount && (actual > 0 || l.Proven) {
				less[name] = snapshot.Quantity(name, actual)
			}
		})
		t.Allocatable = t.Allocatable.With(less)
	}
	if t.Allocatable.CPU == 0 || t.Allocatable.Memory == 0 {
		return nil
	}
	t.Allocatable.Pods = cmp.Or(t.Allocatable.Pods, snapshot.DefaultPodSlots)
	if _, stated := spec.Allocatable[corev1.ResourceEphemeralStorage]; !stated && !l.sampled && !l.learnt() {
		t.Allocatable.Disk = cmp.Or(t.Allocatable.Disk, assumedDisk)
	}
	return t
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

// withDaemons returns a pool's template with the pods that would come with the node.
// A live node's pod is the truer one, as it has been through admission.
func (p *planner) withDaemons(pl *pool, daemons []*snapshot.Pod) *snapshot.Node {
	if pl.template == nil {
		return nil
	}
	var pods []*snapshot.Pod
	at := map[workload]int{}
	for _, pod := range daemons {
		at[workload{pod.Namespace, pod.Owner}] = -1
		if p.sim.Probe(pod).Suits(pl.template) {
			at[workload{pod.Namespace, pod.Owner}], pods = len(pods), append(pods, pod)
		}
	}
	if pl.sample != nil {
		for _, pod := range pl.sample.Pods {
			switch i, known := at[workload{pod.Namespace, pod.Owner}]; {
			case !pod.DaemonOrMirror || pod.Terminating:
			case !known:
				pods = append(pods, pod)
			case i >= 0 && sizeOf(&pod.Shape.Requests) > sizeOf(&pods[i].Shape.Requests):
				pods[i] = pod
			}
		}
	}
	return pl.template.WithPods(pods)
}

// daemons returns the pod that each DaemonSet would put on a new node.
func (p *planner) daemons() []*snapshot.Pod {
	var pods []*snapshot.Pod
	for _, ds := range p.Survey.DaemonSets {
		if pod, err := p.Survey.Admit(&p.interner, snapshot.Owner{Kind: "DaemonSet", Name: ds.Name}, ds.Namespace, ds.Template); err == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// addNode puts one more node of a pool into the scratch cluster.
func (p *planner) addNode(pl *pool) *fit.Node { return p.sim.Add(pl.newNode()) }

// specimen is a new node for a try that is undone before the next. They all share it.
func (pl *pool) specimen() *snapshot.Node {
	if pl.tried == nil {
		pl.tried = pl.newNode()
	}
	return pl.tried
}

func (pl *pool) newNode() *snapshot.Node {
	pl.added++
	n := *pl.template
	n.Name = pl.Name + "/new-" + strconv.Itoa(pl.added) // no real node has a slash in its name
	n.Labels = maps.Clone(n.Labels)
	n.Labels[corev1.LabelHostname] = n.Name
	return &n
}

// hypothetical reports whether a node came from addNode.
func hypothetical(n *fit.Node) bool { return strings.Contains(n.Name, "/") }
