package snapshot

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Service is what a drain needs to know of a Service.
type Service struct {
	// LoadBalancer says that the cloud sends its traffic to the cluster's nodes.
	LoadBalancer bool
	// Namespace and Local pick the pods that such traffic reaches only through their
	// own node. Local is empty unless the externalTrafficPolicy is Local.
	Namespace string
	Local     labels.Set
}

// ServiceOf converts a Service.
func ServiceOf(s *corev1.Service) *Service {
	service := &Service{LoadBalancer: s.Spec.Type == corev1.ServiceTypeLoadBalancer}
	if service.LoadBalancer && s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		service.Namespace, service.Local = s.Namespace, s.Spec.Selector
	}
	return service
}

// NeedsNodeOf reports whether the load balancer reaches a pod only while the pod's node is its member.
func (s *Service) NeedsNodeOf(pod *Pod) bool {
	return len(s.Local) > 0 && s.Namespace == pod.Namespace && labels.ValidatedSetSelector(s.Local).Matches(pod.Labels.Set)
}
