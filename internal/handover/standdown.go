package handover

import (
	"context"
	"errors"
	"slices"

	"sluice.dev/sluice/internal/api"
)

// WithoutRestoring returns a driver whose release makes Sluice stand down and
// restores nothing. It works on a blank record in memory, so the cluster's stays
// for a later release, and no replica takes part. It is for one goroutine.
func (d *Driver) WithoutRestoring(ctx context.Context) (*Driver, error) {
	stored, err := d.Read(ctx)
	if err != nil {
		return nil, err
	}
	private := *d
	private.private = &api.Handover{}
	if stored == nil {
		return &private, nil
	}
	was := &stored.Spec
	if was.UnderWay() && !was.Halted {
		return nil, errors.New("a takeover or release is under way, and would go on: " +
			"finish it with sluice takeover or sluice release")
	}
	// These tell BeginRelease how long a step of the takeover may still act.
	private.private.Spec = api.HandoverSpec{Phase: was.Phase, Since: was.Since, Halted: was.Halted, QuietUntil: was.QuietUntil}
	return &private, nil
}

// place leaves out the phases that restore, if the driver is to restore nothing.
func (d *Driver) place(spec *api.HandoverSpec) ([]phase, int) {
	phases, i := place(spec)
	if d.private != nil && spec.Releasing() {
		phases = phases[:slices.IndexFunc(phases, func(p phase) bool { return p.name == api.HandoverRaising })]
	}
	return phases, i
}

// describePrivateRelease is DescribeRelease for a driver that restores nothing.
func (d *Driver) describePrivateRelease(ctx context.Context) (string, error) {
	var steps lines
	if err := d.describeStandDown(ctx, &d.private.Spec, &steps); err != nil {
		return "", err
	}
	steps.add("Restore no autoscaler. The record of a takeover stays, for sluice release.")
	var p page
	p.section("The release will", steps)
	return p.String(), nil
}
