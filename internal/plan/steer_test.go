package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan"
)

// steered has added two nodes of 4 CPU for two pods of 3 and two of 1, and both are starting.
type steered struct {
	*world
	pool         *api.Pool
	large, small []*corev1.Pod
	nodes        []*corev1.Node
}

func newSteered(t *testing.T) steered {
	s := steered{world: newWorld(t)}
	s.steer, s.pool = true, s.world.pool("general")
	s.large, s.small = s.pendingMany("large", 2, "3"), s.pendingMany("small", 2, "1")
	s.plan().resizes("general 0>2")
	s.confirm()
	s.after(time.Minute)
	for _, name := range []string{"n1", "n2"} {
		n := s.register("general", name, s.now)
		n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}}
		s.nodes = append(s.nodes, n)
	}
	return s
}

// nominates takes entries like "n1 large", for a pod of that app.
func (w *world) nominates(want ...string) {
	w.t.Helper()
	var got []string
	for _, n := range plan.Nominations(w.input()) {
		app, _, _ := strings.Cut(n.Pod.Name, "-")
		got = append(got, n.Node+" "+app)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		w.t.Errorf("nominates %q, want %q", got, want)
	}
}

func TestSteeringKeepsItsNominationsAndPacksAroundThem(t *testing.T) {
	s := newSteered(t)
	if !s.plan().resizes().Steering {
		t.Error("the plan does not ask for steering")
	}
	s.nominates("n1 large", "n1 small", "n2 large", "n2 small")
	nominate(s.large[0], "n2", api.FieldManager)
	nominate(s.small[0], "n1", api.FieldManager)
	s.nominates("n1 large", "n2 small")
}

func TestNothingIsNominatedUnlessSluiceMayAct(t *testing.T) {
	for name, stop := range map[string]func(steered){
		"turned off": func(s steered) { s.steer = false },
		"paused":     func(s steered) { s.pause() },
		"observing":  func(s steered) { s.pool.Spec.Mode = api.ModeObserve },
		"observing, but for an exercise": func(s steered) {
			s.pool.Spec.Mode = api.ModeObserve
			s.group("general").Exercise = &api.Exercise{Until: api.At(s.now.Add(time.Hour)), PoolUID: s.pool.UID, PoolGeneration: s.pool.Generation}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSteered(t)
			stop(s)
			s.nominates()
			if s.plan().Steering {
				t.Error("the plan asks for steering")
			}
		})
	}
}

func TestSomePodsKeepTheirPlaceWithoutANomination(t *testing.T) {
	for name, edit := range map[string]func(*corev1.Pod){
		"preemption has nominated it":    func(p *corev1.Pod) { nominate(p, "elsewhere", "kube-scheduler") },
		"preemption may have taken ours": func(p *corev1.Pod) { nominate(p, "elsewhere", api.FieldManager) },
		"it has another scheduler":       func(p *corev1.Pod) { p.Spec.SchedulerName = "volcano" },
		"it never preempts":              func(p *corev1.Pod) { p.Spec.PreemptionPolicy = new(corev1.PreemptNever) },
		"it has a spread": func(p *corev1.Pod) {
			spreadOverZones(p)
			p.Spec.TopologySpreadConstraints[0].TopologyKey = corev1.LabelHostname
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSteered(t)
			for _, pod := range s.small {
				edit(pod)
			}
			s.nominates("n1 large", "n2 large")
		})
	}
}

func TestNominationsLeaveRoomForDaemonSets(t *testing.T) {
	s := newSteered(t)
	s.daemonSet("agent", "1")
	s.nominates("n1 large", "n2 large")
}

func TestOwnNominationIsNoPlace(t *testing.T) {
	for manager, want := range map[string][]string{"kube-scheduler": nil, api.FieldManager: {"general 1>2"}} {
		w := newWorld(t)
		w.pool("general")
		w.node("general", "n1")
		w.running("n1", "old-0", "3")
		nominate(w.pending("new-0", "3"), "n1", manager)
		w.plan().resizes(want...)
	}
}

func TestSteeringTurnsItselfOffWhenTheSchedulerDoesNotFollow(t *testing.T) {
	for _, follows := range []bool{true, false} {
		w := newWorld(t)
		w.steer = true
		w.pool("general")
		large, small := w.pendingMany("large", 20, "3"), w.pendingMany("small", 20, "1")
		w.plan().resizes("general 0>20")
		w.confirm()
		w.after(time.Minute)
		bindings := map[*corev1.Pod]int{}
		for i := range 20 {
			w.register("general", fmt.Sprint("n", i), w.now)
			if follows {
				bindings[large[i]], bindings[small[i]] = i, i
				continue
			}
			bindings[small[i]] = i / 2 // ten nodes now have too little for a large pod
			if i >= 10 {
				bindings[large[i]] = i
			}
		}
		for pod, node := range bindings {
			pod.Spec.NodeName, pod.Status.Conditions = fmt.Sprint("n", node), nil
		}
		if follows {
			w.plan().resizes().unmet()
			continue
		}
		w.plan().resizes("general 20>30").unmet("PodsFollow scheduler/default-scheduler 1").mentions("steering is off")
		if w.ledger.Round.Steered != 0 {
			t.Error("the next round is steered too")
		}
		w.after(time.Hour).plan().unmet()
	}
}

func TestLaterDemandDoesNotTurnSteeringOff(t *testing.T) {
	s := newSteered(t)
	for i, n := range s.nodes {
		n.Spec.Taints = nil
		s.bind(s.large[i], n.Name)
		s.bind(s.small[i], n.Name)
	}
	s.deployment("api", 10, "3")
	s.plan().resizes("general 2>12").unmet()
}
