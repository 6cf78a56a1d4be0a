package disruption

import (
	"cmp"
	"iter"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// systemPodPatience is how long a pod in kube-system keeps its node without a PodDisruptionBudget.
const systemPodPatience = time.Hour

// orWaiver ends the message of a rule for an unwaivedPod.
const orWaiver = "safeToEvict on the Pool or a PoolGroup waives this"

// replacingKinds are the controllers that are known to replace an evicted pod.
var replacingKinds = []string{"ReplicaSet", "ReplicationController", "StatefulSet", "Job"}

// podClass says which pods a rule is for. Each class lies within the one before.
type podClass int

const (
	// anyPod is every pod that is not terminating.
	anyPod podClass = iota
	// evictedPod is one that does not simply go with its node.
	evictedPod
	// unwaivedPod is one that is not safe to evict: see [state.Node.Waives].
	unwaivedPod
)

// podBlockers are the rules of protectedPod, in the order in which they are reported for each pod.
var podBlockers = []struct {
	class podClass
	check func(*subject, *snapshot.Pod) *state.Block
}{
	{anyPod, notSafeToEvict},
	{evictedPod, boundByTemplate},
	{evictedPod, unsupportedPod},
	{evictedPod, twoPDBs},
	{evictedPod, refusedElsewhere},
	{unwaivedPod, notReplicated},
	{unwaivedPod, localStorage},
	{unwaivedPod, runningJob},
	{unwaivedPod, gangMember},
	{unwaivedPod, systemPod},
	{unwaivedPod, onlyReplica},
}

func protectedPod(s *subject) *state.Block {
	for _, block := range podBlocks(s) {
		return block
	}
	return nil
}

// podBlocks yields what each rule has against the eviction of each pod.
func podBlocks(s *subject) iter.Seq2[*snapshot.Pod, *state.Block] {
	return func(yield func(*snapshot.Pod, *state.Block) bool) {
		for _, pod := range s.node.Pods {
			if pod.Terminating || s.Abandoned(pod, s.node) {
				continue
			}
			if s.node.Forced() {
				// A deadline overrides what protects a pod, but not what would make the drain fail.
				block := cmp.Or(boundByTemplate(s, pod), unsupportedPod(s, pod))
				if block != nil && !pod.DaemonOrMirror && !yield(pod, block) {
					return
				}
				continue
			}
			class := classOf(pod, s.node)
			for _, b := range podBlockers {
				if b.class > class {
					continue
				}
				if block := b.check(s, pod); block != nil && !yield(pod, block) {
					return
				}
			}
		}
	}
}

func classOf(pod *snapshot.Pod, n *state.Node) podClass {
	switch {
	case pod.DaemonOrMirror:
		return anyPod
	case n.Waives(pod):
		return evictedPod
	}
	return unwaivedPod
}

func notSafeToEvict(s *subject, pod *snapshot.Pod) *state.Block {
	if pod.Pinned == "" {
		return nil
	}
	until := time.Unix(pod.PinnedUntil, 0)
	if pod.PinnedUntil != 0 && !s.Now.Before(until) {
		return nil
	}
	return state.Blockf(events.CodeNotSafeToEvict, reason.Pod(pod),
		"the pod's annotation %s forbids its eviction", pod.Pinned).EndingAt(until)
}

// boundByTemplate keeps a pod whose successor could run on no other node.
func boundByTemplate(s *subject, pod *snapshot.Pod) *state.Block {
	controller := s.ControllerOf(pod)
	if controller == nil || controller.NodeName != pod.Node {
		return nil
	}
	return state.Blockf(events.CodePodReturns, reason.Pod(pod),
		"the template of %s %s sets nodeName, so the pod's successor would come straight back; "+
			"remove that, or annotate the pod %s=true",
		controller.Kind, controller.Name, snapshot.DaemonSetPodAnnotation)
}

func unsupportedPod(_ *subject, pod *snapshot.Pod) *state.Block { return state.Unsupported(pod) }

// refusedElsewhere keeps a pod where it runs, once the scheduler has refused its like where they seemed to fit.
func refusedElsewhere(s *subject, pod *snapshot.Pod) *state.Block {
	e := s.Refused(pod)
	if e == nil || Requested(s.View, s.node) {
		return nil
	}
	until := e.Failure.Until.Time
	return state.Blockf(events.CodeSchedulerDisagrees, reason.Pod(pod), "its successor might find no node, so it stays until %s: %s",
		display.Time(until), e.Failure.Reason.Message).EndingAt(until)
}

func twoPDBs(s *subject, pod *snapshot.Pod) *state.Block {
	pdbs := s.PDBsOf(pod)
	if len(pdbs) < 2 || pod.Pending {
		return nil
	}
	return state.Blockf(events.CodePodDisruptionBudget, reason.Pod(pod),
		"the pod is under both PodDisruptionBudget %s and %s, and the Eviction API refuses such a pod", pdbs[0].Name, pdbs[1].Name)
}

func notReplicated(s *subject, pod *snapshot.Pod) *state.Block {
	switch kind := pod.Owner.Kind; {
	case kind == "":
		return state.Blockf(events.CodeNotReplicated, reason.Pod(pod), "the pod has no controller that would replace it").WaivedBy(orWaiver)
	case !slices.Contains(replacingKinds, kind) && !s.pool.Evicts.CustomControllers:
		return state.Blockf(events.CodeNotReplicated, reason.Pod(pod),
			"the pod's controller, a %s, is not known to replace it", kind).
			WaivedBy("eviction.customControllers: Evict on the Pool, or " + orWaiver)
	}
	return nil
}

func localStorage(s *subject, pod *snapshot.Pod) *state.Block {
	switch {
	case pod.OnHostPath:
		return state.Blockf(events.CodeLocalStorage, reason.Pod(pod),
			"the pod keeps data on the node, in hostPath volume %s", pod.LocalVolume).WaivedBy(orWaiver)
	case pod.LocalVolume != "" && !s.pool.Evicts.EmptyDir:
		return state.Blockf(events.CodeLocalStorage, reason.Pod(pod),
			"the pod keeps data on the node, in volume %s", pod.LocalVolume).WaivedBy("eviction.emptyDir: Evict on the Pool, or " + orWaiver)
	}
	return nil
}

func runningJob(s *subject, pod *snapshot.Pod) *state.Block {
	if pod.Owner.Kind != snapshot.KindJob || s.pool.Evicts.RunningJobs {
		return nil
	}
	return state.Blockf(events.CodeRunningJob, reason.Pod(pod),
		"the pod of Job %s has not ended, and the Pool's eviction.runningJobs is Keep", pod.Owner.Name).WaivedBy(orWaiver)
}

// gangMember keeps a pod whose eviction would stop or restart all the others.
func gangMember(s *subject, pod *snapshot.Pod) *state.Block {
	if name := s.Survey.MissingGroup(pod); name != "" {
		return state.Blockf(events.CodeGangMember, reason.Pod(pod),
			"the pod may be one of a gang: its PodGroup %.253s does not exist, or Sluice may not list it", name).WaivedBy(orWaiver)
	}
	gang := s.Survey.GangOf(pod)
	if gang == nil {
		return nil
	}
	return state.Blockf(events.CodeGangMember, reason.Pod(pod),
		"the pod is one of at least %d that PodGroup %s runs together", gang.MinMembers, gang.Name).WaivedBy(orWaiver)
}

func systemPod(s *subject, pod *snapshot.Pod) *state.Block {
	if pod.Namespace != metav1.NamespaceSystem {
		return nil
	}
	if pdbs := s.PDBsOf(pod); len(pdbs) > 0 && !pdbs[0].Temporary {
		return nil
	}
	until := pod.Created.Add(systemPodPatience)
	if !pod.Created.IsZero() && !s.Now.Before(until) {
		return nil
	}
	return state.Blockf(events.CodeSystemPod, reason.Pod(pod),
		"the pod is in kube-system, has no PodDisruptionBudget, and is less than an hour old").WaivedBy(orWaiver).EndingAt(until)
}

// onlyReplica does not move a workload's one pod with persistent data to save money:
// nothing serves until its volume has followed it and it has started again.
func onlyReplica(s *subject, pod *snapshot.Pod) *state.Block {
	if pod.Mounts == nil || len(pod.Mounts.PVCs) == 0 || pod.AllowsDowntime || Requested(s.View, s.node) {
		return nil
	}
	// The owner's own PodDisruptionBudget says what is acceptable, and holds the node if that is nothing.
	if s.HasOwnPDB(pod) || !singleReplica(s.WorkloadOf(pod)) {
		return nil
	}
	if status, _ := s.RestartOf(pod, s.node); status != state.RestartUnneeded && s.Survey.ExclusiveClaim(pod) == "" {
		return nil // its successor can share the volume, so the rules of a restart decide
	}
	return state.Blockf(events.CodeOnlyReplica, reason.Pod(pod),
		"the pod is its workload's only replica, and keeps data in claim %s", pod.Mounts.PVCs[0]).
		WaivedBy("the pod annotation " + api.AllowDowntimeAnnotation + "=true, or " + api.RemoveAnnotation + "=true on the node, or " + orWaiver)
}

// singleReplica reports whether a workload is known to have one. Files that lack
// its controller show that only of a StatefulSet, whose pods all have one owner.
func singleReplica(w *state.Workload) bool {
	if w.Controller != nil {
		return w.Controller.Replicas == 1
	}
	return w.Kind == snapshot.KindStatefulSet && w.Existing+w.Terminating == 1
}
