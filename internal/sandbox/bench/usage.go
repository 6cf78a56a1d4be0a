package bench

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// burst scales a Deployment from 0 to 1,000, and counts until every pod is bound.
func burst(ctx context.Context, t *turn) error {
	const replicas, needed = 1000, 27 // 38 pods of 100m fit on a node
	t.flags = []string{"--enable-proactive-scaleup"}
	if err := t.open(ctx, ovhsim.Timings{ToNode: boot}, api.ScaleDown{}); err != nil {
		return err
	}
	if err := t.watchPods(ctx, nil); err != nil {
		return err
	}
	if err := t.addDeployment(ctx, "work", "100m", "128Mi"); err != nil {
		return err
	}
	listener, err := t.startListener()
	if err != nil {
		return err
	}
	if err := t.launchReady(ctx); err != nil {
		return err
	}
	if err := sleep(ctx, 2*time.Second+t.contender.period()/2); err != nil {
		return err
	}
	before, err := t.usage()
	if err != nil {
		return err
	}
	listenerBefore, err := usageOf(listener)
	if err != nil {
		return err
	}
	t.runCloud(ctx)
	began := time.Now()
	if err := t.scale(ctx, "work", replicas); err != nil {
		return err
	}
	covered, err := t.awaitSize(ctx, t.layout.full+needed)
	if err != nil {
		return err
	}
	if err := t.await(ctx, "every pod is bound", func() bool { return t.count(bound) >= replicas }); err != nil {
		return err
	}
	after, err := t.usage()
	if err != nil {
		return err
	}
	t.record("burst", "", covered.Sub(began).Seconds())
	first := t.cloud.Writes()[0]
	t.record("burst-resizes", fmt.Sprintf("%d of %d nodes in the first, after %s",
		first.After-first.Before, t.size()-t.layout.full,
		seconds.format(first.Time.Sub(began).Seconds())), float64(len(t.cloud.Writes())))
	t.record("burst-cpu", fmt.Sprintf("all bound after %.0f s", time.Since(began).Seconds()), after.cpu-before.cpu)
	if listener.Gone() {
		return nil // its watch has ended early, so this turn has no floor
	}
	listenerAfter, err := usageOf(listener)
	t.setFloor("burst-cpu", listenerAfter.cpu-listenerBefore.cpu)
	return err
}

// idle watches a contender that has nothing to do.
func idle(ctx context.Context, t *turn) error {
	if err := t.open(ctx, ovhsim.Timings{}, api.ScaleDown{}); err != nil {
		return err
	}
	if err := t.launchReady(ctx); err != nil {
		return err
	}
	if err := sleep(ctx, 5*time.Second); err != nil {
		return err
	}
	before, err := t.usage()
	if err != nil {
		return err
	}
	calls, window, after := t.cloud.Calls(), t.options.Idle, before
	memory := make([]float64, 11)
	for i := range memory {
		if err := sleep(ctx, window/time.Duration(len(memory))); err != nil {
			return err
		}
		after, err = t.usage()
		if err != nil {
			return err
		}
		memory[i] = after.memory
	}
	if n := len(t.cloud.Writes()); n > 0 {
		return fmt.Errorf("it was not idle: it sent %d resizes", n)
	}
	note := fmt.Sprintf("over %.0f s", window.Seconds())
	t.record("idle-memory", "", memory...)
	t.record("idle-cpu", note, 1000*(after.cpu-before.cpu)/window.Seconds())
	t.record("idle-calls", note, float64(t.cloud.Calls()-calls)/window.Minutes())
	return nil
}

// quickly lets every unneeded node go after five seconds.
var quickly = api.ScaleDown{After: "5s", AfterGrow: "5s", Budgets: []api.Budget{{Nodes: intstr.FromString("100%")}}}

// removeEmpty counts the resize requests that remove the layout's empty nodes.
func removeEmpty(ctx context.Context, t *turn) error {
	t.common = []string{"--scale-down-unneeded-time=5s", "--scale-down-delay-after-add=5s"}
	t.flags = []string{"--node-deletion-batcher-interval=2s"}
	if err := t.open(ctx, ovhsim.Timings{ToDelete: boot}, quickly); err != nil {
		return err
	}
	t.runCloud(ctx)
	if err := t.launch(); err != nil {
		return err
	}
	err := t.await(ctx, "the empty nodes are gone", func() bool {
		return t.size() <= t.layout.full && len(t.cloud.Machines(general)) <= t.layout.full
	})
	if err != nil {
		return err
	}
	writes, note := t.cloud.Writes(), ""
	if outdated := slices.DeleteFunc(slices.Clone(writes), func(w ovhsim.Write) bool { return !w.Outdated }); len(outdated) > 0 {
		note = fmt.Sprintf("%d with a size that did not match their nodes to remove", len(outdated))
	}
	t.record("remove", note, float64(len(writes)))
	return nil
}
