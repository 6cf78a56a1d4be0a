package engine_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func forbid(req *http.Request, _ func() (*http.Response, error)) (*http.Response, error) {
	body := io.NopCloser(strings.NewReader("a webhook says no\x7f"))
	return &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{}, Body: body, Request: req}, nil
}

func TestPoolsAreNotReadyWhilePassesKeepFailing(t *testing.T) {
	for method, cause := range map[string]string{http.MethodGet: "read the Ledger", http.MethodPut: "write the Ledger"} {
		t.Run(cause, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			r.steady("a", 1)
			r.demand("a", 1)
			trigger := r.event()
			trigger.Tick = true
			// Each failure meets a new replica, which remembers none before it.
			fail := func() *publish.Failure {
				p := r.restart()
				p.once(method, ledgerPath, forbid)
				p.fail(trigger, cause)
				return publish.FailureOf([]*api.Pool{r.getPool("a")})
			}
			began := r.now()
			is(t, "lasting after one failure", fail().Lasting, false)
			is(t, "Ready after one failure", r.condition("a", api.ConditionReady), "Active")

			r.skip(time.Minute)
			failure := fail()
			if !failure.Lasting || began.Sub(failure.Since) >= time.Second || !strings.Contains(failure.Cause, cause) ||
				!strings.Contains(failure.Cause, `says no\x7f`) {
				t.Errorf("the Pool says %+v", failure)
			}
			is(t, "Ready", r.condition("a", api.ConditionReady), events.CodePassFailed)
			is(t, "an Event", r.hasEvent(cause), true)

			r.replicas[0].pass(trigger)
			is(t, "Ready afterwards", r.condition("a", api.ConditionReady), "Active")
			is(t, "Failing afterwards", r.condition("a", api.ConditionFailing), "")
		})
	}
}

func TestStuckPodsThatAreAlikeShareTheirEvents(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.deploy("huge", 100, podSpec("a", "64"))
	r.deploy("stray", 1, podSpec("none", "1"))
	r.run(3 * time.Minute)

	all, err := kube.All[*corev1.Event](r.ctx, r.client, kube.Events)
	r.must(err)
	told := map[string]int{}
	for _, e := range all {
		if e.Reason == "NotTriggerScaleUp" {
			app, _, _ := strings.Cut(e.InvolvedObject.Name, "-")
			told[fmt.Sprint(app, strings.HasPrefix(e.Message, "100 pods of this namespace are stuck alike"))]++
		}
	}
	is(t, "pods told", fmt.Sprint(told), "map[hugetrue:20 strayfalse:1]")
}
