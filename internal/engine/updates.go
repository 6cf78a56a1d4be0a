package engine

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/publish"
	"sluice.dev/sluice/internal/snapshot"
)

// Temporary PDBs, and all taints but a drain's, are not in the Ledger. They follow from
// the cluster, so the next pass corrects whatever an outdated replica has done to them.

// maxUpdates bounds the Nodes that one pass updates, and likewise its temporary PDBs.
const maxUpdates = 200

// updates is what a pass has done about taints, temporary PDBs and the status of requests. Each update
// is tried once, and maps to whether that worked.
type updates struct {
	taints   map[taintUpdate]bool
	pdbs     map[pdbUpdate]bool
	statuses map[statusUpdate]bool
	// refused holds the updates of taints that failed for another reason than the lack of time.
	refused map[taintUpdate]bool
}

func newUpdates() updates {
	return updates{
		taints: map[taintUpdate]bool{}, pdbs: map[pdbUpdate]bool{}, statuses: map[statusUpdate]bool{}, refused: map[taintUpdate]bool{},
	}
}

type taintUpdate struct {
	node string
	want snapshot.OwnTaints
}

type pdbUpdate struct {
	namespace, name string
	create          bool
}

func taintUpdateOf(m plan.TaintChange) taintUpdate { return taintUpdate{m.Node.Name, m.Want} }

func creationOf(pdb plan.TemporaryPDB) pdbUpdate { return pdbUpdate{pdb.Namespace, pdb.Name, true} }

func deletionOf(pdb *snapshot.PDB) pdbUpdate { return pdbUpdate{pdb.Namespace, pdb.Name, false} }

// takeUntried returns as many new updates as the pass may still take on, and notes them as tried.
func takeUntried[T any, K comparable](all []T, tried map[K]bool, key func(T) K) []T {
	var due []T
	for _, item := range all {
		if _, was := tried[key(item)]; !was && len(tried) < maxUpdates {
			tried[key(item)] = false
			due = append(due, item)
		}
	}
	return due
}

// hasWorkWithoutPools reports whether a cluster without a Pool still has work for a pass.
func hasWorkWithoutPools(s *snapshot.Snapshot) bool {
	return len(s.PoolGroups) > 0 ||
		slices.ContainsFunc(s.Nodes, func(n *snapshot.Node) bool { return n.OwnTaints != snapshot.OwnTaints{} }) ||
		slices.ContainsFunc(s.PDBs, func(pdb *snapshot.PDB) bool { return pdb.Temporary })
}

// hasUpdates reports whether the plan found a taint, a temporary PDB or the status of a request out of place.
func (r *round) hasUpdates() bool {
	return len(r.out.Taints)+len(r.out.NewPDBs)+len(r.out.OldPDBs)+len(r.out.Requests)+len(r.out.Buffers) > 0
}

// updateTaints gives Nodes the taints that the plan wants, and asks for another round once the cache shows them.
func (r *round) updateTaints(ctx context.Context) {
	// Hard taints go first: they decide where pods can go, and soft ones only where they would rather.
	hard := slices.DeleteFunc(slices.Clone(r.out.Taints), func(m plan.TaintChange) bool {
		return m.Want.Retiring == m.Node.OwnTaints.Retiring
	})
	due := takeUntried(append(hard, r.out.Taints...), r.updates.taints, taintUpdateOf)
	batch, cancel := context.WithTimeout(ctx, batchLife)
	defer cancel()
	versions := make([]kube.Version, len(due))
	errs := make([]error, len(due))
	parallel.Each(parallelism, len(due), func(i int) { versions[i], errs[i] = r.drainer.SetTaints(batch, due[i].Node, due[i].Want) })

	var newest kube.Version
	for i, m := range due {
		newest = max(newest, versions[i])
		if errs[i] != nil {
			r.updates.refused[taintUpdateOf(m)] = !errors.Is(errs[i], context.DeadlineExceeded)
			r.Log.Warn("taints not updated", "node", m.Node.Name, "error", errs[i])
			continue
		}
		r.updates.taints[taintUpdateOf(m)] = true
		r.Log.Debug("taints updated", "node", m.Node.Name, "retiring", m.Want.Retiring, "unneeded", m.Want.Unneeded)
	}
	r.againAfter(ctx, kube.Nodes, newest)
}

// updatePDBs deletes and creates temporary PDBs as the plan wants, and asks for another round once the cache shows a change.
func (r *round) updatePDBs(ctx context.Context) []publish.RefusedPDB {
	ctx, cancel := context.WithTimeout(ctx, batchLife)
	defer cancel()
	// Old ones go first: the Eviction API refuses a pod that is under two.
	old := takeUntried(r.out.OldPDBs, r.updates.pdbs, deletionOf)
	errs := make([]error, len(old))
	parallel.Each(parallelism, len(old), func(i int) { errs[i] = r.deletePDB(ctx, old[i]) })
	for i, pdb := range old {
		r.notePDBUpdate(deletionOf(pdb), errs[i])
	}

	fresh := takeUntried(r.out.NewPDBs, r.updates.pdbs, creationOf)
	errs = make([]error, len(fresh))
	parallel.Each(parallelism, len(fresh), func(i int) { errs[i] = r.createPDB(ctx, fresh[i]) })
	var refused []publish.RefusedPDB
	for i, pdb := range fresh {
		r.notePDBUpdate(creationOf(pdb), errs[i])
		if apierrors.IsForbidden(errs[i]) || apierrors.IsInvalid(errs[i]) {
			refused = append(refused, publish.RefusedPDB{Pool: pdb.Pool.Name, Err: errs[i]})
		}
	}
	return refused
}

func (r *round) deletePDB(ctx context.Context, pdb *snapshot.PDB) error {
	if err := r.drainer.DeletePDB(ctx, pdb); err != nil {
		return err
	}
	return r.cache.AwaitObject(ctx, kube.PDBs, pdb.Namespace, pdb.Name, 0)
}

func (r *round) createPDB(ctx context.Context, pdb plan.TemporaryPDB) error {
	version, err := r.drainer.CreatePDB(ctx, pdb.Namespace, pdb.Name, pdb.Selector, pdb.Pool)
	if err != nil {
		return err
	}
	return r.cache.AwaitVersion(ctx, kube.PDBs, version)
}

func (r *round) notePDBUpdate(update pdbUpdate, err error) {
	name := update.namespace + "/" + update.name
	if err != nil {
		if !apierrors.IsAlreadyExists(err) { // another replica was faster
			r.Log.Warn("temporary PDB put off", "budget", name, "error", err)
		}
		return
	}
	r.updates.pdbs[update] = true
	r.again = true
	if update.create {
		r.Log.Info("temporary PDB created", "budget", name)
	} else {
		r.Log.Info("temporary PDB deleted", "budget", name)
	}
}

var (
	errNoTaint = errors.New("a node that goes next is not tainted yet, so an evicted pod could land on it")
	errNoPDB   = errors.New("one of its pods has no temporary PDB yet")
)

// awaitsUpdate says why a node's pods must wait for an update that is not done.
func (r *round) awaitsUpdate(n *snapshot.Node, retiring bool) error {
	for _, m := range r.out.Taints {
		update := taintUpdateOf(m)
		if r.updates.taints[update] {
			continue
		}
		// A soft taint only spares pods a second move, so a node that refuses it holds nothing up.
		soft := m.Want.Unneeded && !m.Node.OwnTaints.Unneeded && !r.updates.refused[update]
		hard := m.Want.Retiring && !m.Node.OwnTaints.Retiring
		if soft || retiring && hard {
			return errNoTaint
		}
	}
	for _, pdb := range r.out.NewPDBs {
		if !r.updates.pdbs[creationOf(pdb)] && mayCover(pdb, n.Pods) {
			return errNoPDB
		}
	}
	return nil
}

// mayCover errs toward yes: an invalid selector covers its whole namespace.
func mayCover(pdb plan.TemporaryPDB, pods []*snapshot.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(pdb.Selector)
	return slices.ContainsFunc(pods, func(p *snapshot.Pod) bool {
		return p.Namespace == pdb.Namespace && (err != nil || selector.Matches(p.Labels.Set))
	})
}
