package engine

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/snapshot"
)

// maxChores bounds the marks of one pass, and likewise its temporary budgets.
const maxChores = 200

// chores is what a pass has done about marks and temporary budgets. Each is tried
// once, and maps to whether that worked.
type chores struct {
	marks   map[markChore]bool
	budgets map[budgetChore]bool
	// refused holds the marks that failed for another reason than the lack of time.
	refused map[markChore]bool
}

type markChore struct {
	node string
	want snapshot.OwnTaints
}

type budgetChore struct {
	namespace, name string
	create          bool
}

func markChoreOf(m plan.NodeMarks) markChore { return markChore{m.Node.Name, m.Want} }

func creationOf(b plan.TemporaryBudget) budgetChore { return budgetChore{b.Namespace, b.Name, true} }

func deletionOf(b *snapshot.PDB) budgetChore { return budgetChore{b.Namespace, b.Name, false} }

// untried returns as many new chores as the pass may still take on, and notes them as tried.
func untried[T any, K comparable](all []T, tried map[K]bool, key func(T) K) []T {
	var due []T
	for _, item := range all {
		if _, was := tried[key(item)]; !was && len(tried) < maxChores {
			tried[key(item)], due = false, append(due, item)
		}
	}
	return due
}

// needsTending reports whether a cluster without a Pool still has work for a pass.
func needsTending(s *snapshot.Snapshot) bool {
	return len(s.PoolGroups) > 0 ||
		slices.ContainsFunc(s.Nodes, func(n *snapshot.Node) bool { return n.OwnTaints != snapshot.OwnTaints{} }) ||
		slices.ContainsFunc(s.PDBs, func(b *snapshot.PDB) bool { return b.Temporary })
}

// hasChores reports whether the plan found a mark or a temporary budget out of place.
func (r *round) hasChores() bool {
	return len(r.out.Marks)+len(r.out.NewBudgets)+len(r.out.OldBudgets) > 0
}

// tend puts marks and temporary budgets as the plan wants them, and reports
// whether the caches show a change. Neither is in the Ledger: both follow from the
// cluster, so the next pass corrects whatever an outdated replica has done.
func (r *round) tend(ctx context.Context) bool {
	marked, budgeted := r.placeMarks(ctx), r.placeBudgets(ctx)
	return marked || budgeted
}

func retires(m plan.NodeMarks) bool { return m.Want.Retiring && !m.Node.OwnTaints.Retiring }

func (r *round) placeMarks(ctx context.Context) bool {
	// A hard taint decides where pods can go, and a soft one only where they would rather.
	hard := slices.DeleteFunc(slices.Clone(r.out.Marks), func(m plan.NodeMarks) bool { return m.Want.Retiring == m.Node.OwnTaints.Retiring })
	due := untried(append(hard, r.out.Marks...), r.chores.marks, markChoreOf)
	batch, cancel := context.WithTimeout(ctx, batchLife)
	defer cancel()
	versions, errs := make([]kube.Version, len(due)), make([]error, len(due))
	inParallel(len(due), func(i int) { versions[i], errs[i] = r.drainer.Mark(batch, due[i].Node, due[i].Want) })

	var newest kube.Version
	for i, m := range due {
		newest, r.chores.marks[markChoreOf(m)] = max(newest, versions[i]), errs[i] == nil
		if errs[i] != nil {
			r.chores.refused[markChoreOf(m)] = !errors.Is(errs[i], context.DeadlineExceeded)
			r.Log.Warn("node not marked", "node", m.Node.Name, "error", errs[i])
		} else {
			r.Log.Debug("node marked", "node", m.Node.Name, "retiring", m.Want.Retiring, "unneeded", m.Want.Unneeded)
		}
	}
	return newest != 0 && r.cache.AwaitVersion(ctx, kube.Nodes, newest) == nil
}

func (r *round) placeBudgets(ctx context.Context) (changed bool) {
	batch, cancel := context.WithTimeout(ctx, batchLife)
	defer cancel()
	// Old ones go first: the Eviction API refuses a pod that is under two.
	old := untried(r.out.OldBudgets, r.chores.budgets, deletionOf)
	dropped := make([]error, len(old))
	inParallel(len(old), func(i int) {
		if dropped[i] = r.drainer.DropBudget(batch, old[i]); dropped[i] == nil {
			dropped[i] = r.cache.AwaitObject(batch, kube.PDBs, old[i].Namespace, old[i].Name, 0)
		}
	})
	fresh := untried(r.out.NewBudgets, r.chores.budgets, creationOf)
	added := make([]error, len(fresh))
	inParallel(len(fresh), func(i int) {
		b := fresh[i]
		var version kube.Version
		if version, added[i] = r.drainer.AddBudget(batch, b.Namespace, b.Name, b.Selector, b.Pool); added[i] == nil {
			added[i] = r.cache.AwaitVersion(batch, kube.PDBs, version)
		}
	})

	record := func(c budgetChore, done string, err error) {
		r.chores.budgets[c], changed = err == nil, changed || err == nil
		if err == nil {
			r.Log.Info(done, "budget", c.namespace+"/"+c.name)
		} else if !apierrors.IsAlreadyExists(err) { // another replica was faster
			r.Log.Warn("temporary budget put off", "budget", c.namespace+"/"+c.name, "error", err)
		}
	}
	for i, b := range old {
		record(deletionOf(b), "temporary budget deleted", dropped[i])
	}
	for i, b := range fresh {
		record(creationOf(b), "temporary budget created", added[i])
		if apierrors.IsForbidden(added[i]) || apierrors.IsInvalid(added[i]) {
			r.announce(r.poolRef(b.Pool.Name), true, "ScaleDownFailed", added[i].Error())
		}
	}
	return changed
}

var (
	errUnmarked   = errors.New("a node that goes next is not tainted yet, so an evicted pod could land on it")
	errUnbudgeted = errors.New("one of its pods has no temporary budget yet")
)

// unprepared says why a node's pods must wait for a chore that is not done.
func (r *round) unprepared(n *snapshot.Node, retiring bool) error {
	for _, m := range r.out.Marks {
		chore := markChoreOf(m)
		if r.chores.marks[chore] {
			continue
		}
		// A soft taint only spares pods a second move, so a node that refuses it holds nothing up.
		soft := m.Want.Unneeded && !m.Node.OwnTaints.Unneeded && !r.chores.refused[chore]
		if soft || retiring && retires(m) {
			return errUnmarked
		}
	}
	for _, b := range r.out.NewBudgets {
		if r.chores.budgets[creationOf(b)] {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(b.Selector)
		if slices.ContainsFunc(n.Pods, func(p *snapshot.Pod) bool {
			return p.Namespace == b.Namespace && (err != nil || selector.Matches(p.Labels.Set))
		}) {
			return errUnbudgeted
		}
	}
	return nil
}
