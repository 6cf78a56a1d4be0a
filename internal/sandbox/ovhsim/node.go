package ovhsim

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	podsPerNode = 110
	megabyte    = 1_000_000
	gigabyte    = 1_000_000_000
)

// newNode returns the Node that a machine registers, Ready from the start.
func (s *Sim) newNode(t task) *corev1.Node {
	f, zone := s.flavors[t.spec.Flavor], cmp.Or(t.spec.Zone, "nova")
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: t.Name, Labels: map[string]string{
			"nodepool":                               t.Pool,
			"node.k8s.ovh/type":                      "standard",
			corev1.LabelHostname:                     t.Name,
			corev1.LabelArchStable:                   "amd64",
			"beta.kubernetes.io/arch":                "amd64",
			corev1.LabelOSStable:                     "linux",
			"beta.kubernetes.io/os":                  "linux",
			corev1.LabelInstanceTypeStable:           f.Name,
			corev1.LabelInstanceType:                 f.Name,
			corev1.LabelTopologyRegion:               s.cfg.Region,
			corev1.LabelFailureDomainBetaRegion:      s.cfg.Region,
			corev1.LabelTopologyZone:                 zone,
			corev1.LabelFailureDomainBetaZone:        zone,
			"topology.cinder.csi.openstack.org/zone": zone,
		}},
		Spec: corev1.NodeSpec{ProviderID: t.ProviderID()},
		Status: corev1.NodeStatus{
			NodeInfo: corev1.NodeSystemInfo{
				Architecture: "amd64", OperatingSystem: "linux", KubeletVersion: "v" + kubernetesVersion + ".0",
			},
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: metav1.NewTime(t.now), LastTransitionTime: metav1.NewTime(t.now),
			}},
		},
	}
	node.Status.Capacity, node.Status.Allocatable = f.resources(t.behaviour)
	if f.GPUs > 0 {
		node.Labels["node.k8s.ovh/type"] = "gpu"
		if !t.behaviour.NoGPULabel {
			node.Labels["node.kubernetes.ovhcloud.com/gpu"] = f.Name
		}
	}
	retemplate(node, &Template{}, t.wanted)
	if t.spec.ShapeNode != nil {
		t.spec.ShapeNode(node)
	}
	return node
}

func (f Flavor) resources(b Behaviour) (capacity, allocatable corev1.ResourceList) {
	list := func(milliCPU, memory, disk int64) corev1.ResourceList {
		l := corev1.ResourceList{
			corev1.ResourceCPU:              *resource.NewMilliQuantity(max(milliCPU, 0), resource.DecimalSI),
			corev1.ResourceMemory:           *resource.NewQuantity(max(memory, 0), resource.DecimalSI),
			corev1.ResourceEphemeralStorage: *resource.NewQuantity(max(disk, 0), resource.DecimalSI),
			corev1.ResourcePods:             *resource.NewQuantity(podsPerNode, resource.DecimalSI),
		}
		if f.GPUs > 0 {
			l["nvidia.com/gpu"] = *resource.NewQuantity(int64(f.GPUs), resource.DecimalSI)
		}
		return l
	}
	cpu, memory, disk := int64(f.VCPUs)*1000, int64(f.RAMGB)*gigabyte, int64(f.DiskGB)*gigabyte
	if b.RAMInGiB {
		memory = int64(f.RAMGB) << 30
	}
	reservedCPU := int64(150 + 5*f.VCPUs)
	reservedMemory := int64(1590 * megabyte)
	if b.ProportionalReserve {
		reservedMemory = (1624 + int64(f.RAMGB)*1024/20) * megabyte
	}
	reservedDisk := int64(math.Round(10*math.Log10(float64(f.DiskGB))*gigabyte)) + disk/10
	return list(cpu, memory, disk), list(cpu-reservedCPU, memory-reservedMemory, disk-reservedDisk)
}

// retemplate swaps one template for another, and leaves what others put on the Node.
func retemplate(node *corev1.Node, old, next *Template) {
	swap := func(on, old, next map[string]string) map[string]string {
		if on == nil {
			on = map[string]string{}
		}
		for key := range old {
			delete(on, key)
		}
		maps.Copy(on, next)
		return on
	}
	node.Labels = swap(node.Labels, old.Labels, next.Labels)
	node.Annotations = swap(node.Annotations, old.Annotations, next.Annotations)

	finalizers, taints := slices.Concat(old.Finalizers, next.Finalizers), slices.Concat(old.Taints, next.Taints)
	node.Finalizers = append(slices.DeleteFunc(node.Finalizers, func(f string) bool {
		return slices.Contains(finalizers, f)
	}), next.Finalizers...)
	node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return slices.ContainsFunc(taints, func(ours corev1.Taint) bool { return ours.MatchTaint(&t) })
	}), next.Taints...)
	if old.Unschedulable != next.Unschedulable {
		node.Spec.Unschedulable = next.Unschedulable
	}
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
