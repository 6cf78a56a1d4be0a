package handover

import (
	"context"
	"fmt"
	"slices"

	"sluice.dev/sluice/internal/api"
)

// DescribeRelease returns, for a person, what a release would do now. It fails if
// the release would need a cloud that cannot be reached.
func (d *Driver) DescribeRelease(ctx context.Context) (string, error) {
	if d.private != nil {
		return d.describePrivateRelease(ctx)
	}
	record := &api.HandoverSpec{}
	var warnings lines
	h, err := d.Read(ctx)
	switch {
	case err != nil:
		return "", err
	case h == nil:
		warnings.add("No takeover is recorded, so no autoscaler is restored.")
	case h.Spec.Releasing():
		warnings.add("This resumes a release that has reached %s.", d.Progress(&h.Spec))
		fallthrough
	default:
		record = &h.Spec
	}
	steps, err := d.releaseSteps(ctx, record, &warnings)
	if err != nil {
		return "", err
	}
	if len(steps) == 0 {
		steps.add("Find nothing to change.")
	}
	var p page
	p.section("The release will", steps)
	p.section("Take note", warnings)
	return p.String(), nil
}

// LeftUndone is for a release whose record has gone since it was last seen as given.
// Another caller may have finished it, or a person deleted it. It returns, for a
// person, what the release has not done, or nothing.
func (d *Driver) LeftUndone(ctx context.Context, last *api.HandoverSpec) (string, error) {
	if d.private != nil {
		return "", nil
	}
	steps, err := d.releaseSteps(ctx, last, &lines{})
	var p page
	p.section("Left to do by hand", steps)
	return p.String(), err
}

// releaseSteps lists what a release has yet to change.
func (d *Driver) releaseSteps(ctx context.Context, record *api.HandoverSpec, warnings *lines) (lines, error) {
	var steps lines
	if err := d.describeStandDown(ctx, record, &steps); err != nil {
		return nil, err
	}
	groups, err := d.readGroups(ctx, record, func(p *api.HandoverPool) bool { return p.PriorAutoscale || p.PriorMin > 0 })
	if err != nil {
		return nil, err
	}
	for _, g := range groups {
		if g.gone {
			warnings.add("The group %s was deleted or made anew, so its settings are not restored.", g.pool.Provider.Key())
		}
	}
	for _, c := range slices.Concat(toRaise(groups), toEnable(groups)) {
		if least := c.to.Min; least != nil && *least > c.Size {
			steps.add("Set %s, which grows it from %d to %d.", c, c.Size, *least)
		} else {
			steps.add("Set %s.", c)
		}
	}
	candidates, err := d.candidates(ctx, record.Autoscalers)
	if err != nil {
		return nil, err
	}
	for _, c := range candidates {
		i := indexOf(record.Autoscalers, c.Key())
		switch {
		case c.deployment == nil:
			warnings.add("Deployment %s no longer exists: install it again.", c.Key())
		case c.Replicas > 0:
		case i >= 0 && record.Autoscalers[i].Replicas > 0:
			steps.add("Scale Deployment %s from 0 to %d.", c.Key(), record.Autoscalers[i].Replicas)
		case !c.Ignored:
			warnings.add("Deployment %s stays at 0, as it was found: scale it up by hand.", c.Key())
		}
	}
	return steps, nil
}

// describeStandDown lists what Sluice has to undo of its own.
func (d *Driver) describeStandDown(ctx context.Context, record *api.HandoverSpec, steps *lines) error {
	pools, err := d.poolsInForce(ctx)
	if err != nil {
		return err
	}
	for _, p := range slices.DeleteFunc(pools, isReleased) {
		line := fmt.Sprintf("Set pool %s from %s to Observe", p.Name, p.OwnMode())
		if p.Spec.Retire {
			line += ", and stop retiring it"
		}
		i := slices.IndexFunc(record.Pools, func(r api.HandoverPool) bool { return r.Name == p.Name })
		if i >= 0 && record.Pools[i].PriorMode != api.ModeObserve {
			line += fmt.Sprintf(" (it was %s before the takeover)", record.Pools[i].PriorMode)
		}
		steps.add("%s.", line)
	}
	return d.describeCleanup(ctx, steps)
}

// describeCleanup lists the resizes, drains, taints and temporary PDBs that a release ends.
func (d *Driver) describeCleanup(ctx context.Context, steps *lines) error {
	l, err := d.readLedger(ctx)
	if err != nil {
		return err
	}
	var drains, tainted, pdbs []string
	for _, g := range l.Groups {
		for _, removal := range g.Removals {
			if removal.Cancellable() {
				drains = append(drains, removal.Node)
			}
		}
		if op := g.Operation; op != nil {
			steps.add("Wait for the resize of pool %s from %d to %d, which was already sent.", g.Pool, op.From, op.To)
		}
	}
	nodes, err := d.edited(ctx, liftOurs(l))
	if err != nil {
		return err
	}
	for _, n := range nodes {
		tainted = append(tainted, n.Name)
	}
	temporary, err := d.temporaryPDBs(ctx)
	for _, b := range temporary {
		pdbs = append(pdbs, b.Namespace+"/"+b.Name)
	}
	each := func(action string, names []string) {
		if len(names) > 0 {
			steps.add("%s %s.", action, shorten(names))
		}
	}
	each("Call off the drain of", drains)
	each("Lift Sluice's taints from", tainted)
	each("Delete the temporary disruption budgets", pdbs)
	return err
}
