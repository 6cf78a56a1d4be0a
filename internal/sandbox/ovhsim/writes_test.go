package ovhsim_test

import (
	"encoding/json"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestShrinkRemovesWhatTheBehaviourSays(t *testing.T) {
	type machines = []ovhsim.Machine
	ids := func(indexes ...int) func(machines) []string {
		return func(m machines) (list []string) {
			for _, i := range indexes {
				list = append(list, m[i].ID)
			}
			return list
		}
	}
	byName := func(m machines) []string { return []string{m[0].Name} }
	for _, tc := range []struct {
		name               string
		behaviour          ovhsim.Behaviour
		desired            int
		list               func(machines) []string
		status, violations int
		removed            []int
	}{
		{name: "by node, instance and provider ID", desired: 2, status: 200, removed: []int{0, 1, 2},
			list: func(m machines) []string { return []string{m[0].ID, m[1].InstanceID, m[2].ProviderID()} }},
		{name: "no list takes the newest", desired: 3, list: ids(), status: 200, removed: []int{4, 3}, violations: 2},
		{name: "short list costs a bystander", desired: 3, list: ids(0), status: 200, removed: []int{0, 4}, violations: 2},
		{
			name: "short list refused", behaviour: ovhsim.Behaviour{MisfitStatus: 422},
			desired: 3, list: ids(0), status: 422, violations: 1,
		},
		{name: "long list", desired: 4, list: ids(0, 1), status: 200, removed: []int{0, 1}, violations: 1},
		{
			name: "long list cut", behaviour: ovhsim.Behaviour{SpareSurplusNodes: true},
			desired: 4, list: ids(0, 1), status: 200, removed: []int{0}, violations: 1,
		},
		{name: "list without a decrease", desired: 5, list: ids(0), status: 200, removed: []int{0}, violations: 1},
		{name: "listed twice", desired: 3, list: ids(0, 0), status: 200, removed: []int{0, 4}, violations: 2},
		{name: "name is unknown", desired: 4, list: byName, status: 200, removed: []int{4}, violations: 2},
		{
			name: "name refused", behaviour: ovhsim.Behaviour{BadRemovalStatus: 409},
			desired: 4, list: byName, status: 409, violations: 1,
		},
		{
			name: "name works", behaviour: ovhsim.Behaviour{NamesInList: true},
			desired: 4, list: byName, status: 200, removed: []int{0},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t, ovhsim.Config{Behaviour: tc.behaviour}, ovhsim.PoolSpec{Desired: 5})
			equal(t, "status", status(w.put(tc.desired, tc.list(w.first)...)), tc.status)
			equalLists(t, "removed", w.removed(), tc.removed)
			if got := w.Violations(); len(got) != tc.violations {
				t.Errorf("violations: got %q, want %d", got, tc.violations)
			}
			w.after(0)
			size := 5
			if tc.status == 200 {
				size = tc.desired
			}
			equal(t, "Nodes", len(w.kube.nodes), size)
		})
	}
}

func TestRepeatedAndForeignNodesToRemoveAreOutdated(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{Desired: 3})
	_, err := w.AddPool(ovhsim.PoolSpec{Name: "other", Desired: 1})
	w.must(err)
	w.must(w.put(2, w.first[0].ID))
	w.must(w.put(2, w.first[0].ID))
	w.must(w.put(1, w.Machines("other")[0].ID))

	writes := w.Writes()
	good := writes[0]
	if good.Outdated || good.Pool != "general" || good.Before != 3 ||
		good.After != 2 || *good.Desired != 2 || good.Status != 200 {
		t.Errorf("first write: %+v", good)
	}
	equal(t, "body", good.Body, `{"desiredNodes":2,"nodesToRemove":["`+w.first[0].ID+`"]}`)
	equalLists(t, "victims", good.RemovedNames, []string{w.first[0].Name})
	for i, flaw := range map[int]string{1: "already DELETING", 2: "another pool"} {
		if !writes[i].Outdated || !strings.Contains(writes[i].Flaw, flaw) {
			t.Errorf("write %d: %+v, want flaw %q", i, writes[i], flaw)
		}
	}
	equalLists(t, "removed", w.removed(), []int{0, 2})
}

func TestPutIsPartialAndBounded(t *testing.T) {
	for _, tc := range []struct {
		body                string
		clamp, antiAffinity bool
		status, size        int
	}{
		{body: `{}`, status: 200, size: 3},
		{body: `{"maxNodes":4}`, status: 200, size: 3},
		{body: `{"minNodes":0,"desiredNodes":0}`, status: 200, size: 0},
		{body: `{"maxNodes":2}`, clamp: true, status: 400, size: 3},
		{body: `{"minNodes":9}`, clamp: true, status: 400, size: 3},
		{body: `{"desiredNodes":9}`, status: 400, size: 3},
		{body: `{"desiredNodes":1}`, status: 400, size: 3},
		{body: `{"desiredNodes":9}`, clamp: true, status: 200, size: 8},
		{body: `{"desiredNodes":1}`, clamp: true, status: 200, size: 2},
		{body: `{"desiredNodes":-1}`, clamp: true, status: 400, size: 3},
		{body: `{"desiredNodes":5}`, antiAffinity: true, status: 200, size: 5},
		{body: `{"desiredNodes":6}`, antiAffinity: true, status: 400, size: 3},
		{body: `{"desiredNodes":4,"template":{"metadata":{"labels":{}}}}`, status: 400, size: 3},
		{body: `{"desiredNodes":4,"flavor":"b2-7"}`, status: 400, size: 3},
		{body: `{"desiredNodes":"4"}`, status: 400, size: 3},
		{body: `null`, status: 400, size: 3},
	} {
		t.Run(tc.body, func(t *testing.T) {
			w := newWorld(t, ovhsim.Config{Behaviour: ovhsim.Behaviour{ClampSize: tc.clamp}},
				ovhsim.PoolSpec{Desired: 3, Min: 2, Max: 8, AntiAffinity: tc.antiAffinity})
			equal(t, "status", status(w.api.Put(w.poolPath, json.RawMessage(tc.body), nil)), tc.status)
			equal(t, "size", w.pool().DesiredNodes, tc.size)
			if tc.status != 200 {
				equal(t, "violations", len(w.Violations()), 1)
			}
		})
	}
}

func TestLastWriterWinsWhileResizing(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{Desired: 1})
	w.must(w.put(5))
	equal(t, "status", w.pool().Status, "UPSCALING")
	w.must(w.put(2))
	w.after(0)
	equal(t, "Nodes", len(w.kube.nodes), 2)
}

func TestDeleteLowersTheSizeByOne(t *testing.T) {
	for _, tc := range []struct {
		name        string
		behaviour   ovhsim.Behaviour
		min, status int
		removed     []int
	}{
		{"counted twice", ovhsim.Behaviour{}, 0, 200, []int{0, 2}},
		{"ignored", ovhsim.Behaviour{RepeatedDelete: ovhsim.DeleteIgnored}, 0, 200, []int{0}},
		{"refused", ovhsim.Behaviour{RepeatedDelete: ovhsim.DeleteRefused}, 0, 409, []int{0}},
		{"stops at the minimum", ovhsim.Behaviour{}, 2, 400, []int{0}},
		{"passes the minimum", ovhsim.Behaviour{DeleteIgnoresMin: true}, 2, 200, []int{0, 2}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t, ovhsim.Config{Behaviour: tc.behaviour}, ovhsim.PoolSpec{Desired: 3, Min: tc.min})
			path := clusterPath + "/node/" + w.first[0].ID
			w.must(w.api.Delete(path, nil))
			equal(t, "repeat", status(w.api.Delete(path, nil)), tc.status)
			equalLists(t, "removed", w.removed(), tc.removed)
			equal(t, "size", w.pool().DesiredNodes, 3-len(tc.removed))
		})
	}
}

func TestPoolsAreCreatedAndDeleted(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{})
	create := func(body string, into *poolReply) error {
		return w.api.Post(clusterPath+"/nodepool", json.RawMessage(body), into)
	}
	var created poolReply
	equal(t, "without a flavor", status(create(`{"name":"batch"}`, &created)), 400)
	equal(t, "name taken", status(create(`{"name":"general","flavorName":"b2-7"}`, &created)), 400)
	w.must(create(`{"name":"batch","flavorName":"b2-7","desiredNodes":2}`, &created))
	w.after(0)
	equal(t, "Nodes", len(w.kube.nodes), 2)

	w.must(w.api.Delete(clusterPath+"/nodepool/"+created.ID, nil))
	w.after(0)
	equal(t, "Nodes left", len(w.kube.nodes), 0)
	equal(t, "deleted pool", status(w.api.Get(clusterPath+"/nodepool/"+created.ID, nil)), 404)
}

func TestSecondWriterIsNotBlamedOnTheClient(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{Desired: 3})
	w.must(w.SetDesired("general", 2))
	w.must(w.SetAutoscale("general", true))
	if p := w.pool(); p.DesiredNodes != 2 || !p.Autoscale {
		t.Errorf("pool: %+v", p)
	}
	equalLists(t, "removed", w.removed(), []int{2})
	equal(t, "writes and violations", len(w.Writes())+len(w.Violations()), 0)
	if w.SetDesired("general", 101) == nil || w.SetDesired("missing", 1) == nil {
		t.Error("a size above the maximum, or an unknown pool, was accepted")
	}
}
