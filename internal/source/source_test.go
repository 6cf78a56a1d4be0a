package source

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
)

func TestTheFirstTickWaitsForEveryListing(t *testing.T) {
	unlisted(t, func(r *rig) {
		for _, kind := range cluster.Kinds {
			r.list(kind)
		}
		r.list(kube.Pods, boundPod("a"), pendingPod("b"))
		r.expect(time.Second)
		if r.source.Ready() == nil {
			r.Error("ready before the Ledger is listed")
		}
		r.list(kube.Ledgers)
		r.expect(time.Second, "0s tick Pod:b@2")
		if err := r.source.Ready(); err != nil {
			r.Error(err)
		}
		r.change(kube.Pods, pendingPod("b"))
		r.expect(time.Second)
	})
}

func TestABrokenWatchIsUnreadyAndItsRelistTicks(t *testing.T) {
	started(t, func(r *rig) {
		down := errors.New("too old")
		r.followers[kube.Pods].Failed(down)
		if err := r.source.Ready(); !errors.Is(err, down) {
			r.Errorf("got %v", err)
		}
		r.list(kube.Pods, pendingPod("missed"))
		r.followers[kube.Pods].Failed(nil)
		r.expect(time.Second, "0s tick Pod:missed@1")
		if err := r.source.Ready(); err != nil {
			r.Error(err)
		}
	})
}

func TestABurstIsItsFirstEventAtOnceAndThenItsLast(t *testing.T) {
	started(t, func(r *rig) {
		r.answer(http.StatusAccepted, time.Second)
		for i := range 1000 {
			r.change(kube.Pods, pendingPod(fmt.Sprint("p", i)))
		}
		r.expect(time.Minute, "0s pod.pending p0@1", "1.1s pod.pending p999@1000")
	})
}

func TestDeferredChangesShareATickAfterALongerGap(t *testing.T) {
	started(t, func(r *rig) {
		r.answer(http.StatusAccepted, time.Second)
		r.change(kube.Pods, boundPod("a"))
		r.change(kube.Pods, boundPod("b"))
		r.change(kube.Pods, boundPod("c"))
		r.expect(time.Minute, "0s tick Pod:a@1", "3s tick Pod:c@3")

		r.change(kube.Pods, boundPod("d"))
		r.change(kube.Pods, boundPod("e"))
		r.change(kube.Pools, &api.Pool{ObjectMeta: inShop("general")})
		r.expect(time.Minute, "0s tick Pod:d@4", "1s tick Pod:e@5 Pool:general@6")
	})
}

func TestAHangingDeferredRequestHoldsBackNoUrgentOneAndTimesOut(t *testing.T) {
	started(t, func(r *rig) {
		r.answer(http.StatusAccepted, time.Hour)
		r.change(kube.Pods, boundPod("a"))
		r.answer(http.StatusAccepted, 0)
		r.change(kube.Pods, pendingPod("b"))
		r.expect(2*time.Minute, "0s tick Pod:a@1", "0s pod.pending b@2", "1m2s tick Pod:a@1")
	})
}

func TestASlowPassHoldsBackTheNextUrgentEventOnlyBriefly(t *testing.T) {
	started(t, func(r *rig) {
		r.answer(http.StatusServiceUnavailable, 12*time.Second)
		r.change(kube.Nodes, &corev1.Node{ObjectMeta: inShop("n")})
		r.answer(http.StatusAccepted, 0)
		r.change(kube.Pods, pendingPod("a"))
		r.expect(time.Minute, "0s node n@1", "2s pod.pending a@2", "12.25s node n@1")
	})
}

func TestOfOverlappingRequestsThatFailOnlyTheNewestIsRepeated(t *testing.T) {
	started(t, func(r *rig) {
		for i, name := range []string{"a", "b", "c"} {
			r.answer(http.StatusServiceUnavailable, 10*time.Second-time.Duration(i)*2900*time.Millisecond)
			r.change(kube.Pods, pendingPod(name))
			time.Sleep(3 * time.Second)
		}
		r.answer(http.StatusAccepted, 0)
		r.expect(time.Minute, "0s pod.pending a@1", "3s pod.pending b@2", "6s pod.pending c@3", "10.45s pod.pending c@3")
	})
}

func TestASinkThatHangsGetsABoundedNumberOfRequests(t *testing.T) {
	started(t, func(r *rig) {
		r.answer(http.StatusAccepted, 50*time.Second)
		var want []string
		for i := range 20 {
			r.change(kube.Pods, pendingPod("a"+strconv.Itoa(i)))
			time.Sleep(slowRequest + time.Millisecond)
			if i < maxUrgentRequests {
				want = append(want, fmt.Sprintf("%s pod.pending a%d@%d", time.Duration(i)*(slowRequest+time.Millisecond), i, i+1))
			}
		}
		r.expect(time.Minute, append(want, "50s pod.pending a19@20")...)
	})
}

func TestAnEventIsRetriedUntilDeliveredOrSuperseded(t *testing.T) {
	for _, status := range []int{401, 403, 404, 408, 429, 500, 503} {
		started(t, func(r *rig) {
			r.answer(status, 0)
			r.change(kube.Pods, pendingPod("a"))
			r.expect(time.Second, "0s pod.pending a@1", "250ms pod.pending a@1", "750ms pod.pending a@1")
			r.change(kube.Pods, pendingPod("b"))
			r.answer(http.StatusOK, 0)
			r.expect(time.Minute, "750ms pod.pending b@2")
		})
	}
}

func TestAFailedEventDoesNotReplaceANewerOne(t *testing.T) {
	started(t, func(r *rig) {
		r.answer(http.StatusServiceUnavailable, time.Second)
		r.change(kube.Pods, pendingPod("a"))
		r.change(kube.Pods, pendingPod("b"))
		r.answer(http.StatusAccepted, 0)
		r.expect(time.Minute, "0s pod.pending a@1", "1.25s pod.pending b@2")
	})
}

func TestARefusedEventIsDropped(t *testing.T) {
	started(t, func(r *rig) {
		r.answer(http.StatusBadRequest, 0)
		r.change(kube.Pods, pendingPod("a"))
		r.expect(time.Minute, "0s pod.pending a@1")
	})
}

func ledgerWaking(at time.Time) *api.Ledger {
	return &api.Ledger{ObjectMeta: inShop(api.LedgerName), Spec: api.LedgerSpec{WakeAt: api.At(at)}}
}

func TestWakeAtTicksUntilAPassMovesIt(t *testing.T) {
	started(t, func(r *rig) {
		ledger := ledgerWaking(time.Now().Add(10 * time.Second))
		r.change(kube.Ledgers, ledger)
		r.expect(14*time.Second, "10s tick", "11s tick", "13s tick")
		r.change(kube.Ledgers, ledger)
		r.expect(4*time.Second, "3s tick")
		r.change(kube.Ledgers, ledgerWaking(time.Time{}))
		r.expect(time.Minute)
	})
}

func TestAListedLedgerSetsTheAlarmAndADeletedOneTicksUntilItIsBack(t *testing.T) {
	started(t, func(r *rig) {
		ledger := ledgerWaking(time.Now().Add(time.Second))
		r.list(kube.Ledgers, ledger)
		r.expect(1500*time.Millisecond, "0s tick", "1s tick")
		r.remove(kube.Ledgers, ledger)
		r.expect(5*time.Second, "0s tick", "1s tick", "3s tick")
		r.change(kube.Ledgers, ledgerWaking(time.Time{}))
		r.expect(time.Minute)
	})
}

func TestAQuietClusterStillGetsItsResync(t *testing.T) {
	started(t, func(r *rig) { r.expect(11*time.Minute, "4m59s tick", "9m59s tick") })
}

func TestTheSinkBindingsCertificatesAndOverridesAreUsed(t *testing.T) {
	got := make(chan string, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		got <- r.Header.Get("Ce-Cluster")
	}))
	defer server.Close()
	s, err := New(Config{
		Sink: server.URL, Overrides: `{"extensions":{"cluster":"prod"}}`,
		CACerts: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.urgent.send(t.Context(), []note{{eventType: events.TypeTick}}); err != nil {
		t.Fatal(err)
	}
	if name := <-got; name != "prod" {
		t.Errorf("got the extension %q", name)
	}
}

func TestBadSettingsNameTheirVariable(t *testing.T) {
	const sink = "http://127.0.0.1:1"
	for _, c := range []struct {
		config Config
		want   string
	}{
		{Config{}, "K_SINK"},
		{Config{Sink: "ftp://user:secret@127.0.0.1"}, "K_SINK"},
		{Config{Sink: sink, Overrides: "{"}, "K_CE_OVERRIDES"},
		{Config{Sink: sink, Overrides: `{"extensions":{"no-dashes":"x"}}`}, "K_CE_OVERRIDES"},
		{Config{Sink: sink, Overrides: `{"extensions":{"type":"x"}}`}, "K_CE_OVERRIDES"},
		{Config{Sink: sink, Overrides: `{"extensions":{"a":"x\ny"}}`}, "K_CE_OVERRIDES"},
		{Config{Sink: sink, CACerts: "text"}, "K_CA_CERTS"},
	} {
		_, err := New(c.config)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: got %v, want an error about %s", c.config, err, c.want)
		}
	}
}
