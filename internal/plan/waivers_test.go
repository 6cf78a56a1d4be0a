package plan_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

func withEmptyDir(p *corev1.Pod) {
	source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "cache", VolumeSource: source})
}

func withHostPathToo(p *corev1.Pod) {
	withEmptyDir(p)
	source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}
	p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "logs", VolumeSource: source})
}

func ownedByKind(kind string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.OwnerReferences[0].Kind = kind }
}

func TestAPoolsEvictionPolicyWaivesWhatItNamesAndNoMore(t *testing.T) {
	all := api.Eviction{EmptyDir: api.Evict, CustomControllers: api.Evict, RunningJobs: api.Evict}
	for name, tc := range map[string]struct {
		policy api.Eviction
		pod    func(*corev1.Pod)
		// kept is empty if the node goes. Otherwise its reason names a setting.
		kept    events.Code
		setting string
	}{
		"emptyDir by default":    {api.Eviction{}, withEmptyDir, events.CodeLocalStorage, "eviction.emptyDir"},
		"emptyDir":               {api.Eviction{EmptyDir: api.Evict}, withEmptyDir, "", ""},
		"emptyDir misspelt":      {api.Eviction{EmptyDir: "evict"}, withEmptyDir, events.CodeLocalStorage, "is not Keep or Evict"},
		"hostPath":               {all, withHostPathToo, events.CodeLocalStorage, "hostPath volume logs; safeToEvict"},
		"controller by default":  {api.Eviction{}, ownedByKind("Rollout"), events.CodeNotReplicated, "eviction.customControllers"},
		"controller":             {api.Eviction{CustomControllers: api.Evict}, ownedByKind("Rollout"), "", ""},
		"no controller":          {all, func(p *corev1.Pod) { p.OwnerReferences = nil }, events.CodeNotReplicated, "safeToEvict"},
		"Job by default":         {api.Eviction{}, ownedByKind("Job"), "", ""},
		"Job":                    {api.Eviction{RunningJobs: api.Keep}, ownedByKind("Job"), events.CodeRunningJob, "runningJobs"},
		"Job misspelt":           {api.Eviction{RunningJobs: "keep"}, ownedByKind("Job"), events.CodeRunningJob, "not Keep or Evict"},
		"no Job under that rule": {api.Eviction{RunningJobs: api.Keep}, func(*corev1.Pod) {}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w, pool, _, pod := leaving(t)
			pool.Spec.Eviction = tc.policy
			tc.pod(pod)
			if tc.kept == "" {
				w.plan().drains("n1 RemoveRequested")
				return
			}
			w.plan().drains().keeps("n1", tc.kept).mentions(tc.setting)
			pool.Spec.SafeToEvict = []api.Waiver{{Namespaces: []string{"shop"}}}
			w.plan().drains("n1 RemoveRequested")
		})
	}
}

func TestSafeToEvictWaivesOnlyThePodsThatItClearlyPicks(t *testing.T) {
	shop := []string{"shop"}
	unreadable := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: "exists"}}}
	for name, tc := range map[string]struct {
		waiver  api.Waiver
		waives  bool
		mistake string
	}{
		"namespace":         {api.Waiver{Namespaces: shop}, true, ""},
		"selector":          {api.Waiver{Selector: selecting("web")}, true, ""},
		"both":              {api.Waiver{Namespaces: shop, Selector: selecting("web")}, true, ""},
		"another namespace": {api.Waiver{Namespaces: []string{"argocd"}, Selector: selecting("web")}, false, ""},
		"another app":       {api.Waiver{Namespaces: shop, Selector: selecting("db")}, false, ""},
		"nothing":           {api.Waiver{}, false, "needs namespaces or a selector"},
		"empty selector":    {api.Waiver{Namespaces: shop, Selector: &metav1.LabelSelector{}}, false, "selector is empty"},
		"empty list":        {api.Waiver{Namespaces: []string{}, Selector: selecting("web")}, false, "namespaces is empty"},
		"a pattern":         {api.Waiver{Namespaces: []string{"shop", "*"}}, false, "not the name of a namespace"},
		"bad selector":      {api.Waiver{Namespaces: shop, Selector: unreadable}, false, "spec.safeToEvict[0]: selector"},
	} {
		for _, kind := range []string{"Pool", "PoolGroup"} {
			t.Run(name+" on a "+kind, func(t *testing.T) {
				w, pool, _, pod := leaving(t)
				withEmptyDir(pod)
				if kind == "Pool" {
					pool.Spec.SafeToEvict = []api.Waiver{tc.waiver}
				} else {
					w.waivingGroup(&metav1.LabelSelector{}, tc.waiver)
				}
				o := w.plan().mentions(tc.mistake)
				if tc.waives {
					o.drains("n1 RemoveRequested")
				} else {
					o.drains().keeps("n1", events.CodeLocalStorage)
				}
			})
		}
	}
}

func (w *world) waivingGroup(nodes *metav1.LabelSelector, waivers ...api.Waiver) *api.PoolGroup {
	return add(w, &api.PoolGroup{ObjectMeta: w.meta("", "waivers"), Spec: api.PoolGroupSpec{Selector: nodes, SafeToEvict: waivers}})
}

func TestAWaiverHoldsOnItsNodesWhileItLastsAndYieldsToThePod(t *testing.T) {
	w, pool, node, pod := leaving(t)
	withEmptyDir(pod)
	shop := api.Waiver{Namespaces: []string{"shop"}}
	group := w.waivingGroup(&metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}}, api.Waiver{}, shop)
	w.plan().keeps("n1", events.CodeLocalStorage)

	node.Labels["team"] = "a"
	if o := w.plan().drains("n1 RemoveRequested"); !o.Waived[pod.UID] {
		t.Error("the drain is not told of the waiver")
	}
	w.remove(group)
	w.plan().calledOff("n1 LocalStorage")

	pool.Spec.SafeToEvict, pool.Spec.Eviction.EmptyDir = []api.Waiver{shop}, api.Evict
	pod.Annotations[autoscalerKey+"safe-to-evict"] = "false"
	w.plan().drains().keeps("n1", events.CodeNotSafeToEvict)
}

func TestAPoolCanLeaveDaemonSetsOutOfUtilization(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	for node, cpu := range map[string]string{"n1": "0.9", "n2": "2.1"} {
		w.running(w.node("general", node).Name, "web-"+node, cpu)
	}
	ownedByKind("DaemonSet")(w.running("n1", "logs-0", "1.5"))
	w.plan().unneeded().keeps("n1", events.CodeInUse).says("n1", "scaleDown.ignoreDaemonSets")
	pool.Spec.ScaleDown.IgnoreDaemonSets = true
	w.plan().unneeded("n1").keeps("n2", events.CodeInUse)
}
