package faults

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/kubelet"
)

// anywhere is the Deployment whose pods suit every pool. The others have their pool's name.
const anywhere = "any"

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func budgetOf(nodes int) []api.Budget { return []api.Budget{{Nodes: intstr.FromInt(nodes)}} }

func (s *sim) create(kind *kube.Kind, obj kube.Object) {
	if kind.Namespaced && obj.GetNamespace() == "" {
		obj.SetNamespace(metav1.NamespaceDefault)
	}
	s.must(s.client.Create(s.ctx, kind, obj, kind.New()))
}

func (s *sim) patch(kind *kube.Kind, name, format string, args ...any) {
	s.tracef("edit %s %s: "+format, append([]any{kind.Name, name}, args...)...)
	s.must(s.client.Patch(s.ctx, kind, metav1.NamespaceDefault, name, fmt.Appendf(nil, format, args...), kind.New()))
}

// build makes a cluster that has run for an hour, and installs Sluice.
func (s *sim) build() {
	s.began = time.Now()
	s.tracef("%d replicas, %s pods, pools %+v, PoolGroup of at most %d with a budget of %d",
		s.replicas, s.shape, s.pools, s.groupMax, s.groupBudget)
	s.buildCluster()
	s.cloud = map[api.Cloud]func() cloud{
		api.CloudOVH: s.newOVH, api.CloudMagnum: s.newMagnum, api.CloudClusterAPI: s.newClusterAPI,
	}[s.provider]()
	s.must(s.cloud.Step(s.ctx))
	time.Sleep(time.Hour)
	s.began = time.Now()

	for i, p := range s.pools {
		spec := api.PoolSpec{
			Provider: s.cloud.ref(p.name), MinNodes: int32(p.min), MaxNodes: new(int32(p.max)), MaxSurge: int32(p.surge),
			Template: api.NodeTemplate{Labels: labelsOf(p.name)}, Schedules: p.schedules(),
			ScaleDown: api.ScaleDown{
				After: pick[api.Duration](s.dice, "1s", "15s"), AfterGrow: "1s", Budgets: budgetOf(p.budget),
				UnreadyAfter: pick[api.Duration](s.dice, "10s", "90s"),
			},
		}
		if s.enabled[takeover] {
			spec.Mode = api.ModeObserve
		}
		if p.headroom {
			spec.Headroom = cpu("3")
		}
		if s.shape == packed {
			spec.PricePerHour, spec.ScaleDown.Replace = []api.Decimal{"1", "0.3"}[i], true
		}
		s.create(kube.Pools, &api.Pool{ObjectMeta: metav1.ObjectMeta{Name: p.name}, Spec: spec})
		if s.shape == pinned {
			s.deploy(p.name, p.size, "3", labelsOf(p.name))
		}
	}
	if s.groupMax > 0 {
		spec := api.PoolGroupSpec{Selector: &metav1.LabelSelector{MatchLabels: workers}, Budgets: budgetOf(s.groupBudget)}
		if s.flip() {
			spec.MaxNodes = new(int32(s.groupMax))
		} else {
			spec.Limits = cpu(fmt.Sprint(4 * s.groupMax))
		}
		s.create(kube.PoolGroups, &api.PoolGroup{ObjectMeta: metav1.ObjectMeta{Name: "workers"}, Spec: spec})
	}
	switch s.shape {
	case floating:
		s.deploy(anywhere, s.total(), "3", workers)
	case packed:
		s.deploy(anywhere, 2*s.total(), "1200m", workers)
	}
	s.reconcile()
	if s.enabled[localVolume] {
		s.claimLocalVolume()
	}
	if s.enabled[takeover] {
		s.installOldAutoscaler()
	}
}

func (s *sim) deploy(name string, replicas int, request string, selector map[string]string) {
	labels := map[string]string{"app": name}
	s.peak[name] = replicas
	s.create(kube.Deployments, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{
				kubelet.StopAfterAnnotation:  pick(s.dice, "0s", "0s", "8s"),
				kubelet.StartAfterAnnotation: pick(s.dice, "0s", "0s", "12s"),
			}},
			Spec: podSpec(request, selector),
		},
	}})
	if s.chance(0.25) || s.scripted {
		s.create(kube.PDBs,
			&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: policyv1.PodDisruptionBudgetSpec{
				MaxUnavailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			}})
	}
}

func podSpec(request string, selector map[string]string) corev1.PodSpec {
	return corev1.PodSpec{NodeSelector: selector, Containers: []corev1.Container{{
		Name: "main", Image: "pause", Resources: corev1.ResourceRequirements{Requests: cpu(request)},
	}}}
}

// tell lays out the storm, and the calm after it.
func (s *sim) tell() {
	s.stormy = true
	for range s.replicas {
		s.startReplica()
	}
	s.startSource()
	s.judgeCloud()
	s.every(cloudStep, s.stepCloud)
	if s.enabled[takeover] {
		s.every(time.Second+s.within(10*time.Second), s.takeOver)
	}
	if s.enabled[schedule] {
		s.after(windowCloses-maxSkew, s.judgeWindow)
	}
	if s.trouble != "" {
		s.beginTrouble()
	}
	if s.enabled[earlyDrop] {
		s.after(s.within(time.Second), s.dropDemand)
	}
	if s.cause != "" {
		s.after(s.within(s.storm/2), s.makeDue)
	}
	storm := s.storm
	for range storm / squall {
		for range 1 + s.IntN(2) {
			s.after(s.within(storm), s.changeDemand)
		}
		s.after(s.within(storm), s.askForRemoval)
		s.after(s.within(storm), s.meddle)
		s.after(s.within(storm), s.silenceNode)
	}
	s.after(s.within(storm), s.deleteLedger)
	s.after(s.within(storm), s.pauseAWhile)
	s.after(s.within(storm/2), s.runOutOfStock)
	if s.shape == packed && s.chance(0.3) {
		s.retires = true
		s.after(s.within(storm/2), func() { s.patch(kube.Pools, "a", `{"spec":{"retire":true}}`) })
		s.after(storm, func() { s.patch(kube.Pools, "a", `{"spec":{"retire":false}}`) })
	}
	s.after(storm, func() {
		s.tracef("the faults stop")
		s.stormy = false
		s.every(10*time.Second, s.judgeRest)
		s.every(2*time.Minute+s.within(time.Minute), s.judgeLists)
	})
}

func (s *sim) stepCloud() {
	s.must(s.cloud.Step(s.ctx))
	s.follow()
	s.judgeCloud()
	s.runKubelets()
}

func (s *sim) changeDemand() {
	name, replicas := anywhere, s.IntN(8)
	if s.shape == pinned {
		name, replicas = pick(s.dice, s.pools...).name, s.IntN(6)
	}
	s.scale(name, replicas)
}

func (s *sim) dropDemand() {
	if s.shape != pinned {
		s.scale(anywhere, s.IntN(s.total()))
		return
	}
	p := pick(s.dice, s.pools...)
	s.scale(p.name, s.IntN(p.size))
}

func (s *sim) scale(name string, replicas int) {
	s.peak[name] = max(s.peak[name], replicas)
	s.patch(kube.Deployments, name, `{"spec":{"replicas":%d}}`, replicas)
}

// raceResize gives Sluice reason to want another resize request while one may still be on its way.
func (s *sim) raceResize(pool string) {
	if s.over || s.scripted { // one that ended the seed had no claim, and so no pool
		return
	}
	switch before := s.cloud.size(pool); {
	case !s.stormy || s.flip():
	case s.shape == pinned && s.flip():
		// Going back to the last size is what lets a stale read match by accident.
		s.after(s.within(3*time.Second), func() { s.scale(pool, before) })
	default:
		s.after(s.within(6*time.Second), s.changeDemand)
	}
	if s.stormy && s.chance(0.5) {
		s.after(s.within(3*time.Second), s.deleteLedger)
	}
}

func (s *sim) askForRemoval() {
	if len(s.nodes) > 0 && s.flip() {
		s.patch(kube.Nodes, pick(s.dice, sorted(s.nodes)...).Name, `{"metadata":{"annotations":{%q:"true"}}}`,
			api.RemoveAnnotation)
	}
}

func (s *sim) deleteLedger() {
	if s.ledger != nil && s.facts[lostLedger] < 2 && s.strikes(lostLedger, 0.5) {
		s.must(s.client.Delete(s.ctx, kube.Ledgers, "", api.LedgerName, s.ledger.UID))
	}
}

// meddle resizes a pool from outside, while no request of Sluice's is on its way.
func (s *sim) meddle() {
	p := pick(s.dice, s.pools...)
	size := max(1, p.min) + s.IntN(max(1, p.max-1))
	if size == s.cloud.size(p.name) ||
		time.Since(s.lastSent) < settle-maxLag+cloudStep+4*time.Second || !s.strikes(outsideResize, 1) {
		return
	}
	s.tracef("someone resizes %s to %d", p.name, size)
	s.noteSizes()
	if s.spoiled[p.name] {
		s.undelivered += max(0, size-s.cloud.size(p.name))
	}
	s.must(s.cloud.resize(p.name, size))
	s.meddled[p.name], s.judgedRemovals = time.Now(), len(s.cloud.removals())
	for _, r := range s.cloud.removals() {
		s.foreign[r.machine] = !r.named
	}
}

func (s *sim) runOutOfStock() {
	if !s.strikes(stockOut, 1) {
		return
	}
	pool := pick(s.dice, s.pools...).name
	damage, err := s.cloud.spoil(s.dice, pool)
	s.must(err)
	for _, p := range s.pools {
		s.spoiled[p.name] = damage.general || p.name == pool
		if s.spoiled[p.name] {
			s.undelivered += s.unmade(p.name)
		}
	}
	s.scarred[pool] = damage.lasting
	s.after(s.within(s.storm/2), func() {
		s.tracef("pool %s is mended", pool)
		clear(s.spoiled)
		s.must(s.cloud.mend(s.dice, pool))
	})
}

// raceTaint plays a scheduler that had chosen a node just before its taint. No controller would replace the pod.
func (s *sim) raceTaint(node string) {
	if !s.strikes(lateBinding, 0.3) {
		return
	}
	s.after(s.within(s.settings().TaintDelay-2*maxSkew), func() {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("bare-", len(s.history))}, Spec: podSpec("10m", nil)}
		pod.Spec.NodeName = node
		if s.strikes(staleCache, 0.5) {
			s.stall(kube.Pods.Resource)
		}
		s.create(kube.Pods, pod)
		s.after(settle+s.within(settle), func() {
			if stored := s.pods[pod.Name]; stored != nil {
				s.must(s.client.Delete(s.ctx, kube.Pods, stored.Namespace, stored.Name, stored.UID))
			}
		})
	})
}
