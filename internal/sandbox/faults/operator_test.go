package faults

import (
	"time"

	"github.com/go-json-experiment/json"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/handover"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/memcluster"
)

// oldAutoscaler names the Deployment that a takeover stops.
const oldAutoscaler = "cluster-autoscaler"

// operator is a person who runs commands, and what the invariants remember of them.
type operator struct {
	// pausing lasts from the first try of sluice pause until sluice resume has succeeded.
	pausing bool
	// pausedAt is when sluice pause succeeded. It is zero from the first try of sluice resume.
	pausedAt time.Time
	// takingOver says that sluice takeover runs. handover is the record, or nil.
	takingOver bool
	handover   *api.Handover
	// oldAutoscalerSeen is when its pod last existed.
	oldAutoscalerSeen time.Time
}

// command runs one as a process, and again until it succeeds.
func (s *sim) command(name string, run func(*process) func() error, succeeded func()) {
	again := func() { s.after(s.within(5*time.Second), func() { s.command(name, run, succeeded) }) }
	p := s.spawn("sluice " + name)
	p.onDeath = again
	do := run(p)
	p.work(func() func() {
		err := do()
		return func() {
			s.tracef("sluice %s ends: failed %t", name, err != nil)
			p.exit()
			if err != nil {
				again()
				return
			}
			succeeded()
		}
	})
}

func (s *sim) pauseAWhile() {
	if s.strikes(operatorPause, 1) {
		s.pause(func() { s.after(s.within(time.Minute), s.resume) })
	}
}

func (s *sim) pause(then func()) {
	s.pausing = true
	s.command("pause", func(p *process) func() error {
		return func() error {
			_, err := handover.Pause(p.life, p.client, p.clock.Now())
			return err
		}
	}, func() {
		s.pausedAt = time.Now()
		then()
	})
}

func (s *sim) resume() {
	s.pausedAt = time.Time{}
	s.command("resume", func(p *process) func() error {
		return func() error { return handover.Resume(p.life, p.client, p.clock.Now()) }
	}, func() { s.pausing = false })
}

// installOldAutoscaler also leaves the taint of a removal that it has begun.
func (s *sim) installOldAutoscaler() {
	labels := map[string]string{"app": oldAutoscaler}
	s.create(kube.Deployments, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: oldAutoscaler},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{
					Labels: labels, Annotations: map[string]string{kubelet.StopAfterAnnotation: pick(s.dice, "0s", "20s")},
				},
				Spec: podSpec("10m", nil),
			},
		},
	})
	s.reconcile()
	s.patch(kube.Nodes, pick(s.dice, s.poolNodes()...).Name,
		`{"spec":{"taints":[{"key":"ToBeDeletedByClusterAutoscaler","value":"1","effect":"NoSchedule"}]}}`)
}

// takeOver leaves all steps to the replicas, as a command does that is interrupted. It runs again if the record halts.
func (s *sim) takeOver() {
	if s.takingOver || s.handover != nil && !s.handover.Spec.Halted {
		return
	}
	s.takingOver = true
	if s.handover != nil {
		s.endOldAutoscalerOnSilentNode()
	}
	s.command("takeover", func(p *process) func() error {
		driver := engine.Handover(p.engineConfig())
		return func() error {
			proposal, err := driver.ProposeTakeover(p.life, handover.Request{})
			if err != nil {
				return err
			}
			_, err = driver.BeginTakeover(p.life, proposal, 5*time.Minute)
			return err
		}
	}, func() { s.takingOver = false })
}

// endOldAutoscalerOnSilentNode does what a halted takeover asks of its operator. No kubelet will confirm that pod's end.
func (s *sim) endOldAutoscalerOnSilentNode() {
	for _, pod := range sorted(s.pods) {
		if pod.Labels["app"] == oldAutoscaler && pod.DeletionTimestamp != nil && s.silent[pod.Spec.NodeName] {
			s.tracef("the operator deletes pod %s by force", pod.Name)
			s.must(s.typed.CoreV1().Pods(pod.Namespace).Delete(s.ctx, pod.Name, *metav1.NewDeleteOptions(0)))
		}
	}
}

func (s *sim) noteHandover(c memcluster.Change) {
	s.handover = &api.Handover{}
	s.must(json.Unmarshal(c.JSON, s.handover))
	s.tracef("Handover: %s, halted %t: %s", s.handover.Spec.Phase, s.handover.Spec.Halted, s.handover.Spec.Message)
	if s.stormy && s.handover.Spec.Phase == api.HandoverDone {
		s.facts[tookOver] = 1
	}
}

// judgeAction looks at a resize, a drain's taint or an eviction. It may follow a pause by so much.
func (s *sim) judgeAction(what string, grace time.Duration) {
	if !s.pausedAt.IsZero() && time.Since(s.pausedAt) > grace {
		s.violate("paused", "%s %s after sluice pause had succeeded", what, time.Since(s.pausedAt))
	}
	if !s.enabled[takeover] {
		return
	}
	for _, pod := range s.pods {
		if pod.Labels["app"] == oldAutoscaler {
			s.oldAutoscalerSeen = time.Now()
		}
	}
	if since := time.Since(s.oldAutoscalerSeen); since < settle-2*maxSkew {
		s.violate("alone", "%s, though the old autoscaler was running %s ago", what, since)
	}
}

// judgePermits wants no new send permit during a pause.
func (s *sim) judgePermits(old *api.Ledger) {
	for _, g := range s.ledger.Spec.Groups {
		op := g.Operation
		if op == nil {
			continue
		}
		if old != nil && old.Spec.Group(g.Key) != nil {
			if was := old.Spec.Group(g.Key).Operation; was != nil && was.Key == op.Key && was.Attempt == op.Attempt {
				continue
			}
		}
		s.judgeAction("a send permit was given", 0)
		if op.Attempt == 1 {
			s.judgeScheduledShrink(g.Pool, op)
		}
	}
}

// unfinishedCommand names what the operator still waits for.
func (s *sim) unfinishedCommand() string {
	switch {
	case s.pausing:
		return "the pause has not ended"
	case s.enabled[takeover] && (s.handover == nil || s.handover.Spec.Phase != api.HandoverDone):
		return "the takeover is not done"
	}
	return ""
}
