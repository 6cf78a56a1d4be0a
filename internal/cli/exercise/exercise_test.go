package exercise

import (
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/doctor"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/provider"
)

var start = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)

func machines(ids ...string) (members []provider.Member) {
	for _, id := range ids {
		members = append(members, provider.Member{ID: id})
	}
	return members
}

func TestTheLagIsJudgedByTheLastReadThatMissedTheRequest(t *testing.T) {
	for name, c := range map[string]struct {
		// sizes are read at intervals of 20 seconds, from 20 seconds after the request.
		sizes  []int
		result doctor.Result
		says   string
	}{
		"at once":                  {[]int{3, 3}, doctor.OK, "20s after the request; Sluice assumes at most 50s"},
		"between two reads":        {[]int{2, 2, 3}, doctor.Warn, "1m0s after"},
		"too late":                 {[]int{2, 2, 2, 3}, doctor.Fail, "1m20s after"},
		"back in time, and late":   {[]int{3, 3, 2, 3}, doctor.Fail, "then the old state again, and for good 1m20s after"},
		"never":                    {[]int{2, 2, 2}, doctor.Fail, "not seen"},
		"not yet, when time is up": {[]int{2}, doctor.Skip, "not seen"},
	} {
		e := ledger.NewExercise(&api.Group{Size: 2}, machines("a", "b"), start)
		seen := timeline{grow: request{sent: start}}
		for i, size := range c.sizes {
			seen.read(&e, provider.Group{Size: size, Members: machines("a", "b")}, nil, start.Add(time.Duration(i+1)*20*time.Second))
		}
		if got := seen.report(50*time.Second, time.Hour).Findings[0]; got.Result != c.result || !strings.Contains(got.Message, c.says) {
			t.Errorf("%s: got %+v, want %s with %q", name, got, c.result, c.says)
		}
	}
}

func TestTheLossOfAnotherMachineFailsTheExercise(t *testing.T) {
	e := ledger.NewExercise(&api.Group{Size: 2}, machines("a", "b"), start)
	seen := timeline{others: 2}
	seen.read(&e, provider.Group{Size: 2, Members: machines("a", "new")}, nil, start)
	if got := seen.judgeOthers(); got.Result != doctor.Fail || !strings.HasPrefix(got.Message, "1 of the pool's 2") {
		t.Errorf("got %+v", got)
	}
}

func TestANodeIsNamedOnlyIfNothingElseHasChangedThePool(t *testing.T) {
	e := ledger.NewExercise(&api.Group{Size: 2, Sequence: 7}, machines("a", "b"), start)
	grown := api.Group{Size: 3, Target: 3, Sequence: 8}
	quota := &api.Backoff{Reason: api.Reason{Message: "over quota"}}
	for name, c := range map[string]struct {
		group   api.Group
		members []string
		want    string
	}{
		"one is new":           {grown, []string{"a", "b", "c"}, ""},
		"none is listed yet":   {grown, []string{"a", "b"}, ""},
		"two are new":          {grown, []string{"a", "b", "c", "d"}, "something else"},
		"one was replaced":     {grown, []string{"a", "c"}, "something else"},
		"pods want more":       {api.Group{Size: 3, Target: 4, Sequence: 8}, []string{"a", "b", "c"}, "something else"},
		"it has resized since": {api.Group{Size: 3, Target: 3, Sequence: 10}, []string{"a", "b", "c"}, "something else"},
		"the cloud refused":    {api.Group{Size: 2, Target: 2, Sequence: 8, GrowBackoff: quota}, []string{"a", "b"}, "over quota"},
	} {
		err := whyLost(&e, &c.group, provider.Group{Size: c.group.Size, Members: machines(c.members...)}, start)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
