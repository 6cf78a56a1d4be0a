package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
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
	// NeverPreempts says that the pod waits for room, whatever its priority.
	NeverPreempts bool
	// Timed says that the pod has an active deadline.
	Timed bool

	NodeSelector map[string]string
	// Affinity holds only the required terms, or is nil.
	Affinity    *corev1.Affinity
	Tolerations []corev1.Toleration
	// NodeRules is equal for shapes that agree in the three fields above.
	NodeRules ID `json:"-"`

	Ports []Port
	// Peers is nil for a pod that requires nothing of other pods.
	Peers *Peers
	// Unsupported names something in the pod that is not modelled. Such a pod
	// buys nothing and keeps its node.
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

// Expendable reports whether the pod's priority is too low to order or keep a node.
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

// What the scheduler's scores assume of a container that requests nothing.
const (
	assumedMilliCPU = 100
	assumedMemory   = 200 << 20
)

// assumedOf leaves alone a request that a container states as zero, as the scheduler does.
func assumedOf(p *corev1.Pod, requests *Resources) (assumed Resources) {
	for i := range p.Spec.Containers {
		stated := p.Spec.Containers[i].Resources.Requests
		if _, set := stated[corev1.ResourceCPU]; !set && requests.CPU == 0 {
			assumed.CPU += assumedMilliCPU
		}
		if _, set := stated[corev1.ResourceMemory]; !set && requests.Memory == 0 {
			assumed.Memory += assumedMemory
		}
	}
	return assumed
}

// WithRequests returns a shape that differs from s in its requests alone.
func (in *Interner) WithRequests(s *Shape, requests Resources) *Shape {
	shape := *s
	shape.Requests = requests
	return in.shape(&shape)
}

// shapeOf leaves out the node affinity of a pod that never moves: a DaemonSet
// pins each pod to its node, which would make every one a shape of its own.
func (in *Interner) shapeOf(p *corev1.Pod, immobile bool) *Shape {
	shape := Shape{
		PriorityClass: p.Spec.PriorityClassName, Priority: schedulinghelper.PodPriority(p), Timed: p.Spec.ActiveDeadlineSeconds != nil,
		NodeSelector: p.Spec.NodeSelector, Tolerations: p.Spec.Tolerations,
		Affinity: requiredAffinity(p.Spec.Affinity, immobile), Unsupported: unsupportedIn(p),
		Ports: portsOf(&p.Spec), Peers: peersOf(p, immobile),
		NeverPreempts: p.Spec.PreemptionPolicy != nil && *p.Spec.PreemptionPolicy == corev1.PreemptNever,
	}
	shape.setResources(p)
	shape.Assumed = assumedOf(p, &shape.Requests)
	for _, e := range shape.Requests.Extended {
		if class, ok := strings.CutPrefix(string(e.Name), resourcev1.ResourceDeviceClassPrefix); ok && shape.Unsupported == "" {
			shape.Unsupported = "the device class " + class
		}
	}
	return in.shape(&shape)
}

// lone reports that a pod's resources are just those of its one container, as most pods' are.
func lone(p *corev1.Pod) bool {
	spec, status := &p.Spec, &p.Status
	if len(spec.Containers) != 1 || len(spec.InitContainers)+len(spec.Overhead) > 0 || spec.Resources != nil || resourcehelper.IsPodResizeInfeasible(p) {
		return false
	}
	resized := func(list corev1.ResourceList) bool {
		return list != nil && !maps.EqualFunc(list, spec.Containers[0].Resources.Requests, resource.Quantity.Equal)
	}
	return !resized(status.AllocatedResources) && (status.Resources == nil || !resized(status.Resources.Requests)) &&
		!slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return resized(c.AllocatedResources) || c.Resources != nil && resized(c.Resources.Requests)
		})
}

func (s *Shape) setResources(p *corev1.Pod) {
	if !lone(p) {
		s.sumResources(p)
		return
	}
	c := &withDefaultRequests(p.Spec.Containers)[0]
	s.Requests, s.Limits = ResourcesOf(c.Resources.Requests), ResourcesOf(c.Resources.Limits)
	s.Containers = []Container{{Name: c.Name, Requests: s.Requests, Lasting: true}}
	s.Requests.Pods = 1
}

// sumResources serves any pod, by the scheduler's own arithmetic, which is slow.
func (s *Shape) sumResources(p *corev1.Pod) {
	defaulted := corev1.Pod{Spec: p.Spec, Status: p.Status}
	defaulted.Spec.Containers = withDefaultRequests(p.Spec.Containers)
	defaulted.Spec.InitContainers = withDefaultRequests(p.Spec.InitContainers)
	defaulted.Spec.Resources = withDefaultPodRequests(&defaulted)
	s.Requests = ResourcesOf(resourcehelper.PodRequests(&defaulted, resourcehelper.PodResourcesOptions{
		UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true,
	}))
	s.Requests.Pods = 1
	s.Limits = ResourcesOf(resourcehelper.PodLimits(p, resourcehelper.PodResourcesOptions{}))
	for i := range defaulted.Spec.InitContainers {
		c := &defaulted.Spec.InitContainers[i]
		s.Containers = append(s.Containers, Container{Name: c.Name, Requests: ResourcesOf(c.Resources.Requests), Lasting: isSidecar(c)})
	}
	for i := range defaulted.Spec.Containers {
		c := &defaulted.Spec.Containers[i]
		s.Containers = append(s.Containers, Container{Name: c.Name, Requests: ResourcesOf(c.Resources.Requests), Lasting: true})
	}
}

// withDefaultRequests does to a template or manifest what the API server does
// to a pod: a limit without a request is also the request.
func withDefaultRequests(containers []corev1.Container) []corev1.Container {
	out := containers
	for i := range containers {
		r := &containers[i].Resources
		for name := range r.Limits {
			if _, ok := r.Requests[name]; ok {
				continue
			}
			if &out[0] == &containers[0] {
				out = slices.Clone(containers)
			}
			out[i].Resources.Requests = maps.Clone(r.Limits)
			maps.Copy(out[i].Resources.Requests, r.Requests)
			break
		}
	}
	return out
}

// withDefaultPodRequests does the same for the pod's own resources. There a limit
// is the request only if no container requests the resource, or for huge pages.
func withDefaultPodRequests(p *corev1.Pod) *corev1.ResourceRequirements {
	r := p.Spec.Resources
	if r == nil || len(r.Limits) == 0 {
		return r
	}
	containers := resourcehelper.AggregateContainerRequests(p, resourcehelper.PodResourcesOptions{})
	requests := maps.Clone(r.Limits)
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if _, ok := containers[name]; ok {
			delete(requests, name)
		}
	}
	maps.Copy(requests, r.Requests)
	return &corev1.ResourceRequirements{Requests: requests, Limits: r.Limits}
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
	switch {
	case p.Spec.SchedulerName != "" && p.Spec.SchedulerName != corev1.DefaultSchedulerName:
		return "the scheduler " + p.Spec.SchedulerName
	case len(p.Spec.ResourceClaims) > 0:
		return "the resource claim " + p.Spec.ResourceClaims[0].Name
	case p.Status.ExtendedResourceClaimStatus != nil:
		return "the resource claim " + p.Status.ExtendedResourceClaimStatus.ResourceClaimName + ", which backs an extended resource"
	case p.Spec.SchedulingGroup != nil:
		return "the pod group " + *cmp.Or(p.Spec.SchedulingGroup.PodGroupName, new("that it belongs to"))
	}
	if name := inlineDisk(&p.Spec); name != "" {
		return "the inline disk " + name
	}
	return ""
}
