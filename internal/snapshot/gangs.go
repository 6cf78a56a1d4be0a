package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/extension"
)

// How a pod names its PodGroup, or the ProvisioningRequest that it consumes.
const (
	volcanoGroup, volcanoOwnGroup = "scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name"
	volcanoTask                   = "volcano.sh/task-spec"
	pluginsGroupLabel             = "scheduling.x-k8s.io/pod-group"
	consumes                      = "autoscaling.x-k8s.io/consume-provisioning-request"
	consumesOld                   = "cluster-autoscaler.kubernetes.io/consume-provisioning-request"
)

// Membership is what a pod is scheduled together with.
type Membership struct {
	// Volcano, Plugins and Native name its PodGroup, of whichever kind.
	Volcano, Plugins, Native string
	// Task is the part of Volcano's group that it belongs to.
	Task string
	// Request is the ProvisioningRequest that it consumes.
	Request string
}

// membershipOf is nil for most pods.
func membershipOf(p *corev1.Pod) *Membership {
	m := Membership{
		Volcano: cmp.Or(p.Annotations[volcanoGroup], p.Annotations[volcanoOwnGroup]),
		Plugins: p.Labels[pluginsGroupLabel],
		Request: cmp.Or(p.Annotations[consumes], p.Annotations[consumesOld]),
	}
	if m.Volcano != "" {
		m.Task = cmp.Or(p.Annotations[volcanoTask], p.Labels[volcanoTask])
	}
	if p.Spec.SchedulingGroup != nil {
		m.Native = ptr.Deref(p.Spec.SchedulingGroup.PodGroupName, "")
	}
	if m == (Membership{}) {
		return nil
	}
	return new(m)
}

// PodGroup is a PodGroup of any scheduler.
type PodGroup struct {
	Namespace, Name string
	// MinMembers is how many of its pods must be scheduled together.
	MinMembers int
	// Succeeded is how many that have ended count towards that.
	Succeeded int
	// Tasks are the minimums of its parts, sorted by name.
	Tasks []TaskMinimum
	// HeldSince is the creation of one that its scheduler does not admit until its minResources are free, and else zero.
	HeldSince time.Time
}

// TaskMinimum is how many of a gang's minimum must be of one task.
type TaskMinimum struct {
	Name    string
	Members int
}

// PodGroupOf converts a PodGroup.
func PodGroupOf(meta *metav1.ObjectMeta, spec *extension.PodGroupSpec) *PodGroup {
	return &PodGroup{Namespace: meta.Namespace, Name: meta.Name, MinMembers: int(max(spec.MinMember, spec.SchedulingPolicy.Gang.MinCount))}
}

// VolcanoGroupOf converts Volcano's.
func VolcanoGroupOf(g *extension.VolcanoPodGroup) *PodGroup {
	group := PodGroupOf(&g.ObjectMeta, &g.Spec)
	group.Succeeded = int(max(0, g.Status.Succeeded))
	if g.Spec.MinResources != nil && g.Status.Phase == "Pending" {
		group.HeldSince = g.CreationTimestamp.Time
	}
	total := 0
	for _, name := range slices.Sorted(maps.Keys(g.Spec.MinTaskMember)) {
		if members := int(g.Spec.MinTaskMember[name]); members > 0 {
			group.Tasks = append(group.Tasks, TaskMinimum{name, members})
			total += members
		}
	}
	if total > group.MinMembers {
		group.Tasks = nil // Volcano then ignores them
	}
	return group
}

// GangOf returns a pod's PodGroup, if that has it scheduled together with others, or else nil.
func (s *Snapshot) GangOf(pod *Pod) *PodGroup {
	group := s.groupOf(pod)
	if group == nil || group.MinMembers < 2 {
		return nil
	}
	return group
}

// MissingGroup returns the name of a PodGroup that the pod's scheduler goes by and that is not in the snapshot, or "".
func (s *Snapshot) MissingGroup(pod *Pod) string {
	m := pod.Membership
	if m == nil || s.groupOf(pod) != nil {
		return ""
	}
	if pod.Shape.OtherScheduler {
		return cmp.Or(m.Native, m.Volcano, m.Plugins)
	}
	return m.Native
}

func (s *Snapshot) groupOf(pod *Pod) *PodGroup {
	m := pod.Membership
	if m == nil {
		return nil
	}
	named := func(groups []*PodGroup, name string) *PodGroup {
		return find(groups, func(g *PodGroup) int { return compareNames(g.Namespace, g.Name, pod.Namespace, name) })
	}
	return cmp.Or(named(s.BetaGroups, m.Native), named(s.AlphaGroups, m.Native),
		named(s.VolcanoGroups, m.Volcano), named(s.PluginsGroups, m.Plugins))
}

func compareNames(namespace, name, otherNamespace, otherName string) int {
	return cmp.Or(strings.Compare(namespace, otherNamespace), strings.Compare(name, otherName))
}

// RequestOf returns the ProvisioningRequest that a pod consumes, or nil.
func (s *Snapshot) RequestOf(pod *Pod) *extension.ProvisioningRequest {
	if pod.Membership == nil {
		return nil
	}
	return find(s.Requests, func(r *extension.ProvisioningRequest) int {
		return compareNames(r.Namespace, r.Name, pod.Namespace, pod.Membership.Request)
	})
}

// PodTemplate is a core/v1 PodTemplate.
type PodTemplate struct {
	Namespace, Name string
	Template        *corev1.PodTemplateSpec
}

// PodTemplateOf converts a PodTemplate.
func PodTemplateOf(t *corev1.PodTemplate) *PodTemplate {
	return &PodTemplate{Namespace: t.Namespace, Name: t.Name, Template: new(t.Template)}
}

// PodTemplate returns the one of that name, or nil.
func (s *Snapshot) PodTemplate(namespace, name string) *PodTemplate {
	return find(s.PodTemplates, func(t *PodTemplate) int { return compareNames(t.Namespace, t.Name, namespace, name) })
}
