package e2e

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// aGrowAndAShrink calls crash for each, once the cluster needs the resize request.
func aGrowAndAShrink(t *testing.T, crash func(w *world, resize string)) {
	// A successor may have to sit out the dead replica's send permit.
	w := newWorld(t, setup{pools: generalPool(2), env: []string{"SLUICE_ATTEMPT_LIFETIME=4s"}})
	w.addPool(general, api.PoolSpec{})
	oldest := w.oldestFirst(general)[0]
	w.occupy(w.nodes(general)...)

	w.step("grow", func(w *world) {
		w.addPendingPod("web")
		crash(w, resize(general, 2, 3))
		w.awaitRunning("web")
	})
	if t.Failed() {
		return
	}
	w.step("shrink", func(w *world) {
		w.deletePod("on-" + oldest)
		w.askToRemove(oldest)
		crash(w, resize(general, 3, 2, oldest))
	})
}

// orphanedBy ticks a replica until it is killed, and returns the operation that it left open.
func (w *world) orphanedBy(doomed *process) *api.Operation {
	w.t.Helper()
	w.tickUntil(doomed, doomed.Name+" is killed", doomed.Gone)
	op := w.group(general).Operation
	if op == nil || op.Accepted {
		w.t.Fatalf("the dead replica left the operation %+v, want one without an outcome", op)
	}
	return op
}

func TestAReplicaKilledBetweenPermitAndSendIsFinishedByAnother(t *testing.T) {
	aGrowAndAShrink(t, func(w *world, want string) {
		earlier := w.resizes()
		var doomed atomic.Pointer[process]
		doomed.Store(w.serve(w.proxy("doomed", func(_ context.Context, lw ledgerWrite, store func() int) {
			if store() == http.StatusOK && lw.takesPermit() {
				doomed.Load().Kill()
			}
		})))
		op := w.orphanedBy(doomed.Load())
		w.wantResizes(earlier...)

		successor, _ := w.install()
		w.awaitSettled(general, op.To)
		w.wantResizes(append(earlier, want)...)
		if sent := w.cloud.Writes()[len(earlier)].Time; sent.Before(op.Expiry.Time) {
			w.t.Errorf("the successor sent at %s, while the dead replica's send permit ran until %s", sent, op.Expiry)
		}
		if sent := successor.logged("resize sent"); !slices.ContainsFunc(sent,
			func(l logLine) bool { return l.Key == op.Key && l.Attempt > op.Attempt }) {
			w.t.Errorf("the successor sent %+v, want a later attempt of operation %s", sent, op.Key)
		}
	})
}

func TestAReplicaKilledBetweenSendAndConfirmIsFinishedByAnother(t *testing.T) {
	aGrowAndAShrink(t, func(w *world, want string) {
		all := append(w.resizes(), want)
		doomed := w.serve()
		w.cloud.SetHooks(nil, func(ovhsim.Write) { doomed.Kill() })
		op := w.orphanedBy(doomed)
		w.wantResizes(all...)

		// The Node events come and go with nobody to hear them, so the one pass that
		// confirms must also tidy up.
		w.await("the cloud has carried out the resize request, and its reads can be trusted", func() bool {
			return len(w.nodes(general)) == op.To && time.Now().After(op.TrustAfter.Time)
		})
		successor := w.serve()
		w.wantAcknowledged("the successor's tick", w.deliver(successor, tickEvent()), events.OutcomeNoChange)
		if l, g := w.ledger(), w.group(general); l.Spec.WakeAt.IsZero() && (g.Operation != nil || len(g.Removals) > 0) {
			w.t.Errorf("the pass left the operation %+v and the removals %+v, with no time to look again",
				g.Operation, g.Removals)
		}
		w.source(successor.url)
		w.awaitSettled(general, op.To)
		w.wantResizes(all...)
		if g := w.group(general); g.GivenUp != nil || g.Warning != nil {
			w.t.Errorf("the operation was not simply confirmed: given up %v, warning %+v", g.GivenUp != nil, g.Warning)
		}
	})
}
