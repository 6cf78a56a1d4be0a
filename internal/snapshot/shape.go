package snapshot

import (
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"

	"sluice.dev/sluice/internal/api"
)

// Shape is what decides where a pod can run. Replicas share one.
type Shape struct {
	// ID is equal for equal shapes, in every process.
	ID ID
	// Requests includes one pod slot.
	Requests Resources
	// Assumed is the CPU and memory that a removal counts for a pod which requests none of them.
	Assumed Resources
	// Limits and Containers matter only for what further replicas will be, and whether a quota admits them.
	Limits     Resources
	Containers []Container
	// Priority is resolved only in a pod that the API server has admitted.
	Priority      int32
	PriorityClass string
	// NeverPreempts says that the pod waits for free capacity, whatever its priority.
	NeverPreempts bool
	// OtherScheduler says that the pod is not the default scheduler's. It is taken to have the same filters.
	OtherScheduler bool
	// Timed says that the pod has an active deadline.
	Timed bool

	NodeSelector map[string]string
	// Affinity holds only the required terms, or is nil.
	Affinity    *corev1.Affinity
	Tolerations []corev1.Toleration
	// NodeRules is equal for shapes that agree in the three fields above.
	NodeRules ID `json:"-"`

	Ports []Port
	// Claims are its resource claims.
	Claims []ClaimRef
	// Peers is nil for a pod that requires nothing of other pods.
	Peers *Peers
	// Preferences is nil for a pod that prefers nothing.
	Preferences *Preferences
	// Unsupported names something in the pod that is not modelled. Such a pod
	// causes no scale-up, and keeps its node.
	Unsupported string
}

// Container is one container of a pod, init containers included.
type Container struct {
	Name     string
	Requests Resources
	// Lasting is false for an init container that is no sidecar.
	Lasting bool
}

// ExpendableBelow is the Cluster Autoscaler's priority cutoff.
const ExpendableBelow = -10

// Expendable reports whether the pod's priority is too low to add or keep a node.
func (s *Shape) Expendable() bool { return s.Priority < ExpendableBelow }

// ToleratesDrain reports whether the scheduler may bind such a pod to a draining node.
// A toleration of one value does not count: each drain has a new one.
func (s *Shape) ToleratesDrain() bool { return toleratesDrain(s.Tolerations) }

func toleratesDrain(tolerations []corev1.Toleration) bool {
	return slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool {
		return t.Operator == corev1.TolerationOpExists && (t.Key == "" || t.Key == api.DrainTaint) &&
			(t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

// requiredTerms returns the terms of its required node affinity.
func (s *Shape) requiredTerms() []corev1.NodeSelectorTerm {
	if s.Affinity == nil {
		return nil
	}
	return s.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

// Requires reports whether its node selector or required node affinity names a label.
func (s *Shape) Requires(label string) bool {
	_, selects := s.NodeSelector[label]
	return selects || slices.ContainsFunc(s.requiredTerms(), func(t corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(t.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key == label })
	})
}

// PinnedTo returns the node that a DaemonSet has made such a pod for, or "".
func (s *Shape) PinnedTo() string {
	for _, term := range s.requiredTerms() {
		if node := nodeNamedBy(term); node != "" {
			return node
		}
	}
	return ""
}

// nodeNamedBy returns the one node that a term selects by name, or "".
func nodeNamedBy(term corev1.NodeSelectorTerm) string {
	for _, field := range term.MatchFields {
		if field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
			return field.Values[0]
		}
	}
	return ""
}

// Toleration returns the first of the shape's that tolerates a taint, or nil.
func (s *Shape) Toleration(taint corev1.Taint) *corev1.Toleration {
	for i := range s.Tolerations {
		if s.Tolerations[i].ToleratesTaint(logr.Discard(), &taint, true) {
			return &s.Tolerations[i]
		}
	}
	return nil
}

// WithRequests returns a shape that differs from s in its requests alone.
func (in *Interner) WithRequests(s *Shape, requests Resources) *Shape {
	shape := *s
	shape.Requests = requests
	return in.shape(&shape)
}

// WithClaims returns a shape that has these resource claims, in place of its own of the same names.
func (in *Interner) WithClaims(s *Shape, claims []ClaimRef) *Shape {
	shape := *s
	shape.Claims = slices.DeleteFunc(slices.Clone(s.Claims), func(old ClaimRef) bool {
		return slices.ContainsFunc(claims, func(ref ClaimRef) bool { return ref.Name == old.Name })
	})
	shape.Claims = append(shape.Claims, claims...)
	return in.shape(&shape)
}

// shapeOf leaves out the node affinity of a pod that never moves: a DaemonSet
// pins each pod to its node, which would make every one a shape of its own.
func (in *Interner) shapeOf(p *corev1.Pod, immobile bool) *Shape {
	shape := Shape{
		PriorityClass: p.Spec.PriorityClassName,
		Priority:      schedulinghelper.PodPriority(p),
		Timed:         p.Spec.ActiveDeadlineSeconds != nil,
		NodeSelector:  p.Spec.NodeSelector,
		Tolerations:   p.Spec.Tolerations,
		Affinity:      requiredAffinity(p.Spec.Affinity, immobile),
		Unsupported:   unsupportedIn(p),
		Ports:         portsOf(&p.Spec),
		Claims:        claimRefsOf(&p.Spec),
		Peers:         peersOf(p, immobile),
		Preferences:   preferencesOf(p, immobile),
		NeverPreempts: p.Spec.PreemptionPolicy != nil && *p.Spec.PreemptionPolicy == corev1.PreemptNever,
	}
	shape.OtherScheduler = p.Spec.SchedulerName != "" && p.Spec.SchedulerName != corev1.DefaultSchedulerName
	shape.setResources(p)
	shape.Assumed = assumedOf(p, &shape.Requests)
	for _, e := range shape.Requests.Extended {
		class, ok := strings.CutPrefix(string(e.Name), resourcev1.ResourceDeviceClassPrefix)
		if ok && shape.Unsupported == "" {
			shape.Unsupported = "the device class " + class
		}
	}
	return in.shape(&shape)
}

func requiredAffinity(a *corev1.Affinity, immobile bool) *corev1.Affinity {
	if a == nil || immobile || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
	}}
}

func unsupportedIn(p *corev1.Pod) string {
	if claim := unsupportedClaim(&p.Spec); claim != "" {
		return claim
	}
	if status := p.Status.ExtendedResourceClaimStatus; status != nil {
		return "the resource claim " + status.ResourceClaimName + ", which backs an extended resource"
	}
	if name := inlineDisk(&p.Spec); name != "" {
		return "the inline disk " + name
	}
	return ""
}
