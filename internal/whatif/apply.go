package whatif

import (
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/snapshot"
)

// Rollout says what becomes of one workload.
type Rollout struct {
	// Object is such as "deployment/shop/web".
	Object string `json:"object"`
	// Before counts the pods that it has, Wanted those that it is to have, and Done those of them that get a node.
	Before int `json:"before"`
	Wanted int `json:"wanted"`
	Done   int `json:"done"`
	// Replaces says that its template has changed.
	Replaces bool `json:"replaces"`
}

// course is how a change went in a World.
type course struct {
	peak     map[string]int
	rollouts []Rollout
	stuck    []events.Stuck
	notes    []string
}

// apply plays the controllers of a change, whose objects the World has already, and lets it settle.
func (w *World) apply(change *Change) (c course) {
	w.standIn(change.workloads)
	var daemons []daemonRollout
	pods := newPodIndex(&w.snap)
	for _, of := range change.workloads {
		if of.kind == snapshot.KindDaemonSet {
			daemons = append(daemons, w.rollOutDaemons(of, pods.of(of)))
		}
	}
	w.Grow()

	var rollouts []*rollout
	steps, left, hurried := max(fewestSteps, min(mostSteps, stepWork/max(1, len(w.snap.Nodes)))), maxMade, false
	pods = newPodIndex(&w.snap)
	for _, of := range change.workloads {
		if of.kind == snapshot.KindDaemonSet {
			continue
		}
		if of.replicas > left {
			c.notes = append(c.notes, of.object()+" is followed only as far as the 150,000 pods that a cluster can have")
			of = new(*of)
			of.replicas = left
		}
		left -= of.replicas
		r := w.newRollout(of, pods.of(of))
		hurried = r.hurry(steps) || hurried
		rollouts = append(rollouts, r)
	}
	if hurried {
		c.notes = append(c.notes, "long rollouts are followed in larger steps, so one that stalls may leave fewer pods stuck than shown")
	}
	w.rollOut(rollouts, steps)
	w.startJobs(change.jobs, left)
	w.Grow()
	c.peak = w.Sizes()

	w.endJobs(change.jobs)
	w.recountPDBs(change)
	w.Settle()
	c.stuck = slices.Clone(w.Plan.Stuck)
	add := func(r Rollout, stuck []events.Stuck) {
		c.stuck = append(c.stuck, stuck...)
		if r.Replaces || r.Before != r.Wanted || r.Done < r.Wanted {
			c.rollouts = append(c.rollouts, r)
		}
	}
	for _, r := range rollouts {
		add(r.result(w.Plan.Stuck))
	}
	for _, d := range daemons {
		add(d.result(w))
	}
	return c
}

// standIn keeps the planner from counting on the pods that the rollouts are about to make.
func (w *World) standIn(workloads []*workload) {
	played := map[objectKey]bool{}
	for _, of := range workloads {
		played[of.objectKey] = true
	}
	w.snap.Deployments = edited(w.snap.Deployments, func(d *snapshot.Deployment) {
		d.Met = d.Met || played[objectKey{d.Kind, d.Namespace, d.Name}]
	})
	w.snap.StatefulSets = edited(w.snap.StatefulSets, func(s *snapshot.Controller) {
		if played[objectKey{s.Kind, s.Namespace, s.Name}] {
			s.Creating, s.Revision = nil, ""
		}
	})
}

// recountPDBs gives the budgets of the changed workloads the status that their new pods lead to.
func (w *World) recountPDBs(change *Change) {
	var pdbs []*policyv1.PodDisruptionBudget
	for _, pdb := range change.pdbs {
		selector := snapshot.PDBOf(pdb).Selector
		covers := func(of *workload) bool { return of.namespace == pdb.Namespace && selector.Matches(of.labels()) }
		if slices.ContainsFunc(change.workloads, covers) {
			pdbs = append(pdbs, pdb.DeepCopy())
		}
	}
	cluster.ComputePDBStatus(&w.snap, pdbs)
	w.snap.PDBs = edited(w.snap.PDBs, func(b *snapshot.PDB) {
		same := func(pdb *policyv1.PodDisruptionBudget) bool {
			return pdb.Namespace == b.Namespace && pdb.Name == b.Name
		}
		if i := slices.IndexFunc(pdbs, same); i >= 0 {
			*b = *snapshot.PDBOf(pdbs[i])
		}
	})
}

// podIndex finds the pods of a workload.
type podIndex map[objectKey][]*snapshot.Pod

func newPodIndex(snap *snapshot.Snapshot) podIndex {
	index, keys := podIndex{}, map[snapshot.OwnerKey]objectKey{}
	add := func(pods []*snapshot.Pod) {
		for _, pod := range pods {
			key, known := keys[pod.OwnerKey()]
			if !known {
				key = workloadKeyOf(snap, pod)
			}
			if pod.Owner.Kind != "" {
				keys[pod.OwnerKey()] = key
			}
			index[key] = append(index[key], pod)
		}
	}
	add(snap.Unbound)
	for _, n := range snap.Nodes {
		add(n.Pods)
	}
	return index
}

// workloadKeyOf gives a pod without an owner to the Deployment that selects it, as a ReplicaSet would adopt it.
func workloadKeyOf(snap *snapshot.Snapshot, pod *snapshot.Pod) objectKey {
	adopted := *pod
	if pod.Owner.Kind == "" {
		adopted.Owner.Kind = snapshot.KindReplicaSet
	}
	if controller := snap.WorkloadOf(&adopted); controller != nil {
		return objectKey{controller.Kind, controller.Namespace, controller.Name}
	}
	return objectKey{pod.Owner.Kind, pod.Namespace, pod.Owner.Name}
}

func (x podIndex) of(w *workload) []*snapshot.Pod { return x[w.objectKey] }

func compareRollouts(a, b Rollout) int { return strings.Compare(a.Object, b.Object) }
