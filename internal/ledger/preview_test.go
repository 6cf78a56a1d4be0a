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

func TestWithoutCredentialsAGroupHasTheOutageThatTheReplicasRecorded(t *testing.T) {
	now := time.Unix(1e9, 0)
	ref := api.ProviderRef{OVH: &api.OVHRef{NodePool: "typo"}}
	notFound := &api.Backoff{Reason: api.Reason{Code: events.CodeGroupNotFound}}
	for name, c := range map[string]struct {
		recorded api.Group
		want     events.Code
	}{
		"read":             {recorded: api.Group{Reading: api.Reading{At: api.At(now)}}},
		"read, then lost":  {recorded: api.Group{Reading: api.Reading{At: api.At(now)}, Outage: notFound}, want: events.CodeGroupNotFound},
		"never found":      {recorded: api.Group{Outage: notFound}, want: events.CodeGroupNotFound},
		"never looked for": {want: events.CodeProviderNotConfigured},
	} {
		c.recorded.Key, c.recorded.Provider = ref.Key(), ref
		recorded := &api.LedgerSpec{Groups: []api.Group{c.recorded}}
		spec := recorded.DeepCopy()
		var noCloud ledger.Timings
		noCloud.Track(spec, map[string]ledger.Owner{ref.Key(): {Provider: ref}}, nil, now)
		noCloud.TrustRecorded(spec, recorded)
		var got events.Code
		if outage := spec.Groups[0].Outage; outage != nil {
			got = outage.Reason.Code
		}
		if got != c.want {
			t.Errorf("%s: the outage is %q, want %q", name, got, c.want)
		}
	}
}
