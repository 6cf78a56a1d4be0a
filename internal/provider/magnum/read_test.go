package magnum_test

import (
	"errors"
	"strings"
	"testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
)

func TestEachLabelThatBringsAnAutoscalerBlocksTheGroup(t *testing.T) {
	const scaling, healing, healer = "auto_scaling_enabled", "auto_healing_enabled", "auto_healing_controller"
	type labels = map[string]string
	for _, tc := range []struct {
		driver            magnumsim.Driver
		template, cluster labels
		want              string
	}{
		{magnumsim.Helm, labels{scaling: "true"}, nil, "template"},
		{magnumsim.ClusterAPI, labels{scaling: "True"}, nil, "template"},
		{magnumsim.Helm, labels{scaling: "true"}, labels{scaling: "false"}, ""},
		{magnumsim.Heat, labels{scaling: "true"}, labels{"kube_tag": "v1"}, ""},
		{magnumsim.Heat, nil, labels{healing: "true", scaling: "false"}, healing},
		{magnumsim.Heat, nil, labels{healing: "True", healer: "Draino"}, healing},
		{magnumsim.Heat, nil, labels{healing: "true", healer: "magnum-auto-healer"}, ""},
		{magnumsim.ClusterAPI, nil, labels{healing: "true"}, ""},
	} {
		c := newCloud(t, magnumsim.Config{Driver: tc.driver})
		c.cluster = c.addCluster(magnumsim.ClusterSpec{Name: "labelled", TemplateLabels: tc.template})
		for key, value := range tc.cluster {
			c.cluster.SetLabel(key, value)
		}
		c.AddGroup(workers, 1, 0, 9)
		g := c.read(c.provider(), workers)
		if tc.want != "" {
			wantReason(t, "Blocked", g.Blocked, events.CodeProviderAutoscaling, tc.want)
		} else if g.Blocked != nil || g.Autoscale {
			t.Errorf("%+v is blocked: %+v", tc, g.Blocked)
		}
	}
}

func TestMissingRoleIsNamed(t *testing.T) {
	c := newCloud(t, magnumsim.Config{LacksReader: true})
	_, err := c.provider().Read(t.Context(), c.Ref(workers))
	if !errors.Is(err, provider.ErrUnauthorized) || !strings.Contains(err.Error(), "role reader") {
		t.Errorf("got %v, want the role to be named", err)
	}
}
