package magnumsim_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/sandbox/magnumsim"
)

// project has a group of four, with bounds of 2 and 6.
type project struct {
	*magnumsim.Sim
	cluster *magnumsim.Cluster
	token   string
}

func newProject(cfg magnumsim.Config) *project {
	p := &project{Sim: magnumsim.New(cfg)}
	p.cluster = p.AddCluster(magnumsim.ClusterSpec{Name: "shop"})
	p.cluster.AddGroup(magnumsim.GroupSpec{Name: "a", Count: 4, Min: 2, Max: 6})
	credentials := fmt.Sprintf(
		`{"auth":{"identity":{"methods":["application_credential"],"application_credential":{"id":%q,"secret":%q}}}}`,
		p.Accounts().CredentialID, p.Accounts().CredentialSecret)
	p.token = p.do(magnumsim.IdentityPath+"/auth/tokens", "", credentials).Header().Get("X-Subject-Token")
	return p
}

const (
	latest = "container-infra latest"
	groups = magnumsim.MagnumPath + "/clusters/shop/nodegroups"
	resize = magnumsim.MagnumPath + "/clusters/shop/actions/resize"
)

func (p *project) do(path, version, body string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodGet, path, strings.NewReader(body))
	if body != "" {
		r.Method = http.MethodPost
	}
	r.Header.Set("X-Auth-Token", p.token)
	r.Header.Set("OpenStack-API-Version", version)
	w := httptest.NewRecorder()
	p.ServeHTTP(w, r)
	return w
}

func TestRefusesWhatMagnumRefusesAndNoMore(t *testing.T) {
	p := newProject(magnumsim.Config{})
	for _, tc := range []struct {
		path, version, body string
		want                int
	}{
		{groups, "", "", 406},
		{groups, "1.10", "", 406},
		{groups, "container-infra 1.8", "", 406},
		{groups, "container-infra 1.11", "", 406},
		{groups, "container-infrastructure-management 1.10", "", 406},
		{groups, "container-infrastructure-management latest", "", 200},
		{groups + "/detail", latest, "", 404},
		{resize, "container-infra 1.6", `{"node_count":1}`, 406},
		{resize, "container-infra 1.9", `{"node_count":0}`, 400},
		{resize, latest, `{"node_count":0}`, 202},
		{resize, latest, `{"nodegroup":"a"}`, 400},
		{resize, latest, `{"node_count":1,"nodegroup":"a"}`, 400},
		{resize, latest, `{"node_count":3,"nodegroup":""}`, 400},
		{resize, latest, `{"node_count":3,"force":true}`, 400},
		{resize, latest, `{"node_count":3,"nodegroup":"default-master"}`, 400},
		{resize, latest, `{"node_count":3,"nodegroup":"b"}`, 404},
		{resize, latest, `{"node_count":4,"nodegroup":"a","nodes_to_remove":["junk"]}`, 202},
	} {
		if got := p.do(tc.path, tc.version, tc.body); got.Code != tc.want {
			t.Errorf("%+v: got %d %s", tc, got.Code, got.Body)
		}
	}
}

func TestListHasFalseBoundsAndItsNextPageNoFilter(t *testing.T) {
	var list struct {
		Nodegroups []struct {
			Name string
			Min  int  `json:"min_node_count"`
			Max  *int `json:"max_node_count"`
		}
		Next string
	}
	body := newProject(magnumsim.Config{PageSize: 2}).do(groups+"?role=worker", latest, "").Body.Bytes()
	if err := json.Unmarshal(body, &list); err != nil || len(list.Nodegroups) != 2 {
		t.Fatalf("got %s and %v", body, err)
	}
	if a := list.Nodegroups[1]; a.Name != "a" || a.Min != 0 || a.Max != nil ||
		!strings.HasPrefix(list.Next, "http://") || strings.Contains(list.Next, "role") {
		t.Errorf("got %s", body)
	}
}

func TestEachDriverChoosesAsTheRealOneDoes(t *testing.T) {
	const junk, fresh = 4, -1
	for name, tc := range map[string]struct {
		driver magnumsim.Driver
		// toRemove has one entry for each resize to 3.
		toRemove, left []int
		harm           bool
	}{
		"Heat takes the named":           {magnumsim.Heat, []int{1}, []int{0, 2, 3}, false},
		"Heat takes the highest":         {magnumsim.Heat, []int{junk}, []int{0, 1, 2}, true},
		"Heat obeys both of two":         {magnumsim.Heat, []int{0, 1}, []int{2, 3, fresh}, true},
		"Cluster API takes the named":    {magnumsim.ClusterAPI, []int{1}, []int{0, 2, 3}, false},
		"Helm makes a choice of its own": {magnumsim.Helm, []int{1}, []int{1, 2, 3}, true},
	} {
		p := newProject(magnumsim.Config{Driver: tc.driver})
		before := append(p.cluster.Servers("a"), magnumsim.Server{ID: "junk"})
		for _, target := range tc.toRemove {
			p.do(resize, latest, fmt.Sprintf(`{"node_count":3,"nodegroup":"a","nodes_to_remove":[%q]}`, before[target].ID))
		}
		if g := p.cluster.Group("a"); g.Count != 4 || g.Status != "CREATE_COMPLETE" {
			t.Errorf("%s: a queued resize shows: %+v", name, g)
		}
		if err := p.Step(t.Context()); err != nil {
			t.Fatal(err)
		}
		var left []int
		for _, s := range p.cluster.Servers("a") {
			left = append(left, slices.IndexFunc(before, func(old magnumsim.Server) bool { return old.ID == s.ID }))
		}
		if !slices.Equal(left, tc.left) || (len(p.Violations()) > 0) != tc.harm {
			t.Errorf("%s: %v are left, want %v; the violations are %q", name, left, tc.left, p.Violations())
		}
	}
}
