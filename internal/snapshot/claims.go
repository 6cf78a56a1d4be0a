package snapshot

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// ClaimRef is an entry of a pod's resourceClaims. It names either a claim, which pods may share, or a template.
type ClaimRef struct{ Name, Claim, Template string }

func claimRefsOf(spec *corev1.PodSpec) (refs []ClaimRef) {
	for _, c := range spec.ResourceClaims {
		refs = append(refs, ClaimRef{
			Name: c.Name, Claim: ptr.Deref(c.ResourceClaimName, ""), Template: ptr.Deref(c.ResourceClaimTemplateName, ""),
		})
	}
	return refs
}

// unsupportedClaim describes an entry of a pod's resourceClaims that is not modelled, or is empty.
func unsupportedClaim(spec *corev1.PodSpec) string {
	for _, ref := range claimRefsOf(spec) {
		switch {
		case (ref.Claim == "") == (ref.Template == ""):
			return "the resource claim " + ref.Name
		case ref.Template != "" && spec.SchedulingGroup != nil:
			return "the resource claim " + ref.Name + ", which the pod may share with its PodGroup"
		}
	}
	return ""
}

// ClaimSpec is the devices that a claim asks for.
type ClaimSpec struct {
	// ID is equal for specs that ask for the same.
	ID ID
	// Devices has the API server's defaults, and no configuration.
	Devices resourcev1.DeviceClaim `json:"-"`
	// Unsupported names something in it that is not modelled.
	Unsupported string
}

func claimSpecOf(from *resourcev1.ResourceClaimSpec) *ClaimSpec {
	s := &ClaimSpec{Devices: *from.Devices.DeepCopy()}
	s.Devices.Config = nil
	for i := range s.Devices.Requests {
		request := &s.Devices.Requests[i]
		if r := request.Exactly; r != nil {
			s.complete(&r.AllocationMode, &r.Count, r.Capacity, r.DerivedAttributes)
		} else if len(request.FirstAvailable) == 0 {
			s.Unsupported = "a request without exactly or firstAvailable"
		}
		for k := range request.FirstAvailable {
			r := &request.FirstAvailable[k]
			s.complete(&r.AllocationMode, &r.Count, r.Capacity, r.DerivedAttributes)
		}
	}
	if s.Unsupported != "" {
		s.Devices = resourcev1.DeviceClaim{}
	}
	s.ID = digest(s.Devices)
	return s
}

// complete gives a request its defaults, and notes what is not modelled.
func (s *ClaimSpec) complete(
	mode *resourcev1.DeviceAllocationMode, count *int64,
	capacity *resourcev1.CapacityRequirements, derived []resourcev1.DeviceDerivedAttribute,
) {
	*mode = cmp.Or(*mode, resourcev1.DeviceAllocationModeExactCount)
	if *mode == resourcev1.DeviceAllocationModeExactCount {
		*count = max(1, *count)
	}
	if len(derived) > 0 {
		s.Unsupported = "derived attributes"
	}
	if capacity == nil {
		return
	}
	for _, amount := range capacity.Requests {
		// Comparing a long exponent would take minutes. Zero with one comes to NaN.
		if size := math.Abs(amount.AsApproximateFloat64()); math.IsNaN(size) || size > math.MaxInt64 {
			s.Unsupported = "so large a capacity"
		}
	}
}

// Claim is a ResourceClaim.
type Claim struct {
	Namespace, Name string
	Spec            *ClaimSpec
	// Owner is the pod for which it was made from a template, and Entry its name in that pod.
	Owner    types.UID
	Entry    string
	Deleting bool
	Created  time.Time

	Allocated bool
	// Scheduled says that the scheduler allocated it, which is what adds that finalizer.
	Scheduled bool
	// Devices are those that it holds. Admin access holds none.
	Devices []resourcev1.DeviceRequestAllocationResult
	// Reach is where they can be used. Nil is everywhere. Node is set if that is one node.
	Reach *corev1.NodeSelector
	Node  string
}

// ClaimOf converts a ResourceClaim.
func ClaimOf(c *resourcev1.ResourceClaim) *Claim {
	claim := &Claim{Namespace: c.Namespace, Name: c.Name, Spec: claimSpecOf(&c.Spec), Deleting: c.DeletionTimestamp != nil}
	claim.Created, claim.Scheduled = c.CreationTimestamp.Time, slices.Contains(c.Finalizers, resourcev1.Finalizer)
	if owner := metav1.GetControllerOfNoCopy(c); owner != nil && owner.Kind == "Pod" {
		claim.Owner, claim.Entry = owner.UID, c.Annotations[resourcev1.PodResourceClaimAnnotation]
	}
	allocation := c.Status.Allocation
	if allocation == nil {
		return claim
	}
	claim.Allocated, claim.Reach, claim.Node = true, allocation.NodeSelector, soleNodeOf(allocation.NodeSelector)
	claim.Devices = Exclusive(allocation.Devices.Results)
	return claim
}

// UsedBy reports whether the claim was made for a pod, or is named by it.
func (c *Claim) UsedBy(pod *Pod) bool {
	named := func(ref ClaimRef) bool { return ref.Claim == c.Name }
	return c.Owner != "" && c.Owner == pod.UID || c.Namespace == pod.Namespace && slices.ContainsFunc(pod.Shape.Claims, named)
}

// ClaimsByNode returns those that are allocated on one node, by its name.
func (s *Snapshot) ClaimsByNode() map[string][]*Claim {
	claims := map[string][]*Claim{}
	for _, c := range s.Claims {
		if c.Node != "" {
			claims[c.Node] = append(claims[c.Node], c)
		}
	}
	return claims
}

// Exclusive returns the results of an allocation that keep others from a device, or from a share of it.
func Exclusive(results []resourcev1.DeviceRequestAllocationResult) []resourcev1.DeviceRequestAllocationResult {
	return slices.DeleteFunc(slices.Clone(results), func(r resourcev1.DeviceRequestAllocationResult) bool {
		return ptr.Deref(r.AdminAccess, false)
	})
}

func soleNodeOf(reach *corev1.NodeSelector) string {
	if reach == nil || len(reach.NodeSelectorTerms) != 1 {
		return ""
	}
	return nodeNamedBy(reach.NodeSelectorTerms[0])
}

// ClaimTemplate is a ResourceClaimTemplate.
type ClaimTemplate struct {
	Namespace, Name string
	Spec            *ClaimSpec
}

// ClaimTemplateOf converts a ResourceClaimTemplate.
func ClaimTemplateOf(t *resourcev1.ResourceClaimTemplate) *ClaimTemplate {
	return &ClaimTemplate{Namespace: t.Namespace, Name: t.Name, Spec: claimSpecOf(&t.Spec.Spec)}
}

// DeviceClassOf keeps what a DeviceClass selects.
func DeviceClassOf(c *resourcev1.DeviceClass) *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: c.Name}, Spec: resourcev1.DeviceClassSpec{Selectors: c.Spec.Selectors}}
}

// Claim returns the ResourceClaim of that name, or nil.
func (s *Snapshot) Claim(namespace, name string) *Claim {
	return find(s.Claims, func(c *Claim) int {
		return cmp.Or(strings.Compare(c.Namespace, namespace), strings.Compare(c.Name, name))
	})
}

// ClaimTemplate returns the ResourceClaimTemplate of that name, or nil.
func (s *Snapshot) ClaimTemplate(namespace, name string) *ClaimTemplate {
	return find(s.ClaimTemplates, func(t *ClaimTemplate) int {
		return cmp.Or(strings.Compare(t.Namespace, namespace), strings.Compare(t.Name, name))
	})
}

// DeviceClass returns the one of that name, or nil.
func (s *Snapshot) DeviceClass(name string) *resourcev1.DeviceClass {
	return find(s.DeviceClasses, func(c *resourcev1.DeviceClass) int { return strings.Compare(c.Name, name) })
}
