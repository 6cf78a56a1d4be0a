package plan_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

func (w *world) nodeNamed(name string) *corev1.Node {
	for _, obj := range w.objects {
		if n, ok := obj.(*corev1.Node); ok && n.Name == name {
			return n
		}
	}
	w.t.Fatalf("there is no node %s", name)
	return nil
}

func reach(key string, values ...string) *corev1.VolumeNodeAffinity {
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}},
	}}}}
}

// claimed adds a claim that is bound to a CSI volume.
func (w *world) claimed(name string, affinity *corev1.VolumeNodeAffinity) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	claim := add(w, &corev1.PersistentVolumeClaim{ObjectMeta: w.meta("shop", name), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "pv-" + name}})
	claim.Annotations[snapshot.BindCompleted] = "yes"
	volume := add(w, &corev1.PersistentVolume{ObjectMeta: w.meta("", "pv-"+name), Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound}})
	volume.Spec.NodeAffinity, volume.Spec.ClaimRef = affinity, &corev1.ObjectReference{Namespace: "shop", Name: name, UID: claim.UID}
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "csi.example.com", VolumeHandle: name}
	return claim, volume
}

func mount(pod *corev1.Pod, claim string) {
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: source})
}

func TestANodeStaysWhileItIsTheOnlyWayToAClaimedVolume(t *testing.T) {
	type scene struct {
		*world
		node   *corev1.Node
		claim  *corev1.PersistentVolumeClaim
		volume *corev1.PersistentVolume
	}
	inZone := func(s scene) {
		s.node.Labels["topology.cinder.csi.openstack.org/zone"] = "b"
		s.volume.Spec.NodeAffinity = reach("topology.cinder.csi.openstack.org/zone", "b")
	}
	for name, tc := range map[string]struct {
		keeps bool
		edit  func(scene)
	}{
		"by host name": {true, func(scene) {}},
		"not Ready":    {true, func(s scene) { s.node.Status.Conditions[0].Status = corev1.ConditionUnknown }},
		"asked to go":  {true, func(s scene) { s.node.Annotations[api.RemoveAnnotation] = "true" }},
		"by a driver's own label": {true, func(s scene) {
			s.node.Labels["topology.topolvm.io/node"], s.volume.Spec.NodeAffinity = "n1", reach("topology.topolvm.io/node", "n1")
		}},
		"by the Node's name": {true, func(s scene) {
			s.volume.Spec.NodeAffinity = reach("metadata.name", "n1")
			term := &s.volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0]
			term.MatchFields, term.MatchExpressions = term.MatchExpressions, nil
		}},
		"a disk of the zone's last node": {true, func(s scene) {
			inZone(s)
			s.volume.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}}
		}},
		"only the claim names the other":  {true, func(s scene) { s.volume.Spec.ClaimRef = nil }},
		"only the volume names the other": {true, func(s scene) { s.remove(s.claim) }},
		"released, and to be retained": {true, func(s scene) {
			s.remove(s.claim)
			s.volume.Status.Phase = corev1.VolumeReleased
			s.volume.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		}},
		"a hostPath that was provisioned on it": {true, func(s scene) {
			s.volume.Spec.NodeAffinity = nil
			s.volume.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}
			s.claim.Annotations["volume.kubernetes.io/selected-node"] = "n1"
		}},
		"a network disk that was provisioned for it": {false, func(s scene) {
			s.volume.Spec.NodeAffinity = nil
			s.claim.Annotations["volume.kubernetes.io/selected-node"] = "n1"
		}},
		"an unclear waiver": {true, func(s scene) { s.claim.Annotations[api.AllowDataLossAnnotation] = "yes" }},

		"a network disk in its zone": {false, inZone},
		"another node's":             {false, func(s scene) { s.volume.Spec.NodeAffinity = reach(corev1.LabelHostname, "elsewhere") }},
		"waived on the claim":        {false, func(s scene) { s.claim.Annotations[api.AllowDataLossAnnotation] = "True" }},
		"waived on the volume":       {false, func(s scene) { s.volume.Annotations[api.AllowDataLossAnnotation] = "true" }},
		"released":                   {false, func(s scene) { s.remove(s.claim); s.volume.Status.Phase = corev1.VolumeReleased }},
		"unclaimed":                  {false, func(s scene) { s.remove(s.claim); s.volume.Spec.ClaimRef = nil }},
	} {
		t.Run(name, func(t *testing.T) {
			// The pool's only node teaches it every label that the node has.
			w := newWorld(t)
			w.pool("general").Spec.ScaleDown.After = "0s"
			s := scene{world: w, node: w.node("general", "n1")}
			s.claim, s.volume = w.claimed("data", reach(corev1.LabelHostname, "n1"))
			tc.edit(s)
			if tc.keeps {
				w.plan().drains().keeps("n1", events.CodeLocalVolume).says("n1", "shop/data")
			} else {
				w.plan().drains("n1 Empty")
			}
		})
	}
}

func TestOneOfTheNodesThatReachAVolumeStays(t *testing.T) {
	w := underused(t)
	other := w.node("general", "n3")
	w.claimed("data", reach(corev1.LabelHostname, "n1", "n3"))
	w.plan().drains("n1 Empty").keeps("n3", events.CodeLocalVolume)
	w.plan().drains().calledOff()
	other.Status.Conditions[0].Status = corev1.ConditionFalse
	w.plan().calledOff("n1 LocalVolume")
}

func TestAVolumeOfANodeKeepsTheNodeOfItsPodWhateverItsAffinity(t *testing.T) {
	for _, affinity := range []*corev1.VolumeNodeAffinity{nil, reach("nodepool", "general")} {
		w := underused(t)
		_, volume := w.claimed("data", affinity)
		volume.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}
		mount(w.running("n1", "db-0", "0.1"), "data")
		w.plan().keeps("n1", events.CodeLocalVolume)
	}
}

func TestVolumesThatEndWithTheirPodKeepNoNode(t *testing.T) {
	w := underused(t)
	add(w, &storagev1.StorageClass{ObjectMeta: w.meta("", "lvm"), Provisioner: "lvm.example.com", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)})
	_, pods := w.serving("web", "0.1", "n1")
	template := &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("gone")}}
	pods[0].Spec.Volumes = []corev1.Volume{
		{Name: "scratch", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}}},
		{Name: "pages", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: "HugePages-2Mi"}}},
	}
	claim, _ := w.claimed("web-0-scratch", reach(corev1.LabelHostname, "n1"))
	claim.OwnerReferences = []metav1.OwnerReference{{Kind: "Pod", Name: "web-0", UID: pods[0].UID, Controller: new(true)}}
	w.plan().keeps("n1", events.CodeVolume) // the successor's claim would get no volume
	template.Spec.StorageClassName = new("lvm")
	w.plan().drains("n1 Underutilized")
}

func TestADrainedNodeWaitsABoundedTimeForItsVolumesToBeDetached(t *testing.T) {
	attach := func(w *world, volume string) *storagev1.VolumeAttachment {
		spec := storagev1.VolumeAttachmentSpec{NodeName: "n1", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume}}
		return add(w, &storagev1.VolumeAttachment{ObjectMeta: w.meta("", "csi-"+volume), Spec: spec})
	}
	t.Run("until it is", func(t *testing.T) {
		w := underused(t)
		node, attachment := w.nodeNamed("n1"), attach(w, "pv-data")
		node.Status.VolumesInUse = []corev1.UniqueVolumeName{"kubernetes.io/csi/csi.example.com^data"}
		w.evicting().draining("n1 Empty Detaching").resizes()
		w.remove(attachment)
		w.after(90 * time.Second).plan().resizes()
		node.Status.VolumesInUse = nil
		w.plan().resizes("general 2>1 n1")
	})
	t.Run("until the time is up", func(t *testing.T) {
		w := underused(t)
		attach(w, "pv-data")
		w.evicting().resizes()
		w.after(timing.DrainTimeout - time.Second).plan().resizes().warns()
		w.after(time.Second).plan().resizes("general 2>1 n1").warns("DetachTimedOut node/n1")
	})
	t.Run("not for a DaemonSet's", func(t *testing.T) {
		w := underused(t)
		w.claimed("logs", nil)
		daemon := w.running("n1", "agent-0", "0.1")
		daemon.OwnerReferences[0].Kind = "DaemonSet"
		mount(daemon, "logs")
		attach(w, "pv-logs")
		w.nodeNamed("n1").Status.VolumesAttached = []corev1.AttachedVolume{{Name: "kubernetes.io/csi/csi.example.com^logs"}}
		w.evicting().resizes("general 2>1 n1")
	})
}
