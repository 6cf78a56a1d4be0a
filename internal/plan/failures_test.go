package plan_test

import (
	"fmt"
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

func (o outcome) blocked(want ...string) outcome {
	o.t.Helper()
	var got []string
	for _, n := range o.Blocked {
		got = append(got, fmt.Sprint(n.Node, " ", n.Reasons[0].Code, " ", n.Requested))
	}
	return o.equal("blocked nodes", got, want)
}

func (o outcome) failures(want ...string) outcome {
	o.t.Helper()
	var got []string
	for _, p := range o.Pools {
		for _, failure := range p.Failures {
			got = append(got, fmt.Sprint(p.Pool.Name, " ", failure.Reason.Code, " ", failure.Count))
		}
	}
	return o.equal("failures", got, want)
}

func TestANodeIsBlockedOnlyIfItWouldOtherwiseGo(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	for node, cpu := range map[string]string{"idle": "100m", "busy": "3", "asked": "3"} {
		w.node("general", node)
		w.running(node, node+"-0", cpu).Annotations[autoscalerKey+"safe-to-evict"] = "false"
	}
	w.nodeNamed("asked").Annotations[api.RemoveAnnotation] = "true"
	w.plan().blocked("idle NotSafeToEvict false", "asked NotSafeToEvict true")

	pool.Spec.MinNodes = 3
	w.plan().blocked("asked NotSafeToEvict true")
}

func TestABudgetThatOurOwnDrainHasClosedBlocksNoOtherNode(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1").Annotations[api.RemoveAnnotation] = "true"
	w.node("general", "n2")
	_, pods := w.serving("shop", "100m", "n1", "n2")
	pdb := w.budget("shop", 1)
	w.evicting()
	successor := w.succeed(pods[0], "n2")
	pdb.Status.DisruptionsAllowed = 0
	w.plan().keeps("n2", events.CodePodDisruptionBudget).blocked()
	w.ready(successor)
	w.plan()
	w.plan().keeps("n2", events.CodePodDisruptionBudget).blocked()

	w.after(time.Hour).plan()
	w.plan().blocked("n1 DrainStalled true", "n2 PodDisruptionBudget false")
}

func TestAPoolFailsByABackoffOrALastingOutage(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.plan().failures()
	backoff := func(code events.Code, failures int) *api.Backoff {
		return &api.Backoff{Until: api.At(w.now.Add(time.Minute)), Failures: failures, Reason: api.Reason{Code: code}}
	}
	w.ledger.Groups[0].Outage = backoff(events.CodeUnauthorized, 2)
	w.plan().failures()
	w.ledger.Groups[0].Outage = backoff(events.CodeUnauthorized, 3)
	w.ledger.Groups[0].GrowBackoff = backoff(events.CodeOutOfStock, 2)
	w.plan().failures("general Unauthorized 0", "general OutOfStock 2")
	w.after(time.Minute).plan().failures("general Unauthorized 0")
}
