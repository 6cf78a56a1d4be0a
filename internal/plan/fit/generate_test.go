package fit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/snapshot"
)

// A theme is a family of constraints. Each case leans on one, so that no other
// hides its verdicts, and every other round mixes in all the rest.
type theme int

const (
	requests theme = iota
	nodeRules
	ports
	affinity
	antiAffinity
	spread
	spreadPolicies
	boundVolumes
	unboundVolumes
	themes
)

const gpu = "example.com/gpu"

var (
	priorities = map[string]int32{"low": -100, "high": 100, "patient": 200, "top": 1000}
	overhead   = amounts("cpu", "700m")
)

type generator struct {
	*rand.Rand
	world
	seed, serial int
	theme        theme
	mixed        bool
}

func generate(seed int) *world {
	g := &generator{
		Rand: rand.New(rand.NewPCG(uint64(seed), 1)), seed: seed, theme: theme(seed) % themes, mixed: seed/int(themes)%2 == 1,
	}
	for range 4 + g.IntN(4) {
		g.addNode()
	}
	for range 6 + g.IntN(10) {
		g.addBound()
	}
	if g.theme == unboundVolumes || g.mixed {
		g.addStock()
	}
	// The scheduler shows a nominated pod only to its own node's filters, and we
	// place it for good. The two agree as long as no pod looks beyond its node.
	if !g.mixed && seed < firstDeviceSeed && (g.theme == requests || g.theme == ports) {
		p := g.pod("nominated")
		p.Spec.Containers[0].Resources.Requests["cpu"] = amounts("cpu", "1500m")["cpu"]
		p.Spec.Containers[0].Resources.Limits, p.Spec.Resources = nil, nil
		p.Status.NominatedNodeName = g.node()
		g.others = append(g.others, prioritized(p, "top"))
	}
	for range 14 {
		g.addSubject()
	}
	if seed >= firstDeviceSeed {
		g.addDevices()
	}
	return &g.world
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

// on decides whether to use a constraint of one of these themes.
func (g *generator) on(percent int, of ...theme) bool {
	if slices.Contains(of, g.theme) {
		return g.chance(percent)
	}
	return g.mixed && g.IntN(600) < percent
}

func (g *generator) name(kind string) string {
	g.serial++
	return fmt.Sprintf("%s-%d-%d", kind, g.seed, g.serial)
}

func (g *generator) node() string { return pick(g, g.nodes...).Name }
func (g *generator) zone() string { return pick(g, "a", "b", "c") }
func (g *generator) app() string  { return pick(g, "web", "web", "db", "cache") }

func (g *generator) addNode() {
	n := newNode(g.name("node"), "disk", pick(g, "ssd", "hdd"), "cores", strconv.Itoa(2<<g.IntN(3)))
	if zone := g.zone(); g.chance(90) {
		n.Labels[zoneKey], n.Labels[driverKey] = zone, zone
	}
	if g.chance(75) {
		n.Labels["rack"] = pick(g, "1", "2")
	}
	if g.on(100, requests) {
		n.Status.Allocatable = amounts("cpu", pick(g, "4", "6", "8"), "memory", pick(g, "8Gi", "16Gi"),
			"ephemeral-storage", pick(g, "10Gi", "40Gi"), "pods", pick(g, "2", "4", "110", "110"), gpu, pick(g, "0", "1", "4"))
		n.Status.Capacity = n.Status.Allocatable
	}
	if g.on(40, nodeRules, spreadPolicies) {
		effect := pick(g, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoSchedule,
			corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule)
		n.Spec.Taints = []corev1.Taint{{Key: "dedicated", Value: pick(g, "ci", "ml"), Effect: effect}}
	}
	n.Spec.Unschedulable = g.on(15, nodeRules, spreadPolicies)
	if g.on(60, boundVolumes, unboundVolumes) {
		g.csiNodes = append(g.csiNodes, newCSINode(n.Name, pick[int32](g, 0, 1, 2, 3)))
	}
	g.nodes = append(g.nodes, n)
}

func prioritized(p *corev1.Pod, class string) *corev1.Pod {
	p.Spec.PriorityClassName, p.Spec.Priority, p.Spec.PreemptionPolicy = class, new(priorities[class]), nil
	if class == "patient" {
		p.Spec.PreemptionPolicy = new(corev1.PreemptNever)
	}
	return p
}

// pod has what bound and waiting pods have in common.
func (g *generator) pod(kind string) *corev1.Pod {
	p := newPod(g.name(kind), "", "app", g.app())
	if g.chance(80) {
		p.Labels["rev"] = pick(g, "1", "2")
	}
	if g.chance(25) {
		p.Namespace = pick(g, "lab", "lab", "default")
	}
	if g.theme == spreadPolicies { // a policy shows only where every other domain has some of the pods
		p.Namespace, p.Labels["app"] = "shop", "web"
	}
	if g.chance(50) {
		prioritized(p, pick(g, "low", "high", "high", "patient"))
	}
	if g.on(100, requests) {
		g.request(p)
	}
	if g.on(70, ports) {
		g.listen(p)
	}
	return p
}

func (g *generator) request(p *corev1.Pod) {
	cpu := func() corev1.ResourceList { return amounts("cpu", pick(g, "500m", "1", "1500m", "2500m")) }
	r := &p.Spec.Containers[0].Resources
	r.Requests = cpu()
	switch g.IntN(9) {
	case 0:
		r.Requests = amounts("memory", pick(g, "4Gi", "7Gi", "10Gi"))
	case 1:
		r.Requests = amounts("ephemeral-storage", pick(g, "8Gi", "30Gi"))
	case 2:
		r.Requests, r.Limits = amounts("cpu", "100m"), amounts(gpu, pick(g, "1", "2"))
	case 3:
		r.Requests, r.Limits = amounts("memory", "1Gi"), cpu()
	case 4:
		p.Spec.Resources = &corev1.ResourceRequirements{Requests: amounts("cpu", pick(g, "2500m", "4"))}
		if g.chance(50) {
			p.Spec.Resources = &corev1.ResourceRequirements{Limits: amounts("cpu", "5", "memory", "9Gi")}
		}
		return
	}
	for i := range g.IntN(3) {
		c := container("init-"+strconv.Itoa(i), cpu())
		if g.chance(40) {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		p.Spec.InitContainers = append(p.Spec.InitContainers, c)
	}
	if g.chance(30) {
		p.Spec.RuntimeClassName, p.Spec.Overhead = new("sandboxed"), overhead.DeepCopy()
	}
}

func (g *generator) listen(p *corev1.Pod) {
	port := corev1.ContainerPort{
		ContainerPort: pick[int32](g, 80, 80, 443), HostIP: pick(g, "", "0.0.0.0", "10.0.0.1", "10.0.0.2"),
		Protocol: pick(g, "", corev1.ProtocolTCP, corev1.ProtocolUDP),
	}
	p.Spec.HostNetwork = g.chance(25)
	if !p.Spec.HostNetwork && g.chance(90) {
		port.HostPort = port.ContainerPort
	}
	c := &p.Spec.Containers[0]
	if g.chance(35) {
		p.Spec.InitContainers = append(p.Spec.InitContainers, container("proxy", nil))
		c = &p.Spec.InitContainers[len(p.Spec.InitContainers)-1]
		if g.chance(75) {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
	}
	c.Ports = []corev1.ContainerPort{port}
}

func portsOf(p *corev1.Pod) []snapshot.Port { return new(snapshot.Interner).PodOf(p).Shape.Ports }

func (g *generator) addBound() {
	p := g.pod("bound")
	n := pick(g, g.nodes...)
	for i := 0; g.theme == spreadPolicies && i < 5 && (len(n.Spec.Taints) > 0 || n.Labels["disk"] == "hdd" && g.seed%4 < 2); i++ {
		n = pick(g, g.nodes...)
	}
	p.Spec.NodeName = n.Name
	// No kubelet runs two pods on one port, and the scheduler would free it with the first pod it preempts.
	for _, port := range portsOf(p) {
		if slices.ContainsFunc(g.others, func(o *corev1.Pod) bool {
			return o.Spec.NodeName == p.Spec.NodeName && slices.Contains(portsOf(o), port)
		}) {
			return
		}
	}
	if g.on(25, antiAffinity) {
		avoiding(p, g.terms(p)...)
	}
	if g.on(50, boundVolumes, unboundVolumes) {
		mounting(p, g.boundClaim(p.Namespace, pick(g, "disk", "disk", "exclusive")))
	}
	switch app := &p.Spec.Containers[0]; {
	case g.chance(15):
		p.DeletionTimestamp = &metav1.Time{Time: time.Unix(1e9, 0)}
	case g.chance(8):
		p.Status.Phase = corev1.PodSucceeded
	case len(p.Spec.InitContainers) == 0 && p.Spec.Resources == nil && app.Resources.Limits == nil && g.on(70, requests):
		has := app.Resources.Requests.DeepCopy()
		has["cpu"] = amounts("cpu", pick(g, "100m", "3"))["cpu"]
		p.Status.ContainerStatuses = []corev1.ContainerStatus{
			{Name: app.Name, AllocatedResources: has, Resources: &corev1.ResourceRequirements{Requests: has}},
		}
		if g.chance(40) {
			p.Status.Conditions = []corev1.PodCondition{
				{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: corev1.PodReasonInfeasible},
			}
		}
	}
	g.others = append(g.others, p)
}

func (g *generator) addSubject() {
	p := g.pod("subject")
	g.chooseNodes(p)
	if g.on(100, affinity) {
		near(p, g.terms(p)...)
	}
	if g.on(70, antiAffinity) {
		avoiding(p, g.terms(p)...)
	}
	if g.on(100, spread, spreadPolicies) {
		g.spread(p)
	}
	for range 2 {
		if g.on(65, boundVolumes) {
			g.mountBound(p)
		}
	}
	if g.on(100, unboundVolumes) {
		g.mountUnbound(p)
	}
	g.subjects = append(g.subjects, p)
}

func (g *generator) chooseNodes(p *corev1.Pod) {
	if g.on(30, nodeRules, spreadPolicies) {
		p.Spec.NodeSelector = set("disk", pick(g, "ssd", "hdd"))
	}
	if g.on(35, nodeRules, spreadPolicies) {
		required := &corev1.NodeSelector{}
		for range 1 + g.IntN(2) {
			t := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{g.requirement()}}
			if g.chance(20) {
				t = corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{in("metadata.name", g.node())}}
			}
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, t)
		}
		affinityOf(p).NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}
	}
	if g.on(45, nodeRules, spreadPolicies) {
		p.Spec.Tolerations = []corev1.Toleration{pick(g,
			corev1.Toleration{Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: "dedicated", Value: "ci"},
			corev1.Toleration{Key: "dedicated", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
			corev1.Toleration{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists},
		)}
	}
}

func (g *generator) requirement() corev1.NodeSelectorRequirement {
	return pick(g, in(zoneKey, g.zone()), in(driverKey, "a", "b"),
		corev1.NodeSelectorRequirement{Key: zoneKey, Operator: corev1.NodeSelectorOpNotIn, Values: []string{g.zone()}},
		corev1.NodeSelectorRequirement{
			Key: "rack", Operator: pick(g, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist),
		},
		corev1.NodeSelectorRequirement{
			Key: "cores", Operator: pick(g, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), Values: []string{"4"},
		},
	)
}

func (g *generator) selector(p *corev1.Pod) *metav1.LabelSelector {
	expression := func(op metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: op, Values: values}},
		}
	}
	if g.chance(70) {
		return &metav1.LabelSelector{MatchLabels: set("app", pick(g, p.Labels["app"], p.Labels["app"], g.app()))}
	}
	return pick(g, nil, &metav1.LabelSelector{}, expression(metav1.LabelSelectorOpIn, "web", "db"),
		expression(metav1.LabelSelectorOpIn, g.app()),
		expression(metav1.LabelSelectorOpNotIn, g.app()), expression(metav1.LabelSelectorOpExists))
}

func (g *generator) terms(p *corev1.Pod) []corev1.PodAffinityTerm {
	terms := make([]corev1.PodAffinityTerm, pick(g, 1, 1, 2))
	for i := range terms {
		t := &terms[i]
		t.TopologyKey, t.LabelSelector = pick(g, hostKey, hostKey, zoneKey, "rack"), g.selector(p)
		if g.chance(25) {
			t.Namespaces = pick(g, []string{"lab"}, []string{"shop", "default"})
		}
		if g.chance(25) {
			t.NamespaceSelector = &metav1.LabelSelector{
				MatchLabels: pick(g, nil, set("team", "red"), set("team", "blue"), set(corev1.LabelMetadataName, "default")),
			}
		}
		if roll := g.IntN(5); t.LabelSelector != nil && roll == 0 {
			t.MatchLabelKeys = []string{"rev"}
		} else if t.LabelSelector != nil && roll == 1 {
			t.MismatchLabelKeys = []string{"rev"}
		}
	}
	return terms
}

func (g *generator) spread(p *corev1.Pod) {
	keys := []string{zoneKey, hostKey, "rack"}
	g.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	for _, key := range keys[:pick(g, 1, 1, 2)] {
		c := corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: pick[int32](g, 1, 1, 2),
			LabelSelector: g.selector(p), WhenUnsatisfiable: corev1.DoNotSchedule,
		}
		if g.chance(30) {
			c.MinDomains = new(pick[int32](g, 2, 3, 4))
		} else if g.chance(10) {
			c.WhenUnsatisfiable = corev1.ScheduleAnyway
		}
		if c.LabelSelector != nil && g.chance(25) {
			c.MatchLabelKeys = []string{"rev"}
		}
		if g.on(70, spreadPolicies) {
			c.NodeAffinityPolicy = new(pick(g, corev1.NodeInclusionPolicyIgnore,
				corev1.NodeInclusionPolicyIgnore, corev1.NodeInclusionPolicyHonor))
		}
		if g.on(70, spreadPolicies) {
			c.NodeTaintsPolicy = new(pick(g, corev1.NodeInclusionPolicyHonor,
				corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore))
		}
		p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, c)
	}
}

// boundClaim adds a claim with its volume. Its name begins with its kind.
func (g *generator) boundClaim(namespace, kind string) string {
	var reach []corev1.NodeSelectorRequirement
	if kind == "zonal" {
		reach = append(reach, g.requirement())
	}
	claim, volume := boundPair(namespace, g.name(kind), reach...)
	switch kind {
	case "labelled":
		volume.Labels = set(pick(g, zoneKey, corev1.LabelFailureDomainBetaZone), pick(g, "a", "b", "b__c"))
	case "exclusive":
		claim.Spec.AccessModes[0], volume.Spec.AccessModes[0] = corev1.ReadWriteOncePod, corev1.ReadWriteOncePod
	}
	g.claims, g.volumes = append(g.claims, claim), append(g.volumes, volume)
	return claim.Name
}

func (g *generator) mountBound(p *corev1.Pod) {
	if other := pick(g, g.others...); g.chance(50) && len(other.Spec.Volumes) > 0 && other.Namespace == p.Namespace {
		if name := other.Spec.Volumes[0].Name; !slices.ContainsFunc(p.Spec.Volumes,
			func(v corev1.Volume) bool { return v.Name == name }) {
			mounting(p, name)
		}
		return
	}
	mounting(p, g.boundClaim(p.Namespace, pick(g, "zonal", "zonal", "labelled", "labelled", "disk", "exclusive")))
}

// addStock adds volumes that wait for a claim.
func (g *generator) addStock() {
	for range 3 + g.IntN(5) {
		v := newVolume(g.name("stock"), pick(g, "local", "local", "local", "zone-a"), pick(g, "1Gi", "5Gi", "10Gi"),
			pick(g, in(hostKey, g.node()), in(hostKey, g.node()), in(zoneKey, g.zone())))
		v.Labels = set("speed", pick(g, "fast", "slow"))
		v.Status.Phase = pick(g, corev1.VolumeAvailable, corev1.VolumeAvailable, corev1.VolumeAvailable, corev1.VolumeReleased)
		if g.chance(10) {
			v.Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
		}
		if g.chance(10) {
			v.Spec.AccessModes[0] = corev1.ReadOnlyMany
		}
		g.volumes = append(g.volumes, v)
	}
}

func (g *generator) mountUnbound(p *corev1.Pod) {
	add := func(kind, class, size string) *corev1.PersistentVolumeClaim {
		claim := newClaim(p.Namespace, g.name(kind), class, size)
		g.claims = append(g.claims, claim)
		mounting(p, claim.Name)
		return claim
	}
	switch g.IntN(9) {
	case 0:
		add("waiting", pick(g, "anywhere", "zone-a", "zones-b-c"), "2Gi")
	case 1:
		add("waiting", pick(g, "zone-a", "zones-b-c"), "2Gi")
	case 2, 3:
		if claim := add("static", "local", pick(g, "1Gi", "4Gi")); g.chance(25) {
			claim.Spec.Selector = &metav1.LabelSelector{MatchLabels: set("speed", "fast")}
		}
		if g.chance(30) {
			add("static", "local", "2Gi")
		}
	case 4:
		claim := add("reserved", "local", "1Gi")
		v := newVolume(claim.Name, "local", "1Gi", in(zoneKey, g.zone()))
		v.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}
		v.Status.Phase = corev1.VolumeAvailable
		g.volumes = append(g.volumes, v)
	case 5:
		add("selected", "anywhere", "1Gi").Annotations = set("volume.kubernetes.io/selected-node", g.node())
	case 6, 7:
		withEphemeral(p, pick(g, "anywhere", "zone-a", "local"))
	case 8:
		if g.chance(30) {
			mounting(p, g.name("broken"))
		} else if claim := add("broken", pick(g, "immediate", "absent", ""), "1Gi"); g.chance(30) {
			claim.Spec.VolumeName, claim.Annotations = "absent", set("pv.kubernetes.io/bind-completed", "yes")
		}
	}
}
