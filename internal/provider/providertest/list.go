package providertest

import (
	"slices"

	"sluice.dev/sluice/internal/provider"
)

func listNamesThisClustersWorkers(f *fixture) {
	lister, ok := f.provider.(provider.Lister)
	if !ok {
		f.Fatal("the provider is no Lister, so sluice discover would find nothing")
	}
	f.add("other", 1, 1, 4)
	f.add("workers", 3, 2, 9)
	nodes := f.cloud.Nodes("workers")
	groups, err := lister.List(f.Context(), nodes)
	if err != nil {
		f.Fatal(err)
	}
	for name, want := range map[string][3]int{"other": {1, 1, 4}, "workers": {3, 2, 9}} {
		i := slices.IndexFunc(groups, func(g provider.Listed) bool { return g.Ref.Key() == f.cloud.Ref(name).Key() })
		if i < 0 {
			f.Fatalf("%s is not among %+v", name, groups)
		}
		if g := groups[i]; g.Name != name || len(g.IDs) == 0 || g.Max == nil || [3]int{g.Size, g.Min, *g.Max} != want {
			f.Errorf("got %+v, want %s with the size and bounds %v", g, name, want)
		}
	}
	// Masters, and parts of other groups, are blocked.
	for _, listed := range groups {
		if g, err := f.observe(listed.Ref, nodes); err != nil || g.Blocked != nil {
			f.Errorf("%s is listed, but reads with the error %v and the block %+v", listed.Name, err, g.Blocked)
		}
	}
	_, err = lister.List(f.Context(), []provider.Node{
		{Name: "foreign", ProviderID: "openstack:///foreign", Namespace: nodes[0].Namespace},
	})
	f.wantError("list for another cluster's Node", err, provider.ErrWrongCluster)
	_, err = f.cloud.Unauthorized().(provider.Lister).List(f.Context(), nodes)
	f.wantError("list with the wrong credentials", err, provider.ErrUnauthorized)
	f.wantWrites(0)
}
