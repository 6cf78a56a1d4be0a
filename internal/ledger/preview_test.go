package ledger_test

import (
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
)

func TestOfflineAGroupThatNeverShrinksStillOnlyGrows(t *testing.T) {
	now := time.Unix(1e9, 0)
	for name, c := range map[string]struct {
		kind     string
		recorded events.Code
		growOnly bool
	}{
		"a MachinePool that was never read": {kind: api.MachinePool, growOnly: true},
		"a MachineSet that was never read":  {kind: api.MachineSet},
		"an old release":                    {kind: api.MachineSet, recorded: events.CodeVictimsIgnored, growOnly: true},
		"a rollout, which passes":           {kind: api.MachineDeployment, recorded: events.CodeRollout},
	} {
		ref := api.ProviderRef{ClusterAPI: &api.ClusterAPIRef{Kind: c.kind, Name: "a"}}
		recorded := &api.LedgerSpec{}
		if c.recorded != "" {
			reading := api.Reading{At: api.At(now), Facts: api.Facts{GrowOnly: &api.Reason{Code: c.recorded}}}
			recorded.Groups = []api.Group{{Key: ref.Key(), Reading: reading}}
		}
		spec := ledger.Offline(recorded, map[string]ledger.Owner{ref.Key(): {Provider: ref}}, now)
		if got := spec.Groups[0].Reading.GrowOnly; (got != nil) != c.growOnly {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
