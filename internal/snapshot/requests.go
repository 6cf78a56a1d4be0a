package snapshot

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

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

// hasSimpleResources reports that a pod's resources are just those of its one container, as most pods' are.
func hasSimpleResources(p *corev1.Pod) bool {
	spec, status := &p.Spec, &p.Status
	if len(spec.Containers) != 1 || len(spec.InitContainers)+len(spec.Overhead) > 0 || spec.Resources != nil {
		return false
	}
	if resourcehelper.IsPodResizeInfeasible(p) {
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
	if !hasSimpleResources(p) {
		s.sumResources(p)
		return
	}
	c := &withDefaultRequests(p.Spec.Containers)[0]
	s.Requests = ResourcesOf(c.Resources.Requests)
	s.Limits = ResourcesOf(c.Resources.Limits)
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
		s.Containers = append(s.Containers, containerOf(c, isSidecar(c)))
	}
	for i := range defaulted.Spec.Containers {
		c := &defaulted.Spec.Containers[i]
		s.Containers = append(s.Containers, containerOf(c, true))
	}
}

func containerOf(c *corev1.Container, lasting bool) Container {
	return Container{Name: c.Name, Requests: ResourcesOf(c.Resources.Requests), Lasting: lasting}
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
