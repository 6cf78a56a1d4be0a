package pool

import (
	"cmp"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
)

// A takeover or a release writes a Pool's spec, and a GitOps sync may write the old
// manifest back. So the record of that command overrides the values that it replaced,
// until the Pool's owner adopts the field: by a command of their own, or with a
// manifest that has caught up. The Pool's status remembers that.

// override is a Pool as it is in force.
type override struct {
	pool *api.Pool
	// why is set if that differs from the stored spec.
	why     *api.Reason
	adopted *api.Adoption
}

func overrideOf(pool *api.Pool, handovers []*api.Handover, l *api.LedgerSpec) override {
	if l.Released != nil && slices.Contains(l.Released.Pools, pool.Name) {
		return afterRelease(pool, l.Released)
	}
	for _, h := range handovers {
		i := slices.IndexFunc(h.Spec.Pools, func(taken api.HandoverPool) bool {
			return taken.Name == pool.Name && taken.Provider.Key() == pool.Spec.Provider.Key() && !taken.TakenAt.IsZero()
		})
		if i >= 0 && !h.Spec.Releasing() {
			return afterTakeover(pool, &h.Spec.Pools[i])
		}
	}
	return override{pool: pool}
}

// afterRelease keeps a Pool in mode Observe. No manifest ends that, since the
// autoscaler that the release brought back may be one that Sluice cannot see.
func afterRelease(pool *api.Pool, release *api.Release) override {
	o := override{pool: pool, adopted: adoptionSince(pool, release.Since)}
	if pool.Spec.Mode == api.ModeObserve {
		return o
	}
	o.adopted.Mode = o.adopted.Mode || api.AuthorsOf(&pool.ObjectMeta, "spec", "mode").Command
	if o.adopted.Mode {
		return o
	}
	o.pool = pool.DeepCopy()
	o.pool.Spec.Mode, o.pool.Spec.Retire = api.ModeObserve, false
	o.why = reason.New(events.CodeOverridden,
		"pool %s only observes since `sluice release`, though a manifest has set it to %s: "+
			"put mode Observe in the manifest, or run `sluice takeover`", pool.Name, cmp.Or(pool.Spec.Mode, api.ModeActive))
	return o
}

// afterTakeover keeps a Pool Active, and retiring if the takeover asked for that.
func afterTakeover(pool *api.Pool, taken *api.HandoverPool) override {
	o := override{pool: pool.DeepCopy(), adopted: adoptionSince(pool, taken.TakenAt)}
	replaced := func(mode api.Mode) bool {
		mode = cmp.Or(mode, api.ModeActive)
		return mode != api.ModeActive && (mode == api.ModeObserve || mode == taken.PriorMode)
	}
	spec, applied := &pool.Spec, lastApplied(pool)

	mode := api.AuthorsOf(&pool.ObjectMeta, "spec", "mode")
	modeEdited := mode.Command && spec.Mode != api.ModeActive
	modeCaughtUp := !replaced(spec.Mode) && (mode.Manifest || applied != nil && !replaced(applied.Mode))
	o.adopted.Mode = o.adopted.Mode || modeEdited || modeCaughtUp
	if replaced(spec.Mode) && !o.adopted.Mode {
		o.pool.Spec.Mode = api.ModeActive
		o.why = reason.New(events.CodeOverridden,
			"pool %s is Active since `sluice takeover`, though a manifest has set it back to %s: "+
				"put mode Active in the manifest, which then decides again, or run `sluice release`", pool.Name, spec.Mode)
	}

	// A Pool that was made anew is not emptied for the sake of its namesake.
	if !taken.SetsRetire() || !taken.Taken || pool.CreationTimestamp.After(taken.TakenAt.Time) {
		return o
	}
	retire := api.AuthorsOf(&pool.ObjectMeta, "spec", "retire")
	retireEdited := retire.Command && !spec.Retire
	retireCaughtUp := spec.Retire && (retire.Manifest || applied != nil && applied.Retire)
	o.adopted.Retire = o.adopted.Retire || retireEdited || retireCaughtUp
	if !spec.Retire && !o.adopted.Retire {
		o.pool.Spec.Retire = true
		o.why = cmp.Or(o.why, reason.New(events.CodeOverridden,
			"pool %s retires since `sluice takeover`, though spec.retire has gone: "+
				"put it in the manifest, or set it to false with kubectl patch", pool.Name))
	}
	return o
}

// adoptionSince returns what the Pool's status remembers about the command of that time.
func adoptionSince(pool *api.Pool, since metav1.MicroTime) *api.Adoption {
	if known := pool.Status.Adopted; known != nil && known.Since.Equal(&since) {
		return known.DeepCopy()
	}
	return &api.Adoption{Since: since}
}

// lastApplied returns the spec of the last client-side apply, or nil. Such an apply
// leaves no trace in managedFields where it agrees with the stored value.
func lastApplied(pool *api.Pool) *api.PoolSpec {
	var manifest struct{ Spec *api.PoolSpec }
	if json.Unmarshal([]byte(pool.Annotations[corev1.LastAppliedConfigAnnotation]), &manifest) != nil {
		return nil
	}
	return manifest.Spec
}

// applyExercise lends a Pool the mode Active. The planner's rules for an exercise keep that to its one node.
func (p *Pool) applyExercise(l *api.LedgerSpec) {
	g := l.Group(p.Key)
	if g == nil || !g.Exercise.InForce(p.Pool) || p.Spec.Retire {
		return
	}
	p.Exercise, p.unexercised = g.Exercise.DeepCopy(), p.Pool
	p.Pool = p.DeepCopy()
	p.Spec.Mode = api.ModeActive
}

// WithoutExercise returns the Pool as it would be without one, for whatever outlasts it.
func (p *Pool) WithoutExercise() *Pool {
	if p.Exercise == nil {
		return p
	}
	own := *p
	own.Pool, own.Exercise, own.unexercised = p.unexercised, nil, nil
	return &own
}

// OwnMode is the mode in force, without what an exercise lends. It is the one to show and to record.
func (p *Pool) OwnMode() api.Mode {
	return cmp.Or(cmp.Or(p.unexercised, p.Pool).Spec.Mode, api.ModeActive)
}

// Observes reports whether the Pool's own mode is Observe. Nothing is then to happen to it, but to the node of an exercise.
func (p *Pool) Observes() bool { return p.OwnMode() == api.ModeObserve }
