package ovh

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"sluice.dev/sluice/internal/provider"
)

var _ provider.Tuner = (*Provider)(nil)

// Tune sends only the fields that t sets. A minimum above the size goes with
// that size, because OVHcloud may refuse a pool that is outside its bounds.
func (p *Provider) Tune(ctx context.Context, group provider.Group, t provider.Tuning) error {
	if !isSegment(group.ID) {
		return errors.New("the group has no ID")
	}
	body := struct {
		Autoscale    *bool `json:"autoscale,omitempty"`
		MinNodes     *int  `json:"minNodes,omitempty"`
		DesiredNodes *int  `json:"desiredNodes,omitempty"`
	}{Autoscale: t.Autoscale, MinNodes: t.Min}
	if t.Min != nil {
		if *t.Min < 0 || *t.Min > group.Max {
			return fmt.Errorf("a minimum of %d is outside the range of 0 to %d", *t.Min, group.Max)
		}
		if *t.Min > group.Size {
			body.DesiredNodes = t.Min
		}
	}
	if _, err := p.client.call(ctx, http.MethodPut, p.poolPath(group.ID), "", body, nil); err != nil {
		return fmt.Errorf("change the settings of OVHcloud node pool %s: %w", p.client.clean(group.ID), err)
	}
	return nil
}
