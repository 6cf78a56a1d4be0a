package snapshot

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
)

// Annotations of other autoscalers that keep a node.
const (
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	delayDeletion     = "delay-deletion.cluster-autoscaler.kubernetes.io/"
	doNotDisrupt      = "karpenter.sh/do-not-disrupt"
)

// DefaultPodSlots is how many pods a kubelet takes unless told otherwise.
const DefaultPodSlots = 110

// Node is a Kubernetes Node with its pods.
type Node struct {
	Name       string
	UID        types.UID
	ProviderID string
	// SystemUUID is the machine's own idea of its ID.
	SystemUUID  string
	Origin      Origin
	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable Resources
	Created     time.Time

	// AttachLimits holds, by CSI driver, how many volumes the node can attach.
	AttachLimits map[string]int
	// Devices are those that resource claims can get there. Allocatable counts them too: see [DeviceResource].
	Devices *Devices
	// Planned says that the node does not exist yet, or is still starting, so that
	// labels which drivers add after boot may be missing.
	Planned bool

	Ready bool
	// ReadySince is when Ready last changed, either way.
	ReadySince time.Time
	// Silent says that its kubelet has stopped reporting.
	Silent        bool
	Unschedulable bool
	// Pressured says that it reports a lack of memory, disk, process IDs or network.
	Pressured bool
	// Conditions are all that it reports.
	Conditions []Condition
	// Deleting says that the Node has a deletion timestamp.
	Deleting bool

	// RemoveRequested says that an operator has asked for the node to go.
	RemoveRequested bool
	// ReplaceRequested says the same, with a new node first.
	ReplaceRequested bool
	// Pinned is the annotation that forbids its removal, if it has one.
	Pinned string
	// DrainTainted says that it carries Sluice's taint, whose value is DrainID.
	DrainTainted bool
	DrainID      string
	// OwnTaints are Sluice's other taints and its label.
	OwnTaints OwnTaints
	// DeletionDelayed says that an annotation asks for a wait before the machine goes.
	DeletionDelayed bool
	Unclear         Unclear
	// Volumes are those that its status lists as attached or mounted.
	Volumes []corev1.UniqueVolumeName

	// Pods are those bound to it that have not finished, sorted by namespace and name.
	Pods []*Pod
	// Requested is the sum of their requests.
	Requested Resources
	// Workloads counts those that would have to move: all but DaemonSet and mirror pods.
	Workloads int

	podSummary *PodSummary
}

// Condition is a node condition.
type Condition struct {
	Type   corev1.NodeConditionType
	Status corev1.ConditionStatus
	// Since is when it took that status, or else when the node was created.
	Since time.Time
}

// OwnTaints says which of Sluice's taints and labels a node has, the taint of a drain aside.
type OwnTaints struct {
	Retiring, Unneeded, Condemned bool
	// Excluded says that Sluice has taken it out of the cloud's load balancers.
	Excluded bool
}

// NodeOf converts a Node. It has no pods until WithPods.
func NodeOf(n *corev1.Node) *Node {
	node := &Node{
		Name:          n.Name,
		UID:           n.UID,
		ProviderID:    n.Spec.ProviderID,
		SystemUUID:    n.Status.NodeInfo.SystemUUID,
		Origin:        originOf(n),
		Labels:        n.Labels,
		Taints:        n.Spec.Taints,
		Allocatable:   ResourcesOf(n.Status.Allocatable),
		Created:       n.CreationTimestamp.Time,
		ReadySince:    n.CreationTimestamp.Time,
		Unschedulable: n.Spec.Unschedulable,
		Deleting:      n.DeletionTimestamp != nil,
		Volumes:       slices.Clone(n.Status.VolumesInUse),
	}
	for _, v := range n.Status.VolumesAttached {
		node.Volumes = append(node.Volumes, v.Name)
	}
	node.OwnTaints.Excluded = n.Labels[corev1.LabelNodeExcludeBalancers] == api.ExcludedBySluice
	node.readAnnotations(n.Annotations)
	node.readConditions(n.Status.Conditions)
	node.readTaints(n.Spec.Taints)
	return node
}

func (n *Node) readAnnotations(annotations map[string]string) {
	n.RemoveRequested = n.Unclear.permits(annotations, api.RemoveAnnotation)
	n.ReplaceRequested = n.Unclear.permits(annotations, api.ReplaceAnnotation)
	for _, key := range []string{scaleDownDisabled, doNotDisrupt} {
		if n.Unclear.protects(annotations, key) {
			n.Pinned = key
		}
	}
	for key := range annotations {
		n.DeletionDelayed = n.DeletionDelayed || strings.HasPrefix(key, delayDeletion)
	}
}

func (n *Node) readConditions(conditions []corev1.NodeCondition) {
	n.Conditions = make([]Condition, len(conditions))
	for i, c := range conditions {
		n.Conditions[i] = Condition{Type: c.Type, Status: c.Status, Since: cmp.Or(c.LastTransitionTime.Time, n.Created)}
		switch c.Type {
		case corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable:
			n.Pressured = n.Pressured || c.Status == corev1.ConditionTrue
		case corev1.NodeReady:
			n.Ready = c.Status == corev1.ConditionTrue
			n.Silent = c.Status == corev1.ConditionUnknown
			if !c.LastTransitionTime.IsZero() {
				n.ReadySince = c.LastTransitionTime.Time
			}
		}
	}
}

func (n *Node) readTaints(taints []corev1.Taint) {
	for _, t := range taints {
		switch t.Key {
		case api.DrainTaint:
			n.DrainTainted = true
			n.DrainID = t.Value
		case api.CondemnedTaint:
			n.OwnTaints.Condemned = true
		case api.RetireTaint:
			n.OwnTaints.Retiring = true
		case api.UnneededTaint:
			n.OwnTaints.Unneeded = true
		}
	}
}

// WithPods returns a copy of n that runs these pods.
func (n *Node) WithPods(pods []*Pod) *Node {
	node := *n
	node.Pods = pods
	node.Requested = Resources{}
	node.Workloads = 0
	node.podSummary = summarize(pods)
	for _, p := range pods {
		node.Requested = node.Requested.Plus(&p.Shape.Requests, 1)
		if !p.DaemonOrMirror {
			node.Workloads++
		}
	}
	return &node
}

// RanPodBefore reports whether a pod that does not tolerate a taint has started on the node, which therefore once lacked it.
func (n *Node) RanPodBefore(taint corev1.Taint) bool {
	return slices.ContainsFunc(n.Pods, func(p *Pod) bool {
		return !p.DaemonOrMirror && !p.Pending && p.Shape.Toleration(taint) == nil
	})
}

// ToleratedFor is how long Kubernetes leaves a pod on the node once that is not Ready.
func (n *Node) ToleratedFor(p *Pod) (span time.Duration, forEver bool) {
	taint := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoExecute}
	if n.Silent {
		taint.Key = corev1.TaintNodeUnreachable
	}
	switch toleration := p.Shape.Toleration(taint); {
	case toleration == nil:
		return 0, false
	case toleration.TolerationSeconds == nil:
		return 0, true
	default:
		return time.Duration(min(*toleration.TolerationSeconds, math.MaxInt32)) * time.Second, false
	}
}
