package fit_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A constraint has decided a verdict if the verdict changes when it is stripped from the case.
type constraint struct {
	name string
	// Either strips it: from the pod that is judged, or from what surrounds the pod.
	subject func(*corev1.Pod)
	world   func(*world)
	// absolute says that no pod with it fits anywhere.
	absolute bool
}

func fromOthers(strip func(*corev1.Pod)) func(*world) {
	return func(w *world) {
		for _, p := range w.others {
			strip(p)
		}
	}
}

func withoutOthers(drop func(*corev1.Pod) bool) func(*world) {
	return func(w *world) { w.others = slices.DeleteFunc(w.others, drop) }
}

func fromNodes(strip func(*corev1.Node)) func(*world) {
	return func(w *world) {
		for _, n := range w.nodes {
			strip(n)
		}
	}
}

func fromContainers(strip func(*corev1.Container)) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		for _, list := range [][]corev1.Container{p.Spec.InitContainers, p.Spec.Containers} {
			for i := range list {
				strip(&list[i])
			}
		}
	}
}

func withoutResource(name corev1.ResourceName) func(*corev1.Pod) {
	return fromContainers(func(c *corev1.Container) { delete(c.Resources.Requests, name); delete(c.Resources.Limits, name) })
}

func fromInit(sidecar bool, strip func(*corev1.Container)) func(*corev1.Pod) {
	return fromContainers(func(c *corev1.Container) {
		if c.Name != "app" && sidecar == (c.RestartPolicy != nil) {
			strip(c)
		}
	})
}

func fromPorts(strip func(*corev1.ContainerPort)) func(*corev1.Pod) {
	return fromContainers(func(c *corev1.Container) {
		for i := range c.Ports {
			strip(&c.Ports[i])
		}
	})
}

func fromAffinity(strip func(*corev1.Affinity)) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		if p.Spec.Affinity != nil {
			strip(p.Spec.Affinity)
		}
	}
}

func fromTerms(strip func(*corev1.PodAffinityTerm)) func(*corev1.Pod) {
	each := func(terms []corev1.PodAffinityTerm) {
		for i := range terms {
			strip(&terms[i])
		}
	}
	return fromAffinity(func(a *corev1.Affinity) {
		if a.PodAffinity != nil {
			each(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		}
		if a.PodAntiAffinity != nil {
			each(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		}
	})
}

func fromSpread(strip func(*corev1.TopologySpreadConstraint)) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		for i := range p.Spec.TopologySpreadConstraints {
			strip(&p.Spec.TopologySpreadConstraints[i])
		}
	}
}

func withoutVolumes(kind string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Volumes = slices.DeleteFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, kind) })
	}
}

var constraints = slices.Concat(podConstraints, deviceConstraints)

var podConstraints = []constraint{
	{name: "cpu", subject: withoutResource("cpu")},
	{name: "memory", subject: withoutResource("memory")},
	{name: "ephemeral storage", subject: withoutResource("ephemeral-storage")},
	{name: "extended resources", subject: withoutResource(gpu)},
	{name: "pod count", world: fromNodes(func(n *corev1.Node) { n.Status.Allocatable["pods"] = amounts("pods", "110")["pods"] })},
	{name: "limits as requests", subject: fromContainers(func(c *corev1.Container) { delete(c.Resources.Limits, "cpu") })},
	{name: "init containers", subject: fromInit(false, func(c *corev1.Container) { c.Resources.Requests = nil })},
	{name: "sidecars", subject: fromInit(true, func(c *corev1.Container) { c.Resources.Requests = nil })},
	{name: "pod-level resources", subject: func(p *corev1.Pod) { p.Spec.Resources = nil }},
	{name: "overhead", subject: func(p *corev1.Pod) { p.Spec.Overhead = nil }},
	{name: "in-place resize", world: fromOthers(func(p *corev1.Pod) {
		p.Status.ContainerStatuses = nil
		p.Status.Conditions = nil
	})},
	{name: "finished pods", world: fromOthers(func(p *corev1.Pod) { p.Status.Phase = "" })},
	{name: "terminating pods that count", world: withoutOthers(func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil })},
	{name: "terminating pods that do not", world: fromOthers(func(p *corev1.Pod) { p.DeletionTimestamp = nil })},
	{name: "nominated pods", world: withoutOthers(func(p *corev1.Pod) bool { return p.Spec.NodeName == "" })},
	{name: "priority", subject: func(p *corev1.Pod) { p.Spec.Priority = nil }},
	{name: "preemptionPolicy", subject: func(p *corev1.Pod) { p.Spec.PreemptionPolicy = nil }},

	{name: "nodeSelector", subject: func(p *corev1.Pod) { p.Spec.NodeSelector = nil }},
	{name: "node affinity", subject: fromAffinity(func(a *corev1.Affinity) { a.NodeAffinity = nil })},
	{name: "taints", world: fromNodes(func(n *corev1.Node) { n.Spec.Taints = nil })},
	{name: "tolerations", subject: func(p *corev1.Pod) { p.Spec.Tolerations = nil }},
	{name: "cordons", world: fromNodes(func(n *corev1.Node) { n.Spec.Unschedulable = false })},

	{name: "host ports", subject: fromPorts(func(p *corev1.ContainerPort) { p.HostPort = 0 })},
	{name: "port protocol", subject: fromPorts(func(p *corev1.ContainerPort) { p.Protocol = "" })},
	{name: "port hostIP", subject: fromPorts(func(p *corev1.ContainerPort) { p.HostIP = "" })},
	{name: "sidecar ports", subject: fromInit(true, func(c *corev1.Container) { c.Ports = nil })},
	{name: "hostNetwork", subject: func(p *corev1.Pod) { p.Spec.HostNetwork = false }},

	{name: "pod affinity", subject: fromAffinity(func(a *corev1.Affinity) { a.PodAffinity = nil })},
	{name: "pod anti-affinity", subject: fromAffinity(func(a *corev1.Affinity) { a.PodAntiAffinity = nil })},
	{name: "anti-affinity of others", world: fromOthers(func(p *corev1.Pod) { p.Spec.Affinity = nil })},
	{name: "term namespaces", subject: fromTerms(func(t *corev1.PodAffinityTerm) { t.Namespaces = nil })},
	{name: "term namespaceSelector", subject: fromTerms(func(t *corev1.PodAffinityTerm) { t.NamespaceSelector = nil })},
	{name: "term matchLabelKeys", subject: fromTerms(func(t *corev1.PodAffinityTerm) { t.MatchLabelKeys = nil })},
	{name: "term mismatchLabelKeys", subject: fromTerms(func(t *corev1.PodAffinityTerm) { t.MismatchLabelKeys = nil })},

	{name: "topology spread", subject: func(p *corev1.Pod) { p.Spec.TopologySpreadConstraints = nil }},
	{name: "spread maxSkew", subject: fromSpread(func(c *corev1.TopologySpreadConstraint) { c.MaxSkew = 1 })},
	{name: "spread minDomains", subject: fromSpread(func(c *corev1.TopologySpreadConstraint) { c.MinDomains = nil })},
	{
		name:    "spread nodeAffinityPolicy",
		subject: fromSpread(func(c *corev1.TopologySpreadConstraint) { c.NodeAffinityPolicy = nil }),
	},
	{name: "spread nodeTaintsPolicy", subject: fromSpread(func(c *corev1.TopologySpreadConstraint) { c.NodeTaintsPolicy = nil })},
	{name: "spread matchLabelKeys", subject: fromSpread(func(c *corev1.TopologySpreadConstraint) { c.MatchLabelKeys = nil })},
	{name: "second spread constraint", subject: func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints = p.Spec.TopologySpreadConstraints[:min(1, len(p.Spec.TopologySpreadConstraints))]
	}},

	{name: "volume node affinity", subject: withoutVolumes("zonal")},
	{name: "volume zone labels", subject: withoutVolumes("labelled")},
	{name: "ReadWriteOncePod", subject: withoutVolumes("exclusive")},
	{name: "attach limits", world: func(w *world) { w.csiNodes = nil }},
	{name: "allowedTopologies", subject: withoutVolumes("waiting")},
	{name: "free volumes", subject: withoutVolumes("static")},
	{name: "reserved volumes", subject: withoutVolumes("reserved")},
	{name: "selected node", subject: withoutVolumes("selected")},
	{name: "ephemeral volumes", subject: withoutVolumes("ephemeral")},
	{name: "missing or unbound claims", subject: withoutVolumes("broken"), absolute: true},
}

// coverage counts, for each constraint, the verdicts on pods for which it decided
// at least one: how many were fits (by preempting too), misfits, and decided by it.
type coverage map[string]struct{ fit, misfit, decided int }

func (cov coverage) add(w *world, agreed map[string]verdicts, of []constraint) {
	for _, c := range of {
		stripped := w.clone()
		if c.world != nil {
			c.world(stripped)
		} else {
			for _, p := range stripped.subjects {
				c.subject(p)
			}
		}
		if reflect.DeepEqual(w, stripped) {
			continue
		}
		without, sum := judge(stripped.snapshot()), cov[c.name]
		for pod, with := range agreed {
			if reflect.DeepEqual(with, without[pod]) {
				continue
			}
			for node, v := range with {
				if v == misfit {
					sum.misfit++
				} else {
					sum.fit++
				}
				if v != without[pod][node] {
					sum.decided++
				}
			}
		}
		cov[c.name] = sum
	}
}

// gaps returns those of some constraints that have not gone both ways.
func (cov coverage) gaps(of []constraint) []constraint {
	return slices.DeleteFunc(slices.Clone(of), func(c constraint) bool {
		return cov[c.name].misfit > 0 && (cov[c.name].fit > 0 || c.absolute)
	})
}

func (cov coverage) String() string {
	var b strings.Builder
	b.WriteString("| Constraint | Decided | Fit | Misfit |\n|---|--:|--:|--:|\n")
	for _, c := range constraints {
		sum := cov[c.name]
		fmt.Fprintf(&b, "| %s | %d | %d | %d |\n", c.name, sum.decided, sum.fit, sum.misfit)
	}
	return b.String()
}
