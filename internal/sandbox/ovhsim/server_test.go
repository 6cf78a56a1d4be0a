package ovhsim_test

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/ovh/go-ovh/ovh"
	"golang.org/x/oauth2/clientcredentials"
	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

type rawReply struct {
	status int
	header http.Header
	body   string
}

func (w *world) raw(method, path, body, cursor string) rawReply {
	w.t.Helper()
	req, err := w.api.NewRequest(method, path, nil, true)
	if body != "" {
		req, err = w.api.NewRequest(method, path, json.RawMessage(body), true)
	}
	w.must(err)
	if cursor != "" {
		req.Header.Set("X-Pagination-Cursor", cursor)
	}
	return w.send(req)
}

func (w *world) send(req *http.Request) rawReply {
	w.t.Helper()
	resp, err := w.api.Do(req)
	w.must(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	w.must(err)
	if resp.Header.Get("X-Ovh-QueryID") == "" {
		w.t.Errorf("%s %s: no query ID", req.Method, req.URL)
	}
	return rawReply{resp.StatusCode, resp.Header, string(body)}
}

func TestSignatureCoversCredentialsURLBodyAndTime(t *testing.T) {
	signatureClock := clocktesting.NewFakePassiveClock(time.Now().Add(time.Hour))
	w := newWorld(t, ovhsim.Config{SignatureClock: signatureClock}, ovhsim.PoolSpec{})
	for _, tc := range []struct {
		change func(*http.Request)
		status int
		says   string
	}{
		{func(r *http.Request) { r.URL.RawQuery = "history=true" }, 400, `"errorCode":"INVALID_SIGNATURE"`},
		{func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader(`{"desiredNodes":9}`)) }, 400, "INVALID_SIGNATURE"},
		{func(r *http.Request) { r.Header.Set("X-Ovh-Consumer", "other") }, 403, "INVALID_CREDENTIAL"},
		{func(r *http.Request) { r.Header.Set("X-Ovh-Application", "other") }, 403, "INVALID_KEY"},
		{func(r *http.Request) { r.Header = http.Header{} }, 401, `"class":"Client::Unauthorized"`},
		{func(*http.Request) { signatureClock.SetTime(signatureClock.Now().Add(time.Hour)) }, 400, "QUERY_TIME_OUT"},
	} {
		req, err := w.api.NewRequest(http.MethodPut, w.poolPath, resize{Desired: 1}, true)
		w.must(err)
		tc.change(req)
		if got := w.send(req); got.status != tc.status || !strings.Contains(got.body, tc.says) {
			t.Errorf("got %d %s, want %d %s", got.status, got.body, tc.status, tc.says)
		}
	}
	equal(t, "writes", len(w.Writes()), 0)

	wrong := w.Credentials()
	wrong.ApplicationSecret = "other"
	equal(t, "wrong secret", status(w.client(wrong).Get(w.poolPath, nil)), 400)
	w.must(w.client(w.Credentials()).Get(w.poolPath, nil))
}

func TestIssuedTokensExpireAndTheFixedOneDoesNot(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{})
	read := func(token string) int {
		client, err := ovh.NewAccessTokenClient(w.url+"/1.0", token)
		w.must(err)
		return status(client.Get(w.poolPath, nil))
	}
	c := w.Credentials()
	credentials := clientcredentials.Config{
		ClientID: c.ClientID, ClientSecret: c.ClientSecret, TokenURL: w.url + ovhsim.TokenPath, Scopes: []string{"all"},
	}
	token, err := credentials.Token(t.Context())
	w.must(err)
	equalLists(t, "fresh", []int{read(token.AccessToken), read(c.AccessToken), read("other")}, []int{200, 200, 401})
	w.after(time.Hour)
	equalLists(t, "an hour later", []int{read(token.AccessToken), read(c.AccessToken)}, []int{401, 200})

	credentials.ClientSecret = "other"
	if _, err := credentials.Token(t.Context()); err == nil || !strings.Contains(err.Error(), "invalid_client") {
		t.Errorf("wrong secret: %v", err)
	}
}

func TestUnknownIDsAreNotFound(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{})
	for _, path := range []string{
		clusterPath + "/nodepool/general", clusterPath + "/nodepool/general/nodes", clusterPath + "/node/x", clusterPath + "/x",
		"/cloud/project/x/kube/cluster", "/cloud/project/project/kube/x/nodepool", "/cloud/project/project/region/x/quota",
	} {
		if got := w.raw(http.MethodGet, path, "", ""); got.status != 404 || !strings.Contains(got.body, "Client::NotFound") {
			t.Errorf("%s: %d %s", path, got.status, got.body)
		}
	}
	equal(t, "PUT by name", w.raw(http.MethodPut, clusterPath+"/nodepool/general", "{}", "").status, 404)
	equal(t, "under /v1", w.raw(http.MethodGet, "/v1"+w.poolPath, "", "").status, 200)
}

func TestPutReplyFollowsItsSwitch(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{})
	put := func(reply ovhsim.PutReply) string {
		w.SetBehaviour(ovhsim.Behaviour{PutReply: reply})
		return w.raw(http.MethodPut, w.poolPath, `{"desiredNodes":1}`, "").body
	}
	equal(t, "empty", put(ovhsim.ReplyEmpty), "")
	equal(t, "null", put(ovhsim.ReplyNull), "null")
	equal(t, "pool", put(ovhsim.ReplyPool), w.raw(http.MethodGet, w.poolPath, "", "").body)
}

func TestNodeListsArePaged(t *testing.T) {
	w := newWorld(t, ovhsim.Config{Behaviour: ovhsim.Behaviour{PageSize: 2}}, ovhsim.PoolSpec{Desired: 5})
	walk := func(path string) (ids []string) {
		cursor := ""
		for range 3 {
			got := w.raw(http.MethodGet, path, "", cursor)
			var page []nodeReply
			w.must(json.Unmarshal([]byte(got.body), &page))
			for _, n := range page {
				ids = append(ids, n.ID)
			}
			cursor = got.header.Get("X-Pagination-Cursor-Next")
		}
		equal(t, "cursor after three pages", cursor, "")
		return ids
	}
	var oldestFirst, latestFirst []string
	for i, m := range w.first {
		oldestFirst, latestFirst = append(oldestFirst, m.ID), append(latestFirst, w.first[4-i].ID)
	}
	equalLists(t, "pool", walk(w.poolPath+"/nodes"), oldestFirst)
	equalLists(t, "cluster", walk(clusterPath+"/node"), oldestFirst)
	equal(t, "bad cursor", w.raw(http.MethodGet, clusterPath+"/node", "", "!").status, 400)
	for i, m := range w.first {
		w.must(w.put(4-i, m.ID))
		w.after(time.Second)
	}
	equalLists(t, "history", walk(clusterPath+"/node?history=true"), latestFirst)
}

func TestBodiesMatchOVHcloudsSchema(t *testing.T) {
	data, err := os.ReadFile("../../../../shared/data/ovh-kube-openapi.json")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("OVHcloud's OpenAPI schema is not beside the repository")
	}
	w := newWorld(t, ovhsim.Config{Timings: minutes}, ovhsim.PoolSpec{Desired: 3, Zone: "a", Template: ovhsim.Template{
		Labels: map[string]string{"team": "shop"}, Taints: []corev1.Taint{{Key: "ci", Effect: "NoSchedule"}},
	}})
	w.must(err)
	doc, err := openapi3.NewLoader().LoadFromData(data)
	w.must(err)
	// The schema allows extra fields and requires none, so a misspelt one would pass.
	for _, ref := range doc.Components.Schemas {
		if len(ref.Value.Properties) > 0 {
			ref.Value.AdditionalProperties.Has = new(false)
		}
	}
	pool, _ := w.Pool("general")
	fill := strings.NewReplacer("{serviceName}", "project", "{kubeId}",
		"cluster", "{nodePoolId}", pool.ID, "{nodeId}", w.first[0].ID)
	check := func(method, path, query, body string) {
		got := w.raw(method, fill.Replace(path)+query, body, "")
		equal(t, method+" "+path, got.status, 200)
		var value any
		w.must(json.Unmarshal([]byte(got.body), &value))
		schema := doc.Paths.Value(path).GetOperation(method).Responses.Status(200).Value.Content["application/json"].Schema.Value
		if err := schema.VisitJSON(value, openapi3.VisitAsResponse(), openapi3.EnableFormatValidation()); err != nil {
			t.Errorf("%s %s%s: %v", method, path, query, err)
		}
	}
	checkReads := func() {
		for path, item := range doc.Paths.Map() {
			check(http.MethodGet, path, "", "")
			if item.Get.Parameters.GetByInAndName("query", "history") != nil {
				check(http.MethodGet, path, "?history=true", "")
			}
		}
	}
	checkReads()
	check(http.MethodPost, "/cloud/project/{serviceName}/kube/{kubeId}/nodepool", "",
		`{"flavorName":"t1-45","desiredNodes":1,"attachFloatingIps":{"enabled":true}}`)
	w.must(w.put(2, w.first[2].ID))
	for size, failure := range []ovhsim.Failure{ovhsim.QuotaOnMachines, ovhsim.OutOfStock} {
		w.must(errors.Join(w.Fail("general", failure), w.put(3+size)))
	}
	checkReads()
	w.after(time.Minute)
	checkReads()
}
