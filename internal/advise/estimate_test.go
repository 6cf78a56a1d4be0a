package advise

import (
	"fmt"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

func size(cpus, gibibytes int64) snapshot.Resources {
	return snapshot.Resources{CPU: cpus * 1000, Memory: gibibytes << 30, Pods: 110}
}

// sourceOf has a Pool at 0.5 an hour, with 8 pods that want CPU and 2 that want memory.
func sourceOf(minNodes int32, zones ...string) *source {
	stored := &api.Pool{Spec: api.PoolSpec{
		Provider: api.ProviderRef{OVH: &api.OVHRef{NodePool: "web"}}, MinNodes: minNodes, MaxNodes: new(int32(20)), PricePerHour: "0.5",
	}}
	stored.Name = "web"
	s := &source{Pool: Pool{Name: "web"}, stored: pool.Parse(stored), template: &snapshot.Node{}, zones: zones}
	add := func(pods int, requests snapshot.Resources) {
		requests.Pods = 1
		shape := &snapshot.Shape{Requests: requests}
		shape.ID[0] = byte(pods)
		for range pods {
			s.pods = append(s.pods, &snapshot.Pod{Shape: shape})
		}
	}
	add(8, size(2, 1))
	add(2, size(1, 30))
	return s
}

var flavors = []Flavor{
	{Name: "cpu", Allocatable: size(8, 8), PricePerHour: 1},
	{Name: "memory", Allocatable: size(2, 64), PricePerHour: 2, Stated: true},
}

func TestEstimatesAreWholeNodesThatHoldEveryPod(t *testing.T) {
	for _, c := range []struct {
		minNodes     int32
		staying      int
		single, pair float64
	}{
		{0, 0, 9 * 2, 2*1 + 1*2},
		{0, 2, 9*2 + 2*0.5, 2*1 + 1*2 + 2*0.5},
		{12, 0, 12 * 2, 0},
	} {
		s := sourceOf(c.minNodes, "")
		s.staying = c.staying
		singles, pair := s.estimate(flavors)
		if len(singles) != 1 || singles[0].flavors[0].Name != "memory" || singles[0].perHour != c.single {
			t.Errorf("%+v: got %+v", c, singles)
		}
		if pair == nil || c.pair > 0 && pair.perHour != c.pair {
			t.Errorf("%+v: the pair is %+v", c, pair)
		}
	}
}

func TestSuccessorsShareTheMinimumAndStateOnlyTheOperatorsPrices(t *testing.T) {
	var got []string
	for _, next := range sourceOf(3, "a", "b").successors(flavors, names{"web-cpu-a": true}) {
		spec := next.manifest.Spec
		got = append(got, fmt.Sprintf("%s %d %q", spec.Provider.OVH.NodePool, spec.MinNodes, spec.PricePerHour))
	}
	if want := `web-cpu-a-2 2 "", web-cpu-b 1 "", web-memory-a 0 "2", web-memory-b 0 "2"`; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
