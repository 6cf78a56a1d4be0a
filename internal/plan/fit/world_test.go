package fit_test

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	hostKey   = corev1.LabelHostname
	zoneKey   = corev1.LabelTopologyZone
	driver    = "disk.example.com"
	driverKey = "topology.disk.example.com/zone"
)

// world is a cluster as manifests: nothing is defaulted or merged.
type world struct {
	nodes    []*corev1.Node
	csiNodes []*storagev1.CSINode
	volumes  []*corev1.PersistentVolume
	claims   []*corev1.PersistentVolumeClaim
	// others are bound or nominated. Subjects are the pods to be judged.
	others, subjects []*corev1.Pod

	slices         []*resourcev1.ResourceSlice
	resourceClaims []*resourcev1.ResourceClaim
	templates      []*resourcev1.ResourceClaimTemplate
}

func objects[T kube.Object](list []T) []kube.Object {
	out := make([]kube.Object, len(list))
	for i, o := range list {
		out[i] = o
	}
	return out
}

func copies[T kube.Object](list []T) []T {
	out := slices.Clone(list)
	for i, o := range list {
		out[i] = o.DeepCopyObject().(T)
	}
	return out
}

func (w *world) clone() *world {
	return &world{
		copies(w.nodes), copies(w.csiNodes), copies(w.volumes), copies(w.claims), copies(w.others), copies(w.subjects),
		copies(w.slices), copies(w.resourceClaims), copies(w.templates),
	}
}

// surroundings are all but the pods.
func (w *world) surroundings() []kube.Object {
	return slices.Concat(objects(w.nodes), objects(w.csiNodes), objects(w.volumes), objects(w.claims),
		objects(w.slices), objects(w.resourceClaims), objects(w.templates))
}

func (w *world) snapshot() *snapshot.Snapshot {
	return snapshotOf(slices.Concat(w.surroundings(), objects(w.others), objects(w.subjects))...)
}

func snapshotOf(list ...kube.Object) *snapshot.Snapshot {
	store := cluster.NewStore()
	store.Overlay(slices.Values(fixtures()))
	store.Overlay(slices.Values(list))
	return store.Snapshot()
}

// fixtures are in every world.
func fixtures() []kube.Object {
	class := func(name, provisioner string, mode storagev1.VolumeBindingMode, zones ...string) kube.Object {
		c := &storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: provisioner, VolumeBindingMode: &mode,
		}
		for _, zone := range zones {
			c.AllowedTopologies = append(c.AllowedTopologies, corev1.TopologySelectorTerm{
				MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: driverKey, Values: []string{zone}}},
			})
		}
		return c
	}
	const waits = storagev1.VolumeBindingWaitForFirstConsumer
	return []kube.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: set("team", "red", resourcev1.DRAAdminNamespaceLabelKey, "true")}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "lab", Labels: map[string]string{"team": "blue"}}},
		class("anywhere", driver, waits), class("zone-a", driver, waits, "a"), class("zones-b-c", driver, waits, "b", "c"),
		class("local", "kubernetes.io/no-provisioner", waits), class("immediate", driver, storagev1.VolumeBindingImmediate),
		deviceClass("gpu", gpuDriver), deviceClass("nic", nicDriver),
	}
}

type verdict string

const (
	fits     verdict = "fits"
	preempts verdict = "fits by preempting"
	misfit   verdict = "does not fit"
)

// verdicts holds a pod's verdict by node name.
type verdicts map[string]verdict

func verdictOf(p *fit.Probe, n *fit.Node) verdict {
	switch {
	case p.Fits(n):
		return fits
	case p.FitsByPreempting(n, math.MaxInt32):
		return preempts
	}
	return misfit
}

// judge returns the verdicts of every waiting pod, by name, once nominated pods have their capacity.
func judge(snap *snapshot.Snapshot) map[string]verdicts {
	c := fit.New(snap, snap.Nodes)
	placeNominated(c, snap)
	all := map[string]verdicts{}
	for _, pod := range snap.Unbound {
		all[pod.Name] = verdicts{}
		probe := c.Probe(pod)
		for _, n := range c.Nodes() {
			all[pod.Name][n.Name] = verdictOf(probe, n)
		}
	}
	return all
}

func placeNominated(c *fit.Cluster, snap *snapshot.Snapshot) {
	for _, pod := range snap.Unbound {
		for _, n := range c.Nodes() {
			if n.Name == pod.Nominated && !n.Removed {
				c.Place(pod, n)
			}
		}
	}
}

func amounts(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range slices.Chunk(pairs, 2) {
		list[corev1.ResourceName(pair[0])] = resource.MustParse(pair[1])
	}
	return list
}

func set(pairs ...string) map[string]string {
	m := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		m[pair[0]] = pair[1]
	}
	return m
}

func newNode(name string, labels ...string) *corev1.Node {
	allocatable := amounts("cpu", "4", "memory", "16Gi", "ephemeral-storage", "100Gi", "pods", "110")
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set(append(labels, hostKey, name)...)},
		Status:     corev1.NodeStatus{Capacity: allocatable, Allocatable: allocatable},
	}
}

func newPod(name, node string, labels ...string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: set(labels...)},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{container("app", amounts("cpu", "100m"))}},
	}
}

func container(name string, requests corev1.ResourceList) corev1.Container {
	return corev1.Container{Name: name, Image: "app", Resources: corev1.ResourceRequirements{Requests: requests}}
}

func newCSINode(name string, limit int32) *storagev1.CSINode {
	return &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.CSINodeSpec{
		Drivers: []storagev1.CSINodeDriver{
			{Name: driver, NodeID: name, Allocatable: &storagev1.VolumeNodeResources{Count: &limit}},
		},
	}}
}

func newClaim(namespace, name, class, size string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: amounts("storage", size)},
		},
	}
}

// newVolume is a local volume in class local, and else one of the driver's.
func newVolume(name, class, size string, reach ...corev1.NodeSelectorRequirement) *corev1.PersistentVolume {
	v := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: class, Capacity: amounts("storage", size),
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
	}}
	if class == "local" {
		v.Spec.Local = &corev1.LocalVolumeSource{Path: "/data"}
	} else {
		v.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}
	}
	if len(reach) > 0 {
		v.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{
			Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: reach}}},
		}
	}
	return v
}

// boundPair returns a claim and its volume, of the same name.
func boundPair(
	namespace, name string, reach ...corev1.NodeSelectorRequirement,
) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	claim, volume := newClaim(namespace, name, "anywhere", "1Gi"), newVolume(name, "anywhere", "1Gi", reach...)
	claim.Spec.VolumeName, claim.Annotations = name, set(snapshot.BindCompleted, "yes")
	volume.Spec.ClaimRef, volume.Status.Phase = &corev1.ObjectReference{Namespace: namespace, Name: name}, corev1.VolumeBound
	return claim, volume
}

func in(key string, values ...string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

func mounting(p *corev1.Pod, claims ...string) *corev1.Pod {
	for _, claim := range claims {
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}})
	}
	return p
}

func withEphemeral(p *corev1.Pod, class string) *corev1.Pod {
	p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "ephemeral", VolumeSource: corev1.VolumeSource{
		Ephemeral: &corev1.EphemeralVolumeSource{
			VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: newClaim("", "", class, "1Gi").Spec},
		},
	}})
	return p
}

func affinityOf(p *corev1.Pod) *corev1.Affinity {
	if p.Spec.Affinity == nil {
		p.Spec.Affinity = &corev1.Affinity{}
	}
	return p.Spec.Affinity
}

func term(key string, labels ...string) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: set(labels...)}}
}

func near(p *corev1.Pod, terms ...corev1.PodAffinityTerm) *corev1.Pod {
	affinityOf(p).PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}
	return p
}

func avoiding(p *corev1.Pod, terms ...corev1.PodAffinityTerm) *corev1.Pod {
	affinityOf(p).PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}
	return p
}

func spreading(p *corev1.Pod, key string, labels ...string) *corev1.Pod {
	p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector: &metav1.LabelSelector{MatchLabels: set(labels...)},
	})
	return p
}
