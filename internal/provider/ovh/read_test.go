package ovh_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func codeOf(r *api.Reason) events.Code {
	if r == nil {
		return ""
	}
	return r.Code
}

func TestIndependentCallsOverlap(t *testing.T) {
	c := newCloud(t, byKey, ovhsim.Config{})
	pool := c.add(ovhsim.PoolSpec{Name: "workers", Desired: 1})
	// No call of a batch is answered until all of that batch have arrived.
	gates := map[string]func() <-chan struct{}{}
	for _, batch := range [][]string{{"nodepool", "flavors", c.ClusterID()}, {pool.ID, "nodes"}} {
		var arrived atomic.Int32
		open := make(chan struct{})
		for _, route := range batch {
			gates[route] = func() <-chan struct{} {
				if int(arrived.Add(1)) == len(batch) {
					close(open)
				}
				return open
			}
		}
	}
	c.intercept(func(w http.ResponseWriter, r *http.Request) {
		if gate := gates[path.Base(r.URL.Path)]; gate != nil {
			select {
			case <-gate():
			case <-r.Context().Done():
			}
		}
		c.ServeHTTP(w, r)
	})
	if g := c.read(c.Provider(), "workers"); g.Size != 1 || c.Calls() != 6 {
		t.Errorf("size %d after %d calls, want 1 after 6", g.Size, c.Calls())
	}
}

func TestWarmReadIsTwoCallsUntilTheFlavorsAge(t *testing.T) {
	for _, method := range authMethods {
		c, p, _ := newWarm(t, method)
		before := c.Calls()
		c.must(c.SetDesired("workers", 5))
		c.Advance(50 * time.Minute)
		if g := c.read(p, "workers"); g.Size != 5 || len(g.Members) != 5 || c.Calls()-before != 2 {
			t.Errorf("%s: size %d with %d members in %d calls", method, g.Size, len(g.Members), c.Calls()-before)
		}
		c.Advance(10 * time.Minute)
		c.read(p, "workers")
		if n := c.CallsTo("", "/flavors"); n != 2 {
			t.Errorf("%s: %d flavor calls after an hour, want 2", method, n)
		}
	}
}

func TestFiftyColdReadsShareFourCalls(t *testing.T) {
	c := newCloud(t, byKey, ovhsim.Config{})
	for i := range 50 {
		c.AddGroup(fmt.Sprint("pool-", i), i%4, 0, 9)
	}
	p := c.Provider()
	var wg sync.WaitGroup
	for i := range 50 {
		wg.Go(func() {
			if g, err := p.Read(t.Context(), c.Ref(fmt.Sprint("pool-", i))); err != nil || g.Size != i%4 {
				t.Errorf("pool %d: size %d, error %v", i, g.Size, err)
			}
		})
	}
	wg.Wait()
	if c.Calls() != 4+2*50 {
		t.Errorf("%d calls, want 104", c.Calls())
	}
}

// holdFirstList computes the first pool list at once, but delivers it only on release.
func holdFirstList(c *cloud) (computed, release chan struct{}) {
	computed, release = make(chan struct{}), make(chan struct{})
	var taken atomic.Bool
	c.answer("/nodepool", func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		c.ServeHTTP(answer, r)
		if !taken.Swap(true) {
			close(computed)
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		reply(answer.Code, answer.Body.String())(w, r)
	})
	return computed, release
}

func TestReadIsNeverOlderThanItsStart(t *testing.T) {
	c := newCloud(t, byToken, ovhsim.Config{})
	c.AddGroup("workers", 1, 0, 9)
	computed, release := holdFirstList(c)
	p := c.Provider()
	var wg sync.WaitGroup
	want := func(name string, size int) {
		wg.Go(func() {
			if g, err := p.Read(t.Context(), c.Ref(name)); err != nil || g.Size != size || len(g.Members) != size {
				t.Errorf("%s: size %d, %d members, error %v; want %d", name, g.Size, len(g.Members), err, size)
			}
		})
	}
	want("workers", 4)
	<-computed
	c.must(c.SetDesired("workers", 4))
	c.AddGroup("new", 2, 0, 9)
	want("workers", 4)
	want("new", 2)
	close(release)
	wg.Wait()
}

func TestOneCallerGivingUpFailsNoOther(t *testing.T) {
	c := newCloud(t, byToken, ovhsim.Config{})
	c.AddGroup("workers", 1, 0, 9)
	computed, _ := holdFirstList(c)
	p := c.Provider()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var wg sync.WaitGroup
	wg.Go(func() {
		if _, err := p.Read(ctx, c.Ref("workers")); !errors.Is(err, context.Canceled) {
			t.Errorf("the first caller got %v", err)
		}
	})
	<-computed
	time.AfterFunc(50*time.Millisecond, cancel) // lets the second join; it must succeed in either order
	if err := c.readError(p); err != nil {
		t.Errorf("the second caller got %v", err)
	}
	wg.Wait()
}

func TestPoolIsFoundAgainUnderANewID(t *testing.T) {
	for name, stale := range map[string]string{"gone": "", "renamed": `"name":"other"`} {
		c, p, old := newWarm(t, byToken)
		rebuilt := ovhsim.New(ovhsim.Config{Seed: 7})
		pool, err := rebuilt.AddPool(ovhsim.PoolSpec{Name: "workers", Desired: 2})
		c.must(err)
		c.intercept(func(w http.ResponseWriter, r *http.Request) {
			if stale != "" && strings.Contains(r.URL.Path, old.ID) {
				rewrite(c, `"name":"workers"`, stale)(w, r)
			} else {
				rebuilt.ServeHTTP(w, r)
			}
		})
		if g := c.read(p, "workers"); g.ID != pool.ID || g.ID == old.ID || len(g.Members) != 2 {
			t.Errorf("%s: got %+v", name, g)
		}
		c.intercept(ovhsim.New(ovhsim.Config{}).ServeHTTP)
		if err := c.readError(p); !errors.Is(err, provider.ErrNotFound) {
			t.Errorf("%s, then deleted: got %v", name, err)
		}
	}
}

// rewrite edits the simulator's reply.
func rewrite(c *cloud, old, next string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		c.ServeHTTP(answer, r)
		reply(answer.Code, strings.Replace(answer.Body.String(), old, next, 1))(w, r)
	}
}

func TestMissingPoolFieldIsAnErrorNotAZero(t *testing.T) {
	c, p, g := newWarm(t, byToken)
	for _, field := range []string{"id", "name", "status", "autoscale", "desiredNodes", "minNodes", "maxNodes"} {
		for _, instead := range []string{`"other":`, `"` + field + `":null,"other":`} {
			c.answer(g.ID, rewrite(c, `"`+field+`":`, instead))
			wantText(t, c.readError(p), "lacks "+field)
		}
	}
	c.answer(g.ID, rewrite(c, `"desiredNodes":`, `"desiredNodes":-`))
	wantText(t, c.readError(p), "negative")
}

func TestOddBodyIsAnErrorNotAnEmptyPool(t *testing.T) {
	c, _, g := newWarm(t, byKey)
	for _, route := range []string{"/auth/time", "/nodepool", g.ID, "/nodes"} {
		for _, body := range []string{"", "null", "{}", "<html>Bad gateway</html>", `[{"id":"a"`, `"text"`} {
			c.answer(route, reply(0, body))
			if err := c.readError(c.Provider()); err == nil || errors.Is(err, provider.ErrNotFound) {
				t.Errorf("%s answering %q: got %v", route, body, err)
			}
		}
	}
	for _, odd := range []struct{ route, body, want string }{
		{"/nodes", `[null]`, "without id"},
		{"/nodes", `[{"id":"a"}]`, "without id or status"},
		{"/nodes", `[{"id":"a","status":"READY","nodePoolId":"x"}]`, "another pool"},
		{"/nodes", "[" + strings.Repeat(" ", 8<<20) + "]", "larger than 8 MiB"},
		{"/nodepool", `[{"name":"workers","id":".."}]`, "without id"},
		{"/nodepool", `[{"name":"workers","id":"a"},{"name":"workers","id":"b"}]`, "2 pools"},
		{"/nodepool", `[{"name":"workers","id":"a"}]`, "is listed, but"},
	} {
		c.answer(odd.route, reply(0, odd.body))
		wantText(t, c.readError(c.Provider()), odd.want)
	}
}

func TestPagingEndsWithTheWholeListOrAnError(t *testing.T) {
	c, p, _ := newWarm(t, byKey)
	c.SetBehaviour(ovhsim.Behaviour{PageSize: 1})
	c.Inject(ovhsim.Fault{Path: "/nodes", Skip: 2, Status: http.StatusBadGateway})
	wantText(t, c.readError(p), "status 502")

	pages := func(next func(cursor string) string) {
		c.answer("/nodes", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Pagination-Cursor-Next", next(r.Header.Get("X-Pagination-Cursor")))
			reply(0, `[{"id":"a","status":"READY"}]`)(w, r)
		})
	}
	pages(func(cursor string) string { return map[string]string{"": "a", "a": "b", "b": "a"}[cursor] })
	wantText(t, c.readError(p), "loop")
	pages(func(cursor string) string { return cursor + "x" })
	wantText(t, c.readError(p), "beyond 1000 pages")
	pages(func(cursor string) string { return map[string]string{"": "a"}[cursor] })
	if g := c.read(p, "workers"); len(g.Members) != 1 {
		t.Errorf("a node on two pages gave %+v", g.Members)
	}
}

func TestPoolStatusBlocksOrFailsTheGroup(t *testing.T) {
	c, p, _ := newWarm(t, byToken)
	for statuses, want := range map[string][2]events.Code{
		"READY UPSCALING DOWNSCALING RESIZING UPDATING REDEPLOYING ERROR BRAND_NEW": {},
		"DELETING DELETED RESETTING MAINTENANCE SUSPENDING SUSPENDED REOPENING USER_NODE_SUSPENDED_SERVICE": {
			events.CodeProviderBusy,
		},

		"USER_QUOTA_ERROR":          {"", events.CodeQuotaExceeded},
		"FLAVOR_OUT_OF_STOCK_ERROR": {"", events.CodeOutOfStock},
	} {
		for status := range strings.FieldsSeq(statuses) {
			c.Inject(ovhsim.Fault{Path: "/nodepool/*", ReportStatus: status})
			if g := c.read(p, "workers"); want != [2]events.Code{codeOf(g.Blocked), codeOf(g.Failure)} {
				t.Errorf("%s: blocked %+v, failure %+v", status, g.Blocked, g.Failure)
			}
		}
	}
	c.Block("workers")
	if b := c.read(p, "workers").Blocked; codeOf(b) != events.CodeProviderAutoscaling ||
		!strings.Contains(b.Message, `"autoscale":false`) {
		t.Errorf("with autoscale on: %+v", b)
	}
}

func TestOnlyAMachineThatNeverRanIsCreatingOrFailed(t *testing.T) {
	c, p, _ := newWarm(t, byToken)
	const never, ran = `,"deployedAt":null`, `,"deployedAt":"2026-01-01T00:00:00Z"`
	for fields, want := range map[string]provider.State{
		`"INSTALLING"` + never:             provider.Creating,
		`"INSTALLING"` + ran:               provider.Running,
		`"INSTALLING"`:                     provider.Running,
		`"USER_QUOTA_ERROR"` + never:       provider.Failed,
		`"USER_QUOTA_ERROR"` + ran:         provider.Running,
		`"ERROR"` + never:                  provider.Failed,
		`"ERROR"` + ran:                    provider.Running,
		`"ERROR","instanceId":"i"` + never: provider.Running,
		`"READY"` + never:                  provider.Running,
		`"REDEPLOYING"` + never:            provider.Running,
		`"BRAND_NEW"` + never:              provider.Running,
		`"DELETING"` + ran:                 provider.Deleting,
		`"DELETING"` + never:               provider.Deleting,
	} {
		c.answer("/nodes", reply(0, `[{"id":"gone","status":"DELETED"},{"id":"a","status":`+fields+`}]`))
		got := c.read(p, "workers").Members
		if len(got) != 1 || got[0].State != want || (got[0].Failure != nil) != (want == provider.Failed) {
			t.Errorf("%s: got %+v, want state %d", fields, got, want)
		}
	}
}

func TestUndeliveredMachineIsReportedAndCanBeRemoved(t *testing.T) {
	for failure, want := range map[ovhsim.Failure]struct {
		state provider.State
		code  events.Code
	}{
		ovhsim.QuotaOnMachines: {provider.Failed, events.CodeQuotaExceeded},
		ovhsim.OutOfStock:      {provider.Failed, events.CodeOutOfStock},
		ovhsim.NeverRegister:   {provider.Creating, ""},
	} {
		c, p, g := newWarm(t, byKey)
		old := c.Nodes("workers")
		c.must(c.Fail("workers", failure))
		c.must(c.resize(p, g, 4))
		c.Advance(time.Minute)
		g = c.read(p, "workers")
		m := g.Members[3]
		if m.State != want.state || codeOf(m.Failure) != want.code || (m.ProviderID == "") != (m.State == provider.Failed) {
			t.Errorf("failure %d: got %+v", failure, m)
		}
		c.must(c.resize(p, g, 3, m.ID))
		c.Advance(time.Minute)
		if got := c.Nodes("workers"); !slices.Equal(got, old) || len(c.Violations()) > 0 {
			t.Errorf("failure %d: Nodes %v, violations %q", failure, got, c.Violations())
		}
	}
}

func TestQuotaOnThePoolFailsTheGroup(t *testing.T) {
	c, p, g := newWarm(t, byKey)
	c.must(c.Fail("workers", ovhsim.QuotaOnPool))
	c.must(c.resize(p, g, 5))
	g = c.read(p, "workers")
	if g.Size != 5 || len(g.Members) != 3 || codeOf(g.Failure) != events.CodeQuotaExceeded {
		t.Errorf("got %+v", g)
	}
}

func TestAntiAffinityLowersTheMaximum(t *testing.T) {
	for maxNodes, want := range map[int]int{100: 5, 3: 3} {
		c := newCloud(t, byToken, ovhsim.Config{})
		c.add(ovhsim.PoolSpec{Name: "workers", Max: maxNodes, AntiAffinity: true})
		if got := c.read(c.Provider(), "workers").Max; got != want {
			t.Errorf("maxNodes %d: Max is %d, want %d", maxNodes, got, want)
		}
	}
}

func TestWrongClusterNamesTheSettings(t *testing.T) {
	c, p, _ := newWarm(t, byKey)
	sibling := newCloud(t, byKey, ovhsim.Config{ClusterID: "sibling"})
	sibling.AddGroup("workers", 3, 0, 9)
	c.cfg.Cluster = "mistyped"
	for _, err := range []error{
		p.Verify(t.Context(), sibling.Nodes("workers")), c.Provider().Verify(t.Context(), nil), c.readError(c.Provider()),
	} {
		wantText(t, err, "SLUICE_OVH_PROJECT", "SLUICE_OVH_CLUSTER")
		if !errors.Is(err, provider.ErrWrongCluster) {
			t.Errorf("got %v", err)
		}
	}
}

func TestVerifyAllowsMachinesThatHaveNoNodeOrIDYet(t *testing.T) {
	c := newCloud(t, byKey, ovhsim.Config{})
	c.AddGroup("workers", 0, 0, 9)
	c.must(c.SetDesired("workers", 1))
	p, name := c.Provider(), c.Nodes("workers")[0].Name
	c.must(p.Verify(t.Context(), nil))
	c.must(p.Verify(t.Context(), []provider.Node{{Name: name, ProviderID: "openstack:///early"}}))
	c.Advance(time.Minute)
	c.must(p.Verify(t.Context(), []provider.Node{{Name: name}}))
}

func BenchmarkWarmRead(b *testing.B) {
	c := newCloud(b, byKey, ovhsim.Config{})
	c.AddGroup("workers", 100, 0, 100)
	p := c.Provider()
	c.read(p, "workers")
	for b.Loop() {
		c.read(p, "workers")
	}
}
