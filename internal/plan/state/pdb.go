package state

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/snapshot"
	"sluice.dev/sluice/internal/undo"
)

// pdbIndex finds the PodDisruptionBudgets of pods, and counts the evictions that the plan has promised against them.
type pdbIndex struct {
	selectors *snapshot.SelectorIndex[*snapshot.PDB]
	matches   map[labelsKey][]*snapshot.PDB
	promised  map[*snapshot.PDB]int
}

type labelsKey struct {
	namespace string
	labels    snapshot.ID
}

func newPDBIndex(pdbs []*snapshot.PDB) pdbIndex {
	index := pdbIndex{matches: map[labelsKey][]*snapshot.PDB{}, promised: map[*snapshot.PDB]int{}}
	if len(pdbs) > 0 {
		index.selectors = snapshot.IndexSelectors(pdbs, func(b *snapshot.PDB) (string, labels.Selector) { return b.Namespace, b.Selector })
	}
	return index
}

// PDBsOf returns the PodDisruptionBudgets that select a pod.
func (v *View) PDBsOf(pod *snapshot.Pod) []*snapshot.PDB {
	if v.pdbs.selectors == nil {
		return nil
	}
	key := labelsKey{pod.Namespace, pod.Labels.ID}
	matches, known := v.pdbs.matches[key]
	if !known {
		matches = v.pdbs.selectors.Picking(pod)
		v.pdbs.matches[key] = matches
	}
	return matches
}

// GuardedEvictions yields each eviction of these pods that a PodDisruptionBudget must allow.
// The Eviction API asks none about a Pending pod.
func (v *View) GuardedEvictions(pods []*snapshot.Pod) iter.Seq2[*snapshot.Pod, *snapshot.PDB] {
	return func(yield func(*snapshot.Pod, *snapshot.PDB) bool) {
		for _, pod := range pods {
			if pod.DaemonOrMirror || pod.Terminating || pod.Pending {
				continue
			}
			for _, pdb := range v.PDBsOf(pod) {
				exempt := pod.Unready && pdb.UnreadyMayGo
				if !exempt && !yield(pod, pdb) {
					return
				}
			}
		}
	}
}

// Promised is how many evictions under a PodDisruptionBudget the plan's drains need.
func (v *View) Promised(pdb *snapshot.PDB) int { return v.pdbs.promised[pdb] }

// PromiseEvictions counts a draining node's pods against their PodDisruptionBudgets.
func (c *Cluster) PromiseEvictions(n *Node) {
	for _, pdb := range c.GuardedEvictions(n.Pods) {
		undo.SaveKey(&c.log, c.pdbs.promised, pdb)
		c.pdbs.promised[pdb]++
	}
}

// HasOwnPDB reports whether a pod is under a PodDisruptionBudget that Sluice did not create.
func (v *View) HasOwnPDB(pod *snapshot.Pod) bool {
	return slices.ContainsFunc(v.PDBsOf(pod), func(pdb *snapshot.PDB) bool { return !pdb.Temporary })
}
