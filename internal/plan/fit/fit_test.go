package fit_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// scene has the nodes a and b, each in the zone of its name, and whatever else is given.
type scene struct {
	*fit.Cluster
	snap *snapshot.Snapshot
	a, b *fit.Node
}

func newScene(list ...kube.Object) scene {
	snap := snapshotOf(append(list, newNode("a", zoneKey, "a", driverKey, "a"), newNode("b", zoneKey, "b", driverKey, "b"))...)
	c := fit.New(snap, snap.Nodes)
	return scene{c, snap, c.Nodes()[0], c.Nodes()[1]}
}

func (s scene) pod(name string) *snapshot.Pod {
	return s.snap.Unbound[slices.IndexFunc(s.snap.Unbound, func(p *snapshot.Pod) bool { return p.Name == name })]
}

func with[T any](v *T, edit func(*T)) *T {
	edit(v)
	return v
}

func listening(p *corev1.Pod, port int32) *corev1.Pod {
	p.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: port, HostPort: port}}
	return p
}

func exclusivePair(name string) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	claim, volume := boundPair("shop", name)
	claim.Spec.AccessModes[0] = corev1.ReadWriteOncePod
	return claim, volume
}

func TestWhyNamesTheCause(t *testing.T) {
	web := func() *corev1.Pod { return newPod("p", "", "app", "web") }
	peer := func() *corev1.Pod { return newPod("peer", "a", "app", "web") }
	spec := func(edit func(*corev1.PodSpec)) []kube.Object {
		p := web()
		edit(&p.Spec)
		return []kube.Object{p}
	}
	inB, inBVolume := boundPair("shop", "data", in(driverKey, "b"))
	solo, soloVolume := exclusivePair("solo")
	for _, c := range []struct {
		objects []kube.Object
		code    events.Code
		message string
		blocked bool
	}{
		{
			spec(func(s *corev1.PodSpec) { s.NodeSelector = set("role", "ci") }),
			events.CodeNodeSelector, "lacks the label role=ci", false,
		},
		{
			spec(func(s *corev1.PodSpec) { s.Resources = &corev1.ResourceRequirements{Limits: amounts("memory", "20Gi")} }),
			events.CodeInsufficientResources, "20Gi of memory", false,
		},
		{
			[]kube.Object{listening(web(), 80), listening(peer(), 80)},
			events.CodeHostPort, "80/TCP is taken by pod shop/peer", false,
		},
		{
			[]kube.Object{near(web(), term(zoneKey, "app", "db"))}, events.CodePodAffinity,
			"near pods with app=db in namespace shop, and " + zoneKey + "=a has none", false,
		},
		{[]kube.Object{near(web(), term("rack", "app", "web"))}, events.CodePodAffinity, "lacks the label rack", false},
		{
			[]kube.Object{avoiding(web(), term(hostKey, "app", "web")), peer()},
			events.CodePodAntiAffinity, "the pod avoids pods with app=web", false,
		},
		{
			[]kube.Object{web(), avoiding(peer(), term(zoneKey, "app", "web"))},
			events.CodePodAntiAffinity, "a pod in " + zoneKey + "=a avoids pods with app=web", false,
		},
		{
			[]kube.Object{spreading(web(), zoneKey, "app", "web"), peer()}, events.CodeTopologySpread,
			"has 1 of the pods with app=web in namespace shop, maxSkew is 1, and the emptiest domain has 0", false,
		},
		{[]kube.Object{spreading(web(), "rack", "app", "web")}, events.CodeTopologySpread, "lacks the label rack", false},
		{
			[]kube.Object{mounting(web(), "data"), inB, inBVolume}, events.CodeVolume,
			"volume data of claim data needs a node with " + driverKey + " In (b)", false,
		},
		{
			[]kube.Object{withEphemeral(web(), "zones-b-c")}, events.CodeVolume,
			"storage class zones-b-c of claim p-ephemeral", false,
		},
		{[]kube.Object{withEphemeral(web(), "local")}, events.CodeVolume, "no free volume of storage class local", false},
		{
			[]kube.Object{withEphemeral(web(), "anywhere"), newCSINode("a", 0)},
			events.CodeVolumeLimit, "driver " + driver + " attaches at most 0", false,
		},

		{[]kube.Object{mounting(web(), "data")}, events.CodeVolume, "claim data does not exist", true},
		{
			[]kube.Object{mounting(web(), "data"), newClaim("shop", "data", "immediate", "1Gi")},
			events.CodeVolume, "storage class immediate binds without waiting", true,
		},
		{
			[]kube.Object{mounting(web(), "solo"), mounting(peer(), "solo"), solo, soloVolume},
			events.CodeVolume, "pod shop/peer uses it", true,
		},
		{
			[]kube.Object{with(withEphemeral(web(), "anywhere"), func(p *corev1.Pod) { p.UID = "1" })},
			events.CodeVolume, "claim p-ephemeral does not exist", true,
		},
		{
			spec(func(s *corev1.PodSpec) { s.ResourceClaims = []corev1.PodResourceClaim{{Name: "fpga"}} }),
			events.CodeUnsupported, "the resource claim fpga", true,
		},
		{
			spec(func(s *corev1.PodSpec) {
				s.ResourceClaims = []corev1.PodResourceClaim{{Name: "fpga", ResourceClaimName: new("card")}}
			}),
			events.CodeDevice, "ResourceClaim card does not exist", true,
		},
		{spec(func(s *corev1.PodSpec) {
			s.Containers[0].Resources.Limits = amounts("deviceclass.resource.kubernetes.io/tpu", "1")
		}), events.CodeUnsupported, "the device class tpu", true},
		{spec(func(s *corev1.PodSpec) {
			s.Volumes = []corev1.Volume{{Name: "old", VolumeSource: corev1.VolumeSource{RBD: &corev1.RBDVolumeSource{}}}}
		}), events.CodeUnsupported, "the inline disk old", true},
		{
			[]kube.Object{avoiding(web(), term(hostKey, "not a key", "x"))},
			events.CodeUnsupported, "a pod selector that is not valid", true,
		},
	} {
		t.Run(c.message, func(t *testing.T) {
			s := newScene(c.objects...)
			probe := s.Probe(s.pod("p"))
			if why := probe.Why(s.a); why == nil || why.Code != c.code ||
				!strings.Contains(why.Message, c.message) || probe.Fits(s.a) {
				t.Errorf("Why is %v and Fits %t, want %s", why, probe.Fits(s.a), c.code)
			}
			if why := probe.Blocked(); (why != nil) != c.blocked {
				t.Errorf("Blocked is %v", why)
			}
		})
	}
}

func TestLabelsSplitAClassOnlyIfASelectorTellsThemApart(t *testing.T) {
	var list []kube.Object
	for i := range 100 {
		list = append(list,
			spreading(newPod(fmt.Sprint("job-", i), "", "app", "job", "index", fmt.Sprint(i)), zoneKey, "app", "job"))
	}
	classes := func(s scene) int {
		seen := map[fit.Class]bool{}
		for _, pod := range s.snap.Unbound {
			seen[s.ClassOf(pod)] = true
		}
		return len(seen)
	}
	if got := classes(newScene(list...)); got != 1 {
		t.Errorf("%d classes, want 1", got)
	}
	if got := classes(newScene(append(list, avoiding(newPod("shy", "a"), term(hostKey, "index", "7")))...)); got != 2 {
		t.Errorf("%d classes once a pod avoids one index, want 2", got)
	}
}

func TestAPodIsNotPlainIfOneThatMayYetComeAvoidsIt(t *testing.T) {
	shy := avoiding(newPod("shy", ""), term(hostKey, "app", "web"))
	deployment := &appsv1.Deployment{
		ObjectMeta: shy.ObjectMeta, Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{Spec: shy.Spec}},
	}
	for _, coming := range []kube.Object{shy, deployment} {
		s := newScene(coming, newPod("web", "", "app", "web"), newPod("db", "", "app", "db"))
		if web, db := s.Probe(s.pod("web")).Plain(), s.Probe(s.pod("db")).Plain(); web || !db {
			t.Errorf("with a %T, web is plain: %t, db is plain: %t", coming, web, db)
		}
	}
}

func TestAProbeHeedsTermsThatArriveAfterIt(t *testing.T) {
	s := newScene(newPod("web", "", "app", "web"))
	web, shy := s.Probe(s.pod("web")), new(snapshot.Interner).PodOf(avoiding(newPod("shy", ""), term(hostKey, "app", "web")))
	if !web.Fits(s.a) {
		t.Fatal(web.Why(s.a))
	}
	s.Place(s.pod("web"), s.b)
	s.Place(shy, s.a)
	if web.Fits(s.a) || s.Probe(shy).Fits(s.b) {
		t.Error("the two pods may share a node")
	}
	s.Rollback(0)
	if !web.Fits(s.a) || !s.Probe(shy).Fits(s.b) {
		t.Error("a pod that was rolled back still counts")
	}
}

func TestARemovedNodeFreesItsClaims(t *testing.T) {
	claim, volume := exclusivePair("solo")
	s := newScene(claim, volume, mounting(newPod("db-0", "a"), "solo"))
	probe := s.Probe(s.a.Pods[0])
	if probe.Fits(s.b) {
		t.Fatal("the claim is used twice")
	}
	s.Remove(s.a)
	if !probe.Fits(s.b) {
		t.Error(probe.Why(s.b))
	}
}

func TestARemovedNodeStaysADomainUnlessItsTaintIsHonored(t *testing.T) {
	for policy, want := range map[corev1.NodeInclusionPolicy]bool{
		corev1.NodeInclusionPolicyIgnore: false, corev1.NodeInclusionPolicyHonor: true,
	} {
		member := func(name, node string) *corev1.Pod {
			pod := spreading(newPod(name, node, "app", "db"), zoneKey, "app", "db")
			pod.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = &policy
			return pod
		}
		s := newScene(member("db-0", "a"), member("db-1", "b"))
		s.Remove(s.a)
		if got := s.Probe(s.a.Pods[0]).Fits(s.b); got != want {
			t.Errorf("with nodeTaintsPolicy %s, Fits is %t", policy, got)
		}
	}
}

func TestAPlannedNodeGetsADriversZoneFromItsOwn(t *testing.T) {
	claim, volume := boundPair("shop", "data", in(driverKey, "b"))
	s := newScene(claim, volume, mounting(newPod("p", ""), "data"),
		with(newPod("picky", ""), func(p *corev1.Pod) { p.Spec.NodeSelector = set(driverKey, "b") }))
	for _, c := range []struct {
		pod, zone      string
		planned, suits bool
	}{{"p", "b", true, true}, {"p", "a", true, false}, {"p", "b", false, false}, {"picky", "b", true, false}} {
		if got := s.Probe(s.pod(c.pod)).Suits(&snapshot.Node{Labels: set(zoneKey, c.zone), Planned: c.planned}); got != c.suits {
			t.Errorf("%+v: Suits is %t", c, got)
		}
	}
}

func TestEachReplicaOfATemplateUsesAVolumeOfItsOwn(t *testing.T) {
	byDefault := with(withEphemeral(newPod("p", ""), ""), func(p *corev1.Pod) {
		p.Spec.Volumes[0].Ephemeral.VolumeClaimTemplate.Spec.StorageClassName = nil
	})
	standard := &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{
			Name: "standard", Annotations: set("storageclass.kubernetes.io/is-default-class", "true"),
		}, Provisioner: driver,
	}
	for name, list := range map[string][]kube.Object{
		"attach limit":  {withEphemeral(newPod("p", ""), "anywhere"), newCSINode("a", 2)},
		"default class": {byDefault, standard, newCSINode("a", 2)},
		"free volumes": {
			withEphemeral(newPod("p", ""), "local"), newVolume("v1", "local", "1Gi", in(hostKey, "a")),
			newVolume("v2", "local", "1Gi", in(zoneKey, "a")),
		},
	} {
		s := newScene(list...)
		probe := s.Probe(s.pod("p"))
		for range 2 {
			for probe.Fits(s.a) {
				s.Place(s.pod("p"), s.a)
			}
			if len(s.a.Placed) != 2 || probe.Plain() {
				t.Errorf("%s: %d replicas fit, want 2; plain: %t", name, len(s.a.Placed), probe.Plain())
			}
			s.Rollback(0)
		}
	}
}

func TestPodsThatShareAnUnboundClaimFollowTheFirst(t *testing.T) {
	s := newScene(newClaim("shop", "data", "anywhere", "1Gi"), mounting(newPod("p", ""), "data"))
	probe := s.Probe(s.pod("p"))
	s.Place(s.pod("p"), s.a)
	if !probe.Fits(s.a) || probe.Fits(s.b) {
		t.Errorf("on a: %v, on b: %v", probe.Why(s.a), probe.Why(s.b))
	}
	s.Remove(s.a)
	if !probe.Fits(s.b) {
		t.Error(probe.Why(s.b))
	}
}

func TestPreemptionTakesOnlyPodsBelowBothPriorities(t *testing.T) {
	for _, c := range []struct {
		preempted, class string
		below            int32
		want             bool
	}{
		{"low", "high", -10, true}, {"low", "high", -100, false}, {"low", "low", math.MaxInt32, false},
		{"high", "top", -10, false}, {"high", "top", math.MaxInt32, true}, {"low", "patient", math.MaxInt32, false},
	} {
		s := newScene(prioritized(listening(newPod("victim", "a"), 80), c.preempted),
			prioritized(listening(newPod("p", ""), 80), c.class))
		if got := s.Probe(s.pod("p")).FitsByPreempting(s.a, c.below); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestANamespaceWithoutAnObjectHasItsNameLabel(t *testing.T) {
	avoid := term(hostKey, "app", "db")
	avoid.NamespaceSelector = &metav1.LabelSelector{MatchLabels: set(corev1.LabelMetadataName, "absent")}
	s := newScene(avoiding(newPod("p", ""), avoid), newPod("db", "b", "app", "db"),
		with(newPod("db", "a", "app", "db"), func(p *corev1.Pod) { p.Namespace = "absent" }))
	if probe := s.Probe(s.pod("p")); probe.Fits(s.a) || !probe.Fits(s.b) {
		t.Errorf("on a: %v, on b: %v", probe.Why(s.a), probe.Why(s.b))
	}
}
