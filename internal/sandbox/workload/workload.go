// Package workload has the pods and pools by which the cost of scale-ups is judged, and a lower bound for it.
package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GPU is the resource of that name.
const GPU = corev1.ResourceName("nvidia.com/gpu")

// UrgentClass must exist before an urgent pod does.
const UrgentClass = "urgent"

const podsPerNode = 110

// Size is millicores, MiB and GPUs.
type Size struct{ Milli, Mebi, GPUs int64 }

// List gives it as Kubernetes does.
func (s Size) List() corev1.ResourceList {
	list := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(s.Milli, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(s.Mebi<<20, resource.BinarySI),
	}
	if s.GPUs > 0 {
		list[GPU] = *resource.NewQuantity(s.GPUs, resource.DecimalSI)
	}
	return list
}

// Offer is an empty pool. Its nodes reserve 160m and 1.5 GiB, and cost 0.02 a
// core, 0.004 a GiB and 1 a GPU.
type Offer struct {
	Cores, Gibi, GPUs int64
	Zone              string
}

// Flavor names its kind of machine.
func (o Offer) Flavor() string { return fmt.Sprintf("c%d-m%d-g%d", o.Cores, o.Gibi, o.GPUs) }

// Name is that of its pool.
func (o Offer) Name() string { return strings.TrimSuffix(o.Flavor()+"-"+o.Zone, "-") }

// Allocatable is what a node has for pods.
func (o Offer) Allocatable() Size { return Size{o.Cores*1000 - 160, o.Gibi<<10 - 1536, o.GPUs} }

// Price is that of a node, for an hour.
func (o Offer) Price() float64 {
	return ListPrice(float64(o.Cores), float64(o.Gibi)) + float64(o.GPUs)
}

// ListPrice is what that many cores and GiB cost for an hour.
func ListPrice(cores, gibi float64) float64 { return 0.02*cores + 0.004*gibi }

// Shape is pods that are alike.
type Shape struct {
	Size
	Count int
	// Apart allows one to a node, and Spread keeps the zones within one of each other.
	Apart, Spread bool
	// Urgent gives it the PriorityClass UrgentClass.
	Urgent bool
	// Near names an app whose host it must share.
	Near string
}

// Spec is that of such a pod, which must carry the label app.
func (s Shape) Spec(app string) corev1.PodSpec {
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "example.invalid/app"}}}
	spec.Containers[0].Resources.Requests = s.List()
	if s.GPUs > 0 {
		spec.Containers[0].Resources.Limits = corev1.ResourceList{GPU: s.List()[GPU]}
	}
	peers := &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	if s.Apart {
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{LabelSelector: peers, TopologyKey: corev1.LabelHostname},
			},
		}}
	}
	if s.Near != "" {
		leaders := &metav1.LabelSelector{MatchLabels: map[string]string{"app": s.Near}}
		spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{LabelSelector: leaders, TopologyKey: corev1.LabelHostname},
			},
		}}
	}
	if s.Urgent {
		spec.PriorityClassName = UrgentClass
	}
	if s.Spread {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			LabelSelector: peers, TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule,
		}}
	}
	return spec
}

// Workload is pods, smallest first, and the pools that they may have.
type Workload struct {
	Offers []Offer
	Shapes []Shape
}

// Order rearranges a list of pods, each given as the index of its shape.
type Order func(pods []int)

// SmallestFirst is an Order.
func SmallestFirst([]int) {}

// LargestFirst is an Order.
func LargestFirst(pods []int) { slices.Reverse(pods) }

// Shuffled returns an Order.
func Shuffled(seed uint64) Order {
	return func(pods []int) {
		rand.New(rand.NewPCG(seed, 1)).Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	}
}

// Pods lists them, each as the index of its shape.
func (l Workload) Pods(order Order) (pods []int) {
	for i, s := range l.Shapes {
		pods = append(pods, slices.Repeat([]int{i}, s.Count)...)
	}
	order(pods)
	return pods
}
