package doctor

import (
	"context"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/handover"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish"
	"sluice.dev/sluice/internal/sandbox/memcluster"
	"sluice.dev/sluice/internal/snapshot"
)

var now = time.Date(2026, 1, 5, 9, 5, 0, 0, time.UTC)

func ago(minutes time.Duration) time.Time { return now.Add(-minutes * time.Minute) }

// rig is a healthy install with one Active Pool. The checks that need a real API server are tested end to end.
type rig struct {
	*testing.T
	*exam
	pool  *api.Pool
	group *api.Group
}

func newRig(t *testing.T) rig {
	cluster, err := memcluster.Start(memcluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	client, err := kube.NewClient(cluster.Config())
	if err != nil {
		t.Fatal(err)
	}
	pool := &api.Pool{
		ObjectMeta: metav1.ObjectMeta{Name: "a"},
		Spec:       api.PoolSpec{Provider: api.ProviderRef{OVH: &api.OVHRef{NodePool: "a"}}, MaxNodes: new(int32(3))},
	}
	l := &api.Ledger{Spec: api.LedgerSpec{Groups: []api.Group{{Key: "ovh/a", Reading: api.Reading{At: api.At(ago(1))}}}}}
	return rig{
		t, &exam{
			Config: Config{Client: client, Now: now}, ledger: l, pools: []*api.Pool{pool}, blocked: map[string]*api.Reason{},
			growOnly: map[string]*api.Reason{},
		}, pool, &l.Spec.Groups[0],
	}
}

func (r rig) create(obj kube.Object) {
	r.Helper()
	if err := r.Client.Create(r.Context(), kube.KindOf(obj), obj, obj); err != nil {
		r.Fatal(err)
	}
}

func (r rig) heartbeat(p publish.Heartbeat, at time.Time) {
	r.create(&corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: p.EventName(at)}})
}

// want takes each finding's check and result.
func (r rig) want(check func(context.Context), want string) {
	r.Helper()
	r.report = Report{}
	check(r.Context())
	var got []string
	for _, f := range r.report.Findings {
		got = append(got, f.Check+":"+string(f.Result))
		if (f.Result == Fail || f.Result == Warn) && f.Fix == "" {
			r.Errorf("%+v has no fix", f)
		}
	}
	if strings.Join(got, " ") != want || r.report.Failures != strings.Count(want, ":fail") {
		r.Errorf("got %+v, want %s", r.report, want)
	}
}

func TestTicksNeedARecentHeartbeatAndNoOverdueTimer(t *testing.T) {
	r := newRig(t)
	r.heartbeat(publish.HeartbeatTick, ago(30))
	r.want(r.ticks, "ticks:fail")
	r.heartbeat(publish.HeartbeatTick, ago(20))
	r.ledger.Spec.WakeAt = api.At(ago(1))
	r.want(r.ticks, "ticks:ok")
	r.ledger.Spec.WakeAt = api.At(ago(3))
	r.want(r.ticks, "ticks:fail")
}

func TestFailingPassesAreToldByDoctorAndStatus(t *testing.T) {
	r := newRig(t)
	r.create(r.pool)
	r.want(r.passes, "")
	for _, c := range []struct{ condition, want string }{
		{api.ConditionFailing, "passes:warn"}, {api.ConditionReady, "passes:fail"},
	} {
		r.pool.Status.Conditions = append(r.pool.Status.Conditions, metav1.Condition{
			Type: c.condition, Reason: string(events.CodePassFailed), Message: "the cause",
			LastTransitionTime: metav1.NewTime(ago(5)),
		})
		if err := r.Client.UpdateStatus(t.Context(), kube.Pools, r.pool, r.pool); err != nil {
			t.Fatal(err)
		}
		r.want(r.passes, c.want)
	}

	const want = "every pass since 2026-01-05T09:00:00Z has failed: the cause"
	plan := func(context.Context, bool) (*engine.Scene, error) {
		return engine.OfflineSnapshot(&snapshot.Snapshot{}, &api.LedgerSpec{}, time.Time{}, engine.Settings{})
	}
	view, err := inspect.Look(t.Context(), r.Client, plan)
	if err != nil || r.report.Findings[0].Message != want || view.Status(false).Failure.String() != want {
		t.Errorf("doctor says %+v, and status %v, %v", r.report, view.Failure, err)
	}
	r.create(&api.Ledger{ObjectMeta: metav1.ObjectMeta{Name: api.LedgerName}, Spec: api.LedgerSpec{Schema: 99, Intact: true}})
	if _, err := inspect.Look(t.Context(), r.Client, plan); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("with a Ledger that cannot be read, status says %v", err)
	}
}

func TestEventsAreJudgedAgainstRecentChanges(t *testing.T) {
	r := newRig(t)
	node := func(at time.Time) {
		r.nodes = []*corev1.Node{{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(at)}}}
	}
	for at, want := range map[time.Time]string{ago(90): "events:skip", ago(1): "events:skip", ago(21): "events:fail"} {
		node(at)
		r.want(r.events, want)
	}
	node(ago(21))
	r.heartbeat(publish.HeartbeatEvent, ago(21))
	r.want(r.events, "events:ok")

	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "p"},
		Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "c"}}},
	}
	r.create(pod)
	pod.ResourceVersion, pod.Status.Conditions = "", []corev1.PodCondition{
		{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse,
			Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.NewTime(ago(4)),
		},
	}
	if err := r.Client.UpdateStatus(t.Context(), kube.Pods, pod, pod); err != nil {
		t.Fatal(err)
	}
	r.want(r.events, "events:fail")
	r.heartbeat(publish.HeartbeatEvent, ago(4))
	r.want(r.events, "events:ok")

	r.pool.Generation, r.pool.ManagedFields = 2, []metav1.ManagedFieldsEntry{{Time: new(metav1.NewTime(ago(1)))}}
	r.want(r.events, "events:ok")
	r.pool.ManagedFields[0].Time.Time = ago(5)
	r.want(r.events, "events:fail")
}

func TestTheLedgerTellsOfTheReplicasCredentials(t *testing.T) {
	r := newRig(t)
	r.want(r.clouds, "credentials:ok identity:ok")
	r.group.Reading.Blocked = &api.Reason{Code: events.CodeWrongCluster}
	r.want(r.clouds, "identity:fail")
	for code, want := range map[events.Code]string{
		events.CodeUnauthorized: "credentials:fail", events.CodeProviderNotConfigured: "credentials:fail",
		events.CodeRateLimited: "credentials:warn", events.CodeGroupNotFound: "pools:fail",
	} {
		r.group.Outage = &api.Backoff{Reason: api.Reason{Code: code}}
		r.want(r.clouds, want)
	}
	r.ledger = nil
	r.want(r.clouds, "credentials:warn")
}

func TestAnotherAutoscalerFailsOnlyBesideAPoolThatActs(t *testing.T) {
	r := newRig(t)
	r.want(r.otherAutoscalers, "rivals:ok")
	r.blocked["a"] = &api.Reason{Code: events.CodeProviderAutoscaling}
	r.create(&coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: drain.AutoscalerLease},
		Spec:       coordinationv1.LeaseSpec{RenewTime: new(api.At(now))},
	})
	labels := map[string]string{"app": "ca"}
	r.create(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "cluster-autoscaler"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c"}}},
			},
		}})
	r.want(r.otherAutoscalers, "rivals:fail rivals:fail rivals:fail")
	r.pool.Spec.Mode = api.ModeObserve
	r.want(r.otherAutoscalers, "rivals:warn rivals:warn rivals:warn")
}

func TestAGroupThatNeverShrinksIsToldUnlessItsPoolOnlyGrows(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		code events.Code
		mode api.Mode
		want string
	}{
		{events.CodeVictimsIgnored, api.ModeActive, "rivals:ok pools:warn"},
		{events.CodeVictimsIgnored, api.ModeGrowOnly, "rivals:ok"},
		{events.CodeRollout, api.ModeActive, "rivals:ok"},
	} {
		r.group.Reading.GrowOnly, r.pool.Spec.Mode = &api.Reason{Code: c.code}, c.mode
		r.want(r.clouds, "credentials:ok identity:ok")
		r.want(r.otherAutoscalers, c.want)
	}
}

func TestPoolsMustBeValidAndAPauseIsTold(t *testing.T) {
	r := newRig(t)
	r.want(r.checkPools, "pools:ok")
	r.pool.Spec.PricePerHour = "cheap"
	if _, err := handover.Pause(t.Context(), r.Client, now); err != nil {
		t.Fatal(err)
	}
	r.want(r.checkPools, "pools:fail pools:warn")
}

func TestAGroupsMistakesAreTold(t *testing.T) {
	r := newRig(t)
	group := &api.PoolGroup{Spec: api.PoolGroupSpec{Selector: &metav1.LabelSelector{}}, Status: api.PoolGroupStatus{Nodes: 1}}
	r.groups = []*api.PoolGroup{group}
	group.Status.Conditions = []metav1.Condition{{Type: api.ConditionReady, Reason: string(events.CodeUnknownResource)}}
	r.want(r.checkPools, "pools:warn")
	group.Spec.Budgets = []api.Budget{{Window: api.Window{TimeZone: "Paris"}}}
	r.want(r.checkPools, "pools:fail")
}

func TestAGroupThatSelectsNothingIsTold(t *testing.T) {
	r := newRig(t)
	group := &api.PoolGroup{ObjectMeta: metav1.ObjectMeta{Name: "workers", Generation: 1}}
	group.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "wroker"}}
	r.groups = []*api.PoolGroup{group}
	r.want(r.checkPools, "pools:ok")
	group.Status.ObservedGeneration = 1
	r.want(r.checkPools, "pools:warn")
	group.Status.Pools = []string{"a"}
	r.want(r.checkPools, "pools:ok")
}
