package functions

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

func TestClusterAPIChangeHasItsGroupsReadAgain(t *testing.T) {
	object := func(apiVersion, kind, labels string) *http.Request {
		return binary(events.KnativeResourcePrefix+"update",
			fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":"md-0","resourceVersion":"7","labels":{%s}}}`,
				apiVersion, kind, labels))
	}
	for name, r := range map[string]*http.Request{
		"short form": binary(events.TypeDeploymentChange, `{"kind":"MachineDeployment","name":"md-0","resourceVersion":"7"}`),
		"resource":   object("cluster.x-k8s.io/v1beta2", "MachineDeployment", ""),
		"pool":       object("cluster.x-k8s.io/v1beta2", "MachinePool", ""),
		"machine":    object("cluster.x-k8s.io/v1beta1", "Machine", ""),
		"reference": binary(events.KnativeRefPrefix+"delete",
			`{"apiVersion":"cluster.x-k8s.io/v1beta2","kind":"Cluster","name":"prod"}`),
	} {
		s := &spy{}
		s.serve(r)
		if len(s.triggers) != 1 || !slices.Equal(s.triggers[0].Reread, []api.Cloud{api.CloudClusterAPI}) || s.asked() != "" {
			t.Errorf("%s: got %+v, want one pass that rereads and waits for no cache", name, s.triggers)
		}
	}
	wantPass(t, object("postgresql.cnpg.io/v1", "Cluster", ""), "")
	wantPass(t, object("cluster.x-k8s.io/v1beta2", "Machine", `"cluster.x-k8s.io/control-plane":""`), "")
	wantPass(t, binary(events.TypeDeploymentChange, `{"kind":"Deployment","name":"web"}`), "Deployment default/web@0")
	for _, data := range []string{`{"kind":"Pod","name":"web"}`, `{"kind":"MachineSet"}`} {
		if w := (&spy{}).serve(binary(events.TypeDeploymentChange, data)); w.Code != http.StatusBadRequest {
			t.Errorf("%s: got %d, want 400", data, w.Code)
		}
	}
}
