package provider_test

import (
	"slices"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

func TestCheckAllowsOnlyAGrowOrAnExactShrink(t *testing.T) {
	group := provider.Group{Size: 4, Min: 1, Max: 6, Members: []provider.Member{
		{ID: "a"}, {ID: "b"}, {ID: "new", State: provider.Creating},
		{ID: "failed", State: provider.Failed}, {ID: "leaving", State: provider.Deleting},
	}}
	for _, c := range []struct {
		name     string
		from, to int
		toRemove string
		want     string
	}{
		{"grow to the maximum", 4, 6, "", ""},
		{"shrink by one", 4, 3, "a", ""},
		{"shrink to the minimum, with machines that never ran", 4, 1, "a new failed", ""},
		{"outdated size", 3, 5, "", "starts from size 3"},
		{"no change", 4, 4, "", "lists no machine"},
		{"unnamed shrink", 4, 3, "", "lists no machine"},
		{"above the maximum", 4, 7, "", "bounds"},
		{"below the minimum", 4, 0, "a b new failed", "bounds"},
		{"too few machines", 4, 2, "a", "does not match"},
		{"too many machines", 4, 3, "a b", "does not match"},
		{"swap", 4, 4, "a", "does not match"},
		{"grow with a removal", 4, 5, "a", "does not match"},
		{"repeated machine", 4, 2, "a a", `machine "a"`},
		{"unknown machine", 4, 2, "a x", `machine "x"`},
		{"machine already leaving", 4, 3, "leaving", `machine "leaving"`},
	} {
		err := provider.ResizeRequest{From: c.from, To: c.to, Remove: strings.Fields(c.toRemove)}.Check(group)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestCheckGivesTheReasonOfABlockedGroup(t *testing.T) {
	group := provider.Group{Size: 1, Max: 5, Blocked: &api.Reason{Message: "it is being reset"}}
	if err := (provider.ResizeRequest{From: 1, To: 2}).Check(group); err == nil || !strings.Contains(err.Error(), "being reset") {
		t.Errorf("got %v", err)
	}
}

func TestMemberIndexFindsTheOneMachineBehindANodeInAnyOrder(t *testing.T) {
	members := []provider.Member{
		{ID: "plain", Name: "n1", ProviderID: "p1"},
		{ID: "early", Name: "n2"},
		{ID: "nameless", ProviderID: "p3"},
		{ID: "blank"},
		{ID: "old", Name: "reused", ProviderID: "p4", State: provider.Deleting},
		{ID: "replacement", Name: "reused", ProviderID: "p5"},
		{ID: "twin1", Name: "twin", ProviderID: "p6"},
		{ID: "twin2", Name: "twin", ProviderID: "p7"},
		{ID: "twin3", Name: "twin", ProviderID: "p8", State: provider.Deleting},
		{ID: "clone1", Name: "c1", ProviderID: "shared"},
		{ID: "clone2", Name: "c2", ProviderID: "shared"},
	}
	wants := map[provider.Node]string{
		{Name: "n1", ProviderID: "p1"}:     "plain",
		{Name: "n2", ProviderID: "p1"}:     "plain",
		{Name: "n1"}:                       "plain",
		{Name: "n1", ProviderID: "other"}:  "",
		{Name: "n2", ProviderID: "p2"}:     "early",
		{Name: "n3", ProviderID: "p3"}:     "nameless",
		{Name: "unknown"}:                  "",
		{}:                                 "",
		{Name: "reused"}:                   "replacement",
		{Name: "reused", ProviderID: "p4"}: "old",
		{Name: "twin"}:                     "",
		{Name: "twin", ProviderID: "p7"}:   "twin2",
		{Name: "c1", ProviderID: "shared"}: "",
	}
	for range 2 {
		slices.Reverse(members)
		for i := range members {
			memberIndex := provider.IndexMembers(slices.Concat(members[i:], members[:i]))
			for node, want := range wants {
				var got string
				if m := memberIndex.Find(node); m != nil {
					got = m.ID
				}
				if got != want {
					t.Fatalf("starting at %s: %+v is %q, want %q", members[i].ID, node, got, want)
				}
			}
		}
	}
}
