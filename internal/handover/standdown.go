package handover

import (
	"context"
	"errors"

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
		return nil, errors.New("a takeover or release is under way, and would go on: finish it with sluice takeover or sluice release")
	}
	// These tell BeginRelease how long a step of the takeover may still act.
	private.private.Spec = api.HandoverSpec{Phase: was.Phase, Since: was.Since, Halted: was.Halted, QuietUntil: was.QuietUntil}
	return &private, nil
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
