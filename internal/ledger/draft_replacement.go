package ledger

import (
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/undo"
)

// longestReplaceBackoff bounds the pause after replacements that failed. Each has added
// nodes for nothing, so it grows far longer than a pool's.
const longestReplaceBackoff = 24 * time.Hour

// ProposeReplacement records a replacement that has yet to wait out its delay.
func (d *Draft) ProposeReplacement(r api.Replacement) { d.setReplacement(r, api.ReplacementProposed) }

// StartReplacement records a replacement whose new nodes are added now.
func (d *Draft) StartReplacement(r api.Replacement) { d.setReplacement(r, api.ReplacementScalingUp) }

func (d *Draft) setReplacement(r api.Replacement, phase api.ReplacementPhase) {
	r.Phase = phase
	r.Since = api.At(d.now)
	undo.Set(d.log, &d.spec.Replacement, &r)
}

// DropProposal forgets a proposed replacement, if there is one.
func (d *Draft) DropProposal() { undo.Set(d.log, &d.spec.Replacement, nil) }

// ExcuseFromReplacement takes old nodes out of the replacement, before their drain has started.
func (d *Draft) ExcuseFromReplacement(excused func(node string) bool) {
	r := d.spec.Replacement
	undo.Set(d.log, &r.Nodes, without(r.Nodes, excused))
}

// ConfirmAddition notes that the provider has been asked for these new nodes, so that it never is again.
func (d *Draft) ConfirmAddition(a *api.Addition) { undo.Set(d.log, &a.Size, 0) }

// BeginReplacementDrains notes that the new nodes are all Ready.
func (d *Draft) BeginReplacementDrains() {
	r := d.spec.Replacement
	undo.Save(d.log, r)
	r.Phase = api.ReplacementDraining
	r.Since = api.At(d.now)
}

// NoteReplacementDrain notes that an old node's drain has started. Evictions begin again with the largest pods.
func (d *Draft) NoteReplacementDrain(node string) {
	r := d.spec.Replacement
	undo.Save(d.log, r)
	r.Nodes = without(r.Nodes, func(name string) bool { return name == node })
	r.Started = append(r.Started, node)
	d.OpenTier(0, "")
}

// OpenTier lets the pods of a size, and larger ones, be evicted. They are steered to the preferred pool, if one is named.
func (d *Draft) OpenTier(tier int, preferredPool string) {
	r := d.spec.Replacement
	undo.Save(d.log, r)
	r.Tier = tier
	r.PreferredPool = preferredPool
	r.Since = api.At(d.now)
}

// CompleteReplacement ends a replacement that went well.
func (d *Draft) CompleteReplacement() {
	undo.Set(d.log, &d.spec.Replacement, nil)
	undo.Set(d.log, &d.spec.ReplaceBackoff, nil)
}

// CancelReplacement ends a replacement, and puts off the next. first is the pause after a first failure.
func (d *Draft) CancelReplacement(why api.Reason, first time.Duration) {
	undo.Set(d.log, &d.spec.Replacement, nil)
	undo.Set(d.log, &d.spec.ReplaceBackoff, extend(d.spec.ReplaceBackoff, d.now, first, longestReplaceBackoff, why))
}
