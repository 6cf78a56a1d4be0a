package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/extension"
)

func (w *world) podTemplate(name, requests string) extension.LocalRef {
	add(w, &corev1.PodTemplate{ObjectMeta: w.meta("shop", name), Template: corev1.PodTemplateSpec{Spec: podSpec(requests)}})
	return extension.LocalRef{Name: name}
}

// request asks for pods that each fill a node.
func (w *world) request(name, class string, pods int32) *extension.ProvisioningRequest {
	r := add(w, &extension.ProvisioningRequest{ObjectMeta: w.meta("shop", name), Spec: extension.RequestSpec{
		Class: class, PodSets: []extension.PodSet{{PodTemplateRef: w.podTemplate(name, "3"), Count: pods}},
	}})
	r.CreationTimestamp = metav1.NewTime(w.now)
	return r
}

// answering plans, stores the request's new status, and checks which of its conditions are true, or else why it is not met.
func (w *world) answering(r *extension.ProvisioningRequest, want string) outcome {
	w.t.Helper()
	o := w.plan()
	for _, answer := range o.Requests {
		if answer.Name == r.Name {
			r.Status = answer.Status
		}
	}
	var got []string
	for _, c := range r.Status.Conditions {
		if c.Status == metav1.ConditionTrue {
			got = append(got, c.Type)
		} else {
			got = append(got, c.Reason)
		}
	}
	if fmt.Sprint(got) != "["+want+"]" {
		w.t.Errorf("request %s has %+v, want %s", r.Name, r.Status.Conditions, want)
	}
	if slices.ContainsFunc(w.plan().Requests, func(again *extension.ProvisioningRequest) bool { return again.Name == r.Name }) {
		w.t.Errorf("the status of %s is written again", r.Name)
	}
	return o
}

func (w *world) consumer(name, request string) *corev1.Pod {
	pod := w.pending(name, "3")
	pod.Annotations["autoscaling.x-k8s.io/consume-provisioning-request"] = request
	return pod
}

func TestARequestIsMetOnceAllItsNodesAreUsableAndIsThenBooked(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	r := w.request("train", extension.ClassAtomicScaleUp, 2)
	w.answering(r, "Accepted NodesAreStarting").resizes("general 0>2").waiting("train-* NodeStarting")
	w.deliver("general", "n1")
	second := w.register("general", "n2", w.now)
	keepsStartupTaint(second)
	w.answering(r, "Accepted NodesAreStarting").resizes().keeps("n1", events.CodeNeededForPod)
	second.Spec.Taints = nil
	w.answering(r, "Accepted Provisioned").resizes().unneeded()

	// A pod takes the place of its booking.
	met := w.now
	w.bind(w.consumer("train-0", "train"), "n1")
	w.after(9*time.Minute).answering(r, "Accepted Provisioned").resizes().keeps("n2", events.CodeNeededForPod).wakesAt(met.Add(10 * time.Minute))
	w.after(time.Minute).answering(r, "Accepted Provisioned BookingExpired").unneeded("n2")
}

func TestARequestGetsAllItsNodesOrNoneUntilItExpires(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(2))
	r := w.request("train", extension.ClassAtomicScaleUp, 3)
	r.Spec.Parameters.ValidUntilSeconds = "600"
	w.consumer("early-0", "train")
	w.answering(r, "Accepted CapacityIsNotFound").resizes().stuck("train-* AllOrNone AtMaxNodes").waiting("early-0 ProvisioningRequest")
	w.after(10*time.Minute).answering(r, "Accepted CapacityIsNotFound Failed")
	w.plan().resizes().stuck("early-0 ProvisioningRequest")
}

func TestThePartOfARequestThatWasDeliveredIsGivenBack(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	w.group("general").GrowBackoff = &api.Backoff{Until: api.At(w.now.Add(time.Hour)), Reason: api.Reason{Code: events.CodeOutOfStock}}
	r := w.request("train", extension.ClassAtomicScaleUp, 2)
	w.answering(r, "Accepted CapacityIsNotFound").unneeded("n1")
	w.after(10 * time.Minute).plan().drains("n1 Empty")
}

func TestAPartialDeliveryGoesThoughThePoolsDelayOutlastsEveryBackOff(t *testing.T) {
	for name, ask := range map[string]func(*world){
		"a request": func(w *world) { w.request("train", extension.ClassAtomicScaleUp, 3) },
		"a gang": func(w *world) {
			for _, pod := range w.gang("train", 3, 3) {
				pod.CreationTimestamp = metav1.NewTime(w.now)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general").Spec.ScaleDown.After = "2h"
			w.node("general", "older")
			ask(w)
			w.after(time.Minute).node("general", "delivered").CreationTimestamp = metav1.NewTime(w.now)
			w.group("general").GrowBackoff = &api.Backoff{
				Until: api.At(w.now.Add(4 * timing.Backoff)), Reason: api.Reason{Code: events.CodeOutOfStock},
			}
			w.plan().drains()
			w.after(2 * timing.Backoff).plan().drains("delivered Empty").unneeded("older")
		})
	}
}

func TestACheckAddsNoNodeAndPromisesNoCapacityTwice(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	first := w.request("first", extension.ClassCheckCapacity, 1)
	w.answering(first, "Accepted Provisioned")
	second := w.after(time.Second).request("a-second", extension.ClassCheckCapacity, 1)
	w.answering(second, "Accepted CapacityIsNotFound").resizes()
	second.Spec.Parameters.NoRetry = "true"
	w.answering(second, "Accepted CapacityIsNotFound Failed")

	w.running("n1", "thief-0", "3")
	w.consumer("first-0", "first")
	w.plan().resizes().stuck("first-0 ProvisioningRequest")
}

func TestARequestGetsNoNodeForPodsThatCouldNotBeCreated(t *testing.T) {
	for says, edit := range map[string]func(*world, *extension.ProvisioningRequest){
		"PodTemplate typo does not exist": func(_ *world, r *extension.ProvisioningRequest) { r.Spec.PodSets[0].PodTemplateRef.Name = "typo" },
		"counts at most":                  func(_ *world, r *extension.ProvisioningRequest) { r.Spec.PodSets[0].Count = 1 << 30 },
		"admits 1 more pod": func(w *world, _ *extension.ProvisioningRequest) {
			add(w, &corev1.ResourceQuota{ObjectMeta: w.meta("shop", "q"), Spec: corev1.ResourceQuotaSpec{Hard: resources("requests.cpu=4")}})
		},
	} {
		w := newWorld(t)
		w.pool("general")
		r := w.request("train", extension.ClassAtomicScaleUp, 2)
		edit(w, r)
		w.answering(r, "Accepted CapacityIsNotFound").resizes().mentions(says)
	}
}

func TestARequestThatIsNotSluicesToAnswerIsLeftAlone(t *testing.T) {
	for name, edit := range map[string]func(*world, *api.Pool, *extension.ProvisioningRequest){
		"another class": func(_ *world, _ *api.Pool, r *extension.ProvisioningRequest) {
			r.Spec.Class = "queued-provisioning.gke.io"
		},
		"another instance": func(_ *world, _ *api.Pool, r *extension.ProvisioningRequest) {
			r.Spec.Parameters.ProcessorInstance = "other"
		},
		"a trial": func(_ *world, p *api.Pool, _ *extension.ProvisioningRequest) { p.Spec.Mode = api.ModeObserve },
		"a pause": func(w *world, _ *api.Pool, _ *extension.ProvisioningRequest) { w.pause() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			pool, r := w.pool("general"), w.request("train", extension.ClassAtomicScaleUp, 2)
			edit(w, pool, r)
			if w.answering(r, ""); w.group("general").Target != 0 {
				t.Error("the pool has grown")
			}
		})
	}
}

func TestPodsThatExistCountOnceAgainstARequestsQuota(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	add(w, &corev1.ResourceQuota{ObjectMeta: w.meta("shop", "q"), Spec: corev1.ResourceQuotaSpec{Hard: resources("requests.cpu=6")}})
	r := w.request("train", extension.ClassAtomicScaleUp, 2)
	w.consumer("train-0", "train")
	w.answering(r, "Accepted NodesAreStarting").resizes("general 0>2")
}

// The tightest packing is 3+2+2 on each of two nodes, which nothing that places pods one by one finds.
func TestARequestGetsNoNodesThatItWouldNotAcceptOnceTheyHaveCome(t *testing.T) {
	for _, most := range []int32{2, 3} {
		w := newWorld(t)
		w.sizedPool("general", "7/16Gi").Spec.MaxNodes = &most
		r := w.request("train", extension.ClassAtomicScaleUp, 2)
		r.Spec.PodSets = append(r.Spec.PodSets, extension.PodSet{PodTemplateRef: w.podTemplate("small", "2"), Count: 4})
		if most == 2 {
			w.answering(r, "Accepted CapacityIsNotFound").resizes()
			continue
		}
		w.answering(r, "Accepted NodesAreStarting").resizes("general 0>3")
		for _, name := range []string{"n1", "n2", "n3"} {
			w.deliver("general", name)
		}
		w.answering(r, "Accepted Provisioned").resizes()
	}
}

func TestPodsOfARequestThatCouldGoAnywhereLeaveOthersTheirPool(t *testing.T) {
	w := newWorld(t)
	w.zoned("a").Spec.MaxNodes = new(int32(1))
	w.zoned("b").Spec.MaxNodes = new(int32(1))
	r := w.request("train", extension.ClassAtomicScaleUp, 1)
	r.Spec.PodSets = append(r.Spec.PodSets, extension.PodSet{PodTemplateRef: w.podTemplate("near", "2"), Count: 1})
	w.objects[len(w.objects)-1].(*corev1.PodTemplate).Template.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "a"}
	w.answering(r, "Accepted NodesAreStarting").resizes("a 0>1", "b 0>1")
	w.deliver("a", "a1")
	w.deliver("b", "b1")
	w.answering(r, "Accepted Provisioned").resizes().unneeded()
}

func TestARequestIsMetIfItsLargerPodsFollowItsSmaller(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	r := w.request("train", extension.ClassAtomicScaleUp, 1)
	w.objects[len(w.objects)-2].(*corev1.PodTemplate).Template.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{LabelSelector: selecting("leader"), TopologyKey: corev1.LabelHostname},
		},
	}}
	r.Spec.PodSets = append(r.Spec.PodSets, extension.PodSet{PodTemplateRef: w.podTemplate("leader", "1"), Count: 1})
	w.objects[len(w.objects)-1].(*corev1.PodTemplate).Template.Labels = map[string]string{"app": "leader"}
	w.answering(r, "Accepted Provisioned").resizes()
}

func TestAGangThatConsumesARequestCountsOnce(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	w.node("general", "n2")
	w.answering(w.request("train", extension.ClassAtomicScaleUp, 2), "Accepted Provisioned")
	pods := w.gang("g", 2, 2)
	for _, pod := range pods {
		pod.Annotations["autoscaling.x-k8s.io/consume-provisioning-request"] = "train"
	}
	pods[1].Status.Conditions = nil
	w.plan().resizes().unneeded()

	// Until all of it exists, the booking stands in for all.
	w.remove(pods[1])
	w.plan().resizes().unneeded()
}

func TestARequestWaitsForPodsThatAreAboutToEnd(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	old := w.running(w.node("general", "n1").Name, "old-0", "3")
	old.DeletionTimestamp = new(metav1.NewTime(w.now.Add(30 * time.Second)))
	r := w.request("train", extension.ClassAtomicScaleUp, 1)
	w.answering(r, "Accepted CapacityIsNotFound").resizes().waiting("train-* RoomFreeing")
	w.remove(old)
	w.answering(r, "Accepted Provisioned").resizes()
}

func TestThePlanSaysWhyARequestGetsNothing(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.request("typo", "atomic-scale-up.autoscaling.x-k8s.io", 1)
	w.request("check", extension.ClassCheckCapacity, 1).Spec.Parameters.ValidUntilSeconds = "1h"
	w.plan().resizes().waiting("check-* ProvisioningRequest").mentions("is neither").mentions("must be a number of seconds")
}
